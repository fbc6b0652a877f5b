"""The same data under a grid of priors."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
import pandas as pd
import xarray as xr
from tqdm.auto import tqdm

from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.families import Data
from bayesclust_jax.machine import available_bytes
from bayesclust_jax.mcmc import batch, driver, runner
from bayesclust_jax.mcmc.draws import ALLOCATION_BYTES, Draws
from bayesclust_jax.mcmc.initial import capacity_for
from bayesclust_jax.mcmc.memory import slot_bytes
from bayesclust_jax.mcmc.placement import Placement
from bayesclust_jax.mcmc.plan import DEFAULT_BYTES, FIRST_CHECK, MOST_DRAWS, Plan
from bayesclust_jax.mcmc.state import Problem
from bayesclust_jax.plots import priors as plots
from bayesclust_jax.priors import brief
from bayesclust_jax.summaries import stored, tables
from bayesclust_jax.summaries.coclustering import coclustering
from bayesclust_jax.summaries.convergence import diagnose
from bayesclust_jax.summaries.subsampling import evenly

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesclust_jax.mixture import Mixture

MAX_POINTS = 100
MAX_ITEMS = 500  # whose pairs measure the change in co-clustering
MAX_DRAWS = 1000  # from each half of a run
BATCH_BYTES = 4_000_000_000  # of the draws of the runs that are under way


class Run(NamedTuple):
    """What is kept of one grid point."""

    converged: bool
    p_num_clusters: pd.Series
    together: np.ndarray  # by pair of items
    error: float  # the mean Monte Carlo error of those


class Sensitivity:
    """Results by grid point. The first is the model itself, with which the others are compared.

    Attributes:
        models: The model of each row, to sample in full.
        p_num_clusters: (point, number of clusters) posterior probabilities.
        table: Per point: whether it `converged`; its likeliest and mean number of clusters; the
            `mean_change` and `largest_change` in the probability that two items share a cluster;
            and `noise`, the `mean_change` that Monte Carlo error alone would give.
    """

    def __init__(self, models: list["Mixture"], index: pd.Index, runs: list[Run]) -> None:
        shares = pd.DataFrame([run.p_num_clusters for run in runs]).set_axis(index)
        self.models, self.p_num_clusters = models, shares.fillna(0.0).sort_index(axis=1)
        changes = np.abs([run.together - runs[0].together for run in runs])
        errors = np.array([run.error for run in runs])
        columns = {
            "converged": [run.converged for run in runs],
            "likeliest_num_clusters": [run.p_num_clusters.idxmax() for run in runs],
            "mean_num_clusters": self.p_num_clusters.to_numpy() @ self.p_num_clusters.columns,
            "mean_change": changes.mean(1),
            "largest_change": changes.max(1),
            "noise": np.hypot(errors, errors[0]),
        }
        self.table = pd.DataFrame(columns, index)

    def plot(self) -> "Figure":
        """Each point's p(K) and change in co-clustering."""
        return plots.sensitivity(self.table, self.p_num_clusters)

    def __repr__(self) -> str:
        return self.table.round(3).to_string()

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.table.round(3).to_html()}</div>'


def sensitivity(
    model: "Mixture",
    data: Any,
    grid: Mapping[str, Any],
    num_chains: int,
    max_sweeps: int | None,
    seed: int,
    progress_bar: bool,
) -> Sensitivity:
    """See `Mixture.sensitivity`."""
    check_count("num_chains", num_chains)
    check_count("seed", seed, least=0)
    if max_sweeps is not None:  # half are dropped, and the noise needs two draws
        check_count("max_sweeps", max_sweeps, least=2 if num_chains > 1 else 4)
    models = [model, *(model.replace(**point) for point in _points(model, grid))]
    data = model.family.check(data)
    num_items = check_count("The number of items", data.sizes["item"], least=2)
    problems = _problems(models, data)
    items = np.sort(np.random.default_rng(0).permutation(num_items)[:MAX_ITEMS])
    runs: list[Run] = []
    plan = Plan(num_chains, num_chains, max_sweeps=max_sweeps, seed=seed)
    with tqdm(total=len(models), unit=" priors", disable=not progress_bar) as bar:

        def run(problem: Problem, advance: runner.Advance) -> Run:
            draws = driver.Run(Placement(problem, advance=advance), plan).complete()
            bar.update()
            return _summarised(draws, items)

        length = _batch_length(problems[0], num_chains)
        for some in itertools.batched(problems, length):
            runs += batch.run_together(run, some, num_chains)
    labels = {name: [brief(each.priors[name]) for each in models] for name in grid}
    index = pd.DataFrame(labels).set_index(list(grid)).index
    return Sensitivity(models, index, runs)


def _points(model: "Mixture", grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every combination, but for the model's own."""
    if not grid:
        raise ValueError(
            "Name a prior and its values, as in concentration=[0.1, 1.0, 10.0]. "
            f"Choose from: {', '.join(model.priors)}."
        )
    check_names(grid, model.priors, "prior")
    values = {}
    for name, given in grid.items():
        listed = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
        listed = listed and getattr(given, "ndim", None) != 0
        values[name] = list(itertools.islice(given, MAX_POINTS + 1)) if listed else []
        if not values[name]:
            raise ValueError(f"{name} must be a list of priors to try, not {brief(given)}.")
    if math.prod(map(len, values.values())) > MAX_POINTS:
        raise ValueError(f"The grid has over {MAX_POINTS} points, which is the limit. List fewer.")
    points = [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]
    return [point for point in points if not _same(model.replace(**point).priors, model.priors)]


def _same(first: Any, second: Any) -> bool:
    (ours, structure), (theirs, other) = jax.tree.flatten(first), jax.tree.flatten(second)
    return structure == other and all(map(np.array_equal, ours, theirs))  # type: ignore[operator]


def _problems(models: list["Mixture"], data: Data) -> list[Problem]:
    """Items that do not depend on the priors are held once."""
    problems = [first := models[0]._problem(data)]
    for model in models[1:]:
        own = model._problem(data)
        problems.append(own._replace(items=first.items) if _same(own.items, first.items) else own)
    return problems


def _batch_length(problem: Problem, num_chains: int) -> int:
    """How many runs fit side by side. One that does not fit alone is refused as it starts."""
    draw = num_chains * capacity_for(1, problem) * slot_bytes(problem)
    each = min(num_chains * MOST_DRAWS * len(problem.items.statistics), ALLOCATION_BYTES)
    each += max(FIRST_CHECK * draw, min(MOST_DRAWS * draw, DEFAULT_BYTES))
    return max(1, min(BATCH_BYTES, available_bytes() // 2) // each)


def _summarised(draws: Draws, items: np.ndarray) -> Run:
    diagnoses = diagnose({name: draws.values[name] for name in driver.JUDGED})
    shares = tables.shares(xr.DataArray(draws.values["num_clusters"], name="num_clusters"))
    pairs = np.triu_indices(len(items), 1)
    first, second = (
        coclustering(half[evenly(len(half), MAX_DRAWS)])[pairs]
        for half in np.array_split(stored.pooled(draws.allocations[..., items]), 2)
    )
    converged = all(diagnosis.passed for diagnosis in diagnoses)
    return Run(converged, shares, (first + second) / 2, np.abs(first - second).mean() / 2)
