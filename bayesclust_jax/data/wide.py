"""Time courses with a row per item and a column per sample."""

import re
from itertools import takewhile

import numpy as np
import xarray as xr

from .annotations import read_annotation
from .cells import NumberFormat, is_whole
from .grid import labelled, replicate_slots
from .headers import check_divides, is_sample_like, read_headers
from .ids import choose_id, is_row_numbers
from .sample_sheet import Samples
from .table import Table, listing

_ID_HEADER = re.compile(r"(\b|_)id\b|name|gene|probe", re.IGNORECASE)


def read_wide(
    table: Table,
    design: np.ndarray | Samples,
    id_column: int | None,
    excluded: list[int],
    numbers: NumberFormat,
) -> xr.DataArray:
    """`design` is a sample sheet, or the times for the headers to be matched to."""
    free = [at for at in range(len(table.headers)) if at != id_column and at not in excluded]
    if isinstance(design, Samples):
        if id_column in design.columns:
            raise ValueError(f"id= names {table.name(id_column)!r}, which samples= lists as data.")
        columns = [at for at in design.columns if at not in excluded]
    else:
        columns = _data_columns(table, free, numbers)
    if not columns:
        raise ValueError(
            f"{table.origin} has no columns of numbers; its columns are {listing(table.headers)}."
        )
    descriptive = sorted(set(free) - set(columns))
    headers = [table.headers[at] for at in columns]
    if id_column is None:
        candidates = [at for at in descriptive if not is_sample_like(table.headers[at], headers)]
        id_column = choose_id(table, candidates, numbers)
    descriptive = [at for at in descriptive if at != id_column]
    _check_not_data(table, descriptive, headers, numbers)

    items = table.item_names(id_column)
    cells = numbers.read(table, columns, items)
    if isinstance(design, Samples):
        kept = [row for row, column in enumerate(design.columns) if column not in excluded]
        times, positions = np.unique(design.times[kept], return_inverse=True)
        labels = design.replicates and [design.replicates[row] for row in kept]
        order, remark = "times from the sample sheet", design.remark
    elif table.has_headers and (reading := read_headers(headers, design)):
        times, (positions, labels) = design, reading
        order, remark = "ordered by its headers", ""
    else:
        check_divides(headers, len(design))
        _check_not_id(table, columns[0], cells, has_id=id_column is not None)
        times, labels = design, None
        positions = np.repeat(np.arange(len(times)), len(columns) // len(times))
        order, remark = "replicates varying fastest", ""

    slots = replicate_slots(positions, labels)
    values = np.full((len(items), len(times), slots.max() + 1), np.nan)
    values[:, positions, slots] = cells

    others = sorted({*descriptive, *excluded} - {id_column})
    names = "items numbered by row" if id_column is None else f"id {table.name(id_column)!r}"
    at_first = listing(header for header, at in zip(headers, positions, strict=True) if at == 0)
    layout = f"wide table, {order}, {names}; time {times[0]:g} is {at_first}{remark}"
    if others:
        layout += f"; not data: {listing(map(table.name, others))}"
    annotations = [(table.name(at), read_annotation(table, at, numbers)) for at in others]
    return labelled(values, items, times, annotations, layout)


def _data_columns(table: Table, free: list[int], numbers: NumberFormat) -> list[int]:
    """All but the columns that describe the items. Headers count for more than cells do,
    because a sample may hold a typo and an id may be a number."""

    def is_text(column: int) -> bool:
        return bool(numbers.filled(table, column)) and numbers.text_share(table, column) > 0.5

    last_sample = next(([table.headers[at]] for at in reversed(free) if not is_text(at)), [])
    samples_are_numbered = table.has_headers and bool(re.search(r"\d", "".join(last_sample)))

    def is_wordy(column: int) -> bool:
        return samples_are_numbered and not re.search(r"\d", table.headers[column])

    def is_leading(column: int) -> bool:
        header = table.headers[column]
        if table.has_headers and is_sample_like(header, last_sample):
            return False
        unnamed = header in ("", "Unnamed: 0")
        return unnamed or is_wordy(column) or bool(_ID_HEADER.search(header)) or is_text(column)

    num_leading = len(list(takewhile(is_leading, free)))
    columns = [at for at in free[num_leading:] if not (is_wordy(at) and is_text(at))]
    if unnamed := [at for at in columns if not table.headers[at]]:
        raise ValueError(f"Column {unnamed[0] + 1} of {table.origin} has cells but no header.")
    return columns


def _check_not_data(
    table: Table, descriptive: list[int], samples: list[str], numbers: NumberFormat
) -> None:
    """A column is set aside unasked only if it is plainly no sample."""
    doubtful = [
        table.name(at)
        for at in descriptive
        if not is_row_numbers(table, at)
        and (
            numbers.text_share(table, at) == 0
            or (table.has_headers and is_sample_like(table.headers[at], samples))
            or (numbers.text_share(table, at) <= 0.5 and not _has_only_names(table, at, numbers))
        )
    ]
    if doubtful:
        raise ValueError(
            f"{table.origin} has columns like data, but with no time: {listing(doubtful)}. "
            "Name them in exclude= or id=, or give their times in a samples= sheet."
        )


def _has_only_names(table: Table, column: int, numbers: NumberFormat) -> bool:
    """True of chromosomes (1, 2, X), and not of measurements with a typo (0.3x)."""
    return all(cell[0].isalpha() or is_whole([cell]) for cell in numbers.filled(table, column))


def _check_not_id(table: Table, column: int, cells: np.ndarray, has_id: bool) -> None:
    """Where the headers are no help, distinct whole numbers in front may be ids."""
    if not table.has_headers or is_sample_like(table.headers[column], table.headers[column + 1 :]):
        return
    first = table.text(column)
    rest_is_whole = not (cells[:, 1:] % 1 > 0).any()
    if is_whole(first) and len(set(first)) == len(first) and not (has_id and rest_is_whole):
        raise ValueError(
            f"The column {table.name(column)!r} of {table.origin} holds distinct whole numbers, "
            "and may be names or data. Name it in id= or exclude=, or give every column's time "
            "with samples=."
        )
