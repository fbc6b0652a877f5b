"""Read a column of times, which may be numbers or dates."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .cells import NumberFormat
from .columns import is_text
from .table import Table

DAY = np.timedelta64(1, "D")
ADVICE = "Write all as numbers in one unit, or all as dates such as 2024-01-31 09:30:00."
YEAR_FIRST = re.compile(r"\d{4}([-/.]\d\d?[-/.]\d\d?|-\d\d$)")
YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NAMED_MONTH = re.compile(rf"(\d\d?\W+{_MONTH}|{_MONTH}\W+\d\d?)\W+(\d{{4}}|\d\d)\b", re.IGNORECASE)


def read_times(table: Table, column: int, numbers: NumberFormat, items: Any = None) -> np.ndarray:
    """Numbers, or NumPy's dates (in UTC) or durations. None may be missing."""
    cells = table.columns[column]
    if cells.dtype.kind in "iu":
        return cells.astype(np.int64, copy=False)
    if cells.dtype.kind in "mM":
        times = cells
    elif is_text(cells) and is_date(cells[0]):
        codes, texts = table.spellings(column)
        times = as_dates(texts, numbers.dayfirst, table.place(0, column, items))[codes]
    else:
        # A code for a missing value, such as 0, is a time like any other.
        times = replace(numbers, missing=()).read(table, [column], items, ADVICE)[:, 0]
    if np.isnan(times).any():
        row = int(np.isnan(times).argmax())
        cell = table.text(column)[row]
        raise ValueError(f"{table.place(row, column, items)}: {cell!r} is not a time. {ADVICE}")
    return times


def is_date(text: str) -> bool:
    return any(pattern.match(text) for pattern in (YEAR_FIRST, YEAR_LAST, _NAMED_MONTH))


def as_dates(texts: Sequence[str], dayfirst: bool | None, place: str) -> np.ndarray:
    """NaT for a text that is no date, or is written unlike the first."""
    options: dict[str, Any] = {"format": "mixed"}
    alike: list[Any] = list(texts)
    if YEAR_FIRST.match(texts[0]):
        options["format"] = "ISO8601"
    elif _NAMED_MONTH.match(texts[0]):
        alike = [text if _NAMED_MONTH.match(text) else None for text in texts]
    else:
        found = list(map(YEAR_LAST.match, texts))
        if dayfirst is None:
            dayfirst = _has_day_first(list(filter(None, found)), place)
        # pandas would quietly swap the day and an impossible month.
        alike = [m.string if m and int(m[3 if dayfirst else 1]) <= 12 else None for m in found]
        options["dayfirst"] = dayfirst
    dates = pd.to_datetime(np.array(alike, object), errors="coerce", utc=True, **options)
    return dates.tz_convert(None).to_numpy()


def _has_day_first(dates: list[re.Match[str]], place: str) -> bool:
    if dates[0][2] == "." or any(int(date[1]) > 12 for date in dates):
        return True
    if any(int(date[3]) > 12 for date in dates):
        return False
    if doubtful := [date.string for date in dates if int(date[1]) != int(date[3])]:
        raise ValueError(
            f"{place}: in dates such as {doubtful[0]!r}, the day or the month may come first. "
            "Pass dayfirst=True or dayfirst=False."
        )
    return True


def in_days(times: np.ndarray) -> tuple[np.ndarray, str | None]:
    """Times as floats, and the earliest date if they are days since then."""
    if times.dtype.kind in "iuf" and 19e6 < times.min() <= times.max() < 21e6:  # 20240131
        texts = [str(time).removesuffix(".0") for time in times.tolist()]
        dates = pd.to_datetime(texts, format="%Y%m%d", errors="coerce")
        times = times if dates.hasnans else dates.to_numpy()
    if times.dtype.kind == "M":
        return (times - times.min()) / DAY, str(times.min())
    return (times / DAY if times.dtype.kind == "m" else times.astype(float)), None


def days_remark(origin: str | None) -> str:
    return "" if origin is None else f"; times are days since {pd.Timestamp(origin)}"
