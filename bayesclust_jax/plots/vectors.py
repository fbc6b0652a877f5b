"""Vectors with their clusters' ellipses."""

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from bayesclust_jax.plots import panels, style
from bayesclust_jax.plots.clustering import Clustering
from bayesclust_jax.summaries import ragged_views as views

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_FEATURES = 4
MAX_POINTS = 1500  # per cluster
SHARE = 0.95


def clusters(clustering: Clustering) -> "Figure":
    """The members' pooled vectors in each pair of the most telling features."""
    shown, remark = clustering.shown(len(style.PALETTE))
    labels, means = clustering.labels.to_numpy(), clustering.estimate("mean")
    if "covariance" in clustering.parameters:
        covariances = clustering.estimate("covariance")
    else:
        covariances = clustering.estimate("variance")[:, None] * np.eye(means.shape[1])
    variances, sizes = np.diagonal(covariances, 0, 1, 2), np.bincount(labels, minlength=len(means))
    features = views.telling_features(means, variances, sizes, MAX_FEATURES)
    names = [style.shortened(name, 26) for name in clustering.data["feature"].to_numpy()]
    side = max(len(features) - 1, 1)
    note = f"Points: up to {MAX_POINTS:,} vectors of each cluster's members. Ellipses: {SHARE:.0%}"
    note = f"{note} of its normal." if len(names) > 1 else "Bars: each cluster's members' values."
    if len(features) < len(names):
        note += f" Showing the {len(features)} of {len(names):,} features that separate them best."
    figure = style.new_figure(
        5 + 1.6 * side, 3 + 1.6 * side, "Clusters and their members", note + remark
    )
    points = {k: views.pooled_vectors(clustering.data, labels == k, MAX_POINTS) for k in shown}
    grid = figure.add_gridspec(side, side)
    for (column, across), (row, up) in combinations(enumerate(features), 2):
        axes, pair = figure.add_subplot(grid[row - 1, column]), [across, up]
        for cluster, own in points.items():
            colour = style.colour(cluster)
            size = 10 if len(own) < 200 else 3
            axes.scatter(own[:, across], own[:, up], s=size, color=colour, alpha=0.5, linewidths=0)
            covariance = covariances[cluster][np.ix_(pair, pair)]
            axes.plot(*views.ellipse(means[cluster, pair], covariance, SHARE), color=colour)
        axes.set_xlabel(names[across] * (row == side), size=9, **style.AS_TEXT)
        axes.set_ylabel(names[up] * (column == 0), size=9, **style.AS_TEXT)
        style.tidy(axes)
    colours = [style.colour(cluster) for cluster in shown]
    if len(names) == 1:
        axes = figure.add_subplot(grid[0])
        axes.hist(
            [own[np.isfinite(own)] for own in points.values()], 40, stacked=True, color=colours
        )
        axes.set_xlabel(names[0], **style.AS_TEXT)
        style.tidy(axes)
    panels.legend(figure, [f"Cluster {k}: {sizes[k]:,}" for k in shown], colours)
    return figure
