"""Put each item on a common baseline or scale, for clustering by shape."""

import numpy as np
import xarray as xr

from .table import listing

METHODS = ("none", "center", "zscore", "first")


def method_named(name: str) -> str:
    method = "center" if name == "centre" else name
    if method not in METHODS:
        raise ValueError(f"standardize= must be one of {listing(METHODS)}; got {name!r}.")
    return method


def standardized(data: xr.DataArray, method: str) -> xr.DataArray:
    """Apply `method` unless the data have had it already."""
    applied = data.attrs["standardize"]
    if method == applied:
        return data
    if applied != "none":
        raise ValueError(
            f"These data were read with standardize={applied!r}, and cannot be changed to "
            f"{method!r}. Read the original table again."
        )
    values = data.values
    if method == "first":
        baseline = _item_means(values[:, :1])
        lacking = np.isnan(baseline).ravel() & ~np.isnan(values).all(axis=(1, 2))
        if lacking.any():
            raise ValueError(
                f"standardize='first' needs a value at the first time, {data['time'].values[0]:g}, "
                f"but there is none for {listing(data['item'].values[lacking].tolist())}. "
                "Remove those items, or use standardize='center'."
            )
        values = values - baseline
    else:
        # Starting from one of the item's own values leaves a constant row exactly zero.
        values = values - _item_maxima(values)
        values -= _item_means(values)
    if method == "zscore":
        values = _divided(values, _item_maxima(np.abs(values)))  # so that squares stay in range
        values = _divided(values, np.sqrt(_item_means(values**2)))
    return data.copy(data=values).assign_attrs(standardize=method)


def _item_means(values: np.ndarray) -> np.ndarray:
    """As nanmean, without its warning for an item that has no values."""
    counts = (~np.isnan(values)).sum(axis=(1, 2), keepdims=True)
    return np.nansum(values, axis=(1, 2), keepdims=True) / np.where(counts, counts, np.nan)


def _item_maxima(values: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(values, axis=(1, 2), keepdims=True)


def _divided(values: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return values / np.where(scales > 0, scales, 1.0)
