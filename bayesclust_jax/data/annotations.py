"""Columns that describe the items, kept beside the data in a form that netCDF can save."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
import xarray as xr

from .cells import NumberFormat, is_number
from .table import Table, first_repeat

# Dimensions and variables of the data and of the results that carry these columns along.
RESERVED = frozenset({"item", "time", "replicate", "cluster", "value", "chain", "draw"})
# Codes such as 007, 1e5 or a barcode would not survive as numbers.
_CODE = re.compile(r"0\d+|\d+[eE]\d+|-?\d{16,}")


def read_annotation(table: Table, column: int, numbers: NumberFormat) -> np.ndarray:
    """Numbers if every filled cell is a quantity, and otherwise the text as typed."""
    if table.columns[column].dtype.kind in "iuf":
        return table.columns[column].copy()
    text = np.array(table.text(column), dtype=object)
    filled = numbers.filled(table, column)
    if not filled or not is_number(filled[0]) or any(map(_CODE.fullmatch, filled)):
        return text
    try:
        values = numbers.read(table, [column])[:, 0]
    except ValueError:
        return text
    whole = all(re.fullmatch(r"-?\d+", cell) for cell in text) and not np.isnan(values).any()
    return values.astype(np.int64) if whole else values


def read_annotations(
    table: Table, columns: Iterable[int], numbers: NumberFormat
) -> list[tuple[str, np.ndarray]]:
    return [(table.name(at), read_annotation(table, at, numbers)) for at in columns]


def item_coords(
    annotations: Iterable[tuple[str, np.ndarray]], taken: Collection[str] = ()
) -> dict[str, tuple[str, np.ndarray]]:
    """Coordinates along `item`, renamed only where a name is taken or netCDF forbids it."""
    coords: dict[str, tuple[str, np.ndarray]] = {}
    for header, values in annotations:
        name = re.sub(r"[/\x00-\x1f\x7f]", "_", re.sub(r"^[\W_]+", "", header))[:60].strip()
        name = name or "column"
        while name in RESERVED or name in taken or name in coords:
            name += "_"
        coords[name] = ("item", values)
    return coords


def item_labels(data: xr.DataArray) -> tuple[list[str], list[tuple[str, np.ndarray]]]:
    """The item names of a DataArray, and its other coordinates along `item`."""
    items = _as_text(data["item"].values).tolist()
    if "" in items:
        raise ValueError(f"The item at position {items.index('')} has no name.")
    if repeat := first_repeat(items):
        raise ValueError(f"Duplicate item name {items[repeat[0]]!r}, at positions {repeat}.")
    annotations = [
        (str(name), coord.values if coord.dtype.kind in "iufU" else _as_text(coord.values))
        for name, coord in data.coords.items()
        if coord.dims == ("item",) and name != "item"
    ]
    return items, annotations


def _as_text(labels: np.ndarray) -> np.ndarray:
    text = labels.astype(str) if labels.dtype.kind == "S" else labels
    return np.where(pd.isna(labels), "", np.array(list(map(str, text)), dtype=object))
