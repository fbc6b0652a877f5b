"""From a family and its items to the best mixture of K components."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from bayesclust_jax.em import effort, search, steps
from bayesclust_jax.em.rows import Rows
from bayesclust_jax.em.runs import Run, Runner
from bayesclust_jax.em.weights import Weights
from bayesclust_jax.families import Family, Items
from bayesclust_jax.runtime import full_precision

SAMPLE_SIZE, SAMPLE_PER_COMPONENT = 20_000, 200  # items to search on, if there are twice as many
MIN_PRODUCTS_ALONE = 2_000_000  # from which the best run ends alone, though that compiles again
WITHIN_REACH = 2e-3  # per item: a run further behind the best is not finished
POOLED_SHARE = 1e-3  # of all items, added to a sample's clusters so that none has a zero


class Settings(NamedTuple):
    """How to optimize."""

    with_prior: bool
    weight_concentration: float
    num_starts: int | None
    max_steps: int
    tolerance: float  # per item
    seed: int
    mesh: Mesh | None = None


class Solution(NamedTuple):
    """The best run for one K, in NumPy."""

    parameters: dict[str, np.ndarray]  # (component, ...)
    coefficients: np.ndarray  # (component, covariate)
    membership: np.ndarray  # (item, component)
    log_densities: np.ndarray  # (item,), also of those left out
    trace: np.ndarray
    converged: bool
    degenerate: bool
    num_starts: int
    num_steps: int  # over all runs
    num_searched: int  # items


class Optimizer:
    """Holds the data, so that any K up to `capacity` and any subset share compiled code."""

    def __init__(
        self,
        family: Family,
        items: Items,
        covariates: np.ndarray,
        capacity: int,
        settings: Settings,
    ) -> None:
        self.settings, self.capacity, self.num_items = settings, capacity, len(covariates)
        size = max(SAMPLE_SIZE, SAMPLE_PER_COMPONENT * capacity)
        with full_precision():
            self.family, self.smoothed = jax.device_put((family, family.smoothed()))
            zeros = np.zeros(items.statistics.shape[1])
            blank, linear = jax.device_get(steps.blank_parameters(self.family, zeros))
            self.blank = {name: np.stack([value] * capacity) for name, value in blank.items()}
            linear = bool(linear) and items.latents is None
            self.all = self.sample = Rows(items, covariates, linear, slice(None))
            if self.all.matrix.shape[0] > 2 * size:
                rng = np.random.default_rng(settings.seed)
                chosen = np.sort(rng.choice(self.num_items, size, replace=False))
                self.sample = Rows(items, covariates, linear, chosen)
        self.num_starts = settings.num_starts or effort.num_starts(self.sample.matrix, capacity)
        self.batch_size = effort.batch_size(self.num_starts, self.sample.matrix, capacity, linear)

    def solve(
        self,
        num_components: int,
        included: np.ndarray | None = None,
        smaller: Solution | None = None,
    ) -> Solution:
        """Search on the items in a mask, with help from a solution for a lower K."""
        rng = np.random.default_rng([self.settings.seed, num_components])
        with self._runner(self.sample, num_components, included, self.batch_size) as runner:
            known = None
            if smaller is not None:
                known = np.empty((len(runner.counts), smaller.membership.shape[1]))
                known[self.sample.row_of] = smaller.membership[self.sample.chosen]
            runs = search.search(runner, rng, self.num_starts, known)
            if self.sample is self.all and self._products < MIN_PRODUCTS_ALONE:
                return self._finish(runner, runs, self.num_starts, runner)
        with self._runner(self.all, num_components, included, 1) as whole:
            whole.tally = runner.tally
            best = runs[0] if self.sample is self.all else self._scaled_up(runs[0], runner, whole)
            return self._finish(whole, [best], self.num_starts, runner)

    @property
    def _products(self) -> int:
        """Multiplications in one step of one run on all items."""
        return self.all.matrix.size * self.capacity

    def _scaled_up(self, run: Run, sampled: Runner, whole: Runner) -> Run:
        """A start on all items, from a run on a sample."""
        count, found = whole.num_components, run.state
        totals = found.totals[:count] * (whole.counts.sum() / sampled.counts.sum())
        totals += self.all.totals(whole.counts[:, None]) * (POOLED_SHARE / count)
        (start,) = whole.from_totals(totals[None])
        state = start.state._replace(parameters=found.parameters, coefficients=found.coefficients)
        return start._replace(state=state)

    def climb(self, membership: np.ndarray) -> Solution:
        """One run from an (item, component) membership."""
        with self._runner(self.all, membership.shape[1], None, 1) as runner:
            mass = np.stack([np.bincount(self.all.row_of, own) for own in membership.T], axis=1)
            return self._finish(runner, runner.from_totals(self.all.totals(mass)[None]), 1, runner)

    @contextmanager
    def _runner(
        self, rows: Rows, num_components: int, included: np.ndarray | None, batch_size: int
    ) -> Iterator[Runner]:
        counts = rows.counts(np.ones(self.num_items) if included is None else included)
        with_prior = self.settings.with_prior
        with full_precision():
            weights = Weights(
                rows.covariates if rows.covariates.shape[1] > 1 else None,
                counts,
                np.arange(self.capacity) < num_components,
                np.float64(with_prior * (self.settings.weight_concentration - 1)),
                np.float64(len(rows.row_of)),
            )
            fixed = jax.device_put((weights, np.bool(with_prior)))
        family = self.family if included is None else self.smoothed
        objective = steps.Objective(family, rows.layout, *fixed)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            yield Runner(objective, rows, counts, num_components, self.blank, batch_size, pool)

    def _finish(
        self, runner: Runner, runs: list[Run], num_starts: int, searched: Runner
    ) -> Solution:
        """Take the runs to their tops, and keep the best."""
        tolerance = self.settings.tolerance * runner.counts.sum()
        # A call cannot be interrupted, so on large data it takes few steps.
        chunk = int(np.clip(2e9 // self._products, 1, steps.CHUNK))
        reach = runs[0].rank[1] + WITHIN_REACH * runner.counts.sum()
        runs = [run for run in runs if run.rank[1] <= reach]
        while (left := self.settings.max_steps - len(runs[0].trace)) > 0:
            runs = runner.resume(runs, min(left, chunk), tolerance)
            if not runs[0].gain > tolerance:
                break
        best, count = runs[0], runner.num_components
        if not np.isfinite(best.state.objective):
            raise ValueError("No start reached a finite likelihood. Check the data and priors.")
        membership, densities = (part[self.all.row_of] for part in runner.memberships(best))
        return Solution(
            {name: values[:count] for name, values in best.state.parameters.items()},
            best.state.coefficients[:count],
            membership,
            densities,
            best.trace,
            bool(best.gain <= tolerance),
            bool(best.state.degenerate),
            num_starts if count > 1 else 1,
            sum(runner.tally),
            int(searched.counts.sum()),
        )
