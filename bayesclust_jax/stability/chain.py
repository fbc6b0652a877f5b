"""The nearest-neighbour chain: about 3N short steps in sequence, which suits a CPU."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from bayesclust_jax.stability.formulas import Formula, Merges, ranks

CACHE_LINE = 16  # float32 values
CACHED_BYTES = 2**24  # of the largest matrix that stays in the cache
# Left alone, XLA splits a row's maximum into scalar windows, which takes 2.5 times as long.
CPU_OPTIONS: dict[str, str | int] = {
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
    "xla_cpu_prefer_vector_width": 512,
}
# For code that every core runs at once, which only loses by handing its steps to other threads.
ONE_CORE_OPTIONS = CPU_OPTIONS | {
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
    "xla_cpu_multi_thread_eigen": False,
}


class _Chain(NamedTuple):
    slots: Array  # each the nearest to the one before; slot 0 stays at the bottom
    tip: Array
    outside: Array  # live and not on the chain, so that rounding cannot close a cycle


class _State(NamedTuple):
    similarity: Array
    # The last union's row is written a step late; otherwise XLA copies the matrix at each merge.
    row: Array
    slot: Array
    sizes: Array
    made_at: Array
    chain: _Chain
    merges: Merges
    live: Array  # the slots not yet merged away come first
    place: Array  # of each in `live`


def width_for(count: int) -> int:
    """A column's cells evict each other from the cache unless rows are an odd number of lines."""
    return (-(-count // CACHE_LINE) | 1) * CACHE_LINE


def find_merges(similarity: Array, count: int, formula: Formula) -> Merges:
    width = width_for(count)
    similarity = jnp.pad(similarity, (0, width - len(similarity)))
    slots, zero = jnp.arange(width, dtype=jnp.int32), jnp.int32(0)
    blank = jnp.zeros_like(slots)

    def merge(step: Array, state: _State) -> _State:
        matrix = _with_last_union(state, count - step)
        chain = _extend(state.chain, matrix)
        top, below = _at(chain.slots, chain.tip), _at(chain.slots, chain.tip - 1)
        i, j = jnp.minimum(top, below), jnp.maximum(top, below)
        # XLA compiles a loop as one function only if the steps that read the matrix form a chain.
        between = lax.optimization_barrier(_at(_at(matrix, i), j))
        size_i, size_j = _at(state.sizes, i), _at(state.sizes, j)
        row = formula(_at(matrix, i), _at(matrix, j), between, size_i, size_j, state.sizes)
        level = jnp.minimum(between, jnp.minimum(_at(state.made_at, i), _at(state.made_at, j)))
        into, levels, steps = state.merges
        last, gap = _at(state.live, count - step - 1), _at(state.place, j)
        return _State(
            matrix,
            row,
            i,
            jnp.where(slots == i, size_i + size_j, state.sizes),
            _put(state.made_at, i, level),
            _Chain(chain.slots, jnp.maximum(chain.tip - 2, 0), _put(chain.outside, i, i > 0)),
            Merges(_put(into, j, i), _put(levels, j, level), _put(steps, j, step)),
            _put(state.live, gap, last),
            _put(state.place, last, gap),
        )

    never = jnp.full(width, jnp.inf, similarity.dtype)
    # A spare cell takes the last write of a chain that holds every cluster.
    chain = _Chain(jnp.zeros(width + 1, jnp.int32), zero, (slots > 0) & (slots < count))
    sizes = jnp.ones(width, similarity.dtype)
    start = _State(
        similarity,
        similarity[0],
        zero,
        sizes,
        never,
        chain,
        Merges(blank, never, blank),
        slots,
        slots,
    )
    merges = lax.fori_loop(zero, jnp.int32(count - 1), merge, start).merges
    return Merges(*(values[:count] for values in merges))


def _with_last_union(state: _State, num_live: Array) -> Array:
    matrix = _put(state.similarity, state.slot, state.row)
    if matrix.size * matrix.dtype.itemsize <= CACHED_BYTES:
        return _put(matrix, state.slot, state.row, axis=1)

    # Each cell of the column is now a trip to memory, which dead rows can do without.
    def put_cell(at: Array, matrix: Array) -> Array:
        other = _at(state.live, at)
        cell = _at(state.row, other)[None, None]
        return lax.dynamic_update_slice(
            matrix, cell, (other, state.slot), allow_negative_indices=False
        )

    return lax.fori_loop(jnp.int32(0), num_live, put_cell, matrix)


def _extend(chain: _Chain, similarity: Array) -> _Chain:
    """Push the tip's nearest cluster until the top two are each other's nearest."""
    slots = jnp.arange(len(similarity), dtype=jnp.int32)

    def push(carry: tuple[_Chain, Array]) -> tuple[_Chain, Array]:
        chain, _ = carry
        row = _at(similarity, _at(chain.slots, chain.tip))
        candidates = ranks(row, chain.outside)
        best = candidates.max()
        nearest = jnp.where(candidates == best, slots, len(slots)).min()
        previous = _at(chain.slots, jnp.maximum(chain.tip - 1, 0))
        goes_on = (chain.tip == 0) | (best > ranks(_at(row, previous)))
        outside = _put(chain.outside, nearest, _at(chain.outside, nearest) & ~goes_on)
        return _Chain(
            _put(chain.slots, chain.tip + 1, nearest), chain.tip + goes_on, outside
        ), goes_on

    return lax.while_loop(lambda carry: carry[1], push, (chain, jnp.bool(True)))[0]


def _at(values: Array, index: Array) -> Array:
    return lax.dynamic_index_in_dim(values, index, keepdims=False, allow_negative_indices=False)


def _put(values: Array, index: Array, new: Array, axis: int = 0) -> Array:
    return lax.dynamic_update_index_in_dim(values, new, index, axis, allow_negative_indices=False)
