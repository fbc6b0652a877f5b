"""Checks of matrices, scales and resamples, with errors that name the culprit."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from bayesclust_jax.arguments import check_count

MIN_OBSERVATIONS = 3  # two always correlate perfectly
ROUNDING = 1e-5


def is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def check_scale(name: str, value: Any, num_regions: int, least: int = 2) -> int:
    scale = check_count(name, value, least)
    if scale > num_regions:
        raise ValueError(f"{name} is {scale}, but there are only {num_regions} regions.")
    return scale


def check_series(series: Any) -> Any:
    """A real (observation, region) array, and finite if its values can be seen."""
    values = series if is_traced(series) else np.asarray(series)
    if values.ndim != 2 or not values.size or values.dtype.kind in "cOSU":
        raise ValueError(
            "series must be real numbers by (observation, region), not "
            f"{values.dtype} of shape {values.shape}."
        )
    if not is_traced(values) and not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(f"series[{row}, {column}] is {values[row, column]}, but must be finite.")
    return values


def check_similarity(matrix: Any, names: Sequence[str] | None = None) -> None:
    """Square, and if its values can be seen, finite and symmetric off the diagonal."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or len(matrix) < 2:
        raise ValueError(
            f"The matrix must be square, with at least 2 regions; its shape is {matrix.shape}."
        )
    if is_traced(matrix):
        return
    values = np.array(matrix, dtype=float)
    np.fill_diagonal(values, 0)

    def refuse(faulty: np.ndarray, fault: str) -> None:
        if faulty.any():
            row, column = map(int, np.unravel_index(faulty.argmax(), faulty.shape))
            pair = (row, column) if names is None else (names[row], names[column])
            raise ValueError(
                f"The matrix must be {fault}, but regions {pair[0]!r} and {pair[1]!r} have "
                f"{values[row, column]:g} one way and {values[column, row]:g} the other."
            )

    refuse(~np.isfinite(values), "finite")
    refuse(np.abs(values - values.T) > ROUNDING * np.abs(values).max(), "symmetric")


def check_resamples(name: str, value: Any) -> int | np.ndarray:
    """A number of replicates, or a row of indices for each."""
    if np.ndim(value) == 0:
        return check_count(name, value)
    indices = np.asarray(value)
    if indices.ndim != 2 or indices.dtype.kind not in "iu" or not indices.size:
        raise ValueError(
            f"{name} must be a count, or whole numbers with a row of indices per replicate; "
            f"got {indices.dtype} of shape {indices.shape}."
        )
    return indices


def check_indices(name: str, indices: np.ndarray, count: int, things: str) -> None:
    outside = (indices < 0) | (indices >= count)
    if outside.any():
        raise ValueError(
            f"Row {outside.any(axis=1).argmax()} of {name} has the index {indices[outside][0]}, "
            f"but the {things} are numbered 0 to {count - 1}."
        )


def num_replicates(resamples: int | np.ndarray) -> int:
    return resamples if isinstance(resamples, int) else len(resamples)
