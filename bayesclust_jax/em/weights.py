"""The M step of one run's weights: softmax(covariates @ coefficients.T).

Covariates are a column of ones, then columns of mean 0 that are orthonormal over the items.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.nn import logsumexp

from bayesclust_jax.em.across import Across

UNUSED = -1e30  # the log weight of a component beyond K; finite, since it meets zeros in products
SMALLEST_WEIGHT = 1e-300
SLOPE_SD = 10.0  # of a ridge, which keeps slopes finite if a covariate separates the clusters
NUM_GRADIENT_STEPS = 5


class Weights(NamedTuple):
    """What the weights' step needs. Coefficients are (component, covariate)."""

    covariates: Any  # (row, covariate); None if there is only the intercept
    counts: Any  # (row,) how many items each stands for
    used: Any  # (component,)
    excess: Any  # the Dirichlet prior's parameter, less 1
    num_items: Any  # over which the covariates are orthonormal
    across: Across  # where the other rows are

    def masked(self, coefficients: Array) -> Array:
        return coefficients.at[:, 0].set(jnp.where(self.used, coefficients[:, 0], UNUSED))

    def log_normalizer(self, coefficients: Array) -> Array:
        if self.covariates is None:
            return jnp.zeros(())
        each = logsumexp(self.masked(coefficients) @ self.covariates.T, axis=0)
        return self.across.sum(self.counts @ each)

    def log_prior(self, coefficients: Array) -> Array:
        if self.covariates is None:
            return self.excess * jnp.where(self.used, coefficients[:, 0], 0.0).sum()
        return -0.5 * ((coefficients[:, 1:] / SLOPE_SD) ** 2).sum()

    def maximize(self, totals: Array, current: Array) -> Array:
        """Better coefficients, given the (component, covariate) sums over the members."""
        if self.covariates is None:
            shares = jnp.where(self.used[:, None], totals + self.excess, 0.0)
            return jnp.log(jnp.maximum(shares / shares.sum(), SMALLEST_WEIGHT))

        def loss(coefficients: Array) -> Array:
            fit = (totals * coefficients).sum() - self.log_normalizer(coefficients)
            return -fit - self.log_prior(coefficients)

        # The curvature is at most half the number of items (Böhning), so no line search is needed.
        rate = 1 / (self.num_items / 2 + SLOPE_SD**-2)
        optimizer = optax.sgd(rate, momentum=0.8, nesterov=True)

        def descend(_: Array, now: tuple[Any, Any]) -> tuple[Any, Any]:
            updates, state = optimizer.update(self.across.mean(jax.grad(loss)(now[0])), now[1])
            return optax.apply_updates(now[0], updates), state

        moved, _ = lax.fori_loop(0, NUM_GRADIENT_STEPS, descend, (current, optimizer.init(current)))
        return jnp.where(loss(moved) <= loss(current), moved, current)
