"""A grid with a panel per cluster, and the curves that several families draw in one."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesclust_jax.plots import style
from bayesclust_jax.summaries.report import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def grid(
    clusters: list[int], labels: Any, title: str, note: str, shape: float = 0.72, side: float = 3.0
) -> tuple["Figure", list["Axes"]]:
    """Titled panels about `side` inches wide, whose height is `shape` times that."""
    count = len(clusters)
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    width = float(np.clip(side * columns, 6, max(4 * side, 1.7 * columns)))
    figure = style.new_figure(width, 0.4 + rows * shape * min(4.7, width / columns), title, note)
    places = figure.add_gridspec(rows, columns)
    panels = [figure.add_subplot(places[index]) for index in range(count)]
    for index, (axes, cluster) in enumerate(zip(panels, clusters, strict=True)):
        size = counted(int((labels == cluster).sum()), "item")
        axes.set_title(f"Cluster {cluster}: {size}", size=9, loc="left", y=1)
        axes.tick_params(labelbottom=index + columns >= count)
        style.tidy(axes)
    return figure, panels


def name_axes(figure: "Figure", across: str, up: str) -> None:
    figure.supxlabel(across, size=10, **style.AS_TEXT)
    figure.supylabel(up, size=10, **style.AS_TEXT)


def legend(figure: "Figure", names: list[str], colours: list[Any]) -> None:
    """Beside the panels, below the heading."""
    from matplotlib.patches import Patch

    keys = [Patch(color=colour) for colour in colours]
    style.legend(figure, keys, names, loc="outside right center", fontsize=8)


def draw_members(axes: "Axes", lines: list[np.ndarray], colour: str, strength: float = 1.0) -> None:
    """Each is (point, 2). One with a single point can only be a dot."""
    from matplotlib.collections import LineCollection

    alpha = strength * float(np.clip(2.5 / math.sqrt(len(lines) or 1), 0.2, 0.9))
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.8, alpha=alpha))
    if dots := [line for line in lines if len(line) == 1]:
        x, y = np.concatenate(dots).T
        axes.scatter(x, y, s=8, color=colour)


def draw_mean(axes: "Axes", times: Any, curve: Any, band: Any, colour: str = "black") -> None:
    if band is not None:
        axes.fill_between(times, band[0], band[1], color=colour, alpha=0.2, linewidth=0, zorder=2)
    axes.plot(times, curve, color=colour, linewidth=1.6, zorder=3)
    axes.locator_params(nbins=4)
