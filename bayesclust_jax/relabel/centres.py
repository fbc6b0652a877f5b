"""Rodríguez and Walker's (2014) data-based relabelling, by the clusters' centres and spreads."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from bayesclust_jax.runtime import full_precision

from .allocations import shares
from .assignment import assign
from .checks import check_allocations, check_same, check_size, real_array
from .permutations import Relabelling

MIN_SCALE = 0.05  # of a column's standard deviation; a cluster of equal values has none


def data_based(z: ArrayLike, data: ArrayLike, num_components: int | None = None) -> Relabelling:
    """Match each draw's clusters to running estimates of the components' centres and spreads.

    `z` is (draw, item). `data` is numeric with an item per row, and NaN where missing.
    """
    z, num_components = check_allocations(z, num_components)
    x = _standardised(data, z.shape[1])
    if num_components > 1 and not x.size:
        raise ValueError("Every column of data is constant or empty, so none tells clusters apart")
    check_size((*z.shape, num_components), 48 * x.shape[1] * (len(z) * num_components + len(x)))
    with full_precision():
        moments = np.asarray(_moments(z, x, num_components))
        centres, scales = _learn(moments, x)
        permutations = assign(jax.jit(_costs)(moments, centres, scales))
    return Relabelling(permutations, shares(z, permutations), 2)


def _standardised(data: ArrayLike, num_items: int) -> np.ndarray:
    """Columns with mean 0 and variance 1, less those that are empty or constant."""
    x = real_array("data", data, "(item, ...)", max(1, np.ndim(data)))
    check_same("items", z=num_items, data=len(x))
    x = x.reshape(num_items, -1).astype(float)
    if np.isinf(x).any():
        raise ValueError(f"data is infinite for item {np.isinf(x).any(axis=1).argmax()}")
    x = x[:, np.fmax.reduce(x) > np.fmin.reduce(x)]
    x /= np.fmax.reduce(np.abs(x))  # so that no unit can overflow the squares
    return (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0)


@partial(jax.jit, static_argnums=2)
def _moments(z: jax.Array, x: jax.Array, num_components: int) -> jax.Array:
    """The (draw, K, 3, column) counts, sums and sums of squares of each cluster's cells."""
    filled = jnp.nan_to_num(x)
    powers = jnp.stack([~jnp.isnan(x), filled, filled**2], axis=1)
    return jax.lax.map(lambda draw: jax.ops.segment_sum(powers, draw, num_components), z)


def _costs(moments: Any, centres: Any, scales: Any) -> Any:
    """The (draw, new, old) sums of squared scaled distances, in NumPy or JAX."""
    xp = moments.__array_namespace__()
    weights = xp.stack([centres**2, -2 * centres, xp.ones_like(centres)], axis=1)
    weights /= xp.maximum(scales, MIN_SCALE)[:, None] ** 2
    return xp.tensordot(moments, weights, axes=((2, 3), (1, 2))).swapaxes(1, 2)


def _learn(moments: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first pass, in which each draw is matched to the means over the draws before it."""
    num_components, low = moments.shape[1], np.nanmin(x, axis=0)
    span = np.nanmax(x, axis=0) - low
    # The start of label.switching, kept inside the range of the data.
    fractions = np.arange(1, x.shape[1] + 1) / np.arange(2, num_components + 2)[:, None]
    centres = low + span * fractions.clip(max=1)
    scales = np.tile(span / num_components, (num_components, 1))
    num_means, num_spreads = np.zeros((2, *centres.shape))
    for draw in moments:
        order = assign(_costs(draw[None], centres, scales), host=True)[0]
        count, total, squares = draw[order].swapaxes(0, 1)
        mean = total / count.clip(1)
        spread = np.sqrt((squares - total * mean).clip(0) / (count - 1).clip(1))
        num_means += count > 0
        num_spreads += count > 1
        centres += (count > 0) * (mean - centres) / num_means.clip(1)
        scales += (count > 1) * (spread - scales) / num_spreads.clip(1)
    return centres, scales
