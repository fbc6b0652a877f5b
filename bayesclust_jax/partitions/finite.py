"""A finite mixture whose number of components is fixed or has a prior."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array, lax
from jax.scipy.special import gammaln
from scipy import special

from bayesclust_jax.arguments import as_number, check_count
from bayesclust_jax.partitions.base import MAX_CLUSTERS, Partition
from bayesclust_jax.priors import Values, check_arguments, describe, log_density
from bayesclust_jax.runtime import full_precision

MAX_COMPONENTS = 4096  # sums over the number of components end here
NEGLIGIBLE = 1e-6  # prior mass beyond that


@jax.jit
def _log_masses(prior: dist.Distribution) -> Array:
    counts = jnp.arange(MAX_COMPONENTS + 1)
    return jax.vmap(lambda count: log_density({"count": prior}, {"count": count}))(counts)


class FiniteMixture(Partition):
    """K components with symmetric Dirichlet weights, of which some may hold no item.

    A fit reports `num_components`, which is K, and `num_clusters`, the occupied ones.

    Args:
        num_components: A whole number, or any NumPyro distribution on whole numbers, which is
            restricted to K >= 1. The default is `dist.Poisson(1.0)`.
        max_components: If given, the distribution is truncated there.
        weight_concentration: Of the weights' Dirichlet prior. Larger values favour equal sizes.
    """

    limit: Any  # the largest K that has any mass
    # Set by `resolve`.
    log_labelled: Any  # by K: p(K) Gamma(K c) / Gamma(K c + items), for weight_concentration c
    log_summed: Any  # by t occupied: the sum over K of that, times the K! / (K - t)! labellings

    def __init__(
        self,
        num_components: int | dist.Distribution | None = None,
        max_components: int | None = None,
        weight_concentration: float = 1.0,
    ) -> None:
        concentration = as_number("weight_concentration", weight_concentration, "a positive number")
        if concentration <= 0:
            raise ValueError(f"weight_concentration must be positive, not {concentration:g}.")
        self.priors: dict[str, Any] = {
            "num_components": _checked_count_prior(num_components),
            "max_components": max_components,
            "weight_concentration": concentration,
        }
        if max_components is not None:
            self.priors["max_components"] = _checked_size("max_components", max_components)
        self.sketches = {}
        self.limit = np.flatnonzero(np.isfinite(self.log_prior()))[-1]

    def log_prior(self) -> np.ndarray:
        """Log p(K), for K from 0."""
        prior, most = self.priors["num_components"], self.priors["max_components"]
        counts = np.arange(MAX_COMPONENTS + 1)
        if isinstance(prior, dist.Distribution):
            with full_precision(), jax.ensure_compile_time_eval():
                logs = np.asarray(_log_masses(prior))
            logs = np.where(np.isnan(logs), -np.inf, logs)
            if most is None and np.exp(logs).sum() < 1 - NEGLIGIBLE:
                raise ValueError(
                    f"{describe(prior)} has mass outside 0 to {MAX_COMPONENTS} components. "
                    "Say where it ends with max_components."
                )
        else:
            logs = np.where(counts == prior, 0.0, -np.inf)
        logs = np.where((counts >= 1) & (counts <= (most or MAX_COMPONENTS)), logs, -np.inf)
        if not np.isfinite(logs).any():
            raise ValueError(
                f"num_components={describe(prior)} allows no number from 1 to "
                f"max_components={most or MAX_COMPONENTS}."
            )
        return logs - special.logsumexp(logs)

    def resolve(self, num_items: int) -> Self:
        log_prior, concentration = self.log_prior(), self.priors["weight_concentration"]
        counts = np.flatnonzero(np.isfinite(log_prior))
        labelled, totals = log_prior.copy(), counts * concentration
        labelled[counts] += special.gammaln(totals) - special.gammaln(totals + num_items)
        factorials = special.gammaln(np.arange(MAX_COMPONENTS + 1) + 1.0)
        summed, ordered = np.full(MAX_CLUSTERS + 2, -np.inf), labelled + factorials
        for occupied in range(min(counts[-1], num_items + 1, MAX_CLUSTERS + 1) + 1):
            terms = ordered[occupied:] - factorials[: len(factorials) - occupied]
            summed[occupied] = terms.max() + np.log(np.exp(terms - terms.max()).sum())
        return self._with(log_labelled=labelled, log_summed=summed)

    @property
    def is_fixed(self) -> bool:
        return not isinstance(self.priors["num_components"], dist.Distribution)

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "weight_concentration": float(self.priors["weight_concentration"]),
            "truncated_at": None if self.is_fixed else int(self.limit),
        }

    @property
    def described_priors(self) -> dict[str, str]:
        return {name: describe(prior) for name, prior in self.priors.items() if prior is not None}

    @property
    def max_clusters(self) -> Any:
        return self.limit

    def pull(self, sizes: Any) -> Any:
        return sizes + self.priors["weight_concentration"]

    def log_open(self, num_clusters: Array, num_items: Any, hyper: Values) -> Array:
        more = self.log_count_weight(num_clusters + 1, num_items, hyper)
        ratio = more - self.log_count_weight(num_clusters, num_items, hyper)
        return jnp.where(num_clusters < self.limit, ratio, -jnp.inf)

    def log_count_weight(self, num_clusters: Array, num_items: Any, hyper: Values) -> Array:
        summed = jnp.asarray(self.log_summed)[num_clusters]
        return summed + num_clusters * jnp.log(self.priors["weight_concentration"])

    def log_labelled_weight(self, num_components: Array, num_clusters: Array) -> Array:
        """What stands for `log_count_weight` when K is given and components have labels."""
        labelled = jnp.asarray(self.log_labelled)[num_components]
        return labelled + num_clusters * jnp.log(self.priors["weight_concentration"])

    def draw_counts(self, uniform: Array, num_clusters: Array) -> Values:
        """K given the occupied count, by inversion; it is seldom more than a few steps above."""

        def mass(count: Array) -> Array:
            labellings = gammaln(count + 1.0) - gammaln(count - num_clusters + 1.0)
            labelled, summed = jnp.asarray(self.log_labelled), jnp.asarray(self.log_summed)
            return jnp.exp(labelled[count] + labellings - summed[num_clusters])

        count, _ = lax.while_loop(
            lambda now: (now[1] <= uniform) & (now[0] < self.limit),
            lambda now: (now[0] + 1, now[1] + mass(now[0] + 1)),
            (num_clusters - 1, jnp.zeros(())),
        )
        return {"num_components": count}

    def unoccupied_pull(self, num_clusters: Any, values: dict[str, Any]) -> Any:
        return (values["num_components"] - num_clusters) * self.priors["weight_concentration"]

    def simulate(self, rng: np.random.Generator, key: np.ndarray, num_items: int) -> np.ndarray:
        count = rng.choice(MAX_COMPONENTS + 1, p=np.exp(self.log_prior()))
        weights = rng.dirichlet(np.full(count, self.priors["weight_concentration"]))
        return np.unique(rng.choice(count, num_items, p=weights), return_inverse=True)[1]


def _checked_size(name: str, value: Any) -> np.int64:
    if check_count(name, value) > MAX_COMPONENTS:
        raise ValueError(f"{name} can be at most {MAX_COMPONENTS}, not {value}.")
    return np.int64(value)


def _checked_count_prior(prior: Any) -> Any:
    if prior is None:
        prior = dist.Poisson(np.float64(1))
    if not isinstance(prior, dist.Distribution):
        return _checked_size("num_components", prior)
    if prior.shape() or not prior.is_discrete:
        raise ValueError(
            "The prior on num_components must be on one whole number, such as dist.Poisson(1.0) "
            f"or dist.DiscreteUniform(1, 20); {describe(prior)} is not."
        )
    return check_arguments("num_components", prior)
