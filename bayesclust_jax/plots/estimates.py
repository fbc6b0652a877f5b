"""Any family's cluster parameters."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bayesclust_jax.plots import style
from bayesclust_jax.plots.clustering import Clustering
from bayesclust_jax.summaries.subsampling import evenly

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_CLUSTERS = 10  # unless they are named
MAX_TICKS = 24


def parameters(clustering: Clustering) -> "Figure":
    """A panel per parameter: by cluster if it is one number, and else a line per cluster."""
    shown, remark = clustering.shown(MAX_CLUSTERS)
    names = [str(name) for name in clustering.parameters if name != "weight"]
    bars = "" if clustering.interval(names[0]) is None else " Bars: 95% credible intervals."
    columns = min(len(names), 3)
    rows = math.ceil(len(names) / columns)
    note = f"A colour per cluster.{bars}{remark}"
    figure = style.new_figure(max(6.5, 3.8 * columns), 3.0 * rows, "Cluster parameters", note)
    for number, name in enumerate(names, start=1):
        axes, dims = figure.add_subplot(rows, columns, number), clustering.parameters[name].dims[2:]
        estimates, intervals = clustering.estimate(name), clustering.interval(name)
        for place, cluster in enumerate(shown):
            values, colour = estimates[cluster].ravel(), style.colour(cluster)
            at = np.arange(len(values)) + 0.3 * (place / len(shown) - 0.5) if dims else [cluster]
            axes.plot(at, values, "o-", color=colour, ms=4, lw=0.8, label=f"cluster {cluster}")
            if intervals is not None:
                lower, upper = intervals[:, cluster].reshape(2, -1)
                axes.vlines(at, lower, upper, color=colour, linewidth=1.2)
        axes.set_title(name, size=9, loc="left", **style.AS_TEXT)
        if not dims:
            style.count_along_x(axes, min(shown), max(shown))
            axes.set_xlabel("cluster")
        else:
            entries = clustering.parameters[name][0, 0].to_series().index
            ticks = evenly(len(entries), MAX_TICKS)
            labels = [style.shortened(entry) for entry in entries[ticks]]
            turn = 90 * (max(map(len, labels)) > 3)
            axes.set_xticks(ticks, labels, rotation=turn, **style.AS_TEXT)
            axes.legend(frameon=False, fontsize=7)
        style.tidy(axes)
    return figure
