"""A table of cells as the user typed them, and the names and places in it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .columns import as_text, clean, distinct, is_text

_TOTALS = {"total", "totals", "grand total", "sum", "average"}


@dataclass(frozen=True)
class Table:
    """Columns are known by position, and held as `columns.stored` holds them."""

    origin: str
    headers: list[str]  # "" where a column has no header
    columns: list[Any]
    lines: np.ndarray | None = None  # each row's line, if it came from a text file or worksheet
    separator: str | None = None
    has_headers: bool = True  # False when the headers are only positions, as for an array
    num_labels: int = 0  # leading columns known not to be data: an index, or an AnnData's obs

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

    @property
    def is_from_file(self) -> bool:
        return self.lines is not None

    @property
    def is_worksheet(self) -> bool:
        return self.is_from_file and self.separator is None

    @cached_property
    def head(self) -> "Table":
        """Enough rows to tell what a column holds."""
        if self.num_rows <= 1000:
            return self
        return replace(self, columns=[cells[:1000] for cells in self.columns])

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for column, header in enumerate(self.headers):
            positions.setdefault(loose(header), []).append(column)
        return positions

    def matches(self, name: object) -> list[int]:
        """The columns called `name`. Case and spacing count only if they tell columns apart."""
        close = self._positions.get(loose(str(name)), [])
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

    def find_all(self, names: Any, asked_by: str) -> list[int]:
        return [self.find(name, asked_by) for name in as_list(names)]

    def others(self, *used: int | None) -> list[int]:
        return sorted(set(range(len(self.headers))).difference(used))

    def text(self, column: int) -> list[str]:
        return as_text(self.columns[column])

    def spellings(self, column: int) -> tuple[np.ndarray, list[str]]:
        """Each cell's position among the column's different texts, and those."""
        cells = self.columns[column]
        codes, texts = distinct(cells if is_text(cells) else np.array(as_text(cells), object))
        return codes, texts.tolist()

    def name(self, column: int) -> str:
        return self.headers[column] or f"column_{column + 1}"

    def row_name(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def place(self, row: int, column: int, items: Any = None) -> str:
        item = "" if items is None else f", item {items[row]!r}"
        return f"{self.origin}, {self.row_name(row)}{item}, column {self.name(column)!r}"

    def labels(self, column: int) -> list[str]:
        """A column that says what its row is about, and so cannot have gaps."""
        labels = self.text(column)
        if "" in labels:
            raise ValueError(f"{self.place(labels.index(''), column)} is empty, but needs a name.")
        if labels.count(labels[-1]) == 1:
            self.check_not_totals(column)
        return labels

    def check_not_totals(self, column: int) -> None:
        last = as_text(self.columns[column][-1:])[0]
        if self.is_from_file and last.casefold().rstrip(":") in _TOTALS:
            raise ValueError(
                f"{self.place(self.num_rows - 1, column)}: {last!r} looks like a spreadsheet's "
                "summary row. Remove it, or rename it if it is data."
            )

    def item_names(self, column: int | None) -> list[str]:
        """One unique name per row; the row numbers if there is no id column."""
        if column is None:
            return [str(row) for row in range(self.num_rows)]
        names = self.labels(column)
        if len(set(names)) < len(names) and (repeat := first_repeat(names)):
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


def loose(header: str) -> str:
    return "".join(clean(header).casefold().replace("_", " ").split())
