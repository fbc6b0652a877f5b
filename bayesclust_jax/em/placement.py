"""Where the rows are held and the runs advance: on one device, or over a mesh of them."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh

from bayesclust_jax.devices import AXIS, SPLIT, WHOLE, placed, spread
from bayesclust_jax.em import layouts, steps
from bayesclust_jax.em.across import Across
from bayesclust_jax.em.rows import Rows
from bayesclust_jax.em.steps import Objective, State
from bayesclust_jax.em.weights import Weights
from bayesclust_jax.families import Family

type Advanced = tuple[State, np.ndarray, np.ndarray]

_advance = jax.jit(steps.advance, compiler_options=steps.COMPILER_OPTIONS)


class OneDevice:
    """All the rows on JAX's default device. Threads spread batches of runs over the cores."""

    num_batches = 1  # that advance in one call

    def __init__(self, rows: Rows, block_length: int) -> None:
        self.rows, self.block_length = rows, block_length

    @cached_property
    def _held(self) -> Any:
        return self._put((self.rows.items, self.rows.covariates))

    @cached_property
    def _layout(self) -> layouts.Linear | layouts.Scored:
        if self.rows.linear:
            return self._put(layouts.linear(self.rows.matrix, self.block_length))
        return layouts.Scored(*self._held)

    def _put(self, tree: Any) -> Any:
        return jax.device_put(tree)

    def objective(self, family: Family, weights: Weights, with_prior: np.bool) -> Objective:
        """Placed as `advance` wants it."""
        return self._put(Objective(family, self._layout, weights, with_prior))

    def advance(self, objective: Objective, batches: list[State], *limits: Any) -> list[Advanced]:
        return [jax.tree.map(np.asarray, _advance(objective, own, *limits)) for own in batches]

    def memberships(self, family: Family, *run: Any) -> tuple[np.ndarray, np.ndarray]:
        """Of every row, under one run's parameters and coefficients."""
        return jax.device_get(steps.memberships(family, *self._held, *run))


class SplitRuns(OneDevice):
    """All the rows on every device, each of which takes a whole batch of runs."""

    def __init__(self, rows: Rows, block_length: int, mesh: Mesh) -> None:
        super().__init__(rows, block_length)
        self.mesh, self.num_batches = mesh, mesh.size

    def _put(self, tree: Any) -> Any:
        return placed(tree, self.mesh, WHOLE)

    def advance(self, objective: Objective, batches: list[State], *limits: Any) -> list[Advanced]:
        results = _spread(_advance_own, self.mesh)(stacked(batches), objective, *limits)
        return [_part(results, number) for number in range(len(batches))]

    def memberships(self, family: Family, *run: Any) -> tuple[np.ndarray, np.ndarray]:
        return jax.device_get(
            steps.memberships(family, self.rows.items, self.rows.covariates, *run)
        )


class SplitRows(SplitRuns):
    """A share of the rows on each device. In a step, only sums per component cross devices."""

    def __init__(self, rows: Rows, block_length: int, mesh: Mesh) -> None:
        super().__init__(rows, block_length, mesh)
        self.num_batches, self.num_rows = 1, rows.matrix.shape[0]
        length = -(-self.num_rows // mesh.size)
        if rows.linear:
            whole = layouts.linear(rows.matrix, block_length, mesh.size)
            shares = jax.tree.map(lambda v: v.reshape(mesh.size, -1, *v.shape[1:]), whole)
            length = int(np.prod(shares.blocks.shape[1:]))
        # Rows beyond the last repeat real ones, and count for nothing.
        self.places = np.arange(mesh.size * length).reshape(mesh.size, length) % self.num_rows
        self.shares = placed(shares if rows.linear else self._scored(), mesh, SPLIT)

    def _scored(self) -> layouts.Scored:
        items = stacked([self.rows.items.take(own) for own in self.places])
        return layouts.Scored(items, self.rows.covariates[self.places])

    def objective(self, family: Family, weights: Weights, with_prior: np.bool) -> Objective:
        counts = np.pad(weights.counts, (0, self.places.size - self.num_rows))
        covariates = None if weights.covariates is None else weights.covariates[self.places]
        split = placed((covariates, counts.reshape(self.places.shape)), self.mesh, SPLIT)
        family, with_prior, *rest = self._put((family, with_prior, weights.used, *weights[3:5]))
        own = Weights._make([*split, *rest, Across(AXIS)])
        return Objective(family, self.shares, own, with_prior)

    def advance(self, objective: Objective, batches: list[State], *limits: Any) -> list[Advanced]:
        together = _advance_together(self.mesh)
        return [jax.device_get(together(objective, *self._put((b, *limits)))) for b in batches]

    def memberships(self, family: Family, *run: Any) -> tuple[np.ndarray, np.ndarray]:
        results = _spread(_own_memberships, self.mesh)(self._scored(), family, *run)
        shares, densities = (np.concatenate(part)[: self.num_rows] for part in results)
        return shares, densities


def check_same_everywhere(mesh: Mesh, rows: Rows, told: Any) -> None:
    """Processes that differ would mix their data, or wait for each other for ever."""
    rng = np.random.default_rng(0)
    totals = rows.totals(np.bincount(rows.row_of, rng.random(len(rows.row_of)))[:, None])
    numbers = np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(told)], dtype=float)
    parts = totals.ravel(), numbers[np.isfinite(numbers)]
    signature = [np.log1p(np.abs(part)) @ rng.random(len(part)) for part in parts]
    found = _spread(_unchanged, mesh)(np.tile(signature, (mesh.size, 1)))
    if not np.allclose(found, found[0], rtol=1e-12, atol=0):
        raise ValueError("For EM, every process must pass the same data, model and arguments.")


_spread = cache(spread)  # a new one would compile again


def stacked(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.array(leaves), *trees)


def _part(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def _unchanged(rows: Array) -> Array:
    return rows


def _advance_own(batch: State, objective: Objective, *limits: Array) -> Any:
    return _part(steps.advance(objective, _part(batch, 0), *limits), None)


def _own_memberships(share: layouts.Scored, family: Family, *run: Any) -> Any:
    return _part(steps.memberships(family, *_part(share, 0), *run), None)


@cache
def _advance_together(mesh: Mesh) -> Callable[..., Any]:
    def advance(objective: Objective, *rest: Any) -> Any:
        family, layout, weights, with_prior = objective
        layout, covariates, counts = _part((layout, weights.covariates, weights.counts), 0)
        weights = weights._replace(covariates=covariates, counts=counts)
        return steps.advance(Objective(family, layout, weights, with_prior), *rest)

    whole: Any = WHOLE
    split: Any = SPLIT
    specs = Objective(whole, split, Weights(split, split, *[whole] * 4), whole), *[whole] * 3
    mapped = jax.shard_map(advance, mesh=mesh, in_specs=specs, out_specs=WHOLE, check_vma=False)
    return jax.jit(mapped, compiler_options=steps.COMPILER_OPTIONS)
