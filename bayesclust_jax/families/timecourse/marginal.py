"""A cluster's likelihood with its mean curve integrated out."""

from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
from jax import Array

from bayesclust_jax.families.base import Cluster
from bayesclust_jax.families.timecourse import curve, statistics

if TYPE_CHECKING:
    from bayesclust_jax.families.timecourse.family import TimeCourse


def curve_problem(
    family: "TimeCourse", cluster: Cluster, values: dict[str, Any], heat: Array
) -> tuple[curve.Steps, Array, Array, Array]:
    """The curve's prior, and the cluster's average as one noisy observation of it."""
    weight = jnp.maximum(heat * cluster.size, 1e-60)  # an empty cluster leaves the prior alone
    noise = statistics.variances(values, len(family.times), family.num_replicates).shape / weight
    return (
        curve.steps(family.process, family.times, values),
        statistics.spread(cluster).curve + family.centre,
        noise,
        values["within_sd"] / jnp.sqrt(weight),
    )


def log_likelihood(
    family: "TimeCourse", cluster: Cluster, values: dict[str, Any], heat: Array
) -> Array:
    times, replicates = len(family.times), family.num_replicates
    sums, variance = statistics.spread(cluster), statistics.variances(values, times, replicates)
    weight = heat * cluster.size
    distance = sums.level / variance.level + sums.shape / variance.shape
    distance += sums.scatter / variance.scatter
    # The members' likelihood is this constant times a normal density of their average.
    cost = heat * distance + weight * variance.log_determinant(times, replicates)
    cost -= jnp.log(variance.level) + (times - 1) * jnp.log(variance.shape)
    cost += times * jnp.log(weight)
    return curve.log_evidence(*curve_problem(family, cluster, values, heat)) - 0.5 * cost
