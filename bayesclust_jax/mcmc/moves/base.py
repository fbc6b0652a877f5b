"""The interface of a move."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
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


def check_count(name: str, value: Any, least: int = 1) -> int:
    """A whole number, or a clear error."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
