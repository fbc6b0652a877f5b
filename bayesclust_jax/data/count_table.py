"""The reader of counts, such as reads per gene and sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .cells import NumberFormat
from .feature_sources import as_source
from .features import Features, read_features, recorded, words_in
from .file import as_file
from .ids import check_not_id
from .table import as_list

SMALLEST_FACTOR = 1e-10  # for an item with no counts, which then says nothing
ADVICE = "Round estimated counts, list a code in missing=, or name the column in exclude= or id=."


def counts(
    source: Any,
    *,
    id: str | int | None = None,
    exclude: Any = (),
    missing: Any = (),
    size_factors: Any = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sep: str | None = None,
) -> xr.Dataset:
    """Read whole numbers into `count (item, feature)`, NaN where missing, and `size_factor (item)`.

    Parameters
    ----------
    source, id, exclude, missing, sheet, encoding, separator, sep
        As for `binary`. Columns of words stay as coordinates along `item`.
    size_factors
        What multiplies an item's rates: a column, a number per item, or by default 1. "total" is
        its total count over the average item's, so that items cluster by their profiles.
    decimal
        The decimal mark, for a file that leaves in doubt which mark groups thousands.

    Examples
    --------
    >>> counts([[1, 3], [3, 9]], size_factors="total")["size_factor"].values
    array([0.5, 1.5])
    """
    source = as_file(source, sheet, encoding, separator or sep)
    if isinstance(source, xr.Dataset):
        return _already_read(source)
    return _read(source, id, exclude, words_in(missing), size_factors, decimal)


def counts_like(source: Any, like: xr.Dataset) -> xr.Dataset:
    """New counts with the features of earlier ones, their totals on the earlier scale."""
    names, method = like["feature"].to_numpy().tolist(), like.attrs["size_factors"]
    codes = set(recorded(like["count"], "missing"))
    if not isinstance(source, xr.Dataset):
        if method == "given":
            raise ValueError(
                "The fit had size factors of your own, so the new items need them too. Read them "
                "with bc.data.counts(..., size_factors=...)."
            )
        factors = None if method == "none" else method.removeprefix("column ")
        return _read(source, None, (), codes, factors, None, names, like["average"].to_numpy())
    data = _already_read(source)
    if method == data.attrs["size_factors"] == "total":
        return counts_like(data["count"].drop_vars("average"), like)
    if lacking := [name for name in names if name not in data.indexes["feature"]]:
        raise ValueError(f"The new data lack the feature {lacking[0]!r} of the earlier data.")
    return data.sel(feature=names)


def _already_read(data: xr.Dataset) -> xr.Dataset:
    if "size_factors" not in data.attrs:
        raise ValueError("Counts must be a table, an array or the result of bc.data.counts.")
    values = data["count"].to_numpy()
    if (wrong := _not_counts(values)).any():
        item, feature = np.argwhere(wrong)[0]
        raise ValueError(
            f"Item {data['item'].values[item]!r} has {values[item, feature]:g} in "
            f"{data['feature'].values[feature]!r}, which is not a count."
        )
    _checked(data["size_factor"].to_numpy(), data["item"].to_numpy())
    return data


def _read(
    source: Any,
    id: Any,
    exclude: Any,
    codes: set[str],
    factors: Any,
    decimal: str | None,
    wanted: Sequence[str] | None = None,
    averages: np.ndarray | None = None,
) -> xr.Dataset:
    method = "none" if factors is None else "given"
    if isinstance(factors, str):
        method = "total" if factors == "total" else f"column {factors}"
    by_column = method.startswith("column ")

    others = [*as_list(exclude), *([factors] if by_column else [])]
    features = read_features(as_source(source, id), id, others, None, wanted, decimal)
    if wanted is None and not isinstance(source, xr.DataArray):
        check_not_id(features.table, features.columns[0], features.has_id, "move it to the right")
    values = _counts(features, NumberFormat(sorted(codes), decimal, whole=True))
    table = features.labelled(values.astype(np.float32), "counts", missing=sorted(codes))
    seen = ~np.isnan(values)
    values[~seen] = 0
    if averages is None:
        averages = values.sum(0) / np.maximum(seen.sum(0), 1)
    if method == "total":
        factors = np.maximum(values.sum(1) / np.maximum(seen @ averages, 1e-300), SMALLEST_FACTOR)
    elif by_column:
        name = features.table.name(features.table.find(factors, "size_factors="))
        factors = dict(features.annotations)[name]
    factors = np.ones(len(values)) if factors is None else _checked(factors, table["item"].values)
    return xr.Dataset(
        {
            "count": table.drop_vars(["count", "size_factor", "average"], errors="ignore"),
            "size_factor": ("item", factors),
        },
        {"average": ("feature", averages)},
        {"layout": table.attrs["layout"], "size_factors": method},
    )


def _counts(features: Features, numbers: NumberFormat) -> np.ndarray:
    table, columns = features.table, features.columns
    values = numbers.read(table, columns, features.items, ADVICE)
    if (wrong := _not_counts(values)).any():
        row, at = np.argwhere(wrong)[0]
        place, cell = table.place(row, columns[at], features.items), table.text(columns[at])[row]
        raise ValueError(f"{place}: {cell!r} is not a count. {ADVICE}")
    return values


def _not_counts(values: np.ndarray) -> np.ndarray:
    return (values < 0) | (np.floor(values) < values) | np.isinf(values)


def _checked(factors: Any, items: np.ndarray) -> np.ndarray:
    if isinstance(factors, pd.Series) and not isinstance(factors.index, pd.RangeIndex):
        factors = factors.rename(index=str).reindex(items)
    factors = np.asarray(factors)
    if factors.shape != items.shape or factors.dtype.kind not in "iuf":
        raise ValueError(
            f'size_factors= must be "total", None, a column of numbers, or {len(items):,} numbers.'
        )
    if (wrong := ~(np.isfinite(factors) & (factors > 0))).any():
        raise ValueError(
            f"Item {items[wrong.argmax()]!r} has the size factor {factors[wrong.argmax()]:g}, "
            "which is not a positive number."
        )
    return factors.astype(float)
