"""Nobile and Fearnside's (2007) moves, which share out the items of two components afresh.

Their state has K labelled components, some empty. Ours is a partition, so each attempt first draws
K and a labelling from their conditional, and forgets both afterwards.
"""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import betaln, gammaln

from bayesclust_jax.arguments import as_number, check_count
from bayesclust_jax.families import Cluster, Items
from bayesclust_jax.gamma import log_gamma
from bayesclust_jax.mcmc import choices, shards
from bayesclust_jax.mcmc.moves.allocation import Pool, divide
from bayesclust_jax.mcmc.moves.base import Attempts
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.mcmc.target import Target, log_evidence, pick_try
from bayesclust_jax.partitions import FiniteMixture


class Pair(NamedTuple):
    """Two components. An empty one has the slot past the end."""

    slots: Array  # (2,)
    clusters: Cluster  # (2,)


class Proposal(NamedTuple):
    in_second: Array  # (item,) read only for members of the pair
    log_ratio: Array  # of the way back to the way there; -inf if there is nothing to propose


class _Reallocation(Attempts):
    """Subclasses say where the pair's members go."""

    updates = frozenset()
    static: ClassVar[tuple[str, ...]] = ("tries",)

    def __init__(self, attempts: int = 1, tries: int = 3) -> None:
        super().__init__(attempts)
        self.tries = check_count("tries", tries)

    def prepare(self, model: Model, items: Items) -> Self:
        if not isinstance(model.partition, FiniteMixture):
            raise ValueError(
                f"{type(self).__name__} moves items between the components of a FiniteMixture. "
                "For a DirichletProcess, use SplitMerge."
            )
        return self

    def _growth(self, uniform: Array, count: Array, limit: Array) -> Array:
        """How K is to change."""
        return jnp.zeros_like(count)

    @abstractmethod
    def _propose(
        self, key: Array, state: State, model: Model, target: Target, pair: Pair, counts: Array
    ) -> Proposal:
        """`counts` are K before and after."""

    def _attempt(
        self, key: Array, state: State, model: Model, target: Target
    ) -> tuple[State, Array]:
        partition: Any = model.partition
        key, proposal_key, parameter_key = jax.random.split(key, 3)
        uniforms, capacity = jax.random.uniform(key, (9,)), state.capacity
        count = partition.draw_counts(uniforms[0], state.num_clusters)["num_components"]
        counts = jnp.stack([count, count + self._growth(uniforms[1], count, partition.limit)])
        pair = _pair(uniforms[2:4], state, counts)
        in_second, log_ratio = self._propose(proposal_key, state, model, target, pair, counts)

        # An empty component takes the first free slot. If both are empty, no item moves.
        slots = jnp.where(pair.slots == capacity, state.free_slot, pair.slots)
        labels = jnp.where(pair.clusters.members.any(0), slots[in_second * 1], state.labels)
        moved = state.relabelled(labels.astype(state.labels.dtype), target.items)
        both = jax.tree.map(
            lambda old, new: jnp.concatenate([old, new]), pair.clusters, _clusters(moved, slots)
        )
        current = choices.take(state.retained, jnp.tile(slots, 2))
        exists = (jnp.arange(4) < 2) & (both.size > 0)
        proposals = target.tries(parameter_key, both, current, exists, self.tries)
        each = log_evidence(proposals[1]) + partition.log_size_weight(both.size)
        each = jnp.where(both.size > 0, each, 0.0)
        log_ratio += each[2:].sum() - each[:2].sum()
        log_ratio += partition.log_labelled_weight(counts[1], moved.num_clusters)
        log_ratio -= partition.log_labelled_weight(counts[0], state.num_clusters)
        accepted = (counts.max() > 1) & choices.accept(uniforms[4], log_ratio)

        picked = choices.take(pick_try(uniforms[5:], *proposals)[0], slice(2, 4))
        filled = jnp.where(both.size[2:] > 0, slots, capacity)
        moved = moved._replace(retained=choices.put(state.retained, filled, picked))
        overflow = shards.total((labels == capacity).sum()) > 0
        result = lax.cond(accepted & ~overflow, lambda: moved, lambda: state)
        return result._replace(overflow=state.overflow | overflow), accepted


def _clusters(state: State, slots: Array) -> Cluster:
    sizes, statistics = (
        values.at[slots].get(mode="fill", fill_value=0) for values in state.clusters[:2]
    )
    return Cluster(sizes, statistics, state.labels == slots[:, None])


def _pair(uniforms: Array, state: State, counts: Array) -> Pair:
    """Two different components, uniformly. When K grows, the second is the new one."""
    count = counts[0]
    first = (uniforms[0] * count).astype(int)
    second = (first + 1 + (uniforms[1] * (count - 1)).astype(int)) % count
    components = jnp.stack([first, jnp.where(counts[1] > count, count, second)])
    slots = (jnp.cumsum(state.sizes > 0) <= components[:, None]).sum(1)
    return Pair(slots, _clusters(state, slots))


def _coin_flips(key: Array, shape: Array, num_items: int) -> Array:
    """Flips of one coin, whose bias is drawn from Beta(shape, shape)."""
    bias_key, key = jax.random.split(key)
    bias = jax.nn.softmax(log_gamma(bias_key, jnp.stack([shape, shape])))[0]
    return jax.random.uniform(key, (num_items,)) < bias


def _split_sizes(pair: Pair, in_second: Array) -> Array:
    members = pair.clusters.members.any(0)
    return jnp.stack([members & ~in_second, members & in_second]).sum(1, dtype=float)


