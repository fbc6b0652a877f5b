"""Guesses from a cluster's statistics. They set how fast a sampler mixes, never its target."""

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax import Array

from bayesclust_jax.families.base import Cluster
from bayesclust_jax.families.timecourse import curve
from bayesclust_jax.families.timecourse.statistics import spread
from bayesclust_jax.priors import Values, bounds

if TYPE_CHECKING:
    from bayesclust_jax.families.timecourse.family import TimeCourse

# Scale of a logistic per standard deviation of its target: a little wide, to cover the tails.
LOGISTIC_SCALE = 0.6


def _logistic_density(x: Array, scale: Array) -> Array:
    tail = jnp.exp(-jnp.abs(x) / scale)
    return tail / (scale * (1 + tail) ** 2)


def _combine(centre: Any, width: Any, other: Any, other_width: Any) -> tuple[Array, Array]:
    """The product of two normal guesses."""
    share = 1 / (1 + (other_width / width) ** 2)
    return centre + share * (other - centre), width * jnp.sqrt(1 - share)


class _Proposer:
    """Proposes one parameter after another, each given those before, and totals the density."""

    def __init__(self, key: Array, family: "TimeCourse", current: Values, keep: Array) -> None:
        self.family, self.current, self.keep = family, current, keep
        self.values: dict[str, Any] = dict(family.priors)
        self.noise = dict(zip(current, jax.random.logistic(key, (len(current),)), strict=True))
        self.log_density = jnp.zeros(())

    def sd(self, name: str, variance: Any = None, error: Any = None) -> Array:
        """A folded logistic for a standard deviation whose square is `variance` +- `error`."""
        if name not in self.current:
            return self.values[name]
        low, centre, high = self.family.sketches[name]
        width = (high - low) / 2
        if variance is not None:
            mode = jnp.sqrt(jnp.maximum(variance, 0.0))
            reach = jnp.hypot(jnp.minimum(variance, 0.0), error) + variance
            centre, width = _combine(mode, jnp.sqrt(reach) - mode, centre, width)
            centre = jnp.clip(centre, *bounds(self.family.priors[name]))
        scale = LOGISTIC_SCALE * width
        value = jnp.where(self.keep, self.current[name], jnp.abs(centre + scale * self.noise[name]))
        density = sum(_logistic_density(side * value - centre, scale) for side in (1, -1))
        return self._record(name, value, density)

    def rate(self, name: str, guess: Array, log_width: float) -> None:
        """A logistic on the log scale."""
        if name in self.current:
            low, middle, high = jnp.log(
                jnp.clip(jnp.stack(self.family.sketches[name]), 1e-99, 1e99)
            )
            centre, width = _combine(jnp.log(guess), log_width, middle, (high - low) / 2)
            scale = LOGISTIC_SCALE * width
            drawn = jnp.exp(centre + scale * self.noise[name])
            value = jnp.where(self.keep, self.current[name], drawn)
            self._record(name, value, _logistic_density(jnp.log(value) - centre, scale) / value)

    def _record(self, name: str, value: Array, density: Any) -> Array:
        self.values[name] = value
        # The floor is reached only by a current value that no draw could equal.
        self.log_density += jnp.log(jnp.maximum(density, 1e-300))
        return value


def _relative_error(degrees: Array) -> Array:
    """Of a variance estimate, on the long side."""
    error = jnp.sqrt(2 / jnp.maximum(degrees, 0.25))
    return error * (1 + error / 2 + error**2 / 3)


