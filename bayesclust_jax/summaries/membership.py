"""Each draw's membership probabilities, computed a few draws at a time."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayesclust_jax import machine
from bayesclust_jax.blocks import by_blocks
from bayesclust_jax.families import Family, Items
from bayesclust_jax.mcmc.blanks import MOST_ROUNDED, rounded_up
from bayesclust_jax.runtime import full_precision

BATCH_CELLS = 500_000  # draws x items x slots in one call
FEW_SLOTS = 16  # that are scored in any case, unless each is costly
HELD_CELLS = 32_000_000  # in the calls of all threads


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
        def some(block: tuple[Any, Any]) -> Scores:
            scores = family.score_slots(
                Items(*block, items.constants), mixture.parameters, mixture.shared, jnp.ones(()),
                mixture.occupied | (mixture.weights > 0),
            )  # fmt: skip
            scores = jnp.where(jnp.isnan(scores), -jnp.inf, scores)
            joint = jnp.where(mixture.occupied, scores + jnp.log(mixture.weights), -jnp.inf)
            unoccupied = jnp.where(mixture.occupied, -jnp.inf, scores).max(1)
            top = jnp.nan_to_num(joint.max(1, keepdims=True), neginf=0.0)
            masses = jnp.exp(joint - top)
            total = masses.sum(1, keepdims=True)
            return Scores(masses / total, (top + jnp.log(total))[:, 0], unoccupied)

        return by_blocks(some, (items.statistics, items.rows))

    return jax.lax.map(one, mixtures)


def _padded(mixtures: Mixtures, num_slots: int) -> Mixtures:
    """With more slots, which are unoccupied and have NaN for parameters."""

    def pad(leaf: np.ndarray, value: Any) -> np.ndarray:
        widths = [(0, 0), (0, num_slots - leaf.shape[1])] + [(0, 0)] * (leaf.ndim - 2)
        return np.pad(leaf, widths, constant_values=value)

    parameters = {name: pad(leaf, np.nan) for name, leaf in mixtures.parameters.items()}
    return Mixtures(
        parameters, mixtures.shared, pad(mixtures.weights, 0), pad(mixtures.occupied, 0)
    )


def scored(family: Family, items: Items, mixtures: Mixtures) -> Iterator[Scores]:
    """The items scored under each draw, a batch at a time."""
    (num_draws, width), num_items = mixtures.weights.shape, len(items.statistics)
    # Few counts of slots occur, so that code is reused.
    capacity = max(4 if family.gradient_scales else FEW_SLOTS, 1 << (width - 1).bit_length())
    # So do few counts of items, unless they are so many that a copy costs more than compiling.
    rows = rounded_up(num_items) if num_items <= MOST_ROUNDED else num_items
    length = int(np.clip(BATCH_CELLS // (rows * capacity), 1, 256))
    with full_precision():
        index = slice(None) if rows == num_items else np.arange(rows) % num_items
        items = jax.device_put(items.take(index))

    def batch(first: int) -> Scores:
        # A short last batch is padded, or it would compile again.
        some = mixtures.take(np.minimum(np.arange(first, first + length), num_draws - 1))
        scores = jax.device_get(_score(family, items, _padded(some, capacity)))
        probabilities, *densities = (part[: num_draws - first, :num_items] for part in scores)
        return Scores(probabilities[..., :width], *densities)

    yield from machine.in_threads(batch, [0])  # alone, so that it compiles once
    at_once = int(np.clip(HELD_CELLS // (length * rows * capacity), 1, 4 * machine.num_cores()))
    for firsts in itertools.batched(range(length, num_draws, length), at_once):
        yield from machine.in_threads(batch, firsts)


def scored_if_small(family: Family, items: Items, mixtures: Mixtures) -> Scores | None:
    """All the draws in one batch, for summaries that would otherwise each score them."""
    if mixtures.weights.size * len(items.statistics) > HELD_CELLS // 4:
        return None
    return Scores(*map(np.concatenate, zip(*scored(family, items, mixtures), strict=True)))


def slot_probabilities(family: Family, items: Items, mixtures: Mixtures) -> Iterator[np.ndarray]:
    """Each draw's (item, slot) membership probabilities."""
    return (draw for batch in scored(family, items, mixtures) for draw in batch.probabilities)


def aligned_probabilities(
    family: Family, items: Items, mixtures: Mixtures, cluster_of_slot: np.ndarray, num_clusters: int
) -> Iterator[np.ndarray]:
    """Each draw's (item, cluster) membership probabilities."""
    draws = slot_probabilities(family, items, mixtures)
    for probabilities, destination in zip(draws, cluster_of_slot, strict=True):
        yield probabilities @ (destination[:, None] == np.arange(num_clusters))
