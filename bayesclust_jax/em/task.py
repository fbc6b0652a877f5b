"""A model, data and covariates made ready for EM, and its solutions as labelled trees."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayesclust_jax.arguments import as_number, check_count, check_names
from bayesclust_jax.devices import Devices, mesh_of
from bayesclust_jax.em import covariates as columns
from bayesclust_jax.em.optimizer import Optimizer
from bayesclust_jax.em.records import Settings, Solution
from bayesclust_jax.em.steps import EMPTY
from bayesclust_jax.families import Family
from bayesclust_jax.mcmc.initial import checked_labels
from bayesclust_jax.partitions import FiniteMixture, Partition
from bayesclust_jax.priors import describe
from bayesclust_jax.runtime import full_precision
from bayesclust_jax.summaries import tables
from bayesclust_jax.summaries.optimum_report import METHODS
from bayesclust_jax.unconstrained import Coordinates

MAX_STEPS, TOLERANCE = 5000, 1e-7


def check_finite(partition: Partition) -> None:
    if not isinstance(partition, FiniteMixture):
        raise ValueError(
            "EM needs a finite mixture, and a Dirichlet process has no number of components. Use "
            "Mixture(family, FiniteMixture(3)).optimize(data), or Mixture(family, "
            "FiniteMixture()).select(data, num_components=range(1, 9)), or sample this model."
        )


def fixed_count(partition: Partition) -> int:
    """The K of a model that has just one."""
    check_finite(partition)
    if not isinstance(count := partition.priors["num_components"], np.integer):
        raise ValueError(
            f"EM needs a fixed number of components, not the prior {describe(count)}. Fix it, as "
            "in FiniteMixture(3); compare several with select(data, num_components=range(1, 9)); "
            "or sample this model."
        )
    return int(count)


def settings(
    partition: Partition,
    method: str,
    num_starts: Any,
    max_steps: Any,
    tolerance: Any,
    seed: Any,
    devices: Devices = None,
) -> Settings:
    """The arguments, validated."""
    check_finite(partition)
    check_names({method: None}, METHODS, "method")
    concentration = float(partition.priors["weight_concentration"])
    if method == "map" and concentration < 1:
        raise ValueError(
            f"weight_concentration is {concentration:g}, and below 1 there is no posterior mode. "
            'Raise it to 1 or more, or use method="ml".'
        )
    if as_number("tolerance", tolerance, "a number of at least 0") < 0:
        raise ValueError(f"tolerance must be a number of at least 0, not {tolerance!r}.")
    return Settings(
        method == "map",
        concentration,
        None if num_starts is None else check_count("num_starts", num_starts),
        check_count("max_steps", max_steps),
        float(tolerance),
        check_count("seed", seed, least=0),
        mesh_of(devices),
    )


class Task:
    """What `Mixture.optimize` and `Mixture.select` share."""

    def __init__(
        self, family: Family, data: Any, covariates: Any, capacity: int, chosen: Settings
    ) -> None:
        self.data = data = family.check(data)
        self.num_items = data.sizes["item"]
        if capacity > self.num_items:
            raise ValueError(
                f"num_components can be at most the number of items, {self.num_items:,}, "
                f"not {capacity}."
            )
        self.table = columns.table_of(covariates, tables.annotations(data))
        self.levels = columns.levels_of(self.table)
        if self.levels and chosen.with_prior and chosen.weight_concentration != 1:
            raise ValueError("Covariates replace the weights' prior: drop weight_concentration.")
        matrix, self.mixing = columns.whitened(self.table, self.levels)
        with full_precision():
            self.family = family.resolve(data)
            if chosen.with_prior:
                self.family.check_mode()
            items = self.family.prepare(data)
        self.optimizer = Optimizer(self.family, items, matrix, capacity, chosen)

    def climb(self, init: Any) -> Solution:
        """One run from labels or memberships."""
        names = self.data.indexes["item"]
        return self.optimizer.climb(_membership(init, names, self.optimizer.capacity))

    def criteria(self, solution: Solution) -> dict[str, Any]:
        """How well a solution fits. N, in BIC, is the number of items."""
        count = len(_occupied(solution))
        free = (count - 1) * len(self.mixing) + count * int(self.family.num_parameters)
        free += Coordinates(self.family.shared_priors).size
        fit = float(solution.log_densities.sum())
        bic = float(-2 * fit + free * np.log(self.num_items))
        return {
            "num_clusters": count,
            "log_likelihood": fit,
            "num_parameters": free,
            "bic": bic,
            "icl": bic - 2 * float(np.log(solution.membership.max(1)).sum()),
            "converged": solution.converged,
            "degenerate": solution.degenerate,
        }

    def tree(self, solution: Solution) -> xr.DataTree:
        """All that an `Optimum` holds. Empty components are dropped, and the rest sorted."""
        best, expected = solution.membership.argmax(1), solution.membership.sum(0)
        order = _occupied(solution)
        sizes = np.bincount(best, minlength=len(expected))
        order = order[np.lexsort((-expected[order], -sizes[order]))]
        numbers = np.empty(len(expected), int)
        numbers[order] = clusters = np.arange(len(order))
        membership = solution.membership[:, order]
        coefficients = solution.coefficients[order] @ self.mixing.T
        raw = {name: values[order] for name, values in solution.parameters.items()}
        weights = membership.mean(0) if self.levels else np.exp(coefficients[:, 0])
        components = self._by_cluster(raw, clusters)
        shown = self._by_cluster(self.family.report(raw) | {"weight": weights}, clusters)
        terms = columns.design(self.table.iloc[:1], self.levels).columns
        groups = {
            "observed_data": tables.as_group(self.data),
            "clustering": xr.Dataset(
                {
                    "label": ("item", numbers[best]),
                    "membership": (("item", "cluster"), membership),
                    "log_density": ("item", solution.log_densities),
                },
                self._item_coords().assign(cluster=clusters),
            ),
            "parameters": shown.expand_dims(statistic=["estimate"]),
            "components": components,
            "weights": xr.Dataset(
                {"coefficient": (("cluster", "term"), coefficients - coefficients[0])}
                | {
                    f"covariate_{number}": ("item", _storable(self.table[name], levels))
                    for number, (name, levels) in enumerate(self.levels.items())
                },
                {"cluster": clusters, "term": terms.to_numpy(object)},
            ),
            "trace": xr.Dataset({"objective": ("step", solution.trace)}),
        }
        tree = xr.DataTree.from_dict(groups)
        tree.attrs = {"kind": "optimum", "run": json.dumps(self._description(solution))}
        return tree

    def _item_coords(self) -> xr.Coordinates:
        # Sharing the index saves seconds for a million names.
        return xr.Coordinates(
            {"item": self.data["item"].variable}, {"item": self.data.xindexes["item"]}
        )

    def _by_cluster(self, arrays: dict[str, np.ndarray], clusters: np.ndarray) -> xr.Dataset:
        variables = {name: (("cluster", *self.family.dims(name)), v) for name, v in arrays.items()}
        used = {dim for dims, _ in variables.values() for dim in dims}
        named = {dim: v for dim, v in self.family.coords(self.data).items() if dim in used}
        return xr.Dataset(variables, named | {"cluster": clusters})

    def _description(self, solution: Solution) -> dict[str, Any]:
        chosen = self.optimizer.settings
        priors = self.family.described_priors
        priors["weight_concentration"] = describe(chosen.weight_concentration)
        return self.criteria(solution) | {
            "family": type(self.family).__name__,
            "settings": self.family.settings,
            "priors": priors if chosen.with_prior else {"none": METHODS["ml"]},
            "method": "map" if chosen.with_prior else "ml",
            "num_components": len(solution.coefficients),
            "covariates": self.levels,
            "num_starts": solution.num_starts,
            "num_steps": solution.num_steps,
            "num_searched": solution.num_searched,
            "seed": chosen.seed,
        }


def _occupied(solution: Solution) -> np.ndarray:
    """A prior on the weights can keep a component that holds no item."""
    log_weights = solution.coefficients[:, 0]
    kept = solution.membership.sum(0) > EMPTY
    if solution.coefficients.shape[1] == 1:
        kept |= np.exp(log_weights) * len(solution.membership) > EMPTY
    return np.flatnonzero(kept)


def _storable(column: pd.Series, levels: list[str] | None) -> np.ndarray:
    return column.to_numpy(float) if levels is None else columns.as_text(column).to_numpy(object)


def _membership(init: Any, names: pd.Index, num_components: int) -> np.ndarray:
    """(item, component) shares, from labels or from a table of probabilities."""
    if np.ndim(init) != 2:
        labels = checked_labels(init, names.to_numpy())
        shares = sparse.eye_array(labels.max() + 1, format="csr")[labels]
    elif isinstance(init, pd.DataFrame) and not columns.by_position(init.index, names):
        shares = init.rename(index=str).reindex(names).to_numpy(float)
    else:
        shares = np.asarray(init, float)
    if shares.shape != (len(names), num_components):
        raise ValueError(
            f"init has {shares.shape[0]:,} items in {shares.shape[1]} clusters, but there are "
            f"{len(names):,} items and {num_components} components."
        )
    shares = shares.toarray() if sparse.issparse(shares) else shares
    if (wrong := ~((shares >= 0).all(1) & np.isclose(shares.sum(1), 1, atol=1e-3))).any():
        raise ValueError(f"init must give item {names[wrong.argmax()]!r} shares that sum to 1.")
    return shares
