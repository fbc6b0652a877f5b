"""How many runs to start, and how many to advance together. The cores change neither."""

from typing import Any

import numpy as np

from bayesclust_jax.em.search import GROUP

FEWEST_STARTS, MOST_STARTS = 16, 128
ROUND_PRODUCTS = 200_000_000  # that one step of all the starts may take
PRODUCTS_PER_LOG = 50  # what a logarithm or an exponential costs
HELD_NUMBERS = 50_000_000  # in the totals of all the starts
BATCH_NUMBERS = 4_000_000


def num_starts(matrix: Any, capacity: int) -> int:
    """The default, for a dense or sparse (row, statistic) matrix."""
    affordable = ROUND_PRODUCTS // (capacity * (matrix.size + PRODUCTS_PER_LOG * sum(matrix.shape)))
    count = np.clip(affordable - affordable % FEWEST_STARTS, FEWEST_STARTS, MOST_STARTS)
    return int(np.clip(HELD_NUMBERS // (capacity * matrix.shape[1]), 2, count))


def batch_size(num_starts: int, matrix: Any, capacity: int, linear: bool) -> int:
    """For a CPU. Wide batches are efficient, but a lone group needs two to busy two cores."""
    widest = matrix.shape[1] if linear else max(matrix.shape)
    most = np.clip(BATCH_NUMBERS // (capacity * widest), 1, 8 if num_starts >= 2 * GROUP else 4)
    num_batches = 2 * -(-num_starts // (2 * most))
    return int(-(-num_starts // num_batches))


def accelerator_batch_size(num_starts: int, affordable: float) -> int:
    """A whole group, or equal parts of it if the device's memory holds fewer runs."""
    group = min(num_starts, GROUP)
    return -(-group // -(-group // max(int(affordable), 1)))
