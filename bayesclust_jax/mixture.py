"""A mixture model: a family and a prior on partitions."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.devices import Devices
from bayesclust_jax.em import task as em
from bayesclust_jax.explore.of_model import PriorTools
from bayesclust_jax.families import Data, Family, Product
from bayesclust_jax.fit import Fit
from bayesclust_jax.mcmc import blanks
from bayesclust_jax.mcmc.plan import check_plan
from bayesclust_jax.mcmc.schedule import Moves
from bayesclust_jax.mcmc.state import Model, Problem
from bayesclust_jax.optimum import Optimum
from bayesclust_jax.partitions import DirichletProcess, Partition
from bayesclust_jax.result import Result
from bayesclust_jax.runtime import full_precision
from bayesclust_jax.sampling import ConvergenceWarning, Sampling, Where
from bayesclust_jax.selection import Selection, check_request
from bayesclust_jax.simulate import simulate
from bayesclust_jax.storage import PathLike


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(PriorTools):
    """What one cluster generates, and how items group into clusters.

    Args:
        family: Such as `TimeCourse()` or `Bernoulli()`.
        partition: `DirichletProcess()`, the default, or `FiniteMixture()`.
    """

    family: Family
    partition: Partition = field(default_factory=DirichletProcess)

    def __post_init__(self) -> None:
        if not isinstance(self.family, Family) or not isinstance(self.partition, Partition):
            raise TypeError(
                "Mixture takes a family and a partition prior, as in "
                "Mixture(TimeCourse(), DirichletProcess())."
            )

    @property
    def priors(self) -> dict[str, Any]:
        """Every prior by name. None stands for a default that scales with the data."""
        return self.family.priors | self.partition.priors

    def replace(self, **priors: Any) -> "Mixture":
        """A new model with these priors changed. New values of the same kind compile nothing."""
        check_names(priors, self.priors, "prior")
        family, partition = self.family, self.partition
        return Mixture(
            family.replace(**{name: p for name, p in priors.items() if name in family.priors}),
            partition.replace(
                **{name: p for name, p in priors.items() if name in partition.priors}
            ),
        )

    def prepare(self, data: Any) -> Problem:
        """The model and data as a pytree, for running a kernel under `jax.jit`."""
        return self._problem(self.family.check(data), rounded=False)

    def _problem(self, data: Data, rounded: bool = True) -> Problem:
        with full_precision():
            family, partition = (
                self.family.resolve(data),
                self.partition.resolve(data.sizes["item"]),
            )
            items = blanks.rounded(family, data) if rounded else family.prepare(data)
            return Problem(Model(family, partition), items)

    def sample(
        self,
        data: Any,
        *,
        num_warmup: int | None = None,
        num_samples: int | None = None,
        num_chains: int | None = None,
        num_superchains: int | None = None,
        thinning: int = 1,
        max_sweeps: int | None = None,
        moves: Moves = None,
        heats: int | str | Sequence[float] | None = None,
        swap_every: int = 1,
        init: Any = None,
        covariates: None = None,
        seed: int = 0,
        devices: Devices = None,
        shard: str = "chains",
        checkpoint: PathLike | None = None,
        progress_bar: bool = True,
    ) -> Fit:
        """Draw from the posterior; by default, until the chains have converged.

        Ctrl-C returns the draws so far.

        Args:
            data: From a reader in `bayesclust_jax.data`.
            num_warmup: Sweeps per chain that tune step sizes and are discarded.
            num_samples: Sweeps per chain after warm-up. Leave it out to run until converged.
            num_chains: By default 4, or more if there are cores or a GPU for them.
            num_superchains: How many chains warm up, half from one cluster and half from more than
                are likely. They then branch into `num_chains`, and are judged by nested R-hat.
            thinning: Keep every this many sweeps. A long default run thins further.
            max_sweeps: Sweeps per chain after which a default run gives up, with a warning.
            moves: Moves from `bayesclust_jax.moves` or their names, or "textbook", in place of the
                best we know for the data. Unknowns that they leave out get a default move.
            heats: For replica exchange: powers of the likelihood that fall from 1; or a number of
                replicas, or "auto" for 8, whose heats are tuned in warm-up.
            swap_every: Sweeps between the replicas' swaps.
            init: A label per item, or a mapping of "labels" and parameter names to initial
                values. A cluster parameter takes one value, or one per label in sorted order.
                An earlier `Fit` starts each chain where one of its own ended, and the result of
                `optimize` stands for its labels.
            covariates: Refused: they are for `optimize` and `select`.
            seed: The same seed and numbers of chains give the same draws.
            devices: "all", a number of devices or a list of them, to share the work.
            shard: What the `devices` divide: the "chains", or the "items". With items, each process
                under `jax.distributed` passes only its own, and gets a fit of those.
            checkpoint: A folder in which to keep the run's progress. The same call resumes it.
            progress_bar: Whether to show one.
        """
        if covariates is not None:
            raise ValueError(
                "Covariates on the weights are for EM only. Use optimize or select, or leave them "
                "out."
            )
        init = init.labels if isinstance(init, Optimum) else init
        plan = check_plan(num_warmup, num_samples, thinning, max_sweeps, seed, heats, swap_every)
        data, where = self.family.check(data), Where(devices, shard, checkpoint, progress_bar)
        with full_precision():
            return Sampling(self, data, moves, where).afresh(
                plan, init, num_chains, num_superchains
            )

    def optimize(
        self,
        data: Any,
        *,
        method: str = "map",
        num_starts: int | None = None,
        covariates: Any = None,
        init: Any = None,
        max_steps: int = em.MAX_STEPS,
        tolerance: float = em.TOLERANCE,
        seed: int = 0,
        devices: Devices = None,
    ) -> Optimum:
        """Find the best parameters by EM, for a `FiniteMixture` with a fixed number of components.

        Args:
            data: From a reader in `bayesclust_jax.data`.
            method: "map" for the posterior mode, or "ml" for maximum likelihood.
            num_starts: Short runs in each round of the search; by default, 16 to 128 by the size
                of the data. The first round is random, and later ones perturb the best so far.
                With 1 there is a single run.
            covariates: What the weights depend on: names of columns kept with the data, a
                DataFrame indexed by item, or an array with a row per item.
            init: In place of a search, one run from labels, memberships or an earlier result.
            max_steps: Steps after which the best run gives up, with a warning.
            tolerance: It has converged when a step gains less than this per item.
            seed: The same seed gives the same result.
            devices: "all", a number of devices or a list of them, to share the work.
        """
        count = em.fixed_count(self.partition)
        if init is not None and num_starts is not None:
            raise ValueError("init is the only start. Leave out either init or num_starts.")
        settings = em.settings(
            self.partition, method, num_starts, max_steps, tolerance, seed, devices
        )
        task = em.Task(self.family, data, covariates, count, settings)
        init = init.membership if isinstance(init, Result) else init
        solution = task.optimizer.solve(count) if init is None else task.climb(init)
        return _warned(Optimum(task.tree(solution), task.family))

    def select(
        self,
        data: Any,
        num_components: Iterable[int] = range(1, 9),
        *,
        criterion: str = "bic",
        num_folds: int = 5,
        method: str = "map",
        num_starts: int | None = None,
        covariates: Any = None,
        max_steps: int = em.MAX_STEPS,
        tolerance: float = em.TOLERANCE,
        seed: int = 0,
        devices: Devices = None,
    ) -> Selection:
        """`optimize` a `FiniteMixture` for each of `num_components`, in place of its own.

        `criterion` is "bic", "icl", or "heldout": the log likelihood of the items of each of
        `num_folds` folds, under a fit to the others.
        """
        settings = em.settings(
            self.partition, method, num_starts, max_steps, tolerance, seed, devices
        )
        counts = check_request(num_components, criterion, settings.with_prior)
        task = em.Task(self.family, data, covariates, counts[-1], settings)
        selection = Selection(task, counts, criterion, num_folds)
        _warned(selection.best)
        return selection

    def simulate(
        self,
        num_items: int | None = None,
        *,
        sizes: Sequence[int] | None = None,
        parameters: Mapping[str, Any] | None = None,
        seed: int = 0,
        **design: Any,
    ) -> Data:
        """Draw data, with the coordinates `true_cluster` and `true_<parameter>` along `item`.

        A parameter that does not fit along `item` is an attribute instead, as JSON by cluster.
        Whatever is not chosen comes from the priors. Those left to scale with the data are scaled
        for values of mean 0 and standard deviation 1.

        Args:
            num_items: How many items the partition prior is to group.
            sizes: The size of each cluster, in place of `num_items`.
            parameters: Cluster parameters by name: one value for all clusters, or one for each.
            seed: The same seed gives the same data.
            design: The family's own arguments, such as `times` or `num_features`. Its page of the
                manual lists them, as does the error for a wrong one.
        """
        if (num_items is None) == (sizes is None):
            raise ValueError("Give either num_items or sizes.")
        counts = None if sizes is None else np.array([check_count("Each size", n) for n in sizes])
        total = check_count("num_items", num_items if counts is None else int(counts.sum()))
        with full_precision():
            return simulate(
                self.family, self.partition, total, counts, parameters or {}, seed, design
            )

    def __repr__(self) -> str:
        title = f"Mixture({_typed(self.family)}, {type(self.partition).__name__})"
        priors = self.family.described_priors
        priors |= self.partition.described_priors
        return "\n".join([title, *(f"  {name}: {prior}" for name, prior in priors.items())])


def _typed(family: Family) -> str:
    settings = {name: repr(value) for name, value in family.settings.items()}
    if isinstance(family, Product):
        settings = {block.name: _typed(block.family) for block in family.blocks}
    return f"{type(family).__name__}({', '.join(map('='.join, settings.items()))})"


def _warned(optimum: Optimum) -> Optimum:
    if not optimum.converged:
        warnings.warn(optimum.verdict, ConvergenceWarning, stacklevel=3)
    return optimum
