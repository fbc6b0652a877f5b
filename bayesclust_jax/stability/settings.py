"""The options of one analysis, checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jax.sharding import Mesh

from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.data.table import as_list, first_repeat
from bayesclust_jax.devices import Devices, mesh_of
from bayesclust_jax.stability.checks import MIN_OBSERVATIONS, check_resamples, check_scale
from bayesclust_jax.stability.formulas import FORMULAS
from bayesclust_jax.stability.scales import default_grid
from bayesclust_jax.stability.tree import choose_algorithm

METHODS = dict.fromkeys([*FORMULAS, "kmeans"])
LEAST_CUTS = 20


@dataclass(frozen=True)
class Settings:
    scales: list[int]
    subject_scales: list[int]  # one per scale; with one level, the scales themselves
    num_clusters: list[int] | str | None
    msteps: bool
    resamples: int | np.ndarray
    bootstrap: str
    block_length: Any
    method: str
    algorithm: str
    mesh: Mesh | None
    seed: int

    def last_cut(self, scale: int, num_regions: int) -> int:
        """The most clusters at which a scale's contrast is wanted."""
        if isinstance(self.num_clusters, str):
            return num_regions
        return min(num_regions, max([LEAST_CUTS, 2 * scale, *(self.num_clusters or [])]))


def check_settings(
    num_regions: int,
    *,
    scales: Any,
    subject_scales: Any,
    num_clusters: Any,
    msteps: bool | None,
    resamples: Any,
    bootstrap: str,
    block_length: Any,
    method: str,
    algorithm: str | None,
    devices: Devices,
    seed: int,
) -> Settings:
    check_names({method: None}, METHODS, "method")
    msteps = scales is None if msteps is None else bool(msteps)
    listed = default_grid(num_regions) if scales is None else _plain(scales)
    grid = [check_scale("A scale", scale, num_regions) for scale in listed]
    if not grid:
        raise ValueError("scales is empty. Name at least one number of clusters.")
    if repeat := first_repeat(grid):
        raise ValueError(f"scales has {grid[repeat[0]]} twice.")

    def per_scale(name: str, given: Any, least: int) -> list[int]:
        if msteps:
            raise ValueError(f"MSTEPS chooses {name} itself. To set it, name the scales to keep.")
        values = [check_scale(name, value, num_regions, least) for value in _plain(given)]
        if len(values) not in (1, len(grid)):
            raise ValueError(f"{name} has {len(values)} values, for {len(grid)} scales.")
        return values * (len(grid) // len(values))

    if isinstance(num_clusters, str):
        check_names({num_clusters: None}, {"contrast": None}, "rule for num_clusters")
    elif num_clusters is not None:
        num_clusters = per_scale("num_clusters", num_clusters, least=1)
    resamples = check_resamples("resamples", resamples)
    if isinstance(resamples, np.ndarray):
        if bootstrap != "circular_block" or block_length is not None:
            raise ValueError("resamples gives the rows, so leave out bootstrap and block_length.")
        check_count("The length of a row of resamples", resamples.shape[1], MIN_OBSERVATIONS)
    return Settings(
        grid,
        grid if subject_scales is None else per_scale("subject_scales", subject_scales, least=2),
        num_clusters,
        msteps,
        resamples,
        bootstrap,
        block_length,
        method,
        choose_algorithm(method, algorithm),
        mesh_of(devices),
        check_count("seed", seed, least=0),
    )


def _plain(values: Any) -> list[Any]:
    """Python numbers, also from NumPy, JAX and xarray."""
    return as_list(np.asarray(values).tolist() if hasattr(values, "shape") else values)
