"""Columns that describe the items, kept beside the data in a form that netCDF can save."""

import re
from collections.abc import Iterable

import numpy as np

from .cells import NumberFormat
from .table import Table

# Dimensions and variables of the data and of the results that carry these columns along.
RESERVED = frozenset({"item", "time", "replicate", "cluster", "value", "chain", "draw"})


def read_annotation(table: Table, column: int, numbers: NumberFormat) -> np.ndarray:
    """Numbers if every filled cell is a quantity, and otherwise the text as typed."""
    if table.columns[column].dtype != object:
        return table.columns[column].copy()
    text = np.array(table.text(column), dtype=object)
    filled = numbers.filled(table, column)
    # Codes such as 007, 1e5 or a barcode would not survive as numbers.
    if not filled or any(re.fullmatch(r"0\d+|\d+[eE]\d+|-?\d{16,}", cell) for cell in filled):
        return text
    try:
        values = numbers.read(table, [column])[:, 0]
    except ValueError:
        return text
    whole = all(re.fullmatch(r"-?\d+", cell) for cell in text) and not np.isnan(values).any()
    return values.astype(np.int64) if whole else values


def item_coords(
    annotations: Iterable[tuple[str, np.ndarray]],
) -> dict[str, tuple[str, np.ndarray]]:
    """Coordinates along `item`, renamed only where a name is taken or netCDF forbids it."""
    coords: dict[str, tuple[str, np.ndarray]] = {}
    for header, values in annotations:
        name = re.sub(r"[/\x00-\x1f\x7f]", "_", re.sub(r"^[\W_]+", "", header))[:60].strip()
        name = name or "column"
        while name in RESERVED or name in coords:
            name += "_"
        coords[name] = ("item", values)
    return coords
