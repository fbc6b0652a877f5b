"""Each draw's membership probabilities, computed a few draws at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import logsumexp

from bayesclust_jax.families import Family, Items
from bayesclust_jax.runtime import full_precision

BATCH_CELLS = 500_000  # draws x items x slots held at once


class Mixtures(NamedTuple):
    """One mixture per draw; all leaves have a leading draw axis."""

    parameters: dict[str, Any]  # (draw, slot, ...)
    shared: dict[str, Any]
    weights: np.ndarray  # (draw, slot); an unoccupied slot may carry the weight of all such
    occupied: np.ndarray  # (draw, slot)

    def take(self, index: Any) -> "Mixtures":
        return jax.tree.map(lambda leaf: leaf[index], self)


@jax.jit
def _score(family: Family, items: Items, mixtures: Mixtures) -> tuple[Array, Array]:
    def one(mixture: Mixtures) -> tuple[Array, Array]:
        scores = family.score(items, mixture.parameters, mixture.shared, jnp.ones(()))
        scores += jnp.log(mixture.weights)
        scores = jnp.where(jnp.isnan(scores), -jnp.inf, scores)
        return jax.nn.softmax(scores, where=mixture.occupied), logsumexp(scores, axis=1)

    return jax.vmap(one)(mixtures)


def scored(
    family: Family, items: Items, mixtures: Mixtures
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of (draw, item, slot) probabilities and (draw, item) log likelihoods."""
    num_draws, capacity = mixtures.weights.shape
    length = int(np.clip(BATCH_CELLS // (len(items.statistics) * capacity), 1, 64))
    with full_precision():
        items = jax.device_put(items.take(slice(None)))
    for first in range(0, num_draws, length):
        # A short last batch is padded, or it would compile again.
        batch = mixtures.take(np.minimum(np.arange(first, first + length), num_draws - 1))
        with full_precision():
            probabilities, log_likelihood = jax.device_get(_score(family, items, batch))
        yield probabilities[: num_draws - first], log_likelihood[: num_draws - first]


def aligned_probabilities(
    family: Family, items: Items, mixtures: Mixtures, cluster_of_slot: np.ndarray, num_clusters: int
) -> Iterator[np.ndarray]:
    """Each draw's (item, cluster) membership probabilities."""
    draws = (draw for probabilities, _ in scored(family, items, mixtures) for draw in probabilities)
    for probabilities, destination in zip(draws, cluster_of_slot, strict=True):
        yield probabilities @ (destination[:, None] == np.arange(num_clusters))
