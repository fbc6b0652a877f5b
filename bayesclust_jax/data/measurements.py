"""The readers of numbers by individual: sets of vectors, and curves."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .cells import NumberFormat
from .ragged import already_read, arguments_of, in_order, ragged
from .rows import UNNAMED, Rows, find_roles, names_an_item, open_table, rows_by, rows_each
from .table import Table, as_list, listing

DAY = np.timedelta64(1, "D")


def vectors(
    source: Any,
    *,
    id: str | None = None,
    columns: Any = None,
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
        A CSV file, a DataFrame or a 2-D array.
    id
        The column that says whose vector it is; an individual may have many. Without it each row
        is an individual, named by the index or by a first column of names.
    columns
        The measurements. By default, all columns but `id` and `exclude`.
    exclude
        Columns that are not data. Those with one value per individual stay as coordinates.
    missing
        Codes for a missing value besides empty, NA, NaN and ?, such as -9.
    decimal, sep
        The decimal mark and the separator, for a file that leaves them in doubt.

    Examples
    --------
    >>> table = pd.DataFrame({"who": ["a", "b", "a"], "x": [1, 2, 3], "y": [0.5, 0.1, 0.7]})
    >>> vectors(table, id="who")["num_rows"].values
    array([2, 1])
    """
    sep = separator or sep
    arguments = {"id": id, "missing": as_list(missing), "decimal": decimal, "sep": sep}
    if isinstance(source, xr.Dataset):
        return already_read(source, "vectors", columns=columns, exclude=exclude, **arguments)
    table = open_table(source, sep, keep_index=id is None)
    chosen = None if columns is None else [table.find(n, "columns=") for n in as_list(columns)]
    return _vectors(table, arguments, chosen, [table.find(n, "exclude=") for n in as_list(exclude)])


def vectors_like(source: Any, like: xr.Dataset) -> xr.Dataset:
    """New vectors with the features of earlier ones: by name, or for an array by position."""
    names, arguments = like["feature"].to_numpy().tolist(), arguments_of(like)
    if isinstance(source, xr.Dataset):
        data = already_read(source, "vectors")
        _check_features([name for name in names if name not in data.indexes["feature"]])
        return data.sel(feature=names)
    table = open_table(source, arguments.get("sep"), keep_index=True)
    if not table.has_headers and len(table.headers) == len(names):
        data = _vectors(table, arguments | {"id": None}, list(range(len(names))), [])
    else:
        _check_features([name for name in names if not table.matches(name)])
        data = _vectors(table, arguments, [table.find(name, "The fit") for name in names], [])
    return data.assign_coords(feature=like["feature"].variable)


def _check_features(lacking: list[str]) -> None:
    if lacking:
        raise ValueError(f"The new data lack the features {listing(lacking)} of the earlier data.")


def _vectors(
    table: Table, arguments: dict[str, Any], chosen: list[int] | None, excluded: list[int]
) -> xr.Dataset:
    numbers = NumberFormat(arguments.get("missing", ()), arguments.get("decimal"))
    column = find_roles(table, (), id=arguments.get("id")).get("id")
    rows = None if column is None else rows_by(table, column, numbers)
    if rows is None or len(rows.items) == table.num_rows:
        rows, column = rows_each(table, column, [*excluded, *(chosen or ())], numbers)
    if chosen is None:
        named = [at for at, header in enumerate(table.headers) if header not in UNNAMED]
        chosen = [at for at in named if at != column and at not in excluded]
        if doubtful := [table.name(at) for at in chosen if names_an_item(table, at)]:
            raise ValueError(
                f"The column {doubtful[0]!r} of {table.origin} may be names or data. Name it in "
                "id= or exclude=, or list the measurements in columns=."
            )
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
    exclude: Any = (),
    missing: Any = (),
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sep: str | None = None,
) -> xr.Dataset:
    """Read measurements taken at each individual's own times, for `Curves`.

    Parameters
    ----------
    source
        A CSV file or a DataFrame with a row per measurement.
    id, time, value
        The columns. Dates become days since the earliest. Other columns with one value per
        individual stay as coordinates.
    exclude
        Columns that are not data.
    missing
        Codes for a missing value besides empty, NA, NaN and ?, such as -9.
    decimal, sep
        The decimal mark and the separator, for a file that leaves them in doubt.

    Examples
    --------
    >>> table = pd.DataFrame({"who": ["a", "b", "a"], "age": [4, 2, 3], "kg": [16, 12, 14]})
    >>> curves(table, id="who", time="age", value="kg")["time"].values
    array([3., 4., 2.])
    """
    sep = separator or sep
    arguments = {"id": id, "time": time, "value": value, "missing": as_list(missing)}
    arguments |= {"decimal": decimal, "sep": sep}
    if isinstance(source, xr.Dataset):
        return already_read(source, "curves", exclude=exclude, **arguments)
    table = open_table(source, sep)
    for name in as_list(exclude):
        table.find(name, "exclude=")
    return _curves(table, arguments)


def curves_like(source: Any, like: xr.Dataset) -> xr.Dataset:
    """New curves with the columns of earlier ones, and with dates counted from the same day."""
    arguments = arguments_of(like)
    if isinstance(source, xr.Dataset):
        data = already_read(source, "curves")
    else:
        data = _curves(open_table(source, arguments.get("sep")), arguments)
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
    numbers = NumberFormat(arguments.get("missing", ()), arguments.get("decimal"))
    rows = rows_by(table, roles["id"], numbers)
    times, values = rows.times(roles["time"]), rows.measurements([roles["value"]])[:, 0]
    annotations, varying = rows.described(roles.values())
    layout, attrs = f"curves, {rows.layout(roles, annotations, varying)}", {}
    if times.dtype.kind == "M":
        attrs["origin"], times = str(times.min()), times - times.min()
        layout += f"; times are days since {pd.Timestamp(attrs['origin'])}"
    times = times / DAY if times.dtype.kind == "m" else times.astype(float)
    order = _observed(in_order(times, rows.item_of), np.isnan(values))
    variables = {"time": ("row", times[order]), "value": ("row", values[order])}
    data = ragged(
        "curves", rows.items, _counts(rows, order), variables, annotations, layout, arguments
    )
    return data.assign_attrs(attrs)
