"""ArviZ's groups `prior`, `prior_predictive` and `posterior_predictive`."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import numpy as np
import xarray as xr
from jax import Array
from scipy.stats import entropy

from bayesclust_jax import priors
from bayesclust_jax.families import Data, Family
from bayesclust_jax.mcmc.draws import Draws
from bayesclust_jax.mcmc.state import Model
from bayesclust_jax.partitions import implied
from bayesclust_jax.runtime import full_precision
from bayesclust_jax.simulate import replicates
from bayesclust_jax.simulate.replicates import Arrays, Replicator
from bayesclust_jax.summaries import stored, tables
from bayesclust_jax.summaries.inference_data import SAMPLE, draw_weights
from bayesclust_jax.summaries.subsampling import evenly

DEFAULT_DRAWS = 100
DEFAULT_CELLS = 10_000  # of data that get these groups unasked

type Groups = dict[str, xr.Dataset]


def add(idata: xr.DataTree, groups: Groups) -> None:
    """Put the groups in the tree. Their `observed_data` adds only what the data lack."""
    observed = idata["observed_data"].to_dataset()
    for name, variable in groups["observed_data"].data_vars.items():
        if name not in observed.variables:
            observed[name] = variable.dims, variable.values, {tables.DERIVED: 1}
    for name, group in (groups | {"observed_data": observed}).items():
        idata[name] = group


def add_if_cheap(idata: xr.DataTree, model: Model, data: Data, draws: Draws, seed: int) -> None:
    """All the groups, if that takes a moment and compiles nothing.

    Every draw of a chain holds one draw of the prior, in its first free slot. They serve here.
    """
    family, variables = model.family, data.values() if isinstance(data, xr.Dataset) else [data]
    if max(v.size for v in variables) > DEFAULT_CELLS or not replicates.is_cheap(family):
        return
    unaligned, rng = idata["unaligned"].to_dataset(), np.random.default_rng(seed)
    free = stored.pooled(draws.values["size"] == 0).argmax(1)
    spare = {
        name: stored.pooled(draws.values[name])[np.arange(len(free)), free]
        for name in stored.names(unaligned, "parameters")
    }
    # A fit that was extended has lost some of its earlier ones.
    kept = np.all([np.isfinite(v).reshape(len(v), -1).all(1) for v in spare.values()], axis=0)
    spare = {name: values[kept] for name, values in spare.items()} if kept.any() else spare
    # A prior too extreme to simulate from must not cost the fit. A request reports the cause.
    with suppress(ValueError), np.errstate(all="ignore"):
        if replicates.replicator(family, data).num_cells > DEFAULT_CELLS:
            return
        add(idata, of_posterior(family, data, unaligned, DEFAULT_DRAWS, rng))
        count = idata["clustering"].sizes["cluster"]
        add(idata, of_prior(model, data, DEFAULT_DRAWS, count, rng, spare))


def of_posterior(
    family: Family, data: Data, unaligned: xr.Dataset, num_draws: int, rng: np.random.Generator
) -> Groups:
    """New items for about `num_draws` stored draws, each in a cluster drawn from the weights."""
    per_chain = math.ceil(num_draws / unaligned.sizes["chain"])
    some = unaligned.isel(draw=evenly(unaligned.sizes["draw"], per_chain))
    mixtures = stored.mixtures_of(some)

    def draws() -> Iterator[tuple[Arrays, np.ndarray]]:
        for draw, weights in enumerate(mixtures.weights):
            slots = np.flatnonzero(weights)
            rows = {name: values[draw, slots] for name, values in mixtures.parameters.items()}
            rows |= {n: v[np.full(len(slots), draw)] for n, v in mixtures.shared.items()}
            yield rows, rng.choice(len(slots), data.sizes["item"], p=weights[slots])

    coords = {dim: some[dim].to_numpy() for dim in SAMPLE}
    observed, drawn = _replicated(replicates.replicator(family, data), data, draws(), coords, rng)
    return {"observed_data": observed, "posterior_predictive": drawn}


def of_prior(
    model: Model,
    data: Data,
    num_draws: int,
    num_shown: int,
    rng: np.random.Generator,
    spare: Arrays | None = None,
) -> Groups:
    """Draws of the prior with `num_shown` clusters each, largest first, and the data they give.

    `spare` holds draws of one cluster's parameters to use in place of new ones.
    """
    family, partition = model
    replicator = replicates.replicator(family, data)
    replicates.check_size(num_draws, replicator.num_cells)
    sizes, hyper = implied.draw_sizes(partition, data.sizes["item"], num_draws, rng)
    occupied = (sizes > 0).sum(1)
    counts = np.maximum(occupied, num_shown)
    firsts = counts.cumsum() - counts
    if spare is None:
        rows = draw_clusters(family, data, counts, rng)
    elif all(len(values) >= counts.sum() for values in spare.values()):
        rows = spare
    else:
        raise ValueError("There are too few spare draws of the prior.")

    def draws() -> Iterator[tuple[Arrays, np.ndarray]]:
        for first, count, own in zip(firsts, occupied, sizes, strict=True):
            labels = rng.permutation(np.repeat(np.arange(count), own[:count]))
            yield {name: values[first : first + count] for name, values in rows.items()}, labels

    coords = {"chain": np.arange(1), "draw": np.arange(num_draws)}
    observed, drawn = _replicated(replicator, data, draws(), coords, rng)
    index = firsts[:, None] + np.arange(num_shown)
    shown = family.report(
        {n: v[index][None] for n, v in rows.items() if n not in family.shared_priors}
    )
    weights = draw_weights(partition, np.pad(sizes, [(0, 0), (0, num_shown)]), hyper)
    shown["weight"] = weights[None, :, :num_shown]
    scalars = {"num_clusters": occupied, "entropy": entropy(sizes, axis=1)}
    scalars |= {name: hyper[name] for name in priors.unknowns(partition.priors)}
    scalars |= {name: rows[name][firsts] for name in family.shared_priors}
    prior = xr.Dataset(
        {n: ((*SAMPLE, *family.dims(n)), v[None]) for n, v in scalars.items()}
        | {
            n: ((*SAMPLE, "cluster", *family.dims(n)), v)
            for n, v in shown.items()
            if np.ptp(v) != 0
        },
        coords | {"cluster": np.arange(num_shown)},
    )
    named = {dim: labels for dim, labels in family.coords(data).items() if dim in prior.dims}
    return {
        "observed_data": observed,
        "prior": prior.assign_coords(named),
        "prior_predictive": drawn,
    }


def draw_clusters(
    family: Family, data: Data, counts: np.ndarray, rng: np.random.Generator
) -> Arrays:
    """A row of parameters per cluster, for runs of `counts` clusters that share the shared ones."""
    width = family.reduce(data).statistics.shape[1]
    with full_precision():
        shared = {
            name: np.repeat(priors.draws_of(prior, len(counts), rng), counts, axis=0)
            for name, prior in family.shared_priors.items()
        }
        keys, parts = rng.integers(2**32, size=(counts.sum(), 2), dtype=np.uint32), []
        length = int(np.clip(1_000_000 // max(width, 1), 1, 256))
        for first in range(0, len(keys), length):
            index = np.minimum(np.arange(first, first + length), len(keys) - 1)
            own = {name: values[index] for name, values in shared.items()}
            parts.append(jax.device_get(_draw_clusters(keys[index], family, own, width)))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[: len(keys)], *parts) | shared


# It runs for less time than optimizing it would take.
@partial(jax.jit, static_argnames="width", compiler_options={"xla_backend_optimization_level": 0})
def _draw_clusters(keys: Array, family: Family, shared: priors.Values, width: int) -> priors.Values:
    return jax.vmap(lambda key, own: family.draw_from_prior(key, own, width))(keys, shared)


def _replicated(
    replicator: Replicator,
    data: Data,
    draws: Iterable[tuple[Arrays, np.ndarray]],
    coords: dict[str, Any],
    rng: np.random.Generator,
) -> tuple[xr.Dataset, xr.Dataset]:
    """What was observed, and the same for each of the `draws`."""
    shape = len(coords["chain"]), len(coords["draw"])
    replicates.check_size(math.prod(shape), replicator.num_cells)
    arrays: Arrays = {}
    for number, draw in enumerate(draws):
        for name, values in replicator.draw(rng, *draw).items():
            if not number:
                arrays[name] = np.empty(shape + values.shape, values.dtype)
            arrays[name][divmod(number, shape[1])] = values
    observed = xr.Dataset(replicator.observed)
    named = {dim: data[dim].variable for dim in data.indexes if dim in observed.dims}
    drawn = {name: ((*SAMPLE, *observed[name].dims), array) for name, array in arrays.items()}
    return observed.assign_coords(named), xr.Dataset(drawn, coords | named)
