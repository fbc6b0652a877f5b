"""Sums of products, kept as upper triangles, and the algebra of normal models on them."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax
from scipy import sparse

LARGEST = 1e60  # of a spread, or its inverse; variances are squared
ROUNDING = 16 * np.finfo(float).eps
VARIANCE_FLOOR = 1e-6  # under maximum likelihood, as a share of the data's variance


def centre_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each column, past NaN. One that is constant but for rounding gets a spread too."""
    columns = pd.DataFrame(values, copy=False)
    low, high = columns.min().fillna(0).to_numpy(), columns.max().fillna(0).to_numpy()
    size = np.maximum(-low, high)
    varies = high - low > ROUNDING * size
    if (wrong := (size > LARGEST) | (varies & (high - low < 1 / LARGEST))).any():
        raise ValueError(
            f"The values in column {wrong.argmax() + 1} of the measurements are of size "
            f"{size[wrong][0]:g}. Rescale them nearer to 1."
        )
    spread = np.where(varies, columns.std(ddof=0), np.maximum(size, 1))
    return columns.mean().fillna(0).to_numpy(), spread


def sums(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each item's sum of its `counts` consecutive rows."""
    bounds = np.append(0, counts.cumsum())
    shape = len(counts), len(rows)
    return sparse.csr_array((np.ones(len(rows)), np.arange(len(rows)), bounds), shape) @ rows


def products(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each item's upper triangle of the sum of its rows' outer products."""
    return np.hstack([sums(rows[:, [at]] * rows[:, at:], counts) for at in range(rows.shape[1])])


def square(triangles: Any, size: int) -> Array:
    """Symmetric matrices from their upper triangles, along the last axis."""
    index, (row, column) = np.zeros((size, size), int), np.triu_indices(size)
    index[row, column] = index[column, row] = np.arange(len(row))
    return jnp.asarray(triangles)[..., index]


def as_weights(matrices: Array) -> Array:
    """What to multiply a triangle by, for the trace of its product with a symmetric matrix."""
    row, column = np.triu_indices(matrices.shape[-1])
    return matrices[..., row, column] * np.where(row == column, 1.0, 2.0)


def outer(vectors: Array) -> Array:
    return vectors[..., :, None] * vectors[..., None, :]


class Swept(NamedTuple):
    """A symmetric [[A, u], [u', q]] after elimination of A."""

    matrix: Array  # [[-inv(A), inv(A) u], [u' inv(A), q - u' inv(A) u]]
    pivots: Array  # whose product is the determinant of A
    factor: Array  # in its first rows, the lower Cholesky factor of A


def swept(matrices: Array, count: int) -> Swept:
    """Gauss-Jordan steps on the first `count` rows. LAPACK would cost a call per small matrix."""
    index = jnp.arange(matrices.shape[-1])

    def step(matrix: Array, at: Array) -> tuple[Array, Any]:
        row, column = matrix[..., at, :], matrix[..., :, at]
        pivot, here = row[..., at], index == at
        across = jnp.where(here, -1.0, row) / pivot[..., None]
        rest = jnp.where(here[:, None] | here, 0.0, matrix)
        matrix = rest - jnp.where(here, -1.0, column)[..., None] * across[..., None, :]
        return matrix, (pivot, (index >= at) * column * lax.rsqrt(pivot)[..., None])

    pivots: Array
    columns: Array
    matrix, (pivots, columns) = lax.scan(step, jnp.asarray(matrices), jnp.arange(count))
    return Swept(matrix, jnp.moveaxis(pivots, 0, -1), jnp.moveaxis(columns, 0, -1))
