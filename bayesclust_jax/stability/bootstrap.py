"""Bootstraps of an (observation, region) series. All regions share one draw.

They work under `jit` and `vmap`. Where a `length` is given, only that many rows are data, so that
series of similar lengths can be padded to share compiled code.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.machine import require_memory
from bayesclust_jax.stability.checks import MIN_OBSERVATIONS, check_series, is_traced

BOOTSTRAPS = ("circular_block", "independent", "ar1b", "ar1g")


def resample(
    key: Array, series: ArrayLike, bootstrap: str = "circular_block", block_length: Any = None
) -> Array:
    """One bootstrap sample, of the shape of `series`.

    "circular_block" joins blocks of rows, all as long as one choice from `block_length`: by
    default 2 or 3 times the square root of the number of rows. "independent" draws single rows.
    "ar1b" and "ar1g" simulate an AR(1) process, from resampled residuals or Gaussian noise.
    """
    series = jnp.asarray(check_series(series))
    lengths = block_lengths(bootstrap, block_length, len(series))
    return sampler(series, len(series), bootstrap, lengths)(key)


def block_lengths(bootstrap: str, block_length: Any, num_observations: int) -> Any:
    """The lengths that a replicate chooses among, once the request is found to make sense."""
    check_names({bootstrap: None}, dict.fromkeys(BOOTSTRAPS), "bootstrap")
    if num_observations < MIN_OBSERVATIONS:
        raise ValueError(
            f"There are too few observations: {num_observations}, of at least {MIN_OBSERVATIONS}."
        )
    if bootstrap != "circular_block":
        if block_length is not None:
            raise ValueError(f"block_length is for the circular_block bootstrap, not {bootstrap}.")
        return np.ones(1, int)
    if is_traced(block_length):
        return jnp.atleast_1d(block_length)
    if block_length is None:
        block_length = np.array([2, 3]) * math.ceil(math.sqrt(num_observations))
    lengths = [check_count("block_length", size) for size in np.ravel(block_length).tolist() or [0]]
    if max(lengths) >= num_observations:
        # Such a replicate only rotates the data, and would make any clustering look stable.
        raise ValueError(
            f"There are too few observations, {num_observations}, for blocks of {max(lengths)}. "
            "Choose a shorter block_length: 1 if the observations are independent."
        )
    return np.array(lengths)


def sampler(
    series: Array, length: Array | int, bootstrap: str, lengths: Array
) -> Callable[[Array], Array]:
    """The function from a key to a sample, with the work that all samples share already done."""
    size = len(series)
    if bootstrap == "ar1b":
        replay = ar1_replay(series, length)
        return lambda key: replay(_whole_numbers(key, size) % (length - 1))
    if bootstrap == "ar1g":
        return _gaussian_sampler(series, length)

    def blocks(key: Array) -> Array:
        numbers = _whole_numbers(key, size + 1)
        block_length = jnp.asarray(lengths)[numbers[0] % len(lengths)]
        block, offset = jnp.divmod(jnp.arange(size), block_length)
        rows = (numbers[1 + block] % length + offset) % length
        return series[lax.optimization_barrier(rows)]  # or XLA finds the row anew for each cell

    return blocks


def _whole_numbers(key: Array, count: int) -> Array:
    """31 random bits each. One such draw compiles in a fraction of the time of `randint`."""
    return (jax.random.bits(key, (count,), jnp.uint32) >> 1).astype(jnp.int32)


def ar1_replay(series: Array, length: Array | int) -> Callable[[Array], Array]:
    """The function that drives the fitted AR(1) process with the given rows of its residuals."""
    centred = _centred(series, length)
    slopes = _slopes(centred, length)
    residuals = centred[1:] - slopes * centred[:-1]
    return lambda rows: _autoregress(slopes.mean(), residuals[rows])


def _gaussian_sampler(series: Array, length: Array | int) -> Callable[[Array], Array]:
    slope = jnp.clip(_slopes(_centred(series, length), length).mean(), -0.9999, 0.9999)
    # R'R is the correlation matrix. Unlike its Cholesky factor, R exists with few observations.
    factor = jnp.linalg.qr(unit_columns(series, length), mode="r")
    spread = jnp.where(jnp.arange(len(series)) == 0, 1, jnp.sqrt(1 - slope**2))[:, None]

    def draw(key: Array) -> Array:
        noise = jax.random.normal(key, (len(series), len(factor)), factor.dtype)
        return jnp.matmul(_autoregress(slope, spread * noise), factor, precision="highest")

    return draw


def _slopes(centred: Array, length: Array | int) -> Array:
    earlier = jnp.where(jnp.arange(1, len(centred))[:, None] < length, centred[:-1], 0)
    squares = (earlier**2).sum(axis=0)
    return (centred[1:] * earlier).sum(axis=0) / jnp.where(squares > 0, squares, 1)


def _autoregress(slope: Array, shocks: Array) -> Array:
    def step(last: Array, shock: Array) -> tuple[Array, Array]:
        value = slope * last + shock
        return value, value

    return lax.scan(step, jnp.zeros_like(shocks[0]), shocks)[1]


def _centred(series: Array, length: Array | int) -> Array:
    """Taking away the first row first leaves a constant column exactly 0."""
    series = series.astype(jnp.promote_types(series.dtype, jnp.float32))
    used = (jnp.arange(len(series)) < length).astype(series.dtype)
    shifted = used[:, None] * (series - series[0])
    return shifted - used[:, None] * (shifted.sum(axis=0) / used.sum())


def unit_columns(series: Array, length: Array | int) -> Array:
    """Columns whose dot products are correlations. A constant one becomes 0."""
    centred = _centred(series, length)
    squares = (centred**2).sum(axis=0)
    return centred * jnp.where(squares > 0, lax.rsqrt(squares), 0)


def correlation(series: ArrayLike) -> Array:
    """The correlations of the columns. A constant column has correlation 0 with every other."""
    values = check_series(series)
    count = values.shape[1]
    require_memory(16 * count**2, f"Correlating {count:,} regions", "Use fewer regions.")
    # Before any rounding to float32, where an offset would take the detail and a unit the range.
    shifted = 1.0 * values - values[0]
    reach = abs(shifted).max(axis=0)
    unit = unit_columns(jnp.asarray(shifted / (reach + (reach == 0))), len(values))
    return jnp.fill_diagonal(jnp.matmul(unit.T, unit, precision="highest"), 1, inplace=False)
