"""Pictures of what `basc`, `consensus` and `hierarchy` return. Regions are in the tree's order."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayesclust_jax.plots import style
from bayesclust_jax.plots.memberships import MAX_NAMED_ITEMS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_MAPS = 10
MAX_CURVES = len(style.PALETTE)


def plot_matrix(result: xr.Dataset, scale: int | None = None) -> "Figure":
    """The stability or similarity of each pair of regions, with the clusters outlined."""
    from matplotlib.patches import Rectangle

    result, suffix = _at_scale(result, scale)
    name, order = "stability" if "stability" in result else "similarity", result["order"].values
    matrix = result[name].values[np.ix_(order, order)]
    colours: dict[str, Any] = {"cmap": "Blues", "vmin": 0, "vmax": 1}
    if name == "similarity":
        reach = np.abs(np.triu(matrix, 1)).max()
        colours = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
    note = "Regions are in the order of the tree. Outlines mark the clusters."
    figure = style.new_figure(6.5, 5.4, name.capitalize() + suffix, note)
    axes = figure.subplots()
    figure.colorbar(axes.imshow(matrix, **colours), label=name, shrink=0.7)
    _, firsts, sizes = np.unique(_partition(result)[order], return_index=True, return_counts=True)
    for first, size in zip(firsts - 0.5, sizes, strict=True):
        axes.add_patch(Rectangle((first, first), size, size, fill=False, ec="#e8710a", lw=0.9))
    _name_regions(axes, result, "xy")
    return figure


def plot_partition(
    result: xr.Dataset, scale: int | None = None, *, ordered: bool = True
) -> "Figure":
    """Pairs that share a cluster, in its colour; in the regions' own order unless `ordered`."""
    from matplotlib.colors import to_rgb

    result, suffix = _at_scale(result, scale)
    if not ordered:
        result = result.assign(order=("position", np.arange(result.sizes["region"])))
    labels = _partition(result)[result["order"].values]
    colours = (255 * np.array([to_rgb(style.colour(label)) for label in labels])).astype(np.uint8)
    note = f"{labels.max() + 1} clusters. A pair of regions is coloured if they share one."
    figure = style.new_figure(5.6, 5.4, "Partition" + suffix, note)
    axes = figure.subplots()
    axes.imshow(np.where((labels[:, None] == labels)[..., None], colours, np.uint8(255)))
    _name_regions(axes, result, "xy")
    return figure


def plot_dendrogram(result: xr.Dataset, scale: int | None = None) -> "Figure":
    """The tree, coloured below the cut."""
    from matplotlib.collections import LineCollection

    result, suffix = _at_scale(result, scale)
    levels, clusters = result["level"].values, _partition(result).tolist()
    top = max(1.0, levels[0])
    nodes, lines = [(float(x), top) for x in np.argsort(result["order"].values)], []
    for (first, second), level in zip(result["children"].values, levels, strict=True):
        left, right = nodes[first], nodes[second]
        lines.append([left, (left[0], level), (right[0], level), right])
        nodes.append(((left[0] + right[0]) / 2, level))
        clusters.append(clusters[first] if clusters[first] == clusters[second] else -1)
    colours = ["black" if label < 0 else style.colour(label) for label in clusters[-len(lines) :]]
    note = "Branches join at their linkage level. Those above the cut are black."
    figure = style.new_figure(7.5, 4, "Tree" + suffix, note)
    axes = figure.subplots()
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=0.9))
    axes.autoscale()
    axes.invert_yaxis()
    axes.set_ylabel("level")
    _name_regions(axes, result, "x")
    style.tidy(axes)
    return figure


