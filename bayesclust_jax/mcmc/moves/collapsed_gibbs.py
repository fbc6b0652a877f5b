"""Sequential label updates with collapsible parameters integrated out."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesclust_jax.arguments import check_count
from bayesclust_jax.families import Cluster, Items
from bayesclust_jax.mcmc import choices, shards
from bayesclust_jax.mcmc.moves.base import Info, Move
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.mcmc.target import UNHEATED, Target, possible
from bayesclust_jax.priors import Values

BLOCK = 48  # items whose births are proposed together


class _Progress(NamedTuple):
    state: State
    marginals: Array
    moved: Array


class CollapsedGibbs(Move):
    """Neal's (2000) algorithm 8, with new clusters proposed from the item's own data.

    Args:
        tries: Proposed new clusters per item.
        visits: If given, visit only about this many members of each cluster, so that a sweep of
            large data attends to the small clusters. The weights correct for that choice.
    """

    name = "collapsed_gibbs"
    updates = frozenset({"partition"})
    shardable = True
    static = ("tries", "visits")

    def __init__(self, tries: int = 2, visits: int | None = None) -> None:
        self.tries = check_count("tries", tries)
        self.visits = visits if visits is None else check_count("visits", visits)

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        target = Target(model.family, items, state.shared, heat, reads_members=False)
        num_items = len(state.labels)
        block = min(num_items, BLOCK)
        subset_key, key = jax.random.split(key)
        order, count, unvisited = self._subset(shards.own(subset_key), state)
        # Shards take turns. All of them follow the visits, and the owner keeps the labels.
        counts = shards.each(count)
        ends = jnp.cumsum(-(-counts // block))

        def visit_block(number: Array, progress: _Progress) -> _Progress:
            birth_key, choice_key = jax.random.split(jax.random.fold_in(key, number))
            owner = (ends[:-1] <= number).sum()
            mine, first = owner == shards.index(), block * (number - jnp.append(0, ends)[owner])
            index = order[jnp.minimum(first + jnp.arange(block), num_items - 1)]
            # Reading the labels inside the loop that writes them would copy them at every visit.
            own, homes = shards.announced(
                mine, (state.statistics_of(items, index), progress.state.labels[index])
            )
            index = jnp.where(mine, index, num_items)
            alone = Cluster(jnp.ones(block), own, index[:, None] == jnp.arange(num_items))
            unused = choices.take(state.retained, jnp.zeros(block, int))
            births, weights = target.tries(
                birth_key, alone, unused, jnp.zeros(block, bool), self.tries
            )
            if births:
                weights += jax.vmap(jax.vmap(target.member_score, (None, 0)))(index, births)
            inputs = index, own, homes, jax.random.uniform(choice_key, (block,)), births, weights

            def visit(position: Array, progress: _Progress) -> _Progress:
                return self._visit(
                    progress, model, target, unvisited, *choices.take(inputs, position)
                )

            return lax.fori_loop(0, jnp.minimum(block, counts[owner] - first), visit, progress)

        marginals = jax.vmap(target.log_marginal)(state.clusters, state.retained)
        start = _Progress(state, marginals, jnp.zeros(()))
        done = lax.fori_loop(0, ends[-1], visit_block, start)
        # Real numbers drift as they are added and taken away.
        state = done.state if items.are_counts else done.state.recounted(items)
        return state, Info(done.moved / jnp.maximum(counts.sum(), 1))

    def _subset(self, key: Array, state: State) -> tuple[Array, Array, Array]:
        """The items to visit, how many they are, and how many of each cluster are passed over."""
        num_items, real = len(state.labels), state.labels >= 0
        if self.visits is None:
            return jnp.arange(num_items), real.sum(), jnp.zeros(state.capacity)
        chance = self.visits / (self.visits + state.sizes)
        chosen = real & (jax.random.uniform(key, (num_items,)) < chance[state.labels])
        unvisited = jax.ops.segment_sum(1.0 - chosen, state.labels, state.capacity)
        return *choices.compacted(chosen), shards.total(unvisited)

    def _log_subset_gain(self, sizes: Array, unvisited: Array) -> Array:
        """How the probability of the chosen subset changes when a cluster gains a visited item."""
        if self.visits is None:
            return jnp.zeros_like(sizes)
        return (
            unvisited * jnp.log1p(1 / jnp.maximum(sizes, 1.0))
            - sizes * jnp.log1p(1 / (self.visits + sizes))
            - jnp.log(self.visits + sizes + 1)
        )

    def _visit(
        self,
        progress: _Progress,
        model: Model,
        target: Target,
        unvisited: Array,
        item: Array,
        own: Array,
        home: Array,
        uniform: Array,
        births: Values,
        birth_weights: Array,
    ) -> _Progress:
        state, marginals, moved = progress
        slots, is_item = jnp.arange(state.capacity), jnp.arange(len(state.labels)) == item

        # One evaluation scores the item's leaving home and its joining every other cluster.
        sign = jnp.where(slots == home, -1.0, 1.0)
        members = state.clusters.members ^ is_item
        toggled = Cluster(state.sizes + sign, state.statistics + sign[:, None] * own, members)
        after = jax.vmap(target.log_marginal)(toggled, state.retained)
        others = state.sizes - (slots == home)
        gains = sign * (after - marginals)
        if model.family.affinity_is_predictive and target.heat is UNHEATED:
            rest = Cluster(others, state.statistics - (slots == home)[:, None] * own)
            gains = jax.vmap(model.family.log_predictive, (None, 0))(own, rest)
        scores = jax.vmap(target.member_score, (None, 0), axis_size=len(slots))(
            item, state.retained
        )
        join = jnp.log(model.partition.pull(others)) + self._log_subset_gain(others, unvisited)
        weights = jnp.where(others > 0, join + gains + scores, -jnp.inf)

        alone = Cluster(jnp.ones(()), own, is_item)
        count, tries = (others > 0).sum(), len(birth_weights)
        opening = model.partition.log_open(count, state.num_items, state.hyper) - jnp.log(tries)
        opening += self._log_subset_gain(jnp.zeros(()), jnp.zeros(()))

        def own_weight() -> Array:
            current = choices.take(state.retained, home)
            _, log_proposal = model.family.propose(
                jax.random.key(0), alone, state.shared, target.heat, current, jnp.ones((), bool)
            )
            return marginals[home] + scores[home] + target.log_prior(current) - log_proposal

        # A lone item's present parameters take the place of its first try.
        was_alone = others[home] == 0
        first = birth_weights[0]
        if state.retained:
            first = lax.cond(was_alone, own_weight, lambda: birth_weights[0])
        weights = possible(jnp.concatenate([opening + birth_weights.at[0].set(first), weights]))
        choice = choices.choose(uniform, weights)
        born = choice < tries
        new = jnp.where(born, jnp.where(was_alone, home, state.free_slot), choice - tries)
        stays = jnp.where(born, was_alone & (choice == 0), new == home)
        stays |= ~jnp.isfinite(weights.max())  # only a start outside the support gets here
        overflow = ~stays & (new == state.capacity)

        def relocate() -> tuple[Values, Array]:
            retained = choices.take(births, choice)
            marginal = target.log_marginal(alone, retained)
            return choices.put(state.retained, new, retained), after.at[new].set(marginal)

        changes = ~stays & ~overflow
        retained, after = lax.cond(changes & born, relocate, lambda: (state.retained, after))
        new = jnp.where(changes, new, home).astype(home.dtype)
        touched = changes & ((slots == home) | (slots == new))
        step = (slots == new) * 1.0 - (slots == home)
        sizes = state.sizes + step
        state = state._replace(
            labels=state.labels.at[item].set(new, mode="drop"),
            sizes=sizes,
            statistics=(state.statistics + step[:, None] * own) * (sizes > 0)[:, None],
            retained=retained,
            overflow=state.overflow | overflow,
        )
        return _Progress(state, jnp.where(touched, after, marginals), moved + (new != home))
