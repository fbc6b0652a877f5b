"""Bootstrap analysis of stable clusters (Bellec et al. 2010), for one subject or a group."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from tqdm.auto import tqdm

from bayesclust_jax.arguments import check_names
from bayesclust_jax.data import region_series as reader
from bayesclust_jax.devices import Devices
from bayesclust_jax.machine import require_memory
from bayesclust_jax.stability import group, memory, results, saving
from bayesclust_jax.stability.checks import check_resamples, num_replicates
from bayesclust_jax.stability.replicates import count_together
from bayesclust_jax.stability.settings import Settings, check_settings
from bayesclust_jax.stability.sources import Resampled, draws_for

GROUP_RESAMPLES = 100
KEPT_BYTES = 2**27  # of series kept after the subjects are checked; the rest are read again


def basc(
    series: Any,
    scales: Any = None,
    *,
    resamples: Any = 100,
    bootstrap: str = "circular_block",
    block_length: Any = None,
    method: str = "ward",
    num_clusters: Any = None,
    msteps: bool | None = None,
    strata: Any = None,
    group_resamples: Any = None,
    subject_scales: Any = None,
    algorithm: str | None = None,
    devices: Devices = None,
    seed: int = 0,
    progress_bar: bool = True,
    **reading: Any,
) -> xr.Dataset:
    """How often regions cluster together over bootstrap samples, and the clusters that are stable.

    Args:
        series: A table with observations in rows and regions in columns. A list or a dict of
            them is a group of subjects, each of which may be a list of runs.
        scales: The numbers of clusters at which to cut each replicate. By default, a grid.
        resamples: The number of replicates, or the rows of each as a 2-D array of indices.
        bootstrap: "circular_block", "independent", "ar1b" or "ar1g"; see `stability.resample`.
        block_length: One length or several to choose among; 1 for independent observations.
        method: "ward", "average", "single", "complete" or "kmeans".
        num_clusters: The size of each scale's consensus, or "contrast" for that of best contrast.
            By default the scale itself; under MSTEPS, the best cut near it.
        msteps: Keep only the few scales that predict the rest. The default without `scales`.
        strata: A label for each subject. Subjects are resampled within strata, which weigh equally.
        group_resamples: The number of group replicates (100), or the subjects of each.
        subject_scales: For each scale of a group, that of its subjects; by default the same.
        algorithm: "chain" or "rounds"; by default whichever suits the device.
        devices: "all", a number or a list of JAX devices, which share the replicates. Under
            `jax.distributed`, every process makes the same call and gets the whole result.
        reading: Options of `data.series`, such as `exclude` or `atlas`.
    """
    check_names(reading, reader.OPTIONS, "option of basc or data.series")
    read: Callable[[Any], xr.DataArray] = partial(reader.series, **reading)
    subjects = reader.subjects_in(series)
    if subjects is None and any(x is not None for x in (strata, group_resamples, subject_scales)):
        raise ValueError("strata, group_resamples and subject_scales need several subjects.")
    first = read(series) if subjects is None else _of_subject(*next(iter(subjects.items())), read)
    settings = check_settings(
        first.sizes["region"],
        scales=scales,
        subject_scales=subject_scales,
        num_clusters=num_clusters,
        msteps=msteps,
        resamples=resamples,
        bootstrap=bootstrap,
        block_length=block_length,
        method=method,
        algorithm=algorithm,
        devices=devices,
        seed=seed,
    )
    _check_memory(first.sizes["region"], len(subjects or ()), settings)
    bar = partial(tqdm, unit=" replicates", disable=not progress_bar)
    if subjects is None:
        result = _one_level(first, settings, bar)
    else:
        labels = group.read_strata(strata, list(subjects))
        given = GROUP_RESAMPLES if group_resamples is None else group_resamples
        weights = group.draw_weights(check_resamples("group_resamples", given), labels, seed)
        counts = _subject_counts(subjects, first, read, settings, bar)
        result = _two_levels(counts, weights, list(subjects), first, settings, bar)
        result.coords["stratum"] = "subject", np.array(labels, dtype=object)
    return result.assign_attrs(
        saving.identity(),
        layout=first.attrs["layout"],
        method=method,
        bootstrap=bootstrap if isinstance(settings.resamples, int) else "given",
        resamples=num_replicates(settings.resamples),
        block_length=str(block_length),
        seed=str(seed),  # netCDF has no integers beyond 64 bits
    )


def _check_memory(num_regions: int, num_subjects: int, settings: Settings) -> None:
    count, replicates = len(settings.scales), num_replicates(settings.resamples)
    cuts = settings.num_clusters if isinstance(settings.num_clusters, list) else settings.scales
    require_memory(
        memory.basc_bytes(num_regions, count, max(cuts), replicates, num_subjects),
        f"{replicates:,} replicates of {num_regions:,} regions at {count} scales"
        + f" for {num_subjects} subjects" * (num_subjects > 0),
        "Use fewer scales, or first grow the regions into larger ones. Regions are the columns.",
    )


def _one_level(data: xr.DataArray, settings: Settings, bar: Callable[..., tqdm]) -> xr.Dataset:
    source, draws = Resampled(data.values, settings), draws_for(settings.resamples)
    with bar(total=len(draws)) as progress:
        counts = count_together(source, draws, settings.scales, progress.update, settings.mesh)
    grid = results.judge(dict(zip(settings.scales, counts, strict=True)), None, settings)
    return results.assemble(grid, data["region"].values.tolist(), settings)


def _of_subject[T](name: str, source: Any, read: Callable[[Any], T]) -> T:
    try:
        return read(source)
    except ValueError as error:
        raise ValueError(f"Subject {name!r}: {error}") from None


def _subject_counts(
    subjects: dict[str, Any],
    first: xr.DataArray,
    read: Callable[[Any], xr.DataArray],
    settings: Settings,
    bar: Callable[..., tqdm],
) -> dict[int, np.ndarray]:
    """By subject scale, (subject, region, region) counts. One subject is read at a time."""
    regions, names = first["region"].values.tolist(), list(subjects)

    def prepare(at: int, source: Any) -> Resampled:
        data = read(source) if at else first
        own = data["region"].values.tolist()
        order = reader.matching_order(own, regions, "It", f"subject {names[0]!r}")
        return Resampled(data.values[:, order], settings, at)

    def load(at: int) -> Resampled:
        return _of_subject(names[at], subjects[names[at]], partial(prepare, at))

    # A fault in the last subject is reported before any replicate is run.
    kept, room = {}, KEPT_BYTES
    for at in range(len(names)):
        source = load(at)
        if (room := room - source.series.nbytes) >= 0:
            kept[at] = source

    sizes, draws = sorted(set(settings.subject_scales)), draws_for(settings.resamples)
    shape = len(sizes), len(names), len(regions), len(regions)
    counts = np.empty(shape, np.min_scalar_type(len(draws)))
    with bar(total=len(names) * len(draws), desc="subjects") as progress:
        for at in range(len(names)):
            source = kept.pop(at) if at in kept else load(at)
            counts[:, at] = count_together(source, draws, sizes, progress.update, settings.mesh)
    return dict(zip(sizes, counts, strict=True))


def _two_levels(
    counts: dict[int, np.ndarray],
    weights: np.ndarray,
    subjects: list[str],
    first: xr.DataArray,
    settings: Settings,
    bar: Callable[..., tqdm],
) -> xr.Dataset:
    with bar(total=len(weights) * len(settings.scales), desc="group") as progress:
        grid = group.candidates(counts, weights, settings, progress.update)
    result = results.assemble(grid, first["region"].values.tolist(), settings)
    subject_scales = {candidate.scale: candidate.subject_scale for candidate in grid}
    result.coords["subject"] = pd.Index(subjects, dtype=object)
    result.coords["subject_scale"] = "scale", [subject_scales[s] for s in result["scale"].values]
    result.attrs["group_resamples"] = len(weights)
    return result.assign(group.mixed_variables(result, counts))
