"""How much memory an analysis needs, and how many workers there is room for."""

from collections.abc import Callable, Collection

import numpy as np

from bayesclust_jax import machine

SUMMARY_BYTES = 40  # by cell of the matrix whose tree, contrast and maps are being made


def num_workers(bytes_each: int) -> int:
    """A worker per core, within half of the free memory."""
    return int(np.clip(machine.available_bytes() // (2 * bytes_each), 1, machine.num_cores()))


def summarizing[T, R](work: Callable[[T], R], jobs: Collection[T], num_regions: int) -> list[R]:
    """`work` on each of several matrices, as many at once as there is room for."""
    if len(jobs) == 1:
        return list(map(work, jobs))
    return machine.in_threads(work, jobs, num_workers(SUMMARY_BYTES * num_regions**2))


def basc_bytes(
    num_regions: int, num_scales: int, num_clusters: int, num_replicates: int, num_subjects: int
) -> int:
    """The peak of one analysis. With one level, `num_subjects` is 0."""
    matrix, maps = num_regions**2, num_scales * num_regions * num_clusters
    counts = num_scales * matrix * np.min_scalar_type(num_replicates).itemsize
    # One scale of all subjects is copied to the device, and a group's grid has 7 times the scales.
    group = num_subjects * (counts + counts // num_scales + 4 * maps) + 7 * counts
    result, workspace = 8 * num_scales * matrix + 32 * maps, SUMMARY_BYTES * matrix
    return 32 * num_replicates + counts + result + workspace + (group if num_subjects else 0)
