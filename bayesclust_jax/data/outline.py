"""Which rows of a file or a worksheet are titles, which is the header, and which hold data."""

import statistics
from collections.abc import Iterable
from itertools import chain, compress
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .cells import MISSING, is_number
from .ids import ID_HEADER
from .table import Table

type Row = tuple[int, list[str]]  # a line number, and the cells that start on it

TOP_ROWS = 100  # among which the header is sought


class Block(NamedTuple):
    """Consecutive rows. A regular block is checked without a Python step for each."""

    lines: np.ndarray
    rows: list[list[str]]

    def filled(self, comments: bool) -> "Block":
        """Without blank rows, nor any `comments`."""
        rows = self.rows
        if not comments and all(rows) and all(map(str.strip, map(itemgetter(0), rows))):
            return self
        kept = [any(map(str.strip, row)) and not (comments and row[0][:1] == "#") for row in rows]
        return Block(self.lines[np.array(kept, bool)], list(compress(rows, kept)))

    def each(self) -> Iterable[Row]:
        return zip(self.lines.tolist(), self.rows, strict=True)


class Outline(NamedTuple):
    origin: str
    separator: str | None  # None for a worksheet
    headers: list[str] | None
    width: int
    lines: np.ndarray  # of the rows of data

    def table(self, columns: list[Any]) -> Table:
        """Without the columns that have neither a header nor a cell."""
        headers = self.headers or [""] * self.width
        used = [at for at in range(self.width) if headers[at] or (columns[at] != "").any()]
        names = [headers[at] for at in used] if self.headers else list(map(str, range(len(used))))
        columns = [columns[at] for at in used]
        return Table(self.origin, names, columns, self.lines, self.separator, bool(self.headers))


def outline_of(
    blocks: Iterable[Block], origin: str, separator: str | None, header: bool
) -> Outline:
    """Checks every row, since pandas would fill a short one with missing values."""
    filled, read = (block.filled(comments=not header) for block in blocks), list[Row]()
    while len(read) < TOP_ROWS and (block := next(filled, None)):
        read += block.each()
    if not read:
        raise ValueError(f"{origin} is empty: it has no items.")
    start = _header_position(read[:TOP_ROWS], origin) if header else 0
    typed, top, read = read[start][1], read[start + header : TOP_ROWS], read[start + header :]
    names = list(map(str.strip, typed))
    is_short = all(len(cells) == len(names) + 1 for _, cells in top)
    if header and is_short and any(_extent(cells) > _extent(names) for _, cells in top):
        names = ["", *names]  # R gives its row names no header

    first = Block(np.array([line for line, _ in read], int), [cells for _, cells in read])
    parts, needed = [], _extent(names)
    width = needed
    for block in chain([first], filled):
        parts.append(block.lines)
        if {*map(len, block.rows)} == {needed} and not (header and typed in block.rows):
            continue
        for line, cells in block.each():
            width = max(width, _extent(cells))
            if len(cells) < needed or width > len(names):
                raise ValueError(
                    f"{origin}, line {line} is ragged: its cells, separated by {separator!r}, "
                    f"number {len(cells)} and not {needed}. Correct or remove it, or name "
                    "the right separator with separator=."
                )
            if header and cells == typed:
                raise ValueError(f"{origin}, line {line} repeats the header. Remove it.")
    if not len(lines := np.concatenate(parts)):
        raise ValueError(f"{origin} has no items: it needs a header and a row of data.")
    return Outline(origin, separator, names[:width] if header else None, width, lines)


def _header_position(top: list[Row], origin: str) -> int:
    """The first row that is not a title or a comment, which stop well short of the table."""
    rows = [cells for _, cells in top]
    margin = min(len(cells) - _extent(cells[::-1]) for cells in rows)
    extents = [_extent(cells) - margin for cells in rows]
    width = statistics.median_high(extents)
    full = [row[margin:] for row, extent in zip(rows, extents, strict=True) if extent >= width]
    for position, (cells, extent) in enumerate(zip(rows, extents, strict=True)):
        is_title = extent < width and (cells[0].startswith("#") or _starts_with_header(full))
        if extent > width / 2 and not is_title:
            if position and all(is_number(cell.strip()) for cell in cells[margin + 1 :] if cell):
                _check_is_title(top[position - 1], extents[position - 1], extent, origin)
            return position
    return 0


def _starts_with_header(rows: list[list[str]]) -> bool:
    """Whether the first row is plainly a header, so that a shorter one above it is not R's."""
    first, last = ([cell.strip() for cell in rows[at]] for at in (0, -1))
    has_data = any(is_number(cell) or cell in MISSING for cell in first[1 : _extent(first)])
    return bool(ID_HEADER.fullmatch(first[0])) or (not has_data and any(map(is_number, last[1:])))


def _check_is_title(row: Row, extent: int, width: int, origin: str) -> None:
    """Above numbers, a row that is one cell short of them may be their header."""
    if extent == width - 1 and not row[1][0].startswith("#"):
        raise ValueError(
            f"{origin}, line {row[0]} may be a title, or a header that lacks a cell. Remove it, "
            "or give every column a name."
        )


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((len(cells) - gap for gap, cell in enumerate(reversed(cells)) if cell.strip()), 0)
