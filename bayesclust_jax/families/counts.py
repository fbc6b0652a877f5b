"""Families whose items are counts of outcomes, with a Dirichlet prior on each group of outcomes."""

import math
from abc import abstractmethod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesclust_jax.families.base import Cluster, Family, Items
from bayesclust_jax.priors import Values

# Probabilities are kept off 0, whose log would turn a count of 0 into NaN in a matrix product.
SMALLEST_PROBABILITY = 1e-300
# Added to every count in EM, so that a group with none gets equal probabilities.
NEGLIGIBLE_COUNT = 1e-100
FEWER_CELLS = "Use fewer items, or leave features out with exclude=."


class DirichletCounts(Family):
    """All its parameters are collapsible."""

    unused = ("priors",)

    @property
    @abstractmethod
    def pseudocounts(self) -> tuple[Any, Any]:
        """The prior's (outcome,) parameters, and their (group,) totals."""

    @abstractmethod
    def counts(self, size: Array, statistics: Array) -> tuple[Array, Array]:
        """A cluster's (outcome,) counts and (group,) totals, both linear in the arguments."""

    def posterior(self, cluster: Cluster, heat: Any = 1.0) -> tuple[Array, Array]:
        """The Dirichlet parameters given the cluster, and their totals."""
        counts, totals = self.counts(cluster.size, cluster.statistics)
        return self.pseudocounts[0] + heat * counts, self.pseudocounts[1] + heat * totals

    def log_marginal(
        self, cluster: Cluster, retained: Values, shared: Values, items: Items, heat: Array
    ) -> Array:
        return _log_beta(*self.posterior(cluster, heat)) - _log_beta(*self.pseudocounts)

    def affinity(self, statistics: Array, cluster: Cluster, pool: Cluster) -> Array:
        own, own_totals = self.counts(jnp.ones(()), statistics)
        counts, totals = self.posterior(cluster)
        return jnp.vdot(own, jnp.log(counts)) - jnp.vdot(own_totals, jnp.log(totals))


def sum_of_logs(values: Array) -> Array:
    """Of a vector of probabilities. Logs are slow, so it takes one for each product of six."""
    rows = jnp.pad(values, (0, -len(values) % 6), constant_values=1.0).reshape(6, -1)
    return jnp.log(math.prod(rows)).sum()


def _log_beta(counts: Array, totals: Array) -> Array:
    return _gammaln(counts).sum() - _gammaln(totals).sum()


def _gammaln(x: Array) -> Array:
    """For positive x, to 1e-12, by Stirling's series at x + 8. JAX's own is much slower."""
    z = x + 8
    u = 1 / z**2
    series = (1 / 12 - u * (1 / 360 - u * (1 / 1260 - u * (1 / 1680 - u / 1188)))) / z
    skipped = jnp.log(math.prod(x + step for step in range(8)))
    return (z - 0.5) * jnp.log(z) - z + math.log(2 * math.pi) / 2 + series - skipped


def rough_log_rising(start: Array, steps: Array) -> Array:
    """About gammaln(start + steps) - gammaln(start), for one log per step count."""
    return (start + steps - 0.5) * jnp.log(start + steps) - (start - 0.5) * jnp.log(start) - steps


def check_mode(name: str, pseudocounts: Any) -> None:
    """Refuse a Dirichlet or Beta prior whose density is infinite at 0."""
    if (least := np.min(pseudocounts, initial=1)) < 1:
        raise ValueError(
            f"The prior on {name} has a parameter of {least:g}, and below 1 there is no posterior "
            'mode. Raise it to 1 or more, or use method="ml".'
        )


def off_the_edge(pseudocounts: np.ndarray) -> np.ndarray:
    """Where a mode could be 0, the prior whose mode is the posterior mean."""
    return pseudocounts + (pseudocounts <= 1)


def check_probabilities(chosen: dict[str, np.ndarray]) -> None:
    """Refuse values, chosen for a simulation, outside 0 to 1."""
    for name, values in chosen.items():
        if values.min() < 0 or values.max() > 1:
            raise ValueError(
                f"{name} must lie between 0 and 1, not from {values.min():g} to {values.max():g}."
            )


def running_totals(chances: np.ndarray) -> np.ndarray:
    """Of (row, outcome) chances. Row r's run from r to r + 1, so one search serves all rows."""
    return np.arange(len(chances))[:, None] + chances.cumsum(1).clip(0, 1)


def draw_outcomes(rng: np.random.Generator, totals: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """One from each of these `rows`; one past the last outcome if the row's chances fall short."""
    found = np.searchsorted(totals.ravel(), rows + rng.random(len(rows)), "right")
    return found - rows * totals.shape[1]
