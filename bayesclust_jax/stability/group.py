"""The second level: how stable clusters are when the subjects are resampled."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.data.region_series import matching_order
from bayesclust_jax.devices import Devices, mesh_of
from bayesclust_jax.machine import require_memory
from bayesclust_jax.stability import memory, scales, summary
from bayesclust_jax.stability.checks import check_indices, check_resamples, check_scale
from bayesclust_jax.stability.cores import stability_maps
from bayesclust_jax.stability.formulas import FORMULAS
from bayesclust_jax.stability.matrices import read_stability
from bayesclust_jax.stability.replicates import count_together
from bayesclust_jax.stability.results import Candidate, judge
from bayesclust_jax.stability.settings import Settings
from bayesclust_jax.stability.sources import Averaged
from bayesclust_jax.stability.tree import choose_algorithm


def group_stability(
    matrices: Sequence[Any] | Mapping[str, Any],
    scale: int,
    *,
    resamples: Any = 100,
    strata: Any = None,
    method: str = "ward",
    devices: Devices = None,
    seed: int = 0,
) -> xr.DataArray:
    """The second level alone, from a list or a dict of the subjects' stability matrices."""
    check_names({method: None}, FORMULAS, "method")
    mesh = mesh_of(devices)
    subjects = matrices if isinstance(matrices, Mapping) else dict(enumerate(matrices))
    names, sources = list(map(str, subjects)), list(subjects.values())
    check_count("The number of subjects", len(names), 2)
    regions = read_stability(sources[0])[1]
    check_scale("scale", scale, len(regions))
    require_memory(
        (16 * len(names) + memory.SUMMARY_BYTES) * len(regions) ** 2,
        f"{len(names):,} subjects of {len(regions):,} regions",
        "basc holds the subjects' stabilities in an eighth of the space.",
    )
    stack = np.empty((len(names), len(regions), len(regions)))
    for name, source, target in zip(names, sources, stack, strict=True):
        matrix, own = read_stability(source)
        order = matching_order(own, regions, f"Subject {name}", f"subject {names[0]}")
        target[:] = matrix[np.ix_(order, order)]
    weights = draw_weights(
        check_resamples("resamples", resamples), read_strata(strata, names), seed
    )
    source = Averaged(stack, method, choose_algorithm(method, None))
    (counts,) = count_together(source, weights, [scale], lambda _: None, mesh)
    variables: summary.Variables = {"stability": (summary.PAIRS, counts / len(weights))}
    return summary.labelled(variables, regions)["stability"]


def read_strata(strata: Any, subjects: Sequence[str]) -> list[str]:
    """Each subject's stratum, from a list in their order or a mapping from their names."""
    if strata is None:
        return ["all"] * len(subjects)
    if isinstance(strata, pd.Series) and isinstance(strata.index, pd.RangeIndex):
        strata = strata.tolist()
    if isinstance(strata, Mapping | pd.Series):
        by_name = {str(name): stratum for name, stratum in strata.items()}
        strata = [by_name.get(name) for name in subjects]
    if not pd.api.types.is_list_like(strata) or len(strata) != len(subjects):
        raise ValueError(f"strata must have one label for each of the {len(subjects)} subjects.")
    labels = np.asarray(strata, dtype=object).tolist()
    for name, stratum in zip(subjects, labels, strict=True):
        if pd.isna(stratum) or stratum == "":
            raise ValueError(f"Subject {name!r} has no stratum.")
    if len(set(labels)) == len(labels):
        raise ValueError("Every stratum has one subject, so resampling would change nothing.")
    return [str(stratum) for stratum in labels]


def draw_weights(resamples: int | np.ndarray, strata: Sequence[str], seed: int) -> np.ndarray:
    """(replicate, subject) weights, in proportion to those of the mean of the strata's means."""
    codes, _ = pd.factorize(np.array(strata))
    members = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    if isinstance(resamples, int):
        require_memory(32 * resamples * len(codes), f"{resamples:,} group replicates", "Use fewer.")
        rng = np.random.default_rng(check_count("seed", seed, least=0))
        resamples = np.hstack([rng.choice(some, (resamples, len(some))) for some in members])
    check_indices("the group's resamples", resamples, len(codes), "subjects")
    weights = np.zeros((len(resamples), len(codes)))
    np.add.at(weights, (np.arange(len(resamples))[:, None], resamples), 1)
    for some in members:
        # Strata of equal size get whole weights, so that sums of counts are exact.
        drawn = weights[:, some].sum(axis=1, keepdims=True)
        weights[:, some] *= max(map(len, members)) / np.maximum(drawn, 1)
    return weights


def candidates(
    counts: dict[int, np.ndarray],
    weights: np.ndarray,
    settings: Settings,
    report: Callable[[int], Any],
) -> list[Candidate]:
    """From the subjects' counts at each subject scale, the group's at each scale.

    For MSTEPS, each subject scale is tried at the scales near it, and the best contrast is kept.
    """
    method = "ward" if settings.method == "kmeans" else settings.method
    best: dict[int, Candidate] = {}
    for scale, subject_scale in zip(settings.scales, settings.subject_scales, strict=True):
        source = Averaged(counts[subject_scale], method, settings.algorithm)
        tried = scales.neighbours(scale, source.num_regions) if settings.msteps else [scale]
        together = count_together(source, weights.astype(np.float32), tried, report, settings.mesh)
        for candidate in judge(dict(zip(tried, together, strict=True)), subject_scale, settings):
            size = candidate.scale
            if size not in best or candidate.contrast > best[size].contrast:
                best[size] = candidate._replace(counts=candidate.counts.copy())  # frees the rest
    return [best[size] for size in (sorted(best) if settings.msteps else settings.scales)]


def mixed_variables(result: xr.Dataset, counts: dict[int, np.ndarray]) -> summary.Variables:
    """The core maps of the group's partitions under each subject's own stability."""
    shape = result.sizes["subject"], *result["core_maps"].shape
    maps, adjusted = np.full(shape, np.nan, np.float32), np.empty(shape[:-1], int)
    partitions, subject_scales = result["consensus"].values, result["subject_scale"].values

    def fill(subject: int) -> None:
        for at, labels in enumerate(partitions):
            matrix = counts[subject_scales[at]][subject]
            mixed = stability_maps(matrix / matrix[0, 0], labels)
            maps[subject, at, :, : labels.max() + 1] = mixed["core_maps"]
            adjusted[subject, at] = mixed["adjusted"]

    memory.summarizing(fill, range(len(maps)), result.sizes["region"])
    dims = "subject", "scale", "region"
    return {"mixed_maps": ((*dims, "cluster"), maps), "mixed_adjusted": (dims, adjusted)}
