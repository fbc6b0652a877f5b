"""What every fitted mixture offers, however it was fitted."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
import xarray as xr

from bayesclust_jax import plots, storage
from bayesclust_jax.arguments import check_names
from bayesclust_jax.families import FAMILIES, Data, Family
from bayesclust_jax.runtime import full_precision
from bayesclust_jax.summaries import report, tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _Unavailable:
    """Stands for a family that a file could not hold."""

    def __init__(self, lacking: str) -> None:
        self.lacking = lacking

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise ValueError(f"For this, a loaded fit needs {self.lacking}")


class Result(ABC):
    """Clusters, numbered from 0 by decreasing size.

    Tables and arrays are copies: editing them leaves the result as it was.

    Attributes:
        idata: Everything, as the `xarray.DataTree` that ArviZ reads and `save` writes.
    """

    def __init__(self, idata: xr.DataTree, family: Family) -> None:
        self.idata, self._family = idata, family

    @classmethod
    def _restored(cls, idata: xr.DataTree) -> Self:
        run = json.loads(idata.attrs["run"])
        if run["family"] not in FAMILIES:
            lacking = f"its family: load(path, family={run['family']}(...))."
            return cls(idata, _Unavailable(lacking))  # type: ignore[arg-type]
        # Scoring needs the family's constants and the stored parameters, but none of its priors.
        with full_precision():
            try:
                family = FAMILIES[run["family"]].from_settings(run["settings"])
            except LookupError as lacking:
                return cls(idata, _Unavailable(str(lacking)))  # type: ignore[arg-type]
            return cls(idata, family.resolve(tables.scaled_to(idata)))

    def _with_family(self, family: Family) -> Self:
        if json.loads(json.dumps(family.settings)) != self._run["settings"]:
            raise ValueError(
                f"The saved {self._run['family']} had the settings {self._run['settings']}, but "
                f"family= has {family.settings}."
            )
        with full_precision():
            return type(self)(self.idata, family.resolve(tables.scaled_to(self.idata)))

    @cached_property
    def _run(self) -> dict[str, Any]:
        return json.loads(self.idata.attrs["run"])

    @property
    def _num_clusters(self) -> int:
        return self.idata["clustering"].sizes["cluster"]

    @property
    def _data(self) -> Data:
        return tables.observed(self.idata)

    @property
    def data(self) -> Data:
        """The data that were clustered."""
        return self._data.copy(deep=True)

    @property
    def priors(self) -> dict[str, str]:
        """The priors that were in force, with defaults as they were scaled to the data."""
        return dict(self._run["priors"])

    @property
    def labels(self) -> pd.Series:
        """Each item's cluster. Of a sampled fit, the partition nearest to all the draws."""
        return self.idata["clustering"]["label"].to_series().rename("cluster").copy()

    @property
    def membership(self) -> pd.DataFrame:
        """(item, cluster) probabilities; of a sampled fit, aligned by Stephens' method."""
        return self.idata["clustering"].to_dataset()["membership"].to_pandas().copy()

    @property
    def assignments(self) -> pd.DataFrame:
        """Each item's label, its two most probable clusters, and the data's other columns."""
        return tables.assignments(self.labels, self.membership, tables.annotations(self._data))

    @property
    def parameters(self) -> xr.Dataset:
        """Every cluster's parameters. Sampled ones have a mean, a median and a 95% interval."""
        return self.idata["parameters"].to_dataset().copy(deep=True)

    @property
    def clusters(self) -> pd.DataFrame:
        """Per cluster: its size, its members' mean probability, and its scalar parameters."""
        return tables.clusters(self.labels, self.membership, self.parameters)

    def crosstab(self, column: Any) -> pd.DataFrame:
        """Count items by cluster and by a column kept with the data, or by any labels given."""
        return tables.crosstab(self.labels, column, tables.annotations(self._data))

    @abstractmethod
    def coclustering(self, items: Sequence[str] | None = None) -> pd.DataFrame:
        """The probability that two items share a cluster, for all pairs or those among `items`."""

    @abstractmethod
    def predict_proba(self, new: Any) -> pd.DataFrame:
        """(item, cluster) probabilities of new items, given that each joins one of the clusters."""

    def predict(self, new: Any) -> pd.Series:
        """The most probable cluster of each new item."""
        return self.predict_proba(new).idxmax(axis=1).rename("cluster")

    @property
    def plot_kinds(self) -> list[str]:
        """What `plot` can draw for this family."""
        return list(plots.of_family(self._family))

    def plot(self, kind: str = "clusters", clusters: Sequence[int] | None = None) -> "Figure":
        """One of `plot_kinds`, for `clusters`; by default, the largest."""
        kinds = plots.of_family(self._family)
        check_names({kind: None}, kinds, f"plot of {type(self._family).__name__} data")
        return kinds[kind](plots.Clustering(self._data, self.labels, self.parameters, clusters))

    def plot_clusters(self, clusters: Sequence[int] | None = None) -> "Figure":
        """What each of `clusters` is like: its mean curve, or its profile of probabilities."""
        return self.plot("clusters", clusters)

    def plot_data(self) -> "Figure":
        """Binary or categorical data, with the items in order of cluster."""
        return self.plot("data")

    def plot_standard_deviations(self) -> "Figure":
        """The standard deviations of each cluster of time courses."""
        return self.plot("standard_deviations")

    def plot_membership_pca(self) -> "Figure":
        """The items on the first two principal components of their membership probabilities."""
        return plots.membership_pca(self.labels, self.membership)

    def plot_certainty(self) -> "Figure":
        """Each item's probability of its own cluster."""
        return plots.certainty(self.labels, self.membership)

    def plot_coclustering(self) -> "Figure":
        """The probability that two items share a cluster, with the items in order of cluster."""
        return plots.coclustering(self.labels, self.membership, self.coclustering)

    def save(self, path: storage.PathLike, *, overwrite: bool = False) -> None:
        """Write a netCDF file for `load`. An existing file is replaced only if `overwrite`."""
        # Most slots are empty and most labels repeat, so the draws shrink many times over.
        storage.write(self.idata, path, overwrite, packed=list({"unaligned"} & {*self.idata}))

    @abstractmethod
    def _report(self) -> report.Report: ...

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()
