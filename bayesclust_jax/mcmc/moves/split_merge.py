"""Regrouping the members of a few neighbouring clusters."""

import os
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.nn import logsumexp

from bayesclust_jax.families import Cluster, Family, Items
from bayesclust_jax.mcmc import choices
from bayesclust_jax.mcmc.moves.allocation import allocate
from bayesclust_jax.mcmc.moves.base import Info, Move, check_count
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.mcmc.target import Target, pick_try

POWER = float(os.environ.get("POWER", 3))


def _log_closeness(family: Family, sizes: Array, statistics: Array, first: Array) -> Array:
    """Log weight of each cluster as a partner for the `first`."""
    pool = Cluster(sizes[first], statistics[first])
    fit = jax.vmap(family.affinity, (None, 0, None))(
        pool.statistics / pool.size, Cluster(sizes, statistics), pool
    )
    partner = (sizes > 0) & (jnp.arange(len(sizes)) != first)
    return jnp.where(partner, -POWER * jnp.log1p(jnp.maximum(fit[first] - fit, 0.0)), -jnp.inf)


def _log_selection(closeness: Array, slots: Array, sizes: Array, num_clusters: Array) -> Array:
    """Log probability of picking these slots in order, and one anchor from each."""
    total = -jnp.log(num_clusters * jnp.maximum(sizes, 1.0).prod())
    for position in range(1, len(slots)):
        total += jnp.where(
            sizes[position] > 0, closeness[slots[position]] - logsumexp(closeness), 0
        )
        closeness = closeness.at[slots[position]].set(-jnp.inf)
    return total


class _Selection(NamedTuple):
    """The clusters to regroup. Arrays over groups are padded to the most that a proposal has."""

    slots: Array  # (group,) past the end where padded
    sizes: Array  # (group,)
    members: Array  # (item,) their members first, in random order
    anchors: Array  # (group,) the item that seeds each group
    log_probability: Array
    valid: Array


