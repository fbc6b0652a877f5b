"""The readers of numbers by individual: sets of vectors, and curves."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .cells import NumberFormat
from .dates import DAY, days_remark, in_days
from .file import as_file
from .ids import check_has_header, check_headed, check_not_id, is_headed_as_id, set_aside
from .ragged import already_read, arguments_of, in_order, ragged
from .rows import Rows, find_roles, rows_by, rows_each
from .sources import as_array, is_labelled, read_table
from .table import Table, as_list, listing


def vectors(
    source: Any,
    *,
    id: str | None = None,
    columns: Any = None,
    exact_ids: bool = False,
    exclude: Any = (),
    missing: Any = (),
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sep: str | None = None,
) -> xr.Dataset:
    """Read a table with a vector of measurements in each row, for `Gaussian`.

    Parameters
    ----------
    source
        A file, a DataFrame, an AnnData, or a dense or sparse 2-D array.
    id
        The column that says whose vector it is; an individual may have many. Without it each row
        is an individual, named by the index or by a column of names.
    columns
        The measurements. By default, all columns of numbers but `id` and `exclude`.
    exact_ids
        Whether ids that differ only in case or spacing are different individuals, not a slip.
    exclude
        Columns that are not data. Those with one value per individual stay as coordinates.
    missing
        Codes for a missing value besides empty, NA, NaN and ?, such as -9.
    decimal
        The decimal mark, for a file that leaves it in doubt.
    sheet, encoding, separator
        For a file that leaves them in doubt: a workbook's sheet, a text's encoding if it is not
        UTF-8, and the character between cells. `sep` is short for `separator`.

    Examples
    --------
    >>> table = pd.DataFrame({"who": ["a", "b", "a"], "x": [1, 2, 3], "y": [0.5, 0.1, 0.7]})
    >>> vectors(table, id="who")["num_rows"].values
    array([2, 1])
    """
    sep = separator or sep
    source = as_file(source, sheet, encoding, sep)
    arguments: dict[str, Any] = {"id": id, "exact_ids": exact_ids or None, "sep": sep}
    arguments |= {"missing": as_list(missing), "decimal": decimal}
    if isinstance(source, xr.Dataset):
        return already_read(source, "vectors", columns=columns, exclude=exclude, **arguments)
    table = _table(source, row_names=id is None)
    chosen = None if columns is None else table.find_all(columns, "columns=")
    return _vectors(table, arguments, chosen, table.find_all(exclude, "exclude="))


def _table(source: Any, row_names: bool) -> Table:
    """A flat array holds one measurement per item."""
    if not is_labelled(source) and getattr(source, "ndim", 1) == 1:
        array = as_array(source)
        source = array[:, None] if array.ndim == 1 else array
    return read_table(source, row_names=row_names)


def vectors_like(source: Any, like: xr.Dataset) -> xr.Dataset:
    """New vectors with the features of earlier ones: by name, or for an array by position."""
    names, arguments = like["feature"].to_numpy().tolist(), arguments_of(like)
    if isinstance(source, xr.Dataset):
        data = already_read(source, "vectors")
        _check_features([name for name in names if name not in data.indexes["feature"]])
        return data.sel(feature=names)
    table = _table(as_file(source, separator=arguments.get("sep")), row_names=True)
    if not table.has_headers and len(table.headers) == len(names):
        data = _vectors(table, arguments | {"id": None}, list(range(len(names))), [])
    else:
        _check_features([name for name in names if not table.matches(name)])
        data = _vectors(table, arguments, table.find_all(names, "The fit"), [])
    return data.assign_coords(feature=like["feature"].variable)


def _check_features(lacking: list[str]) -> None:
    if lacking:
        raise ValueError(f"The new data lack the features {listing(lacking)} of the earlier data.")


def _vectors(
    table: Table, arguments: dict[str, Any], chosen: list[int] | None, excluded: list[int]
) -> xr.Dataset:
    numbers = NumberFormat.of(arguments)
    stated = find_roles(table, (), id=arguments.get("id")).get("id")
    free = table.others(stated, *excluded, *(chosen or ()))
    aside, column = set_aside(table, free, stated)
    rows = None if stated is None else rows_by(table, stated, numbers)
    if rows is None or len(rows.items) == table.num_rows:
        rows = rows_each(table, column, numbers)
    if chosen is None:
        chosen = sorted(set(free) - set(aside))
        check_headed(table, chosen)
        if stated is None:
            check_has_header(table, chosen, column)
        # Names that repeat suggest that each individual has several rows.
        named = aside if column is None else []
        for at in chosen[:1] + [at for at in named + chosen if is_headed_as_id(table, at)]:
            check_not_id(table, at, column is not None, "list the measurements in columns=")
    if not chosen or len({*chosen, column}) <= len(chosen):
        raise ValueError(
            "The measurements must be at least one column, each named once and none the id. "
            f"The columns of {table.origin} are {listing(table.headers, limit=100)}."
        )
    values = rows.measurements(chosen)
    order = _observed(in_order(None, rows.item_of), np.isnan(values).all(1))
    roles = {} if column is None else {"id": column}
    annotations, varying = rows.described([*chosen, *roles.values()])
    layout = f"vectors, {rows.layout(roles, annotations, varying)}"
    data = ragged(
        "vectors", rows.items, _counts(rows, order), {"value": (("row", "feature"), values[order])},
        annotations, layout, arguments,
    )  # fmt: skip
    return data.assign_coords(feature=pd.Index(map(table.name, chosen), dtype=object))


def _observed(order: np.ndarray, blank: np.ndarray) -> np.ndarray:
    if blank.all():
        raise ValueError("The data have no observed value: every cell is missing.")
    return order[~blank[order]]


def _counts(rows: Rows, kept: np.ndarray) -> np.ndarray:
    return np.bincount(rows.item_of[kept], minlength=len(rows.items))


def curves(
    source: Any,
    *,
    id: str | None = None,
    time: str | None = None,
    value: str | None = None,
    exact_ids: bool = False,
    exclude: Any = (),
    missing: Any = (),
    decimal: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sep: str | None = None,
) -> xr.Dataset:
    """Read measurements taken at each individual's own times, for `Curves`.

    Parameters
    ----------
    source
        A file or a DataFrame with a row per measurement.
    id, time, value
        The columns. Dates become days since the earliest. Other columns with one value per
        individual stay as coordinates.
    exact_ids
        Whether ids that differ only in case or spacing are different individuals, not a slip.
    exclude
        Columns that are not data.
    missing
        Codes for a missing value besides empty, NA, NaN and ?, such as -9.
    decimal, dayfirst
        The decimal mark, and whether 01/02/2024 is in February, for a file that leaves them open.
    sheet, encoding, separator
        For a file that leaves them in doubt: a workbook's sheet, a text's encoding if it is not
        UTF-8, and the character between cells. `sep` is short for `separator`.

    Examples
    --------
    >>> table = pd.DataFrame({"who": ["a", "b", "a"], "age": [4, 2, 3], "kg": [16, 12, 14]})
    >>> curves(table, id="who", time="age", value="kg")["time"].values
    array([3., 4., 2.])
    """
    sep = separator or sep
    source = as_file(source, sheet, encoding, sep)
    arguments: dict[str, Any] = {"id": id, "time": time, "value": value, "sep": sep}
    arguments |= {"missing": as_list(missing), "decimal": decimal, "dayfirst": dayfirst}
    arguments["exact_ids"] = exact_ids or None
    if isinstance(source, xr.Dataset):
        return already_read(source, "curves", exclude=exclude, **arguments)
    table = read_table(source, row_names=False)
    table.find_all(exclude, "exclude=")
    return _curves(table, arguments)


def curves_like(source: Any, like: xr.Dataset) -> xr.Dataset:
    """New curves with the columns of earlier ones, and with dates counted from the same day."""
    arguments = arguments_of(like)
    if isinstance(source, xr.Dataset):
        data = already_read(source, "curves")
    else:
        source = as_file(source, separator=arguments.get("sep"))
        data = _curves(read_table(source, row_names=False), arguments)
    own, wanted = data.attrs.get("origin"), like.attrs.get("origin")
    if own == wanted:
        return data
    if own is None or wanted is None:
        raise ValueError(
            "The times must be dates in both the new and the earlier data, or neither."
        )
    shift = (np.datetime64(own) - np.datetime64(wanted)) / DAY
    return data.assign(time=data["time"] + shift).assign_attrs(origin=wanted)


def _curves(table: Table, arguments: dict[str, Any]) -> xr.Dataset:
    names = {role: arguments.get(role) for role in ("id", "time", "value")}
    roles = find_roles(table, list(names), **names)
    rows = rows_by(table, roles["id"], NumberFormat.of(arguments))
    times, origin = in_days(rows.times(roles["time"]))
    values = rows.measurements([roles["value"]])[:, 0]
    annotations, varying = rows.described(roles.values())
    layout = f"curves, {rows.layout(roles, annotations, varying)}{days_remark(origin)}"
    order = _observed(in_order(times, rows.item_of), np.isnan(values))
    variables = {"time": ("row", times[order]), "value": ("row", values[order])}
    data = ragged(
        "curves", rows.items, _counts(rows, order), variables, annotations, layout, arguments
    )
    return data if origin is None else data.assign_attrs(origin=origin)
