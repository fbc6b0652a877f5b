"""Which of each draw's slots is which cluster of the point partition."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesclust_jax.families import Family, Items
from bayesclust_jax.relabel.stephens import stephens_streamed
from bayesclust_jax.summaries.membership import FEW_SLOTS, HELD_CELLS, Mixtures, Scores, scored
from bayesclust_jax.summaries.subsampling import evenly, from_every_cluster

FEWEST_ITEMS, MOST_ITEMS = 320, 1000  # on which draws of few slots, and of more, are compared
ALIGNMENT_DRAWS = 400  # that settle Stephens' mean, to which all draws are then matched
MIN_OVERLAP = 0.1  # of a cluster and its slot, as a share of the smaller


class Alignment(NamedTuple):
    """How each draw's slots correspond to the clusters of a point partition."""

    permutations: np.ndarray  # (draw, position): Stephens' slot for each cluster, then the rest
    cluster_of_slot: np.ndarray  # (draw, slot), -1 if unoccupied
    slot_of_cluster: np.ndarray  # (draw, cluster), always occupied


def align(
    family: Family, items: Items, mixtures: Mixtures, labels: np.ndarray, held: Scores | None = None
) -> Alignment:
    """Stephens' method, started from `labels`, with empty columns for draws of fewer clusters.

    A draw's cluster that matches none of `labels` counts towards the one it overlaps most.
    One of `labels` that a draw lacks is represented by the slot that holds most of its members.
    `held` has the scores of all these items and mixtures, if they are already known.
    """
    num_draws, capacity = mixtures.occupied.shape
    num_clusters = labels.max() + 1
    width = max(num_clusters, np.flatnonzero(mixtures.occupied.any(0))[-1] + 1)
    chosen = from_every_cluster(labels, FEWEST_ITEMS if width <= FEW_SLOTS else MOST_ITEMS)
    items, point = items.take(chosen), np.eye(width)[labels[chosen]]
    members = point[:, :num_clusters].T
    comparisons: list[tuple[np.ndarray, ...]] = []  # of the last pass, to save making another

    def batches(draws: np.ndarray | slice) -> Iterator[np.ndarray]:
        if held is not None:
            return iter([_resized(held.probabilities[draws].take(chosen, axis=1), width)])
        some = mixtures.take(draws)
        return (_resized(batch.probabilities, width) for batch in scored(family, items, some))

    def compared() -> Iterator[np.ndarray]:
        for probabilities in batches(slice(None)):
            comparisons.append(_compared(members, probabilities))
            yield probabilities

    most = min(ALIGNMENT_DRAWS, HELD_CELLS // point.size)
    few = list(batches(evenly(num_draws, most)))
    mean = stephens_streamed(lambda: few, start=point).probabilities
    permutations = stephens_streamed(compared, start=mean, max_rounds=1).permutations
    cluster_of_slot, nearest_slot, related = map(np.concatenate, zip(*comparisons, strict=True))

    # A permutation must pair a cluster that a draw lacks with something, even a stranger.
    matched = permutations[:, :num_clusters]
    accepted = np.take_along_axis(related, matched[..., None], axis=2)[..., 0]
    draw, cluster = np.nonzero(accepted)
    cluster_of_slot[draw, matched[draw, cluster]] = cluster
    return Alignment(
        permutations,
        np.where(mixtures.occupied, _resized(cluster_of_slot, capacity), -1),
        np.where(accepted, matched, nearest_slot),
    )


def _compared(members: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each slot's nearest cluster, each cluster's nearest slot, and which pairs are related."""
    overlap = members @ probabilities  # (draw, cluster, slot): the items expected to be in both
    smaller = np.minimum(overlap.sum(1, keepdims=True), overlap.sum(2, keepdims=True))
    return overlap.argmax(1), overlap.argmax(2), overlap > MIN_OVERLAP * smaller


def _resized(values: np.ndarray, width: int) -> np.ndarray:
    """The last axis cut, or padded with zeros."""
    lacking = width - values.shape[-1]
    return (
        values[..., :width]
        if lacking <= 0
        else np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, lacking)])
    )
