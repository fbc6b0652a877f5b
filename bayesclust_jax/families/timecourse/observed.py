"""Items as they were observed: their exact likelihood, and draws of their missing cells."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesclust_jax.families.base import Items
from bayesclust_jax.families.timecourse import statistics
from bayesclust_jax.priors import Values


class Rows(NamedTuple):
    """Per item. Times are grouped by how many replicates they have, which sets their weight."""

    present: Any  # (item, count, time): 1 where the time has that many replicates
    means: Any  # (item, count, time): the replicate mean there, else 0
    totals: Any  # (item, 3, count): over times, the sums of 1, the means and their squares
    scatter: Any
    num_cells: Any
    log_counts: Any


class Gaps(NamedTuple):
    """The (item, time) pairs that lack replicates, and what was seen in every pair."""

    item: Any
    time: Any
    counts: Any
    means: Any


def reduce(centred: np.ndarray, num_replicates: int) -> Items:
    """From an (item, time, replicate) array with NaN for missing cells."""
    counts = np.isfinite(centred).sum(2).astype(float)
    means = np.nansum(centred, axis=2) / np.maximum(counts, 1)
    scatter = np.nansum((centred - means[..., None]) ** 2, axis=(1, 2))
    distinct = np.unique(counts[counts > 0])
    present = (counts[:, None, :] == distinct[:, None]).astype(float)
    grouped = present * means[:, None, :]
    totals = np.stack([present.sum(2), grouped.sum(2), (grouped**2).sum(2)], axis=1)
    num_cells = counts.sum(1)
    rows = Rows(present, grouped, totals, scatter, num_cells, np.log(np.maximum(counts, 1)).sum(1))
    item, time = np.nonzero(counts < num_replicates)
    gaps = Gaps(item, time, counts, means) if len(item) else None
    barely = np.flatnonzero(num_cells <= min(8, counts.shape[1] * num_replicates // 2))
    return Items(
        statistics.of_items(means, scatter), rows, distinct, gaps, barely if len(barely) else None
    )


def score(items: Items, values: Values, curves: Array, num_replicates: int, heat: Array) -> Array:
    """(item, cluster) log of the integral of the heated likelihood over the missing cells."""
    rows, counts = items.rows, items.constants
    num_times = curves.shape[1]
    residual, within = values["residual_sd"] ** 2, values["within_sd"] ** 2
    weight = 1 / (residual / counts[:, None] + values["sampling_sd"] ** 2)
    weighted = weight[:, None, :] * curves.T

    def against(per_time: Array, per_cluster: Array) -> Array:
        return jnp.einsum("icj,cjk->ik", per_time, per_cluster)

    # The means have a diagonal covariance plus a shared level: Sherman and Morrison's formula.
    total_weight, total, squares = (rows.totals[:, power] @ weight for power in range(3))
    total -= against(rows.present, weighted)
    squares += against(rows.present, weighted * curves.T) - 2 * against(rows.means, weighted)
    inflation = 1 + within * total_weight
    distance = squares - within * total**2 / inflation + rows.scatter[:, None] / residual
    times_seen = rows.totals[:, 0]
    log_determinant = (
        jnp.log(inflation)
        - times_seen @ jnp.log(weight)
        + (rows.num_cells - times_seen.sum(1))[:, None] * jnp.log(residual)
        + (rows.num_cells * jnp.log(2 * jnp.pi) + rows.log_counts)[:, None]
    )
    complete = statistics.variances(values, num_times, num_replicates)
    num_missing = num_times * num_replicates - rows.num_cells
    return -0.5 * (
        heat * distance
        + log_determinant
        - (1 - heat) * complete.log_determinant(num_times, num_replicates)
        + num_missing[:, None] * jnp.log(heat)
    )


def impute(key: Array, items: Items, values: Values, num_replicates: int, heat: Array) -> Array:
    """Statistics of the items completed by a draw of their missing cells.

    `values` has a row per item, its curve centred. Heat divides every variance.
    """
    gaps = items.latents
    within, sampling, residual = (
        values[name] ** 2 / heat for name in ("within_sd", "sampling_sd", "residual_sd")
    )
    normals = jax.random.normal(key, (len(within) + len(gaps.item) * (num_replicates + 1),))
    level_normals, gap_normals = normals[: len(within)], normals[len(within) :]
    gap_normals = gap_normals.reshape(len(gaps.item), num_replicates + 1)

    deviation = gaps.means - values["mean_curve"]
    weight = gaps.counts / (residual[:, None] + gaps.counts * sampling[:, None])
    level_variance = within / (1 + within * weight.sum(1))
    level = level_variance * (weight * deviation).sum(1) + jnp.sqrt(level_variance) * level_normals

    at = gaps.item, gaps.time
    level, sampling, residual = level[gaps.item], sampling[gaps.item], residual[gaps.item]
    seen = gaps.counts[at]
    effect_variance = sampling * residual / (residual + seen * sampling)
    effect = sampling * weight[at] * (deviation[at] - level)
    effect += jnp.sqrt(effect_variance) * gap_normals[:, 0]

    # Measure new cells from the mean of the observed ones, whose own scatter is already known.
    cells = (level + effect - deviation[at])[:, None]
    cells += jnp.sqrt(residual)[:, None] * gap_normals[:, 1:]
    cells = jnp.where(jnp.arange(num_replicates) >= seen[:, None], cells, 0.0)
    shift = cells.sum(1) / num_replicates
    added = (cells**2).sum(1) - num_replicates * shift**2
    return statistics.of_items(
        jnp.asarray(gaps.means).at[at].add(shift),
        jnp.asarray(items.rows.scatter).at[gaps.item].add(added),
    )
