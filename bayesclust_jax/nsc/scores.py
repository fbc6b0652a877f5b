"""Class scores of many samples, under many training parts and thresholds at once."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesclust_jax.nsc.blocks import GROUP, block_width, columns, in_blocks, padded
from bayesclust_jax.nsc.centroids import Centroids
from bayesclust_jax.nsc.memory import require_scores
from bayesclust_jax.runtime import full_precision

MAX_HEIGHT = 256


def sample_scores(
    x: np.ndarray, centroids: Centroids, priors: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """(sample, threshold, class), under the centroids of one part."""
    require_scores(len(x), len(thresholds), len(priors))
    rows, cutoffs = np.arange(len(x))[None], centroids.cutoff(thresholds)[None]
    return part_scores(x, rows, centroids, priors, cutoffs, max(len(x), 32))[0]


def part_scores(
    x: np.ndarray,
    rows: np.ndarray,
    centroids: Centroids,
    priors: np.ndarray,
    cutoffs: np.ndarray,
    usual_rows: int,
) -> np.ndarray:
    """(part, row, threshold, class), for `rows` (part, row) and `cutoffs` (part, threshold).

    `usual_rows` sets the compiled shape. Parts with more rows take further passes.
    """
    row_blocks = in_blocks(rows, min(MAX_HEIGHT, padded(usual_rows, 8)))
    with full_precision():
        groups = [
            _group_scores(x, row_blocks, centroids, group)
            for group in in_blocks(cutoffs, GROUP, np.inf)
        ]
    return np.concatenate(groups, 2)[:, : rows.shape[1], : cutoffs.shape[1]] + np.log(priors)


def _group_scores(
    x: np.ndarray, row_blocks: list[np.ndarray], centroids: Centroids, cutoffs: np.ndarray
) -> np.ndarray:
    kept = np.flatnonzero((centroids.peak > cutoffs.min(1, keepdims=True)).any(0))
    steps = np.where(np.isfinite(cutoffs) & (centroids.rule == "soft"), cutoffs, 0)
    fields = (centroids.strength, centroids.delta, centroids.scale, centroids.variance)
    shape = (*row_blocks[0].shape, GROUP, centroids.delta.shape[1])
    totals = [jax.device_put(np.zeros(shape))] * len(row_blocks)
    for genes in in_blocks(kept, block_width(x.shape[1]), -1):
        strength, *rest = (field.take(genes, axis=2) for field in (*fields, centroids.centre))
        strength[..., genes < 0] = 0
        block = columns(x, genes).astype(float, order="C", copy=False)
        totals = [
            _add_block(total, block[rows], cutoffs, steps, strength, *rest)
            for total, rows in zip(totals, row_blocks, strict=True)
        ]
    return np.concatenate(totals, 1)


@jax.jit
def _add_block(*by_part: Array | np.ndarray) -> Array:
    # Under `vmap`, the intermediate results of all the parts together overflow a CPU's cache.
    return jax.lax.map(lambda part: _add_part(*part), by_part)


def _add_part(
    total: Array,
    x: Array,
    cutoffs: Array,
    steps: Array,
    strength: Array,
    delta: Array,
    scale: Array,
    variance: Array,
    centre: Array,
) -> Array:
    """Every rule keeps the scores above a cutoff, and moves them a step (or none) towards 0."""
    cutoffs, steps = cutoffs[:, None, None], steps[:, None, None]
    moved = delta - jnp.where(delta > 0, steps, -steps)
    shift = jnp.where(strength > cutoffs, scale * moved, 0)
    precision, centred = 1 / variance, x - centre
    slope = shift * precision
    total += jnp.einsum("ng,tkg->ntk", centred, slope) - jnp.einsum("tkg,tkg->tk", shift, slope) / 2
    if len(variance) == 1:
        return total  # what remains of the normal density is the same for every class
    kept = (strength.max(0) > cutoffs[:, 0]).astype(total.dtype)
    distance = jnp.einsum("nkg,tg->ntk", centred[:, None] ** 2 * precision, kept)
    return total - (distance + kept @ jnp.log(2 * jnp.pi * variance).T) / 2
