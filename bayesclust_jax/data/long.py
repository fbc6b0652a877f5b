"""Time courses with a row per measurement."""

import numpy as np
import pandas as pd
import xarray as xr

from .cells import NumberFormat
from .dates import days_remark, in_days
from .grid import labelled, replicate_slots
from .ids import is_remarks, is_row_numbers
from .rows import Rows
from .table import Table, first_repeat

# Past both limits the array is mostly padding, and grows with the square of the table.
MAX_CELLS_PER_ROW = 20
ALWAYS_ALLOWED_CELLS = 100_000


def read_long(
    table: Table, roles: dict[str, int], excluded: list[int], numbers: NumberFormat
) -> xr.DataArray:
    """`roles` gives the columns of the id, time, value and, if there is one, replicate."""
    ids = table.labels(roles["id"])
    item_of, items = pd.factorize(np.array(ids, dtype=object))
    rows = Rows(table, item_of, items, numbers).spelt_alike(roles["id"])
    row_times, origin = in_days(rows.times(roles["time"]))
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
    values[item_of, time_of, slots] = rows.measurements([roles["value"]])[:, 0]

    annotations, varying = rows.described(roles.values())
    for column in varying:
        if not (column in excluded or is_row_numbers(table, column) or is_remarks(table, column)):
            raise ValueError(
                f"{table.place(int(rows.differs(column).argmax()), column, ids)} differs from the "
                "item's first row, so the column cannot be kept with the item. Name it in "
                "replicate=, or in exclude= to leave it out."
            )
    layout = f"long table, {rows.layout(roles, annotations, varying)}{days_remark(origin)}"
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
