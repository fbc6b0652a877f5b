"""Region growing: neighbouring voxels with similar series merge into regions of a set size."""

from itertools import product
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from bayesclust_jax.arguments import as_number
from bayesclust_jax.data.region_series import checked_values, is_collection
from bayesclust_jax.data.sources import as_array

BLOCK_CELLS = 2**17


def grow_regions(
    series: Any, size: float, *, mask: Any = None, adjacency: Any = None, areas: Any = None
) -> np.ndarray:
    """Each voxel's region, numbered from 0. A region stops growing once it exceeds `size` voxels.

    `series` is an (observation, voxel) array, or a list of runs. Give either a `mask`, whose true
    cells in C order are the voxels and touch also at corners, or a dense or sparse `adjacency`.
    With a label per voxel in `areas`, no region spans two areas.
    """
    runs = [as_array(run) for run in (series if is_collection(series) else [series])]
    centred = []
    for number, run in enumerate(runs, start=1):
        if run.ndim != 2 or run.shape[1:] != runs[0].shape[1:]:
            raise ValueError(
                f"Each run must be (observation, voxel) with the same voxels, but run {number} "
                f"has the shape {run.shape}."
            )
        values = checked_values(run, f"Run {number}", lambda at: f"voxel {at}")
        centred.append((values - values.mean(axis=0)).T)
    return grow(np.hstack(centred), size, edges_of(mask, adjacency, areas, len(centred[0])))


def edges_of(mask: Any, adjacency: Any, areas: Any, num_voxels: int) -> np.ndarray:
    """The (2, edge) pairs of neighbours."""
    if (mask is None) == (adjacency is None):
        raise ValueError("Give either mask or adjacency, to say which voxels are neighbours.")
    if mask is not None:
        inside = np.nan_to_num(np.asarray(mask)) != 0
        if inside.sum() != num_voxels:
            raise ValueError(f"mask has {inside.sum()} voxels, but the series have {num_voxels}.")
        edges = _touching(inside)
    else:
        graph = coo_array(adjacency)
        if graph.shape != (num_voxels, num_voxels):
            raise ValueError(f"adjacency has the shape {graph.shape}, for {num_voxels} voxels.")
        edges = np.array(graph.nonzero(), dtype=np.int64)
    if areas is not None:
        if np.shape(areas) != (num_voxels,):
            raise ValueError(f"areas has the shape {np.shape(areas)}, for {num_voxels} voxels.")
        edges = edges[:, np.equal(*np.asarray(areas)[edges])]
    return _distinct(edges, num_voxels)


def _touching(inside: np.ndarray) -> np.ndarray:
    numbers = np.full(np.add(inside.shape, 2), -1)
    places = np.argwhere(inside).T + 1
    numbers[tuple(places)] = own = np.arange(places.shape[1])
    steps = [step for step in product((-1, 0, 1), repeat=inside.ndim) if step > (0,) * inside.ndim]
    pairs = np.hstack([[own, numbers[tuple(places + np.c_[list(step)])]] for step in steps])
    return pairs[:, pairs[1] >= 0]


def _distinct(edges: np.ndarray, count: int) -> np.ndarray:
    low, high = np.minimum(*edges), np.maximum(*edges)
    return np.array(np.divmod(np.unique((low * count + high)[low < high]), count))


def grow(centred: np.ndarray, size: float, edges: np.ndarray) -> np.ndarray:
    """`centred` is (voxel, observation), and is overwritten with the regions' mean series."""
    if as_number("size", size, "a positive number") <= 0:
        raise ValueError(f"size must be a positive number, not {size!r}.")
    means, count = centred, len(centred)
    means /= np.maximum(means.max(axis=1), -means.min(axis=1))[:, None]  # or squares may overflow
    means /= np.sqrt(np.einsum("vt,vt->v", means, means))[:, None]
    labels, sizes = np.arange(count), np.ones(count, means.dtype)
    similarity = _similarities(means, edges)
    while (open_ := (sizes[edges] <= size).all(axis=0)).any():
        nearest = _most_similar(
            np.hstack([edges[:, open_], edges[::-1, open_]]), np.tile(similarity[open_], 2), count
        )
        regions = np.arange(count)
        stays = np.flatnonzero((nearest[nearest] == regions) & (regions < nearest))
        goes = nearest[stays]
        sizes[stays] += sizes[goes]
        for part in _blocks(len(stays), means):
            share = (sizes[goes[part]] / sizes[stays[part]])[:, None]
            means[stays[part]] += share * (means[goes[part]] - means[stays[part]])
        regions[goes] = stays
        labels, edges = regions[labels], regions[edges]
        changed = np.isin(edges, stays, kind="table").any(axis=0)
        renewed = _distinct(edges[:, changed], count)
        edges = np.hstack([edges[:, ~changed], renewed])
        similarity = np.concatenate([similarity[~changed], _similarities(means, renewed)])

    # No two small regions touch any more, so every neighbour of one is frozen.
    both_ways = np.hstack([edges, edges[::-1]])
    small = sizes[both_ways[0]] <= size
    joins = _most_similar(both_ways[:, small], np.tile(similarity, 2)[small], count)
    return np.unique(joins[labels], return_inverse=True)[1]


def _most_similar(edges: np.ndarray, similarity: np.ndarray, count: int) -> np.ndarray:
    """Each region's best target, the lowest on a tie, or itself if no edge leaves it."""
    best, nearest = np.full(count, -np.inf, similarity.dtype), np.full(count, count)
    np.maximum.at(best, edges[0], similarity)
    np.minimum.at(nearest, *edges[:, similarity == best[edges[0]]])
    return np.where(nearest < count, nearest, np.arange(count))


def _similarities(means: np.ndarray, edges: np.ndarray) -> np.ndarray:
    values = np.empty(edges.shape[1], means.dtype)
    for part in _blocks(len(values), means):
        values[part] = np.vecdot(means[edges[0, part]], means[edges[1, part]])
    return values


def _blocks(count: int, means: np.ndarray) -> list[slice]:
    step = max(1, BLOCK_CELLS // means.shape[1])
    return [slice(start, start + step) for start in range(0, count, step)]
