"""The result of sampling a mixture."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import jax
import numpy as np
import pandas as pd
import xarray as xr
from numpyro.infer import MCMC

from bayesclust_jax import storage
from bayesclust_jax.families import FAMILIES, Family
from bayesclust_jax.mcmc.convergence import diagnose
from bayesclust_jax.mcmc.draws import Draws, Store
from bayesclust_jax.mcmc.driver import JUDGED
from bayesclust_jax.mcmc.kernel import DPAllocation
from bayesclust_jax.mcmc.state import Problem
from bayesclust_jax.priors import check_names, describe
from bayesclust_jax.runtime import full_precision
from bayesclust_jax.summaries import coclustering, inference_data, membership, report

MAX_COCLUSTERING_ITEMS = 10_000


class Fit:
    """Clusters with their uncertainty. Get one from `Mixture.sample`, `from_mcmc` or `load`.

    All summaries share the clusters of one point partition, numbered from 0 by decreasing size.

    Attributes:
        idata: The draws and summaries, as the `xarray.DataTree` that ArviZ reads.
    """

    def __init__(self, idata: xr.DataTree, family: Family) -> None:
        self.idata, self._family = idata, family

    @classmethod
    def _from_draws(cls, draws: Draws, problem: Problem, data: xr.DataArray, **run: Any) -> Self:
        family, partition = problem.model
        idata = inference_data.build(
            family, partition, data, problem.items, draws.values, draws.allocations,
            draws.allocation_draws, draws.move_names,
        )  # fmt: skip
        priors = {name: describe(p) for name, p in (family.priors | partition.priors).items()}
        description = {
            "family": type(family).__name__,
            "settings": family.settings,
            "partition": type(partition).__name__,
            "priors": priors,
            "num_warmup": draws.num_warmup,
            "thinning": draws.thinning,
        }
        idata.attrs["run"] = json.dumps(description | run)
        return cls(idata, family)

    @classmethod
    def from_mcmc(cls, mcmc: MCMC, data: Any = None) -> Self:
        """Summarise a finished `MCMC` of `DPAllocation`. Give `data` if it ran on prepared arrays."""
        kernel = mcmc.sampler
        if not isinstance(kernel, DPAllocation) or mcmc.last_state is None:
            raise ValueError("from_mcmc needs an MCMC of DPAllocation that has been run.")
        if data is None and kernel.data is None:
            raise ValueError("This run was given prepared arrays: use Fit.from_mcmc(mcmc, data).")
        if np.any(mcmc.last_state.stats["overflow"]):
            raise RuntimeError(
                f"The run failed: a chain needed more than capacity={kernel.capacity} clusters. "
                "Raise it, or use Mixture.sample, which adds slots as they are needed."
            )
        data = kernel.data if data is None else kernel.mixture.family.check(data)
        stats = mcmc.get_extra_fields(group_by_chain=True)
        values = {name: stats[f"stats.{name}"] for name in mcmc.last_state.stats}
        values = jax.device_get(mcmc.get_samples(group_by_chain=True) | values)
        if missing := mcmc.last_state.z.keys() - values.keys():
            raise ValueError(f"from_mcmc needs the sites that this run dropped: {sorted(missing)}.")
        if values["allocation"].shape[-1] != len(data):
            raise ValueError(
                f"The run had {values['allocation'].shape[-1]} items, not {len(data)}."
            )
        store = Store(mcmc.thinning)
        for index in range(values["lp"].shape[1]):
            store.add((index + 1) * mcmc.thinning, {n: v[:, index] for n, v in values.items()})
        draws = store.collected(
            [move.name for move in mcmc.last_state.chain.moves], mcmc.num_warmup
        )
        return cls._from_draws(draws, kernel.mixture.prepare(data), data, until_converged=False)

    @cached_property
    def _run(self) -> dict[str, Any]:
        return json.loads(self.idata.attrs["run"])

    @property
    def _unaligned(self) -> xr.Dataset:
        return self.idata["unaligned"].to_dataset()

    @property
    def data(self) -> xr.DataArray:
        """The data that were clustered."""
        return self.idata["observed_data"].to_dataset()["value"]

    @property
    def priors(self) -> dict[str, str]:
        """The priors that were in force, with defaults as they were scaled to the data."""
        return dict(self._run["priors"])

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """R-hat, effective sample size and Monte Carlo error of the quantities that are judged."""
        groups = {name: "sample_stats" if name == "lp" else "posterior" for name in JUDGED}
        rows = diagnose(
            {name: self.idata[group][name].to_numpy() for name, group in groups.items()}
        )
        return pd.DataFrame(rows).rename(columns={"rhat": "r_hat"}).set_index("name")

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
        counts = pd.Series(
            self.idata["posterior"]["num_clusters"].to_numpy().ravel(), name="num_clusters"
        )
        return counts.value_counts(normalize=True).sort_index().rename("probability")

    @property
    def labels(self) -> pd.Series:
        """Each item's cluster in the partition of least expected variation of information."""
        return self.idata["clustering"]["label"].to_series().rename("cluster").copy()

    @property
    def membership(self) -> pd.DataFrame:
        """(item, cluster) probabilities, aligned across draws and chains by Stephens' method."""
        return self.idata["clustering"].to_dataset()["membership"].to_pandas().copy()

    @property
    def assignments(self) -> pd.DataFrame:
        """Each item's label, its two most probable clusters, and the data's other columns."""
        probabilities, table = self.membership.to_numpy(), self.labels.to_frame()
        ranked = np.argsort(-probabilities, axis=1, kind="stable")
        for place, name in enumerate(("first", "second")):
            exists = place < ranked.shape[1]
            table[name] = pd.array(ranked[:, place] if exists else [None] * len(table), "Int64")
            table[f"{name}_probability"] = (
                probabilities[np.arange(len(table)), ranked[:, place]] if exists else 0.0
            )
        return table.join(pd.DataFrame(self._annotations, table.index), rsuffix="_in_data")

    @property
    def parameters(self) -> xr.Dataset:
        """Mean, median and 95% interval ("lower", "upper") of every cluster's parameters."""
        return self.idata["parameters"].to_dataset()

    @property
    def clusters(self) -> pd.DataFrame:
        """Per cluster: its size, its members' mean probability, and its scalar parameters."""
        labels, probabilities = self.labels.to_numpy(), self.membership
        own = probabilities.to_numpy()[np.arange(len(labels)), labels]
        sizes = np.bincount(labels)
        columns = {
            "size": sizes,
            "expected_size": probabilities.sum(),
            "certainty": np.bincount(labels, own) / sizes,
        }
        for name, values in self.parameters.items():
            if values.dims == ("statistic", "cluster"):
                for statistic in inference_data.STATISTICS:
                    columns[f"{name}_{statistic}"] = values.sel(statistic=statistic).to_numpy()
        return pd.DataFrame(columns, probabilities.columns)

    def coclustering(self, items: Sequence[str] | None = None) -> pd.DataFrame:
        """The probability that two items share a cluster, for all pairs or those among `items`."""
        allocations = self._unaligned["allocation"]
        if items is not None:
            positions = allocations.indexes["item"].get_indexer(list(items))
            if (positions < 0).any():
                raise ValueError(f"There is no item named {list(items)[positions.argmin()]!r}.")
            allocations = allocations.isel(item=positions)
        names = allocations.indexes["item"]
        if len(names) > MAX_COCLUSTERING_ITEMS:
            raise ValueError(
                f"A matrix of {len(names):,} items would take {8e-9 * len(names) ** 2:.1f} GB. "
                f"Choose at most {MAX_COCLUSTERING_ITEMS:,} with items=."
            )
        flat = allocations.to_numpy().reshape(-1, len(names))
        most = max(1000, inference_data.draws_to_average(len(names)))
        shares = coclustering(flat[membership.evenly(len(flat), most)])
        return pd.DataFrame(shares, names, names.rename("other_item"), copy=False)

    @property
    def _annotations(self) -> dict[str, np.ndarray]:
        coords = self.data.coords.items()
        return {str(n): c.to_numpy() for n, c in coords if c.dims == ("item",) and n != "item"}

    def crosstab(self, column: Any) -> pd.DataFrame:
        """Count items by cluster and by a column kept with the data, or by any labels given."""
        labels = self.labels
        if isinstance(column, str):
            check_names({column: None}, self._annotations, "column kept with the data")
            column = pd.Series(self._annotations[column], labels.index, name=column)
        elif isinstance(column, pd.Series) and not isinstance(column.index, pd.RangeIndex):
            column = column.rename(index=str).reindex(labels.index)
        else:
            column = pd.Series(np.asarray(column), labels.index, name=getattr(column, "name", None))
        return pd.crosstab(labels, column, dropna=False)

    def predict_proba(self, new: Any) -> pd.DataFrame:
        """(item, cluster) probabilities of new items, given that each joins one of the clusters."""
        new, clusters = self._family.check(new, like=self.data), self.membership.columns
        items = self._family.reduce(new)
        values = inference_data.mean_membership(self._family, items, self._unaligned, len(clusters))
        return pd.DataFrame(values, new.indexes["item"], clusters)

    def predict(self, new: Any) -> pd.Series:
        """The most probable cluster of each new item."""
        return self.predict_proba(new).idxmax(axis=1).rename("cluster")

    def membership_draws(self) -> Iterator[np.ndarray]:
        """The aligned (item, cluster) probabilities of each stored draw, chain after chain."""
        return membership.aligned_probabilities(
            self._family,
            self._family.reduce(self.data),
            *inference_data.stored_mixtures(self._unaligned),
            self.idata["clustering"].sizes["cluster"],
        )

    def add_log_likelihood(self) -> None:
        """Add the group that `az.loo` needs. Large fits leave it out: it is draws x items."""
        items = self._family.reduce(self.data)
        self.idata["log_likelihood"] = inference_data.log_likelihood(
            self._family, items, self._unaligned
        )

    def save(self, path: storage.PathLike, *, overwrite: bool = False) -> None:
        """Write a netCDF file for `load`. An existing file is replaced only if `overwrite`."""
        storage.write(self.idata, path, overwrite)

    def _report(self) -> report.Report:
        sizes, clusters, run = self.idata["posterior"].sizes, self.clusters, self._run
        overview = (
            f"{len(self.data):,} items in {len(clusters)} cluster{'s' * (len(clusters) > 1)} "
            f"({run['family']}, {run['partition']}). Draws: {sizes['chain']} x {sizes['draw']}, "
            f"thinned by {run['thinning']}, after {run['num_warmup']} sweeps of warm-up."
        )
        medians = [
            name for name in clusters if name.endswith("_median") and name != "weight_median"
        ]
        shown = clusters[["size", "certainty", *medians]].rename(
            columns=lambda n: n.removesuffix("_median")
        )
        likely = self.p_num_clusters.nlargest(10).sort_index()
        tables = {
            "Number of clusters": likely.round(3).to_frame().T,
            "Clusters (posterior medians)": shown,
            "Priors": pd.Series(self.priors).to_frame("prior"),
        }
        return report.Report(self.converged, self.verdict, overview, tables)

    def __repr__(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return self._report().text()

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return self._report().html()


def load(path: storage.PathLike) -> Fit:
    """Open a file written by `Fit.save`."""
    idata = storage.read(path)
    run = json.loads(idata.attrs["run"])
    check_names({run["family"]: None}, FAMILIES, "family that can be loaded")
    # Scoring needs the family's constants and the stored draws, but none of its priors.
    with full_precision():
        family = FAMILIES[run["family"]](**run["settings"]).resolve(
            idata["observed_data"].to_dataset()["value"]
        )
    return Fit(idata, family)
