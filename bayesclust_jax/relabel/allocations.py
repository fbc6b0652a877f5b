"""The ECR methods, which make each draw's allocations agree with a pivot's on the most items."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from .assignment import assign, cost_of
from .checks import (
    check_allocations,
    check_draw,
    check_same,
    check_stopping,
    in_shares,
    largest_label,
    real_array,
)
from .memberships import Memberships
from .permutations import Relabelling, identity


def ecr(z: ArrayLike, pivot: ArrayLike, num_components: int | None = None) -> Relabelling:
    """Papastamoulis and Iliopoulos' (2010) method for (draw, item) allocations counted from 0.

    `pivot` is an allocation of the items, or the number of a draw such as `best_draw` gives.
    Give `num_components` if the last component may be empty in every draw.

    Examples
    --------
    >>> ecr([[0, 0, 1, 2], [2, 2, 0, 1]], pivot=0).permutations
    array([[0, 1, 2],
           [2, 0, 1]])
    """
    z = real_array("z", z, "(draw, item)", 2)
    labels = (
        z[check_draw("pivot", np.asarray(pivot).item(), len(z))] if np.ndim(pivot) == 0 else pivot
    )
    labels = real_array("pivot", labels, "(item,)", 1)
    check_same("items", z=z.shape[1], pivot=len(labels))
    shown = largest_label("pivot", labels) + 1
    z, num_components = check_allocations(z, num_components, shown)
    if shown > num_components:
        raise ValueError(f"pivot has the label {shown - 1}, but the last is {num_components - 1}")
    permutations = assign(disagreement(z, labels, num_components))
    return Relabelling(permutations, shares(z, permutations), 1)


def ecr_iterative_1(
    z: ArrayLike,
    num_components: int | None = None,
    *,
    tolerance: float = 1e-6,
    max_rounds: int = 100,
) -> Relabelling:
    """ECR with no pivot given: each round's is every item's most frequent new label.

    From Rodríguez and Walker (2014). It stops as `stephens` does.
    """
    z, num_components = check_allocations(z, num_components)
    return _iterate(z, num_components, partial(shares, z), tolerance, max_rounds)


def ecr_iterative_2(
    z: ArrayLike, p: ArrayLike, *, tolerance: float = 1e-6, max_rounds: int = 100
) -> Relabelling:
    """As `ecr_iterative_1`, with each item's label of highest mean membership probability `p`."""
    memberships = Memberships.on_device(p)
    z, num_components = check_allocations(z, memberships.shape[2])
    check_same("(draw, item)", z=z.shape, p=memberships.shape[:2])
    return _iterate(
        z, num_components, lambda order: memberships.total(order) / len(z), tolerance, max_rounds
    )


def disagreement(z: np.ndarray, pivot: np.ndarray, num_components: int) -> np.ndarray:
    """The (draw, new, old) counts of the items of an old label that the pivot puts elsewhere."""
    pivot = pivot.astype(np.int32)
    counts = np.concatenate(
        in_shares(lambda some: np.asarray(_agreement(z[some], pivot, num_components)), z)
    )
    return np.einsum("tkl->tl", counts)[:, None] - counts


def shares(z: np.ndarray, permutations: np.ndarray) -> np.ndarray:
    """The (item, K) share of draws in which an item has each new label."""
    inverse = np.argsort(permutations, axis=1).astype(np.int32)
    return np.sum(in_shares(lambda some: np.asarray(_votes(z[some], inverse[some])), z), 0) / len(z)


def _iterate(
    z: np.ndarray,
    num_components: int,
    mean_under: Callable[[np.ndarray], np.ndarray],
    tolerance: float,
    max_rounds: int,
) -> Relabelling:
    check_stopping(tolerance, max_rounds)
    permutations = identity(len(z), num_components)
    mean = mean_under(permutations)
    rounds, cost, settled = 0, np.inf, False
    while rounds < max_rounds and not settled:
        previous, previous_cost = permutations, cost
        costs = disagreement(z, mean.argmax(axis=1), num_components)
        permutations = assign(costs, previous)
        mean, cost = mean_under(permutations), cost_of(costs, permutations).sum()
        settled = np.array_equal(permutations, previous) or abs(cost - previous_cost) <= tolerance
        rounds += 1
    return Relabelling(permutations, mean, rounds)


def _tally(counts: jax.Array, cells: jax.Array) -> jax.Array:
    return counts.at[cells].add(1, mode="promise_in_bounds", wrap_negative_indices=False)


@partial(jax.jit, static_argnums=2)
def _agreement(z: jax.Array, pivot: jax.Array, size: int) -> jax.Array:
    # A draw at a time is three times as fast on a CPU as one scatter over all of them.
    empty = jnp.zeros(size * size, jnp.int32)
    return jax.lax.map(lambda draw: _tally(empty, pivot * size + draw), z).reshape(-1, size, size)


@jax.jit
def _votes(z: jax.Array, inverse: jax.Array) -> jax.Array:
    num_items, size = z.shape[1], inverse.shape[1]
    offsets = jnp.arange(num_items, dtype=jnp.int32) * size

    def add(counts: jax.Array, draw: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        labels, renamed = draw
        return _tally(counts, offsets + renamed.at[labels].get(mode="promise_in_bounds")), None

    counts, _ = jax.lax.scan(add, jnp.zeros(num_items * size, jnp.int32), (z, inverse))
    return counts.reshape(num_items, size)
