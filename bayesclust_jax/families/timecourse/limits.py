"""Data that have no posterior, or none that float64 or the memory can hold."""

import numpy as np
import xarray as xr
from numpyro.distributions import Distribution

from bayesclust_jax.machine import require_memory
from bayesclust_jax.priors import Prior, bounds, describe

# Sums of squares lose twice as many digits as the spread of the values has beyond their noise.
LEAST_NOISE = 1e-6


def check_size(data: xr.DataArray) -> None:
    """Reducing the data makes several copies of them."""
    job = "{:,} items x {:,} times x {:,} replicates".format(*data.shape)
    require_memory(48 * data.size, f"Summing {job}", "Use fewer items or times.")


def scale_and_resolution(data: xr.DataArray) -> tuple[float, float]:
    """The spread of the values, and a standard deviation far below that of their noise."""
    values = data.to_numpy()
    low, high = np.nanmin(values), np.nanmax(values)
    size = (high - low) or abs(high) or 1.0
    if not 1e-60 < size < 1e60:
        raise ValueError(f"The values are of size {size:g}. Rescale them nearer to 1.")
    scale = np.nanstd(values) if high > low else size
    steps = np.abs(np.diff(values, axis=2 if values.shape[2] > 1 else 1))
    noise = np.median(steps[steps > 0]) if (steps > 0).any() else scale
    if noise < LEAST_NOISE * scale:
        farthest = np.nanargmax(np.abs(values - np.nanmedian(values))) // values[0].size
        raise ValueError(
            f"The values spread over {scale / noise:.0e} times their noise, which is too much to "
            f"compute with; item {str(data['item'].to_numpy()[farthest])!r} lies farthest out. "
            "Correct it if it is a mistake, or take logarithms or standardize the items."
        )
    return scale, np.clip(noise / 100, LEAST_NOISE * scale, 1e-4 * scale)


def check_posterior_exists(data: xr.DataArray, prior: Prior, num_replicates: int) -> None:
    """Refuse items that a residual_sd of zero would fit exactly, if its `prior` reaches zero."""
    if not isinstance(prior, Distribution) or bounds(prior)[0] > 0:
        return
    values = data.to_numpy()
    if num_replicates > 1:
        differ = np.fmax.reduce(values, axis=2) > np.fmin.reduce(values, axis=2)
        repeats = np.maximum(np.isfinite(values).sum(2) - 1, 0).sum(1)
        exact, problem = ~differ.any(1) & (repeats > 1), "has identical replicates at every time"
    else:
        steps = np.diff(np.fmax.reduce(values, axis=2), axis=1)
        _, group, copies = np.unique(steps, axis=0, return_inverse=True, return_counts=True)
        exact, problem = (copies[group] - 1) * steps.shape[1] > 1, "has the same shape as another"
    if exact.any():
        raise ValueError(
            f"Item {str(data['item'].to_numpy()[exact][0])!r} {problem}, and the prior on "
            f"residual_sd, {describe(prior)}, reaches 0, where the likelihood is infinite. "
            "Leave residual_sd at its default, give it a positive lower bound such as "
            "dist.Uniform(0.001, 1.0), or remove such items."
        )
