"""A sample sheet: the time, and perhaps the replicate, of each column of a wide table."""

import re
from typing import NamedTuple

import numpy as np

from .cells import NumberFormat
from .dates import as_dates, days_remark, in_days, read_times
from .table import Table, first_repeat, listing

_TIME = r"time|t$|date|(minute|min|hour|day|week)s?\b"
_REPLICATE = r"rep(\b|_|s$|l)"
_DATED = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.]\d{4})(?P<clock>[ T]\d\d?:\d\d(:\d\d)?)?"
    r"([\W_]+(?P<replicate>(r|rep|replicate)?[\W_]*\d+|[a-z]))?",
    re.IGNORECASE,
)


class Samples(NamedTuple):
    columns: list[int]
    times: np.ndarray
    replicates: list[str] | None
    source: str
    remark: str


def read_samples(
    sheet: Table, table: Table, time: str | None, replicate: str | None, numbers: NumberFormat
) -> Samples:
    """`time` and `replicate` name the sheet's columns where their headers do not."""
    time_column = _column(sheet, time, "time", _TIME)
    replicate_column = _column(sheet, replicate, "replicate", _REPLICATE)
    others = sheet.others(time_column, replicate_column)
    if time_column is None or not others:
        raise ValueError(
            "samples= needs a column of column names and a column 'time' (or name it with time=), "
            f"but {sheet.origin} has {listing(sheet.headers)}."
        )

    def num_found(column: int) -> tuple[int, bool]:
        found = {match for name in sheet.text(column) for match in table.matches(name)}
        return len(found), bool(sheet.headers[column])  # on a tie, not the row numbers

    name_column = max(others, key=num_found)
    names = sheet.labels(name_column)
    columns = [table.find(name, sheet.place(row, name_column)) for row, name in enumerate(names)]
    if repeat := first_repeat(columns):
        raise ValueError(
            f"{sheet.place(repeat[1], name_column)}: duplicate sample {names[repeat[1]]!r}, "
            f"also on {sheet.row_name(repeat[0])}."
        )
    times, origin = in_days(read_times(sheet, time_column, numbers))
    replicates = None if replicate_column is None else sheet.labels(replicate_column)
    if replicates and (repeat := first_repeat(zip(times, replicates, strict=True))):
        raise ValueError(
            f"{sheet.origin} gives {names[repeat[0]]!r} ({sheet.row_name(repeat[0])}) and "
            f"{names[repeat[1]]!r} ({sheet.row_name(repeat[1])}) the same time and replicate."
        )
    return Samples(columns, times, replicates, "the sample sheet", days_remark(origin))


def dated_samples(table: Table, times: np.ndarray | None, numbers: NumberFormat) -> Samples | None:
    """The sheet that headers such as 2024-01-31_rep2 amount to. Any `times` replace the dates."""
    found = {at: match for at, match in enumerate(map(_DATED.fullmatch, table.headers)) if match}
    if len(found) < 2:
        return None
    texts = [match["date"] + (match["clock"] or "") for match in found.values()]
    dates = as_dates(texts, numbers.dayfirst, f"{table.origin}, header")
    if np.isnat(dates).any():
        raise ValueError(
            f"{table.origin}: the header {texts[np.isnat(dates).argmax()]!r} is no date."
        )
    days, origin = in_days(dates)
    distinct, positions = np.unique(days, return_inverse=True)
    if times is not None and len(times) == len(distinct):
        days, origin = times[positions], None
    replicates = [(match["replicate"] or "").casefold() for match in found.values()]
    return Samples(list(found), days, replicates, "its headers", days_remark(origin))


def _column(sheet: Table, given: str | None, role: str, pattern: str) -> int | None:
    if given is not None:
        return sheet.find(given, f"{role}=")
    found = sheet.matches(role) or [
        at for at, header in enumerate(sheet.headers) if re.match(pattern, header, re.IGNORECASE)
    ]
    if len(found) > 1:
        raise ValueError(
            f"Any of {listing(map(sheet.name, found))} in {sheet.origin} may be the {role}. "
            f"Choose one with {role}=."
        )
    return found[0] if found else None
