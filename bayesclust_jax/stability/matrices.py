"""Consensus, maps, silhouettes and MSTEPS for anyone's matrix, such as a fit's co-clustering."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesclust_jax.data.region_series import matching_order
from bayesclust_jax.data.table import first_repeat
from bayesclust_jax.machine import require_memory
from bayesclust_jax.stability import memory, scales, summary
from bayesclust_jax.stability.checks import ROUNDING, check_scale, check_similarity
from bayesclust_jax.stability.silhouettes import contrast_curve


def hierarchy(similarity: Any, num_clusters: int | None = None, method: str = "ward") -> xr.Dataset:
    """Agglomerate a similarity matrix once, and cut it: by default where contrast is best."""
    matrix, regions = read_matrix(similarity)
    variables = _tree_and_cut(matrix, num_clusters, method, "partition")
    return summary.labelled({"similarity": (summary.PAIRS, matrix)} | variables, regions)


def consensus(stability: Any, num_clusters: int | None = None) -> xr.Dataset:
    """The Ward partition of a stability matrix, with its silhouettes and maps.

    By default it has the number of clusters of best contrast.
    """
    matrix, regions = read_stability(stability)
    variables = _tree_and_cut(matrix, num_clusters, "ward", "consensus")
    variables |= summary.map_variables(matrix, variables["consensus"][1])
    return summary.labelled({"stability": (summary.PAIRS, matrix)} | variables, regions)


def maps(stability: Any, partition: Any) -> xr.Dataset:
    """The maps of a partition of your own, whose cluster numbers they keep."""
    matrix, regions = read_stability(stability)
    numbers, labels = _read_partition(partition, regions)
    result = summary.labelled(summary.map_variables(matrix, labels), regions)
    for name in ("cores", "adjusted", "thresholded"):
        result[name] = "region", np.append(numbers, -1)[result[name].values]
    return result.assign_coords(cluster=numbers)


def silhouette(similarity: Any, partition: Any, *, normalize: bool = False) -> xr.Dataset:
    """By region, `within` less `between`; with `normalize`, divided by the larger of the two."""
    matrix, regions = read_matrix(similarity)
    _, labels = _read_partition(partition, regions)
    result = summary.labelled(summary.silhouette_variables(matrix, labels), regions)
    if normalize:
        larger = result["within"].clip(min=result["between"])
        # Dividing by a negative similarity would turn the verdict round.
        result["silhouette"] = result["silhouette"] / abs(larger).where(larger != 0, np.inf)
    return result


def msteps(stability: xr.DataArray | xr.Dataset, *, seed: int = 0) -> xr.Dataset:
    """Mark the few scales of a (scale, region, other_region) array that predict all the others."""
    array = stability["stability"] if isinstance(stability, xr.Dataset) else stability
    if not isinstance(array, xr.DataArray) or array.ndim != 3 or "scale" not in array.indexes:
        raise ValueError("MSTEPS needs a result of basc, or matrices with a 'scale' coordinate.")
    size, given = array.transpose("scale", ...).shape[-1], array["scale"].values.tolist()
    grid = sorted({check_scale("A scale", scale, size) for scale in given})
    cuts, contrasts = [], []
    for scale in grid:
        matrix, _ = read_stability(array.sel(scale=scale))
        curve = contrast_curve(matrix, summary.exact_tree(matrix), min(size, 2 * scale))
        cuts.append(scales.best_cut(curve, scale))
        contrasts.append(curve[cuts[-1] - 1])
    stack = [array.sel(scale=scale).values for scale in grid]
    chosen, score = scales.select(grid, stack, 1, contrasts, seed)
    columns = {"selected": np.isin(grid, chosen), "num_clusters": cuts, "best_contrast": contrasts}
    table = xr.Dataset({name: ("scale", value) for name, value in columns.items()}, {"scale": grid})
    return table.assign(score=score)


def _tree_and_cut(
    matrix: np.ndarray, num_clusters: int | None, method: str, name: str
) -> summary.Variables:
    if num_clusters is not None:
        check_scale("num_clusters", num_clusters, len(matrix), least=1)
    tree = summary.exact_tree(matrix, method)
    curve = contrast_curve(matrix, tree, len(matrix))
    return summary.tree_variables(matrix, tree, curve, num_clusters or scales.best_of(curve), name)


def read_matrix(source: Any) -> tuple[np.ndarray, list[str]]:
    """Symmetric float64 values with a finite diagonal, and the regions' names."""
    if isinstance(source, xr.DataArray) and source.ndim == 2:
        source = source.to_pandas()
    require_memory(
        (16 + memory.SUMMARY_BYTES) * np.size(source),
        f"A matrix of shape {np.shape(source)}",
        "Cluster a sample of the regions, or first join them into larger ones.",
    )
    matrix = np.array(source, dtype=float, order="C")
    regions = [str(at) for at in range(len(np.atleast_1d(matrix)))]
    if isinstance(source, pd.DataFrame) and source.shape[0] == source.shape[1]:
        rows, columns = ([str(name) for name in axis] for axis in source.axes)
        if regions in (rows, columns) and set(rows) != set(columns):  # only one axis has names
            rows = columns = columns if rows == regions else rows
        if repeat := first_repeat(rows):
            raise ValueError(f"The matrix names the region {rows[repeat[0]]!r} twice.")
        order = matching_order(columns, rows, "The matrix's header", "its index")
        matrix, regions = matrix[:, order], rows
    check_similarity(matrix, regions)
    np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal(), nan=1, posinf=1, neginf=1))
    return (matrix + matrix.T) / 2, regions


def read_stability(source: Any) -> tuple[np.ndarray, list[str]]:
    matrix, regions = read_matrix(source)
    np.fill_diagonal(matrix, 1)
    outside = (matrix < -ROUNDING) | (matrix > 1 + ROUNDING)
    if outside.any():
        row, column = np.argwhere(outside)[0]
        raise ValueError(
            f"Stabilities lie between 0 and 1, but that of {regions[row]!r} and "
            f"{regions[column]!r} is {matrix[row, column]:g}. For similarities, use hierarchy."
        )
    return matrix, regions


def _read_partition(partition: Any, regions: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The clusters' own numbers, and each region's position among them."""
    if isinstance(partition, xr.DataArray) and partition.ndim == 1:
        partition = partition.to_series()
    labels = np.asarray(partition)
    if labels.shape != (len(regions),) or labels.dtype.kind not in "iu" or labels.min() < 0:
        raise ValueError(
            f"partition must give each of the {len(regions)} regions a whole number, 0 or more."
        )
    if isinstance(partition, pd.Series):
        names, positions = list(map(str, partition.index)), list(map(str, range(len(regions))))
        if set(names) == set(regions) or positions not in (names, regions):
            labels = labels[matching_order(names, regions, "partition", "the matrix")]
    return np.unique(labels.astype(int), return_inverse=True)
