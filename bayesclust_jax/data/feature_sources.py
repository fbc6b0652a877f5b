"""The sources of a table of features, which include earlier results."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from .sources import as_array, is_labelled, read_table
from .table import Table, listing

DIMS = ("item", "feature")


def as_source(source: Any, id: Any) -> Any:
    """A table, a 2-D array, or a DataArray that is (item, feature)."""
    if is_labelled(source):
        return source
    if isinstance(source, xr.Dataset):
        raise ValueError(f"Pass one of the Dataset's variables: {listing(source.data_vars)}.")
    if sparse.issparse(source) and source.dtype.itemsize > 4:
        source = source.astype(np.float32)
    array = source if isinstance(source, xr.DataArray) else as_array(source)
    if array.ndim != 2 or array.dtype.kind in "cmM":
        raise ValueError(
            "The data must be a path, a DataFrame or an array with a row per item and a column "
            f"per feature; got {type(source).__name__} of {array.dtype} and shape {array.shape}."
        )
    if not isinstance(array, xr.DataArray) or array.dims == DIMS:
        return array
    rows, columns = array.dims
    if columns in (id, "item") or rows == "feature":
        rows, columns = columns, rows
    renamed = {old: new for old, new in zip((rows, columns), DIMS, strict=True) if old != new}
    return array.transpose(rows, columns).rename(renamed)


def feature_table(source: Any) -> Table:
    if not isinstance(source, xr.DataArray):
        return read_table(source)
    frame = pd.DataFrame(_decoded(source), copy=False)
    named = "feature" in source.coords
    return read_table(frame.set_axis(source["feature"].values, axis=1) if named else frame)


def _decoded(data: xr.DataArray) -> Any:
    """The cells of a DataArray, with level names in place of any codes."""
    if "levels" not in data.coords:
        return data.values
    columns = {}
    for at, (codes, levels) in enumerate(zip(data.values.T, data["levels"].values, strict=True)):
        levels = json.loads(levels)
        if not (np.isin(codes, range(len(levels))) | np.isnan(codes)).all():
            raise ValueError(
                f"The feature {str(data['feature'].values[at])!r} holds a code that is not the "
                f"position of one of its {len(levels)} levels."
            )
        columns[at] = pd.Categorical.from_codes(
            np.nan_to_num(codes, nan=-1).astype(int), levels, True
        )
    return columns
