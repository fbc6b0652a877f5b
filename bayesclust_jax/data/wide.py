"""Time courses with a row per item and a column per sample."""

import re
from itertools import takewhile

import numpy as np
import xarray as xr

from .annotations import read_annotations
from .cells import NumberFormat, is_whole
from .grid import labelled, replicate_slots
from .headers import check_divides, is_sample_like, read_headers
from .ids import UNNAMED, check_headed, is_headed_as_id, is_remarks, is_row_numbers, pick_id
from .sample_sheet import Samples
from .table import Table, listing


def read_wide(
    table: Table,
    design: np.ndarray | Samples,
    id_column: int | None,
    excluded: list[int],
    numbers: NumberFormat,
) -> xr.DataArray:
    """`design` is a sample sheet, or the times for the headers to be matched to."""
    free = table.others(id_column, *excluded)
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
        id_column = _choose_id(table, candidates, numbers)
    descriptive = [at for at in descriptive if at != id_column]
    _check_not_data(table, descriptive, headers, numbers)

    items = table.item_names(id_column)
    cells = numbers.read(table, columns, items)
    if isinstance(design, Samples):
        kept = [row for row, column in enumerate(design.columns) if column not in excluded]
        times, positions = np.unique(design.times[kept], return_inverse=True)
        labels = design.replicates and [design.replicates[row] for row in kept]
        order, remark = f"times from {design.source}", design.remark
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
    annotations = read_annotations(table, others, numbers)
    return labelled(values, items, times, annotations, layout)


def _data_columns(table: Table, free: list[int], numbers: NumberFormat) -> list[int]:
    """All but the columns that describe the items. Headers count for more than cells do,
    because a sample may hold a typo and an id may be a number."""

    free = [at for at in free if not is_remarks(table, at)]

    def is_text(column: int) -> bool:
        head = table.head
        return bool(numbers.filled(head, column)) and numbers.text_share(head, column) > 0.5

    samples = (at for at in reversed(free) if not is_text(at) and not is_headed_as_id(table, at))
    last_sample = next(([table.headers[at]] for at in samples), [])
    samples_are_numbered = table.has_headers and bool(re.search(r"\d", "".join(last_sample)))

    def is_wordy(column: int) -> bool:
        return samples_are_numbered and not re.search(r"\d", table.headers[column])

    def is_leading(column: int) -> bool:
        header = table.headers[column]
        if table.has_headers and is_sample_like(header, last_sample):
            return False
        is_named = header in UNNAMED or is_headed_as_id(table, column)
        return is_named or is_wordy(column) or is_text(column)

    def describes(column: int) -> bool:
        return is_headed_as_id(table, column) or (is_wordy(column) and is_text(column))

    num_leading = len(list(takewhile(is_leading, free)))
    columns = [at for at in free[num_leading:] if not describes(at)]
    check_headed(table, columns)
    return columns


def _choose_id(table: Table, descriptive: list[int], numbers: NumberFormat) -> int | None:
    """`pick_id`, unless the column's numbers may be data."""
    column = pick_id(table, descriptive, insist=descriptive)
    if (
        column is None
        or numbers.text_share(table, column)
        or is_whole(numbers.filled(table, column))
    ):
        return column
    raise ValueError(
        f"The column {table.name(column)!r} of {table.origin} holds numbers, and may be names "
        "or data. Name it in id= or exclude=, or give it a time in a samples= sheet."
    )


def _check_not_data(
    table: Table, descriptive: list[int], samples: list[str], numbers: NumberFormat
) -> None:
    """A column is set aside unasked only if it is plainly no sample."""
    doubtful = [
        table.name(at)
        for at in descriptive
        if not is_row_numbers(table, at)
        and not is_remarks(table, at)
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
