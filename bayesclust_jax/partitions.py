"""Priors on how items group. They know no family."""

from abc import ABC, abstractmethod
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from jax.scipy.special import gammaln

from bayesclust_jax.priors import (
    Prior,
    Sketch,
    Values,
    check_positive,
    log_density,
    sketch,
    unknowns,
)
from bayesclust_jax.runtime import Node

# A Gamma prior with a tiny shape puts real mass below the smallest float.
SMALLEST_CONCENTRATION = 1e-300


class Partition(Node, ABC):
    """A prior of the form V(K) prod_k Gamma(pull(n_k)) / Gamma(pull(1)), over K occupied clusters.

    `hyper` holds the current values of whichever of `priors` are distributions.
    """

    priors: dict[str, Prior]
    sketches: dict[str, Sketch]

    def resolve(self) -> Self:
        """This prior, ready for a sampler."""
        return self._with(sketches={n: sketch(n, p) for n, p in unknowns(self.priors).items()})

    def replace(self, **priors: Any) -> Self:
        """A copy with other priors."""
        return type(self)(**(self.priors | priors))

    @abstractmethod
    def pull(self, sizes: Any) -> Any:
        """Weight with which a cluster of this size attracts one more item; linear in the size."""

    @abstractmethod
    def log_open(self, num_clusters: Array, num_items: int, hyper: Values) -> Array:
        """Log weight of opening one more cluster: log V(K + 1) - log V(K)."""

    @abstractmethod
    def log_count_weight(self, num_clusters: Array, num_items: int, hyper: Values) -> Array:
        """log V(K)."""

    @abstractmethod
    def unoccupied_pull(self, num_clusters: Any, hyper: dict[str, Any]) -> Any:
        """Dirichlet parameter of the total weight of all unoccupied components."""

    @property
    def conjugate(self) -> bool:
        """Whether `draw_hyper` is available."""
        return False

    def draw_hyper(self, key: Array, num_clusters: Array, num_items: int, hyper: Values) -> Values:
        """A Gibbs update of the hyperparameters."""
        raise NotImplementedError

    def log_size_weight(self, sizes: Array) -> Array:
        """Each cluster's factor in the prior; 0 for an empty slot."""
        return gammaln(self.pull(jnp.maximum(sizes, 1.0))) - gammaln(self.pull(1.0))

    def log_prob(self, sizes: Array, num_items: int, hyper: Values) -> Array:
        """Joint log probability of a partition with these sizes and of the hyperparameters."""
        return (
            self.log_count_weight((sizes > 0).sum(), num_items, hyper)
            + self.log_size_weight(sizes).sum()
            + log_density(unknowns(self.priors), hyper)
        )


class DirichletProcess(Partition):
    """The Chinese restaurant process: any number of clusters, growing slowly with the items.

    Args:
        concentration: A positive number, or any NumPyro distribution on positive numbers.
            The default is `dist.Gamma(1.0, 1.0)`. Larger values favour more clusters.
    """

    def __init__(self, concentration: Prior | None = None) -> None:
        if concentration is None:
            concentration = dist.Gamma(np.float64(1), np.float64(1))
        self.priors = {"concentration": check_positive("concentration", concentration)}
        self.sketches = {}

    def _concentration(self, hyper: dict[str, Any]) -> Any:
        return (self.priors | hyper)["concentration"]

    def pull(self, sizes: Any) -> Any:
        return sizes

    def log_open(self, num_clusters: Array, num_items: int, hyper: Values) -> Array:
        return jnp.log(self._concentration(hyper))

    def log_count_weight(self, num_clusters: Array, num_items: int, hyper: Values) -> Array:
        alpha = self._concentration(hyper)
        return num_clusters * jnp.log(alpha) + gammaln(alpha) - gammaln(alpha + num_items)

    def unoccupied_pull(self, num_clusters: Any, hyper: dict[str, Any]) -> Any:
        return self._concentration(hyper)

    @property
    def conjugate(self) -> bool:
        return isinstance(self.priors["concentration"], dist.Gamma)

    def draw_hyper(self, key: Array, num_clusters: Array, num_items: int, hyper: Values) -> Values:
        """Escobar and West's (1995) step."""
        prior: Any = self.priors["concentration"]
        gamma_key, choice_key = jax.random.split(key)
        shape = prior.concentration + (num_clusters - 1)
        # Samplers of the gamma are slow to compile, so one call serves the beta and both outcomes.
        shapes = jnp.stack([hyper["concentration"] + 1, num_items, shape + 1, shape])
        logs = jax.random.loggamma(gamma_key, shapes)
        rate = prior.rate + jax.nn.softplus(logs[1] - logs[0])
        larger = jax.random.uniform(choice_key) * (shape + num_items * rate) < shape
        alpha = jnp.exp(jnp.where(larger, logs[2], logs[3])) / rate
        return {"concentration": jnp.maximum(alpha, SMALLEST_CONCENTRATION)}
