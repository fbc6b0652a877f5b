"""How a table holds a column.

Numbers, dates and durations are NumPy arrays. Text is stripped, with "" for a gap. It is an object
array in a short column; in a tall one, a Categorical or Arrow strings, at a few bytes per cell.
"""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

TALL = 10_000


def is_text(cells: Any) -> bool:
    return cells.dtype.kind not in "biufmM"


def clean(cell: Any) -> str:
    """As text, with one way to write each accent."""
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    return unicodedata.normalize("NFC", text.strip())


def stored(column: pd.Series) -> Any:
    """Any column of pandas', in one of the forms above. Dates with a time zone become UTC."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and not is_text(column):
        return column.to_numpy(np.float32 if dtype == np.float16 else None)
    if dtype.kind == "M":
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
    if dtype.kind in "biuf" and not column.hasnans:
        return column.to_numpy()
    if dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    if isinstance(dtype, pd.CategoricalDtype):
        codes, values = column.array.codes, dtype.categories
    else:
        try:
            codes, values = pd.factorize(column)
        except (TypeError, NotImplementedError):  # cells that are lists
            codes, values = pd.factorize(column.map(str, na_action="ignore"))
    return text_column(codes, values, bool(getattr(dtype, "ordered", False)))


def text_column(codes: np.ndarray, values: Any, ordered: bool = False) -> Any:
    """From each cell's position among `values`, or -1 for a gap."""
    merged, texts = pd.factorize(np.array([*map(clean, values.tolist()), ""], object))
    codes = merged.astype(np.min_scalar_type(-len(merged))).take(codes, mode="wrap")
    if len(codes) < TALL and not ordered:
        return texts[codes]
    return pd.Categorical.from_codes(codes, pd.Index(texts, object), ordered, validate=False)


def distinct(cells: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's position among the values that occur (-1 for NaN), and those values."""
    if not isinstance(cells, pd.Categorical):
        codes, values = pd.factorize(cells)
        return codes, np.asarray(values)
    used = np.zeros(len(cells.categories), bool)
    used[cells.codes] = True
    codes = (used.cumsum() - 1).astype(cells.codes.dtype).take(cells.codes)
    return codes, cells.categories.to_numpy(object)[used]


def as_text(cells: Any) -> list[str]:
    if is_text(cells):
        return np.asarray(cells, object).tolist()
    if cells.dtype.kind in "mM":
        return np.where(np.isnat(cells), "", pd.Series(cells).astype(str)).tolist()
    return ["" if cell != cell else str(cell).removesuffix(".0") for cell in cells.tolist()]
