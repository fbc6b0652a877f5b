"""Counts of the replicates in which two regions share a cluster."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

CHUNK = 16  # replicates that one pass over the counts adds


def no_counts(num_scales: int, num_regions: int, num_replicates: int) -> np.ndarray:
    return np.zeros((num_scales, num_regions, num_regions), np.min_scalar_type(num_replicates))


def tally(counts: Array, labels: Array, count: Array) -> Array:
    """Add the first `count` of (replicate, scale, region) labels: one chunk, or whole chunks."""
    no_label = labels.shape[-1]
    labels = labels.astype(np.min_scalar_type(no_label))
    counted = jnp.where(jnp.arange(len(labels))[:, None, None] < count, labels, no_label)

    def add(counts: Array, chunk: tuple[Array, Array]) -> tuple[Array, None]:
        for rows, columns in zip(*lax.optimization_barrier(chunk), strict=True):
            counts += rows[:, :, None] == columns[:, None, :]
        return counts, None

    shape = -1, min(CHUNK, len(labels)), *labels.shape[1:]
    return lax.scan(add, counts, (counted.reshape(shape), labels.reshape(shape)))[0]
