"""The result of sampling a mixture."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
import pandas as pd
import xarray as xr
from numpyro.infer import MCMC

from bayesclust_jax import continuation, plots, recipes, storage
from bayesclust_jax.arguments import check_count
from bayesclust_jax.devices import Devices
from bayesclust_jax.explore.of_fit import Checkable
from bayesclust_jax.families import Data
from bayesclust_jax.mcmc.draws import Draws, Store
from bayesclust_jax.mcmc.driver import JUDGED
from bayesclust_jax.mcmc.kernel import AllocationKernel
from bayesclust_jax.mcmc.schedule import Moves
from bayesclust_jax.mcmc.state import Model, Problem
from bayesclust_jax.processes import Processes
from bayesclust_jax.runtime import full_precision
from bayesclust_jax.summaries import components, inference_data, predictive, report, stored, tables
from bayesclust_jax.summaries.convergence import diagnose

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Fit(Checkable):
    """Clusters with their uncertainty. Get one from `Mixture.sample`, `from_mcmc` or `load`.

    All summaries share the clusters of one point partition: that of least expected variation of
    information.
    """

    _moves: Moves = None  # that the user chose; a file holds only their names

    @classmethod
    def _from_draws(
        cls,
        draws: Draws,
        problem: Problem,
        data: Data,
        mixture: Any = None,
        processes: Processes | None = None,
        **run: Any,
    ) -> Self:
        given = problem.model if mixture is None else Model(mixture.family, mixture.partition)
        family, partition = problem.model
        idata = inference_data.build(
            family, partition, data, problem.items, draws.values, draws.allocations,
            draws.allocation_draws, draws.move_names, processes,
        )  # fmt: skip
        priors = family.described_priors
        description = {
            "family": type(family).__name__,
            "settings": family.settings,
            "partition": type(partition).__name__,
            "partition_settings": partition.settings,
            "priors": priors | partition.described_priors,
            "model": recipes.of_model(given),
            "num_warmup": draws.num_warmup,
            "thinning": draws.thinning,
        }
        idata.attrs["run"] = json.dumps(description | run)
        fit = cls(idata, family)
        if mixture is not None:
            fit._model = mixture
            predictive.add_if_cheap(idata, problem.model, data, draws, run.get("seed", 0))
        return fit

    @classmethod
    def from_mcmc(cls, mcmc: MCMC, data: Any = None) -> Self:
        """Summarise a finished `MCMC` of our kernels. A run on prepared arrays needs `data`."""
        kernel = mcmc.sampler
        if not isinstance(kernel, AllocationKernel) or mcmc.last_state is None:
            raise ValueError(
                "from_mcmc needs an MCMC of DPAllocation, AllocationSampler or ReplicaExchange "
                "that has been run."
            )
        if data is None and kernel.data is None:
            raise ValueError("This run was given prepared arrays: use Fit.from_mcmc(mcmc, data).")
        if np.asarray(mcmc.last_state.stats["overflow"]).any():
            raise RuntimeError(
                f"The run failed: a chain needed more than capacity={kernel.capacity} clusters. "
                "Raise it, or use Mixture.sample, which adds slots as they are needed."
            )
        data = kernel.data if data is None else kernel.mixture.family.check(data)
        with full_precision():
            stats = mcmc.get_extra_fields(group_by_chain=True)
            values = {name: stats[f"stats.{name}"] for name in mcmc.last_state.stats}
            values = jax.device_get(mcmc.get_samples(group_by_chain=True) | values)
        if missing := mcmc.last_state.z.keys() - values.keys():
            raise ValueError(f"from_mcmc needs the sites that this run dropped: {sorted(missing)}.")
        if values["allocation"].shape[-1] != data.sizes["item"]:
            raise ValueError(
                f"The run had {values['allocation'].shape[-1]} items, not {data.sizes['item']}."
            )
        store = Store(mcmc.thinning, kernel.problem.model.family.shared_priors, data.sizes["item"])
        for index in range(values["lp"].shape[1]):
            store.add((index + 1) * mcmc.thinning, {n: v[:, index] for n, v in values.items()})
        draws = store.collected(
            [move.name for move in kernel._schedule(kernel.problem)], mcmc.num_warmup
        )
        # Prepared arrays carry priors of their own.
        mixture = None if kernel.data is None else kernel.mixture
        return cls._from_draws(draws, kernel.problem, data, mixture, until_converged=False)

    def extend(
        self,
        num_samples: int | None = None,
        *,
        max_sweeps: int | None = None,
        moves: Moves = None,
        devices: Devices = None,
        shard: str = "chains",
        checkpoint: storage.PathLike | None = None,
        progress_bar: bool = True,
    ) -> "Fit":
        """A new fit with these draws and more, as if the chains had never stopped.

        Args:
            num_samples: Further sweeps per chain. Leave it out to go on until converged.
            max_sweeps: Further sweeps after which such a run gives up.
            moves: For a loaded fit, any that `Mixture.sample` was given.
            devices, shard, checkpoint, progress_bar: As for `Mixture.sample`.
        """
        from bayesclust_jax.sampling import Sampling, Where

        if continuation.GROUP not in self.idata:
            raise ValueError(
                "This fit does not hold its chains' last state. Start new chains near it with "
                "model.sample(data, init=fit)."
            )
        where = Where(devices, shard, checkpoint, progress_bar)
        with full_precision():
            sampling = Sampling(self.model, self._data, moves or self._moves, where)
            return sampling.continued(self, num_samples, max_sweeps)

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C stopped the run, leaving the draws so far."""
        return self._run.get("interrupted", False)

    @property
    def _unaligned(self) -> xr.Dataset:
        return self.idata["unaligned"].to_dataset()

    @cached_property
    def _diagnostics(self) -> pd.DataFrame:
        groups = {name: "sample_stats" if name == "lp" else "posterior" for name in JUDGED}
        rows = diagnose(
            {name: self.idata[group][name].to_numpy() for name, group in groups.items()},
            self._run.get("num_superchains"),
        )
        return pd.DataFrame(rows).rename(columns={"rhat": "r_hat"}).set_index("name")

    @property
    def diagnostics(self) -> pd.DataFrame:
        """R-hat, effective sample size and Monte Carlo error of the quantities that are judged."""
        return self._diagnostics.copy()

    @property
    def converged(self) -> bool:
        """Whether the chains agree, and have enough effective draws."""
        return bool(self.diagnostics["passed"].all())

    @property
    def verdict(self) -> str:
        """`converged` in words, with what to do if it is false."""
        return report.verdict(self.diagnostics, self._run["until_converged"])

    @property
    def p_num_clusters(self) -> pd.Series:
        """The posterior probability of each number of occupied clusters."""
        return tables.shares(self.idata["posterior"].to_dataset()["num_clusters"])

    @property
    def p_num_components(self) -> pd.Series:
        """The posterior of a finite mixture's K, which counts empty components too."""
        for group in (self.idata["posterior"].to_dataset(), self._unaligned):
            if "num_components" in group:
                return tables.shares(group["num_components"])
        raise ValueError(
            "A Dirichlet process has infinitely many components. See p_num_clusters for the "
            "occupied ones, or use FiniteMixture."
        )

    @property
    def acceptance_rates(self) -> pd.Series:
        """Per move, the share of proposals accepted; for a Gibbs move, of draws that moved."""
        return self.idata["sample_stats"]["acceptance_rate"].mean(["chain", "draw"]).to_series()

    @property
    def replicas(self) -> pd.DataFrame:
        """Per chain and replica: its heat, its rate of swaps with the next hotter, and its mean K.

        `round_trips` counts, per chain, the states that went from cold to hottest and back.
        """
        if not self._has_replicas:
            raise ValueError('This run had no replicas. Ask for them with sample(heats="auto").')
        return tables.replicas(self.idata["sample_stats"].to_dataset())

    @property
    def missing_probabilities(self) -> pd.Series:
        """The posterior predictive probability of a 1, or of each level, in each missing cell."""
        return stored.missing_probabilities(self._family, self._data, self._unaligned)

    def coclustering(self, items: Sequence[str] | None = None) -> pd.DataFrame:
        return stored.coclustering_table(self._unaligned, items)

    def predict_proba(self, new: Any) -> pd.DataFrame:
        new, clusters = self._family.check(new, like=self._data), self.membership.columns
        items = self._family.reduce(new)
        values = stored.mean_membership(self._family, items, self._unaligned, len(clusters))
        return pd.DataFrame(values, new.indexes["item"], clusters)

    def membership_draws(self, thinning: int = 1) -> Iterator[np.ndarray]:
        """The aligned (item, cluster) probabilities of the stored draws, chain after chain."""
        draws = self._unaligned.isel(draw=slice(None, None, check_count("thinning", thinning)))
        items = self._family.reduce(self._data)
        return stored.membership_draws(self._family, items, draws, self._num_clusters)

    def add_log_likelihood(self) -> None:
        """Add the group that `az.loo` needs. Large fits leave it out: it is draws x items."""
        items = self._family.reduce(self._data)
        self.idata["log_likelihood"] = stored.log_likelihood(self._family, items, self._unaligned)

    def relabel(
        self,
        num_components: int | None = None,
        method: str = "stephens",
        *,
        truth: Any = None,
        **options: Any,
    ) -> xr.DataTree:
        """The draws that have one number of components, relabelled, for ArviZ.

        Args:
            num_components: By default, the most probable. For a Dirichlet process, of clusters.
            method: One of `bayesclust_jax.relabel.METHODS`, which takes any `options`.
            truth: A known clustering to number the components after, given as to `crosstab`.
                Without it they are in order of size.

        Returns:
            The groups `posterior` (weights and parameters), `unrelabelled` (the same, as sampled),
            `clustering` (`label`, `membership`) and `relabelling` (`permutation`, `allocation`).
        """
        if num_components is None:
            shares = self._p_components
            num_components = (self.p_num_clusters if shares is None else shares).idxmax()
        if truth is not None:
            truth = tables.per_item(truth, tables.annotations(self._data)).to_numpy()
        concentration = self._run.get("partition_settings", {}).get("weight_concentration", 1.0)
        return components.relabelled(
            self._family, self._data, self._unaligned, concentration,
            check_count("num_components", num_components), method, truth, options,
        )  # fmt: skip

    def plot_relabelling(self, *arguments: Any, **options: Any) -> "Figure":
        """The components' weights before and after `relabel`, which takes the arguments."""
        tree = self.relabel(*arguments, **options)
        before = tree["unrelabelled"].to_dataset()["weight"]
        return plots.relabelling(before, tree["posterior"].to_dataset().get("weight", before))

    def plot_num_clusters(self) -> "Figure":
        """The posterior of the number of occupied clusters, and of components if they differ."""
        return plots.num_clusters(self.p_num_clusters, self._num_clusters, self._p_components)

    def plot_ladder(self) -> "Figure":
        """The replicas' heats, swap rates and numbers of clusters."""
        return plots.ladder(self.replicas)

    @property
    def _has_replicas(self) -> bool:
        return "heat" in self.idata["sample_stats"]

    @property
    def _p_components(self) -> pd.Series | None:
        return self.p_num_components if "num_components" in self._unaligned else None

    def _report(self) -> report.Report:
        draws = self.idata["posterior"].sizes["chain"], self.idata["posterior"].sizes["draw"]
        replicas = self.replicas if self._has_replicas else None
        return report.describe(
            self._run, self.diagnostics, draws, self.p_num_clusters, self._p_components,
            self.clusters, replicas,
        )  # fmt: skip


def restore(idata: xr.DataTree) -> Fit:
    """The fit that saved this tree."""
    return Fit._restored(idata)
