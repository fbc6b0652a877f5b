"""Splitting one cluster in two, and merging two into one."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesclust_jax.arguments import check_count
from bayesclust_jax.families import Cluster, Family, Items
from bayesclust_jax.mcmc import choices, shards
from bayesclust_jax.mcmc.moves.allocation import Pool, divide
from bayesclust_jax.mcmc.moves.base import Attempts
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.mcmc.target import Target, log_evidence, pick_try


def log_closeness(family: Family, sizes: Array, statistics: Array, first: Array | int) -> Array:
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


def _pool(uniforms: Array, state: State, items: Items, slots: Array) -> tuple[Pool, Array]:
    """The members of two slots, or of one named twice, and a different anchor from each.

    An anchor that another shard holds has an index past the end.
    """
    num_items, same = len(state.labels), slots[0] == slots[1]
    sizes = state.sizes[slots]
    wanted = (uniforms[:2] * (sizes - jnp.array([0, 1]) * same)).astype(jnp.int32)
    wanted = wanted.at[1].add(same & (wanted[1] >= wanted[0]))
    order = choices.shuffled(uniforms[2:], num_items)
    inside = state.labels[order] == slots[:, None]
    ranks = jnp.cumsum(inside, axis=1, dtype=jnp.int32)
    wanted -= shards.before(ranks[:, -1])
    mine = (wanted >= 0) & (wanted < ranks[:, -1])
    wanted = jnp.where(mine, wanted, num_items)
    anchors = jnp.where(mine, order[(ranks <= wanted[:, None]).sum(1)], num_items)

    other = inside.any(0) & (order != anchors[0]) & (order != anchors[1])
    earlier = ranks - (ranks > wanted[:, None])
    position = jnp.where(same, earlier.sum(0) - ranks[0], earlier.sum(0)) - 1
    others = jnp.full_like(order, num_items)
    others = others.at[jnp.where(other, position, num_items)].set(order, mode="drop")
    size = sizes[0] + ~same * sizes[1]
    statistics = state.statistics[slots[0]] + ~same * state.statistics[slots[1]]
    seeds = shards.announced(mine[:, None], state.statistics_of(items, anchors))
    count = (ranks[0, -1] + ~same * ranks[1, -1] - mine.sum()).astype(int)
    pool = Pool(Cluster(size, statistics), Cluster(jnp.ones(2), seeds), others, count, slots[1])
    return pool, anchors


def _log_split_ratio(
    state: State, model: Model, slots: Array, three: Cluster, evidence: Array
) -> Array:
    """A split's ratio but for its allocation, given the two halves and the whole."""
    family, partition = model
    # The merge is chosen among the untouched clusters and the halves, appended to them.
    sizes = jnp.append(state.sizes.at[slots].set(0), three.size[:2])
    statistics = jnp.vstack([state.statistics, three.statistics[:2]])
    log_partner = jax.nn.log_softmax(log_closeness(family, sizes, statistics, state.capacity))[-1]
    size, fewer = three.size[2], (sizes > 0).sum() - 1
    log_choose_merge = _log_chance(sizes)[-2] + log_partner - jnp.log(three.size[:2].prod())
    log_choose_split = _log_chance(jnp.append(sizes[:-2], size))[-1] - jnp.log(size * (size - 1))
    evidence += partition.log_size_weight(three.size)
    log_ratio = evidence[0] + evidence[1] - evidence[2] + log_choose_merge - log_choose_split
    return log_ratio + partition.log_open(fewer, state.num_items, state.hyper)


class SplitMerge(Attempts):
    """Sequentially allocated splits (Dahl 2003), and merges of clusters that are close.

    Args:
        attempts: Proposals per sweep.
        tries: Proposals of the retained parameters to choose among for each cluster.
        block: The most members allocated at once. Large clusters want large blocks.
    """

    name = "split_merge"
    updates = frozenset()
    shardable = True
    static = ("tries", "block")

    def __init__(self, attempts: int = 20, tries: int = 3, block: int = 4) -> None:
        super().__init__(attempts)
        self.tries = check_count("tries", tries)
        self.block = check_count("block", block)

    def _attempt(
        self, key: Array, state: State, model: Model, target: Target
    ) -> tuple[State, Array]:
        key, choice_key = jax.random.split(key)
        coin, for_first, for_second, for_test = jax.random.uniform(choice_key, (4,))
        split = coin < 0.5
        first = choices.choose(for_first, _log_chance(state.sizes))
        closeness = log_closeness(model.family, state.sizes, state.statistics, first)
        slots = jnp.stack([first, jnp.where(split, first, choices.choose(for_second, closeness))])
        hopeful = jnp.where(split, state.sizes[first] > 1, state.num_clusters > 1)
        if (limit := model.partition.max_clusters) is not None:
            hopeful &= ~split | (state.num_clusters < limit)
        if not state.retained:
            # Most merges would fail even if their way back were certain, so it is not priced.
            two = choices.take(state.clusters, slots)
            three = jax.tree.map(lambda leaf: jnp.stack([*leaf, leaf[0] + leaf[1]]), two)
            evidence = jax.vmap(target.log_marginal)(three, {})
            bound = -_log_split_ratio(state, model, slots, three, evidence)
            hopeful &= split | choices.accept(for_test, bound)
        return lax.cond(
            hopeful,
            lambda: self._decide(key, for_test, state, model, target, slots),
            lambda: (state, jnp.zeros((), bool)),
        )

    def _decide(
        self, key: Array, for_test: Array, state: State, model: Model, target: Target, slots: Array
    ) -> tuple[State, Array]:
        """Split a slot that is named twice, or merge two."""
        (first, second), num_items, items = slots, len(state.labels), target.items
        split = first == second
        key, member_key, parameter_key = jax.random.split(key, 3)
        for_pool, for_tries = jnp.split(jax.random.uniform(key, (7,)), [4])
        for_members = jax.random.uniform(shards.own(member_key), (num_items,))
        pool, anchors = _pool(for_pool, state, items, slots)
        halves = divide(for_members, state, model, items, pool, ~split, target.heat, self.block)

        # The two halves, then the whole.
        whole = (state.labels == first) | (state.labels == second)
        seconds = jnp.arange(num_items) == anchors[1]
        seconds = seconds.at[pool.others].set(halves.in_second, mode="drop")
        three = Cluster(
            jnp.append(halves.sizes, pool.cluster.size),
            jnp.vstack([halves.statistics, pool.cluster.statistics]),
            jnp.stack([whole & ~seconds, seconds, whole]),
        )
        current = choices.take(state.retained, jnp.stack([first, second, first]))
        exists = jnp.array([False, False, True]) == split
        proposals = target.tries(parameter_key, three, current, exists, self.tries)
        log_ratio = _log_split_ratio(state, model, slots, three, log_evidence(proposals[1]))
        log_ratio -= halves.log_probability
        accepted = choices.accept(for_test, jnp.where(split, log_ratio, -log_ratio))

        other = jnp.where(split, state.free_slot, second)
        overflow = accepted & (other == state.capacity)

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
