"""Binary and categorical data: each cluster's probabilities, and the table itself."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesclust_jax.plots import style
from bayesclust_jax.plots.clustering import Clustering
from bayesclust_jax.summaries import views
from bayesclust_jax.summaries.subsampling import evenly

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 12  # unless the clusters are named
MAX_NAMED_COLUMNS = 80
MAX_COLUMNS, MAX_ROWS = 600, 600  # a pixel each
GAP_COLOUR = "#f4b183"


def probabilities(clustering: Clustering) -> "Figure":
    """A row of bars per cluster."""
    shown, note = clustering.shown(MAX_PANELS)
    names = clustering.parameters[clustering.parameters["probability"].dims[-1]].to_numpy()
    means, intervals = clustering.estimate("probability"), clustering.interval("probability")
    columns = views.most_telling(means, MAX_NAMED_COLUMNS)
    what = "each level" if "levels" in clustering.data.coords else "a 1"
    lines = "" if intervals is None else " Lines: 95% credible intervals."
    note = f"Bars: the probability of {what}.{lines}{note}"
    if len(columns) < len(names):
        note += f" Showing the {len(columns)} of {len(names):,} that differ most between clusters."
    figure = style.new_figure(
        _width(len(columns)), 1.6 + 0.8 * len(shown), "Cluster profiles", note
    )
    rows = figure.subplots(len(shown), sharex=True, sharey=True, squeeze=False)[:, 0]
    positions = np.arange(len(columns))
    for axes, cluster in zip(rows, shown, strict=True):
        axes.bar(positions, means[cluster, columns], color=style.colour(cluster))
        if intervals is not None:
            axes.vlines(positions, *intervals[:, cluster, columns], color="black", linewidth=0.8)
        size = (clustering.labels == cluster).sum()
        axes.set_ylabel(
            f"Cluster {cluster}\nn = {size:,}", size=9, rotation=0, ha="right", va="center"
        )
        axes.set(ylim=(0, 1), yticks=[0, 1], xlim=(-0.7, len(columns) - 0.3))
        style.tidy(axes)
    _name_columns(rows[-1], names[columns])
    return figure


def ordered_data(clustering: Clustering) -> "Figure":
    """The table, its rows in order of cluster."""
    from matplotlib import colormaps

    data, labels = clustering.data, clustering.labels.to_numpy()
    rows = np.argsort(labels, kind="stable")[evenly(len(labels), MAX_ROWS)]
    columns = evenly(data.sizes["feature"], MAX_COLUMNS)
    values = data.to_numpy()[np.ix_(rows, columns)]
    note = "Darker: a later level." if "levels" in data.coords else "Dark: 1. White: 0."
    note += " Orange: missing."
    if values.shape != data.shape:
        note += " Showing {:,} x {:,} of {:,} x {:,}, evenly spread.".format(
            *values.shape, *data.shape
        )
    figure = style.new_figure(_width(len(columns)), 6.2, "The data, by cluster", note)
    axes = figure.subplots()
    axes.imshow(
        values,
        cmap=colormaps["Blues"].with_extremes(bad=GAP_COLOUR),
        vmin=0,
        vmax=np.nanmax(values, initial=1),
        aspect="auto",
        interpolation="none",
    )
    numbers, firsts, sizes = np.unique(labels[rows], return_index=True, return_counts=True)
    axes.hlines(firsts[1:] - 0.5, -0.5, len(columns) - 0.5, color="#d62728", linewidth=1)
    wide = sizes >= 0.02 * len(rows)
    axes.set_yticks((firsts + (sizes - 1) / 2)[wide], numbers[wide])
    axes.set_ylabel("cluster")
    axes.tick_params(labelsize=8)
    _name_columns(axes, data["feature"].to_numpy()[columns])
    return figure


def _width(num_columns: int) -> float:
    return float(np.clip(1.5 + 0.16 * num_columns, 7, 14))


def _name_columns(axes: "Axes", names: Any) -> None:
    ticks = evenly(len(names), MAX_NAMED_COLUMNS)
    shown = [style.shortened(name, 26) for name in names[ticks]]
    axes.set_xticks(ticks, shown, rotation=90, **style.AS_TEXT)
