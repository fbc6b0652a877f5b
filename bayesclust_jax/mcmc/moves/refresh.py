"""Independence updates of the retained parameters."""

import jax
import jax.numpy as jnp
from jax import Array

from bayesclust_jax.arguments import check_count
from bayesclust_jax.families import Items
from bayesclust_jax.mcmc import choices
from bayesclust_jax.mcmc.moves.base import Info, Move
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.mcmc.target import Target, pick_try


class Refresh(Move):
    """Choose by importance weight among each cluster's parameters and proposals from its data.

    Args:
        tries: Candidates per cluster, the current parameters included.
    """

    name = "refresh"
    updates = frozenset()
    shardable = True
    static = ("tries",)

    def __init__(self, tries: int = 4) -> None:
        self.tries = check_count("tries", tries, least=2)

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        proposal_key, choice_key = jax.random.split(key)
        target = Target(model.family, items, state.shared, heat)
        keep = jnp.ones(state.capacity, bool)
        tries = target.tries(proposal_key, state.clusters, state.retained, keep, self.tries)
        picked, index = pick_try(jax.random.uniform(choice_key, (state.capacity,)), *tries)
        moved = (state.sizes > 0) & (index > 0)
        state = state._replace(retained=choices.select(moved, picked, state.retained))
        return state, Info(moved.sum(dtype=float) / state.num_clusters)
