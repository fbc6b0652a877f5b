"""Splitting one cluster in two, and merging two into one."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.nn import logsumexp

from bayesclust_jax.arguments import check_count
from bayesclust_jax.families import Cluster, Family, Items
from bayesclust_jax.mcmc import choices
from bayesclust_jax.mcmc.moves.allocation import Pool, divide
from bayesclust_jax.mcmc.moves.base import Info, Move
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.mcmc.target import Target, pick_try


def _log_closeness(family: Family, sizes: Array, statistics: Array, first: Array | int) -> Array:
    """Log weight of each cluster as the partner of `first` in a merge."""
    own = Cluster(sizes[first], statistics[first])
    fit = jax.vmap(family.affinity, (None, 0, None))(
        own.statistics / own.size, Cluster(sizes, statistics), own
    )
    # A power of the shortfall, unlike its exponential, favours near clusters on any scale.
    closeness = -5 * jnp.log1p(jnp.maximum(fit[first] - fit, 0.0))
    return jnp.where((sizes > 0) & (jnp.arange(len(sizes)) != first), closeness, -jnp.inf)


def _log_chance(sizes: Array) -> Array:
    """Log probability of starting from each cluster: by size, but not so that giants take all."""
    weights = jnp.minimum(sizes, 32.0)
    return jnp.log(weights / weights.sum())


def _pool(uniforms: Array, state: State, slots: Array) -> Pool:
    """The members of two slots, or of one named twice, with a different anchor from each."""
    num_items, same = len(state.labels), slots[0] == slots[1]
    sizes = state.sizes[slots]
    wanted = (uniforms[:2] * (sizes - jnp.array([0, 1]) * same)).astype(jnp.int32)
    wanted = wanted.at[1].add(same & (wanted[1] >= wanted[0]))
    order = choices.shuffled(uniforms[2:], num_items)
    inside = state.labels[order] == slots[:, None]
    ranks = jnp.cumsum(inside, axis=1, dtype=jnp.int32)
    anchors = order[(ranks <= wanted[:, None]).sum(1)]

    other = inside.any(0) & (order != anchors[0]) & (order != anchors[1])
    earlier = ranks - (ranks > wanted[:, None])
    position = jnp.where(same, earlier.sum(0) - ranks[0], earlier.sum(0)) - 1
    others = jnp.full_like(order, num_items)
    others = others.at[jnp.where(other, position, num_items)].set(order, mode="drop")
    size = sizes[0] + ~same * sizes[1]
    statistics = state.statistics[slots[0]] + ~same * state.statistics[slots[1]]
    return Pool(Cluster(size, statistics), anchors, others, size.astype(int) - 2)


class SplitMerge(Move):
    """Sequentially allocated splits (Dahl 2003), and merges of clusters that are close.

    Args:
        attempts: Proposals per sweep.
        tries: Proposals of the retained parameters to choose among for each cluster.
        block: The most members allocated at once. Large clusters want large blocks.
    """

    name = "split_merge"
    updates = frozenset()
    static = ("tries", "block")

    def __init__(self, attempts: int = 20, tries: int = 3, block: int = 4) -> None:
        self.attempts = np.asarray(check_count("attempts", attempts))
        self.tries = check_count("tries", tries)
        self.block = check_count("block", block)

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        target = Target(model.family, items, state.shared, heat)

        def attempt(number: Array, progress: tuple[State, Array]) -> tuple[State, Array]:
            state, count = progress
            state, accepted = self._attempt(jax.random.fold_in(key, number), state, model, target)
            return state, count + accepted

        state, accepted = lax.fori_loop(0, self.attempts, attempt, (state, jnp.zeros(())))
        return state, Info(accepted / self.attempts)

    def _attempt(
        self, key: Array, state: State, model: Model, target: Target
    ) -> tuple[State, Array]:
        family, partition = model
        num_items, capacity = len(state.labels), state.capacity
        key, parameter_key = jax.random.split(key)
        uniforms = jax.random.uniform(key, (11 + num_items,))
        (coin, for_first, for_second, for_test), for_pool, for_tries, for_members = jnp.split(
            uniforms, [4, 8, 11]
        )
        split = coin < 0.5
        first = choices.choose(for_first, _log_chance(state.sizes))
        closeness = _log_closeness(family, state.sizes, state.statistics, first)
        second = jnp.where(split, first, choices.choose(for_second, closeness))
        feasible = jnp.where(split, state.sizes[first] > 1, state.num_clusters > 1)
        pool = _pool(for_pool, state, jnp.stack([first, second]))
        pool = pool._replace(num_others=pool.num_others * feasible)
        halves = divide(for_members, state, model, pool, ~split, target.heat, self.block)

        # The two halves, then the whole.
        whole = (state.labels == first) | (state.labels == second)
        seconds = jnp.arange(num_items) == pool.anchors[1]
        seconds = seconds.at[pool.others].set(halves.in_second, mode="drop")
        three = Cluster(
            jnp.append(halves.sizes, pool.cluster.size),
            jnp.vstack([halves.statistics, pool.cluster.statistics]),
            jnp.stack([whole & ~seconds, seconds, whole]),
        )
        current = choices.take(state.retained, jnp.stack([first, second, first]))
        exists = jnp.array([False, False, True]) == split
        proposals = target.tries(parameter_key, three, current, exists, self.tries)
        evidence = logsumexp(proposals[1], axis=1) - jnp.log(self.tries)
        evidence += partition.log_size_weight(three.size)

        # The merge is chosen among the untouched clusters and the halves, appended to them.
        sizes = jnp.append(state.sizes.at[jnp.stack([first, second])].set(0), halves.sizes)
        statistics = jnp.vstack([state.statistics, halves.statistics])
        log_partner = jax.nn.log_softmax(_log_closeness(family, sizes, statistics, capacity))[-1]
        fewer, size = state.num_clusters - ~split, pool.cluster.size
        log_choose_merge = _log_chance(sizes)[-2] + log_partner - jnp.log(halves.sizes.prod())
        log_choose_split = _log_chance(jnp.append(sizes[:-2], size))[-1]
        log_choose_split += halves.log_probability - jnp.log(size * (size - 1))
        log_ratio = evidence[0] + evidence[1] - evidence[2] + log_choose_merge - log_choose_split
        log_ratio += partition.log_open(fewer, num_items, state.hyper)
        accepted = feasible & choices.accept(for_test, jnp.where(split, log_ratio, -log_ratio))

        other = jnp.where(split, state.free_slot, second)
        overflow = accepted & (other == capacity)

        def changed() -> State:
            picked, _ = pick_try(for_tries, *proposals)
            slots, rows = jnp.stack([first, other]), jnp.where(split, jnp.arange(2), 2)
            filled = jnp.stack([True, split])
            labels = jnp.where(seconds, jnp.where(split, other, first), state.labels)
            return state._replace(
                labels=labels.astype(state.labels.dtype),
                sizes=choices.put(state.sizes, slots, three.size[rows] * filled),
                statistics=choices.put(
                    state.statistics, slots, three.statistics[rows] * filled[:, None]
                ),
                retained=choices.put(state.retained, slots, choices.take(picked, rows)),
            )

        result = lax.cond(accepted & ~overflow, changed, lambda: state)
        return result._replace(overflow=state.overflow | overflow), accepted
