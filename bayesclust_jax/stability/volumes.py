"""From NIfTI images to an atlas of regions, and from results back to images."""

from typing import Any

import numpy as np
import xarray as xr

from bayesclust_jax.arguments import as_number
from bayesclust_jax.data import nifti
from bayesclust_jax.data.region_series import checked_values, runs_in
from bayesclust_jax.machine import require_memory
from bayesclust_jax.stability.growing import edges_of, grow


def parcellate(images: Any, mask: Any, *, size: float = 1000.0, areas: Any = None) -> Any:
    """An atlas of regions grown to `size` cubic millimetres, numbered from 1.

    `images` is one 4-D image or any runs and subjects, all on the grid of the image `mask`.
    With an atlas in `areas`, no region spans two of its areas.
    """
    if as_number("size", size, "a positive volume") <= 0:
        raise ValueError(f"size must be a positive volume, not {size!r}.")
    grid = nifti.load(mask, "the mask", ndim=3)
    inside, runs = (
        nifti.inside(grid),
        [nifti.load(run, "an image", 4, grid) for run in runs_in(images)],
    )
    places, lengths = np.argwhere(inside), [run.shape[3] for run in runs]
    require_memory(
        len(places) * (4 * sum(lengths) + 16 * max(lengths) + 2000)
        + 8 * inside.size * max(lengths),
        f"Growing regions from {len(places):,} voxels and {sum(lengths):,} volumes",
        "Use fewer runs or a smaller mask.",
    )
    within = (
        None if areas is None else nifti.labels(nifti.load(areas, "the areas", 3, grid))[inside]
    )
    centred = np.empty((len(places), sum(lengths)), np.float32)
    for run, end in zip(runs, np.cumsum(lengths), strict=True):
        values = checked_values(
            nifti.voxels(run, inside), nifti.name(run), lambda at: f"voxel {places[at].tolist()}"
        )
        centred[:, end - len(values) : end] = (values - values.mean(axis=0)).T
    # Headers hold float32, which must not decide whether a region of exactly this size goes on.
    limit = size / nifti.voxel_volume(grid) * (1 + 1e-6)
    atlas = np.zeros(inside.shape, np.int32)
    atlas[inside] = 1 + grow(centred, limit, edges_of(inside, None, within, len(places)))
    return nifti.image_like(atlas, grid)


def to_nifti(values: xr.DataArray, atlas: Any) -> Any:
    """Paint a variable of a result on the atlas whose regions it describes.

    One dimension besides `region` becomes the fourth. Whole numbers are taken as clusters, and
    gain 1, so that 0 is the background and any unassigned region.
    """
    if not isinstance(values, xr.DataArray) or "region" not in values.dims or values.ndim > 2:
        raise ValueError(
            "values must have the dimension 'region' and at most one other, as "
            "result['core_maps'].sel(scale=7) has."
        )
    grid = nifti.load(atlas, "the atlas", ndim=3)
    numbers, positions = np.unique(nifti.labels(grid), return_inverse=True)
    rows = {str(number): row for row, number in enumerate(numbers) if number}
    regions = [str(region) for region in values["region"].values]
    if strangers := [region for region in regions if region not in rows]:
        raise ValueError(f"The atlas has no region {strangers[0]!r}.")
    if "cluster" in values.dims:
        values = values.dropna("cluster", how="all")
    cells = values.transpose("region", ...).values
    cells = cells.astype(np.int32) + 1 if cells.dtype.kind in "iu" else cells.astype(np.float32)
    table = np.zeros((len(numbers), *cells.shape[1:]), cells.dtype)
    table[[rows[region] for region in regions]] = cells
    return nifti.image_like(table[positions], grid)
