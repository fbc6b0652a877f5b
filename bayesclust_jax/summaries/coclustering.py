"""How often each pair of items shares a cluster."""

from collections.abc import Iterator

import numpy as np

CLUSTERS_PER_BLOCK = 2048


def coclustering(allocations: np.ndarray) -> np.ndarray:
    """The (item, item) share of draws in which two items are in the same cluster.

    `allocations` is a (draw, item) array of integer labels, which may differ between draws.
    """
    allocations = np.asarray(allocations)
    if allocations.ndim != 2 or allocations.size == 0:
        raise ValueError(
            f"allocations must be a non-empty (draw, item) array, not of shape {allocations.shape}"
        )
    num_draws, num_items = allocations.shape
    together = np.zeros((num_items, num_items))
    for members in _one_hot_blocks(allocations):
        together += members.T @ members
    together /= num_draws
    return together


def _one_hot_blocks(allocations: np.ndarray) -> Iterator[np.ndarray]:
    """(cluster, item) indicators of the occupied clusters, a few draws at a time."""
    block, num_clusters = [], 0
    for num_seen, draw in enumerate(allocations, start=1):
        block.append(np.unique(draw)[:, None] == draw)
        num_clusters += len(block[-1])
        if num_clusters >= CLUSTERS_PER_BLOCK or num_seen == len(allocations):
            # A block's counts are small integers, which float32 holds exactly.
            yield np.concatenate(block, dtype=np.float32)
            block, num_clusters = [], 0
