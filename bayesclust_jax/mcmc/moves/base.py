"""The interface of a move."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesclust_jax.arguments import check_count
from bayesclust_jax.families import Items
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.mcmc.target import Target
from bayesclust_jax.runtime import Node


class Info(NamedTuple):
    """What a move reports."""

    acceptance: Array  # the share of proposals accepted; for a Gibbs move, of draws that moved
    tuning: Any = None  # whatever the move's own `adapt` needs


class Move(Node, ABC):
    """A pure function that leaves the heated posterior invariant. Its settings are its leaves."""

    name: ClassVar[str]
    updates: ClassVar[frozenset[str]]
    """Which kinds of unknown it explores in full, as `schedule` names them."""
    shardable: ClassVar[bool] = False
    """Whether it stays exact when the items are in shards, or followed by blanks."""

    def prepare(self, model: Model, items: Items) -> Self:
        """This move, checked against the model and with its starting step sizes."""
        return self

    def for_sweep(self, warming: Array) -> Self:
        """This move, told whether the coming sweep is part of warm-up."""
        return self

    def adapt(self, info: Info, gain: Array) -> Self:
        """This move, tuned by one warm-up step. A gain of zero must change nothing."""
        return self

    @abstractmethod
    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]: ...


class Attempts(Move):
    """A Metropolis proposal, made a number of times in each sweep."""

    def __init__(self, attempts: int) -> None:
        self.attempts = np.asarray(check_count("attempts", attempts))

    @abstractmethod
    def _attempt(
        self, key: Array, state: State, model: Model, target: Target
    ) -> tuple[State, Array]:
        """The next state, and whether the proposal was accepted."""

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
