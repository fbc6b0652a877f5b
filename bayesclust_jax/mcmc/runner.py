"""Chains advanced side by side for one chunk of sweeps, in threads or in batches."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh

from bayesclust_jax import devices, machine
from bayesclust_jax.keys import light
from bayesclust_jax.mcmc import choices
from bayesclust_jax.mcmc.replicas import Walker
from bayesclust_jax.mcmc.state import Problem
from bayesclust_jax.priors import Values

MAX_CHUNK_DRAWS = 100

type Advanced = list[tuple[Walker, Values]]
type Advance = Callable[..., Advanced]


def chunk_length(problem: Problem, thinning: int = 1) -> int:
    """Sweeps between returns to Python: enough to hide their cost, few enough to show progress."""
    work = 16_000_000 if devices.is_accelerator() else 500_000
    most = min(MAX_CHUNK_DRAWS * thinning, 1000)
    return int(np.clip(work // len(problem.items.statistics), 1, most))


def advance(
    key: Array, chain: Walker, problem: Problem, num_sweeps: Array, thinning: Array, length: int
) -> tuple[Walker, Values]:
    """Sweep, and put every `thinning`-th draw after warm-up in a buffer of this `length`.

    Keys follow the sweep's number, so neither chunks nor thinning change the chain.
    """

    def read(key: Array, chain: Walker) -> Values:
        draw, stats = chain.read(key, problem)
        return draw | stats

    def step(_: Array, carry: tuple[Walker, Values, Array]) -> tuple[Walker, Values, Array]:
        chain, buffer, count = carry
        sweep_key, read_key = jax.random.split(jax.random.fold_in(light(key), chain.cold.sweeps))
        chain = chain.sweep(sweep_key, problem)
        since_warmup = chain.cold.sweeps - chain.cold.num_warmup
        kept = (since_warmup > 0) & (since_warmup % thinning == 0)
        draw = lax.cond(kept, read, lambda *_: blank, read_key, chain)
        return chain, choices.put(buffer, count, draw), count + kept

    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(read, light(key), chain))
    buffer = jax.tree.map(lambda leaf: jnp.zeros((length, *leaf.shape), leaf.dtype), blank)
    return lax.fori_loop(0, num_sweeps, step, (chain, buffer, jnp.zeros((), int)))[:2]


def _advance_batch(
    lanes: tuple[Array, Walker], problem: Problem, num_sweeps: Array, thinning: Array, length: int
) -> Any:
    def one(lane: tuple[Array, Walker]) -> Any:
        return advance(lane[0], lane[1], problem, num_sweeps, thinning, length)

    # Under `vmap` both sides of every branch are computed, which a lone chain can be spared.
    return lax.map(one, lanes) if len(lanes[0]) == 1 else jax.vmap(one)(lanes)


_on_cpu = jax.jit(advance, static_argnums=5, compiler_options=devices.CPU_OPTIONS)


@cache
def _on_mesh(mesh: Mesh, length: int) -> Callable[..., Any]:
    return devices.spread(partial(_advance_batch, length=length), mesh)


def stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def unstack(tree: Any) -> list[Any]:
    leaves, structure = jax.tree.flatten(tree)
    return [jax.tree.unflatten(structure, rows) for rows in zip(*leaves, strict=True)]


def threaded(calls: Sequence[tuple[Any, ...]], most: int | None = None) -> Advanced:
    """On a CPU this beats `vmap`, under which every chain's loops run as long as the longest."""
    # Compile here, once for each problem, where Ctrl-C can reach.
    for key, chain, problem, _, thinning in {id(call[2]): call for call in calls}.values():
        _on_cpu(key, chain, problem, np.int64(0), thinning, chunk_length(problem))
    return machine.in_threads(
        lambda call: jax.device_get(_on_cpu(*call, chunk_length(call[2]))), calls, most
    )


def batched(
    mesh: Mesh, width: int, keys: np.ndarray, group: list[Walker], *common: Any
) -> Advanced:
    """`width` chains at a time on each device. Copies fill a short batch, so one program serves."""
    call, size, results = _on_mesh(mesh, chunk_length(common[0])), width * mesh.size, []
    for first in range(0, len(group), size):
        index = np.arange(first, first + size) % len(group)
        results += unstack(call((keys[index], stack([group[n] for n in index])), *common))
    return results[: len(group)]
