"""The (item, time, replicate) array that every time-course layout ends in."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .annotations import item_coords
from .dates import as_dates, in_days, is_date
from .table import listing

DIMS = ("item", "time", "replicate")


def labelled(
    values: np.ndarray,
    items: Sequence[str],
    times: np.ndarray,
    annotations: Iterable[tuple[str, np.ndarray]],
    layout: str,
) -> xr.DataArray:
    if not len(items):
        raise ValueError("The data have no items.")
    if len(times) < 2:
        raise ValueError(f"A time course needs at least two time points; got {len(times)}.")
    if np.isnan(values).all():
        raise ValueError("The data have no observed value: every cell is missing.")
    names = pd.Index(items, dtype=object)
    return xr.DataArray(
        values,
        dims=DIMS,
        coords={"item": names, "time": times, **item_coords(annotations)},
        name="value",
        attrs={"layout": layout, "standardize": "none"},
    )


def checked_times(times: Any, what: str = "times=") -> np.ndarray:
    """Increasing floats. Dates become days since the first."""
    try:
        given = np.asarray(times)
        if given.ndim == 1 and len(given) and is_date(str(given[0])):
            given = as_dates(list(map(str, given)), None, what)
        if given.dtype.kind in "mM":
            given = in_days(given)[0]
        checked = given.astype(float)
    except (TypeError, ValueError):
        raise ValueError(f"{what} must be a list of numbers or dates; got {times!r}.") from None
    if checked.ndim != 1:
        raise ValueError(f"{what} must be a list of numbers or dates; got {times!r}.")
    if len(checked) < 2:
        raise ValueError(
            f"A time course needs at least two time points; {what} has {len(checked)}."
        )
    if not np.isfinite(checked).all():
        raise ValueError(f"{what} must be finite; got {listing(checked[~np.isfinite(checked)])}.")
    for earlier, later in pairwise(checked):
        if later <= earlier:
            fault = (
                f"{later:g} is repeated" if later == earlier else f"{later:g} follows {earlier:g}"
            )
            raise ValueError(f"{what} must be strictly increasing, each time once, but {fault}.")
    return checked


def same_times(first: np.ndarray, second: np.ndarray, tolerance: float = 1e-6) -> bool:
    """Equal but for rounding, as judged against the smallest step so that units do not matter."""
    if len(first) != len(second) or len(first) < 2:
        return False
    return bool(np.abs(first - second).max() <= tolerance * np.diff(second).min())


def replicate_slots(cells: np.ndarray, labels: Sequence[str] | None) -> np.ndarray:
    """Each measurement's position among the replicates that share its cell.

    A label keeps one position throughout, unless that would add padding, as sample ids would.
    """
    if labels is None:
        return pd.Series(cells).groupby(cells).cumcount().to_numpy()
    rank_of = {label: rank for rank, label in enumerate(sorted(set(labels), key=natural_key))}
    ranks = np.array([rank_of[label] for label in labels])
    packed = pd.Series(ranks).groupby(cells).rank(method="first").to_numpy(int) - 1
    return ranks if ranks.max() == packed.max() else packed


def natural_key(label: str) -> tuple[list[Any], str]:
    """A sort key that puts R2 before R10."""
    parts = re.split(r"(\d+)", label)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], label
