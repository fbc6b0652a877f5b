"""Which priors each process has, and their defaults."""

from typing import Any

import numpy as np
import numpyro.distributions as dist

from bayesclust_jax.arguments import as_number
from bayesclust_jax.priors import as_leaves, check_distribution, check_positive, describe

NOISE = ("within_sd", "sampling_sd", "residual_sd")
NAMES = {
    "ou": (*NOISE, "start_mean", "start_sd", "process_mean", "process_sd", "reversion_rate"),
    "brownian": (*NOISE, "start_mean", "start_sd", "process_sd"),
    "drift": (*NOISE, "start_mean", "start_sd", "process_mean", "process_sd"),
    "independent": (*NOISE, "prior_curve", "process_sd"),
}
INTEGRATED = ("start_mean", "process_mean")


def check(name: str, prior: Any) -> Any:
    """One prior, validated."""
    if name == "prior_curve":
        values = np.asarray(prior)
        if values.dtype.kind not in "fiu" or values.ndim > 1 or not np.isfinite(values).all():
            raise ValueError(f"prior_curve must be a number or one number per time, not {prior!r}.")
        return values.astype(np.float64)
    if name not in INTEGRATED:
        return check_positive(
            name, prior, allow_zero=name in ("within_sd", "sampling_sd", "start_sd")
        )
    if isinstance(prior, dist.Normal):
        return check_distribution(name, prior)
    expected = "a number or a dist.Normal, since it is integrated out exactly"
    if isinstance(prior, dist.Distribution):
        raise ValueError(f"{name} must be {expected}, not {describe(prior)}.")
    return as_number(name, prior, expected)


def direct(process: str) -> dict[str, Any]:
    """DIRECT's own numbers, which suit log fold changes that start near zero."""
    priors = {
        **{name: dist.Uniform(0.0, 1.0) for name in (*NOISE, "process_sd")},
        "start_mean": dist.Normal(0.0, 0.2),
        "start_sd": dist.Uniform(0.0, 0.2),
        "process_mean": dist.Normal(0.0, 0.5),
        "reversion_rate": dist.Gamma(0.5, 0.5),
        "prior_curve": 0.0,
    }
    return {name: priors[name] for name in NAMES[process]}


def scaled(
    process: str, times: np.ndarray, replicates: int, mean: float, scale: float, resolution: float
) -> dict[str, Any]:
    """Priors that move with the units of the values and of time."""
    span = times[-1] - times[0]
    typical_gap = span / (len(times) - 1)
    process_scale = 2 * scale if process == "independent" else scale * np.sqrt(2 / typical_gap)
    priors = {
        "within_sd": dist.HalfNormal(scale),
        # With one replicate the residual stands for both, since the data cannot tell them apart.
        "sampling_sd": dist.HalfNormal(scale) if replicates > 1 else 0.0,
        # Identical replicates would have an infinite likelihood at zero.
        "residual_sd": dist.TruncatedNormal(0.0, scale, low=resolution),
        "start_mean": dist.Normal(mean, scale),
        "start_sd": dist.HalfNormal(scale),
        "process_mean": (
            dist.Normal(0.0, 2 * scale / span) if process == "drift" else dist.Normal(mean, scale)
        ),
        "process_sd": dist.HalfNormal(process_scale),
        "reversion_rate": dist.LogNormal(np.log(3 / span), 1.5),
        "prior_curve": mean,
    }
    return {name: as_leaves(priors[name]) for name in NAMES[process]}
