"""Reciprocal rounds: all mutually nearest pairs merge at once, in few and wide steps for a GPU."""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from bayesclust_jax.stability.formulas import Formula, Merges, ranks

SMALLEST_STAGE = 32


class _State(NamedTuple):
    similarity: Array
    slots: Array  # of the rows, in increasing order
    sizes: Array  # 0 once merged away
    made_at: Array
    step: Array
    merges: Merges


def find_merges(similarity: Array, count: int, formula: Formula) -> Merges:
    similarity = similarity[:count, :count]
    slots, never = jnp.arange(count, dtype=jnp.int32), jnp.full(count, jnp.inf, similarity.dtype)
    merges = Merges(jnp.zeros_like(slots), never, jnp.zeros_like(slots))
    state = _State(similarity, slots, jnp.ones_like(never), never, jnp.int32(0), merges)
    while count > 1:
        count = count // 2 if count >= 2 * SMALLEST_STAGE else 1
        state = lax.while_loop(partial(_exceeds, count), partial(_merge_pairs, formula), state)
        state = _shrink(state, count)
    return state.merges


def _exceeds(count: int, state: _State) -> Array:
    return jnp.count_nonzero(state.sizes) > count


def _shrink(state: _State, count: int) -> _State:
    """Gather the live clusters into a smaller matrix."""
    rows = jnp.argsort(state.sizes == 0, stable=True)[:count]
    return state._replace(
        similarity=state.similarity[rows][:, rows],
        slots=state.slots[rows],
        sizes=state.sizes[rows],
        made_at=state.made_at[rows],
    )


def _merge_pairs(formula: Formula, state: _State) -> _State:
    similarity, slots, sizes, made_at, step, merges = state
    rows = jnp.arange(len(sizes), dtype=jnp.int32)
    partner = _nearest(similarity, sizes > 0)
    paired = partner[partner] == rows
    stays, goes = paired & (rows < partner), paired & (rows > partner)
    between = similarity[jnp.minimum(rows, partner), jnp.maximum(rows, partner)]
    new_sizes = jnp.where(stays, sizes + sizes[partner], jnp.where(goes, 0, sizes))
    for others in (sizes, new_sizes):
        own = between[:, None], sizes[:, None], sizes[partner, None]
        united = formula(similarity, similarity[partner], *own, others)
        similarity = jnp.where(stays[:, None], united, similarity).T

    level = jnp.minimum(between, jnp.minimum(made_at, made_at[partner]))
    ended = jnp.where(goes, slots, len(merges.into))
    news = zip(merges, (slots[partner], level, step), strict=True)
    merges = Merges(*(old.at[ended].set(new, mode="drop") for old, new in news))
    return _State(similarity, slots, new_sizes, jnp.where(stays, level, made_at), step + 1, merges)


def _nearest(similarity: Array, live: Array) -> Array:
    """Each live row's nearest live row. A dead row names itself."""
    rows = jnp.arange(len(live), dtype=jnp.int32)
    # Ties go by this symmetric key, under which a block of equal values pairs off in one round.
    key = rows[:, None] ^ rows
    candidates = ranks(similarity, live[:, None] & live & (key > 0))
    best = candidates.max(axis=1)
    nearest = jnp.where(candidates == best[:, None], key, 2 * len(rows)).min(axis=1) ^ rows
    # Rounding leaves the matrix a little asymmetric, so the closest pair is made to merge.
    closest = rows[best.argmax()]
    return nearest.at[nearest[closest]].set(closest)
