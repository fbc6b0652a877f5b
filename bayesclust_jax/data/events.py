"""Events in order, from a log or from sequences that are written out."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .cells import NumberFormat
from .ids import UNNAMED, is_remarks, set_aside
from .ragged import NUMBERED, in_order, numbered
from .rows import coded, labels_in, rows_by, rows_each
from .table import Table, first_repeat, listing


class Events(NamedTuple):
    """Rows by item, then by session, then in order."""

    items: np.ndarray
    num_rows: np.ndarray
    codes: np.ndarray
    labels: np.ndarray
    opens: np.ndarray  # whether a row starts a session
    layout: str
    annotations: Sequence[tuple[str, np.ndarray]] = ()


def from_log(
    table: Table, roles: dict[str, int], gap: Any, excluded: list[int] | None, numbers: NumberFormat
) -> Events:
    """A row per event. With no order column, others that vary must be `excluded`, unless None."""
    rows = rows_by(table, roles["id"], numbers)
    annotations, varying = rows.described(roles.values())
    if "order" not in roles and excluded is not None:
        for column in set(varying) - set(excluded):
            if table.headers[column] not in UNNAMED and not is_remarks(table, column):
                raise ValueError(
                    f"The column {table.name(column)!r} of {table.origin} varies within an "
                    "individual. Name it in order= or session=, or in exclude= to take the events "
                    "in the order of the rows."
                )
    groups = [rows.item_of]
    if "session" in roles:
        groups.insert(0, labels_in(table, roles["session"])[0])
    times = rows.times(roles["order"]) if "order" in roles else None
    order = in_order(times, *groups)
    opens = np.zeros(len(order), bool)
    opens[0] = True
    for group in groups:
        opens[1:] |= np.diff(group[order]) != 0
    layout = "long table, " + rows.layout(roles, annotations, varying)
    if gap is not None:
        if times is None:
            raise ValueError("session_gap= needs the column of times. Name it in order=.")
        opens[1:] |= np.diff(times[order]) > _pause(gap, times)
        layout += f"; a pause of over {gap} starts a session"
    codes, labels = coded(table.columns[roles["state"]])
    return Events(rows.items, rows.counts, codes[order], labels, opens, layout, annotations)


def _pause(gap: Any, times: np.ndarray) -> Any:
    is_duration = isinstance(gap, timedelta | np.timedelta64)
    number = np.nan if is_duration else pd.to_numeric(str(gap), errors="coerce")
    if times.dtype.kind not in "mM":
        if not number >= 0:
            raise ValueError(
                "order= holds numbers, so session_gap= must be a number of at least 0 in the same "
                f"unit, not {gap!r}."
            )
        return number
    pause = pd.to_timedelta(gap, errors="coerce") if np.isnan(number) else pd.NaT
    if not pause >= pd.Timedelta(0):
        raise ValueError(
            f"order= holds timestamps, so session_gap= must be a duration such as '30min', "
            f"not {gap!r}."
        )
    return pause.to_timedelta64()


def from_wide(
    table: Table, id_column: int | None, excluded: list[int], numbers: NumberFormat
) -> Events:
    """A row per individual, and a column per step. Empty cells at the end of a row are padding."""
    free = table.others(id_column, *excluded)
    # The steps share a header but for its number.
    stems = {at: re.sub(r"\d+", "0", table.headers[at].casefold()) for at in free}
    counts = Counter(stems.values())
    odd = [
        at
        for at, stem in stems.items()
        if "0" not in stem or (at == 0 and counts[stem] == 1 < len(free))
    ]
    aside, id_column = set_aside(
        table, odd, id_column, lambda words, count: len(words) == count > 1
    )
    rows, columns = rows_each(table, id_column, numbers), sorted(set(free) - set(aside))
    unnumbered = [table.name(at) for at in columns if not re.search(r"\d", table.headers[at])]
    if unnumbered or not columns:
        raise ValueError(
            f"Say how {table.origin} is laid out. For a row per event, give id=, state= and "
            "order=. For a row per individual, number the columns of states, and name the others "
            f"({listing(unnumbered)}) in id= or exclude=."
        )
    columns = _in_order_of_steps(table, columns)
    cells = np.column_stack([np.asarray(table.columns[at], object) for at in columns])
    codes, labels = coded(cells.ravel())
    codes = codes.reshape(cells.shape)
    kept = np.logical_or.accumulate((labels != "")[codes][:, ::-1], axis=1)[:, ::-1]
    opens = np.broadcast_to(np.arange(len(columns)) == 0, kept.shape)[kept]
    roles = {} if id_column is None else {"id": id_column}
    annotations = rows.described([*columns, *roles.values()])[0]
    layout = f"a row per individual, {rows.layout(roles, annotations, [])}"
    return Events(rows.items, kept.sum(1), codes[kept], labels, opens, layout, annotations)


def _in_order_of_steps(table: Table, columns: list[int]) -> list[int]:
    """By the numbers in headers such as t1, t10, t2. Any others keep their order."""
    headers = [table.headers[at].casefold() for at in columns]
    if len({re.sub(r"\d+", "0", header, count=1) for header in headers}) > 1:
        return columns
    steps = np.array([int(re.findall(r"\d+", header)[0]) for header in headers])
    if len(steps) < 2 or not (np.diff(steps) < 0).all():
        return [columns[at] for at in np.argsort(steps, kind="stable")]
    if re.search(r"-\d", headers[0]):  # t-2, t-1
        return columns
    raise ValueError(
        f"The steps of {table.origin} ({listing(headers)}) may count down, or be in reverse. "
        "Number the columns so that they rise in the order of events."
    )


def from_lists(source: Any) -> Events:
    """Per individual: a sequence of states, a string of letters, or a list of sequences."""
    layout = "lists of states"
    if isinstance(source, Mapping | pd.Series):
        items = np.array([str(name) for name, _ in source.items()], object)
        source = [value for _, value in source.items()]
        if repeat := first_repeat(items):
            raise ValueError(f"Duplicate individual {items[repeat[0]]!r}, at positions {repeat}.")
    else:
        source = list(source)
        items, layout = numbered(len(source)), f"{layout}, {NUMBERED}"
    cells: list[Any] = []
    starts, num_rows = [], []
    for name, given in zip(items, source, strict=True):
        own = list(given) if isinstance(given, str) or pd.api.types.is_list_like(given) else None
        nested = {pd.api.types.is_list_like(part) for part in own or ()}
        if own is None or len(nested) > 1:
            raise ValueError(
                f"The individual {name!r} must have a sequence of states or a list of such "
                f"sequences, not {given!r}."
            )
        before = len(cells)
        for session in filter(len, own if nested == {True} else [own]):
            starts.append(len(cells))
            cells.extend(session)
        num_rows.append(len(cells) - before)
    opens = np.zeros(len(cells), bool)
    opens[starts] = True
    codes, labels = coded(np.array(cells, object))
    return Events(items, np.array(num_rows, int), codes, labels, opens, layout)
