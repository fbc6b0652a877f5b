"""The `Poisson` family.

An item's statistics are its counts, its size factor at each feature that was observed, and the
part of its log likelihood that no rate affects.
"""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import xarray as xr
from jax import Array
from jax.scipy.special import gammaln
from scipy import special

from bayesclust_jax.data.count_table import counts, counts_like
from bayesclust_jax.families.base import Cluster, Items
from bayesclust_jax.families.counts import FEWER_CELLS, check_mode, off_the_edge
from bayesclust_jax.families.design import blank_table
from bayesclust_jax.families.linear import Linear
from bayesclust_jax.gamma import log_gamma
from bayesclust_jax.machine import require_memory
from bayesclust_jax.priors import Values, check_arguments, describe, per_feature

SMALLEST_RATE = 1e-300  # the log of 0 would turn a count of 0 into NaN
LARGEST_MEAN = 1e15  # of a simulated count; past it, floats skip whole numbers


def typical_rates(data: xr.Dataset) -> np.ndarray:
    """Each feature's rate over all items, kept above 0."""
    values, factors = data["count"].to_numpy(), data["size_factor"].to_numpy()
    exposures = factors @ ~np.isnan(values) + factors.mean() / 2
    return (np.nansum(values, axis=0, dtype=float) + 0.5) / exposures


def count_template(num_items: int, design: dict[str, Any]) -> xr.Dataset:
    """Counts of 1, with the design's gaps and size factors."""
    of_table = {name: value for name, value in design.items() if name != "size_factors"}
    table = blank_table(num_items, of_table, "size_factors", bytes_each=48)
    return counts(table + 1, size_factors=design.get("size_factors"))


class Poisson(Linear):
    """Counts whose means are the item's size factor times the cluster's rate for each feature.

    Args:
        rate: One `dist.Gamma` for all features, or one with a value per feature. The default is
            exponential, with each feature's rate over all items as its mean.
    """

    affinity_is_predictive = True
    # Set by `resolve`: the (feature,) parameters of the prior.
    shapes: Any
    exposures: Any

    def __init__(self, rate: dist.Distribution | None = None) -> None:
        if rate is not None and (not isinstance(rate, dist.Gamma) or len(rate.shape()) > 1):
            raise ValueError(
                "The rates are integrated out, so their prior must be a Gamma, or one with a value "
                f"per feature; not {describe(rate)}. NegativeBinomial takes any prior."
            )
        self.priors = {"rate": None if rate is None else check_arguments("rate", rate)}

    def check(self, data: Any, like: xr.Dataset | None = None) -> xr.Dataset:
        return counts(data) if like is None else counts_like(data, like)

    def resolve(self, data: xr.Dataset) -> Self:
        prior, count = self.priors["rate"], data.sizes["feature"]
        if prior is None:
            prior = dist.Gamma(np.ones(count), 1 / typical_rates(data))
        shapes, exposures = per_feature("rate", prior, count, "concentration", "rate")
        priors = {"rate": dist.Gamma(shapes, exposures)}
        return self._with(priors=priors, shapes=shapes, exposures=exposures, sketches={})

    def reduce(self, data: xr.Dataset) -> Items:
        values, factors = data["count"].to_numpy(), data["size_factor"].to_numpy()[:, None]
        require_memory(40 * values.size, f"Summing {values.size:,} counts", FEWER_CELLS)
        seen, values = ~np.isnan(values), np.nan_to_num(values).astype(float)
        constants = (values * np.log(factors) - special.gammaln(values + 1)).sum(1, keepdims=True)
        return Items(np.hstack([values, seen * factors, constants]))

    def dims(self, name: str) -> tuple[str, ...]:
        return ("feature",) if name == "rate" else ()

    def _posterior(self, statistics: Array, heat: Any = 1.0) -> tuple[Array, Array]:
        totals, exposures = heat * jnp.maximum(statistics[:-1], 0.0).reshape(2, -1)
        return self.shapes + totals, self.exposures + exposures

    def _log_integral(self, statistics: Array, heat: Any = 1.0) -> Array:
        shapes, exposures = self._posterior(statistics, heat)
        return (gammaln(shapes) - shapes * jnp.log(exposures)).sum() + heat * statistics[-1]

    def log_marginal(
        self, cluster: Cluster, retained: Values, shared: Values, items: Items, heat: Array
    ) -> Array:
        prior = (gammaln(self.shapes) - self.shapes * jnp.log(self.exposures)).sum()
        return self._log_integral(cluster.statistics, heat) - prior

    def affinity(self, statistics: Array, cluster: Cluster, pool: Cluster) -> Array:
        joined = self._log_integral(cluster.statistics + statistics)
        return joined - self._log_integral(cluster.statistics)

    def complete(
        self, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        shapes, exposures = self._posterior(cluster.statistics, heat)
        return {"rate": jnp.exp(log_gamma(key, shapes)) / exposures}

    def linear(self, parameters: Values, num_statistics: int) -> tuple[Array, Array]:
        rates = jnp.maximum(parameters["rate"], SMALLEST_RATE)
        weights = jnp.concatenate([jnp.log(rates), -rates, jnp.ones_like(rates[..., :1])], axis=-1)
        return weights, jnp.zeros(())

    def maximize(self, cluster: Cluster, current: Values, with_prior: Array) -> Values:
        totals, exposures = cluster.statistics[:-1].reshape(2, -1)
        totals += with_prior * (self.shapes - 1)
        exposures += with_prior * self.exposures
        rates = jnp.where(exposures > 1e-200, totals / exposures, self.shapes / self.exposures)
        return {"rate": rates}

    def log_prior(self, parameters: Values) -> Array:
        rates = jnp.maximum(parameters["rate"], SMALLEST_RATE)
        return ((self.shapes - 1) * jnp.log(rates) - self.exposures * rates).sum()

    def check_mode(self) -> None:
        check_mode("rate", self.shapes)

    def smoothed(self) -> Self:
        return self._with(shapes=off_the_edge(self.shapes))

    @property
    def num_parameters(self) -> int:
        return len(self.shapes)

    def template(self, num_items: int, **design: Any) -> xr.Dataset:
        return count_template(num_items, design)

    def outcomes(self, data: xr.Dataset) -> tuple[str, ...]:
        return ("count",)

    def check_parameters(self, chosen: dict[str, np.ndarray]) -> None:
        if any(rates.min() < 0 for rates in chosen.values()):
            raise ValueError("rate must not be negative.")

    def simulate(
        self,
        rng: np.random.Generator,
        parameters: dict[str, np.ndarray],
        labels: np.ndarray,
        template: xr.Dataset,
    ) -> xr.Dataset:
        means = parameters["rate"][labels] * template["size_factor"].to_numpy()[:, None]
        if not means.max() < LARGEST_MEAN:
            raise ValueError(
                f"A count would have the mean {means.max():g}, and the limit is {LARGEST_MEAN:g}. "
                "Lower the rate, its prior or the size factors."
            )
        return template.assign(
            count=template["count"].copy(data=0 * template["count"].values + rng.poisson(means))
        )
