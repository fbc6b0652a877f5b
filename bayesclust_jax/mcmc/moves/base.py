"""The interface of a move."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

from jax import Array

from bayesclust_jax.families import Items
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.runtime import Node


class Info(NamedTuple):
    """What a move reports."""

    acceptance: Array  # the share of proposals accepted; for a Gibbs move, of draws that moved
    tuning: Any = None  # whatever the move's own `adapt` needs


class Move(Node, ABC):
    """A pure function that leaves the heated posterior invariant. Its settings are its leaves."""

    name: ClassVar[str]
    updates: ClassVar[frozenset[str]]
    """Which of "partition", "retained", "shared", "hyper" and "latents" it explores in full."""

    def prepare(self, model: Model) -> Self:
        """This move, checked against the model and with its starting step sizes."""
        return self

    def adapt(self, info: Info, gain: Array) -> Self:
        """This move, tuned by one warm-up step. A gain of zero must change nothing."""
        return self

    @abstractmethod
    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]: ...
