"""Each draw's membership probabilities, computed a few draws at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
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


class Scores(NamedTuple):
    """Of a batch of draws."""

    probabilities: Any  # (draw, item, slot), over the occupied slots
    log_occupied: Any  # (draw, item): the density that the occupied slots contribute
    log_unoccupied: Any  # (draw, item): the density under the unoccupied slot's parameters


@jax.jit
def _score(family: Family, items: Items, mixtures: Mixtures) -> Scores:
    def one(mixture: Mixtures) -> Scores:
        scores = family.score(items, mixture.parameters, mixture.shared, jnp.ones(()))
        scores = jnp.where(jnp.isnan(scores), -jnp.inf, scores)
        joint = jnp.where(mixture.occupied, scores + jnp.log(mixture.weights), -jnp.inf)
        unoccupied = jnp.where(mixture.occupied, -jnp.inf, scores).max(1)
        return Scores(jax.nn.softmax(joint), logsumexp(joint, axis=1), unoccupied)

    return jax.vmap(one)(mixtures)


def scored(family: Family, items: Items, mixtures: Mixtures) -> Iterator[Scores]:
    """The items scored under each draw, a batch at a time."""
    num_draws, capacity = mixtures.weights.shape
    length = int(np.clip(BATCH_CELLS // (len(items.statistics) * capacity), 1, 64))
    with full_precision():
        items = jax.device_put(items.take(slice(None)))
    for first in range(0, num_draws, length):
        # A short last batch is padded, or it would compile again.
        batch = mixtures.take(np.minimum(np.arange(first, first + length), num_draws - 1))
        with full_precision():
            scores = jax.device_get(_score(family, items, batch))
        yield Scores(*(part[: num_draws - first] for part in scores))


def aligned_probabilities(
    family: Family, items: Items, mixtures: Mixtures, cluster_of_slot: np.ndarray, num_clusters: int
) -> Iterator[np.ndarray]:
    """Each draw's (item, cluster) membership probabilities."""
    draws = (draw for batch in scored(family, items, mixtures) for draw in batch.probabilities)
    for probabilities, destination in zip(draws, cluster_of_slot, strict=True):
        yield probabilities @ (destination[:, None] == np.arange(num_clusters))