def propose(
    family: "TimeCourse", key: Array, cluster: Cluster, heat: Array, current: Values, keep: Array
) -> tuple[Values, Array]:
    """Moment estimates of the variances, from the best known to the least."""
    proposer = _Proposer(key, family, current, keep)
    times, replicates = len(family.times), family.num_replicates
    sums, alone = spread(cluster), cluster.size < 2
    size, others = jnp.maximum(cluster.size, 1.0), jnp.maximum(cluster.size - 1, 1.0)
    average = sums.curve + family.centre
    tiny = family.resolution**2

    # A lone item has no spread about its cluster's curve, but its roughness bounds that variance.
    roughness = (jnp.diff(average) ** 2).mean() / 2
    shape = jnp.where(alone, roughness / 2, sums.shape / (others * (times - 1))) + tiny
    shape_error = jnp.where(alone, 1.0, _relative_error(heat * others * (times - 1)))
    if replicates > 1:
        scatter = sums.scatter / (size * times * (replicates - 1)) + tiny
        error = scatter * jnp.sqrt(2 / (heat * size * times * (replicates - 1)))
        residual = proposer.sd("residual_sd", scatter, error)
    elif "sampling_sd" in current:
        residual = proposer.sd("residual_sd", shape / 3, shape)
    else:
        rest = shape - proposer.values["sampling_sd"] ** 2
        residual = proposer.sd("residual_sd", rest, shape * shape_error)
    floor = residual**2 / replicates
    sampling = proposer.sd("sampling_sd", shape - floor, jnp.maximum(shape, floor) * shape_error)
    shape = floor + sampling**2

    level = jnp.where(alone, shape, sums.level / others)
    error = jnp.maximum(level, shape) / times * _relative_error(heat * others)
    error = jnp.where(alone, family.scale**2 + sums.curve.mean() ** 2, error)
    proposer.sd("within_sd", (level - shape) / times, error)

    gaps = jnp.diff(family.times)
    if family.process != "independent":
        proposer.sd("start_sd")
        proposer.rate("reversion_rate", 0.3 / gaps.mean(), 1.8)
    decay, _, unit = curve.transitions(family.process, gaps, proposer.values)
    anchored = average - proposer.values.get("prior_curve", average.mean())
    innovations = ((anchored[1:] - decay * anchored[:-1]) ** 2).sum() / unit.sum()
    noise = shape / size * (1 + decay**2).sum() / unit.sum()
    error = jnp.maximum(innovations, noise) * 1.5 * _relative_error(heat * (times - 1.0))
    proposer.sd("process_sd", innovations - noise, error)
    return {name: proposer.values[name] for name in current}, proposer.log_density


import os

N0 = float(os.environ.get("N0", 1))
NU = float(os.environ.get("NU", 8))
NU1 = float(os.environ.get("NU1", 3))
SH = float(os.environ.get("SH", 0.8))


def affinity(family: "TimeCourse", statistics: Array, cluster: Cluster, pool: Cluster) -> Array:
    """A normal predictive whose curve and variances are the cluster's, shrunk to the pool's."""
    times, tiny = len(family.times), family.resolution**2
    own, pooled = spread(cluster), spread(pool)
    size, pool_others = jnp.maximum(cluster.size, 1.0), jnp.maximum(pool.size - 1, 1.0)
    level = (own.level + NU1 * SH * pooled.level / pool_others) / (size - 1 + NU1) + tiny
    shape = (own.shape + NU * SH * pooled.shape / (pool_others * (times - 1))) / (
        (size - 1) * (times - 1) + NU
    ) + tiny
    widening = 1 + 1 / (size + N0)
    mean = own.curve + (pooled.curve - own.curve) * (N0 / (size + N0))
    means = statistics[3:]
    along = mean.sum() * (mean.sum() - 2 * means.sum()) / times
    across = (mean * (mean - 2 * means)).sum() - along
    cost = (statistics[0] + along) / (level * widening) + jnp.log(level * widening)
    cost += (statistics[1] + across) / (shape * widening) + (times - 1) * jnp.log(shape * widening)
    if degrees := times * (family.num_replicates - 1):
        scatter = (own.scatter + pooled.scatter / pool.size * 0.2) / ((size + 0.2) * degrees) + tiny
        cost += (statistics[2] / scatter + degrees * jnp.log(scatter)) * size / (size + 1) + (
            statistics[2] / (pooled.scatter / pool.size / degrees + tiny)
            + degrees * jnp.log(pooled.scatter / pool.size / degrees + tiny)
        ) / (size + 1)
    return -0.5 * cost
