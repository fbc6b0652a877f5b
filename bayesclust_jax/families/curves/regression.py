"""Normal-inverse-gamma regression on standardized data, with an optional random intercept.

With z = (terms, value), statistics are the number of measurements and the triangle of the sum of
zz'. With a random intercept that sum is about the item's mean z, and there follow, for each number
n of measurements that items have, how many items have it and the triangle of n mean mean'.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln
from scipy import sparse

from bayesclust_jax.families import moments
from bayesclust_jax.families.base import Items
from bayesclust_jax.families.sparse import compacted
from bayesclust_jax.gamma import log_gamma
from bayesclust_jax.machine import require_memory


def reduce(rows: np.ndarray, counts: np.ndarray, lengths: np.ndarray) -> Items:
    """`lengths` are those numbers n. New items may have others, so scores read `Items.rows`."""
    width = rows.shape[1]
    require_memory(
        (64 if len(lengths) else 16) * len(counts) * width * (width + 1) // 2,
        f"Curves of {width - 1:,} coefficients for {len(counts):,} individuals",
        "Use fewer knots, or fewer individuals.",
    )
    if not len(lengths):
        return Items(np.column_stack([counts, moments.products(rows, counts)]))
    means = moments.sums(rows, counts) / np.maximum(counts, 1)[:, None]
    within = moments.products(rows - np.repeat(means, counts, axis=0), counts)
    between = counts[:, None] * moments.products(means, np.ones_like(counts))
    values = np.column_stack([counts, within, counts > 0, between])
    half, group = values.shape[1] // 2, np.searchsorted(lengths[:-1], counts)
    columns = np.arange(2 * half) + np.outer(half * group, np.arange(2 * half) >= half)
    matrix = sparse.csr_array(
        (values.ravel(), columns.ravel(), np.arange(len(counts) + 1) * 2 * half),
        (len(counts), half * (1 + len(lengths))),
    )
    return Items(compacted(matrix), (counts.astype(float), within, between))


class Posterior(NamedTuple):
    num_rows: Array
    coefficients: Array
    squares: Array  # of the residuals, with the prior's
    swept: moments.Swept
    log_inflation: Array  # what the intercepts add to the log determinant of the covariance


class Regression(NamedTuple):
    """Variance ~ InverseGamma(shape, rate); coefficients ~ Normal(0, variance / weights)."""

    shape: Any
    rate: Any
    weights: Any  # (term,)
    lengths: Any

    def _tables(self, statistics: Array) -> tuple[Array, Array]:
        table = statistics.reshape(1 + len(self.lengths), -1)
        return table[:, 0], table[:, 1:]

    def sums(self, statistics: Array, ratio: Any) -> tuple[Array, Array, Array]:
        """The count, the moments and the log inflation, with the intercepts integrated out."""
        counts, triangles = self._tables(statistics)
        inflation = 1 + jnp.append(0.0, self.lengths * ratio**2)
        matrix = moments.square((triangles / inflation[:, None]).sum(0), len(self.weights) + 1)
        return counts[0], matrix, (counts * jnp.log(inflation)).sum()

    def posterior(self, statistics: Array, ratio: Any) -> Posterior:
        count, matrix, log_inflation = self.sums(statistics, ratio)
        matrix += jnp.diag(jnp.append(self.weights, 2 * self.rate))
        swept = moments.swept(matrix, len(self.weights))
        return Posterior(count, swept.matrix[-1, :-1], swept.matrix[-1, -1], swept, log_inflation)

    def log_marginal(self, statistics: Array, ratio: Any) -> Array:
        count, _, squares, swept, log_inflation = self.posterior(statistics, ratio)
        shape = self.shape + count / 2
        cost = (
            count * jnp.log(2 * jnp.pi) + log_inflation + jnp.log(swept.pivots / self.weights).sum()
        )
        gain = gammaln(shape) - gammaln(self.shape) + self.shape * jnp.log(self.rate)
        return gain - shape * jnp.log(squares / 2) - cost / 2

    def draw(self, key: Array, statistics: Array, ratio: Any) -> tuple[Array, Array]:
        """Coefficients and a variance from their posterior."""
        gamma_key, key = jax.random.split(key)
        count, centre, squares, swept, _ = self.posterior(statistics, ratio)
        log_draw = jnp.maximum(log_gamma(gamma_key, self.shape + count / 2), -200)
        variance = squares / 2 * jnp.exp(-log_draw)
        # With precision A = LL', inv(A) L times standard normals has the covariance inv(A).
        shift = swept.matrix[:-1, :-1] @ (swept.factor[:-1] @ jax.random.normal(key, centre.shape))
        return centre + jnp.sqrt(variance) * shift, variance

    def best(self, statistics: Array, ratio: Any, with_prior: Array) -> tuple[Array, Array, Array]:
        """The best coefficients and variance, and the objective that they reach."""
        count, matrix, log_inflation = self.sums(statistics, ratio)
        size, with_prior = len(self.weights), with_prior | (count < 1e-100)
        # The least ridge that keeps too few distinct times from making the matrix singular.
        ridge = jnp.append(jnp.full(size, 1e-12 * jnp.trace(matrix[:-1, :-1])), 0.0)
        matrix += jnp.diag(jnp.where(with_prior, jnp.append(self.weights, 2 * self.rate), ridge))
        solved = moments.swept(matrix, size).matrix[-1]
        count += with_prior * (2 * self.shape + 2 + size)
        variance = jnp.maximum(solved[-1] / count, ~with_prior * moments.VARIANCE_FLOOR)
        cost = count * jnp.log(variance) + solved[-1] / variance + log_inflation
        return solved[:-1], variance, -cost / 2

    def log_prior(self, coefficients: Array, variance: Array) -> Array:
        squares = 2 * self.rate + self.weights @ coefficients**2
        return (
            -((2 * self.shape + 2 + len(self.weights)) * jnp.log(variance) + squares / variance) / 2
        )

    def guess_ratio(self, statistics: Array) -> tuple[Array, Array]:
        """A moment estimate of the log intercept ratio, and its precision."""
        counts, triangles = self._tables(statistics)
        squares = triangles @ residual_weights(self.posterior(statistics, 1.0).coefficients)
        items = jnp.maximum(counts[1:].sum(), 1.0)
        degrees = jnp.maximum(counts[0] - items, 0.0)
        variance = (jnp.maximum(squares[0], 0.0) + 2 * self.rate) / (degrees + 2 * self.shape)
        noise = jnp.maximum((counts[1:] / self.lengths).sum() / items, 1e-9)
        total = (squares[1:] / self.lengths).sum() / items / variance
        excess = jnp.maximum(total - noise, noise / jnp.sqrt(items))
        precision = 2 * (excess / (excess + noise)) ** 2 * (items - 1) * degrees / (items + degrees)
        return jnp.log(excess) / 2, precision


def residual_weights(coefficients: Array) -> Array:
    """What to multiply a triangle by, for the sum of squared residuals."""
    return moments.as_weights(moments.outer(jnp.append(-coefficients, 1.0)))
