"""The reader of replicated time courses: checks the arguments and picks the layout."""

import json
import os
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from .arrays import read_array
from .cells import NumberFormat
from .conditions import read_conditions
from .file import as_file
from .grid import DIMS, checked_times, same_times
from .long import read_long
from .rows import find_roles, rows_by
from .sample_sheet import dated_samples, read_samples
from .sources import as_array, is_labelled, read_sample_sheet, read_table
from .standardize import method_named, standardized
from .table import Table, as_list, listing
from .wide import read_wide

type TableSource = str | os.PathLike[str] | pd.DataFrame


def timecourse(
    source: TableSource | xr.DataArray | ArrayLike,
    *,
    times: ArrayLike | None = None,
    samples: TableSource | None = None,
    id: str | None = None,
    time: str | None = None,
    replicate: str | None = None,
    value: str | None = None,
    condition: str | None = None,
    exact_ids: bool = False,
    exclude: Any = (),
    missing: Any = (),
    standardize: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sep: str | None = None,
) -> Any:
    """Read time courses into a float64 `(item, time, replicate)` array, NaN where missing.

    Parameters
    ----------
    source
        A CSV, TSV, xlsx or Parquet file, a DataFrame, a DataArray, or an array that is
        `(item, time, replicate)` or wide. A result of this function comes back unchanged.
    times
        The distinct times of a wide table or an array, increasing. Columns go by their headers
        (`T2R1`, `rep1_5h`); where those say nothing, replicates vary fastest. Headers
        that are dates need no `times`.
    samples
        For a wide table, a sheet of each column's name, `time` and, optionally, `replicate`.
    id, time, replicate, value
        Columns of a long table; `replicate` is optional. Without `value`, `id` is the column
        of names in a wide table, and `time` and `replicate` are columns of `samples`.
        For a DataArray they name dimensions.
    condition
        A column of a long table or of `samples`. The result is then a Dataset with a block for
        each condition, for `Product.alike(TimeCourse(), data)`.
    exact_ids
        Whether ids that differ only in case or spacing are different items, not a slip.
    exclude
        Columns that are not data. They stay as coordinates along `item`.
    missing
        Codes for a missing value besides empty, NA, NaN and ?, such as -9.
    standardize
        Per item: "center", "zscore", or "first" to subtract its mean at the first time.
    decimal, dayfirst
        The decimal mark, and whether 01/02/2024 is in February, for a file that leaves them open.
    sheet, encoding, separator
        For a file that leaves them in doubt: a workbook's sheet, a text's encoding if it is not
        UTF-8, and the character between cells. `sep` is short for `separator`.

    Examples
    --------
    >>> data = timecourse([[1.0, 2.0, 5.0, 7.0]], times=[0, 10], standardize="first")
    >>> data.sel(item="0", time=10).values
    array([3.5, 5.5])
    """
    source = as_file(source, sheet, encoding, separator or sep)
    method = None if standardize is None else method_named(standardize)
    stated_times = None if times is None else checked_times(times)
    numbers = NumberFormat(as_list(missing), decimal, dayfirst, exact_ids)
    roles = {"id": id, "time": time, "replicate": replicate, "value": value}
    named = {role: name for role, name in roles.items() if name is not None}
    design = None if samples is None else read_sample_sheet(samples, encoding)

    if condition is not None:
        if times is not None or (samples is None and value is None):
            raise ValueError("condition= needs a long table or samples=, and takes no times=.")
        options: dict[str, Any] = {"exclude": as_list(exclude), "missing": as_list(missing)}
        options |= {"condition": condition, "standardize": method, "dayfirst": dayfirst}
        options |= {"decimal": decimal, "exact_ids": exact_ids, "sep": separator or sep}
        return _by_condition(read_table(source), design, named, options)
    if not is_labelled(source) and not isinstance(source, xr.DataArray | xr.Dataset):
        array = as_array(source)
        source = xr.DataArray(array, dims=DIMS) if array.ndim == 3 else array
    if isinstance(source, xr.Dataset) and "blocks" in source.attrs:
        raise ValueError("These data have blocks. Fit them with Product.alike(TimeCourse(), data).")
    if isinstance(source, xr.Dataset):
        raise ValueError(f"Pass one of the Dataset's variables: {listing(source.data_vars)}.")
    if isinstance(source, xr.DataArray):
        if samples is not None or value is not None or as_list(exclude):
            raise ValueError("samples=, value= and exclude= are for tables, and this is an array.")
        dims = {name: "item" if role == "id" else role for role, name in named.items()}
        data = read_array(source, stated_times, dims, numbers)
    else:
        data = _from_table(read_table(source), stated_times, design, named, exclude, numbers)

    if stated_times is not None and not same_times(stated_times, data["time"].values):
        raise ValueError(
            f"times= has {listing(stated_times)}, but the data have their own times, "
            f"{listing(data['time'].values)}. Leave times= out."
        )
    return data if method is None else standardized(data, method)


def _by_condition(
    table: Table, sheet: Table | None, named: dict[str, str], options: dict[str, Any]
) -> xr.Dataset:
    """The result records the arguments, sample sheet included, with which to read new data."""
    numbers = NumberFormat.of(options)
    if sheet is None and "id" in named:  # an id must be spelt alike in all conditions
        rows_by(table, table.find(named["id"], "id="), numbers)

    def read(table: Table, sheet: Table | None) -> xr.DataArray:
        return _from_table(table, None, sheet, named, options["exclude"], numbers)

    arguments = named | options
    if sheet is not None:
        arguments["samples"] = {sheet.name(at): sheet.text(at) for at in range(len(sheet.headers))}
    data = read_conditions(table, sheet, options["condition"], options["standardize"], read)
    return data.assign_attrs(arguments=json.dumps(arguments, default=str))


def conditions_like(source: Any, like: xr.Dataset) -> xr.Dataset:
    """A new table, read as an earlier one was with `condition=`."""
    arguments = json.loads(like.attrs["arguments"])
    if "samples" in arguments:
        arguments["samples"] = pd.DataFrame(arguments["samples"])
    return timecourse(source, **arguments)


def _from_table(
    table: Table,
    times: np.ndarray | None,
    sheet: Table | None,
    named: dict[str, str],
    exclude: Any,
    numbers: NumberFormat,
) -> xr.DataArray:
    excluded = table.find_all(exclude, "exclude=")
    if sheet is None and named.keys() - {"id"}:
        if lacking := [f"{role}=" for role in ("id", "time", "value") if role not in named]:
            raise ValueError(
                f"A long table also needs {' and '.join(lacking)}. "
                f"The columns of {table.origin} are {listing(table.headers, limit=100)}."
            )
        return read_long(table, find_roles(table, (), **named), excluded, numbers)
    if "value" in named:
        raise ValueError("samples= is for a wide table and value= for a long one. Give only one.")

    id_column = table.find(named["id"], "id=") if "id" in named else None
    if sheet is None:
        samples = dated_samples(table, times, numbers)
    else:
        samples = read_samples(sheet, table, named.get("time"), named.get("replicate"), numbers)
    if samples is not None:
        return read_wide(table, samples, id_column, excluded, numbers)
    if times is None:
        raise ValueError(
            "Say how the table is laid out: times= or samples= for a row per item, or id=, time= "
            f"and value= for a row per measurement. Its columns are {listing(table.headers)}."
        )
    return read_wide(table, times, id_column, excluded, numbers)
