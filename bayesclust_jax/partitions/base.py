"""What a sampler may know about a prior on partitions."""

from abc import ABC, abstractmethod
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln
from numpyro.distributions import Distribution

from bayesclust_jax.arguments import check_names
from bayesclust_jax.priors import Prior, Sketch, Values, describe, log_density, sketch
from bayesclust_jax.runtime import Node

MAX_CLUSTERS = 2047  # that a sampler can hold


class Partition(Node, ABC):
    """A prior of the form V(K) prod_k Gamma(pull(n_k)) / Gamma(pull(1)), over K occupied clusters.

    `hyper` holds the current values of the unknowns in `hyper_priors`.
    """

    priors: dict[str, Prior]
    sketches: dict[str, Sketch]

    @property
    def hyper_priors(self) -> dict[str, Distribution]:
        """Priors of the unknowns that a chain carries."""
        return {}

    @property
    def settings(self) -> dict[str, Any]:
        """What summaries of a saved fit need to know, as JSON values."""
        return {}

    @property
    def described_priors(self) -> dict[str, str]:
        """The priors as they would be typed."""
        return {name: describe(prior) for name, prior in self.priors.items()}

    @property
    def max_clusters(self) -> Any:
        """The most clusters that this prior allows; None if any number."""
        return None

    def resolve(self, num_items: int) -> Self:
        """This prior, ready for a sampler."""
        return self._with(sketches={n: sketch(n, p) for n, p in self.hyper_priors.items()})

    def replace(self, **priors: Any) -> Self:
        """A copy with other priors."""
        check_names(priors, self.priors, "prior")
        return type(self)(**(self.priors | priors))

    @abstractmethod
    def pull(self, sizes: Any) -> Any:
        """Weight with which a cluster of this size attracts one more item; linear in the size."""

    @abstractmethod
    def log_open(self, num_clusters: Array, num_items: Any, hyper: Values) -> Array:
        """Log weight of opening one more cluster: log V(K + 1) - log V(K)."""

    @abstractmethod
    def log_count_weight(self, num_clusters: Array, num_items: Any, hyper: Values) -> Array:
        """log V(K)."""

    def draw_counts(self, uniform: Array, num_clusters: Array) -> Values:
        """The unknowns that V(K) sums out, drawn from their conditional."""
        return {}

    @abstractmethod
    def unoccupied_pull(self, num_clusters: Any, values: dict[str, Any]) -> Any:
        """Dirichlet parameter of all unoccupied components' weight, given hyper and counts."""

    @abstractmethod
    def simulate(self, rng: np.random.Generator, key: np.ndarray, num_items: int) -> np.ndarray:
        """Labels from 0 with no gaps, drawn from this prior."""

    @property
    def conjugate(self) -> bool:
        """Whether `draw_hyper` is available."""
        return False

    def draw_hyper(self, key: Array, num_clusters: Array, num_items: Any, hyper: Values) -> Values:
        """A Gibbs update of the hyperparameters."""
        raise NotImplementedError

    def log_size_weight(self, sizes: Array) -> Array:
        """Each cluster's factor in the prior; 0 for an empty slot."""
        return gammaln(self.pull(jnp.maximum(sizes, 1.0))) - gammaln(self.pull(1.0))

    def log_prob(self, sizes: Array, num_items: Any, hyper: Values) -> Array:
        """Joint log probability of a partition with these sizes and of the hyperparameters."""
        return (
            self.log_count_weight((sizes > 0).sum(), num_items, hyper)
            + self.log_size_weight(sizes).sum()
            + log_density(self.hyper_priors, hyper)
        )
