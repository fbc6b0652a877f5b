"""Series of regions: an observation per row, a region per column, for one subject or several."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from . import nifti
from .cells import NumberFormat
from .file import as_file, is_path
from .series_tables import read_run
from .table import as_list, first_repeat, listing

OPTIONS = dict.fromkeys(
    [
        "id",
        "exclude",
        "missing",
        "decimal",
        "sheet",
        "encoding",
        "separator",
        "sep",
        "header",
        "atlas",
    ]
)


def series(
    source: Any,
    *,
    id: str | None = None,
    exclude: Any = (),
    missing: Any = (),
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sep: str | None = None,
    header: bool = True,
    atlas: Any = None,
) -> xr.DataArray:
    """An (observation, region) array, with no gaps and no constant region.

    Args:
        source: A table's file, a .npy file, a DataFrame, an array, or a 4-D NIfTI image. A list of
            them holds the runs of one subject, which are z-scored and joined.
        id: A column that names the observations, if it is not recognised as one.
        exclude: Columns that are not regions.
        missing: Extra codes for a missing value, which is an error.
        decimal, sheet, encoding, separator, sep: As for `vectors`.
        header: False for a file of numbers alone.
        atlas: For images, a NIfTI image that numbers the regions. Their voxels are averaged.
    """
    numbers, excluded = NumberFormat(as_list(missing), decimal), as_list(exclude)

    def read(run: Any, origin: str) -> tuple[np.ndarray, list[str], str]:
        if atlas is not None:
            run, regions, origin = nifti.region_means(run, atlas)
            run = pd.DataFrame(run, columns=regions)
        elif nifti.is_image(run):
            raise ValueError("An image needs an atlas of regions, or a mask to grow them in.")
        run = as_file(run, sheet, encoding, separator or sep)
        values, regions, origin, remark = read_run(run, origin, id, excluded, numbers, header)
        if len(regions) < 2:
            raise ValueError(f"{origin} needs at least 2 regions; it has {len(regions)}.")
        return checked_values(values, origin, lambda at: f"region {regions[at]!r}"), regions, remark

    runs = runs_in(source)
    values, regions, remark = read(runs[0], "run 1" if len(runs) > 1 else "the table")
    if len(runs) > 1:
        parts = [_zscored(values)]
        for number, run in enumerate(runs[1:], start=2):
            values, own, _ = read(run, f"run {number}")
            parts.append(
                _zscored(values[:, matching_order(own, regions, f"Run {number}", "run 1")])
            )
        values, remark = np.vstack(parts), f"; {len(runs)} runs, z-scored and joined{remark}"
    layout = f"{len(values)} observations (rows) of {len(regions)} regions (columns){remark}"
    if isinstance(source, xr.DataArray) and source.shape == values.shape:
        layout = source.attrs.get("layout", layout)
    coords = {"region": pd.Index(regions, dtype=object)}
    return xr.DataArray(values, coords, ("observation", "region"), "value", {"layout": layout})


def checked_values(cells: np.ndarray, origin: str, describe: Callable[[int], str]) -> np.ndarray:
    """As float64. `describe` names a column."""
    if cells.dtype.kind not in "biuf":
        raise ValueError(f"{origin} must hold real numbers, not {cells.dtype}.")
    values = cells.astype(float, copy=False)
    if len(values) < 3:
        raise ValueError(f"{origin} has too few observations: {len(values)}, of at least 3.")
    low, high = values.min(axis=0), values.max(axis=0)
    if not np.isfinite([low, high]).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(
            f"{origin}: {describe(column)} is {str(values[row, column]).replace('nan', 'NaN')} at "
            f"observation {row + 1}. Fill the gap, or leave out the one or the other."
        )
    # A constant that went through arithmetic may differ in its last digits.
    constant = np.flatnonzero(high - low <= 1e-14 * np.abs(high))
    if len(constant):
        others = f", as are {len(constant) - 1} more" * (len(constant) > 1)
        raise ValueError(
            f"{origin}: {describe(constant[0])} is constant{others}. "
            "It has no correlation, so leave it out."
        )
    return values


def _zscored(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    centred /= np.abs(centred).max(axis=0)  # so that no unit can overflow the squares
    return centred / centred.std(axis=0, ddof=1)


def matching_order(own: Sequence[str], wanted: Sequence[str], who: str, other: str) -> list[int]:
    """The positions in `own` of the `wanted` regions, which must be all of them."""
    positions, known = {region: at for at, region in enumerate(own)}, set(wanted)
    lacking = [region for region in wanted if region not in positions]
    extra = [region for region in own if region not in known]
    if lacking or extra:
        faults = [
            f"{verb} {listing(some)}"
            for verb, some in (("lacks", lacking), ("adds", extra))
            if some
        ]
        raise ValueError(f"{who} has other regions than {other}: it {' and '.join(faults)}.")
    return [positions[region] for region in wanted]


def is_collection(source: Any) -> bool:
    """Whether this is a list of tables, rather than one table as a list of rows."""
    if not isinstance(source, list | tuple) or not source:
        return False
    first = source[0]
    if isinstance(first, list | tuple):
        return not first or not isinstance(first[0], int | float | np.number | None)
    return is_path(first) or getattr(first, "ndim", 0) >= 2


def runs_in(source: Any) -> list[Any]:
    """Every table or image in nested lists and dicts."""
    if isinstance(source, Mapping) and not isinstance(source, xr.Dataset):
        source = list(source.values())
    return [run for part in source for run in runs_in(part)] if is_collection(source) else [source]


def subjects_in(source: Any) -> dict[str, Any] | None:
    """The subjects of a group by name, not yet read; None if this is one subject's table."""
    if isinstance(source, Iterator) or (isinstance(source, np.ndarray) and source.ndim == 3):
        source = list(source)
    if isinstance(source, xr.DataArray) and "subject" in source.dims and source.ndim == 3:
        names, parts = (
            list(map(str, source["subject"].values)),
            list(source.transpose("subject", ...)),
        )
    elif isinstance(source, Mapping):
        names, parts = list(map(str, source)), list(source.values())
    elif is_collection(source):
        names, parts = _names(source), list(source)
    else:
        return None
    if len(names) < 2:
        raise ValueError("A group needs at least 2 subjects. For one, pass its table alone.")
    if repeat := first_repeat(names):
        raise ValueError(f"The subject {names[repeat[0]]!r} is given twice.")
    return dict(zip(names, parts, strict=True))


def _names(sources: Sequence[Any]) -> list[str]:
    """The files' stems, or their paths if stems repeat; the positions of anything else."""
    if not all(map(is_path, sources)):
        return [str(at) for at in range(len(sources))]
    stems = [Path(Path(source).name.removesuffix(".gz")).stem for source in sources]
    return [str(Path(source)) for source in sources] if first_repeat(stems) else stems
