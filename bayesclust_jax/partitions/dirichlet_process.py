"""The Dirichlet process."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from jax.scipy.special import gammaln

from bayesclust_jax import priors
from bayesclust_jax.gamma import log_gamma
from bayesclust_jax.partitions.base import Partition
from bayesclust_jax.partitions.expected import concentration_for
from bayesclust_jax.priors import Prior, Values, check_positive

# A Gamma prior with a tiny shape puts real mass below the smallest float.
SMALLEST_CONCENTRATION = 1e-300

_draw = jax.jit(priors.draw)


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

    @classmethod
    def expecting(cls, num_clusters: float, num_items: int, *, shape: float | None = 2.0) -> Self:
        """The process under which `num_items` items make `num_clusters` clusters on average.

        Its concentration has a Gamma prior of this `shape`, or is fixed if that is None.
        """
        return cls(concentration_for(num_clusters, num_items, shape))

    @property
    def hyper_priors(self) -> dict[str, dist.Distribution]:
        return priors.unknowns(self.priors)

    def resolve(self, num_items: int) -> Self:
        # Chains start at the median, and under a concentration of 0 no partition is possible.
        sketches = {
            name: own._replace(middle=np.maximum(own.middle, SMALLEST_CONCENTRATION))
            for name, own in super().resolve(num_items).sketches.items()
        }
        return self._with(sketches=sketches)

    def _concentration(self, hyper: dict[str, Any]) -> Any:
        return (self.priors | hyper)["concentration"]

    def pull(self, sizes: Any) -> Any:
        return sizes

    def log_open(self, num_clusters: Array, num_items: Any, hyper: Values) -> Array:
        return jnp.log(self._concentration(hyper))

    def log_count_weight(self, num_clusters: Array, num_items: Any, hyper: Values) -> Array:
        alpha = self._concentration(hyper)
        return num_clusters * jnp.log(alpha) + gammaln(alpha) - gammaln(alpha + num_items)

    def unoccupied_pull(self, num_clusters: Any, values: dict[str, Any]) -> Any:
        return self._concentration(values)

    @property
    def conjugate(self) -> bool:
        return isinstance(self.priors["concentration"], dist.Gamma)

    def draw_hyper(self, key: Array, num_clusters: Array, num_items: Any, hyper: Values) -> Values:
        """Escobar and West's (1995) step."""
        prior: Any = self.priors["concentration"]
        gamma_key, choice_key = jax.random.split(key)
        shape = prior.concentration + (num_clusters - 1)
        # One call serves the beta and both outcomes.
        shapes = jnp.stack([hyper["concentration"] + 1, num_items, shape + 1, shape])
        logs = log_gamma(gamma_key, shapes)
        rate = prior.rate + jax.nn.softplus(logs[1] - logs[0])
        larger = jax.random.uniform(choice_key) * (shape + num_items * rate) < shape
        alpha = jnp.exp(jnp.where(larger, logs[2], logs[3])) / rate
        return {"concentration": jnp.maximum(alpha, SMALLEST_CONCENTRATION)}

    def simulate(self, rng: np.random.Generator, key: np.ndarray, num_items: int) -> np.ndarray:
        concentration = float(self._concentration(_draw(key, self.hyper_priors)))
        labels, sizes = np.zeros(num_items, int), np.ones(1)
        for item, uniform in enumerate(rng.random(num_items - 1), start=1):
            cumulative = np.append(sizes, concentration).cumsum()
            labels[item] = label = np.searchsorted(cumulative, uniform * cumulative[-1])
            sizes = np.append(sizes, 0.0) if label == len(sizes) else sizes
            sizes[label] += 1
        return labels
