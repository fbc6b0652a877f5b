"""A table of cells as the user typed them, and the names and places in it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

_TOTALS = {"total", "totals", "grand total", "sum", "average"}


@dataclass(frozen=True)
class Table:
    """Columns are known by position. Each holds stripped text, or a DataFrame's numbers."""

    origin: str
    headers: list[str]  # "" where a column has no header
    columns: list[np.ndarray]
    lines: Sequence[int] | None = None  # each row's line, if it came from a file
    separator: str | None = None
    has_headers: bool = True  # False when the headers are only positions, as for an array

    def __post_init__(self) -> None:
        if not self.columns or not self.num_rows:
            raise ValueError(f"{self.origin} has no items: it needs a header and a row of data.")
        if repeat := first_repeat([header or at for at, header in enumerate(self.headers)]):
            first, second = repeat
            raise ValueError(
                f"{self.origin} has the duplicate header {self.headers[first]!r}, in columns "
                f"{first + 1} and {second + 1}. Give each column its own name in a header row."
            )

    @property
    def num_rows(self) -> int:
        return len(self.columns[0])

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for column, header in enumerate(self.headers):
            positions.setdefault(_loose(header), []).append(column)
        return positions

    def matches(self, name: object) -> list[int]:
        """The columns called `name`. Case and spacing count only if they tell columns apart."""
        close = self._positions.get(_loose(str(name)), [])
        return [column for column in close if self.headers[column] == str(name)] or close

    def find(self, name: object, asked_by: str) -> int:
        matches = self.matches(name)
        if len(matches) != 1:
            raise ValueError(
                f"{asked_by} names the column {name!r}, but {self.origin} has "
                f"{'several' if matches else 'none'} of that name. "
                f"Its columns are {listing(self.headers, limit=100)}."
            )
        return matches[0]

    def text(self, column: int) -> list[str]:
        cells = self.columns[column].tolist()
        if self.columns[column].dtype == object:
            return cells
        return ["" if cell != cell else str(cell).removesuffix(".0") for cell in cells]

    def name(self, column: int) -> str:
        return self.headers[column] or f"column_{column + 1}"

    def row_name(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def place(self, row: int, column: int, items: Sequence[str] | None = None) -> str:
        item = "" if items is None else f", item {items[row]!r}"
        return f"{self.origin}, {self.row_name(row)}{item}, column {self.name(column)!r}"

    def labels(self, column: int) -> list[str]:
        """A column that says what its row is about, and so cannot have gaps."""
        labels = self.text(column)
        if "" in labels:
            raise ValueError(f"{self.place(labels.index(''), column)} is empty, but needs a name.")
        if self.lines and labels[-1].casefold() in _TOTALS and labels.count(labels[-1]) == 1:
            raise ValueError(
                f"{self.place(self.num_rows - 1, column)}: {labels[-1]!r} looks like a "
                "spreadsheet's summary row. Remove it, or rename it if it is data."
            )
        return labels

    def item_names(self, column: int | None) -> list[str]:
        """One unique name per row; the row numbers if there is no id column."""
        if column is None:
            return [str(row) for row in range(self.num_rows)]
        names = self.labels(column)
        if repeat := first_repeat(names):
            first, second = repeat
            raise ValueError(
                f"{self.place(second, column)}: duplicate item name {names[first]!r}, also on "
                f"{self.row_name(first)}. Make the names unique, or choose another column with id=."
            )
        return names


def first_repeat(keys: Iterable[Any]) -> tuple[int, int] | None:
    """The positions of the first key to occur twice."""
    seen: dict[Any, int] = {}
    for position, key in enumerate(keys):
        if seen.setdefault(key, position) != position:
            return seen[key], position
    return None


def listing(values: Iterable[Any], limit: int = 8) -> str:
    """Values for a message, cut short if there are many."""
    shown = [f"{value:g}" if isinstance(value, float) else repr(value) for value in values]
    return ", ".join(shown if len(shown) <= limit else [*shown[: limit - 1], "...", shown[-1]])


def as_list(values: Any) -> list[Any]:
    """Let an argument that takes several values take a bare one too."""
    if values is None:
        return []
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _loose(header: str) -> str:
    return "".join(header.casefold().replace("_", " ").split())
