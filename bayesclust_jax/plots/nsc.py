"""Figures of shrunken-centroid classifiers."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesclust_jax.arguments import check_count
from bayesclust_jax.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_NAMED_SAMPLES = 70
NAME_LENGTH = 28


def path(table: pd.DataFrame, threshold: float | None = None) -> "Figure":
    """Errors and genes against the threshold, from a path, a cross-validation or a search."""
    note = "Errors on the training samples are optimistic, and so is the least cross-validated one."
    if threshold is not None:
        note += f" Dashed: the chosen threshold, {threshold:.4g}."
    figure = style.new_figure(6.5, 4.4, "Error and genes against the threshold", note)
    errors, genes = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    table = table.sort_values("threshold")
    curves = {"train_error_rate": "training", "cv_error_rate": "cross-validated"}
    for (column, label), colour in zip(curves.items(), style.PALETTE[1::-1], strict=True):
        if column in table:
            errors.plot(table["threshold"], table[column], ".-", color=colour, label=label, ms=4)
    errors.legend(frameon=False, fontsize=8)
    errors.set_ylabel("error rate")
    genes.plot(table["threshold"], table["num_genes"], ".-", color=style.GREY, ms=4)
    genes.set(xlabel="threshold", ylabel="genes kept")
    _count_scale(genes, table["num_genes"].max())
    for axes in (errors, genes):
        if threshold is not None:
            axes.axvline(threshold, color="black", linestyle="--", linewidth=0.8)
        style.tidy(axes)
    return figure


def centroids(scores: pd.DataFrame, max_genes: int = 40) -> "Figure":
    """A panel per class, from a row per kept gene, strongest first."""
    shown = scores.head(check_count("max_genes", max_genes))
    note = (
        "Each class's distance from the overall mean after thresholding, in standard errors. "
        f"Genes shown, strongest first: {len(shown)} of the {len(scores)} kept."
    )
    width = max(6, 1.2 + 1.3 * shown.shape[1])
    figure = style.new_figure(width, 1.2 + 0.15 * len(shown), "Shrunken centroids", note)
    panels = figure.subplots(1, shown.shape[1], sharex=True, sharey=True)
    rows = np.arange(len(shown))
    for code, (axes, name) in enumerate(zip(panels, shown.columns, strict=True)):
        axes.barh(rows, shown[name], color=style.colour(code))
        axes.axvline(0, color=style.GREY, linewidth=0.6)
        axes.set_title(style.shortened(name, NAME_LENGTH), size=10, **style.AS_TEXT)
        style.tidy(axes)
        axes.tick_params(left=False)
    panels[0].set_yticks(rows, _names(shown.index), **style.AS_TEXT)
    panels[0].set_ylim(len(shown), -1)
    return figure


def probabilities(table: pd.DataFrame, y: Any = None) -> "Figure":
    """A stacked bar per sample, from a row per sample and a column per class."""
    if y is not None and len(y) != len(table):
        raise ValueError(f"There are {len(y)} labels for {len(table)} samples.")
    grouping = "predicted" if y is None else "true"
    codes, groups = pd.factorize(np.asarray(table.idxmax(axis=1) if y is None else y), sort=True)
    order = np.argsort(codes, kind="stable")
    table, is_named = table.iloc[order], len(table) <= MAX_NAMED_SAMPLES
    note = f"A bar per sample, grouped by {grouping} class."
    width = float(np.clip(1.8 + 0.12 * len(table), 6, 11))
    figure = style.new_figure(width, 3.4, "Class probabilities", note)
    axes, edges, below = figure.subplots(), np.arange(len(table) + 1), np.zeros(len(table))
    bars = []
    for code, name in enumerate(table.columns):
        above = below + table[name].to_numpy()
        bars.append(axes.stairs(above, edges, baseline=below, fill=True, color=style.colour(code)))
        below = above
    style.legend(axes, bars, table.columns, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    starts = np.searchsorted(codes[order], np.arange(len(groups) + 1))
    axes.vlines(starts[1:-1], 0, 1, color="white", linewidth=3)
    axes.set_xticks([])
    if is_named:
        axes.vlines(edges, 0, 1, color="white", linewidth=0.5)
        axes.set_xticks(edges[:-1] + 0.5, _names(table.index), rotation=90, **style.AS_TEXT)
    top = axes.secondary_xaxis("top")
    top.set_xticks((starts[:-1] + starts[1:]) / 2, _names(groups), **style.AS_TEXT)
    top.tick_params(length=0)
    top.spines["top"].set_visible(False)
    axes.set(xlim=(0, len(table)), ylim=(0, 1), ylabel="probability")
    style.tidy(axes)
    return figure


def comparison(runs: pd.DataFrame, tested_on: str) -> "Figure":
    """A dot per method and run."""
    note = f"A dot per run; runs differ only by their folds. Errors by {tested_on}."
    figure = style.new_figure(8, 3.2, "Comparison of the classifiers", note)
    errors, genes = figure.subplots(1, 2)
    methods = runs.index.unique("method")
    for axes, column, label in (
        (errors, "error", "error rate"),
        (genes, "num_genes", "genes kept"),
    ):
        for position, method in enumerate(methods):
            values = runs.loc[method, column]
            spread = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
            axes.scatter(position + spread, values, 18, style.colour(position), alpha=0.6, lw=0)
        axes.set_xticks(range(len(methods)), methods)
        axes.set(ylabel=label, xlim=(-0.6, len(methods) - 0.4))
        axes.grid(axis="y", alpha=0.25)
        style.tidy(axes)
    _count_scale(genes, runs["num_genes"].max())
    return figure


def _count_scale(axes: "Axes", most: float) -> None:
    """Logarithmic, but with room for 0."""
    axes.set_yscale("symlog", linthresh=1, linscale=0.4)
    axes.set_ylim(-0.3, 2 * max(most, 1))
    axes.yaxis.set_major_formatter("{x:,.0f}")


def _names(labels: Any) -> list[str]:
    return [style.shortened(label, NAME_LENGTH) for label in labels]
