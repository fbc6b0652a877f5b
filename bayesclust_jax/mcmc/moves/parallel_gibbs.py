"""All labels at once, for large data."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bayesclust_jax.arguments import check_count
from bayesclust_jax.blocks import by_blocks
from bayesclust_jax.families import Items
from bayesclust_jax.gamma import log_gamma
from bayesclust_jax.mcmc import choices, shards
from bayesclust_jax.mcmc.moves.base import Info, Move
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.mcmc.target import draw_parameters, possible, with_new_labels


class ParallelGibbs(Move):
    """Draw weights and parameters, then every label and latent independently.

    Items are ranked at random, each cluster's first member stays, and no item may join a cluster
    ahead of its first member. That keeps every cluster occupied, and the draw exact; other moves
    change the number of clusters.

    Args:
        repeats: Passes over the items per sweep.
    """

    name = "parallel_gibbs"
    updates = frozenset({"latents"})
    shardable = True
    static = ("repeats",)

    def __init__(self, repeats: int = 1) -> None:
        self.repeats = check_count("repeats", repeats)

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        def repeat(state: State, key: Array) -> tuple[State, Array]:
            return self._pass(key, state, model, items, heat)

        state, moved = jax.lax.scan(repeat, state, jax.random.split(key, self.repeats))
        return state, Info(moved.mean())

    def _pass(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Array]:
        parameter_key, weight_key, label_key, latent_key = jax.random.split(key, 4)
        length = len(state.labels)
        parameters = draw_parameters(parameter_key, state, model.family.complete_for_scoring, heat)
        pulls = model.partition.pull(jnp.maximum(state.sizes, 1.0))
        log_weights = log_gamma(weight_key, pulls)

        uniforms = jax.random.uniform(shards.own(label_key), (length + 2,))
        rank = choices.shuffled(uniforms[-2:], length) * shards.count() + shards.index()
        first = shards.least(jax.ops.segment_min(rank, state.labels, state.capacity))

        def draw(block: tuple[Any, ...]) -> Array:
            statistics, rows, labels, rank, uniform = block
            some = Items(statistics, rows, items.constants)
            scores = model.family.score_slots(some, parameters, state.shared, heat, state.sizes > 0)
            scores = jnp.where(rank[:, None] >= first, possible(scores + log_weights), -jnp.inf)
            stays = (rank == first[labels]) | (labels < 0) | ~jnp.isfinite(scores.max(1))
            return jnp.where(stays, labels, choices.choose(uniform, scores))

        labels = by_blocks(draw, (items.statistics, items.rows, state.labels, rank, uniforms[:-2]))
        moved = shards.total((labels != state.labels).sum(dtype=float)) / state.num_items
        return with_new_labels(latent_key, state, labels, model, items, parameters, heat), moved
