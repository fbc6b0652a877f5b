"""The conjugate update of the partition prior's unknowns."""

from typing import Self

import jax.numpy as jnp
from jax import Array

from bayesclust_jax.families import Items
from bayesclust_jax.mcmc.moves.base import Info, Move
from bayesclust_jax.mcmc.state import Model, State


class ConcentrationGibbs(Move):
    """Draw the concentration given the number of clusters. It needs a Gamma prior."""

    name = "concentration_gibbs"
    updates = frozenset({"hyper"})
    shardable = True

    def prepare(self, model: Model, items: Items) -> Self:
        if not model.partition.conjugate:
            raise ValueError(
                "ConcentrationGibbs needs a Gamma prior on the concentration. "
                "Leave it out and the right update is chosen."
            )
        return self

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        hyper = model.partition.draw_hyper(key, state.num_clusters, state.num_items, state.hyper)
        return state._replace(hyper=hyper), Info(jnp.ones(()))
