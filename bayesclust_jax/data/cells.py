"""Read a table's cells as numbers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .table import Table

MISSING = ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "Null", "None", "?")
ADVICE = "Correct it, list it in missing=, or name the column in exclude= if it holds no data."
MINUS_SIGN = "\N{MINUS SIGN}"
_NUMBER = re.compile(rf"[-+{MINUS_SIGN}]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf", re.IGNORECASE)
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


@dataclass(frozen=True)
class NumberFormat:
    """How numbers are written: extra codes for a missing value, and the decimal mark if stated."""

    missing: Sequence[Any] = ()
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal= must be '.' or ','; got {self.decimal!r}.")

    @cached_property
    def missing_text(self) -> frozenset[str]:
        codes = [*MISSING, *(str(code).strip() for code in self.missing)]
        return frozenset(form for code in codes for form in (code, code.lower(), code.upper()))

    def mask(self, values: np.ndarray) -> np.ndarray:
        """Numeric codes match by value, so that -9 also covers -9.00."""
        codes = [float(code) for code in map(str, self.missing) if _is_float(code)]
        # Data that were once float32 hold a rounded -99.9.
        codes += [float(np.float32(code)) for code in codes if abs(code) < 1e38]
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    def filled(self, table: Table, column: int) -> list[str]:
        return [cell for cell in table.text(column) if cell not in self.missing_text]

    def text_share(self, table: Table, column: int) -> float:
        """The share of a column's filled cells that are not numbers; 1 if it is empty."""
        cells = self.filled(table, column)
        return sum(not _NUMBER.fullmatch(cell) for cell in cells) / len(cells) if cells else 1.0

    def read(
        self,
        table: Table,
        columns: Sequence[int],
        items: Sequence[str] | None = None,
        advice: str = ADVICE,
    ) -> np.ndarray:
        """A (row, column) array of finite numbers and NaN. `items` name the rows in messages."""
        decimal = self.decimal or self._decimal_mark(table, columns, items)
        values = np.empty((table.num_rows, len(columns)))
        for position, column in enumerate(columns):
            values[:, position] = self._read_column(table, column, decimal, items, advice)
        values = self.mask(values)
        if np.isinf(values).any():
            row, position = np.argwhere(np.isinf(values))[0]
            place = table.place(row, columns[position], items)
            raise ValueError(f"{place}: {values[row, position]} is infinite. {advice}")
        return values

    def _read_column(
        self, table: Table, column: int, decimal: str, items: Sequence[str] | None, advice: str
    ) -> np.ndarray | list[float]:
        if table.columns[column].dtype != object:
            return table.columns[column]
        missing = self.missing_text
        cells = ["nan" if cell in missing else cell for cell in table.text(column)]
        joined = "".join(cells)
        if decimal == "," or any(mark in joined for mark in (",", "_", MINUS_SIGN)):
            cells = [_plain(cell, decimal) for cell in cells]
        try:
            return list(map(float, cells))
        except ValueError:
            row = next(row for row, cell in enumerate(cells) if not _is_float(cell))
            raise ValueError(
                f"{table.place(row, column, items)}: {table.text(column)[row]!r} is not a number "
                f"(with the decimal mark {decimal!r}). {advice}"
            ) from None

    def _decimal_mark(
        self, table: Table, columns: Sequence[int], items: Sequence[str] | None
    ) -> str:
        """The mark that these columns use, provided that they leave no doubt."""
        as_text = [column for column in columns if table.columns[column].dtype == object]
        has_commas = any("," in "".join(table.text(column)) for column in as_text)
        if not has_commas and table.separator != ";":
            return "."
        certain: dict[str, tuple[int, int]] = {}
        doubtful = None
        for mark, other in (".,", ",."):
            for row, column, cell in self._numbers_with(mark, table, as_text):
                if not _GROUPED[other].fullmatch(cell):
                    certain[mark] = row, column
                    break
                doubtful = doubtful or (row, column, mark)
        if len(certain) == 2:
            point, comma = (
                f"{table.text(column)[row]!r} in {table.place(row, column, items)}"
                for row, column in certain.values()
            )
            raise ValueError(f"The numbers mix two decimal marks: {point}, and {comma}.")
        if doubtful and doubtful[2] not in certain:
            row, column, mark = doubtful
            raise ValueError(
                f"{table.place(row, column, items)}: in {table.text(column)[row]!r}, the {mark!r} "
                "may mark decimals or thousands. Pass decimal=',' or decimal='.'."
            )
        return next(iter(certain), ".")

    def _numbers_with(
        self, mark: str, table: Table, columns: Sequence[int]
    ) -> Iterator[tuple[int, int, str]]:
        """The numbers whose last mark is `mark`; an earlier one can only group thousands."""
        for column in columns:
            for row, cell in enumerate(table.text(column)):
                is_last = mark in cell and cell.rstrip("0123456789eE+-").endswith(mark)
                if is_last and cell not in self.missing_text and _NUMBER.fullmatch(cell):
                    yield row, column, cell


def is_whole(cells: Sequence[str]) -> bool:
    """Whether the cells are written as whole numbers, as numeric ids are."""
    return all(re.fullmatch(r"\d+(e\d+)?", cell, re.IGNORECASE) for cell in cells)


def _plain(cell: str, decimal: str) -> str:
    """A cell as float() reads it, or "" if float() would accept it wrongly (as it does 1_0)."""
    cell = cell.replace(MINUS_SIGN, "-")
    thousands = "," if decimal == "." else "."
    if thousands in cell and _GROUPED[decimal].fullmatch(cell):
        cell = cell.replace(thousands, "")
    return "" if thousands in cell or "_" in cell else cell.replace(",", ".")


def _is_float(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True
