"""Blocks' arrays side by side.

The statistics are, block after block, whether the item has the block and then the block's own,
which are zero if it has not. `rows`, `constants` and `latents` are mappings by block.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from scipy import sparse

from bayesclust_jax.families.base import Items
from bayesclust_jax.families.sparse import Sparse, as_csr, compacted
from bayesclust_jax.machine import require_memory


class Part(NamedTuple):
    """A block's items, which of all the items they are, and the columns set aside for them."""

    items: Items
    places: np.ndarray
    width: int


def side_by_side(parts: dict[str, Part], num_items: int) -> Items:
    rows, barely = {}, [np.zeros(0, int)]
    for name, (items, index, _) in parts.items():
        # An item that lacks the block is scored as the first that has it, and the score ignored.
        position = np.zeros(num_items, int)
        position[index] = np.arange(len(index))
        rows[name] = jax.tree.map(lambda leaf, at=position: leaf[at], items.rows)
        if items.barely_observed is not None and len(index):
            barely.append(index[items.barely_observed])
    latents = {name: p.items.latents for name, p in parts.items() if p.items.latents is not None}
    constants = {name: (part.items.constants, part.places) for name, part in parts.items()}
    statistics = _statistics(list(parts.values()), num_items, dense=bool(latents))
    few = np.unique(np.concatenate(barely))
    return Items(statistics, rows, constants, latents or None, few if len(few) else None)


def _statistics(parts: list[Part], num_items: int, dense: bool) -> Any:
    dtype = np.result_type(*(part.items.statistics.dtype for part in parts))
    shape = num_items, sum(1 + part.width for part in parts)
    if not dense and any(isinstance(part.items.statistics, Sparse) for part in parts):
        columns = []
        for items, index, width in parts:
            own = as_csr(items.statistics)[: len(index)]
            own.resize(len(index), width)
            ones = np.ones(len(index), dtype)
            place = sparse.csr_array(
                (ones, (index, np.arange(len(index)))), (num_items, len(index))
            )
            columns += [place @ sparse.csr_array(ones[:, None]), place @ own]
        return compacted(sparse.hstack(columns, format="csr"))
    require_memory(
        2 * dtype.itemsize * shape[0] * shape[1],  # here, and on the device
        f"Joining {shape[1]:,} statistics for each of {shape[0]:,} items",
        "Pool rare states with min_count=, or use fewer features.",
    )
    statistics, start = np.zeros(shape, dtype), 0
    for items, index, width in parts:
        own = items.statistics[: len(index)]
        own = own.tocsr().toarray() if isinstance(own, Sparse) else own
        statistics[index, start] = 1
        statistics[index, start + 1 : start + 1 + own.shape[1]] = own
        start += 1 + width
    return statistics
