"""Blank items, which bring arrays to a shape that other data or other shards also have.

A blank is a copy of a real item. It follows the real ones, and its label is -1: no cluster.
"""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
import xarray as xr

from bayesclust_jax.families import Data, Family, Items

FEWEST_ROUNDED, MOST_ROUNDED = 32, 100_000  # items; beyond that, compiling is the lesser cost


def rounded_up(count: int, steps: int = 8) -> int:
    """To one of so many `steps` between powers of two."""
    return count + -count % max(1, 2 ** count.bit_length() // (2 * steps))


def witnesses(data: Data) -> np.ndarray:
    """A few items that between them have every number of missing cells that one column has."""
    if not isinstance(data, xr.DataArray):
        return np.zeros(0, int)
    gaps = data.isnull().to_numpy().reshape(*(*data.shape, 1)[:2], -1)
    missing = gaps[..., 0] if gaps.shape[2] == 1 else gaps.sum(2, dtype=np.int32)
    found = [(missing == count).any(1) for count in range(gaps.shape[2] + 1)]
    return np.unique([has.argmax() for has in found if has.any()])


def with_blanks(
    family: Family, data: Data, items: Items, real: np.ndarray, last: np.ndarray, length: int
) -> Items:
    """`length` of the data's `items`: the `real` ones, then blanks that end with the `last`."""
    index = np.concatenate([real, np.zeros(length - len(real) - len(last), int), last])
    some = items.take(index) if items.latents is None else family.prepare(data.isel(item=index))
    barely = some.barely_observed
    barely = None if barely is None else barely[barely < len(real)]
    return some._replace(count=np.int64(len(real)), barely_observed=barely)


def lengthened(tree: Any, lengths: Iterable[int]) -> Any:
    """Each leaf with its last entry repeated. A blank's gap, or a zero, may be listed twice."""
    leaves, structure = jax.tree.flatten(tree)
    for index, (leaf, length) in enumerate(zip(leaves, lengths, strict=True)):
        if np.ndim(leaf) and len(leaf) < length:
            leaves[index] = leaf[np.minimum(np.arange(length), len(leaf) - 1)]
    return jax.tree.unflatten(structure, leaves)


def can_have_blanks(family: Family, data: Data, items: Items) -> bool:
    """Not if the family reads the members themselves, or if no blank is sure to have a latent."""
    return not family.gradient_scales and (items.latents is None or len(witnesses(data)) > 0)


def rounded(family: Family, data: Data) -> Items:
    """The items, in a shape that data of about this size share, so that code is reused."""
    items, count = family.prepare(data), data.sizes["item"]
    if not FEWEST_ROUNDED <= count <= MOST_ROUNDED or not can_have_blanks(family, data, items):
        return items
    last = witnesses(data) if items.latents is not None else np.zeros(0, int)
    length = rounded_up(count + len(last))
    items = with_blanks(family, data, items, np.arange(count), last, length)
    entries = items.statistics, items.latents
    lengths = [n if n == length else rounded_up(n, 2) for n in map(len, jax.tree.leaves(entries))]
    statistics, latents = lengthened(entries, lengths)
    return items._replace(statistics=statistics, latents=latents)
