"""Rough sizes of what EM holds, to refuse a job early and to fit batches to an accelerator."""

from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from bayesclust_jax.em.rows import Rows
from bayesclust_jax.em.search import GROUP, MOST_GROUPS
from bayesclust_jax.families import Items
from bayesclust_jax.machine import require_memory

DATA_COPIES = 3  # beside the covariates, in blocks, and on the device
MEMBERSHIP_COPIES = 3  # by row, by item, and sorted for the result
STATE_COPIES = 4  # totals and parameters, before and after a call
STEP_COPIES = 6  # of the scores and totals, in passing
DEVICE_SHARE = 0.2  # of its memory for a batch, which leaves room for the data and a second batch


def accelerator_bytes(mesh: Mesh | None) -> int | None:
    """The memory of a device that will do the work; None for a CPU."""
    device = (jax.local_devices() if mesh is None else mesh.local_devices)[0]
    return None if device.platform == "cpu" else device.memory_stats()["bytes_limit"]


def affordable_runs(rows: Rows, block_length: int, capacity: int, device_bytes: int) -> float:
    """How many can advance together. Scoring by a family may pass through every statistic."""
    num_rows, width = rows.matrix.shape
    numbers = block_length + width if rows.linear else num_rows * width
    return DEVICE_SHARE * device_bytes / (8 * STEP_COPIES * capacity * numbers)


def check_fits(items: Items, covariates: np.ndarray, capacity: int, num_starts: int | None) -> None:
    """Before any of it is allocated."""
    statistics: Any = items.statistics
    (num_items, width), leaves = statistics.shape, jax.tree.leaves(statistics)
    data = sum(leaf.nbytes for leaf in leaves)
    if covariates.shape[1] > 1:  # which turns counts into floats
        data = 8 * sum(leaf.size for leaf in leaves) + covariates.nbytes
    held = min(num_starts or 2, GROUP * MOST_GROUPS)
    per_component = MEMBERSHIP_COPIES * num_items + (STATE_COPIES * held + STEP_COPIES) * width
    require_memory(
        DATA_COPIES * data + 8 * capacity * per_component,
        f"EM with {capacity:,} components, on {num_items:,} items of {width:,} statistics,",
        "Lower num_components or num_starts, or fit a sample of the items and predict the rest.",
    )


def check_selection(num_items: int, counts: list[int]) -> None:
    """A selection keeps the memberships of every size."""
    require_memory(
        8 * num_items * (sum(counts) + MEMBERSHIP_COPIES * counts[-1]),
        f"Comparing {len(counts)} numbers of components on {num_items:,} items",
        "List fewer num_components, or choose among them on a sample of the items.",
    )
