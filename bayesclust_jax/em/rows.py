"""The items as EM sees them: a row for each distinct one, with a count."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesclust_jax.families import Items

MAX_SPARSE_DENSITY = 0.15  # above which dense products are faster
MIN_POOLED_ITEMS, MAX_DISTINCT_SHARE = 500, 0.8  # otherwise pooling saves too little to recompile
SLICE = 16_384  # rows converted to another type at once


class Rows:
    """Some of the items, those at `chosen`, with identical ones pooled.

    Attributes:
        row_of: The row of each chosen item.
        matrix: (row, statistic + covariate), dense or SciPy CSR.
        linear: Whether the log likelihood is linear in the statistics.
    """

    def __init__(self, items: Items, covariates: np.ndarray, linear: bool, chosen: Any) -> None:
        self.chosen, items, covariates = chosen, items.take(chosen), covariates[chosen]
        matrix = _side_by_side(items.statistics, covariates)
        self.row_of = np.arange(len(covariates))
        if linear and matrix.dtype.kind == "i" and len(covariates) >= MIN_POOLED_ITEMS:
            row_of, distinct = pd.factorize(_fingerprints(matrix))
            if len(distinct) <= MAX_DISTINCT_SHARE * len(row_of):
                kept = np.empty(len(distinct), int)
                kept[row_of], self.row_of = self.row_of, row_of
                items, covariates, matrix = items.take(kept), covariates[kept], matrix[kept]
        self.matrix, self.items, self.covariates = matrix, items, covariates.astype(float)
        self.linear = linear

    def counts(self, included: np.ndarray) -> np.ndarray:
        """How many items of a mask over all items each row stands for."""
        return np.bincount(self.row_of, included[self.chosen], self.matrix.shape[0])

    def totals(self, mass: np.ndarray) -> np.ndarray:
        """(column, statistic + covariate) sums under a (row, column) `mass`."""
        if sparse.issparse(self.matrix):
            return (self.matrix.T @ mass).T
        parts = (slice(first, first + SLICE) for first in range(0, len(mass), SLICE))
        return sum((mass[part].T @ self.matrix[part] for part in parts), np.zeros(()))


def _side_by_side(statistics: Any, covariates: np.ndarray) -> Any:
    """Sparse if that is faster, however the statistics came."""
    if isinstance(statistics, np.ndarray):
        if np.count_nonzero(statistics) > MAX_SPARSE_DENSITY * statistics.size:
            return np.hstack([statistics, covariates])
        statistics = sparse.csr_array(statistics)
    else:
        statistics = statistics.tocsr()
    return sparse.hstack([statistics, sparse.csr_array(covariates)], format="csr")


def _fingerprints(matrix: Any) -> np.ndarray:
    """A 64-bit hash of each row of whole numbers."""
    keys = np.random.default_rng(0).integers(-(2**63), 2**63, matrix.shape[1])
    firsts = range(0, matrix.shape[0], SLICE)
    return np.concatenate([matrix[first : first + SLICE] @ keys for first in firsts])
