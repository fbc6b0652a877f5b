"""A costly move, made in only some sweeps."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesclust_jax.families import Items
from bayesclust_jax.mcmc.moves.base import Info, Move
from bayesclust_jax.mcmc.state import Model, State


class Occasional(Move):
    """Makes a move by chance, which is small unless components are often empty in warm-up.

    Only such moves can fill them. The first sweeps all make it, and the move is not adapted.
    Its acceptance is NaN in the sweeps that it sits out.
    """

    def __init__(self, move: Move, chance: float) -> None:
        self.move, self.chance = move, np.float64(chance)
        self.vacancy = np.float64(1.0)  # the recent share of sweeps with an empty component

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.move.name

    @property
    def updates(self) -> frozenset[str]:  # type: ignore[override]
        return self.move.updates

    def adapt(self, info: Info, gain: Array) -> Self:
        vacancy = self.vacancy + 0.05 * (gain > 0) * (info.tuning - self.vacancy)
        return self._with(vacancy=vacancy)

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        coin_key, key = jax.random.split(key)
        state, info = lax.cond(
            jax.random.uniform(coin_key) < self.chance + 10 * self.vacancy,
            lambda: self.move(key, state, model, items, heat),
            lambda: (state, Info(jnp.full((), jnp.nan, float))),
        )
        return state, Info(info.acceptance, state.num_clusters < model.partition.max_clusters)
