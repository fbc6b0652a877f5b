"""Time courses with a row per measurement."""

import numpy as np
import pandas as pd
import xarray as xr

from .annotations import read_annotation
from .cells import NumberFormat
from .grid import labelled, read_times, replicate_slots
from .ids import is_row_numbers
from .table import Table, first_repeat, listing

# Past both limits the array is mostly padding, and grows with the square of the table.
MAX_CELLS_PER_ROW = 20
ALWAYS_ALLOWED_CELLS = 100_000


def read_long(
    table: Table, roles: dict[str, int], excluded: list[int], numbers: NumberFormat
) -> xr.DataArray:
    """`roles` gives the columns of the id, time, value and, if there is one, replicate."""
    if repeat := first_repeat(roles.values()):
        first, second = (list(roles)[at] for at in repeat)
        raise ValueError(f"{first}= and {second}= both name {table.name(roles[first])!r}.")
    ids = table.labels(roles["id"])
    item_of, items = pd.factorize(np.array(ids, dtype=object))
    row_times, remark = read_times(table, roles["time"], numbers.decimal)
    times, time_of = np.unique(row_times, return_inverse=True)
    cell_of = item_of * len(times) + time_of
    labels = table.labels(roles["replicate"]) if "replicate" in roles else None

    keys = cell_of.tolist()
    if repeat := first_repeat(keys if labels is None else zip(keys, labels, strict=True)):
        first_row, row = repeat
        raise ValueError(
            f"{table.origin} has duplicate rows for item {ids[row]!r} at time {row_times[row]:g}"
            + (f", replicate {labels[row]!r}" if labels else "")
            + f": {table.row_name(first_row)} and {table.row_name(row)}."
            + ("" if labels else " If they are replicates, name their column with replicate=.")
        )
    slots = replicate_slots(cell_of, labels)
    shape = len(items), len(times), int(slots.max()) + 1
    _check_dense_enough(table, shape)
    values = np.full(shape, np.nan)
    values[item_of, time_of, slots] = numbers.read(table, [roles["value"]], ids)[:, 0]

    first_rows = np.unique(item_of, return_index=True)[1]
    annotations, left_out = [], []
    for column in sorted(set(range(len(table.headers))) - set(roles.values())):
        cells = np.array(table.text(column), dtype=object)
        differs = cells != cells[first_rows][item_of]
        if not differs.any():
            per_item = read_annotation(table, column, numbers)[first_rows]
            annotations.append((table.name(column), per_item))
        elif column in excluded or is_row_numbers(table, column):
            left_out.append(table.name(column))
        else:
            raise ValueError(
                f"{table.place(int(differs.argmax()), column, ids)} differs from the item's first "
                "row, so the column cannot be kept with the item. Name it in replicate=, "
                "or in exclude= to leave it out."
            )

    layout = "long table, " + ", ".join(f"{role} {table.name(at)!r}" for role, at in roles.items())
    layout += remark
    if annotations:
        layout += f"; not data: {listing(name for name, _ in annotations)}"
    if left_out:
        layout += f"; left out: {listing(left_out)}"
    return labelled(values, items.tolist(), times, annotations, layout)


def _check_dense_enough(table: Table, shape: tuple[int, int, int]) -> None:
    num_items, num_times, num_replicates = shape
    size = num_items * num_times * num_replicates
    if size > max(ALWAYS_ALLOWED_CELLS, MAX_CELLS_PER_ROW * table.num_rows):
        raise ValueError(
            f"The {table.num_rows:,} rows of {table.origin} have {num_items:,} items, "
            f"{num_times:,} distinct times and up to {num_replicates:,} replicates, so would fill "
            f"almost none of an array of {size:,} cells. Items must share their times and have "
            "like numbers of replicates: round the times to a common grid."
        )
