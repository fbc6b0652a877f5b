"""Stephens' (2000) relabelling, which brings each draw's memberships closest to their mean."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from .assignment import assign, cost_of
from .checks import check_stopping
from .memberships import Memberships
from .permutations import Relabelling, identity

MIN_PROBABILITY = 1e-6


def stephens(p: ArrayLike, *, tolerance: float = 1e-6, max_rounds: int = 100) -> Relabelling:
    """Relabel draws from `p`, their (draw, item, K) membership probabilities.

    Starting from the labels as given, this finds a local minimum of the total Kullback-Leibler
    divergence of the draws from their mean. It stops when no permutation changes, when the total
    changes by at most `tolerance`, or after `max_rounds`.
    """
    memberships = Memberships.on_device(p, MIN_PROBABILITY)
    return _descend(lambda: [memberships], None, tolerance, max_rounds, host=False)


def stephens_streamed(
    batches: Callable[[], Iterable[np.ndarray]],
    *,
    start: np.ndarray | None = None,
    tolerance: float = 1e-6,
    max_rounds: int = 100,
) -> Relabelling:
    """`stephens` for draws that do not fit in memory together.

    Each call of `batches` must give the same draws, as (draw, item, K) arrays, and each round
    calls it at most once. `start` is an (item, K) guess at the mean memberships, such as a one-hot
    partition. Without it, one more pass comes first, to take the mean under the labels as given.
    """

    def blocks() -> Iterator[Memberships]:
        return (Memberships(np.asarray(some), MIN_PROBABILITY) for some in batches() if len(some))

    if start is not None:
        start = np.asarray(start, float).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        start /= start.sum(axis=1, keepdims=True)
    return _descend(blocks, start, tolerance, max_rounds, host=True)


def _descend(
    blocks: Callable[[], Iterable[Memberships]],
    mean: np.ndarray | None,
    tolerance: float,
    max_rounds: int,
    host: bool,
) -> Relabelling:
    check_stopping(tolerance, max_rounds)
    permutations = None
    if mean is None:
        permutations, mean, *_ = _align(blocks(), None, None, host)

    rounds, cost, settled = 0, np.inf, False
    while rounds < max_rounds and not settled:
        previous, previous_cost, surprise = permutations, cost, _surprise(mean)
        permutations, mean, cost, margin = _align(blocks(), surprise, previous, host)
        unchanged = previous is not None and np.array_equal(permutations, previous)
        settled = unchanged or abs(cost - previous_cost) <= tolerance
        rounds += 1
        # Each cost grows by a mean of these factors, so a wide margin proves the next round idle.
        growth = _surprise(mean) / surprise
        if not settled and rounds < max_rounds and growth.max() < margin * growth.min():
            rounds, settled = rounds + 1, True
    assert permutations is not None
    return Relabelling(permutations, mean, rounds)


def _surprise(mean: np.ndarray) -> np.ndarray:
    """Adding 1 changes no choice, and keeps the ratios of two rounds' values moderate."""
    return 1 - np.log(mean)


def _align(
    blocks: Iterable[Memberships],
    surprise: np.ndarray | None,
    previous: np.ndarray | None,
    host: bool,
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """One pass: the permutations of least surprise, the new mean, the total cost and its margin.

    Without `surprise` the labels stay. The cost omits p log p, which no permutation changes.
    """
    permutations = []
    total: np.ndarray | float = 0.0
    cost, margin, done = 0.0, np.inf, 0
    for block in blocks:
        num_draws, _, num_components = block.shape
        if surprise is None:
            chosen = identity(num_draws, num_components)
        elif block.shape[1:] != surprise.shape:
            raise ValueError(f"expected draws of shape {surprise.shape}, not {block.shape[1:]}")
        else:
            costs = block.overlap(surprise)
            before = None if previous is None else previous[done : done + num_draws]
            chosen = assign(costs, before, host)
            cost += cost_of(costs, chosen).sum()
            margin = min(margin, _margin(costs, chosen)) if margin > 1 else margin
        permutations.append(chosen)
        total += block.total(chosen)
        done += num_draws
    if not permutations:
        raise ValueError("batches() gave no draws; it must return a fresh iterator on every call")
    return np.concatenate(permutations), np.ascontiguousarray(total) / done, cost, margin


def _margin(costs: np.ndarray, chosen: np.ndarray) -> float:
    """The least factor by which an old label would cost more under any other new one."""
    by_old = costs.swapaxes(1, 2)[np.arange(len(costs))[:, None], chosen]
    ratios = by_old / by_old.diagonal(0, 1, 2)[..., None]
    return ratios.min(where=~np.eye(costs.shape[1], dtype=bool), initial=np.inf)