class SplitMerge(Move):
    """Replace a few clusters by a new grouping of their members, allocated one after another.

    Args:
        attempts: Proposals per sweep.
        regroupings: Pairs of cluster counts, each proposed in both directions. `(1, 2)` is the
            ordinary split and merge; `(2, 3)` also finds a cluster that straddles two others.
        particles: Allocations to choose among in each proposal.
        tries: Proposals of the retained parameters to choose among for each cluster.
        block: Members allocated at once. Large clusters need more than one.
    """

    name = "split_merge"
    updates = frozenset()
    static = ("regroupings", "particles", "tries", "block")

    def __init__(
        self,
        attempts: int = 20,
        regroupings: tuple[tuple[int, int], ...] = ((1, 2), (2, 3)),
        particles: int = 4,
        tries: int = 4,
        block: int = 1,
    ) -> None:
        self.attempts = np.asarray(check_count("attempts", attempts))
        self.regroupings = tuple((int(fewer), int(more)) for fewer, more in regroupings)
        if not regroupings or any(a < 1 or b - a not in (0, 1) for a, b in self.regroupings):
            raise ValueError(f"regroupings must be pairs (k, k) or (k, k + 1), not {regroupings}.")
        self.particles = check_count("particles", particles)
        self.tries = check_count("tries", tries)
        self.block = check_count("block", block)

    @property
    def _groups(self) -> int:
        return max(more for _, more in self.regroupings)

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        target = Target(model.family, items, state.shared, heat)

        def attempt(number: Array, progress: tuple[State, Array]) -> tuple[State, Array]:
            state, accepted = self._attempt(
                jax.random.fold_in(key, number), progress[0], model, target
            )
            return state, progress[1] + accepted

        state, accepted = lax.fori_loop(0, self.attempts, attempt, (state, jnp.zeros(())))
        return state, Info(accepted / self.attempts)

    def _select(self, uniforms: Array, state: State, family: Family, counts: Array) -> _Selection:
        """Pick a cluster, partners near it, and anchors; `counts` are of groups before and after."""
        groups, num_items = jnp.arange(self._groups), len(state.labels)
        slot_uniforms, anchor_uniforms = uniforms[2:].reshape(2, self._groups)
        picked = [choices.choose(slot_uniforms[0], jnp.where(state.sizes > 0, 0.0, -jnp.inf))]
        remaining = closeness = _log_closeness(family, state.sizes, state.statistics, picked[0])
        for uniform in slot_uniforms[1:]:
            picked.append(choices.choose(uniform, remaining))
            remaining = remaining.at[picked[-1]].set(-jnp.inf)
        used = groups < counts[0]
        slots = jnp.where(used, jnp.stack(picked), state.capacity)
        sizes = jnp.where(used, state.sizes[slots], 0.0)
        total = sizes.sum()

        order = choices.shuffled(uniforms[:2], num_items)
        inside = state.labels[order] == slots[:, None]
        ranks = jnp.cumsum(inside, axis=1, dtype=jnp.int32)
        position = jnp.where(inside.any(0), ranks.sum(0) - 1, num_items)
        members = jnp.zeros_like(order).at[position].set(order, mode="drop")
        # A group that does not exist yet takes its anchor from all the members.
        wanted = (anchor_uniforms * jnp.where(used, sizes, total)).astype(jnp.int32)
        anchors = jnp.where(used, order[(ranks <= wanted[:, None]).sum(1)], members[wanted])

        needed = groups < counts.max()
        clashes = (anchors[:, None] == anchors) & needed[:, None] & (groups[:, None] > groups)
        valid = (state.num_clusters >= counts[0]) & ~clashes.any()
        log_probability = _log_selection(closeness, slots, sizes, state.num_clusters)
        return _Selection(slots, sizes, members, anchors, log_probability, valid)

    def _attempt(
        self, key: Array, state: State, model: Model, target: Target
    ) -> tuple[State, Array]:
        family, partition = model
        size, num_items = self._groups, len(state.labels)
        key, allocation_key, parameter_key = jax.random.split(key, 3)
        uniforms = jax.random.uniform(key, (3 * size + 4,))
        directions = jnp.asarray([pair[::way] for pair in self.regroupings for way in (1, -1)])
        counts = directions[(uniforms[0] * len(directions)).astype(int)]
        old = self._select(uniforms[size + 2 :], state, family, counts)
        total, change = old.sizes.sum(), counts[1] - counts[0]

        current = jnp.argmax(state.labels[:, None] == old.slots, axis=1)
        pool = Cluster(total, (state.statistics[old.slots] * (old.sizes > 0)[:, None]).sum(0))
        groupings, groups, log_factors = allocate(
            allocation_key,
            model,
            state.item_statistics,
            old.members,
            jnp.where(old.valid, total, 0).astype(int),
            old.anchors,
            counts,
            current,
            pool,
            target.heat,
            self.particles,
            self.block,
        )
        involved = (state.labels[:, None] == old.slots).any(1)

        def new_groups() -> Array:
            placed = jnp.where(jnp.arange(num_items) < total, old.members, num_items)
            return current.at[placed].set(groups, mode="drop")

        masks = involved & (
            jnp.stack([current, new_groups()])[:, None] == jnp.arange(size)[:, None]
        )
        both = jax.tree.map(
            lambda leaf: leaf.reshape(2 * size, *leaf.shape[2:]), groupings._replace(members=masks)
        )
        retained = choices.take(state.retained, jnp.tile(old.slots, 2))
        keep = jnp.arange(2 * size) < counts[0]
        proposals, log_weights = target.tries(parameter_key, both, retained, keep, self.tries)
        evidence = logsumexp(log_weights, axis=1) - jnp.log(self.tries)
        evidence += partition.log_size_weight(both.size)
        log_sides = jnp.where(both.size > 0, evidence, 0.0).reshape(2, size).sum(1) + log_factors

        # The way back is picked among the untouched clusters and the new ones, appended to them.
        new = choices.take(groupings, 1)
        sizes = jnp.concatenate([state.sizes.at[old.slots].set(0, mode="drop"), new.size])
        statistics = jnp.concatenate([state.statistics, new.statistics])
        appended = state.capacity + jnp.arange(size)
        closeness = _log_closeness(family, sizes, statistics, appended[0])
        back = _log_selection(closeness, appended, new.size, state.num_clusters + change)
        fewer = state.num_clusters + jnp.minimum(change, 0)
        opening = partition.log_open(fewer, num_items, state.hyper) + jnp.log(total)
        log_ratio = log_sides[1] - log_sides[0] + back - old.log_probability
        log_ratio += jnp.where(change == 0, 0.0, change * opening)
        accepted = old.valid & choices.accept(uniforms[1], log_ratio)

        slots = jnp.where(jnp.arange(size) == counts[0], state.free_slot, old.slots)
        overflow = accepted & (change > 0) & (state.free_slot == state.capacity)

        def regrouped() -> State:
            tries = choices.take((proposals, log_weights), slice(size, None))
            picked, _ = pick_try(uniforms[2 : size + 2], *tries)
            filled = jnp.where(new.size > 0, slots, state.capacity)
            return state._replace(
                labels=jnp.where(involved, slots[new_groups()], state.labels).astype(jnp.int32),
                sizes=choices.put(state.sizes, slots, new.size),
                statistics=choices.put(state.statistics, slots, new.statistics),
                retained=choices.put(state.retained, filled, picked),
            )

        result = lax.cond(accepted & ~overflow, regrouped, lambda: state)
        return result._replace(overflow=state.overflow | overflow), accepted
