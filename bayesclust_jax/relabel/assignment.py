"""Solve a linear assignment problem for every draw."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import linear_sum_assignment

from bayesclust_jax.runtime import full_precision


def assign(costs: Any, previous: np.ndarray | None = None, host: bool = False) -> np.ndarray:
    """For (draw, new, old) costs, the (draw, new) permutations of least total cost.

    A draw keeps its `previous` permutation where that is as good, so that reshuffling empty
    components never counts as a change. `host` asks for SciPy whatever the device.
    """
    on_host = host or jax.default_backend() == "cpu"
    permutations = with_scipy(np.asarray(costs)) if on_host else with_optax(costs)
    if previous is None:
        return permutations
    moved = np.flatnonzero((permutations != previous).any(axis=1))
    some = np.asarray(costs)[moved]
    least = cost_of(some, permutations[moved])
    tied = moved[cost_of(some, previous[moved]) <= least + 1e-12 * np.abs(least)]
    permutations[tied] = previous[tied]
    return permutations


def cost_of(costs: Any, permutations: np.ndarray) -> np.ndarray:
    draws, labels = np.arange(len(permutations))[:, None], np.arange(permutations.shape[1])
    return np.asarray(costs)[draws, labels, permutations].sum(axis=1)


def with_scipy(costs: np.ndarray) -> np.ndarray:
    # Where each old label is cheapest under a different new one, that is already the optimum.
    cheapest = costs.argmin(axis=1)
    permutations = np.full(cheapest.shape, -1)
    permutations[np.arange(len(costs))[:, None], cheapest] = np.arange(costs.shape[2])
    if len(others := np.flatnonzero((permutations < 0).any(axis=1))):
        problems = np.ascontiguousarray(costs[others], float)
        permutations[others] = [linear_sum_assignment(problem)[1] for problem in problems]
    return permutations


def with_optax(costs: Any) -> np.ndarray:
    with full_precision():
        return np.array(_hungarian(costs), dtype=int)


@jax.jit
def _hungarian(costs: jax.Array) -> jax.Array:
    from optax.assignment import hungarian_algorithm  # slow to import, and unused on a CPU

    rows, columns = jax.vmap(hungarian_algorithm)(costs.astype(float))
    return jnp.take_along_axis(columns, jnp.argsort(rows, axis=1), axis=1)
