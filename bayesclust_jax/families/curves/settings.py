"""Checks and defaults of what `Curves` is given."""

from typing import Any

import numpy as np
import numpyro.distributions as dist

from bayesclust_jax import priors
from bayesclust_jax.arguments import as_number, check_count
from bayesclust_jax.data.ragged import numbered, ragged
from bayesclust_jax.families.design import per_item, require_values

MAX_DEGREE = 8


def check_degree(degree: Any) -> int:
    if check_count("degree", degree, least=0) > MAX_DEGREE:
        raise ValueError(f"degree is at most {MAX_DEGREE}. For more flexible curves, give knots=.")
    return int(degree)


def check_knots(knots: Any) -> int | tuple[float, ...] | None:
    if knots is None or np.isscalar(knots):
        return None if knots is None else check_count("A number of knots", knots)
    return tuple(sorted({float(as_number("Each knot", knot, "a time")) for knot in knots}))


def check_prior(name: str, prior: Any) -> Any:
    if prior is None:
        return None
    if name == "variance" and not isinstance(prior, dist.InverseGamma):
        raise ValueError(
            "The variance is integrated out, so its prior must be such as "
            "dist.InverseGamma(2.0, 0.5)."
        )
    if name == "mean_weight":
        prior = as_number(name, prior, "a positive number")
    return priors.check_positive(name, prior)


def scaled(given: dict[str, Any], spread: float) -> dict[str, Any]:
    """Every prior, for values of this spread about the curve of all the data."""
    defaults = {
        "variance": dist.InverseGamma(np.float64(1), np.float64(0.01 * spread**2)),
        "mean_weight": 0.01,
        "intercept_ratio": dist.LogNormal(np.float64(0), np.float64(1.5)),
    }
    return {name: priors.as_leaves(defaults[name]) if p is None else p for name, p in given.items()}


def template(num_items: int, times: Any, num_points: Any) -> Any:
    """Zeros at all the times, or at `num_points` random ones within their range."""
    given = np.asarray(times)
    is_numbers = given.dtype.kind in "fiu" and given.ndim == 1 and given.size
    if not (is_numbers and np.isfinite(given).all()):
        raise ValueError("Give the times at which to simulate, as in times=[0, 5, 10, 20].")
    counts = per_item("num_points", len(given) if num_points is None else num_points, num_items)
    require_values(counts.sum(dtype=float), "num_items or num_points, or give fewer times")
    if num_points is None:
        times = np.tile(np.sort(given).astype(float), num_items)
    else:
        times = np.random.default_rng(0).uniform(given.min(), given.max(), counts.sum())
        times = times[np.lexsort([times, np.repeat(np.arange(num_items), counts)])]
    variables = {"time": ("row", times), "value": ("row", np.zeros(len(times)))}
    return ragged("curves", numbered(num_items), counts, variables)
