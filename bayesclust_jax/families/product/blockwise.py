"""A product's names, settings and data, block by block."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import xarray as xr

from bayesclust_jax import families as catalogue
from bayesclust_jax.arguments import check_names
from bayesclust_jax.data.joined import SEPARATOR, blocks_of, check_block_names, join, prefixed
from bayesclust_jax.families.base import Family, Items
from bayesclust_jax.families.product import reading
from bayesclust_jax.families.product.block import Block
from bayesclust_jax.families.product.items import Part, side_by_side


class Blockwise(Family):
    """The part of `Product` that runs outside compiled code."""

    static = ("layout",)
    unused = ("priors",)
    layout: tuple[tuple[Any, ...], ...]  # per block, its name and what `resolve` adds

    def __init__(self, /, **families: Family) -> None:
        if not families or not all(isinstance(family, Family) for family in families.values()):
            raise TypeError("Product takes families by name, as in Product(visits=MarkovChain()).")
        check_block_names(families)
        self.families, self.layout = families, tuple((name,) for name in families)
        self.priors = self._merged(lambda block: block.family.priors)

    @classmethod
    def alike(cls, family: Family, data: xr.Dataset) -> Self:
        """The same family for every block of the data, as for time courses under conditions."""
        return cls(**dict.fromkeys(blocks_of(reading.as_joined(data)), family))

    @property
    def blocks(self) -> list[Block]:
        return [Block(name, self.families[name], *rest) for name, *rest in self.layout]

    def _merged(self, of: Callable[[Block], dict[str, Any]]) -> dict[str, Any]:
        return {n: v for block in self.blocks for n, v in block.named(of(block)).items()}

    @property
    def settings(self) -> dict[str, Any]:
        return {b.name: [type(b.family).__name__, b.family.settings] for b in self.blocks}

    @property
    def described_priors(self) -> dict[str, str]:
        return self._merged(lambda block: block.family.described_priors)

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        known = catalogue.FAMILIES
        check_names(
            {kind: None for kind, _ in settings.values()}, known, "family that can be loaded"
        )
        return cls(
            **{name: known[kind].from_settings(own) for name, (kind, own) in settings.items()}
        )

    def replace(self, **changes: Any) -> Self:
        check_names(changes, self.priors, "prior")
        return type(self)(**{b.name: b.family.replace(**b.own(changes)) for b in self.blocks})

    def check(self, data: Any, like: xr.Dataset | None = None) -> xr.Dataset:
        return reading.checked({block.name: block.family for block in self.blocks}, data, like)

    def resolve(self, data: xr.Dataset) -> Self:
        families, layout, start, parts = {}, [], 0, blocks_of(data)
        for name, *_ in self.layout:
            own, index = parts[name]
            families[name] = family = self.families[name].resolve(own)
            width = reading.width(family, own)
            layout.append((name, start, width, len(index) < len(data["item"])))
            start += 1 + width
        product = self._with(families=families, layout=tuple(layout))
        return product._with(
            priors=product._merged(lambda block: block.family.priors),
            sketches=product._merged(lambda block: block.family.sketches),
        )

    def reduce(self, data: xr.Dataset) -> Items:
        return self._side_by_side(data, lambda family: family.reduce)

    def prepare(self, data: xr.Dataset) -> Items:
        return self._side_by_side(data, lambda family: family.prepare)

    def _side_by_side(self, data: xr.Dataset, reducer: Callable[[Family], Any]) -> Items:
        own = blocks_of(data)
        parts = {
            b.name: Part(reducer(b.family)(own[b.name].data), own[b.name].index, b.width)
            for b in self.blocks
        }
        return side_by_side(parts, data.sizes["item"])

    def report(self, parameters: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return self._merged(lambda block: block.family.report(block.own(parameters)))

    def dims(self, name: str) -> tuple[str, ...]:
        block, _, own = name.partition(SEPARATOR)
        return tuple(prefixed(block, dim) for dim in self.families[block].dims(own)) if own else ()

    def coords(self, data: xr.Dataset) -> dict[str, Any]:
        own = blocks_of(data)
        labels = self._merged(lambda block: block.family.coords(own[block.name].data))
        return {name: np.asarray(values) for name, values in labels.items()}

    def template(self, num_items: int, **design: Any) -> xr.Dataset:
        check_names(design, self.families, "block to give a mapping of design arguments")
        return join(
            **{b.name: b.family.template(num_items, **design.get(b.name, {})) for b in self.blocks}
        )

    def check_parameters(self, chosen: dict[str, np.ndarray]) -> None:
        for block in self.blocks:
            block.family.check_parameters(block.own(chosen))

    def simulate(
        self,
        rng: np.random.Generator,
        parameters: dict[str, np.ndarray],
        labels: np.ndarray,
        template: xr.Dataset,
    ) -> xr.Dataset:
        own = blocks_of(template)
        return join(**{
            b.name: b.family.simulate(rng, b.own(parameters), labels, own[b.name].data)
            for b in self.blocks
        })  # fmt: skip
