"""A table's cells as an array of usable numbers, which is not a copy if it need not be."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from bayesclust_jax.machine import require_memory

LARGEST = 1e100  # sums of squares stay finite


def require_dense(X: Any) -> None:
    """Centroids are dense, so sparse samples are read with their zeros written out."""
    if sparse.issparse(X):
        count = math.prod(X.shape)
        job = f"Writing out the zeros of a sparse table of {count:,} cells"
        require_memory(X.dtype.itemsize * count, job, "Use fewer genes or samples.")


def as_numbers(X: Any) -> np.ndarray:
    if sparse.issparse(X):
        require_dense(X)
        X = X.toarray()
    is_frame = isinstance(X, pd.DataFrame)
    x = check_array(_frame_values(X) if is_frame else X, ensure_all_finite=False, input_name="X")
    if x.dtype.kind not in "fiub":
        x = x.astype(float)
    # The extremes take no memory, and NaN reaches them.
    if not -LARGEST < float(x.min()) <= float(x.max()) < LARGEST:
        row = int(np.argmin(np.maximum(-x.min(1), x.max(1)).astype(float) < LARGEST))
        column = int(np.argmin(np.abs(x[row].astype(float)) < LARGEST))
        value = float(x[row, column])
        sample, gene = (
            (X.index.tolist()[row], X.columns.tolist()[column]) if is_frame else (row, column)
        )
        fault = "missing (NaN)" if np.isnan(value) else f"{value:g}, too large to use"
        raise ValueError(
            f"In sample {sample!r}, gene {gene!r} is {fault}. Impute the value, or drop the gene."
        )
    return x if x.flags.forc else np.ascontiguousarray(x)


def _frame_values(frame: pd.DataFrame) -> np.ndarray:
    values = frame.to_numpy()
    if values.dtype.kind in "fiubc":
        return values
    numbers = np.empty(values.shape, order="F")
    for position, name in enumerate(frame.columns):
        cells = values[:, position].astype(object)
        try:
            numbers[:, position] = np.where(pd.isna(cells), np.nan, cells)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name!r} is not a gene with numbers: {error}.") from None
    return numbers
