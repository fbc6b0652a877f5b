"""The numbers that set a Gaussian cluster's prior."""

from typing import Any

import numpy as np

from bayesclust_jax.families.gaussian.wishart import Belief
from bayesclust_jax.priors import describe

RANKS = {"prior_mean": 1, "mean_weight": 0, "degrees_of_freedom": 0, "scale": 2}
MEAN_WEIGHT = 0.01
VARIANCE_SHARE = 0.1  # of each feature's variance, that a cluster is expected to have


def check(name: str, value: Any) -> np.ndarray | None:
    if value is None:
        return None
    array = np.asarray(value)
    valid = array.dtype.kind in "fiu" and array.ndim <= RANKS[name] and np.isfinite(array).all()
    if not valid or (name != "prior_mean" and not _is_positive(array)):
        expected = {
            "prior_mean": "a number, or one per feature",
            "scale": "a positive number, one per feature, or a positive definite matrix",
        }.get(name, "a positive number")
        raise ValueError(f"{name} must be {expected}, not {describe(value)}.")
    return array.astype(float)


def _is_positive(array: np.ndarray) -> bool:
    return bool(is_covariance(array) if array.ndim == 2 else (array > 0).all())


def is_covariance(matrices: np.ndarray) -> bool:
    """Whether all are symmetric and positive definite, in whatever units."""
    variances = np.diagonal(matrices, axis1=-2, axis2=-1)
    if matrices.shape[-1] != matrices.shape[-2] or variances.min() <= 0:
        return False
    scaled = matrices / np.sqrt(variances[..., None] * variances[..., None, :])
    return np.allclose(scaled, scaled.mT) and np.linalg.eigvalsh(scaled).min() > 0


def scaled(given: dict[str, Any], centre: np.ndarray, spread: np.ndarray) -> dict[str, np.ndarray]:
    """Every value, with defaults for features of this centre and spread."""
    count = len(centre)
    defaults = (centre, MEAN_WEIGHT, count + 2.0, VARIANCE_SHARE * spread**2)
    values = {
        name: np.asarray(default if given[name] is None else given[name])
        for name, default in zip(RANKS, defaults, strict=True)
    }
    for name, value in values.items():
        if set(value.shape) - {count}:
            raise ValueError(f"{name} has the shape {value.shape}, but there are {count} features.")
    if values["degrees_of_freedom"] <= count - 1:
        raise ValueError(f"With {count} features, degrees_of_freedom must be above {count - 1}.")
    return values


def belief(values: dict[str, Any], centre: np.ndarray, spread: np.ndarray, full: bool) -> Belief:
    """The prior for standardized data. Each variance has the same prior, `full` or not."""
    scale, count = values["scale"], len(centre)
    mean, degrees = (values["prior_mean"] - centre) / spread, values["degrees_of_freedom"]
    variances = (np.diag(scale) if scale.ndim == 2 else scale) / spread**2
    if full:
        scale = scale / np.outer(spread, spread) if scale.ndim == 2 else np.diag(variances)
        return Belief(values["mean_weight"][None], degrees[None], mean[None], scale[None])
    weight, degrees = np.full(count, values["mean_weight"]), np.full(count, degrees - count + 1)
    return Belief(weight, degrees, mean[:, None], variances[:, None, None])
