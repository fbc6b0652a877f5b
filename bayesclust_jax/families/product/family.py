"""The `Product` family: what samplers and EM ask of it, combined over its blocks."""

from collections.abc import Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.distributions import Distribution

from bayesclust_jax.families.base import Cluster, Items
from bayesclust_jax.families.product.block import Block
from bayesclust_jax.families.product.blockwise import Blockwise
from bayesclust_jax.families.sparse import Sparse
from bayesclust_jax.priors import Values


class Product(Blockwise):
    """Blocks of data that are independent given an individual's one label.

    The data come from `bc.data.join`, and an individual may lack some blocks. Priors and
    parameters are named `<block>__<name>`.

    Args:
        families: A family for each block, by the block's name.
    """

    def _keyed(self, key: Array) -> Iterator[tuple[Array, Block]]:
        return zip(jax.random.split(key, len(self.layout)), self.blocks, strict=True)

    @property
    def retained_priors(self) -> dict[str, Distribution]:
        return dict(sorted(self._merged(lambda block: block.family.retained_priors).items()))

    @property
    def shared_priors(self) -> dict[str, Distribution]:
        return dict(sorted(self._merged(lambda block: block.family.shared_priors).items()))

    @property
    def gradient_scales(self) -> dict[str, Any]:
        return self._merged(lambda block: block.family.gradient_scales)

    def log_retained_prior(self, retained: Values, shared: Values) -> Array:
        return _total(
            b.family.log_retained_prior(b.own(retained), b.own(shared)) for b in self.blocks
        )

    def draw_retained(self, key: Array, shared: Values, given: Values | None = None) -> Values:
        drawn: Values = {}
        for own_key, b in self._keyed(key):
            drawn |= b.named(b.family.draw_retained(own_key, b.own(shared), b.own(given or {})))
        return drawn

    def score_members(self, items: Items, retained: Values, shared: Values) -> Array:
        scored = (b for b in self.blocks if b.family.gradient_scales)
        return _total(b.score_members(items, retained, shared) for b in scored)

    def fit(self, cluster: Cluster, shared: Values, items: Items, heat: Array) -> Any:
        return {b.name: b.fit(cluster, shared, items, heat) for b in self.blocks}

    def log_marginal(
        self, cluster: Cluster, retained: Values, shared: Values, items: Items, heat: Array
    ) -> Array:
        return _total(b.log_marginal(cluster, retained, shared, items, heat) for b in self.blocks)

    def complete(
        self, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        return self._completed("complete", key, cluster, retained, shared, heat)

    def complete_for_scoring(
        self, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        return self._completed("complete_for_scoring", key, cluster, retained, shared, heat)

    def _completed(
        self, how: str, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        parameters: Values = {}
        for own_key, b in self._keyed(key):
            arguments = b.cluster(cluster), b.own(retained), b.own(shared), heat
            parameters |= b.named(getattr(b.family, how)(own_key, *arguments))
        return parameters

    def propose(
        self,
        key: Array,
        cluster: Cluster,
        shared: Values,
        heat: Array,
        current: Values,
        keep: Array,
    ) -> tuple[Values, Array]:
        parts = [b.propose(k, cluster, shared, heat, current, keep) for k, b in self._keyed(key)]
        return {n: v for part, _ in parts for n, v in part.items()}, _total(p[1] for p in parts)

    def affinity(self, statistics: Array, cluster: Cluster, pool: Cluster) -> Array:
        return _total(block.affinity(statistics, cluster, pool) for block in self.blocks)

    def score(self, items: Items, parameters: Values, shared: Values, heat: Array) -> Array:
        return _total(block.score(items, parameters, shared, heat) for block in self.blocks)

    def draw_statistics(
        self,
        key: Array,
        items: Items,
        labels: Array,
        parameters: Values,
        shared: Values,
        heat: Array,
    ) -> Array:
        statistics = jnp.asarray(items.statistics)
        for own_key, b in self._keyed(key):
            if b.name in items.latents:
                index, own = items.constants[b.name][1], (b.own(parameters), b.own(shared), heat)
                drawn = b.family.draw_statistics(own_key, b.items_with(items), labels[index], *own)
                statistics = statistics.at[index, b.columns].set(drawn)
        return statistics

    def linear(self, parameters: Values, num_statistics: int) -> tuple[Array, Array] | None:
        parts = [part for block in self.blocks if (part := block.linear(parameters)) is not None]
        return (jnp.concatenate(parts), jnp.zeros(())) if len(parts) == len(self.layout) else None

    def expected_statistics(self, items: Items, mass: Array, parameters: Values) -> Array:
        if isinstance(items.statistics, Sparse):  # and so without latents
            return super().expected_statistics(items, mass, parameters)
        parts = []
        for block in self.blocks:
            own = mass * block.has(items)
            sums = block.family.expected_statistics(
                block.all_items(items), own, block.own(parameters)
            )
            parts += [own.sum(1, keepdims=True), sums]
        return jnp.hstack(parts)

    def initial_parameters(self) -> Values:
        return self._merged(lambda block: block.family.initial_parameters())

    def maximize(self, cluster: Cluster, current: Values, with_prior: Array) -> Values:
        return self._merged(
            lambda b: b.family.maximize(b.cluster(cluster), b.own(current), with_prior)
        )

    def log_prior(self, parameters: Values) -> Array:
        return _total(block.family.log_prior(block.own(parameters)) for block in self.blocks)

    def smoothed(self) -> Self:
        return self._with(families={b.name: b.family.smoothed() for b in self.blocks})

    def check_mode(self) -> None:
        for block in self.blocks:
            block.family.check_mode()

    def is_degenerate(self, cluster: Cluster, parameters: Values) -> Array:
        each = (b.family.is_degenerate(b.cluster(cluster), b.own(parameters)) for b in self.blocks)
        return _total(each) > 0

    @property
    def num_parameters(self) -> int:
        return sum(block.family.num_parameters for block in self.blocks)


def _total(parts: Iterator[Array]) -> Array:
    return sum(parts, jnp.zeros(()))
