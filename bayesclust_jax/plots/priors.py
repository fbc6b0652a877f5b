"""Priors, the number of clusters that they imply, and how much the answer depends on them."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesclust_jax.plots import style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN_MASS = 0.995


def densities(views: Sequence[Any], fixed: Mapping[str, str]) -> "Figure":
    """A panel for each `PriorView`."""
    note = "Probability densities. Of a parameter with many entries, a few are drawn from samples."
    if fixed:
        values = (f"{name} = {style.shortened(value, 30)}" for name, value in fixed.items())
        note += f" Fixed: {'; '.join(values)}."
    columns = int(np.clip(len(views), 1, 2 if len(views) == 4 else 3))
    rows = max(1, math.ceil(len(views) / columns))
    figure = style.new_figure(max(6, 3.3 * columns), 2.2 * rows, "Priors", note)
    for index, view in enumerate(views):
        axes = figure.add_subplot(rows, columns, index + 1)
        alone = len(view.densities) == 1
        keys = [
            axes.stairs(density, view.edges, fill=alone, color=style.colour(number), alpha=0.7)
            for number, density in enumerate(view.densities.values())
        ]
        if not alone:
            style.legend(axes, keys, view.densities, fontsize=7)
        words = textwrap.fill(style.shortened(view.description, 96), 48)
        axes.set_title(f"{view.name}\n{words}", size=8, loc="left", **style.AS_TEXT)
        axes.locator_params(nbins=5)
        style.tidy(axes)
    return figure


def num_clusters(prior: pd.Series, num_items: int, posterior: pd.Series | None = None) -> "Figure":
    """Bars for the prior, or for the posterior with the prior as a line."""
    shown = prior[prior.cumsum().shift(fill_value=0) < SHOWN_MASS]
    note = f"The exact prior on the number of occupied clusters among {num_items:,} items."
    if posterior is not None:
        note = f"The posterior and the exact prior, for {num_items:,} items."
    if prior.sum() < SHOWN_MASS:
        note += f" {1 - prior.sum():.0%} of the prior lies beyond {prior.index[-1]:,} clusters."
    title = "Prior on the number of clusters" if posterior is None else "Number of clusters"
    figure = style.new_figure(6, 3.2, title, note)
    axes, bars = figure.subplots(), shown if posterior is None else posterior
    axes.bar(bars.index, bars, width=0.8 if len(bars) < 80 else 1, label="posterior")
    if posterior is not None:
        axes.plot(shown, "o-", color="black", markersize=3, linewidth=1, label="prior")
        axes.legend(frameon=False, fontsize=8)
    axes.locator_params(axis="x", integer=True)
    axes.set_xlim(0.3, max(shown.index[-1], bars.index[-1]) + 1.7)
    axes.set(xlabel="number of clusters", ylabel="probability")
    style.tidy(axes)
    return figure


def sensitivity(table: pd.DataFrame, shares: pd.DataFrame) -> "Figure":
    """A row per grid point: its p(K), and its change in co-clustering."""
    note = (
        "Left: the posterior of the number of clusters, as areas. Right: the mean change in the "
        "probability that two items share a cluster, against the model in the first row; the "
        "black ticks are what Monte Carlo error alone would give."
    )
    figure = style.new_figure(10, 1 + 0.3 * len(table), "Sensitivity to the priors", note)
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
    rows, passed = np.arange(len(table)), table["converged"].to_numpy()
    colours = np.where(passed, style.PALETTE[0], style.PALETTE[3])
    row, column = np.nonzero(shares.to_numpy())
    left.scatter(shares.columns[column], row, 300 * shares.to_numpy()[row, column], colours[row])
    style.count_along_x(left, shares.columns.min(), shares.columns.max())
    right.barh(rows, table["mean_change"], 0.6, color=colours)
    right.scatter(table["noise"], rows, marker="|", color="black")
    names = [
        ", ".join(style.shortened(value, 50) for value in values) + "\nNOT CONVERGED" * (not good)
        for values, good in zip(table.index.to_frame().to_numpy(), passed, strict=True)
    ]
    left.set_yticks(rows, names, **style.AS_TEXT)
    left.set_ylabel(", ".join(table.index.names), size=9, **style.AS_TEXT)
    left.set(ylim=(len(table) - 0.4, -0.6), xlabel="number of clusters")
    right.set(xlabel="change in co-clustering", xlim=(0, None))
    for axes in (left, right):
        axes.axhline(0.5, color=style.GREY, linewidth=0.5)
        style.tidy(axes)
    return figure
