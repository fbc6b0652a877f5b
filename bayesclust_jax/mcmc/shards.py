"""What a move needs when each device holds a shard of the items. On one device it all vanishes.

Labels and latents belong to a shard. All else, the clusters' sums included, is the same on every
device, which must therefore take the same decisions from the same keys.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

AXIS = "items"


def _sharded() -> bool:
    return AXIS in jax.sharding.get_abstract_mesh().manual_axes


def count() -> int:
    return lax.axis_size(AXIS) if _sharded() else 1


def index() -> Any:
    return lax.axis_index(AXIS) if _sharded() else 0


def own(key: Array) -> Array:
    """A key for what this shard draws for its own items."""
    return jax.random.fold_in(key, index()) if _sharded() else key


def total[T](tree: T) -> T:
    return lax.psum(tree, AXIS) if _sharded() else tree


def least(values: Array) -> Array:
    return lax.pmin(values, AXIS) if _sharded() else values


def each(values: Array) -> Array:
    """Every shard's values, along a new first axis."""
    return lax.all_gather(values, AXIS) if _sharded() else values[None]


def before(values: Array) -> Any:
    """The sum over the earlier shards."""
    return (each(values).cumsum(0) - each(values))[index()] if _sharded() else 0


def announced[T](is_owner: Any, tree: T) -> T:
    """What the one shard that is the owner has."""
    if not _sharded():
        return tree
    return total(jax.tree.map(lambda leaf: jnp.where(is_owner, leaf, 0), tree))
