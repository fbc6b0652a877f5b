"""Runs of EM on one set of rows, advanced in batches."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import batched, chain, islice
from typing import Any, NamedTuple

import jax
import numpy as np

from bayesclust_jax.em import steps
from bayesclust_jax.em.placement import OneDevice, stacked
from bayesclust_jax.em.steps import Objective, State
from bayesclust_jax.em.weights import UNUSED
from bayesclust_jax.families import Family
from bayesclust_jax.runtime import full_precision

type Mass = Callable[[np.random.Generator], np.ndarray]
"""Draws the (row, component) mass that a run starts from."""


class Run(NamedTuple):
    """One start, as far as it has got."""

    state: State
    trace: np.ndarray  # the objective after each step

    @property
    def rank(self) -> tuple[bool, float]:
        """Lower is better. A spike on a few items has a high likelihood, but is no answer."""
        value = float(self.state.objective)
        return (bool(self.state.degenerate), -value) if math.isfinite(value) else (True, np.inf)

    @property
    def gain(self) -> float:
        return float(self.trace[-1] - self.trace[-2]) if len(self.trace) > 1 else np.inf


def ranked(runs: Iterable[Run]) -> list[Run]:
    """Best first."""
    return sorted(runs, key=lambda run: run.rank)


@dataclass
class Runner:
    """Starts and advances runs for one K and one choice of items."""

    objective: Objective
    placement: OneDevice
    family: Family
    counts: np.ndarray
    num_components: int
    blank: dict[str, np.ndarray]  # (component, ...) parameters before the first step
    batch_size: int
    pool: Executor
    num_steps: int = 0  # taken so far, over all runs

    def start(
        self, groups: Sequence[tuple[np.random.Generator, Sequence[Mass]]], *limits: Any
    ) -> list[list[Run]]:
        """Each group's new runs, best first. The limits are those of `resume`."""

        def begin(job: tuple[np.random.Generator, Sequence[Mass]]) -> list[Run]:
            totals = self.placement.rows.totals(np.hstack([make(job[0]) for make in job[1]]))
            return self.from_totals(totals.reshape(len(job[1]), self.num_components, -1))

        jobs = [
            [(rng.spawn(1)[0], batch) for batch in batched(masses, self.batch_size)]
            for rng, masses in groups
        ]
        return self._each(begin, jobs, *limits)

    def resume(
        self, groups: Sequence[Sequence[Run]], num_steps: int, tolerance: float
    ) -> list[list[Run]]:
        """Each group's runs up to `num_steps` further on, best first."""
        jobs = [list(batched(runs, self.batch_size)) for runs in groups]
        return self._each(list, jobs, num_steps, tolerance)

    def from_totals(self, totals: np.ndarray) -> list[Run]:
        """Runs that have yet to take an M step, from (run, component, column) totals."""
        (runs, count, columns), width = totals.shape, self.placement.rows.covariates.shape[1]
        capacity = len(self.objective.weights.used)
        padded, coefficients = (np.zeros((runs, capacity, size)) for size in (columns, width))
        padded[:, :count], coefficients[:, :count, 0] = totals, np.log1p(totals[..., -width])
        worst, trace = np.float64(-np.inf), np.empty(0)
        return [
            Run(State(self.blank, *own, worst, worst, np.False_), trace)
            for own in zip(coefficients, padded, strict=True)
        ]

    def memberships(self, run: Run) -> tuple[np.ndarray, np.ndarray]:
        """(row, component) probabilities, and (row,) log densities."""
        parameters, coefficients = run.state.parameters, run.state.coefficients.copy()
        coefficients[self.num_components :, 0] = UNUSED
        with full_precision():
            shares, densities = self.placement.memberships(self.family, parameters, coefficients)
        return shares[:, : self.num_components], densities

    def _each(
        self, prepare: Callable[[Any], list[Run]], groups: list[list[Any]], *limits: Any
    ) -> list[list[Run]]:
        """A batch stops as a whole, so its members must not depend on the cores or devices."""
        jobs = batched(chain(*groups), self.placement.num_batches)
        waves = list(
            self.pool.map(lambda some: self._advance([*map(prepare, some)], *limits), jobs)
        )
        self.num_steps += sum(len(runs) * count for runs, count in chain(*waves))
        done = (runs for runs, _ in chain(*waves))
        return [ranked(chain(*islice(done, len(group)))) for group in groups]

    def _advance(
        self, batches: list[list[Run]], num_steps: int, tolerance: float
    ) -> list[tuple[list[Run], int]]:
        # A short batch is padded, or it would compile again.
        padded = (runs + runs[:1] * (self.batch_size - len(runs)) for runs in batches)
        states = [stacked([run.state for run in runs]) for runs in padded]
        limits = np.int64(min(num_steps, steps.CHUNK)), np.float64(tolerance)
        with full_precision():
            results = self.placement.advance(self.objective, states, *limits)
        return [_continued(runs, *result) for runs, result in zip(batches, results, strict=True)]


def _continued(runs: list[Run], state: State, trace: Any, count: Any) -> tuple[list[Run], int]:
    leaves, structure = jax.tree.flatten(state)
    return [
        Run(jax.tree.unflatten(structure, own), np.concatenate([run.trace, steps_taken]))
        for run, steps_taken, *own in zip(runs, trace[:count].T, *leaves, strict=False)
    ], int(count)
