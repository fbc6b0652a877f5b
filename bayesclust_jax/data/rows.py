"""A long table whose rows are grouped by individual, read without making text of every cell."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .annotations import read_annotation
from .cells import NumberFormat
from .columns import clean, distinct
from .dates import read_times
from .ragged import NUMBERED, numbered
from .table import Table, first_repeat, listing
from .words import loose_word


def find_roles(table: Table, required: Sequence[str], **names: Any) -> dict[str, int]:
    """The column of each role that is named."""
    if lacking := [f"{role}=" for role in required if names[role] is None]:
        raise ValueError(
            f"Say which columns to read with {' and '.join(lacking)}. "
            f"Those of {table.origin} are {listing(table.headers, limit=100)}."
        )
    roles = {role: table.find(name, f"{role}=") for role, name in names.items() if name is not None}
    if repeat := first_repeat(roles.values()):
        first, second = (list(roles)[at] for at in repeat)
        raise ValueError(f"{first}= and {second}= both name {table.name(roles[first])!r}.")
    return roles


def coded(cells: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's position among the distinct texts, and those in order; "" stands for none.

    Neither the type of the cells nor their order changes the texts.
    """
    codes, values = distinct(cells)
    if values.dtype.kind in "iu":
        order = np.argsort(values)
        return np.argsort(order).astype(np.int32)[codes], values[order].astype(str).astype(object)
    texts = [_text(cell) for cell in pd.Index(values, values.dtype)] + [""] * bool(
        (codes < 0).any()
    )
    numeric = all(text.removeprefix("-").isdecimal() for text in texts if text)
    key = (lambda text: (int(text or 0), text)) if numeric else None
    names = np.array(sorted(set(texts), key=key), object)
    return pd.Index(names, object).get_indexer(texts).astype(np.int32)[codes], names


def _text(cell: Any) -> str:
    text = clean(cell)
    return text[:-2] if text.endswith(".0") and text[:-2].removeprefix("-").isdecimal() else text


def labels_in(table: Table, column: int) -> tuple[np.ndarray, np.ndarray]:
    """`coded`, for a column that says what its row is about and so cannot have gaps."""
    codes, names = coded(table.columns[column])
    if (empty := np.flatnonzero(names == "")).size:
        place = table.place(int((codes == empty[0]).argmax()), column)
        raise ValueError(f"{place} is empty, but needs a name.")
    if (codes == codes[-1]).sum() == 1:
        table.check_not_totals(column)
    return codes, names


@dataclass(frozen=True)
class Rows:
    """A table, and the item that each of its rows belongs to."""

    table: Table
    item_of: np.ndarray
    items: np.ndarray
    numbers: NumberFormat

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.item_of, minlength=len(self.items))

    @cached_property
    def first_rows(self) -> np.ndarray:
        rows = np.zeros(len(self.items), int)
        rows[self.item_of[::-1]] = np.arange(len(self.item_of))[::-1]
        return rows

    def __getitem__(self, row: int) -> str:
        """The name of a row's item, as messages ask for it."""
        return self.items[self.item_of[row]]

    def spelt_alike(self, column: int) -> Self:
        """These rows, unless a slip in the `column` of ids may have cut an item in two."""
        if self.numbers.exact_ids or len(self.items) == len(self.item_of):
            return self
        if repeat := first_repeat(map(loose_word, self.items)):
            first, second = sorted(self.first_rows[list(repeat)].tolist())
            raise ValueError(
                f"{self.table.place(second, column)}: {self[second]!r} differs from "
                f"{self[first]!r} only in case, spacing or a full stop. Spell them alike, or keep "
                "both with exact_ids=True."
            )
        return self

    def measurements(self, columns: Sequence[int]) -> np.ndarray:
        """(row, column) numbers, NaN where missing."""
        return self.numbers.read(self.table, columns, self)

    def times(self, column: int) -> np.ndarray:
        return read_times(self.table, column, self.numbers, self)

    def differs(self, column: int) -> np.ndarray:
        """Whether each cell is unlike that of its item's first row."""
        codes = distinct(self.table.columns[column])[0]
        return codes != codes[self.first_rows][self.item_of]

    def described(self, used: Collection[int]) -> tuple[list[tuple[str, np.ndarray]], list[int]]:
        """Of the other columns, those that have one value per item, and the rest."""
        annotations, varying = [], []
        for column in self.table.others(*used):
            if len(self.items) < len(self.item_of) and self.differs(column).any():
                varying.append(column)
                continue
            cells = self.table.columns[column][self.first_rows]
            cells = cells.astype(float) if cells.dtype.kind == "b" else cells
            per_item = replace(self.table, headers=[""], columns=[cells])
            annotations.append(
                (self.table.name(column), read_annotation(per_item, 0, self.numbers))
            )
        return annotations, varying

    def layout(self, roles: dict[str, int], annotations: list[Any], varying: list[int]) -> str:
        parts = [
            ", ".join(f"{role} {self.table.name(at)!r}" for role, at in roles.items()) or NUMBERED
        ]
        if annotations:
            parts.append(f"not data: {listing(name for name, _ in annotations)}")
        if varying:
            parts.append(f"left out: {listing(map(self.table.name, varying))}")
        return "; ".join(parts)


def rows_by(table: Table, column: int, numbers: NumberFormat) -> Rows:
    """Items in order of id, so that the order of the rows does not matter."""
    return Rows(table, *labels_in(table, column), numbers).spelt_alike(column)


def rows_each(table: Table, column: int | None, numbers: NumberFormat) -> Rows:
    """An item per row, in their order."""
    items = numbered(table.num_rows)
    if column is not None:
        codes, names = labels_in(table, column)
        items = names[codes]
        if len(names) < len(items):
            replace(table, columns=[items] * len(table.columns)).item_names(column)  # names the row
    return Rows(table, np.arange(table.num_rows), items, numbers)
