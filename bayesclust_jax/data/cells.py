"""Read a table's cells as numbers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .columns import distinct, is_text
from .table import Table

MISSING = ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "Null", "None", "?")
ADVICE = "Correct it, list it in missing=, or name the column in exclude= if it holds no data."
MINUS_SIGN = "\N{MINUS SIGN}"
_SPACER = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")  # 1 234, 1'234
_NUMBER = re.compile(
    rf"[-+{MINUS_SIGN}]?(\d([\d.,]|{_SPACER.pattern})*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf", re.IGNORECASE
)
# What stands for a number without being one: 12 kg, <0.1, $3, #DIV/0!
_QUANTITY = re.compile(rf"\W{{0,2}}({_NUMBER.pattern})(\s?\W{{1,2}}|\s\D{{1,6}})?|#.*[!?]", re.I)
_GROUPED = {
    ".": re.compile(rf"[-+{MINUS_SIGN}]?[1-9]\d{{0,2}}(,\d{{3}})+(\.\d*)?"),
    ",": re.compile(rf"[-+{MINUS_SIGN}]?[1-9]\d{{0,2}}(\.\d{{3}})+(,\d*)?"),
}


@dataclass(frozen=True)
class NumberFormat:
    """How numbers, dates and ids are written, as far as the user has said."""

    missing: Sequence[Any] = ()  # besides MISSING
    decimal: str | None = None
    dayfirst: bool | None = None
    exact_ids: bool | None = None  # whether ids that differ only in case are different items
    whole: bool = False  # whether the data are counts, so that 1,234 is no fraction

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From a reader's arguments, as its result records them."""
        names = ("missing", "decimal", "dayfirst", "exact_ids")
        return cls(**{name: arguments[name] for name in names if name in arguments})

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal= must be '.' or ','; got {self.decimal!r}.")

    @cached_property
    def missing_text(self) -> frozenset[str]:
        codes = [*MISSING, *(str(code).strip() for code in self.missing)]
        cases = (str, str.lower, str.upper, str.capitalize)
        return frozenset(case(code) for code in codes for case in cases)

    def mask(self, values: np.ndarray) -> np.ndarray:
        """Numeric codes match by value, so that -9 also covers -9.00."""
        codes = [code for code in map(_as_float, map(str, self.missing)) if code is not None]
        # Data that were once float32 hold a rounded -99.9.
        codes += [float(np.float32(code)) for code in codes if abs(code) < 1e38]
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    def filled(self, table: Table, column: int) -> list[str]:
        return [cell for cell in table.text(column) if cell not in self.missing_text]

    def text_share(self, table: Table, column: int) -> float:
        """The share of a column's filled cells that are not numbers; 1 if it is empty."""
        cells = self.filled(table, column)
        return sum(not is_number(cell) for cell in cells) / len(cells) if cells else 1.0

    def holds_words(self, table: Table, column: int) -> bool:
        """Whether a column has cells, and none is a number. A typo does not make it so."""
        cells = table.columns[column]
        if cells.dtype.kind in "iuf" or is_number(str(cells[0])):  # spares most columns the rest
            return False
        words = set(table.text(column) if not is_text(cells) else distinct(cells)[1])
        words -= self.missing_text
        return not any(map(is_number, words)) and not all(map(_QUANTITY.fullmatch, words))

    def read(
        self, table: Table, columns: Sequence[int], items: Any = None, advice: str = ADVICE
    ) -> np.ndarray:
        """A (row, column) array of finite numbers and NaN. `items` name the rows in messages."""
        values = np.empty((table.num_rows, len(columns)))
        if not self._fill_plainly(values, table, columns):
            decimal = self.decimal or self._decimal_mark(table, columns, items)
            for position, column in enumerate(columns):
                values[:, position] = self._numbers(table, column, decimal, items, advice)
        values = self.mask(values)
        if np.isinf(values).any():
            row, position = np.argwhere(np.isinf(values))[0]
            place = table.place(row, columns[position], items)
            raise ValueError(f"{place}: {values[row, position]} is infinite. {advice}")
        return values

    def _fill_plainly(self, values: np.ndarray, table: Table, columns: Sequence[int]) -> bool:
        """The quick way, which succeeds if all numbers are written as programs write them."""
        if self.decimal == "," or (self.decimal is None and table.separator == ";"):
            return False
        with suppress(ValueError):
            for position, column in enumerate(columns):
                values[:, position] = self._plain_numbers(table.columns[column])
            return True
        return False

    def _plain_numbers(self, cells: Any) -> Any:
        if cells.dtype.kind in "biuf":
            return cells
        if isinstance(cells, pd.Categorical):
            return np.take(self._plain_numbers(cells.categories.to_numpy(object)), cells.codes)
        missing = self.missing_text
        if not isinstance(cells, np.ndarray):
            numbers = pd.Series(cells).mask(cells.isin(missing)).astype("float64[pyarrow]")
            return numbers.to_numpy(float, na_value=np.nan)
        if not is_text(cells) or "_" in "".join(cells):  # float() accepts 1_0
            raise ValueError
        return [np.nan if cell in missing else float(cell) for cell in cells.tolist()]

    def _numbers(self, table: Table, column: int, decimal: str, items: Any, advice: str) -> Any:
        if table.columns[column].dtype.kind in "biuf":
            return table.columns[column]
        codes, texts = table.spellings(column)
        numbers = []
        for at, text in enumerate(texts):
            # A worksheet's own numbers come with a point, whatever its text cells have.
            mark = "." if table.is_worksheet and "," not in text else decimal
            numbers.append(np.nan if text in self.missing_text else _number(text, mark))
            if numbers[-1] is None:
                raise ValueError(
                    f"{table.place(int((codes == at).argmax()), column, items)}: {text!r} is not "
                    f"a number (with the decimal mark {decimal!r}). {advice}"
                )
        return np.array(numbers)[codes]

    def _decimal_mark(self, table: Table, columns: Sequence[int], items: Any) -> str:
        """The mark that these columns use, provided that they leave no doubt."""
        certain, doubtful = dict[str, str](), dict[str, str]()
        for column in filter(lambda at: is_text(table.columns[at]), columns):
            codes, texts = table.spellings(column)
            for mark, other in (".,", ",."):
                for at in () if mark in certain else self._numbers_with(mark, texts):
                    found = doubtful if _GROUPED[other].fullmatch(texts[at]) else certain
                    if mark not in found:
                        place = table.place(int((codes == at).argmax()), column, items)
                        found[mark] = f"{texts[at]!r} in {place}"
                    if mark in certain:
                        break
        if len(certain) == 2:
            point, comma = certain["."], certain[","]
            raise ValueError(f"The numbers mix two decimal marks: {point}, and {comma}.")
        usual = "," if table.separator == ";" else "."
        if "," not in certain | doubtful and usual == ".":
            return "."
        if self.whole and not certain and usual not in doubtful:
            return usual
        if marks := sorted(doubtful.keys() - certain.keys()):
            raise ValueError(
                f"In {doubtful[marks[0]]}, the {marks[0]!r} may mark decimals or thousands. "
                "Pass decimal=',' or decimal='.'."
            )
        return next(iter(certain), ".")

    def _numbers_with(self, mark: str, texts: Sequence[str]) -> Iterator[int]:
        """The numbers whose last mark is `mark`; an earlier one can only group thousands."""
        for at, text in enumerate(texts):
            is_last = mark in text and text.rstrip("0123456789eE+-").endswith(mark)
            if is_last and text not in self.missing_text and is_number(text):
                yield at


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def is_whole(cells: Sequence[str]) -> bool:
    """Whether the cells are written as whole numbers, as numeric ids are."""
    return all(re.fullmatch(r"\d+(e\d+)?", cell, re.IGNORECASE) for cell in cells)


def _number(text: str, decimal: str) -> float | None:
    text = _SPACER.sub("", text).replace(MINUS_SIGN, "-")
    thousands = "," if decimal == "." else "."
    if thousands in text and _GROUPED[decimal].fullmatch(text):
        text = text.replace(thousands, "")
    return None if thousands in text or "_" in text else _as_float(text.replace(",", "."))


def _as_float(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
