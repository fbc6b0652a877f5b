"""Where chains start, and how many slots they start with."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jax.nn import logsumexp

from bayesclust_jax.arguments import check_names
from bayesclust_jax.blocks import by_blocks
from bayesclust_jax.families import Cluster, Family, Items
from bayesclust_jax.families.sparse import MAX_SAMPLED_WIDTH, Sparse
from bayesclust_jax.mcmc import choices, shards
from bayesclust_jax.mcmc.state import Model, Problem, State
from bayesclust_jax.partitions import MAX_CLUSTERS
from bayesclust_jax.priors import describe

FIRST_CAPACITY = 32
MANY_ITEMS = 100_000  # beyond which idle slots cost more than compiling again


def most_clusters(problem: Problem) -> int:
    """The most that the items and the prior allow."""
    num_items, limit = int(problem.items.num_real), problem.model.partition.max_clusters
    return num_items if limit is None else min(num_items, int(limit))


def capacity_for(num_clusters: int, problem: Problem) -> int:
    """Slots for this many clusters and some to spare. Few values occur, so code is reused."""
    num_items, width = int(problem.items.num_real), problem.items.statistics.shape[1]
    if isinstance(problem.items.statistics, Sparse) and width > MAX_SAMPLED_WIDTH:
        raise ValueError(
            f"A cluster of these data has {width:,} statistics, and the sampler holds at most "
            f"{MAX_SAMPLED_WIDTH:,}, as for about 100 states. Use Mixture.optimize, or pool rare "
            "states with min_count=."
        )
    # A finite mixture opens few small clusters.
    few = problem.model.partition.max_clusters is not None or num_items > MANY_ITEMS
    capacity = FIRST_CAPACITY // 2 if few else FIRST_CAPACITY
    if costly := bool(problem.model.family.gradient_scales):  # every slot scores every item
        capacity //= 2
    while capacity <= num_clusters:
        capacity *= 2
    capacity = min(capacity, (most_clusters(problem) if costly else num_items) + 1)
    if capacity > MAX_CLUSTERS + 1:
        raise ValueError(
            f"The sampler would need over {MAX_CLUSTERS} clusters, which is past its limit. "
            "The items are probably more varied than the priors allow: widen those, or lower the "
            "concentration."
        )
    return capacity


def seeded_labels(
    key: Array, family: Family, items: Items, together: State, num_clusters: Array
) -> Array:
    """Labels by nearest seed, each new seed likelier where the fit is poor, as in k-means++."""
    statistics = items.statistics
    pool = Cluster(together.sizes[0], together.statistics[0])

    def affinity(item: Array, seed: Array) -> Array:
        return family.affinity(item, Cluster(jnp.ones(()), seed), pool)

    def of_each(function: Callable[[Array], Array]) -> Array:
        return by_blocks(lambda block: jax.vmap(function)(block.astype(float)), statistics)

    to_itself = of_each(lambda item: affinity(item, item))

    def add_seed(label: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        labels, best = carry
        shortfall = jnp.log(jnp.clip(to_itself - best, 1e-6, 1e30))
        uniforms = jax.random.uniform(jax.random.fold_in(key, label), (2,))
        weights = jnp.where(best == jnp.inf, -jnp.inf, shortfall)
        seed, mine = choices.choose(uniforms[0], weights), jnp.ones((), bool)
        if shards.count() > 1:
            mine = choices.choose(uniforms[1], shards.each(logsumexp(weights))) == shards.index()
        own = shards.announced(mine, statistics[seed].astype(float))
        fit = of_each(lambda item: affinity(item, own))
        fit = jnp.where(mine & (jnp.arange(len(fit)) == seed), jnp.inf, fit)
        return jnp.where(fit > best, label, labels), jnp.maximum(fit, best)

    start = together.labels.astype(int), jnp.where(together.labels < 0, jnp.inf, -jnp.inf)
    return jax.lax.fori_loop(0, num_clusters, add_seed, start)[0]


def initial_priors(model: Model) -> dict[str, Any]:
    """The priors of everything that can be given an initial value."""
    family, partition = model
    return {
        "labels": None,
        **family.retained_priors,
        **family.shared_priors,
        **partition.hyper_priors,
    }


def check_init(init: Any, model: Model, names: np.ndarray) -> dict[str, np.ndarray]:
    """Labels, or a mapping of "labels" and parameter values, as arrays for `chain.start`."""
    if init is None:
        return {}
    values = dict(init) if isinstance(init, Mapping) else {"labels": init}
    priors = initial_priors(model)
    check_names(values, priors, "initial value")
    given = {"labels": checked_labels(values.pop("labels"), names)} if "labels" in values else {}
    limit = model.partition.max_clusters
    if given and limit is not None and not isinstance(limit, jax.core.Tracer):
        _check_room(int(given["labels"].max()) + 1, int(limit))
    for name, value in values.items():
        prior, array = priors[name], np.asarray(value)
        shapes = [prior.shape()]
        if "labels" in given and name in model.family.retained_priors:
            shapes.append((int(given["labels"].max()) + 1, *prior.shape()))
        if array.dtype.kind not in "fiu" or array.shape not in shapes:
            raise ValueError(
                f"The initial {name} must be numbers of shape {' or '.join(map(str, shapes))}, not "
                f"{value!r}. A value per cluster follows the sorted initial labels."
            )
        given[name] = array = array.astype(float)
        on_edge = any(
            (array == getattr(prior.support, end, None)).any()
            for end in ("lower_bound", "upper_bound")
        )
        if on_edge or not np.all(np.isfinite(array)) or not np.all(prior.support(array)):
            raise ValueError(
                f"The initial {name}, {value!r}, is not inside its prior, {describe(prior)}."
            )
    return given


def _check_room(num_clusters: int, limit: int) -> None:
    if num_clusters > limit:
        raise ValueError(
            f"The initial labels make {num_clusters} clusters, but the prior allows {limit}."
        )


def checked_labels(labels: Any, names: np.ndarray) -> np.ndarray:
    """A code from 0 for each item. A Series is matched to the items by name."""
    if isinstance(labels, pd.Series) and not isinstance(labels.index, pd.RangeIndex):
        labels = labels.rename(index=str).reindex(names)
    labels = np.asarray(labels)
    if labels.shape != names.shape:
        raise ValueError(
            f"Give one initial label for each of {len(names)} items, not {labels.shape}."
        )
    codes = pd.factorize(labels, sort=True)[0]
    if codes.min() < 0:
        raise ValueError(f"Item {names[codes.argmin()]!r} has no initial label.")
    return codes
