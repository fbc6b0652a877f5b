"""Draws of membership probabilities, laid out so that a round is one product and one sum."""

from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any, Self

import jax
import numpy as np

from bayesclust_jax.machine import in_threads, num_cores
from bayesclust_jax.runtime import full_precision

from .checks import check_size, real_array
from .permutations import identity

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
        as_given = identity(num_draws, num_components)

        def fill(span: slice) -> bool:
            if valid := _fill(self._by_label[span], p[span], floor):
                self._sums[span.start] = as_given[span], self._by_label[span].sum(axis=0)
            return valid

        if not all(_each(fill, self._spans)):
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

        return np.concatenate(_each(summed, self._spans)).swapaxes(1, 2)

    def total(self, permutations: np.ndarray) -> np.ndarray:
        """The (item, K) sum of the relabelled draws. Blocks that have not changed are not read."""

        def is_stale(span: slice) -> bool:
            latest = self._sums.get(span.start)
            return latest is None or not np.array_equal(permutations[span], latest[0])

        def renew(span: slice) -> None:
            orders = permutations[span]
            relabelled = self._by_label[span][np.arange(len(orders))[:, None], orders]
            self._sums[span.start] = orders, np.asarray(relabelled.sum(axis=0))

        _each(renew, [span for span in self._spans if is_stale(span)])
        return np.transpose(sum(self._sums[span.start][1] for span in self._spans))

    def _divide(self, size: int) -> None:
        self._spans = [slice(start, start + size) for start in range(0, self.shape[0], size)]
        self._sums: dict[int, tuple[np.ndarray, np.ndarray]] = {}


def _each[T](work: Callable[[slice], T], spans: Sequence[slice]) -> list[T]:
    def in_turn(share: Sequence[slice]) -> list[T]:
        with full_precision():
            return [work(span) for span in share]

    if len(spans) < 2 * LEAST_SHARE:
        return in_turn(spans)
    shares = batched(spans, max(LEAST_SHARE, -(-len(spans) // num_cores())))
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
