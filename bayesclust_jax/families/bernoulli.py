"""The `Bernoulli` family. An item's statistics are its ones, then its gaps if the data have any."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import xarray as xr
from jax import Array

from bayesclust_jax.data import binary, read_like
from bayesclust_jax.families.base import Cluster, Gaps, Items
from bayesclust_jax.families.counts import (
    FEWER_CELLS,
    NEGLIGIBLE_COUNT,
    SMALLEST_PROBABILITY,
    DirichletCounts,
    check_mode,
    check_probabilities,
    off_the_edge,
    sum_of_logs,
)
from bayesclust_jax.families.design import blank_table
from bayesclust_jax.gamma import log_gamma
from bayesclust_jax.machine import require_memory
from bayesclust_jax.priors import Values, check_arguments, describe, per_feature


class Bernoulli(DirichletCounts):
    """Yes/no features, independent within a cluster. Missing cells are integrated out.

    Args:
        probability: The prior on a cluster's probability of a 1: one `dist.Beta` for all features,
            or one with a value per feature. The default is `dist.Beta(1.0, 1.0)`.
    """

    affinity_is_predictive = True
    # Set by `resolve`: the (feature,) parameters of the prior.
    ones: Any
    zeros: Any

    def __init__(self, probability: dist.Distribution | None = None) -> None:
        if probability is None:
            probability = dist.Beta(np.float64(1), np.float64(1))
        if not isinstance(probability, dist.Beta) or len(probability.shape()) > 1:
            raise ValueError(
                "The probabilities are integrated out, so their prior must be a Beta, such as "
                "dist.Beta(0.5, 0.5), or one with a value per feature; not "
                f"{describe(probability)}."
            )
        self.priors = {"probability": check_arguments("probability", probability)}

    def check(self, data: Any, like: xr.DataArray | None = None) -> xr.DataArray:
        if like is not None:
            return read_like(data, like)
        if "levels" in getattr(data, "coords", ()):
            raise ValueError(
                "These data were read as categorical. Use Categorical, or read them with "
                "bc.data.binary."
            )
        return binary(data)

    def resolve(self, data: xr.DataArray) -> Self:
        prior, count = self.priors["probability"], data.sizes["feature"]
        ones, zeros = per_feature("probability", prior, count, "concentration1", "concentration0")
        return self._with(ones=ones, zeros=zeros, sketches={})

    def reduce(self, data: xr.DataArray) -> Items:
        require_memory(4 * data.size, f"Counting {data.size:,} cells", FEWER_CELLS)
        values = data.to_numpy()
        ones, gaps = values == 1, np.isnan(values)
        return Items((np.hstack([ones, gaps]) if gaps.any() else ones).view(np.int8))

    def dims(self, name: str) -> tuple[str, ...]:
        return ("feature",) if name == "probability" else ()

    @property
    def pseudocounts(self) -> tuple[Any, Any]:
        return jnp.stack([self.ones, self.zeros]), self.ones + self.zeros

    def _observed(self, size: Array, statistics: Array) -> tuple[Array, Array]:
        """Per feature, how many ones and how many cells."""
        count = len(self.ones)
        gaps = statistics[count:] if len(statistics) > count else jnp.zeros(count)
        return statistics[:count], size - gaps

    def counts(self, size: Array, statistics: Array) -> tuple[Array, Array]:
        ones, cells = self._observed(size, statistics)
        return jnp.stack([ones, cells - ones]), cells

    def affinity(self, statistics: Array, cluster: Cluster, pool: Cluster) -> Array:
        counts, totals = self.posterior(cluster)
        log_one, log_zero = jnp.log(counts / totals)
        weights, bias = self._linear(log_one, log_zero, len(statistics))
        return statistics @ weights + bias

    def log_predictive(self, statistics: Array, cluster: Cluster) -> Array:
        (ones, zeros), totals = self.posterior(cluster)
        one, observed = self._observed(jnp.ones(()), statistics)
        return sum_of_logs(jnp.where(observed > 0, jnp.where(one > 0, ones, zeros) / totals, 1.0))

    def _linear(self, log_one: Array, log_zero: Array, width: int) -> tuple[Array, Array]:
        """The log likelihood as weights on `width` statistics, and a constant."""
        weights = log_one - log_zero
        if width > len(self.ones):
            weights = jnp.concatenate([weights, -log_zero], axis=-1)
        return weights, log_zero.sum(-1)

    def complete(
        self, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        logit = self.complete_for_scoring(key, cluster, retained, shared, heat)["logit"]
        return {"probability": jax.nn.sigmoid(logit)}

    def complete_for_scoring(
        self, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        ones, zeros = log_gamma(key, self.posterior(cluster, heat)[0])
        return {"logit": ones - zeros}

    def score(self, items: Items, parameters: Values, shared: Values, heat: Array) -> Array:
        weights, bias = self.linear(parameters, items.statistics.shape[1])
        return heat * (items.statistics.astype(float) @ weights.T + bias)

    def linear(self, parameters: Values, num_statistics: int) -> tuple[Array, Array]:
        return self._linear(*_logs(parameters), num_statistics)

    def maximize(self, cluster: Cluster, current: Values, with_prior: Array) -> Values:
        # Rounding can leave a count of zeros just below 0.
        counts = jnp.maximum(self.counts(cluster.size, cluster.statistics)[0], 0.0)
        ones, zeros = counts + with_prior * (self.pseudocounts[0] - 1) + NEGLIGIBLE_COUNT
        return {"probability": ones / (ones + zeros)}

    def log_prior(self, parameters: Values) -> Array:
        return ((self.pseudocounts[0] - 1) * jnp.stack(_logs(parameters))).sum()

    def smoothed(self) -> Self:
        return self._with(ones=off_the_edge(self.ones), zeros=off_the_edge(self.zeros))

    def check_mode(self) -> None:
        check_mode("probability", [self.ones, self.zeros])

    @property
    def num_parameters(self) -> int:
        return len(self.ones)

    def gaps(self, data: xr.DataArray) -> Gaps:
        items, features = np.nonzero(np.isnan(data.to_numpy()))
        levels = [data.indexes["item"], data.indexes["feature"]]
        index = pd.MultiIndex(levels, [items, features], names=["item", "feature"])
        return Gaps(index, items, features)

    def template(self, num_items: int, **design: Any) -> xr.DataArray:
        return binary(blank_table(num_items, design))

    def check_parameters(self, chosen: dict[str, np.ndarray]) -> None:
        check_probabilities(chosen)

    def simulate(
        self,
        rng: np.random.Generator,
        parameters: dict[str, np.ndarray],
        labels: np.ndarray,
        template: xr.DataArray,
    ) -> xr.DataArray:
        values = template.to_numpy().copy()
        for feature, chances in enumerate(parameters["probability"].T):
            values[:, feature] += rng.random(len(labels)) < chances[labels]
        return template.copy(data=values)


def _logs(parameters: Values) -> tuple[Array, Array]:
    """Of the probabilities of a 1 and of a 0."""
    if "logit" in parameters:
        return jax.nn.log_sigmoid(parameters["logit"]), jax.nn.log_sigmoid(-parameters["logit"])
    # The largest float below 1 is as near as a probability can get.
    one = jnp.clip(parameters["probability"], SMALLEST_PROBABILITY, 1 - 2**-53)
    return jnp.log(one), jnp.log1p(-one)