def plot_maps(
    result: xr.Dataset, scale: int | None = None, *, kind: str = "core", clusters: Any = None
) -> "Figure":
    """Each region's stability with the given clusters, by default the first ten.

    `kind` is "core", "plain" or, after selecting a subject of a group, "mixed".
    """
    from matplotlib.patches import StepPatch

    result, suffix = _at_scale(result, scale)
    if f"{kind}_maps" not in result or result[f"{kind}_maps"].ndim != 2:
        raise ValueError(
            f"kind must be 'core', 'plain' or, for one subject, 'mixed'; not {kind!r}."
        )
    order, count = result["order"].values, int(result["num_clusters"])
    shown = list(range(min(count, MAX_MAPS))) if clusters is None else np.ravel(clusters).tolist()
    if not shown or not set(shown) <= set(range(count)):
        raise ValueError(f"clusters must be among 0 to {count - 1}, not {clusters!r}.")
    note = "How often each region joins the cluster. Its members are in colour."
    note += f" Showing {len(shown)} of {count} clusters." * (len(shown) < count)
    figure = style.new_figure(
        7.5, 1.3 + 0.8 * len(shown), f"{kind.capitalize()} maps{suffix}", note
    )
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    edges = np.arange(len(order) + 1) - 0.5
    for axes, cluster in zip(panels, shown, strict=True):
        values = result[f"{kind}_maps"].sel(cluster=cluster).values[order]
        members = _partition(result)[order] == cluster
        for heights, colour in ((values, "#c4c8ce"), (values * members, style.colour(cluster))):
            # `stairs` would walk the outline in Python to find limits that are set below.
            axes.add_artist(StepPatch(heights, edges, fill=True, color=colour, linewidth=0))
        axes.set(ylim=(0, 1), xlim=edges[[0, -1]], yticks=[0, 0.5, 1], ylabel=f"cluster {cluster}")
        style.tidy(axes)
    _name_regions(panels[-1], result, "x")
    return figure


def plot_contrast(result: xr.Dataset) -> "Figure":
    """Contrast against the number of clusters: a curve per scale, and the peaks over scales."""
    from matplotlib.ticker import NullFormatter, ScalarFormatter

    note = (
        "Mean similarity to a region's own cluster, less that to the next best. Dots mark the cuts."
    )
    figure = style.new_figure(7.5, 4, "Contrast", note)
    axes, cuts = figure.subplots(), result["cut"].values
    if "grid_contrast" in result:
        axes.plot(cuts, result["grid_contrast"].values.T, color="#dde0e4", lw=0.8)
    scales = np.atleast_1d(result["scale"]) if "scale" in result.coords else [None]
    for at, scale in enumerate(scales):
        one, _ = _at_scale(result, scale)
        label = f"scale {scale}" if scale and at < MAX_CURVES else None
        marked = [int(one["num_clusters"]) - 1]
        axes.plot(
            cuts, one["contrast"], "-o", markevery=marked, color=style.colour(at), label=label
        )
    if "peak" in result:
        peaks = result["best_contrast"].where(result["peak"])
        axes.plot(cuts, peaks, "o", ms=11, mfc="none", mec="black", label="peak")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.set(xscale="log", xlabel="clusters in the cut", ylabel="contrast")
    axes.set_xticks([n * 10**power for power in range(5) for n in (1, 2, 3, 5)])
    axes.set_xlim(0.95, 1.05 * cuts[-1])
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    style.tidy(axes)
    return figure


def _at_scale(result: xr.Dataset, scale: int | None) -> tuple[xr.Dataset, str]:
    """One scale, which need not be named if it is the only one, and its words for a title."""
    if not isinstance(result, xr.Dataset) or "order" not in result:
        raise ValueError("Plots take the Dataset that basc, consensus or hierarchy returns.")
    scales = np.atleast_1d(result["scale"]).tolist() if "scale" in result.coords else []
    if scale not in scales and (scale is not None or len(scales) > 1):
        raise ValueError(f"scale must be one of {scales}, not {scale!r}.")
    if "scale" in result.dims:
        result = result.sel(scale=scale or scales[0])
    return result, f" at scale {int(result['scale'])}" if scales else ""


def _partition(result: xr.Dataset) -> np.ndarray:
    return result["consensus" if "consensus" in result else "partition"].values


def _name_regions(axes: "Axes", result: xr.Dataset, sides: str) -> None:
    names = result["region"].values[result["order"].values]
    for side in sides:
        axis = getattr(axes, f"{side}axis")
        if len(names) > MAX_NAMED_ITEMS:
            axis.set_label_text("region")
        else:
            text = [style.shortened(name) for name in names]
            rotation = 90 * (side == "x")
            axis.set_ticks(range(len(text)), text, rotation=rotation, **style.AS_TEXT)
    axes.tick_params(labelsize=8)
