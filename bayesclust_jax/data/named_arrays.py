"""Named arrays with a row per item, as a user's own model takes them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayesclust_jax.arguments import check_names

from .annotations import item_coords, item_labels
from .cells import NumberFormat
from .file import as_file, is_path
from .ragged import NUMBERED, numbered
from .sources import as_array, is_anndata, is_labelled, read_table
from .table import as_list, listing, loose
from .variable_table import variables_in

MAX_PADDED_CELLS = 200_000_000


def variables(
    source: Any,
    *,
    id: str | None = None,
    missing: Any = (),
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> xr.Dataset:
    """Gather the data of a `NumPyroFamily`, whose function's arguments name the variables.

    Parameters
    ----------
    source
        A file or DataFrame with a column per variable, a Dataset with the dimension `item`, an
        AnnData (`X` and the columns of `obs`), or a mapping from names to arrays with a row per
        item. Rows of unequal length are padded with NaN, which marks a gap.
    id
        The variable that holds the items' names. By default, the index, the coordinate `item`, or
        a file's column of names.
    missing, decimal, sheet, encoding, separator
        For a file, as for `vectors`.

    Examples
    --------
    >>> variables({"y": [[1, 2], [3]]})["y"].values
    array([[ 1.,  2.],
           [ 3., nan]])
    """
    if is_path(source):
        table = read_table(as_file(source, sheet, encoding, separator))
        dataset, id = variables_in(table, id, NumberFormat(as_list(missing), decimal)), None
    elif is_anndata(source):
        dataset = _gathered({"X": as_array(source), **dict(source.obs.items())})
        dataset = dataset.assign_coords(
            item=source.obs.index.to_numpy(), X_dim_0=list(source.var_names)
        )
    elif isinstance(source, xr.Dataset):
        dataset = source
    elif isinstance(source, pd.DataFrame | Mapping):
        dataset = _gathered(source)
    else:
        raise ValueError(
            'Give the data by name, as in {"x": x, "y": y}, or as a file or DataFrame.'
        )
    if not dataset.sizes.get("item"):
        raise ValueError("The data need a dimension named 'item', with at least one item.")
    if id is not None:
        check_names({id: None}, dict.fromkeys(map(str, dataset.variables)), "variable")
        dataset = dataset.assign_coords(item=dataset[id].to_numpy()).drop_vars({id} - {"item"})
    named = "item" in dataset.coords
    names = item_labels(dataset["item"])[0] if named else numbered(dataset.sizes["item"])
    layout = dataset.attrs.get("layout", "named variables" + ("" if named else f", {NUMBERED}"))
    dataset = dataset.assign_coords(item=pd.Index(names, dtype=object))
    return dataset.transpose("item", ...).assign_attrs(layout=layout)


def _gathered(source: Any) -> xr.Dataset:
    arrays = {str(name): _padded(str(name), values) for name, values in source.items()}
    if len(lengths := {len(values): name for name, values in arrays.items()}) > 1:
        found = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise ValueError(f"Every variable needs a row per item, but {found}.")
    tables = [source] if isinstance(source, pd.DataFrame) else source.values()
    indexes = [t.index for t in tables if isinstance(t, pd.Series | pd.DataFrame)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise ValueError("The variables have different indexes. Join them into one table first.")
    has_names = bool(indexes) and not isinstance(indexes[0], pd.RangeIndex)
    return xr.Dataset(
        {
            name: (("item", *(f"{name}_dim_{axis}" for axis in range(values.ndim - 1))), values)
            for name, values in arrays.items()
        },
        {"item": indexes[0].to_flat_index().to_numpy()} if has_names else {},
    )


def _padded(name: str, values: Any) -> np.ndarray:
    if np.isscalar(values) or getattr(values, "ndim", 1) == 0:
        raise ValueError(
            f"The variable {name!r} needs a row per item. Put a constant in the function itself."
        )
    if sparse.issparse(values):
        return as_array(values)
    if isinstance(values, pd.Series) and values.dtype != object and values.hasnans:
        values = values.astype(float if values.dtype.kind in "biuf" else object)
    if isinstance(values, pd.DataFrame) or getattr(values, "dtype", np.dtype("O")).kind != "O":
        return np.asarray(values)
    rows = [np.asarray(np.nan if row is None else row) for row in values]
    if len({row.shape for row in rows}) <= 1:
        return np.array(list(values))
    if len({row.ndim for row in rows}) > 1:
        raise ValueError(f"The rows of the variable {name!r} differ in their number of axes.")
    shape = len(rows), *np.max([row.shape for row in rows], axis=0).tolist()
    if np.prod(shape, dtype=float) > MAX_PADDED_CELLS:
        raise ValueError(
            f"Padded to its longest row, {name!r} would have the shape {shape}, past the limit of "
            f"{MAX_PADDED_CELLS:,} cells. Summarise or thin the longest items."
        )
    padded = np.full(shape, np.nan)
    for target, row in zip(padded, rows, strict=True):
        target[tuple(map(slice, row.shape))] = row
    return padded


def variables_for(arguments: Mapping[str, bool], source: Any, like: Any = None) -> xr.Dataset:
    """Just the variables that a function takes; other columns become coordinates along `item`.

    `arguments` says whether each is needed. One array will do for a function that needs one.
    """
    needed = [name for name, required in arguments.items() if required]
    if len(needed) == 1 and not isinstance(source, Mapping) and not is_labelled(source):
        if isinstance(source, xr.DataArray) and "item" in source.dims:
            source = source.to_dataset(name=needed[0])
        else:
            source = {needed[0]: source}
    data = variables(source)
    absent = {loose(name): name for name in arguments if name not in data.variables}
    alike = {
        name: absent.pop(loose(str(name)))
        for name in data
        if loose(str(name)) in absent and name not in arguments
    }
    data = data.rename(alike)
    data = data.reset_coords([name for name in arguments if name in data.coords])
    if lacking := [name for name in (like or needed) if name not in data]:
        raise ValueError(
            f"The model takes {listing(lacking)}, but the data have only {listing(data)}."
        )
    used = [name for name in (like or arguments) if name in data]
    if not used:
        raise ValueError("The model must take the item's data as arguments, as in model(y).")
    others = data.drop_vars(used).set_coords([name for name in data if name not in used])
    kept = item_coords(item_labels(others["item"])[1], taken=used)
    numbers = xr.Dataset({name: _numbers(data[name]) for name in used}, attrs=data.attrs)
    own = {dim: data[dim].variable for dim in data.indexes if dim in numbers.dims}
    wide = {n: c.variable for n, c in data.coords.items() if "item" in c.dims and c.ndim > 1}
    return numbers.assign_coords(own | kept | wide)


def _numbers(variable: xr.DataArray) -> xr.Variable:
    if variable.dims[:1] != ("item",):
        raise ValueError(f"The variable {variable.name!r} needs a row per item.")
    cells = variable.to_numpy()
    values = cells
    if cells.dtype.kind not in "biuf":
        values = pd.to_numeric(cells.ravel().astype(object), errors="coerce").reshape(cells.shape)
    if (wrong := np.isinf(values) | (np.isnan(values) & ~pd.isna(cells))).any():
        place = np.unravel_index(wrong.argmax(), wrong.shape)
        raise ValueError(
            f"Item {variable['item'].values[place[0]]!r} has {str(cells[place])!r} in "
            f"{variable.name!r}, which is not a finite number. Use numbers, with NaN for gaps."
        )
    return xr.Variable(variable.dims, values.astype(float if values.dtype.kind == "f" else int))


def template_of(
    arguments: Mapping[str, bool], num_items: int, design: Mapping[str, Any]
) -> xr.Dataset:
    """Covariates, and arrays whose shapes the simulated data take; by default, a number each."""
    check_names(design, arguments, "argument of the model")
    blanks = {name: np.ones(num_items) for name, required in arguments.items() if required}
    data = variables_for(arguments, blanks | dict(design))
    if data.sizes["item"] != num_items:
        raise ValueError(f"The design has {data.sizes['item']:,} rows, for {num_items:,} items.")
    return data
