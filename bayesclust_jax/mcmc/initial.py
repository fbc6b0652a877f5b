"""Where chains start, and how many slots they start with."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesclust_jax.mcmc.state import Model
from bayesclust_jax.priors import check_names, describe, unknowns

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
