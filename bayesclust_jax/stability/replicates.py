"""Replicates on all cores or devices, counted as they finish so that none is kept."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh

from bayesclust_jax.devices import AXIS
from bayesclust_jax.machine import in_threads
from bayesclust_jax.runtime import full_precision
from bayesclust_jax.stability import memory
from bayesclust_jax.stability.batches import count_in_batches
from bayesclust_jax.stability.chain import CPU_OPTIONS, ONE_CORE_OPTIONS
from bayesclust_jax.stability.counting import CHUNK, no_counts, tally
from bayesclust_jax.stability.sources import Source

_labels_in_turn = jax.jit(Source.labels_in_turn, compiler_options=ONE_CORE_OPTIONS)
_tally = jax.jit(tally, donate_argnums=0, compiler_options=CPU_OPTIONS)


def count_together(
    source: Source,
    draws: np.ndarray,
    scales: Sequence[int],
    report: Callable[[int], Any],
    mesh: Mesh | None,
) -> np.ndarray:
    """(scale, region, region) counts of the replicates in which two regions share a cluster."""
    sizes = np.array(scales, np.int32)
    with full_precision():
        if mesh is None and source.algorithm == "chain" and jax.default_backend() == "cpu":
            return _count_in_threads(jax.device_put(source), draws, sizes, report)
        if mesh is None:
            mesh = Mesh(np.array(list(jnp.asarray(sizes).devices())), (AXIS,))
        return count_in_batches(source, draws, sizes, report, mesh)


def _count_in_threads(
    source: Source, draws: np.ndarray, scales: np.ndarray, report: Callable[[int], Any]
) -> np.ndarray:
    workers, lock = memory.num_workers(source.replicate_bytes), Lock()
    # Equal shares, in a multiple of the workers, leave no core idle at the end.
    num_parts = min(len(draws), workers * -(-len(draws) // (workers * CHUNK)))
    counts = jnp.array(no_counts(len(scales), source.num_regions, len(draws)))

    def label(part: np.ndarray) -> Array:
        full = np.resize(part, (CHUNK, part.shape[1]))
        return _labels_in_turn(source, full, scales, np.int32(len(part))).block_until_ready()

    def work(part: np.ndarray) -> None:
        nonlocal counts
        labels = label(part)
        with lock:
            counts = _tally(counts, labels, np.int32(len(part)))
            report(len(part))

    label(draws[:0])  # compile here, once, where Ctrl-C can reach
    in_threads(work, np.array_split(draws, num_parts), workers)
    return np.asarray(counts)
