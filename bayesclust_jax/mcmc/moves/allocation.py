"""Dividing a pool of items between two groups, one item or one block after another."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesclust_jax.families import Cluster, Items
from bayesclust_jax.mcmc import shards
from bayesclust_jax.mcmc.state import Model, State


class Pool(NamedTuple):
    """The items of one or two clusters, some of which may already seed the two groups."""

    cluster: Cluster
    seeds: Cluster  # (2,) the groups before any of the others is placed
    others: Array  # (item,) this shard's other members first, in the order of allocation
    num_others: Array
    second: Array  # the slot whose members a replay sends to the second group


class Division(NamedTuple):
    """Two groups, and the log probability of having made them."""

    placed: Array
    sizes: Array  # (2,)
    statistics: Array  # (2, statistic)
    in_second: Array  # by position in `Pool.others`
    log_probability: Array


def divide(
    uniforms: Array,
    state: State,
    model: Model,
    items: Items,
    pool: Pool,
    replay: Array,
    heat: Array,
    block: int,
) -> Division:
    """Send each member to a group by its fit with those already placed there.

    With `replay`, members go where their labels say, which prices a move's way back. Each shard
    places a block of its own in every step.
    """
    others, uniforms = (jnp.pad(values, (0, block)) for values in (pool.others, uniforms))
    fits = jax.vmap(jax.vmap(model.family.affinity, (None, 0, None)), (0, None, None))

    def place(now: Division) -> Division:
        # Blocks grow with the groups, since the early members decide what each group is.
        length = jnp.minimum(1 + now.placed // 2, jnp.minimum(block, pool.num_others - now.placed))
        index, uniform = (
            lax.dynamic_slice_in_dim(v, now.placed, block) for v in (others, uniforms)
        )
        own, active = state.statistics_of(items, index), jnp.arange(block) < length
        weights = heat * fits(own, Cluster(now.sizes, now.statistics), pool.cluster)
        weights += jnp.log(model.partition.pull(now.sizes))
        log_odds = weights[:, 1] - weights[:, 0]
        with_second = state.labels[index] == pool.second
        second = jnp.where(replay, with_second, uniform < jax.nn.sigmoid(log_odds))
        joins = active[:, None] & (second[:, None] == jnp.arange(2))
        log_probability = jax.nn.log_sigmoid(jnp.where(second, log_odds, -log_odds))
        # A small product costs more to call than to write out.
        added = (joins[..., None] * own[:, None]).sum(0) if block < 16 else (1.0 * joins.T) @ own
        joined, added = shards.total((joins.sum(0, dtype=float), added))
        return Division(
            now.placed + length,
            now.sizes + joined,
            now.statistics + added,
            lax.dynamic_update_slice_in_dim(now.in_second, joins[:, 1], now.placed, 0),
            now.log_probability + jnp.where(active, log_probability, 0.0).sum(),
        )

    start = Division(
        jnp.zeros_like(pool.num_others),
        pool.seeds.size,
        pool.seeds.statistics,
        jnp.zeros(len(others), bool),
        jnp.zeros(()),
    )
    everyone = pool.seeds.size.sum() + shards.total(pool.num_others)
    done = lax.while_loop(lambda now: now.sizes.sum() < everyone, place, start)
    return done._replace(
        in_second=done.in_second[:-block], log_probability=shards.total(done.log_probability)
    )
