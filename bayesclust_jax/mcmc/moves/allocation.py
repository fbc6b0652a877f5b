"""Sequential allocation of a pool of items to groups seeded by anchors."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn import logsumexp

from bayesclust_jax.families import Cluster
from bayesclust_jax.mcmc import choices
from bayesclust_jax.mcmc.state import Model


class _Particles(NamedTuple):
    """Axes are (group, particle): first the old side's particles, then the new side's."""

    placed: Array
    sizes: Array
    statistics: Array
    groups: Array  # (member, particle)
    log_target: Array
    log_weight: Array


def allocate(
    key: Array,
    model: Model,
    statistics: Array,
    members: Array,
    total: Array,
    anchors: Array,
    counts: Array,
    current: Array,
    pool: Cluster,
    heat: Array,
    particles: int,
    block: int,
) -> tuple[Cluster, Array, Array]:
    size, width = len(anchors), 2 * particles
    seeded = jnp.arange(size)[:, None] < jnp.repeat(counts, particles)
    group_index = jnp.arange(size)[:, None]
    replayed = jnp.arange(width) == 0
    padded = jnp.concatenate([members, jnp.zeros(block, members.dtype)])

    def fit(item: Array, sizes: Array, sums: Array) -> Array:
        flat = Cluster(sizes.ravel(), sums.reshape(size * width, -1))
        return jax.vmap(model.family.affinity, (None, 0, None))(item, flat, pool).reshape(
            sizes.shape
        )

    def place(now: _Particles) -> _Particles:
        # Blocks grow with the groups, since early members decide what each group is.
        length = jnp.minimum(1 + now.placed // 2, jnp.minimum(block, total - now.placed))
        items = lax.dynamic_slice_in_dim(padded, now.placed, block)
        own = statistics[items]
        logits = heat * jax.vmap(fit, (0, None, None))(own, now.sizes, now.statistics)
        logits = jnp.where(seeded, logits + jnp.log(model.partition.pull(now.sizes)), -jnp.inf)
        top = logits.max(1)
        weights = jnp.exp(logits - top[:, None])
        normaliser = weights.sum(1)
        threshold = (
            jax.random.uniform(jax.random.fold_in(key, now.placed), (block, width)) * normaliser
        )
        drawn = sum(weights[:, : group + 1].sum(1) <= threshold for group in range(size - 1))
        drawn = jnp.where(replayed, current[items][:, None], drawn)

        is_anchor = seeded & (items[:, None] == anchors)[..., None]
        free = (jnp.arange(block) < length)[:, None] & ~is_anchor.any(1)
        joins = free[:, None] & (drawn[:, None] == group_index)
        groups = jnp.where(free, drawn, (is_anchor * group_index).sum(1)).astype(jnp.int8)
        return _Particles(
            now.placed + length,
            now.sizes + joins.sum(0),
            now.statistics + (joins[..., None] * own[:, None, None]).sum(0),
            lax.dynamic_update_slice_in_dim(now.groups, groups, now.placed, 0),
            now.log_target + jnp.where(joins, logits, 0.0).sum((0, 1)),
            now.log_weight + jnp.where(free, top + jnp.log(normaliser), 0.0).sum(0),
        )

    start = _Particles(
        jnp.zeros((), total.dtype),
        seeded * 1.0,
        seeded[..., None] * statistics[anchors][:, None],
        jnp.zeros((len(padded), width), jnp.int8),
        jnp.zeros(width),
        jnp.zeros(width),
    )
    done = lax.while_loop(lambda now: now.placed < total, place, start)
    log_weights = done.log_weight.reshape(2, particles)
    uniform = jax.random.uniform(jax.random.fold_in(key, total))
    picked = jnp.stack([0, particles + choices.choose(uniform, log_weights[1])])
    groupings = Cluster(done.sizes[:, picked].T, done.statistics[:, picked].swapaxes(0, 1))
    log_factors = logsumexp(log_weights, axis=1) - done.log_target[picked]
    return groupings, done.groups[: len(members), picked[1]].astype(int), log_factors
