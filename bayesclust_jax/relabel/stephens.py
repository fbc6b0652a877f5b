"""Stephens' (2000) relabelling, which brings each draw's memberships closest to their mean."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

MIN_PROBABILITY = 1e-6


class Relabelling(NamedTuple):
    """Permutations that undo label switching.

    `permutations[t, k]` is the old label that becomes label k in draw t. So parameters are
    relabelled by `theta[t, permutations[t]]`, and allocations by `argsort(permutations[t])[z[t]]`.
    `probabilities` is the (item, K) mean of the relabelled memberships, each first clipped to
    [1e-6, 1 - 1e-6] and renormalised. `rounds` counts the times the permutations were solved for.
    """

    permutations: np.ndarray
    probabilities: np.ndarray
    rounds: int


def stephens(p: ArrayLike, *, tolerance: float = 1e-6, max_rounds: int = 100) -> Relabelling:
    """Relabel draws from `p`, their (draw, item, K) membership probabilities.

    Starting from the labels as given, this finds a local minimum of the total Kullback-Leibler
    divergence of the draws from their mean. It stops when no permutation changes, when the total
    changes by at most `tolerance`, or after `max_rounds`.
    """
    try:
        p = np.asarray(p)
    except ValueError as error:
        raise ValueError(
            "p must be a (draw, item, K) array; pad draws that have fewer clusters with zeros"
        ) from error
    if p.ndim != 3 or p.size == 0:
        raise ValueError(f"p must be a non-empty (draw, item, K) array, not of shape {p.shape}")
    if p.dtype.kind not in "biuf":
        raise ValueError(f"p must hold real numbers, not {p.dtype}")
    # The slack admits probabilities that were rounded or computed in single precision.
    if not (p.min() >= 0 and p.max() <= 1.001):
        raise ValueError("p must hold probabilities between 0 and 1, with no NaN")
    totals = p.sum(axis=2, dtype=float)
    draw, item = np.unravel_index(np.abs(totals - 1).argmax(), totals.shape)
    if abs(totals[draw, item] - 1) > 0.05:
        raise ValueError(
            f"p must sum to 1 over its last axis, but p[{draw}, {item}] sums to "
            f"{totals[draw, item]:.3g}; are its axes (draw, item, K)?"
        )
    return stephens_streamed(lambda: [p], tolerance=tolerance, max_rounds=max_rounds)


def stephens_streamed(
    batches: Callable[[], Iterable[np.ndarray]],
    *,
    start: np.ndarray | None = None,
    tolerance: float = 1e-6,
    max_rounds: int = 100,
) -> Relabelling:
    """`stephens` for draws that do not fit in memory together.

    Each call of `batches` must give the same draws, as (draw, item, K) arrays, and each round
    calls it once. `start` is an (item, K) guess at the mean memberships, such as a one-hot
    partition. Without it, one more pass comes first, to take the mean under the labels as given.
    """
    if max_rounds < 1:
        raise ValueError(f"max_rounds must be at least 1, not {max_rounds}")
    if not tolerance >= 0:
        raise ValueError(f"tolerance must be zero or more, not {tolerance}")
    if start is None:
        permutations, mean, _ = _align(batches(), None, None)
    else:
        permutations, mean = None, _clip(start)

    rounds, cost, settled = 0, np.inf, False
    while rounds < max_rounds and not settled:
        previous, previous_cost = permutations, cost
        permutations, mean, cost = _align(batches(), np.log(mean), previous)
        unchanged = previous is not None and np.array_equal(permutations, previous)
        settled = unchanged or abs(cost - previous_cost) <= tolerance
        rounds += 1
    assert permutations is not None
    return Relabelling(permutations, mean, rounds)


def _align(
    batches: Iterable[np.ndarray], log_mean: np.ndarray | None, previous: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """One pass: the permutations that best match `log_mean`, the new mean and the total cost.

    Without `log_mean` the labels stay. The cost omits p log p, which no permutation changes.
    """
    permutations = []
    total: np.ndarray | float = 0.0
    cost = 0.0
    # One draw at a time stays in the processor's cache, which a whole batch does not.
    for index, draw in enumerate(draw for batch in batches for draw in np.asarray(batch)):
        p = _clip(draw)
        labels = permutation = np.arange(p.shape[1])
        if log_mean is not None:
            if p.shape != log_mean.shape:
                raise ValueError(f"expected draws of shape {log_mean.shape}, not {p.shape}")
            costs = -(log_mean.T @ p)
            _, permutation = linear_sum_assignment(costs)
            least = costs[labels, permutation].sum()
            cost += least
            # Empty clusters tie, and reshuffling them must not count as a change.
            if previous is not None and costs[labels, previous[index]].sum() <= least * (1 + 1e-12):
                permutation = previous[index]
        permutations.append(permutation)
        total += p.take(permutation, axis=1)
    if not permutations:
        raise ValueError("batches() gave no draws; it must return a fresh iterator on every call")
    return np.array(permutations), np.asarray(total) / len(permutations), cost


def _clip(probabilities: np.ndarray) -> np.ndarray:
    clipped = np.asarray(probabilities, dtype=float).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    # A product sums short rows several times faster than sum(axis=1).
    clipped *= (1 / (clipped @ np.ones(clipped.shape[1])))[:, None]
    return clipped
