"""Observed data beside data that the model generates."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesclust_jax.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NUM_EXAMPLES, MAX_LINES = 4, 150


def checks(by_variable: Mapping[str, Sequence[Any]], source: str) -> "Figure":
    """A row of panels per variable, one for each `Check`."""
    note = (
        f"Black: the observed data. Blue: the median and 90% range of data drawn from the {source}."
        " Where black keeps leaving the range, the model misses something."
    )
    columns, title = max(map(len, by_variable.values())), f"{source.title()} predictive check"
    figure = style.new_figure(max(7, 3 * columns), 2.8 * len(by_variable), title, note)
    places = figure.add_gridspec(len(by_variable), columns)
    for row, (name, own) in enumerate(by_variable.items()):
        for column, check in enumerate(own):
            axes = figure.add_subplot(places[row, column])
            _draw_check(axes, check)
            title = check.title if name == "value" else f"{name}: {check.title}"
            axes.set_title(title, size=9, loc="left", **style.AS_TEXT)
            axes.set_xlabel(check.across, size=9, **style.AS_TEXT)
            style.tidy(axes)
    return figure


def _draw_check(axes: "Axes", check: Any) -> None:
    at, (lower, median, upper), blue = check.positions, check.band, style.PALETTE[0]
    if at.dtype.kind not in "fiu":
        names, at = [style.shortened(name, 12) for name in at], np.arange(len(at))
        step = 1 + len(at) // 22 + len(at) // 30
        axes.set_xticks(at[::step], names[::step], rotation=90, **style.AS_TEXT)
    elif at.dtype.kind != "f":
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.vlines(at, lower, upper, color=blue, alpha=0.35, linewidth=np.clip(120 / len(at), 1, 6))
    axes.plot(at, median, "_", color=blue, markersize=np.clip(120 / len(at), 1, 6))
    axes.plot(at, check.observed, "o", color="black", markersize=np.clip(100 / len(at), 1.2, 3.5))


def examples(outcomes: Sequence[Any], source: str) -> "Figure":
    """A row per `Outcome`: the observed data, then a few whole data sets."""
    note = (
        f"The observed data, and data sets of the same design drawn from the {source}. Scales may "
        "differ between panels. The rows of a table are sorted."
    )
    figure = style.new_figure(12, 2.5 * len(outcomes), f"{source.title()} predictive data", note)
    rows = figure.subplots(len(outcomes), 1 + NUM_EXAMPLES, squeeze=False)
    for panels, outcome in zip(rows, outcomes, strict=True):
        tables = [outcome.observed, *outcome.drawn[:NUM_EXAMPLES]]
        for number, (axes, table) in enumerate(zip(panels, tables, strict=False)):
            _draw_table(axes, outcome, table, style.PALETTE[0] if number else "black")
            axes.set_title(f"draw {number}" if number else "observed", size=9, loc="left")
            style.tidy(axes)
        if outcome.name != "value":
            panels[0].set_title(f"observed {outcome.name}", size=9, loc="left", **style.AS_TEXT)
    return figure


def _draw_table(axes: "Axes", outcome: Any, table: np.ndarray, colour: str) -> None:
    values, seen = table[..., 0], outcome.observed[~np.isnan(outcome.observed)]
    across = outcome.across
    if outcome.times is not None:
        axes.scatter(outcome.times, values[:, 0], 5, colour, alpha=0.5, linewidths=0)
        across = "time"
    elif across == "time":
        axes.plot(outcome.columns, values[:MAX_LINES].T, color=colour, alpha=0.3, linewidth=0.7)
    elif values.shape[1] == 1:
        axes.hist(values[np.isfinite(values)], 20, color=colour)
    elif (seen % 1).any():
        axes.scatter(values[:, 0], values[:, 1], 5, colour, alpha=0.5, linewidths=0)
        across = style.shortened(outcome.columns[0])
        axes.set_ylabel(style.shortened(outcome.columns[1]), size=9, **style.AS_TEXT)
    else:
        # Sorting by the observed data's most varied columns first brings like rows together.
        order = np.argsort(np.nan_to_num(outcome.observed[..., 0]).std(0))
        shades = "Greys" if colour == "black" else "Blues"
        values = values[np.lexsort(values.T[order])]
        axes.imshow(values, shades, aspect="auto", vmin=-0.1 * seen.max(initial=1))
        axes.set(xticks=[], yticks=[])
    axes.set_xlabel(across, size=9, **style.AS_TEXT)
