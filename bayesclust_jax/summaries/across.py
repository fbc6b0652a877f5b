"""One point partition and one alignment for processes that each have their own items."""

import numpy as np

from bayesclust_jax.families import Data, Family
from bayesclust_jax.processes import Processes
from bayesclust_jax.summaries.alignment import MOST_ITEMS, Alignment, align
from bayesclust_jax.summaries.membership import Mixtures
from bayesclust_jax.summaries.point_partition import (
    MAX_SEARCHED_ITEMS,
    nearest_clusters,
    point_partition,
    representatives,
)
from bayesclust_jax.summaries.subsampling import from_every_cluster


def partition(processes: Processes, draws: np.ndarray, max_clusters: int) -> np.ndarray:
    """Labels of this process's items, in clusters numbered by their size over all processes."""
    chosen, stands_for = representatives(draws, MAX_SEARCHED_ITEMS // processes.count)
    parts = processes.each(draws[:, chosen].T)
    sample, first = np.concatenate(parts).T, sum(map(len, parts[: processes.index]))
    found = point_partition(sample, max_clusters, keep_apart=True)
    labels = nearest_clusters(draws, sample, found, processes.joined(stands_for))
    labels[chosen] = found[first : first + len(chosen)]
    sizes = sum(processes.each(np.bincount(labels, minlength=found.max() + 1)), np.zeros((), int))
    return np.argsort(np.argsort(-sizes, kind="stable"))[labels]


def alignment(
    processes: Processes, family: Family, data: Data, mixtures: Mixtures, labels: np.ndarray
) -> Alignment:
    """Every process aligns the same few items of all, and so gets the same result."""
    chosen = from_every_cluster(labels, MOST_ITEMS // processes.count)
    items = family.reduce(processes.pooled(data, chosen))
    return align(family, items, mixtures, processes.joined(labels[chosen]))
