"""A run's draws and their summaries, as one labelled tree that ArviZ reads and netCDF holds."""

import json
from typing import Any

import numpy as np
import xarray as xr

from bayesclust_jax.families import Data, Family, Items
from bayesclust_jax.mcmc.draws import SAMPLER_STATISTICS
from bayesclust_jax.partitions import Partition
from bayesclust_jax.priors import unknowns
from bayesclust_jax.processes import Processes
from bayesclust_jax.summaries import across, stored, tables
from bayesclust_jax.summaries.alignment import Alignment, align
from bayesclust_jax.summaries.membership import Mixtures, Scores, scored_if_small
from bayesclust_jax.summaries.point_partition import point_partition
from bayesclust_jax.summaries.subsampling import draws_to_average, evenly

SAMPLE = ("chain", "draw")
STATISTICS = ("mean", "median", "lower", "upper")
INTERVAL = 0.95
PARTITION_DRAWS = 1000
LOG_LIKELIHOOD_CELLS = 10_000_000  # draws x items beyond which it is made only on request


def build(
    family: Family,
    partition: Partition,
    data: Data,
    items: Items,
    values: dict[str, np.ndarray],
    allocations: np.ndarray,
    allocation_draws: np.ndarray,
    move_names: list[str],
    processes: Processes | None = None,
) -> xr.DataTree:
    """`values` are (chain, draw, ...) arrays; `allocations` cover only `allocation_draws`."""
    values = dict(values)
    num_chains, num_draws = values["lp"].shape
    coords = {"chain": np.arange(num_chains), "draw": np.arange(num_draws)}
    statistics = {name: values.pop(name) for name in SAMPLER_STATISTICS if name in values}
    sample_stats = _sample_stats(statistics, move_names, coords)
    of_partition = [*partition.hyper_priors, *{"num_components"} & {*values}]
    hyper = {name: values.pop(name) for name in of_partition}
    shared = {name: values.pop(name) for name in family.shared_priors}
    counts = {name: values.pop(name) for name in ("num_clusters", "entropy")}
    sizes = values.pop("size")
    weights = draw_weights(partition, sizes, hyper)
    shown = (sizes > 0) | (weights > 0)
    slots = {n: np.where(_along(shown, v), v, np.nan) for n, v in values.items()}

    named = family.coords(data)
    mixtures = Mixtures(slots, shared, weights, sizes > 0)
    complete = len(allocation_draws) == num_draws
    held = scored_if_small(family, items, stored.pooled(mixtures)) if complete else None
    labels, (permutations, cluster_of_slot, slot_of_cluster) = _clustered(
        family, data, items, mixtures, allocations, processes or Processes(), held
    )

    def variables(arrays: dict[str, np.ndarray], *dims: str) -> dict[str, Any]:
        return {
            name: ((*SAMPLE, *dims, *family.dims(name)), array) for name, array in arrays.items()
        }

    def aligned(array: np.ndarray) -> np.ndarray:
        return np.take_along_axis(array, _along(slot_of_cluster, array), axis=2)

    def labelled(dataset: dict[str, Any], **more: Any) -> xr.Dataset:
        result = xr.Dataset(dataset, coords | more)
        return result.assign_coords({dim: named[dim] for dim in named if dim in result.dims})

    clusters = np.arange(slot_of_cluster.shape[-1])
    reported = family.report({name: aligned(array) for name, array in slots.items()})
    reported["weight"] = stored.cluster_totals(weights, cluster_of_slot, len(clusters))
    parameters = labelled(variables(reported, "cluster"), cluster=clusters)
    # A parameter that the model holds fixed gives ArviZ nothing to judge.
    varying = parameters[[name for name, array in reported.items() if np.ptp(array) > 0]]
    judged = {name: v for name, v in hyper.items() if name in unknowns(partition.priors)}
    posterior = labelled(variables(counts | judged | shared)).merge(varying)

    as_sampled = {"size": sizes, "weight": weights, "cluster_of_slot": cluster_of_slot} | slots
    unaligned = labelled(
        variables(as_sampled, "slot")
        | variables(shared | {name: hyper[name] for name in {"num_components"} & {*hyper}})
        | variables({"permutation": permutations}, "position")
    ).isel(draw=allocation_draws)
    unaligned["allocation"] = xr.DataArray(
        allocations, dims=(*SAMPLE, "item"), coords={"item": data["item"].variable}
    )
    unaligned.attrs = {"parameters": json.dumps(list(slots)), "shared": json.dumps(list(shared))}

    scoring, groups = (family, items, unaligned, len(clusters)), {}
    if allocations.size <= LOG_LIKELIHOOD_CELLS:
        probabilities, likelihood = stored.membership_and_log_likelihood(*scoring, held)
        groups["log_likelihood"] = likelihood
    else:
        probabilities = stored.mean_membership(*scoring)
    clustering = xr.Dataset(
        {"label": ("item", labels), "membership": (("item", "cluster"), probabilities)},
        {"item": data["item"].variable, "cluster": clusters},
    )
    groups = {
        "posterior": posterior,
        "sample_stats": sample_stats,
        "observed_data": tables.as_group(data),
        "unaligned": unaligned,
        "clustering": clustering,
        "parameters": _summarised(parameters),
    } | groups
    return xr.DataTree.from_dict(groups)


