"""A cluster's mean curve: its Markov prior, integrated out or drawn by a Kalman filter."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpyro.distributions import Distribution


class Steps(NamedTuple):
    """curve[j] = decay[j] curve[j-1] + shift[j] + loading[j] xi + N(0, variance[j]).

    xi is one standard normal per cluster, which stands for the process mean.
    """

    decay: Array
    shift: Array
    loading: Array
    variance: Array


def location_and_scale(prior: Any) -> tuple[Array, Array]:
    """Of a normal prior, or of a fixed number."""
    return (prior.loc, prior.scale) if isinstance(prior, Distribution) else (prior, jnp.zeros(()))


def transitions(process: str, gaps: Array, values: dict[str, Any]) -> tuple[Array, Array, Array]:
    """Per gap: the decay, the weight of the process mean, and the variance at unit process_sd."""
    if process == "ou":
        rate = values["reversion_rate"]
        loss = -jnp.expm1(-rate * gaps)
        return 1 - loss, loss, loss * (2 - loss) / (2 * rate)
    if process == "independent":
        return jnp.zeros_like(gaps), jnp.zeros_like(gaps), jnp.ones_like(gaps)
    return jnp.ones_like(gaps), gaps * (process == "drift"), gaps


def steps(process: str, times: Array, values: dict[str, Any]) -> Steps:
    """The prior on the curve, given a value or a normal prior for each process parameter."""
    first = jnp.arange(len(times)) == 0
    decay, weight, unit = transitions(process, jnp.diff(times, prepend=times[0]), values)
    variance = values["process_sd"] ** 2 * unit
    if process == "independent":
        return Steps(decay, jnp.broadcast_to(values["prior_curve"], times.shape), weight, variance)
    mean, spread = location_and_scale(values.get("process_mean", 0.0))
    start, start_spread = location_and_scale(values["start_mean"])
    return Steps(
        decay,  # the first is idle, since the filter starts from zero
        jnp.where(first, start, weight * mean),
        weight * spread,
        jnp.where(first, start_spread**2 + values["start_sd"] ** 2, variance),
    )


class Filtered(NamedTuple):
    """Per time, the filter's output for `observed = curve + level_sd zeta + N(0, noise)`.

    The innovation is `surprise - on_xi xi - on_zeta zeta`, so one pass serves every value of the
    two standard normals.
    """

    precision: Array
    surprise: Array
    on_xi: Array
    on_zeta: Array

    def regression(self) -> tuple[Array, Array, Array, Array, Array]:
        """Cholesky factor (l11, l21, l22) of the precision of (xi, zeta), and the whitened data."""
        weight, surprise, on_xi, on_zeta = self
        l11 = jnp.sqrt(1 + (weight * on_xi * on_xi).sum())
        l21 = (weight * on_xi * on_zeta).sum() / l11
        l22 = jnp.sqrt(1 + (weight * on_zeta * on_zeta).sum() - l21**2)
        first = (weight * surprise * on_xi).sum() / l11
        second = ((weight * surprise * on_zeta).sum() - l21 * first) / l22
        return l11, l21, l22, first, second


def run_filter(prior: Steps, observed: Array, noise: Array, level_sd: Array) -> Filtered:
    def advance(carry: tuple[Array, ...], inputs: tuple[Steps, Array]) -> tuple[Any, Filtered]:
        variance, mean, on_xi, on_zeta = carry
        step, value = inputs
        variance = step.decay**2 * variance + step.variance
        mean = step.decay * mean + step.shift
        on_xi = step.decay * on_xi + step.loading
        on_zeta = step.decay * on_zeta
        out = Filtered(1 / (variance + noise), value - mean, on_xi, on_zeta + level_sd)
        gain = variance * out.precision
        return (
            gain * noise,
            mean + gain * out.surprise,
            on_xi - gain * out.on_xi,
            on_zeta - gain * out.on_zeta,
        ), out

    return lax.scan(advance, (jnp.zeros(()),) * 4, (prior, observed))[1]


def log_evidence(prior: Steps, observed: Array, noise: Array, level_sd: Array) -> Array:
    """Log density of `observed` with the curve and the level integrated out, less 2 pi terms."""
    filtered = run_filter(prior, observed, noise, level_sd)
    l11, _, l22, first, second = filtered.regression()
    cost = filtered.precision * filtered.surprise**2 - jnp.log(filtered.precision)
    return -0.5 * (cost.sum() - first**2 - second**2) - jnp.log(l11 * l22)


def draw(key: Array, prior: Steps, observed: Array, noise: Array, level_sd: Array) -> Array:
    """The curve given `observed`, by forward filtering and backward sampling."""
    normals = jax.random.normal(key, (len(observed) + 2,))
    filtered = run_filter(prior, observed, noise, level_sd)
    l11, l21, l22, first, second = filtered.regression()
    zeta = (second + normals[-1]) / l22
    xi = (first + normals[-2] - l21 * zeta) / l11
    drift = prior.shift + prior.loading * xi
    adjusted = observed - level_sd * zeta

    def forward(carry: tuple[Array, Array], inputs: tuple[Array, ...]) -> tuple[Any, Any]:
        decay, shift, added, value = inputs
        mean, variance = decay * carry[0] + shift, decay**2 * carry[1] + added
        gain = variance / (variance + noise)
        updated = mean + gain * (value - mean), gain * noise
        return updated, (updated, mean, variance)

    start = jnp.zeros(()), jnp.zeros(())
    _, ((means, variances), predicted, spread) = lax.scan(
        forward, start, (prior.decay, drift, prior.variance, adjusted)
    )
    # The last time has no successor, so nothing pulls it and it keeps all its variance.
    pulls = jnp.append(variances[:-1] * prior.decay[1:] / spread[1:], 0.0)
    kept = variances * jnp.append(prior.variance[1:] / spread[1:], 1.0)
    offsets = means - pulls * jnp.roll(predicted, -1) + jnp.sqrt(kept) * normals[:-2]

    def backward(later: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        value = inputs[0] + inputs[1] * later
        return value, value

    return lax.scan(backward, jnp.zeros(()), (offsets, pulls), reverse=True)[1]
