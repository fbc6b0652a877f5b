"""Draws of membership probabilities, laid out so that a round is one product and one sum."""

from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any, Self

import jax
import numpy as np

from bayesclust_jax.machine import in_threads, num_cores
from bayesclust_jax.runtime import full_precision

from .checks import check_size, real_array

BLOCK_CELLS = 2**18  # that stay in the processor's cache
LEAST_DRAWS = 8  # in a block, so that the blocks' sums are small beside the draws
LEAST_SHARE = 4  # blocks that are worth a thread
SMALL_PRODUCT = 2**18  # multiplications that BLAS does without threads, which would fight ours


class Memberships:
    """Clipped and renormalised probabilities, in (draw, K, item) blocks that the cores share.

    On a CPU the sums run in NumPy, which is as fast here as compiled code and compiles nothing.
    """

    def __init__(self, p: np.ndarray, floor: float) -> None:
        self.shape = num_draws, num_items, num_components = p.shape
        self._by_label: Any = np.empty((num_draws, num_components, num_items))
        self._divide(max(LEAST_DRAWS, BLOCK_CELLS // (num_items * num_components)))
        if not all(self._each(lambda span: _fill(self._by_label[span], p[span], floor))):
            _explain(p)

    @classmethod
    def on_device(cls, p: Any, floor: float = 0.0) -> Self:
        """From a user's (draw, item, K) array. An accelerator takes it as one block."""
        p = real_array("p", p, "(draw, item, K)", 3)
        check_size(p.shape, extra_bytes=10 * p.size)
        memberships = cls(p, floor)
        if jax.default_backend() != "cpu":
            with full_precision():
                memberships._by_label = jax.device_put(memberships._by_label)
            memberships._divide(len(p))
        return memberships

    def overlap(self, table: np.ndarray) -> np.ndarray:
        """For an (item, K) table, the sum over items of table[i, new] p[t, i, old], by draw."""
        table, step = np.ascontiguousarray(table), max(64, SMALL_PRODUCT // self.shape[2] ** 2)
        parts = [slice(start, start + step) for start in range(0, len(table), step)]

        def summed(span: slice) -> np.ndarray:
            return np.asarray(sum(self._by_label[span, :, part] @ table[part] for part in parts))

        return np.concatenate(self._each(summed)).swapaxes(1, 2)

    def total(self, permutations: np.ndarray) -> np.ndarray:
        """The (item, K) sum of the relabelled draws. Blocks that have not changed are not read."""

        def summed(span: slice) -> np.ndarray:
            orders, latest = permutations[span], self._sums.get(span.start)
            if latest is None or not np.array_equal(orders, latest[0]):
                latest = self._sums[span.start] = orders, _total(self._by_label[span], orders)
            return latest[1]

        return sum(self._each(summed), np.zeros(self._by_label.shape[1:])).T

    def _divide(self, size: int) -> None:
        self._spans = [slice(start, start + size) for start in range(0, self.shape[0], size)]
        self._sums: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def _each[T](self, work: Callable[[slice], T]) -> list[T]:
        def in_turn(spans: Sequence[slice]) -> list[T]:
            with full_precision():
                return [work(span) for span in spans]

        if len(self._spans) <= LEAST_SHARE:
            return in_turn(self._spans)
        shares = batched(self._spans, max(LEAST_SHARE, -(-len(self._spans) // num_cores())))
        return [result for share in in_threads(in_turn, shares) for result in share]


def _fill(block: np.ndarray, p: np.ndarray, floor: float) -> bool:
    """Copy, clip and renormalise `p` while it is in the cache. False if it is not valid."""
    block[:] = p.swapaxes(1, 2)
    if not _in_range(block):
        return False
    totals = block.clip(floor, 1 - floor, out=block).sum(axis=1, keepdims=True)
    if totals.min() < 0.95 or totals.max() > 1.05 + floor * block.shape[1]:
        return False
    block *= 1 / totals
    return True


def _total(block: Any, orders: np.ndarray) -> np.ndarray:
    if (orders == orders[0]).all():
        return np.asarray(block.sum(axis=0))[orders[0]]
    return np.asarray(block[np.arange(len(block))[:, None], orders].sum(axis=0))


def _in_range(p: np.ndarray) -> bool:
    # The slack admits probabilities that were rounded or computed in single precision.
    return p.min() >= 0 and p.max() <= 1.001


def _explain(p: np.ndarray) -> None:
    if not _in_range(p):
        raise ValueError("p must hold probabilities between 0 and 1, with no NaN")
    totals = p.sum(axis=2, dtype=float)
    draw, item = np.unravel_index(np.abs(totals - 1).argmax(), totals.shape)
    raise ValueError(
        f"p must sum to 1 over its last axis, but p[{draw}, {item}] sums to "
        f"{totals[draw, item]:.3g}; are its axes (draw, item, K)?"
    )