def _clustered(
    family: Family,
    data: Data,
    items: Items,
    mixtures: Mixtures,
    allocations: np.ndarray,
    processes: Processes,
    held: Scores | None,
) -> tuple[np.ndarray, Alignment]:
    """The point partition, and the alignment to it, of (chain, draw, ...) draws."""
    draws = stored.pooled(allocations)
    most = min(PARTITION_DRAWS, draws_to_average(processes.joined(np.array(draws.shape[1:])).sum()))
    # Left free, the loss sets doubtful items apart in clusters that no draw has.
    plausible = int(np.quantile(mixtures.occupied.sum(-1), 0.5, method="higher"))
    draws = draws[evenly(len(draws), most)]
    if processes.count > 1:
        labels = across.partition(processes, draws, plausible)
        alignment = across.alignment(processes, family, data, stored.pooled(mixtures), labels)
    else:
        labels = point_partition(draws, plausible, keep_apart=True)
        alignment = align(family, items, stored.pooled(mixtures), labels, held)
    shape = *mixtures.weights.shape[:2], -1
    return labels, Alignment(*(part.reshape(shape).astype(np.int16) for part in alignment))


def _along(index: np.ndarray, array: np.ndarray) -> np.ndarray:
    """`index` with trailing axes added, to broadcast against `array`."""
    return np.expand_dims(index, tuple(range(index.ndim, array.ndim)))


def _sample_stats(
    statistics: dict[str, np.ndarray], move_names: list[str], coords: dict[str, Any]
) -> xr.Dataset:
    # A move that is scheduled twice needs two names.
    names = [
        name + (f"_{move_names[: n + 1].count(name)}" if name in move_names[:n] else "")
        for n, name in enumerate(move_names)
    ]
    dataset = xr.Dataset(
        {name: ((*SAMPLE, *SAMPLER_STATISTICS[name]), v) for name, v in statistics.items()},
        coords | {"move": names},
    )
    return dataset.drop_vars("overflow").rename(acceptance="acceptance_rate")


def draw_weights(partition: Partition, sizes: np.ndarray, hyper: dict[str, Any]) -> np.ndarray:
    """Dirichlet weights given the partition; the first free slot takes all that is unoccupied."""
    free = sizes == 0
    first_free = free & (free.cumsum(-1) == 1)
    rest = np.asarray(partition.unoccupied_pull((~free).sum(-1), hyper))[..., None]
    shapes = np.where(free, first_free * rest, partition.pull(sizes))
    # A weight that rounded to 0 would pass for a component that does not exist.
    gammas = np.maximum(np.random.default_rng(0).gamma(shapes), 1e-290 * (shapes > 0))
    return gammas / gammas.sum(-1, keepdims=True)


def _summarised(parameters: xr.Dataset) -> xr.Dataset:
    tail = (1 - INTERVAL) / 2
    quantiles = parameters.quantile([0.5, tail, 1 - tail], SAMPLE, skipna=False)
    rows = [parameters.mean(SAMPLE), *(quantiles.isel(quantile=n, drop=True) for n in range(3))]
    return xr.concat(rows, "statistic").assign_coords(statistic=list(STATISTICS))
