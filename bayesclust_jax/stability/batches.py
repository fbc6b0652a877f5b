"""Replicates in batches as large as memory allows, on an accelerator or on several devices.

Each device counts its own replicates. Only the final sum of the counts passes between devices.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh

from bayesclust_jax.devices import AXIS, SPLIT, WHOLE, placed
from bayesclust_jax.stability.chain import CPU_OPTIONS
from bayesclust_jax.stability.counting import CHUNK, no_counts, tally
from bayesclust_jax.stability.sources import Source

CPU_BYTES = 2**30  # for a device that states no limit


def count_in_batches(
    source: Source, draws: np.ndarray, scales: np.ndarray, report: Callable[[int], Any], mesh: Mesh
) -> np.ndarray:
    # Processes must agree on the size of a batch, so the fullest device of any decides.
    free = placed(np.full(mesh.size, _free_bytes(mesh.local_devices)), mesh, SPLIT)
    most = _batch_limit(source, len(scales), int(_over_devices(lax.pmin, mesh, free)))
    num_steps = -(-len(draws) // (mesh.size * most))
    # Whole chunks, so that similar numbers of replicates share compiled code.
    batch = min(most, CHUNK * -(-len(draws) // (num_steps * mesh.size * CHUNK)))
    shares = np.array_split(draws, num_steps * mesh.size)
    shape = num_steps, mesh.size
    filled = np.stack([np.resize(share, (batch, draws.shape[1])) for share in shares])
    filled = filled.reshape(*shape, batch, -1)
    sizes = np.array([len(share) for share in shares], np.int32).reshape(shape)

    own = no_counts(len(scales), source.num_regions, len(draws))
    counts = placed(np.broadcast_to(own, (mesh.size, *own.shape)), mesh, SPLIT)
    common, finished = placed((source, scales), mesh, WHOLE), []
    for step in zip(filled, sizes, strict=True):
        counts, signal = _add_batches(mesh, counts, placed(step, mesh, SPLIT), common)
        finished.append(signal)
    # All steps are queued by now, so no device waits for the progress bar.
    for signal, size in zip(finished, sizes, strict=True):
        signal.block_until_ready()
        report(int(size.sum()))
    return np.asarray(_over_devices(lax.psum, mesh, counts))


def _free_bytes(devices: Sequence[Any]) -> int:
    stats = [device.memory_stats() or {} for device in devices]
    return min(each.get("bytes_limit", CPU_BYTES) - each.get("bytes_in_use", 0) for each in stats)


def _batch_limit(source: Source, num_scales: int, free: int) -> int:
    """The replicates that fit in half of what the data and the counts leave of `free` bytes."""
    held = source.nbytes + 4 * num_scales * source.num_regions**2
    most = max(1, (free - held) // (2 * source.replicate_bytes))
    return most if most < CHUNK else most - most % CHUNK


@partial(jax.jit, static_argnums=(0, 1))
def _over_devices(combine: Callable[[Array, str], Array], mesh: Mesh, values: Array) -> Array:
    return jax.shard_map(
        lambda own: combine(own[0], AXIS), mesh=mesh, in_specs=SPLIT, out_specs=WHOLE
    )(values)


@partial(jax.jit, static_argnums=0, donate_argnums=1, compiler_options=CPU_OPTIONS)
def _add_batches(mesh: Mesh, counts: Array, step: Any, common: Any) -> tuple[Array, Array]:
    on_cpu = mesh.devices.flat[0].platform == "cpu"

    def add(counts: Array, step: Any, common: Any) -> tuple[Array, Array]:
        ((draws,), (size,)), (source, scales) = step, common
        if on_cpu and source.algorithm == "chain":
            labels = source.labels_in_turn(draws, scales, size)
        else:
            labels = jax.vmap(source.labeller(scales))(draws)
        counts = tally(counts[0], labels, size)[None]
        return counts, counts[:, 0, 0, 0]

    return jax.shard_map(
        add, mesh=mesh, in_specs=(SPLIT, SPLIT, WHOLE), out_specs=SPLIT, check_vma=False
    )(counts, step, common)
