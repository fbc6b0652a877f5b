"""From counts at each scale to the Dataset that `basc` returns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from bayesclust_jax.stability import memory, scales, summary
from bayesclust_jax.stability.settings import Settings
from bayesclust_jax.stability.silhouettes import contrast_curve
from bayesclust_jax.stability.tree import Tree


class Candidate(NamedTuple):
    """One scale's counts, with what is needed to judge it."""

    scale: int
    subject_scale: int | None
    counts: np.ndarray
    tree: Tree
    curve: np.ndarray

    @property
    def contrast(self) -> float:
        return self.curve[scales.best_cut(self.curve, self.scale) - 1]


def judge(
    counts: dict[int, np.ndarray], subject_scale: int | None, settings: Settings
) -> list[Candidate]:
    """The candidate of each scale. With one level there is no `subject_scale`."""

    def candidate(scale: int) -> Candidate:
        matrix = counts[scale] / counts[scale][0, 0]
        tree = summary.exact_tree(matrix)
        curve = contrast_curve(matrix, tree, settings.last_cut(scale, len(matrix)))
        return Candidate(scale, subject_scale, counts[scale], tree, curve)

    return memory.summarizing(candidate, counts, len(next(iter(counts.values()))))


def assemble(grid: list[Candidate], regions: Sequence[str], settings: Settings) -> xr.Dataset:
    """The summaries of every candidate, or of those that MSTEPS keeps."""
    kept, score = _msteps(grid, settings.seed) if settings.msteps else (grid, None)
    stability = np.empty((len(kept), len(regions), len(regions)))

    def summarized(at: int) -> summary.Variables:
        candidate, matrix = kept[at], stability[at]
        np.divide(candidate.counts, candidate.counts[0, 0], out=matrix)
        size = _num_clusters(candidate, at, settings)
        part = summary.tree_variables(matrix, candidate.tree, candidate.curve, size, "consensus")
        return part | summary.map_variables(matrix, part["consensus"][1])

    parts = memory.summarizing(summarized, range(len(kept)), len(regions))
    curves = _stacked([candidate.curve for candidate in grid])
    variables: summary.Variables = {"stability": (("scale", *summary.PAIRS), stability)}
    for name, (dims, _) in parts[0].items():
        variables[name] = ("scale", *dims), _stacked([part[name][1] for part in parts])
    scale_rows = {candidate.scale: row for row, candidate in enumerate(grid)}
    variables["contrast"] = ("scale", "cut"), curves[[scale_rows[each.scale] for each in kept]]
    best, is_peak = scales.peaks([candidate.scale for candidate in grid], curves)
    variables |= {"best_contrast": (("cut",), best), "peak": (("cut",), is_peak)}
    result = summary.labelled(variables, regions)
    result.coords["scale"] = [candidate.scale for candidate in kept]
    if score is not None:
        result.coords["grid_scale"] = [candidate.scale for candidate in grid]
        result["grid_contrast"] = ("grid_scale", "cut"), curves
        result.attrs["msteps_score"] = score
    return result


def _msteps(grid: list[Candidate], seed: int) -> tuple[list[Candidate], float]:
    grid = sorted(grid, key=lambda candidate: candidate.scale)
    chosen, score = scales.select(
        [candidate.scale for candidate in grid],
        [candidate.counts for candidate in grid],
        int(grid[0].counts[0, 0]),
        [candidate.contrast for candidate in grid],
        seed,
    )
    return [candidate for candidate in grid if candidate.scale in chosen], score


def _num_clusters(candidate: Candidate, position: int, settings: Settings) -> int:
    if isinstance(settings.num_clusters, list):
        return settings.num_clusters[position]
    if settings.num_clusters == "contrast":
        return scales.best_of(candidate.curve)
    return scales.best_cut(candidate.curve, candidate.scale) if settings.msteps else candidate.scale


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    """Clusters or cuts that a scale does not have are NaN."""
    shapes = {np.shape(part) for part in parts}
    if len(shapes) == 1:
        return np.stack(parts)
    stack = np.full((len(parts), *max(shapes)), np.nan)
    for target, part in zip(stack, parts, strict=True):
        target[..., : part.shape[-1]] = part
    return stack
