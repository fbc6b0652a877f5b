"""Which parts of a table of genes and samples are names, and which are numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .cells import NumberFormat, is_whole
from .ids import UNNAMED, is_headed_as_id, is_remarks, is_row_numbers, pick_id
from .table import Table, listing

_SAMPLES = re.compile(r"sample[\W_]*(id|name|no|number)?|id|obs_names|", re.IGNORECASE)


@dataclass(frozen=True)
class _Turned(Table):
    """A row per sample, made from a row per gene. Messages point into the original."""

    places: Sequence[str] = ()

    def place(self, row: int, column: int, items: Any = None) -> str:
        gene = f"{self.places[column]} ({self.headers[column]!r})"
        return f"{self.origin}, {gene}, column {self.columns[0][row]!r}"


def split_columns(
    table: Table, free: list[int], numbers: NumberFormat
) -> tuple[list[int], list[int]]:
    """The columns that describe the rows, and those of data. A typo does not make a description."""

    def describes(column: int) -> bool:
        if column < table.num_labels or is_headed_as_id(table, column):
            return True
        is_row_names = table.headers[0] in UNNAMED if column == 0 else is_row_numbers(table, column)
        return is_row_names or is_remarks(table, column) or numbers.holds_words(table, column)

    words = set(filter(describes, free))
    return sorted(words), [column for column in free if column not in words]


def id_column_of(table: Table, words: list[int]) -> int | None:
    """The column of the samples' names, which may be headed as such."""
    words = [at for at in words if not 0 < at < table.num_labels]
    return pick_id(table, sorted(words, key=lambda at: not _SAMPLES.fullmatch(table.headers[at])))


def check_not_names(table: Table, columns: list[int]) -> None:
    """Distinct whole numbers in front of fractions may be names, and would give classes away."""
    first, others = table.text(columns[0]), columns[1:20]
    are_counts = all(is_whole(table.text(at)) for at in others)
    if is_whole(first) and len(set(first)) == len(first) > 2 and not are_counts:
        raise ValueError(
            f"The column {table.name(columns[0])!r} of {table.origin} holds distinct whole "
            "numbers, and may be names or data. Say which column has the names with id=."
        )


def turned(
    table: Table, id_column: int | None, excluded: list[str], numbers: NumberFormat
) -> tuple[Table, list[str]]:
    """The table with a row per sample, named in column 0; and the columns that were no samples."""
    dropped = {at for name in excluded for at in table.matches(name)}
    free = table.others(id_column, *dropped)
    words, columns = split_columns(table, free, numbers)
    if id_column is None:
        id_column = pick_id(table, words, insist=words)
    if id_column is None or not columns:
        raise ValueError(
            f"{table.origin} needs a column of gene names (say which with id=) and a column of "
            f"numbers per sample, but has {listing(table.headers)}."
        )
    genes = table.item_names(id_column)
    if all(table.columns[at].dtype.kind in "iuf" for at in columns):
        cells = np.column_stack([table.columns[at] for at in columns])
    else:
        cells = np.array([table.text(at) for at in columns], dtype=object).T
    samples = np.array([table.headers[at] for at in columns], dtype=object)
    result = _Turned(
        table.origin,
        ["", *genes],
        [samples, *cells],
        separator=table.separator,
        places=["header", *map(table.row_name, range(len(genes)))],
    )
    return result, [table.name(at) for at in words if at != id_column]
