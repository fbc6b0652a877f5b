"""A run's draws and their summaries, as one labelled tree that ArviZ reads and netCDF holds."""

import json
from typing import Any

import numpy as np
import xarray as xr

from bayesclust_jax.families import Family, Items
from bayesclust_jax.partitions import Partition
from bayesclust_jax.priors import unknowns
from bayesclust_jax.summaries import membership
from bayesclust_jax.summaries.membership import Mixtures, evenly
from bayesclust_jax.summaries.point_partition import point_partition

SAMPLE = ("chain", "draw")
STATISTICS = ("mean", "median", "lower", "upper")
INTERVAL = 0.95
LOG_LIKELIHOOD_CELLS = 10_000_000  # draws x items beyond which it is made only on request


def draws_to_average(num_items: int) -> int:
    """Draws enough for a summary's Monte Carlo error to be small; fewer when each costs more."""
    return int(np.clip(2_000_000 // num_items, 200, 8000))


def build(
    family: Family,
    partition: Partition,
    data: xr.DataArray,
    items: Items,
    values: dict[str, np.ndarray],
    allocations: np.ndarray,
    allocation_draws: np.ndarray,
    move_names: list[str],
) -> xr.DataTree:
    """`values` are (chain, draw, ...) arrays; `allocations` cover only `allocation_draws`."""
    values = dict(values)
    num_chains, num_draws = values["lp"].shape
    coords = {"chain": np.arange(num_chains), "draw": np.arange(num_draws)}
    sample_stats = _sample_stats(values.pop("lp"), values.pop("acceptance"), move_names, coords)
    del values["overflow"]
    hyper = {name: values.pop(name) for name in unknowns(partition.priors)}
    shared = {name: values.pop(name) for name in family.shared_priors}
    counts = {name: values.pop(name) for name in ("num_clusters", "entropy")}
    sizes = values.pop("size")
    weights = _draw_weights(partition, sizes, hyper)
    shown = (sizes > 0) | (weights > 0)
    slots = {n: np.where(_along(shown, v), v, np.nan) for n, v in values.items()}

    mixtures = Mixtures(*(_flat(part) for part in (slots, shared, weights, sizes > 0)))
    flat_allocations = _flat(allocations)
    most = min(1000, draws_to_average(len(data)))
    labels = point_partition(flat_allocations[evenly(len(flat_allocations), most)])
    alignment = membership.align(family, items, mixtures, labels)
    cluster_of_slot, slot_of_cluster, permutations = (
        part.reshape(num_chains, num_draws, -1).astype(np.int16)
        for part in (alignment.cluster_of_slot, alignment.slot_of_cluster, alignment.permutations)
    )

    def variables(arrays: dict[str, np.ndarray], *dims: str) -> dict[str, Any]:
        return {
            name: ((*SAMPLE, *dims, *family.dims(name)), array) for name, array in arrays.items()
        }

    def aligned(array: np.ndarray) -> np.ndarray:
        return np.take_along_axis(array, _along(slot_of_cluster, array), axis=2)

    def labelled(dataset: dict[str, Any], **more: Any) -> xr.Dataset:
        result = xr.Dataset(dataset, coords | more)
        return result.assign_coords(
            {dim: data[dim].variable for dim in result.dims if dim in data.dims}
        )

    clusters = np.arange(labels.max() + 1)
    reported = family.report({name: aligned(array) for name, array in slots.items()})
    reported["weight"] = _cluster_weights(weights, cluster_of_slot, len(clusters))
    parameters = labelled(variables(reported, "cluster"), cluster=clusters)
    # A parameter that the model holds fixed gives ArviZ nothing to judge.
    varying = parameters[[name for name, array in reported.items() if np.ptp(array) > 0]]
    posterior = labelled(variables(counts | hyper | shared)).merge(varying)

    as_sampled = {"size": sizes, "weight": weights, "cluster_of_slot": cluster_of_slot} | slots
    unaligned = labelled(
        variables(as_sampled, "slot")
        | variables(shared)
        | variables({"permutation": permutations}, "position")
    ).isel(draw=allocation_draws)
    unaligned["allocation"] = xr.DataArray(
        allocations, dims=(*SAMPLE, "item"), coords={"item": data["item"].variable}
    )
    unaligned.attrs = {"parameters": json.dumps(list(slots)), "shared": json.dumps(list(shared))}

    probabilities = mean_membership(family, items, unaligned, len(clusters))
    clustering = xr.Dataset(
        {"label": ("item", labels), "membership": (("item", "cluster"), probabilities)},
        {"item": data["item"].variable, "cluster": clusters},
    )
    groups = {
        "posterior": posterior,
        "sample_stats": sample_stats,
        "observed_data": data.to_dataset(name="value"),
        "unaligned": unaligned,
        "clustering": clustering,
        "parameters": _summarised(parameters),
    }
    if allocations.size <= LOG_LIKELIHOOD_CELLS:
        groups["log_likelihood"] = log_likelihood(family, items, unaligned)
    return xr.DataTree.from_dict(groups)


def _flat(part: Any) -> Any:
    """Chains and draws on one axis."""
    if isinstance(part, dict):
        return {name: _flat(array) for name, array in part.items()}
    return part.reshape(-1, *part.shape[2:])


def _along(index: np.ndarray, array: np.ndarray) -> np.ndarray:
    return np.expand_dims(index, tuple(range(index.ndim, array.ndim)))


def _sample_stats(
    lp: np.ndarray, acceptance: np.ndarray, move_names: list[str], coords: dict[str, Any]
) -> xr.Dataset:
    names = [
        name + (f"_{move_names[: n + 1].count(name)}" if name in move_names[:n] else "")
        for n, name in enumerate(move_names)
    ]
    return xr.Dataset(
        {"lp": (SAMPLE, lp), "acceptance_rate": ((*SAMPLE, "move"), acceptance)},
        coords | {"move": names},
    )


def _draw_weights(partition: Partition, sizes: np.ndarray, hyper: dict[str, Any]) -> np.ndarray:
    """Dirichlet weights given the partition; the first free slot takes all that is unoccupied."""
    free = sizes == 0
    first_free = free & (free.cumsum(-1) == 1)
    rest = np.asarray(partition.unoccupied_pull((~free).sum(-1), hyper))[..., None]
    gammas = np.random.default_rng(0).gamma(
        np.where(free, first_free * rest, partition.pull(sizes))
    )
    return gammas / gammas.sum(-1, keepdims=True)


def _cluster_weights(weights: np.ndarray, cluster_of_slot: np.ndarray, count: int) -> np.ndarray:
    return np.stack([(weights * (cluster_of_slot == k)).sum(-1) for k in range(count)], axis=-1)


def _summarised(parameters: xr.Dataset) -> xr.Dataset:
    tail = (1 - INTERVAL) / 2
    quantiles = parameters.quantile([0.5, tail, 1 - tail], SAMPLE, skipna=False).drop_vars(
        "quantile"
    )
    rows = [parameters.mean(SAMPLE), *(quantiles.isel(quantile=n) for n in range(3))]
    return xr.concat(rows, "statistic").assign_coords(statistic=list(STATISTICS))


def stored_mixtures(unaligned: xr.Dataset) -> tuple[Mixtures, np.ndarray]:
    """The stored draws' mixtures, chain after chain, and the cluster that each slot counts for."""
    parameters, shared = (
        {name: unaligned[name].to_numpy() for name in json.loads(unaligned.attrs[kind])}
        for kind in ("parameters", "shared")
    )
    parts = parameters, shared, unaligned["weight"].to_numpy(), unaligned["size"].to_numpy() > 0
    return Mixtures(*map(_flat, parts)), _flat(unaligned["cluster_of_slot"].to_numpy())


def mean_membership(family: Family, items: Items, unaligned: xr.Dataset, count: int) -> np.ndarray:
    """(item, cluster) probabilities, averaged over the stored draws, for old items or new."""
    mixtures, cluster_of_slot = stored_mixtures(unaligned)
    some = evenly(len(cluster_of_slot), draws_to_average(unaligned.sizes["item"]))
    draws = membership.aligned_probabilities(
        family, items, mixtures.take(some), cluster_of_slot[some], count
    )
    return sum(draws, np.zeros(())) / len(some)


def log_likelihood(family: Family, items: Items, unaligned: xr.Dataset) -> xr.Dataset:
    """Each item's log density under each stored draw, its label summed out."""
    template = unaligned["allocation"]
    values, done = np.empty(template.shape), 0
    for _, batch in membership.scored(family, items, stored_mixtures(unaligned)[0]):
        _flat(values)[done : done + len(batch)] = batch
        done += len(batch)
    return template.copy(data=values).to_dataset(name="value")
