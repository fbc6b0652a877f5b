"""The methods that look at the components' parameters alone."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.runtime import full_precision

from .assignment import assign
from .checks import Parameters, check_draw, check_parameters, check_size
from .permutations import Relabelling


def pra(parameters: Parameters, pivot: Any) -> Relabelling:
    """Marin, Mengersen and Robert's (2005) pivotal reordering: the least distance to a pivot.

    `parameters` is a (draw, K, ...) array or a mapping of them; they are not rescaled. `pivot`
    is the number of a draw, or one draw's worth of parameters.
    """
    named = check_parameters(parameters)
    draws = _side_by_side(named)
    check_size((len(draws), 0, draws.shape[1]), extra_bytes=2 * draws.nbytes)
    if not isinstance(pivot, Mapping) and np.ndim(pivot) == 0:
        target = draws[check_draw("pivot", np.asarray(pivot).item(), len(draws))]
    else:
        given = pivot if isinstance(pivot, Mapping) else {None: pivot}
        shapes = {name: values.shape[1:] for name, values in named.items()}
        if {name: np.shape(values) for name, values in given.items()} != shapes:
            raise ValueError(f"pivot must have the shape of one draw, {shapes.get(None, shapes)}")
        target = _side_by_side(check_parameters({name: [given[name]] for name in named}))[0]
    with full_precision():
        return Relabelling(assign(_distances(draws, target)), None, 1)


def ordering(parameters: Parameters, by: int | str = 0) -> Relabelling:
    """Number each draw's components in increasing order of one parameter.

    `by` is a position among a component's parameters, all flattened in order, or a name in the
    mapping, which stands for its first entry. It suits only a parameter that separates them all.

    Examples
    --------
    >>> ordering({"mean": [[2.0, 0.0, 1.0]]}, by="mean").permutations
    array([[1, 2, 0]])
    """
    named = check_parameters(parameters)
    if isinstance(by, str):
        check_names({by: None}, {name: None for name in named if name}, "parameter")
        named, by = {by: named[by]}, 0
    draws = _side_by_side(named)
    if check_count("by", by, 0) >= draws.shape[2]:
        raise ValueError(f"by is {by}, but a component's parameters are 0 to {draws.shape[2] - 1}")
    with full_precision():
        return Relabelling(np.array(jnp.argsort(draws[..., by], stable=True), int), None, 1)


def _side_by_side(named: dict[Any, np.ndarray]) -> np.ndarray:
    flat = [values.reshape(*values.shape[:2], -1) for values in named.values()]
    return np.concatenate(flat, axis=2, dtype=float)


@jax.jit
def _distances(draws: jax.Array, target: jax.Array) -> jax.Array:
    """Squared distances, less terms that no permutation changes."""
    centre = target.mean(axis=0)  # or a large common offset would swamp the differences
    unit = jnp.abs(target - centre).max()  # so that no product overflows or vanishes
    return -jnp.einsum(
        "kj,tlj->tkl", (target - centre) / jnp.where(unit > 0, unit, 1), draws - centre
    )
