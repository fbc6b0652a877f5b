"""The `Categorical` family. A *category* is one level of one feature.

An item's statistics say which categories it has, then which features were observed.
"""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import xarray as xr
from jax import Array

from bayesclust_jax.arguments import check_count
from bayesclust_jax.data import categorical, levels_of, read_like
from bayesclust_jax.families.base import Cluster, Gaps, Items
from bayesclust_jax.families.counts import (
    NEGLIGIBLE_COUNT,
    SMALLEST_PROBABILITY,
    DirichletCounts,
    check_mode,
    check_probabilities,
    draw_outcomes,
    off_the_edge,
    running_totals,
)
from bayesclust_jax.families.design import blank_table, require_values
from bayesclust_jax.gamma import log_gamma
from bayesclust_jax.machine import require_memory
from bayesclust_jax.priors import Values, check_arguments, describe

LEVEL_BYTES = 400  # for its name, in several forms


class Categorical(DirichletCounts):
    """Latent classes: features with a few levels each, independent within a cluster.

    Missing cells are integrated out.

    Args:
        probability: The `dist.Dirichlet` prior on a cluster's probabilities for each feature. One
            with equal values serves features with any number of levels. The default is flat.
    """

    affinity_is_predictive = True
    # Set by `resolve`.
    feature_of: Any  # (category,)
    weights: Any  # (category,) the prior's parameters
    totals: Any  # (feature,) their sums

    def __init__(self, probability: dist.Distribution | None = None) -> None:
        if probability is None:
            probability = dist.Dirichlet(np.ones(2))
        if not isinstance(probability, dist.Dirichlet) or probability.batch_shape:
            raise ValueError(
                "The probabilities are integrated out, so their prior must be one Dirichlet, such "
                f"as dist.Dirichlet(np.full(5, 0.5)); not {describe(probability)}."
            )
        self.priors = {"probability": check_arguments("probability", probability)}

    def check(self, data: Any, like: xr.DataArray | None = None) -> xr.DataArray:
        return categorical(data) if like is None else read_like(data, like)

    def resolve(self, data: xr.DataArray) -> Self:
        counts, given = _level_counts(data), self.priors["probability"].concentration
        feature_of = np.repeat(np.arange(len(counts)), counts)
        if np.ptp(given) == 0:
            weights, given = np.full(len(feature_of), given[0]), np.full(counts.max(), given[0])
        elif (counts == len(given)).all():
            weights = np.tile(given, len(counts))
        else:
            other = int(np.argmax(counts != len(given)))
            raise ValueError(
                f"The prior on probability has {len(given)} unequal values, but the feature "
                f"{data['feature'].values[other]!r} has {counts[other]} levels. Declare the same "
                "levels= for all features, or make the values equal."
            )
        # A feature with no levels has no counts, so any total will do.
        totals = np.bincount(feature_of, weights, len(counts)) + (counts == 0)
        return self._with(
            priors={"probability": dist.Dirichlet(given)},
            feature_of=feature_of,
            weights=weights,
            totals=totals,
            sketches={},
        )

    def reduce(self, data: xr.DataArray) -> Items:
        width, firsts = len(self.weights), _firsts(data)
        require_memory(
            2 * len(data) * (width + len(firsts)),  # here, and on the device
            f"Counting {width:,} levels for each of {len(data):,} items",
            "Merge rare levels, or leave the features that have many out with exclude=.",
        )
        statistics = np.zeros((len(data), width + len(firsts)), np.int8)
        for feature, codes in enumerate(data.to_numpy().T):
            statistics[:, width + feature] = observed = ~np.isnan(codes)
            statistics[observed, firsts[feature] + codes[observed].astype(int)] = 1
        return Items(statistics)

    def dims(self, name: str) -> tuple[str, ...]:
        return ("category",) if name == "probability" else ()

    def coords(self, data: xr.DataArray) -> dict[str, Any]:
        named = zip(data["feature"].to_numpy(), levels_of(data), strict=True)
        return {"category": [f"{name}: {level}" for name, levels in named for level in levels]}

    @property
    def pseudocounts(self) -> tuple[Any, Any]:
        return self.weights, self.totals

    def counts(self, size: Array, statistics: Array) -> tuple[Array, Array]:
        return statistics[: len(self.weights)], statistics[len(self.weights) :]

    def complete(
        self, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        logs, group = log_gamma(key, self.posterior(cluster, heat)[0]), self.feature_of
        gammas = jnp.exp(logs - jax.ops.segment_max(logs, group, len(self.totals))[group])
        return {"probability": gammas / jax.ops.segment_sum(gammas, group, len(self.totals))[group]}

    def score(self, items: Items, parameters: Values, shared: Values, heat: Array) -> Array:
        logs = _logs(parameters)
        return heat * (items.statistics[:, : len(self.weights)].astype(float) @ logs.T)

    def linear(self, parameters: Values, num_statistics: int) -> tuple[Array, Array]:
        return jnp.pad(_logs(parameters), (0, len(self.totals))), jnp.zeros(())

    def maximize(self, cluster: Cluster, current: Values, with_prior: Array) -> Values:
        counts, group = cluster.statistics[: len(self.weights)], self.feature_of
        counts += with_prior * (self.weights - 1) + NEGLIGIBLE_COUNT
        return {"probability": counts / jax.ops.segment_sum(counts, group, len(self.totals))[group]}

    def log_prior(self, parameters: Values) -> Array:
        return (self.weights - 1) @ _logs(parameters)

    def smoothed(self) -> Self:
        weights = off_the_edge(self.weights)
        added = np.bincount(self.feature_of, weights - self.weights, len(self.totals))
        return self._with(weights=weights, totals=self.totals + added)

    def check_mode(self) -> None:
        check_mode("probability", self.weights)

    @property
    def num_parameters(self) -> int:
        return len(self.feature_of) - len(np.unique(self.feature_of))

    def gaps(self, data: xr.DataArray) -> Gaps:
        items, categories = np.nonzero(np.isnan(data.to_numpy())[:, self.feature_of])
        levels = np.array([level for levels in levels_of(data) for level in levels], object)
        columns = {
            "item": data.indexes["item"][items],
            "feature": data.indexes["feature"][self.feature_of[categories]],
            "level": levels[categories],
        }
        return Gaps(pd.MultiIndex.from_frame(pd.DataFrame(columns)), items, categories)

    def template(self, num_items: int, num_levels: Any = 3, **design: Any) -> xr.DataArray:
        table = blank_table(num_items, design, "num_levels")
        if np.shape(num_levels) not in ((), table.shape[1:]):
            raise ValueError(f"num_levels must be one number, or one for each of {table.shape[1]}.")
        given = np.broadcast_to(num_levels, table.shape[1]).tolist()
        counts = [check_count("num_levels", count) for count in given]
        require_values(sum(counts), "num_levels or num_features", LEVEL_BYTES)
        names = categorical(table)["feature"].to_numpy()
        levels = {name: list(range(count)) for name, count in zip(names, counts, strict=True)}
        return categorical(table, levels=levels)

    def check_parameters(self, chosen: dict[str, np.ndarray]) -> None:
        check_probabilities(chosen)
        for row in chosen.get("probability", ()):
            if not np.allclose(np.bincount(self.feature_of, row), 1):
                raise ValueError(
                    "probability lists the levels of each feature in turn, and each feature's "
                    "must sum to 1."
                )

    def simulate(
        self,
        rng: np.random.Generator,
        parameters: dict[str, np.ndarray],
        labels: np.ndarray,
        template: xr.DataArray,
    ) -> xr.DataArray:
        values = template.to_numpy().copy()
        tables = np.split(parameters["probability"], _firsts(template)[1:], axis=1)
        for feature, chances in enumerate(tables):
            values[:, feature] += draw_outcomes(rng, running_totals(chances[:, :-1]), labels)
        return template.copy(data=values)


def _logs(parameters: Values) -> Array:
    return jnp.log(jnp.maximum(parameters["probability"], SMALLEST_PROBABILITY))


def _level_counts(data: xr.DataArray) -> np.ndarray:
    return np.array([len(levels) for levels in levels_of(data)])


def _firsts(data: xr.DataArray) -> np.ndarray:
    """Each feature's first category."""
    counts = _level_counts(data)
    return counts.cumsum() - counts
