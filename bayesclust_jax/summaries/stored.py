"""What is computed from the draws as they were sampled: the group `unaligned`."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from bayesclust_jax.families import Data, Family, Items
from bayesclust_jax.summaries.coclustering import coclustering
from bayesclust_jax.summaries.membership import Mixtures, Scores, aligned_probabilities, scored
from bayesclust_jax.summaries.subsampling import draws_to_average, evenly

MAX_COCLUSTERING_ITEMS = 10_000


def pooled(arrays: Any) -> Any:
    """Every array with its chains and draws on one axis, chain after chain."""
    return jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:]), arrays)


def names(unaligned: xr.Dataset, kind: str) -> list[str]:
    """The family's cluster "parameters", or those that are "shared"."""
    return json.loads(unaligned.attrs[kind])


def mixtures_of(unaligned: xr.Dataset) -> Mixtures:
    parameters, shared = (
        {name: unaligned[name].to_numpy() for name in names(unaligned, kind)}
        for kind in ("parameters", "shared")
    )
    weights, sizes = unaligned["weight"].to_numpy(), unaligned["size"].to_numpy()
    return pooled(Mixtures(parameters, shared, weights, sizes > 0))


def membership_draws(
    family: Family, items: Items, unaligned: xr.Dataset, count: int
) -> Iterator[np.ndarray]:
    """The (item, cluster) probabilities of the pooled draws, over `count` clusters."""
    cluster_of_slot = pooled(unaligned["cluster_of_slot"].to_numpy())
    return aligned_probabilities(family, items, mixtures_of(unaligned), cluster_of_slot, count)


def _averaged_draws(unaligned: xr.Dataset) -> np.ndarray:
    sizes = unaligned.sizes
    return evenly(sizes["chain"] * sizes["draw"], draws_to_average(sizes["item"]))


def _summed(probabilities: np.ndarray, cluster_of_slot: np.ndarray, count: int) -> np.ndarray:
    """(item, cluster) sums over some draws."""
    return (probabilities @ (1.0 * (cluster_of_slot[..., None] == np.arange(count)))).sum(0)


def mean_membership(family: Family, items: Items, unaligned: xr.Dataset, count: int) -> np.ndarray:
    """(item, cluster) probabilities, averaged over the stored draws, for old items or new."""
    some, total = _averaged_draws(unaligned), np.zeros((len(items.statistics), count))
    left = pooled(unaligned["cluster_of_slot"].to_numpy())[some]
    for batch in scored(family, items, mixtures_of(unaligned).take(some)):
        now, left = np.split(left, [len(batch.probabilities)])
        total += _summed(batch.probabilities, now, count)
    return total / len(some)


def membership_and_log_likelihood(
    family: Family, items: Items, unaligned: xr.Dataset, count: int, held: Scores | None
) -> tuple[np.ndarray, xr.Dataset]:
    """`mean_membership` and `log_likelihood`, from `held` scores or for the cost of one pass."""
    some, total = _averaged_draws(unaligned), np.zeros((len(items.statistics), count))
    cluster_of_slot = pooled(unaligned["cluster_of_slot"].to_numpy())

    def batches() -> Iterator[Scores]:
        first = 0
        for batch in [held] if held else scored(family, items, mixtures_of(unaligned)):
            now = some[(some >= first) & (some < first + len(batch.probabilities))]
            total[:] += _summed(batch.probabilities[now - first], cluster_of_slot[now], count)
            first += len(batch.probabilities)
            yield batch

    likelihood = _log_likelihood(batches(), unaligned)
    return total / len(some), likelihood


def log_likelihood(family: Family, items: Items, unaligned: xr.Dataset) -> xr.Dataset:
    """Each item's log density under each stored draw, its label summed out."""
    return _log_likelihood(scored(family, items, mixtures_of(unaligned)), unaligned)


def _log_likelihood(batches: Iterable[Scores], unaligned: xr.Dataset) -> xr.Dataset:
    allocations = unaligned["allocation"]
    mixtures, values, done = mixtures_of(unaligned), np.empty(allocations.shape), 0
    rows, predictive = pooled(values), np.full(allocations.shape[-1], -np.inf)
    for batch in batches:
        rows[done : done + len(batch.log_occupied)] = batch.log_occupied
        done += len(batch.log_occupied)
        if (batch.log_unoccupied > -np.inf).any():
            predictive = np.logaddexp(predictive, logsumexp(batch.log_unoccupied, axis=0))
    # Unoccupied components get the prior predictive. One draw of the prior would be right on
    # average, but leave-one-out averages reciprocals.
    unoccupied = (mixtures.weights * ~mixtures.occupied).sum(1)
    shown = np.flatnonzero(unoccupied)
    for draw, share in zip(shown, np.log(unoccupied[shown] / len(shown)), strict=True):
        np.logaddexp(rows[draw], predictive + share, out=rows[draw])
    return xr.Dataset({"value": (allocations.dims, values)}, allocations.coords)


def missing_probabilities(family: Family, data: Data, unaligned: xr.Dataset) -> pd.Series:
    """The mean over draws of each missing cell's probability in its item's cluster."""
    gaps, allocations = family.gaps(data), pooled(unaligned["allocation"].to_numpy())
    probabilities, total = pooled(unaligned["probability"].to_numpy()), np.zeros(len(gaps.items))
    some = evenly(len(allocations), max(200, 100_000_000 // max(len(total), 1)))
    for draw in some:
        total += probabilities[draw][allocations[draw][gaps.items], gaps.entries]
    return pd.Series(total / len(some), gaps.names, name="probability")


def coclustering_table(unaligned: xr.Dataset, items: Any = None) -> pd.DataFrame:
    """The share of draws in which two items are together, for all pairs or those among `items`."""
    allocations = unaligned["allocation"]
    positions = coclustering_positions(allocations.indexes["item"], items)
    allocations = allocations.isel(item=positions)
    index = allocations.indexes["item"].copy(deep=True)
    draws = pooled(allocations.to_numpy())
    shares = coclustering(draws[evenly(len(draws), max(1000, draws_to_average(len(index))))])
    return pd.DataFrame(shares, index, index.rename("other_item"), copy=False)


def coclustering_positions(index: pd.Index, items: Any) -> Any:
    """Where `items` are, by default all, unless their matrix would be too large."""
    positions: Any = slice(None)
    if items is not None:
        wanted = [str(name) for name in ([items] if np.isscalar(items) else items)]
        positions = index.get_indexer(wanted)
        if not wanted:
            raise ValueError("items= is empty. Name at least one item, or leave it out.")
        if (positions < 0).any():
            raise ValueError(f"There is no item named {wanted[positions.argmin()]!r}.")
        index = index[positions]
    if len(index) > MAX_COCLUSTERING_ITEMS:
        raise ValueError(
            f"A matrix of {len(index):,} items would take {8e-9 * len(index) ** 2:.1f} GB. "
            f"Choose at most {MAX_COCLUSTERING_ITEMS:,} with items=."
        )
    return positions


def cluster_totals(per_slot: np.ndarray, cluster_of_slot: np.ndarray, count: int) -> np.ndarray:
    """(..., cluster) sums of a (..., slot) quantity over the slots that count for each cluster."""
    return np.stack([(per_slot * (cluster_of_slot == k)).sum(-1) for k in range(count)], axis=-1)
