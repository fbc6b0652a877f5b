"""The files that `bayesclust basc` writes."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesclust_jax import stability
from bayesclust_jax.output import summary
from bayesclust_jax.output.pictures import write_picture
from bayesclust_jax.output.spreadsheet import write_csv

PLOTS = {
    "stability.png": stability.plot_matrix,
    "dendrogram.png": stability.plot_dendrogram,
    "maps.png": stability.plot_maps,
}
IMAGES = ("consensus", "adjusted", "thresholded", "compound_map", "core_maps")
BY_REGION = ["consensus", "adjusted", "thresholded", "cores", "compound_map", "silhouette"]
FILES = (*summary.FILES, "basc.nc", "partitions.csv", "maps.csv", "contrast.csv", "contrast.png")
ATLAS = "regions.nii.gz"
_PER_SCALE = {*PLOTS, *(f"{name}.nii.gz" for name in IMAGES)}


def names_in(folder: Path, grown: bool) -> list[str]:
    """What a run may write. Its scales are not yet known, so any scale's files there count."""
    present = [path.name for path in folder.glob("scale*_*")]
    per_scale = [name for name in present if re.sub(r"^scale\d+_", "", name) in _PER_SCALE]
    return [*FILES, *per_scale, *[ATLAS] * grown]


def write_results(result: xr.Dataset, folder: Path, atlas: Any, grown: bool) -> list[summary.Part]:
    """Write the result, its tables, plots and images. Returns the summary."""
    stability.save(result, folder / "basc.nc")
    if grown:
        atlas.to_filename(folder / ATLAS)
    scales = [result.sel(scale=[scale]) for scale in result["scale"].values]
    write_csv(folder / "partitions.csv", _table(result, BY_REGION))
    write_csv(folder / "maps.csv", (_table(one, ["plain_maps", "core_maps"]) for one in scales))
    write_csv(folder / "contrast.csv", _table(result, ["contrast"]))
    pictures = [write_picture(partial(stability.plot_contrast, result), folder / "contrast.png")]
    for one in scales:
        prefix = f"scale{one['scale'].item()}_"
        for name, plot in PLOTS.items():
            pictures.append(write_picture(partial(plot, one), folder / f"{prefix}{name}"))
        for name in IMAGES if atlas is not None else ():
            image = stability.to_nifti(one[name].squeeze("scale"), atlas)
            image.to_filename(folder / f"{prefix}{name}.nii.gz")
    return [*_described(result), *pictures]


def _table(result: xr.Dataset, names: list[str]) -> pd.DataFrame:
    dims = result[names[0]].dims
    return result[names].to_dataframe(dims)[names].dropna().round(6)


def _described(result: xr.Dataset) -> list[summary.Part]:
    """What was read and run, and a row for each scale."""
    attrs = result.attrs
    run = f"{attrs['resamples']} replicates ({attrs['bootstrap']}, {attrs['method']})"
    lines = [f"Read as: {attrs['layout']}.", f"Ran {run}."]
    table = pd.DataFrame(index=result.indexes["scale"])
    if "subject" in result.dims:
        lines = [
            f"Read the first subject as: {attrs['layout']}.",
            f"Ran {run} for each of {result.sizes['subject']} subjects, "
            f"and {attrs['group_resamples']} for the group.",
            f"Strata: {', '.join(dict.fromkeys(result['stratum'].values))}.",
        ]
        table["subject scale"] = result["subject_scale"].values
    if "msteps_score" in attrs:
        lines.append(
            f"MSTEPS kept {len(table)} of {result.sizes['grid_scale']} scales, which predict "
            f"{1 - attrs['msteps_score']:.0%} of the stability of all."
        )
    table["clusters"] = result["num_clusters"].values
    table["contrast"] = result["silhouette"].values.mean(axis=1).round(3)
    table["unassigned regions"] = np.sum(result["thresholded"].values < 0, axis=1)
    peaks = ", ".join(map(str, result["cut"].values[result["peak"].values]))
    return ["\n".join(lines), table, f"Peaks of contrast: {peaks or 'none'}."]
