"""Sums over rows that may be split among devices. Nothing else passes between those."""

from typing import Any

from jax import lax

from bayesclust_jax.runtime import Node


class Across(Node):
    """The devices along the `axis` of a `jax.shard_map`; without one, a single device."""

    static = ("axis",)

    def __init__(self, axis: str | None = None) -> None:
        self.axis = axis

    def sum(self, parts: Any) -> Any:
        return parts if self.axis is None else lax.psum(parts, self.axis)

    def mean(self, parts: Any) -> Any:
        """Completes a gradient taken through `sum`, in which each device's rows stand for all."""
        return parts if self.axis is None else lax.pmean(parts, self.axis)
