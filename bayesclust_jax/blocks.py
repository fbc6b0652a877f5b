"""Work on many items a block at a time, so that what it needs in passing stays in the cache."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesclust_jax import devices
from bayesclust_jax.runtime import Node

CPU_BLOCK, ACCELERATOR_BLOCK = 512, 1 << 17


def _is_sparse(array: Any) -> bool:
    """`Sparse` is the only node among the arrays. Importing it would make a cycle."""
    return isinstance(array, Node)


def block_length() -> int:
    return ACCELERATOR_BLOCK if devices.is_accelerator() else CPU_BLOCK


def by_blocks(function: Callable[[Any], Any], arrays: Any) -> Any:
    """`function(arrays)`, for a function that treats each row of the leading axis on its own."""
    length = len(jax.tree.leaves(arrays, _is_sparse)[0])
    most = block_length()
    if length <= 2 * most:
        return function(arrays)

    def block(start: Any) -> Any:
        def rows(array: Any) -> Any:
            if _is_sparse(array):
                return array[jnp.minimum(start, length - most) + jnp.arange(most)]
            return lax.dynamic_slice_in_dim(array, start, most)

        return function(jax.tree.map(rows, arrays, is_leaf=_is_sparse))

    # A last block that would overrun is moved back, and writes some rows again.
    def fill(number: Array, results: Any) -> Any:
        return jax.tree.map(
            lambda whole, part: lax.dynamic_update_slice_in_dim(whole, part, number * most, 0),
            results,
            block(number * most),
        )

    empty = jax.tree.map(
        lambda part: jnp.zeros((length, *part.shape[1:]), part.dtype), jax.eval_shape(block, 0)
    )
    return lax.fori_loop(0, -(-length // most), fill, empty)
