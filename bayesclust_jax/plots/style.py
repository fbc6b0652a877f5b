"""What all our figures share: a heading, colours and quiet axes."""

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PALETTE = (
    "#1f77b4", "#e8710a", "#2ca02c", "#d62728", "#9467bd",
    "#8c564b", "#e377c2", "#a3a412", "#17becf", "#1b2a78",
)  # fmt: skip
GREY = "#5f6670"
MARGIN, TITLE_HEIGHT, LINE_HEIGHT = 0.12, 0.26, 0.16  # inches
CHARACTERS_PER_INCH = 14
# For all text that can hold a user's names, whose dollar signs would otherwise open a formula.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def colour(cluster: int) -> str:
    """The same in every figure. Beyond the largest ten, colours could not be told apart."""
    return PALETTE[cluster] if 0 <= cluster < len(PALETTE) else GREY


def new_figure(width: float, height: float, title: str, note: str) -> "Figure":
    """A figure with this many inches for its axes, under a title and a note on how to read it."""
    from bayesclust_jax.plots.figure import StandaloneFigure

    lines = textwrap.wrap(note, int(width * CHARACTERS_PER_INCH))
    total = height + 2 * MARGIN + TITLE_HEIGHT + LINE_HEIGHT * len(lines)
    figure = StandaloneFigure(figsize=(width, total))
    figure.set_layout_engine("constrained", rect=(0, 0, 1, height / total))
    left, top = MARGIN / width, 1 - MARGIN / total
    figure.text(left, top, title, va="top", size=12, weight="bold", **AS_TEXT)
    below = top - TITLE_HEIGHT / total
    figure.text(left, below, "\n".join(lines), va="top", size=9, color=GREY, **AS_TEXT)
    return figure


def legend(owner: "Axes | Figure", keys: list[Any], names: Iterable[Any], **look: Any) -> None:
    """Of a user's names, which a leading underscore would hide but for the space before it."""
    labels = [" " + shortened(name) for name in names]
    for text in owner.legend(keys, labels, frameon=False, **look).get_texts():
        text.set(**AS_TEXT)


def tidy(axes: "Axes") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)


def count_along_x(axes: "Axes", first: int, last: int) -> None:
    """Show the whole numbers from `first` to `last`, and tick no others."""
    step = next(step for step in (1, 2, 5, 10, 20, 50, 100, last) if last - first <= 30 * step)
    axes.set_xticks([n for n in range(first, last + 1) if n % step == 0])
    axes.set_xlim(first - 0.7, last + 0.7)


def shortened(name: object, most: int = 20) -> str:
    """One line, cut in the middle, since long names tend to differ at an end."""
    text, half = " ".join(str(name).split()), most // 2
    return text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}"
