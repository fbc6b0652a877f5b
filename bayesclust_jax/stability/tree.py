"""Agglomeration of a similarity matrix, and what is read from its tree.

All but `to_scipy` work under `jit` and `vmap`, in the precision of their input.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bayesclust_jax.arguments import check_names
from bayesclust_jax.stability import chain, rounds
from bayesclust_jax.stability.checks import check_scale, check_similarity, is_traced
from bayesclust_jax.stability.formulas import FORMULAS

ALGORITHMS = {"chain": chain.find_merges, "rounds": rounds.find_merges}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Tree:
    """N - 1 merges, most similar first. Each joins the clusters of two regions, their lowest."""

    first: Array
    second: Array
    levels: Array
    method: str = field(metadata={"static": True})

    @property
    def children(self) -> Array:
        """The two nodes of each merge. Regions are nodes 0 to N - 1; merge t makes node N + t."""
        return jnp.vectorize(_nodes, signature="(n),(n)->(n,c),(n,c)")(self.first, self.second)[0]


def choose_algorithm(method: str, algorithm: str | None) -> str:
    """Single linkage can need N rounds, so it takes the chain on any device."""
    if algorithm is None:
        return "chain" if jax.default_backend() == "cpu" or method == "single" else "rounds"
    check_names({algorithm: None}, ALGORITHMS, "algorithm")
    return algorithm


def agglomerate(similarity: Any, method: str = "ward", *, algorithm: str | None = None) -> Tree:
    """Merge the most similar clusters until one is left. The diagonal is ignored.

    `method` is "ward", "average", "single" or "complete". `algorithm` is "chain" or "rounds",
    by default whichever suits the device; they differ only in how they break ties.
    """
    check_names({method: None}, FORMULAS, "method")
    matrix = similarity if is_traced(similarity) else np.asarray(similarity)
    check_similarity(matrix)
    return tree_of(matrix, len(matrix), method, choose_algorithm(method, algorithm))


@partial(jax.jit, static_argnums=(1, 2, 3))
def tree_of(similarity: Array, count: int, method: str, algorithm: str) -> Tree:
    """Of the first `count` regions. The chain copies a matrix unless it has `chain.width_for`."""
    similarity = similarity.astype(jnp.promote_types(similarity.dtype, jnp.float32))
    merges = ALGORITHMS[algorithm](similarity, count, FORMULAS[method])
    into, level, step = (values[1:] for values in merges)
    ended = jnp.arange(1, count, dtype=jnp.int32)
    negated, _, first, second = lax.sort((-level, step, into, ended), num_keys=2)
    return Tree(first, second, -negated, method)


def cut(tree: Tree, num_clusters: ArrayLike | list[int]) -> Array:
    """Each region's cluster, numbered by increasing node. Several sizes give a row each."""
    if not any(map(is_traced, jax.tree.leaves(num_clusters))):
        for size in np.ravel(num_clusters):
            check_scale("num_clusters", size.item(), len(tree.first) + 1, least=1)
    return _cut(tree, jnp.asarray(num_clusters))


@jax.jit
def _cut(tree: Tree, num_clusters: Array) -> Array:
    count = len(tree.first) + 1
    regions = jnp.arange(count, dtype=jnp.int32)

    def numbered(size: Array) -> Array:
        made = jnp.where(regions[:-1] < count - size, count + regions[:-1], 0)
        nodes = regions.at[tree.first].max(made)[lowest_members(tree, size)]
        used = jnp.zeros(2 * count, jnp.int32).at[nodes].set(1)
        return jnp.cumsum(used, dtype=jnp.int32)[nodes] - 1

    return jnp.vectorize(numbered, signature="()->(n)")(num_clusters)


def lowest_members(tree: Tree, num_clusters: Array) -> Array:
    """For each region, the lowest region of its cluster at this cut."""
    count = len(tree.first) + 1
    regions = jnp.arange(count, dtype=jnp.int32)
    applied = regions[:-1] < count - num_clusters
    parents = regions.at[tree.second].set(jnp.where(applied, tree.first, tree.second))
    return lax.fori_loop(
        0, count.bit_length(), lambda _, up: up.at[up].get(mode="promise_in_bounds"), parents
    )


@jax.jit
def leaf_order(tree: Tree) -> Array:
    """The regions in depth-first order, which keeps every cluster of every cut together."""

    def place(positions: Array, merge: tuple[Array, ...]) -> tuple[Array, None]:
        first, second, sizes = merge
        return positions.at[second].set(positions[first] + sizes[0]), None

    merges = tree.first, tree.second, _nodes(tree.first, tree.second)[1]
    positions, _ = lax.scan(place, jnp.zeros(len(tree.first) + 1, jnp.int32), merges, reverse=True)
    return jnp.argsort(positions)


@jax.jit
def _nodes(first: Array, second: Array) -> tuple[Array, Array]:
    """The node numbers and sizes of each merge's two children."""
    count = len(first) + 1
    regions = jnp.arange(count, dtype=jnp.int32)

    def merge(carry: tuple[Array, Array], step: tuple[Array, Array]) -> tuple[Any, Any]:
        (nodes, sizes), (pair, node) = carry, step
        after = nodes.at[pair[0]].set(node), sizes.at[pair[0]].add(sizes[pair[1]])
        return after, (nodes[pair], sizes[pair])

    steps = jnp.stack([first, second], axis=1), count + regions[:-1]
    return lax.scan(merge, (regions, jnp.ones_like(regions)), steps)[1]


def adjacency(partition: ArrayLike) -> Array:
    """Whether each two regions share a cluster. A negative label is in no cluster."""
    labels = jnp.asarray(partition)
    return (labels[..., :, None] == labels[..., None, :]) & (labels[..., None] >= 0)


def to_scipy(tree: Tree, ceiling: float | None = None) -> np.ndarray:
    """SciPy's linkage matrix for the distances `ceiling` - S, or for Ward their square roots.

    `ceiling` is by default 1, or the largest similarity if that is greater.
    """
    levels = np.asarray(tree.levels, float)
    ceiling = max(1.0, levels[0]) if ceiling is None else ceiling
    if ceiling < levels[0]:
        raise ValueError(f"ceiling must be at least the largest similarity, {levels[0]:g}.")
    children, sizes = map(np.asarray, _nodes(tree.first, tree.second))
    heights = np.sqrt(ceiling - levels) if tree.method == "ward" else ceiling - levels
    return np.column_stack([np.sort(children, axis=1), heights, sizes.sum(axis=1)])
