"""The result of every method, and how to apply it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .checks import check_allocations, check_same, real_array


class Relabelling(NamedTuple):
    """Permutations that undo label switching.

    `permutations[t, k]` is the old label that becomes label k in draw t. So parameters are
    relabelled by `theta[t, permutations[t]]`, and allocations by `argsort(permutations[t])[z[t]]`.
    `probabilities` is the (item, K) mean of the relabelled memberships or allocations, or None if
    the method saw neither. Stephens' method first clips each membership to [1e-6, 1 - 1e-6] and
    renormalises. `rounds` counts the times the permutations were solved for.
    """

    permutations: np.ndarray
    probabilities: Any
    rounds: int

    @property
    def labels(self) -> np.ndarray:
        """The best single clustering: each item's most probable new label."""
        if self.probabilities is None:
            raise ValueError("Labels need allocations or memberships. Give z= or p= to run().")
        return self.probabilities.argmax(axis=1)


def permute(values: Any, permutations: ArrayLike, axis: int = 1) -> Any:
    """Relabel draws of parameters, or a mapping of them, whose components lie along `axis`.

    For (draw, item, K) membership probabilities, `axis` is -1.

    Examples
    --------
    >>> permute([[5.0, 6.0, 7.0]], [[2, 0, 1]])
    array([[7., 5., 6.]])
    """
    if isinstance(values, Mapping):
        return {name: permute(draws, permutations, axis) for name, draws in values.items()}
    order = check_permutations(permutations)
    draws = real_array("values", values, "(draw, K, ...)")
    if not 0 < abs(axis) < draws.ndim:
        raise ValueError(f"axis is {axis}, but values of shape {draws.shape} start with the draws")
    draws = np.moveaxis(draws, axis, 1)
    check_same("(draw, K)", values=draws.shape[:2], permutations=order.shape)
    return np.moveaxis(draws[np.arange(len(order))[:, None], order], 1, axis)


def permute_allocations(z: ArrayLike, permutations: ArrayLike) -> np.ndarray:
    """Relabel (draw, item) allocations, which takes the inverse of each permutation.

    Examples
    --------
    >>> permute_allocations([[2, 2, 0]], [[2, 0, 1]])
    array([[0, 0, 1]])
    """
    order = check_permutations(permutations)
    labels, _ = check_allocations(z, order.shape[1])
    check_same("draws", z=len(labels), permutations=len(order))
    dtype = np.asarray(z).dtype
    inverse = np.argsort(order, axis=1)
    inverse = inverse.astype(dtype) if np.array_equal(inverse.astype(dtype), inverse) else inverse
    return np.take_along_axis(inverse, labels, axis=1)


def identity(num_draws: int, num_components: int) -> np.ndarray:
    return np.tile(np.arange(num_components), (num_draws, 1))


def check_permutations(permutations: ArrayLike) -> np.ndarray:
    order = real_array("permutations", permutations, "(draw, K)", 2)
    wrong = (np.sort(order, axis=1) != np.arange(order.shape[1])).any(axis=1)
    if wrong.any():
        raise ValueError(
            f"permutations[{wrong.argmax()}] is {order[wrong.argmax()].tolist()}, which does not "
            f"hold each of 0 to {order.shape[1] - 1} once"
        )
    return order.astype(int, copy=False)
