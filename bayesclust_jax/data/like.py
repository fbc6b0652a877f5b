"""Read new binary or categorical data as earlier data were read, for prediction."""

from typing import Any

import xarray as xr

from .binary_table import read_binary
from .categorical_table import levels_of, read_categorical
from .feature_sources import as_source
from .features import recorded, words_in
from .file import as_file


def read_like(
    source: Any,
    like: xr.DataArray,
    *,
    id: str | int | None = None,
    exclude: Any = (),
    missing: Any = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sep: str | None = None,
) -> xr.DataArray:
    """Read `source` with the features, coding and missing codes of `like`, an earlier result.

    Features are matched by name, or by position for an array without names, and further columns
    become coordinates along `item`. An absent feature or an unknown level is an error. Only the
    coordinates along `feature` and the attributes of `like` are used.

    Examples
    --------
    >>> from bayesclust_jax.data import binary
    >>> read_like([[2, 2]], binary([[1, 2]], positive=2)).values
    array([[1., 1.]], dtype=float32)
    """
    source = as_source(as_file(source, sheet, encoding, separator or sep), id)
    names = [str(name) for name in like["feature"].values]
    is_read = isinstance(source, xr.DataArray) and "positive" in source.attrs
    codes = words_in(missing) | set([] if is_read else recorded(like, "missing"))
    if "levels" in like.coords:
        levels = dict(zip(names, levels_of(like), strict=True))
        return read_categorical(source, id, exclude, codes, levels, names)
    coding = {name: like.attrs[name] for name in ("positive", "negative") if name in like.attrs}
    ones, zeros = (
        set([] if is_read else recorded(like, name)) for name in ("positive", "negative")
    )
    return read_binary(source, id, exclude, codes, ones, zeros, names).assign_attrs(coding)
