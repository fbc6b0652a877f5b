"""Time courses under several conditions, read from one table into a block for each."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .joined import Block, assembled
from .standardize import standardized
from .table import Table, first_repeat

type Reader = Callable[[Table, Table | None], xr.DataArray]


@dataclass(frozen=True)
class _Excerpt(Table):
    """Some of a table, whose rows keep their names in messages."""

    rows: Any = field(default=())

    def row_name(self, row: int) -> str:
        return f"row {self.rows[row] + 1}" if self.lines is None else super().row_name(row)


def _excerpt(table: Table, rows: np.ndarray, dropped: Iterable[int]) -> Table:
    kept = table.others(*dropped)
    headers, columns = [table.headers[at] for at in kept], [table.columns[at][rows] for at in kept]
    lines = None if table.lines is None else table.lines[rows]
    return _Excerpt(
        table.origin, headers, columns, lines, table.separator, table.has_headers, rows=rows
    )


def read_conditions(
    table: Table, sheet: Table | None, condition: str, method: str | None, read: Reader
) -> xr.Dataset:
    """`condition` is a column of a long table, or of the sample sheet of a wide one."""
    source = table if sheet is None else sheet
    column = source.find(condition, "condition=")
    codes, labels = pd.factorize(np.array(source.labels(column), object))
    names = [_block_name(label) for label in labels]
    if repeat := first_repeat(name.casefold() for name in names):
        first, second = labels[list(repeat)]
        raise ValueError(f"The conditions {first!r} and {second!r} are too alike. Rename one.")
    parts = {
        name: _excerpt(source, np.flatnonzero(codes == number), [column])
        for number, name in enumerate(names)
    }
    if sheet is None:
        arrays = {name: read(part, None) for name, part in parts.items()}
    else:
        arrays = {name: read(_samples_of(table, sheet, part), part) for name, part in parts.items()}
    indexes = [array.indexes["item"] for array in arrays.values()]
    items = indexes[0].append(indexes[1:]).unique()
    if method is not None:
        arrays = _standardized(arrays, items, method)
    blocks = {}
    for name, array in arrays.items():
        array = array.isel(item=array.notnull().any(["time", "replicate"]))
        blocks[name] = Block(array, items.get_indexer(array.indexes["item"]))
    return assembled(items, blocks)


def _block_name(label: str) -> str:
    name = re.sub(r"_+", "_", re.sub(r"[^\w .+-]", "_", label))
    return name.strip("_ .") or "condition"


def _samples_of(table: Table, sheet: Table, part: Table) -> Table:
    """Without the columns that only the sheet's other rows name."""

    def named(rows: Table, column: int) -> set[int]:
        return {at for name in rows.text(column) for at in table.matches(name)}

    samples = max((named(sheet, column) for column in range(len(sheet.headers))), key=len)
    own = set().union(*(named(part, column) for column in range(len(part.headers))))
    return _excerpt(table, np.arange(table.num_rows), samples - own)


def _standardized(
    arrays: dict[str, xr.DataArray], items: pd.Index, method: str
) -> dict[str, xr.DataArray]:
    """An item's centre and scale span its conditions, which keeps the differences between them."""
    if method == "first":
        return {name: standardized(array, method) for name, array in arrays.items()}
    cells = [a.reindex(item=items).values.reshape(len(items), -1, 1) for a in arrays.values()]
    together = xr.DataArray(np.hstack(cells), attrs={"standardize": "none"})
    ends = np.cumsum([part.shape[1] for part in cells])
    parts = np.hsplit(standardized(together, method).to_numpy(), ends[:-1])
    return {
        name: array.copy(
            data=part[items.get_indexer(array.indexes["item"])].reshape(array.shape)
        ).assign_attrs(standardize=method)
        for (name, array), part in zip(arrays.items(), parts, strict=True)
    }
