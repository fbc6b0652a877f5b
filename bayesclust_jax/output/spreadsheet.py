"""CSV that is safe to open in a spreadsheet."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

# Some spreadsheets take the full-width signs as well.
FORMULA = r"^([\s\pZ]*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|[\t\r])"
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def write_csv(path: Path, parts: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
    """Write a table, or its parts one after another, with the index as leading columns."""
    with path.open("wb") as file:
        for number, part in enumerate([parts] if isinstance(parts, pd.DataFrame) else parts):
            table = part.reset_index(allow_duplicates=True)
            names = _inert(pa.array(map(str, table.columns))).to_pylist()
            cells = pa.table([_cells(column) for _, column in table.items()], names)
            csv.write_csv(cells, file, csv.WriteOptions(include_header=number == 0))


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "iuf":
        return pa.array(column)
    return _inert(pa.array(column.astype("string")))


def _inert(text: pa.Array) -> pa.Array:
    """Text that would run as a formula gains the apostrophe that marks a cell as text."""
    runs = pc.and_not(*(pc.match_substring_regex(text, kind) for kind in (FORMULA, NUMBER)))
    return pc.if_else(runs, pc.utf8_replace_slice(text, 0, 0, "'"), text)