class M1(_Reallocation):
    """Share out the items of two components at random, as their prior on the weights would.

    Args:
        attempts: Proposals per sweep.
        tries: Proposals of each cluster's retained parameters, if the family has any.
    """

    name = "m1"

    def _propose(
        self, key: Array, state: State, model: Model, target: Target, pair: Pair, counts: Array
    ) -> Proposal:
        pull = model.partition.pull
        in_second = _coin_flips(key, pull(jnp.zeros(())), len(state.labels))
        before, after = pair.clusters.size, _split_sizes(pair, in_second)
        return Proposal(in_second, (gammaln(pull(before)) - gammaln(pull(after))).sum())


class M2(_Reallocation):
    """Move a random subset of one component's items to another; arguments as `M1`."""

    name = "m2"

    def _propose(
        self, key: Array, state: State, model: Model, target: Target, pair: Pair, counts: Array
    ) -> Proposal:
        uniforms = jax.random.uniform(key, (len(state.labels) + 1,))
        before, members = pair.clusters.size, pair.clusters.members
        ranks = jnp.where(members[0], uniforms[1:], 2.0)
        last = jnp.sort(ranks)[(uniforms[0] * before[0]).astype(int)]
        in_second = members[1] | (ranks <= last)
        after = _split_sizes(pair, in_second)
        log_ratio = jnp.log(before[0] / after[1]) + (gammaln(before + 1) - gammaln(after + 1)).sum()
        return Proposal(in_second, jnp.where(before[0] > 0, log_ratio, -jnp.inf))


class M3(_Reallocation):
    """Empty two components, and put each item back by its fit with those before it.

    Args:
        attempts, tries: As for `M1`.
        block: The most items put back at once. Large clusters want large blocks.
    """

    name = "m3"
    shardable = True
    static = ("tries", "block")

    def __init__(self, attempts: int = 1, tries: int = 3, block: int = 1) -> None:
        super().__init__(attempts, tries)
        self.block = check_count("block", block)

    def _propose(
        self, key: Array, state: State, model: Model, target: Target, pair: Pair, counts: Array
    ) -> Proposal:
        num_items, (sizes, statistics, members, _) = len(state.labels), pair.clusters
        uniforms = jax.random.uniform(shards.own(key), (num_items + 2,))
        order = choices.shuffled(uniforms[-2:], num_items)
        positions, count = choices.compacted(members.any(0)[order])
        others = order.at[positions].get(mode="fill", fill_value=num_items)
        whole, empty = Cluster(sizes.sum(), statistics.sum(0)), Cluster(0 * sizes, 0 * statistics)
        pool = Pool(whole, empty, others, count, pair.slots[1])
        both = lax.map(
            lambda replay: divide(
                uniforms[:-2], state, model, target.items, pool, replay, target.heat, self.block
            ),
            jnp.array([False, True]),
        )
        in_second = jnp.zeros(num_items, bool).at[others].set(both.in_second[0], mode="drop")
        return Proposal(in_second, both.log_probability[1] - both.log_probability[0])


class EjectAbsorb(_Reallocation):
    """Eject a random part of a component into a new one, or absorb one component into another.

    Args:
        attempts: Proposals per sweep.
        ejection_probability: The chance that an ejection leaves one of the two parts empty
            (BayesBinMix's `ejectionAlpha`).
        tries: Proposals of each cluster's retained parameters, if the family has any.
    """

    name = "eject_absorb"

    def __init__(
        self, attempts: int = 1, ejection_probability: float = 0.2, tries: int = 3
    ) -> None:
        super().__init__(attempts, tries)
        self.empty_chance = as_number("ejection_probability", ejection_probability, "a number")
        if not 0 < self.empty_chance < 1:
            raise ValueError(
                f"ejection_probability must lie between 0 and 1, not {ejection_probability!r}."
            )

    def _growth(self, uniform: Array, count: Array, limit: Array) -> Array:
        return jnp.where(uniform < _eject_chance(count, limit), 1, -1)

    def _shape(self, size: Array) -> Array:
        """The symmetric Beta under which a part is empty most nearly as often as was asked."""
        shapes = np.geomspace(1e-4, 2, 64)
        chances = 2 * jnp.exp(betaln(shapes, shapes + size) - betaln(shapes, shapes))
        return jnp.asarray(shapes)[jnp.abs(chances - self.empty_chance).argmin()]

    def _propose(
        self, key: Array, state: State, model: Model, target: Target, pair: Pair, counts: Array
    ) -> Proposal:
        limit, fewer, ejects = model.partition.max_clusters, counts.min(), counts[1] > counts[0]
        shape = self._shape(pair.clusters.size.sum())
        in_second = ejects & _coin_flips(key, shape, len(state.labels))
        parts = jnp.where(ejects, _split_sizes(pair, in_second), pair.clusters.size)
        log_ratio = jnp.log((1 - _eject_chance(fewer + 1, limit)) / _eject_chance(fewer, limit))
        log_ratio += betaln(shape, shape) - betaln(*(shape + parts))
        log_ratio = jnp.where(ejects, log_ratio, -log_ratio)
        return Proposal(in_second, jnp.where(limit > 1, log_ratio, -jnp.inf))


def _eject_chance(count: Array, limit: Array) -> Array:
    return jnp.where(count >= limit, 0.0, jnp.where(count == 1, 1.0, 0.5))
