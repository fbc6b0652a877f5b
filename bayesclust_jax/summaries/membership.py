"""Each draw's membership probabilities, streamed, and their alignment across draws."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import logsumexp

from bayesclust_jax.families import Family, Items
from bayesclust_jax.relabel.stephens import stephens_streamed
from bayesclust_jax.runtime import full_precision

BATCH_CELLS = 500_000  # draws x items x slots held at once
ALIGNMENT_ITEMS = 1000
ALIGNMENT_DRAWS = 400  # that settle Stephens' mean, to which all draws are then matched


class Mixtures(NamedTuple):
    """One mixture per draw; all leaves have a leading draw axis."""

    parameters: dict[str, np.ndarray]  # (draw, slot, ...)
    shared: dict[str, np.ndarray]
    weights: np.ndarray  # (draw, slot); an unoccupied slot may carry the weight of all such
    occupied: np.ndarray  # (draw, slot)

    def take(self, index: Any) -> "Mixtures":
        return jax.tree.map(lambda leaf: leaf[index], self)


def evenly(total: int, most: int) -> np.ndarray:
    """At most `most` evenly spread indices."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(int)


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


class Alignment(NamedTuple):
    """How each draw's slots correspond to the clusters of a point partition."""

    permutations: np.ndarray  # (draw, position): Stephens' slot for each cluster, then the rest
    cluster_of_slot: np.ndarray  # (draw, slot), -1 if unoccupied
    slot_of_cluster: np.ndarray  # (draw, cluster), always occupied


def align(family: Family, items: Items, mixtures: Mixtures, labels: np.ndarray) -> Alignment:
    """Stephens' method, started from `labels`, with empty columns for draws of fewer clusters.

    A draw's cluster that matches none of `labels` counts towards the one it overlaps most.
    One of `labels` that a draw lacks is represented by the slot that holds most of its members.
    """
    num_draws, capacity = mixtures.occupied.shape
    num_clusters = labels.max() + 1
    width = max(num_clusters, np.flatnonzero(mixtures.occupied.any(0))[-1] + 1)
    chosen = _from_every_cluster(labels)
    items, point = items.take(chosen), np.eye(width)[labels[chosen]]
    overlaps: list[np.ndarray] = []

    def batches(some: Mixtures) -> Iterator[np.ndarray]:
        overlaps.clear()
        for probabilities, _ in scored(family, items, some):
            probabilities = _resized(probabilities, width)
            overlap = point[:, :num_clusters].T @ probabilities
            overlaps.append(np.concatenate([overlap.argmax(1), overlap.argmax(2)], axis=1))
            yield probabilities

    few = mixtures.take(evenly(num_draws, ALIGNMENT_DRAWS))
    mean = stephens_streamed(lambda: batches(few), start=point).probabilities
    permutations = stephens_streamed(
        lambda: batches(mixtures), start=mean, max_rounds=1
    ).permutations
    nearest_cluster, nearest_slot = np.split(np.concatenate(overlaps), [width], axis=1)

    occupied, position = _resized(mixtures.occupied, width), np.argsort(permutations, axis=1)
    cluster_of_slot = np.where(position < num_clusters, position, nearest_cluster)
    matched = permutations[:, :num_clusters]
    return Alignment(
        permutations,
        np.where(mixtures.occupied, _resized(cluster_of_slot, capacity), -1),
        np.where(np.take_along_axis(occupied, matched, axis=1), matched, nearest_slot),
    )


def _resized(values: np.ndarray, width: int) -> np.ndarray:
    """The last axis cut, or padded with zeros."""
    lacking = width - values.shape[-1]
    return (
        values[..., :width]
        if lacking <= 0
        else np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, lacking)])
    )


def _from_every_cluster(labels: np.ndarray) -> np.ndarray:
    """Items taken from each cluster in turn, so that small clusters are all there."""
    order = np.random.default_rng(0).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    turn = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    count = max(ALIGNMENT_ITEMS, labels.max() + 1)
    return np.sort(order[np.argsort(turn, kind="stable")[:count]])


def aligned_probabilities(
    family: Family, items: Items, mixtures: Mixtures, cluster_of_slot: np.ndarray, num_clusters: int
) -> Iterator[np.ndarray]:
    """Each draw's (item, cluster) membership probabilities."""
    draws = (draw for probabilities, _ in scored(family, items, mixtures) for draw in probabilities)
    for probabilities, destination in zip(draws, cluster_of_slot, strict=True):
        yield probabilities @ (destination[:, None] == np.arange(num_clusters))
