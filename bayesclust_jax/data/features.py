"""A table with a row per item and a column per discrete feature, whatever it came from."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .annotations import item_coords, item_labels, read_annotations
from .cells import NumberFormat
from .columns import distinct
from .feature_sources import DIMS, feature_table
from .ids import NamesTest, check_has_header, check_headed, set_aside
from .table import Table, as_list, listing
from .words import word

_TAKEN = {"feature", "level", "levels", "component"}


@dataclass(frozen=True)
class Column:
    """A column's distinct cells, and the position among them of each row's (-1 for NaN)."""

    position: int
    cells: Sequence[Any]
    codes: np.ndarray
    ordered: bool

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.cells) + 1)[1:]


@dataclass(frozen=True)
class Features:
    table: Table
    columns: list[int]
    names: list[str]
    items: list[str]
    annotations: list[tuple[str, np.ndarray]]
    layout: str
    has_id: bool

    def column(self, feature: int) -> Column:
        position = self.columns[feature]
        cells: Any = self.table.columns[position]
        if getattr(cells, "ordered", False):
            return Column(position, list(cells.categories), cells.codes, True)
        codes, values = distinct(cells)
        return Column(position, list(values), codes, False)

    def first_place(self, column: Column, cells: Sequence[int]) -> str:
        """Where one of these distinct cells first occurs, and what it says."""
        row = int(np.isin(column.codes, cells).argmax())
        cell = str(column.cells[column.codes[row]]).strip().removesuffix(".0")
        return f"{self.table.place(row, column.position, self.items)}: {cell!r}"

    def values(self, decode: Callable[[int, Column], Sequence[float]]) -> np.ndarray:
        """The (item, feature) array, given the value of each distinct cell of each feature."""
        values = np.empty((len(self.items), len(self.columns)), np.float32)
        # Sixteen columns fill a cache line of the result.
        block = np.empty((16, len(self.items)), np.float32)
        for start in range(0, len(self.columns), len(block)):
            features = range(len(self.columns))[start : start + len(block)]
            for row, feature in zip(block, features, strict=False):
                column = self.column(feature)
                lookup = np.array([*decode(feature, column), np.nan], np.float32)
                lookup.take(column.codes, out=row, mode="wrap")
            values[:, start : features.stop] = block[: len(features)].T
        return values

    def labelled(self, values: np.ndarray, kind: str, **recorded: Sequence[str]) -> xr.DataArray:
        if all(np.isnan(block).all() for block in row_blocks(values)):
            raise ValueError("The data have no observed value: every cell is missing.")
        coords = {
            "item": pd.Index(self.items, dtype=object),
            "feature": pd.Index(self.names, dtype=object),
            **item_coords(self.annotations, _TAKEN),
        }
        attrs = {name: json.dumps(list(words)) for name, words in recorded.items()}
        layout = f"{kind}, a row per item, {self.layout}"
        return xr.DataArray(values, coords, DIMS, "value", {"layout": layout, **attrs})


def read_features(
    source: Any,
    id: Any,
    exclude: Any,
    are_names: NamesTest | None,
    wanted: Sequence[str] | None = None,
    decimal: str | None = None,
) -> Features:
    """`are_names` is for features that may be words, as `set_aside` takes it.

    With `wanted`, those columns are the features, in that order, and the others are annotations.
    """
    table, labelled = feature_table(source), isinstance(source, xr.DataArray)
    id_column = None if id is None or labelled else table.find(id, "id=")
    free = table.others(id_column, *table.find_all(exclude, "exclude="))
    if wanted is not None:
        columns = _wanted_columns(table, [at for at in free if at >= table.num_labels], wanted)
        free = sorted(set(free) - set(columns))
    aside, id_column = ([], None) if labelled else set_aside(table, free, id_column, are_names)
    if wanted is None:
        columns = sorted(set(free) - set(aside))
    if not columns:
        raise ValueError(f"{table.origin} has no features; it has only {listing(table.headers)}.")
    check_headed(table, columns)
    if id is None and wanted is None:
        check_has_header(table, columns, id_column)

    others = table.others(id_column, *columns)
    annotations = read_annotations(table, others, NumberFormat(decimal=decimal))
    if labelled:
        items, carried = item_labels(source)
        annotations, layout = carried + annotations, "from an array"
    else:
        items = table.item_names(id_column)
        layout = "items numbered by row" if id_column is None else f"id {table.name(id_column)!r}"
    if others:
        layout += f"; not data: {listing(map(table.name, others))}"
    names = [table.headers[at] for at in columns] if wanted is None else list(wanted)
    return Features(
        table, columns, names, items, annotations, layout, labelled or id_column is not None
    )


def row_blocks(values: np.ndarray) -> list[np.ndarray]:
    """Views small enough for a test of every cell to stay in the processor's cache."""
    return np.array_split(values, 1 + values.size // 200_000)


def _wanted_columns(table: Table, free: list[int], wanted: Sequence[str]) -> list[int]:
    if not table.has_headers and len(free) == len(wanted):
        return free
    if lacking := [name for name in wanted if not table.matches(name)]:
        raise ValueError(
            f"{table.origin} lacks the features {listing(lacking)} of the earlier data. "
            "Add them, with empty cells if they were not observed."
        )
    return table.find_all(wanted, "The earlier table")


def is_own_output(source: Any, marker: str, exclude: Any, missing: Any) -> bool:
    """Whether a reader made these data, and has done what the arguments ask. Cells go unchecked."""
    if not isinstance(source, xr.DataArray) or source.dtype != np.float32 or not source.size:
        return False
    labels = [source.indexes.get(dim) for dim in DIMS]
    return (
        (marker in source.attrs or marker in source.coords)
        and "layout" in source.attrs
        and all(at is not None and at.inferred_type == "string" and at.is_unique for at in labels)
        and all(name in source.coords for name in as_list(exclude))
        and words_in(missing) <= set(recorded(source, "missing"))
        and not all(np.isnan(block).all() for block in row_blocks(source.values))
    )


def recorded(data: xr.DataArray, name: str) -> list[str]:
    """The words that a reader noted under `name`."""
    return json.loads(data.attrs.get(name, "[]"))


def words_in(argument: Any) -> set[str]:
    return set(map(word, as_list(argument)))
