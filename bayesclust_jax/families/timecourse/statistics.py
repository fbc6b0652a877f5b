"""The additive statistics of complete items: [level, shape, scatter, mean at each time].

`level` and `shape` are the sums of squares of an item's means along the all-ones direction and
across it; `scatter` is that of its replicates about those means.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from bayesclust_jax.families.base import Cluster


def of_items(means: Any, scatter: Any) -> Any:
    """From (item, time) means and each item's scatter, in NumPy or JAX."""
    xp = means.__array_namespace__()
    average = means.mean(-1, keepdims=True)
    shape = ((means - average) ** 2).sum(-1, keepdims=True)
    return xp.concat([means.shape[-1] * average**2, shape, scatter[..., None], means], axis=-1)


class Spread(NamedTuple):
    """A cluster's average curve, and its three sums of squares about that curve."""

    curve: Array
    level: Array
    shape: Array
    scatter: Array


def spread(cluster: Cluster) -> Spread:
    size, statistics = jnp.maximum(cluster.size, 1.0), cluster.statistics
    curve = statistics[3:] / size
    along = curve.sum() ** 2 / len(curve)
    across = (curve**2).sum() - along
    # Rounding can leave these just below zero.
    return Spread(
        curve,
        jnp.maximum(statistics[0] - size * along, 0.0),
        jnp.maximum(statistics[1] - size * across, 0.0),
        jnp.maximum(statistics[2], 0.0),
    )


class Variances(NamedTuple):
    """The variance that goes with each of the three sums of squares."""

    level: Array
    shape: Array
    scatter: Array

    def log_determinant(self, num_times: int, num_replicates: int) -> Array:
        """log |2 pi V|, where V is the covariance of one complete item's values."""
        return (
            jnp.log(self.level)
            + (num_times - 1) * jnp.log(self.shape)
            + num_times * (num_replicates - 1) * jnp.log(self.scatter)
            + num_times * (num_replicates * jnp.log(2 * jnp.pi) + jnp.log(num_replicates))
        )


def variances(values: dict[str, Any], num_times: int, num_replicates: int) -> Variances:
    scatter = values["residual_sd"] ** 2
    shape = scatter / num_replicates + values["sampling_sd"] ** 2
    return Variances(shape + num_times * values["within_sd"] ** 2, shape, scatter)
