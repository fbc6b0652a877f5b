"""CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(path: Path, parts: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
    """Write a table, or its parts one after another, with the index as leading columns."""
    with path.open("w", encoding="utf-8", newline="") as file:
        for index, part in enumerate([parts] if isinstance(parts, pd.DataFrame) else parts):
            table = part.reset_index(allow_duplicates=True)
            for position, dtype in enumerate(table.dtypes):
                if not pd.api.types.is_numeric_dtype(dtype):
                    table.isetitem(position, table.iloc[:, position].map(_inert))
            header = [_inert(name) for name in table.columns]
            # With this line ending, a carriage return inside a name is quoted too.
            table.to_csv(file, header=index == 0 and header, index=False, lineterminator="\r\n")


def _inert(cell: Any) -> Any:
    """Text that would run as a formula gains the apostrophe that marks a cell as text."""
    runs = isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if runs else cell
