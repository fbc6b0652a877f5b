"""Where the chains of a run are computed, and how many at once."""

import math
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from bayesclust_jax import devices, machine
from bayesclust_jax.mcmc import chain as chains
from bayesclust_jax.mcmc import runner
from bayesclust_jax.mcmc.memory import chain_bytes
from bayesclust_jax.mcmc.moves import Move
from bayesclust_jax.mcmc.plan import FEWEST_CHAINS
from bayesclust_jax.mcmc.replicas import Walker
from bayesclust_jax.mcmc.state import Problem
from bayesclust_jax.processes import Processes

MOST_THREADS, MOST_LANES = 32, 256
BUSY_ITEMS = 2_000_000  # over all its chains, past which an accelerator has no idle width left
THREADED_ITEMS = 16_000_000  # over all chains, past which more of them cost too much memory


class Placement:
    """Every device has all the items. Chains run in threads on a CPU, and otherwise in batches.

    Between chunks the chains are in NumPy. Their labels cover this process's items and blanks.

    Attributes:
        problem: What one device works on, but counting all the real items.
        real: Which of a chain's labels are not blanks.
        budgeted_items: The most that any process holds.
    """

    shards_items = False

    def __init__(
        self, problem: Problem, mesh: Mesh | None = None, advance: runner.Advance | None = None
    ) -> None:
        if mesh is None and devices.is_accelerator():
            mesh = devices.mesh_of([jax.device_put(0).device])
        self.mesh, self._advance = mesh, advance
        self.real = np.arange(len(problem.items.statistics)) < int(problem.items.num_real)
        self.budgeted_items = int(self.real.sum())
        if mesh is None:
            self.problem = self._placed = jax.device_put(problem)
        else:
            self._placed = devices.placed(problem, mesh, devices.WHOLE)
            self.problem = jax.tree.map(lambda leaf: leaf.addressable_data(0), self._placed)

    @property
    def spans_processes(self) -> bool:
        return self.mesh is not None and self.mesh.is_multi_process

    def default_chains(self, num_replicas: int) -> int:
        """As many as run side by side, in a multiple of four, or of eight if they are many."""
        length = len(self.problem.items.statistics) * num_replicas
        if self.mesh is None:
            count = min(machine.num_cores(), MOST_THREADS, THREADED_ITEMS // length)
        else:
            count = self.mesh.size * self._idle_width(length, MOST_LANES // num_replicas)
        return max(FEWEST_CHAINS, count - count % (4 if count <= MOST_THREADS else 8))

    @staticmethod
    def _idle_width(length: int, most: int) -> int:
        width = min(most, BUSY_ITEMS // length) if devices.is_accelerator() else 1
        return 2 ** int(math.log2(max(width, 1)))

    def reserve(self, num_chains: int, num_replicas: int, capacity: int) -> None:
        """Size the batches to the memory, or refuse if even one chain at a time cannot fit."""
        each, length = num_replicas * chain_bytes(self.problem, capacity), len(self.real)
        job = f"A chain over {self.budgeted_items:,} items with {capacity:,} slots for clusters"
        advice = 'Spread the items with devices= and shard="items", or use fewer items or features.'
        advice = ("Lower heats. " if num_replicas > 1 else "") + advice
        stats = self.mesh.local_devices[0].memory_stats() if self.mesh else None
        if stats and "bytes_limit" in stats:
            free = stats["bytes_limit"] - stats["bytes_in_use"]
            if each > free:
                raise ValueError(
                    f"{job} would need about {each / 1e9:,.1f} GB on the device, but "
                    f"{free / 1e9:,.1f} GB is available. {advice}"
                )
        else:
            machine.require_memory(each, job, advice)
            free = machine.available_bytes()
        share = -(-num_chains // (self.mesh.size if self.mesh else 1))
        self._most_at_once = max(1, free // (2 * each))
        width = min(share, self._idle_width(length * num_replicas, self._most_at_once))
        self._width = int(Processes(self.mesh).joined(np.array([width])).min())

    def start(self, key: np.ndarray, moves: tuple[Move, ...], *arguments: Any) -> chains.Chain:
        """`chain.start`, whose last `arguments` these are."""
        return jax.device_get(chains.start(key, *self.problem, moves, *arguments))

    def advance(self, keys: np.ndarray, group: list[Walker], *counts: Any) -> runner.Advanced:
        """`runner.advance` for each chain, with these `counts` of sweeps and of thinning."""
        common = self._placed, *counts
        if self._advance is not None:
            return self._advance(keys, group, *common)
        if self.mesh is not None:
            return runner.batched(self.mesh, self._width, keys, group, *common)
        calls = [(key, chain, *common) for key, chain in zip(keys, group, strict=True)]
        return runner.threaded(calls, self._most_at_once)

    def without_blanks(self, values: np.ndarray, axis: int = -1) -> np.ndarray:
        return values if self.real.all() else values.compress(self.real, axis)

    def with_blanks(self, values: np.ndarray, axis: int = -1) -> np.ndarray:
        """Labels, which gain a -1 for each blank; or, along another axis, any item's values."""
        filled = values.take(np.maximum(self.real.cumsum() - 1, 0), axis)
        return np.where(self.real, filled, -1) if axis == -1 else filled
