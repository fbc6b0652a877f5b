"""Figures as PNG files."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DOTS_PER_INCH = 130


def write_picture(plot: Callable[[], "Figure"], path: Path) -> Path:
    with warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box, which needs no lines of Python about it.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = plot()
        figure.set_dpi(DOTS_PER_INCH)
        # Left to itself, savefig would draw everything twice to settle the layout.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(path, dpi=DOTS_PER_INCH)
    return path
