"""From a family and its items to the best mixture of K components."""

from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cached_property

import jax
import numpy as np

from bayesclust_jax.em import effort, layouts, memory, placement, search, steps
from bayesclust_jax.em.across import Across
from bayesclust_jax.em.placement import OneDevice
from bayesclust_jax.em.records import Settings, Solution
from bayesclust_jax.em.rows import Rows
from bayesclust_jax.em.runs import Run, Runner
from bayesclust_jax.em.weights import Weights
from bayesclust_jax.families import Family, Items
from bayesclust_jax.machine import num_cores
from bayesclust_jax.runtime import full_precision

SAMPLE_SIZE, SAMPLE_PER_COMPONENT = 20_000, 200  # items to search on, if there are twice as many
MIN_PRODUCTS_ALONE = 2_000_000  # from which the best run ends alone, though that compiles again
WITHIN_REACH = 2e-3  # per item: a run further behind the best is not finished
POOLED_SHARE = 1e-3  # of all items, added to a sample's clusters so that none has a zero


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
        memory.check_fits(items, covariates, capacity, settings.num_starts)
        size, mesh = max(SAMPLE_SIZE, SAMPLE_PER_COMPONENT * capacity), settings.mesh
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
            if mesh is not None and mesh.is_multi_process:
                told = self.family, capacity, settings._replace(mesh=None)
                placement.check_same_everywhere(mesh, self.all, told)
        self.num_starts = settings.num_starts or effort.num_starts(self.sample.matrix, capacity)
        self.batch_size = effort.batch_size(self.num_starts, self.sample.matrix, capacity, linear)
        self.device_bytes = memory.accelerator_bytes(mesh)
        if self.device_bytes is not None:
            length = layouts.block_length(self.sample.matrix, accelerated=True)
            most = memory.affordable_runs(self.sample, length, capacity, self.device_bytes)
            self.batch_size = effort.accelerator_batch_size(self.num_starts, most)

    @cached_property
    def _for_search(self) -> OneDevice:
        return self._placed(self.sample, placement.SplitRuns)

    @cached_property
    def _for_one_run(self) -> OneDevice:
        if self.settings.mesh is None and self.sample is self.all:
            return self._for_search
        return self._placed(self.all, placement.SplitRows)

    def _placed(self, rows: Rows, split: type[placement.SplitRuns]) -> OneDevice:
        mesh, length = (
            self.settings.mesh,
            layouts.block_length(rows.matrix, bool(self.device_bytes)),
        )
        return OneDevice(rows, length) if mesh is None else split(rows, length, mesh)

    def solve(
        self,
        num_components: int,
        included: np.ndarray | None = None,
        smaller: Solution | None = None,
    ) -> Solution:
        """Search on the items in a mask, with help from a solution for a lower K."""
        rng = np.random.default_rng([self.settings.seed, num_components])
        known = None
        if smaller is not None:
            known = np.empty((self.sample.matrix.shape[0], smaller.membership.shape[1]))
            known[self.sample.row_of] = smaller.membership[self.sample.chosen]
        with self._pool() as pool:
            runner = self._runner(pool, num_components, included, alone=False)
            runs = search.search(runner, rng, self.num_starts, known)
            if self.sample is self.all and self._products < MIN_PRODUCTS_ALONE:
                return self._finish(runner, runs, self.num_starts, runner)
            whole = self._runner(pool, num_components, included, alone=True)
            whole.num_steps = runner.num_steps
            best = runs[0] if self.sample is self.all else self._scaled_up(runs[0], runner, whole)
            return self._finish(whole, [best], self.num_starts, runner)

    def _pool(self) -> Executor:
        """It outlives a round, since new threads are slow. A mesh needs its calls in one order."""
        return ThreadPoolExecutor(num_cores() if self.settings.mesh is None else 1)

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
        mass = np.stack([np.bincount(self.all.row_of, own) for own in membership.T], axis=1)
        with self._pool() as pool:
            runner = self._runner(pool, membership.shape[1], None, alone=True)
            return self._finish(runner, runner.from_totals(self.all.totals(mass)[None]), 1, runner)

    def _runner(
        self, pool: Executor, num_components: int, included: np.ndarray | None, alone: bool
    ) -> Runner:
        """For the search, or for a run `alone` on all the items."""
        rows, with_prior = self.all if alone else self.sample, self.settings.with_prior
        counts = rows.counts(np.ones(self.num_items) if included is None else included)
        weights = Weights(
            rows.covariates if rows.covariates.shape[1] > 1 else None,
            counts,
            np.arange(self.capacity) < num_components,
            np.float64(with_prior * (self.settings.weight_concentration - 1)),
            np.float64(len(rows.row_of)),
            Across(),
        )
        family = self.family if included is None else self.smoothed
        with full_precision():
            where = self._for_one_run if alone else self._for_search
            objective = where.objective(family, weights, np.bool(with_prior))
        batch = 1 if alone else self.batch_size
        return Runner(objective, where, family, counts, num_components, self.blank, batch, pool)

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
            (runs,) = runner.resume([runs], min(left, chunk), tolerance)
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
            runner.num_steps,
            int(searched.counts.sum()),
        )
