"""How sure the clustering is: pictures of memberships and of co-clustering."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesclust_jax.plots import style
from bayesclust_jax.summaries import views

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_MATRIX_ITEMS = 400  # a pixel each
MAX_NAMED_ITEMS = 40
SMALLEST_NUMBERED_SHARE = 0.025  # of the items, below which clusters' numbers would collide


def membership_pca(labels: pd.Series, membership: pd.DataFrame) -> "Figure":
    """Items on two principal components, those that coincide drawn as one larger dot."""
    from matplotlib.lines import Line2D

    scores, explained = views.principal_components(membership.to_numpy())
    spots = views.spots(scores, labels).sort_values("count", ascending=False, kind="stable")
    note = (
        "A larger dot holds more items. Items that are sure of their cluster coincide, and those "
        "in doubt lie between clusters. Small clusters can overlap here and yet be distinct."
    )
    if not explained.any():
        note = "All items have the same memberships, so they coincide."
    figure = style.new_figure(7, 4.8, "Principal components of the memberships", note)
    axes = figure.subplots()
    axes.scatter(
        spots["x"],
        spots["y"],
        s=22 + 500 * (spots["count"] - 1) / max(spots["count"].max(), 30),
        c=[style.colour(cluster) for cluster in spots["cluster"]],
        alpha=0.75,
        edgecolors="white",
        linewidths=0.4,
    )
    count, coloured = membership.shape[1], len(style.PALETTE)
    names = [str(cluster) for cluster in range(min(count, coloured + 1))]
    if count > len(names):
        names[-1] += f" to {count - 1}"
    keys = [Line2D([], [], marker="o", ls="", color=style.colour(k)) for k in range(len(names))]
    axes.legend(
        keys, names, title="cluster", loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    axes.set_xlabel(f"component 1 ({explained[0]:.0%} of the variance)")
    axes.set_ylabel(f"component 2 ({explained[1]:.0%})")
    # A component that holds only rounding error must not be stretched to fill the figure.
    axes.update_datalim([(-0.1, -0.1), (0.1, 0.1)])
    axes.margins(0.1)
    style.tidy(axes)
    return figure


def coclustering(
    labels: pd.Series, membership: pd.DataFrame, among: Callable[[list[str]], pd.DataFrame]
) -> "Figure":
    """The matrix that `among` gives for the items that fit in the picture."""
    from matplotlib.patches import Rectangle

    shown = views.ordered_labels(labels, membership, MAX_MATRIX_ITEMS)
    note = "Items are in order of cluster, surest members first. Outlines mark the clusters."
    if len(shown) < len(labels):
        note += f" Showing {len(shown)} of {len(labels):,} items, evenly spread over that order."
    figure = style.new_figure(7, 5.9, "Co-clustering", note)
    axes = figure.subplots()
    image = axes.imshow(
        among(list(shown.index)), cmap="Blues", vmin=0, vmax=1, interpolation="none"
    )
    figure.colorbar(image, label="probability of sharing a cluster", shrink=0.7)
    numbers, firsts, sizes = np.unique(shown, return_index=True, return_counts=True)
    for first, size in zip(firsts - 0.5, sizes, strict=True):
        axes.add_patch(Rectangle((first, first), size, size, fill=False, ec="#e8710a", lw=0.7))
    wide = sizes >= SMALLEST_NUMBERED_SHARE * len(shown)
    wide[:: max(1, len(numbers) // 5)] |= not wide.any()
    ticks = (firsts + (sizes - 1) / 2)[wide], numbers[wide]
    axes.set_xticks(*ticks)
    axes.set_xlabel("cluster")
    if len(shown) <= MAX_NAMED_ITEMS:
        names = [style.shortened(name) for name in shown.index]
        axes.set_yticks(range(len(shown)), names, **style.AS_TEXT)
    else:
        axes.set_yticks(*ticks)
        axes.set_ylabel("cluster")
    axes.tick_params(labelsize=8)
    return figure
