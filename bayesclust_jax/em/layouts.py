"""The E step, for each way of holding the data.

The covariates, which begin with a column of ones, follow an item's statistics. So the product
that scores the items also adds the log weights, and the one that sums them also gives the sizes.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.sparse import BCSR
from scipy import sparse

from bayesclust_jax.blocks import ACCELERATOR_BLOCK
from bayesclust_jax.families import Family, Items
from bayesclust_jax.priors import Values

BLOCK = 512  # rows whose scores stay in the cache
SPARSE_LANES = 4  # the sparse product is several times slower on other widths than its multiples


def _posterior(joint: Array, counts: Array) -> tuple[Array, Array]:
    """From (row, component, run) log densities: each cell's mass, and each run's log likelihood."""
    # With the rows last, the exponentials fill the processor's vectors. XLA would undo that.
    joint = lax.optimization_barrier(joint.transpose(1, 2, 0))
    most = joint.max(0)
    scaled = jnp.exp(joint - most)
    total = scaled.sum(0)
    return (scaled * (counts / total)).transpose(2, 0, 1), (most + jnp.log(total)) @ counts


class DenseBlock(NamedTuple):
    """Some rows, in the type they came in."""

    values: Any

    @property
    def shape(self) -> tuple[int, ...]:
        """Of stacked blocks: how many there are, and their rows."""
        return self.values.shape[:-1]

    def times(self, weights: Array) -> Array:
        return self.values.astype(float) @ weights

    def sums(self, mass: Array) -> Array:
        return self.values.astype(float).T @ mass


class SparseBlock(NamedTuple):
    """Some rows as (values, indices, pointers), both ways round: only products by row are fast."""

    by_row: Any
    by_column: Any

    @property
    def shape(self) -> tuple[int, ...]:
        *stacked, num_pointers = self.by_row[2].shape
        return *stacked, num_pointers - 1

    def times(self, weights: Array) -> Array:
        return _sparse_product(self.by_row, weights)

    def sums(self, mass: Array) -> Array:
        return _sparse_product(self.by_column, mass)


def _sparse_product(parts: Any, dense: Array) -> Array:
    matrix, width = BCSR(parts, shape=(len(parts[2]) - 1, len(dense))), dense.shape[1]
    return (matrix @ jnp.pad(dense, [(0, 0), (0, -width % SPARSE_LANES)]))[:, :width]


class Linear(NamedTuple):
    """For a log likelihood that is linear in the statistics: all runs are columns of a product."""

    blocks: DenseBlock | SparseBlock  # stacked, the last padded with zeros

    def expect(
        self, family: Family, parameters: Values, coefficients: Array, counts: Array, width: int
    ) -> tuple[Array, Array]:
        """(run, component, statistic + covariate) totals, and (run,) sums of log densities."""
        runs, components, _ = coefficients.shape
        linear: Any = jax.vmap(jax.vmap(lambda values: family.linear(values, width)))(parameters)
        weights = jnp.concatenate([linear[0], coefficients.at[..., 0].add(linear[1])], axis=-1)
        weights = weights.T.reshape(-1, components * runs)

        def add(so_far: tuple[Array, Array], rows: tuple[Any, Array]) -> tuple[Any, None]:
            block, counts = rows
            mass, fit = _posterior(block.times(weights).reshape(-1, components, runs), counts)
            return (so_far[0] + block.sums(mass.reshape(len(mass), -1)), so_far[1] + fit), None

        num_blocks, length = self.blocks.shape
        counts = jnp.pad(counts, (0, num_blocks * length - len(counts))).reshape(num_blocks, length)
        start = jnp.zeros_like(weights), jnp.zeros(runs)
        (totals, fit), _ = lax.scan(add, start, (self.blocks, counts))
        return totals.reshape(-1, components, runs).T, fit


class Scored(NamedTuple):
    """For any family: it scores the items, and averages over their latents."""

    items: Items
    covariates: Any

    def expect(
        self, family: Family, parameters: Values, coefficients: Array, counts: Array, width: int
    ) -> tuple[Array, Array]:
        """As `Linear.expect`."""
        runs, components, _ = coefficients.shape
        flat = {name: v.reshape(-1, *v.shape[2:]) for name, v in parameters.items()}
        scores = family.score(self.items, flat, {}, jnp.ones(())).reshape(-1, runs, components)
        joint = scores + jnp.einsum("ip,rkp->irk", self.covariates, coefficients)
        mass, fit = _posterior(joint.swapaxes(1, 2), counts)
        mass = mass.T.reshape(runs * components, -1)
        sums = family.expected_statistics(self.items, mass, flat), mass @ self.covariates
        return jnp.concatenate(sums, axis=1).reshape(runs, components, -1), fit


def block_length(matrix: Any, accelerated: bool) -> int:
    """The most rows that are scored at once."""
    (num_rows, width), most = matrix.shape, ACCELERATOR_BLOCK if accelerated else BLOCK
    # Each block gives a dense sum, which must cost little beside the block's own entries.
    if sparse.issparse(matrix):
        most = max(most, 16 * width * num_rows // matrix.nnz)
    return min(most, num_rows)


def linear(matrix: Any, most: int, num_shares: int = 1) -> Linear:
    """A dense or SciPy CSR array in equal blocks, which divide evenly into `num_shares`."""
    num_rows, width = matrix.shape
    num_blocks = num_shares * -(-num_rows // (most * num_shares))
    length = -(-num_rows // num_blocks)
    if not sparse.issparse(matrix):
        padded = np.pad(matrix, [(0, num_blocks * length - num_rows), (0, 0)])
        return Linear(DenseBlock(padded.reshape(num_blocks, length, width)))
    blocks = [matrix[first : first + length] for first in range(0, num_blocks * length, length)]
    for block in blocks:
        block.resize(length, width)
    return Linear(SparseBlock(_stacked(blocks), _stacked([b.T.tocsr() for b in blocks])))


def _stacked(blocks: list[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Rounded up, so that like data share compiled code.
    longest = max(block.nnz for block in blocks)
    longest += -longest % (1 << max(longest.bit_length() - 3, 0))
    values, indices = (np.zeros((len(blocks), longest), kind) for kind in (float, np.int32))
    for number, block in enumerate(blocks):
        values[number, : block.nnz], indices[number, : block.nnz] = block.data, block.indices
    return values, indices, np.stack([block.indptr for block in blocks]).astype(np.int32)
