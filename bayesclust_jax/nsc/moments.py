"""Each class's size, means and sums of squares, for many training parts at once."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesclust_jax.nsc.blocks import block_width, padded
from bayesclust_jax.nsc.inputs import Training
from bayesclust_jax.runtime import full_precision


class Moments(NamedTuple):
    counts: np.ndarray  # (part, class, 1)
    means: np.ndarray  # (part, class, gene)
    squares: np.ndarray  # about the class mean


def class_moments(training: Training, parts: Sequence[np.ndarray] | None = None) -> Moments:
    """`parts` lists the rows of each part. By default there is one, with every row."""
    x, codes, num_classes = training.x, training.codes, len(training.classes)
    parts = [np.arange(len(x))] if parts is None else parts
    height, width = padded(len(x), 32), block_width(x.shape[1])
    weights = np.zeros((len(parts), num_classes, height))
    for part, rows in zip(weights, parts, strict=True):
        np.add.at(part, (codes[rows], rows), 1)
    means, squares = np.empty((2, len(parts), num_classes, x.shape[1]))
    with full_precision():
        design = jax.device_put((weights, weights.argmax(-1), np.resize(codes, height)))
        for start in range(0, x.shape[1], width):
            genes = slice(start, start + width)
            block, filled = np.zeros((height, width)), min(width, x.shape[1] - start)
            block[: len(x), :filled] = x[:, genes]
            found = np.asarray(_block_moments(block, *design))
            means[..., genes], squares[..., genes] = found[..., :filled]
    return Moments(weights.sum(-1, keepdims=True), means, squares)


@jax.jit
def _block_moments(block: Array, weights: Array, members: Array, codes: Array) -> Array:
    def of_part(part: tuple[Array, Array]) -> Array:
        weight, member = part
        # Measured from one of the class's own members, a constant gene is exactly 0, and a
        # large mean costs no digits.
        origin = block[member]
        offsets = block - origin[codes]
        total = weight @ offsets
        mean = total / weight.sum(1, keepdims=True)
        return jnp.stack([origin + mean, jnp.maximum(weight @ offsets**2 - total * mean, 0)])

    return jax.lax.map(of_part, (weights, members)).swapaxes(0, 1)
