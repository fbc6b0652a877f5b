"""What goes into the optimizer, and what comes out."""

from typing import NamedTuple

import numpy as np
from jax.sharding import Mesh


class Settings(NamedTuple):
    """How to optimize."""

    with_prior: bool
    weight_concentration: float
    num_starts: int | None
    max_steps: int
    tolerance: float  # per item
    seed: int
    mesh: Mesh | None = None


class Solution(NamedTuple):
    """The best run for one K, in NumPy."""

    parameters: dict[str, np.ndarray]  # (component, ...)
    coefficients: np.ndarray  # (component, covariate)
    membership: np.ndarray  # (item, component)
    log_densities: np.ndarray  # (item,), also of those left out
    trace: np.ndarray
    converged: bool
    degenerate: bool
    num_starts: int
    num_steps: int  # over all runs
    num_searched: int  # items
