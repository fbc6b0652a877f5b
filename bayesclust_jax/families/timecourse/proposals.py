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

    def rate(self, name: str, ceiling: Array) -> None:
        """A logistic on the log scale, for a rate that the data bound only from above."""
        if name in self.current:
            sketch = jnp.stack(self.family.sketches[name])
            low, middle, high = jnp.log(jnp.clip(sketch, 1e-99, 1e99))
            width = (high - low) / 2
            centre = middle - jnp.clip(middle - jnp.log(ceiling), 0.0, 1.5 * width**2)
            scale = LOGISTIC_SCALE * jnp.minimum(width, 1.8)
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
        degrees = size * times * (replicates - 1)
        scatter = sums.scatter / degrees + tiny
        # Means that vary less than their replicates imply are evidence of a smaller residual.
        share = (size - 1) * (times - 1) / (degrees + (size - 1) * (times - 1))
        scatter += 0.8 * share * jnp.minimum(replicates * shape - scatter, 0.0)
        residual = proposer.sd("residual_sd", scatter, scatter * jnp.sqrt(2 / (heat * degrees)))
    elif "sampling_sd" in current:
        residual = proposer.sd("residual_sd", shape / 3, shape)
    else:
        rest = shape - proposer.values["sampling_sd"] ** 2
        residual = proposer.sd("residual_sd", rest, shape * shape_error)
    floor = residual**2 / replicates
    sampling = proposer.sd("sampling_sd", shape - floor, jnp.maximum(shape, floor) * shape_error)
    noise = jnp.minimum(floor + sampling**2, jnp.where(alone, 2 * shape, shape)) / size
    shape = floor + sampling**2

    level = jnp.where(alone, shape, sums.level / others)
    error = jnp.maximum(level, shape) / times * _relative_error(heat * others)
    # In a tiny cluster the item effects can also explain why its curve lies where it does.
    start, start_spread = curve.location_and_scale(family.priors.get("start_mean", average[0]))
    error += jnp.maximum((average[0] - start) ** 2 - start_spread**2, 0.0) / size**2
    error += family.scale**2 / size**4
    proposer.sd("within_sd", (level - shape) / times, error)

    if family.process != "independent":
        proposer.sd("start_sd")
        gap = (family.times[-1] - family.times[0]) / (times - 1)
        proposer.rate(
            "reversion_rate",
            jnp.where(alone, 2.0, 0.45) * (roughness + tiny) / (average.var() + tiny) / gap,
        )
    # Over two gaps the process has moved further, while the noise is no larger.
    lag = 2 if times > 4 else 1
    gaps = family.times[lag:] - family.times[:-lag]
    decay, _, unit = curve.transitions(family.process, gaps, proposer.values)
    anchored = average - proposer.values.get("prior_curve", average.mean())
    innovations = ((anchored[lag:] - decay * anchored[:-lag]) ** 2).sum() / unit.sum()
    noise *= (1 + decay**2).sum() / unit.sum()
    error = jnp.maximum(innovations, noise) * 1.3 * _relative_error(heat * (times - 1.0))
    proposer.sd("process_sd", 1.1 * innovations - noise, error)
    return {name: proposer.values[name] for name in current}, proposer.log_density


def affinity(family: "TimeCourse", statistics: Array, cluster: Cluster, pool: Cluster) -> Array:
    """A normal predictive whose curve and variances are the cluster's, shrunk to the pool's."""
    times, tiny = len(family.times), family.resolution**2
    own, pooled = spread(cluster), spread(pool)
    size, pool_others = jnp.maximum(cluster.size, 1.0), jnp.maximum(pool.size - 1, 1.0)
    widening = 1 + 1 / (size + 1)
    level = widening * (own.level + 3 * pooled.level / pool_others) / (size + 2) + tiny
    shape = widening * (own.shape + pooled.shape / pool_others) / (size * (times - 1)) + tiny
    mean = (size * own.curve + pooled.curve) / (size + 1)
    means = statistics[3:]
    along = mean.sum() * (mean.sum() - 2 * means.sum()) / times
    across = (mean * (mean - 2 * means)).sum() - along
    cost = (statistics[0] + along) / level + jnp.log(level)
    cost += (statistics[1] + across) / shape + (times - 1) * jnp.log(shape)
    if degrees := times * (family.num_replicates - 1):
        scatter = (own.scatter + 0.2 * pooled.scatter / pool.size) / ((size + 0.2) * degrees) + tiny
        ratio = (statistics[2] / degrees + tiny) / scatter
        # The cluster's own estimate is uncertain too, which tempers the comparison.
        cost += degrees * (ratio - 1 - jnp.log(ratio)) * size / (size + 1)
    return -0.5 * cost
