"""Data go to the device in blocks of a few fixed shapes.

So the table is never copied whole, and another number of genes or samples seldom compiles.
"""

import numpy as np

MAX_WIDTH = 512  # genes; a block's intermediate results then stay in the cache
GROUP = 10  # thresholds that are scored together, reading only the genes that they keep


def padded(size: int, least: int) -> int:
    """`size` rounded up to a multiple of `least`, or of a quarter of the next power of two."""
    step = max(least, (1 << (size - 1).bit_length()) // 4)
    return -(-size // step) * step


def block_width(num_genes: int) -> int:
    return min(MAX_WIDTH, padded(num_genes, 64))


def in_blocks(values: np.ndarray, size: int, fill: float = 0) -> list[np.ndarray]:
    """The last axis in pieces of one size, with the last piece filled up."""
    length = values.shape[-1]
    filled = np.full((*values.shape[:-1], -(-length // size) * size), fill, values.dtype)
    filled[..., :length] = values
    return [filled[..., start : start + size] for start in range(0, length, size)]


def columns(x: np.ndarray, genes: np.ndarray) -> np.ndarray:
    # `take` is the quickest gather, but copies the whole of an array that is not in C order.
    return x.take(genes, axis=1) if x.flags.c_contiguous else x.T.take(genes, axis=0).T
