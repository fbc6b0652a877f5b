"""Fits by EM: the criteria, the objective, and the weights against covariates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesclust_jax.plots import style
from bayesclust_jax.summaries.optimum_report import CRITERIA

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANELS_PER_ROW = 3


def criteria(table: pd.DataFrame, criterion: str, chosen: int) -> "Figure":
    """BIC and ICL, and beside them the held-out log likelihood if there is one."""
    held_out = "heldout" in table
    note = f"Dashed: the choice of {CRITERIA[criterion]}."
    if held_out:
        note += " Bars: two standard errors of the gap to the best."
    figure = style.new_figure(9 if held_out else 6, 3.4, "Number of components", note)
    panels = figure.subplots(1, 1 + held_out, squeeze=False)[0]
    for number, (name, marker) in enumerate([("bic", "o"), ("icl", "s")]):
        colour = style.colour(number)
        panels[0].plot(table[name], marker=marker, ms=4, color=colour, label=CRITERIA[name])
    panels[0].legend(frameon=False, fontsize=8)
    panels[0].set_ylabel("lower is better")
    if held_out:
        errors = 2 * table["heldout_error"]
        panels[1].errorbar(table.index, table["heldout"], errors, fmt="o-", ms=4, c=style.colour(2))
        panels[1].set_ylabel("held-out log likelihood per item")
    for axes in panels:
        axes.axvline(chosen, color=style.GREY, linestyle="--", linewidth=0.8)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.set_xlabel("number of components")
        style.count_along_x(axes, table.index[0], table.index[-1])
        style.tidy(axes)
    return figure


def objective(trace: pd.Series, with_prior: bool) -> "Figure":
    """The best run's climb."""
    note = "The best run, from its last start. An EM step cannot lower the objective."
    figure = style.new_figure(6, 3.2, "Objective by step", note)
    axes = figure.subplots()
    axes.plot(trace, marker="o" if len(trace) < 60 else "", ms=3, color=style.colour(0))
    axes.set(xlabel="step", ylabel="log likelihood" + " + log prior" * with_prior)
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.ticklabel_format(axis="y", useOffset=False)
    style.tidy(axes)
    return figure


def weights(tables: Sequence[pd.DataFrame]) -> "Figure":
    """A panel for each (value, cluster) table of weights, which are stacked."""
    width, height = min(len(tables), PANELS_PER_ROW), -(-len(tables) // PANELS_PER_ROW)
    note = "A cluster's share of the items, before their own data are seen."
    note += " The other covariates are at their means." * (len(tables) > 1)
    figure = style.new_figure(2.8 + 3 * width, 3 * height, "Weights by covariate", note)
    panels = figure.subplots(height, width, sharey=True, squeeze=False).ravel()
    for axes, table in zip(panels, tables, strict=False):
        colours = [style.colour(cluster) for cluster in table.columns]
        if len(table) > 2 and pd.api.types.is_numeric_dtype(table.index):
            keys = list(axes.stackplot(table.index, table.to_numpy().T, colors=colours))
            axes.margins(x=0)
        else:
            places, floors = np.arange(len(table)), table.cumsum(axis=1) - table
            keys = [axes.bar(places, table[k], bottom=floors[k], color=colours[k]) for k in table]
            names = [style.shortened(v if isinstance(v, str) else f"{v:g}") for v in table.index]
            axes.set_xticks(
                places, names, rotation=90 * (len("".join(names)) > 30), **style.AS_TEXT
            )
        axes.set_xlabel(style.shortened(table.index.name, 40), **style.AS_TEXT)
        axes.set_ylim(0, 1)
        style.tidy(axes)
    for axes in panels[len(tables) :]:
        axes.remove()
    panels[0].set_ylabel("weight")
    keys = keys[: len(style.PALETTE)]
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    panels[width - 1].legend(keys, map(str, range(len(keys))), title="cluster", **place)
    return figure
