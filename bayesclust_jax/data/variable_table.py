"""A file's columns as named variables."""

import numpy as np
import pandas as pd
import xarray as xr

from .annotations import read_annotation
from .cells import NumberFormat
from .ids import check_has_header, is_row_numbers, set_aside
from .table import Table

_TRUTH = {"true": 1, "false": 0}


def variables_in(table: Table, id: str | None, numbers: NumberFormat) -> xr.Dataset:
    stated = None if id is None else table.find(id, "id=")
    aside, column = set_aside(table, table.others(stated), stated)
    if id is None:
        check_has_header(table, table.others(*aside), column)
    items = None if column is None else table.item_names(column)

    def read(at: int) -> np.ndarray:
        words = set(map(str.casefold, set(numbers.filled(table, at))))
        if words and words <= _TRUTH.keys():
            return pd.Series(table.text(at)).str.casefold().map(_TRUTH).to_numpy()
        if at in aside or (words and numbers.text_share(table.head, at) > 0.5):
            return read_annotation(table, at, numbers)
        values = numbers.read(table, [at], items, "Correct it, or list it in missing=.")[:, 0]
        return values.astype(int) if ((values % 1 == 0) & (abs(values) < 2**53)).all() else values

    others = [at for at in table.others(column) if not is_row_numbers(table, at)]
    dataset = xr.Dataset({table.name(at): ("item", read(at)) for at in others})
    if column is None:
        return dataset
    layout = f"named variables, id {table.name(column)!r}"
    return dataset.assign_coords(item=items).assign_attrs(layout=layout)
