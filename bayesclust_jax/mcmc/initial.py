"""Where chains start, and how many slots they start with."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from bayesclust_jax.arguments import check_names
from bayesclust_jax.families import Cluster, Family, Items
from bayesclust_jax.mcmc import choices
from bayesclust_jax.mcmc.state import Model
from bayesclust_jax.priors import describe, unknowns

FIRST_CAPACITY = 32
MAX_CAPACITY = 2048


def capacity_for(num_clusters: int, num_items: int) -> int:
    """Slots for this many clusters and some to spare. Few values occur, so code is reused."""
    capacity = FIRST_CAPACITY
    while capacity <= num_clusters:
        capacity *= 2
    capacity = min(capacity, num_items + 1)
    if capacity > MAX_CAPACITY:
        raise ValueError(
            f"The sampler would need {MAX_CAPACITY} clusters or more, which is past its limit. "
            "The items are probably more varied than the priors allow: widen those, or lower the "
            "concentration."
        )
    return capacity


def seeded_labels(key: Array, family: Family, items: Items, num_clusters: Array) -> Array:
    """Labels by nearest seed, each new seed likelier where the fit is poor, as in k-means++."""
    statistics = items.statistics
    num_items = len(statistics)
    pool = Cluster(jnp.asarray(num_items, float), statistics.sum(0))

    def affinity(item: Array, seed: Array) -> Array:
        return family.affinity(item, Cluster(jnp.ones(()), seed), pool)

    to_itself = jax.vmap(affinity)(statistics, statistics)

    def add_seed(label: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        labels, best = carry
        shortfall = jnp.log(jnp.clip(to_itself - best, 1e-6, 1e30))
        uniform = jax.random.uniform(jax.random.fold_in(key, label))
        seed = choices.choose(uniform, jnp.where(best == jnp.inf, -jnp.inf, shortfall))
        fit = jax.vmap(affinity, (0, None))(statistics, statistics[seed]).at[seed].set(jnp.inf)
        return jnp.where(fit > best, label, labels), jnp.maximum(fit, best)

    start = jnp.zeros(num_items, int), jnp.full(num_items, -jnp.inf)
    return jax.lax.fori_loop(0, num_clusters, add_seed, start)[0]


def initial_priors(model: Model) -> dict[str, Any]:
    """The priors of everything that can be given an initial value."""
    family, partition = model
    return {
        "labels": None,
        **family.retained_priors,
        **family.shared_priors,
        **unknowns(partition.priors),
    }


def check_init(init: Any, model: Model, names: np.ndarray) -> dict[str, np.ndarray]:
    """Labels, or a mapping of "labels" and parameter values, as arrays for `chain.start`."""
    if init is None:
        return {}
    values = dict(init) if isinstance(init, Mapping) else {"labels": init}
    priors = initial_priors(model)
    check_names(values, priors, "initial value")
    given = {"labels": _labels(values.pop("labels"), names)} if "labels" in values else {}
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


def _labels(labels: Any, names: np.ndarray) -> np.ndarray:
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
