"""Draw a partition, each cluster's parameters and the items, for whatever is not chosen."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array

from bayesclust_jax import priors
from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.families import Data, Family
from bayesclust_jax.machine import require_memory
from bayesclust_jax.partitions import Partition
from bayesclust_jax.priors import Values

MAX_TRUTH_CELLS = 20_000_000  # of a parameter repeated for every item
ITEM_BYTES = 300  # for an item's name and labels
DRAWING_BYTES = 80  # for each number of a parameter, while it is drawn or written as text


def simulate(
    family: Family,
    partition: Partition,
    num_items: int,
    sizes: np.ndarray | None,
    chosen: Mapping[str, Any],
    seed: int,
    design: dict[str, Any],
) -> Data:
    """Data whose coordinates `true_cluster` and `true_<parameter>` say what generated them."""
    require_memory(
        ITEM_BYTES * num_items, f"Simulating {num_items:,} items", "Lower num_items or sizes."
    )
    rng = np.random.default_rng(check_count("seed", seed, least=0))
    keys = rng.integers(2**32, size=(2, 2), dtype=np.uint32)
    template = family.template(num_items, **design)
    family = family.resolve(template)
    if sizes is None:
        labels = partition.simulate(rng, keys[0], num_items)
    else:
        labels = np.repeat(np.arange(len(sizes)), sizes)
    count, width = int(labels.max()) + 1, num_statistics(family, template)

    # Rounding the count up lets simulations of similar size share compiled code.
    rows = np.minimum(np.arange(1 << (max(count, 8) - 1).bit_length()), count - 1)
    require_parameters(len(rows), width, "Make the design smaller, or use fewer clusters.")
    draw = partial(_draw_parameters, keys[1], family, count=len(rows), num_statistics=width)
    shapes = {name: (count, *leaf.shape[1:]) for name, leaf in jax.eval_shape(draw, {}).items()}
    check_names(chosen, shapes, "cluster parameter")
    chosen = {name: _per_cluster(name, value, shapes[name])[rows] for name, value in chosen.items()}
    family.check_parameters(chosen)
    parameters = {name: np.asarray(value)[:count] for name, value in draw(chosen).items()}
    data = family.simulate(rng, parameters, labels, template)
    data = data.assign_coords(true_cluster=("item", labels)).assign_attrs(layout="simulated")
    for name, values in parameters.items():
        dims = "item", *family.dims(name)
        if set(dims) <= set(data.dims) and len(labels) * values[0].size <= MAX_TRUTH_CELLS:
            data.coords[f"true_{name}"] = dims, values[labels]
        else:
            data.attrs[f"true_{name}"] = json.dumps(values.tolist())
    return data


def num_statistics(family: Family, data: Data) -> int:
    """Found from one item, which is enough for drawing from the prior."""
    return family.reduce(data.isel(item=[0])).statistics.shape[1]


def require_parameters(num_clusters: int, num_statistics: int, advice: str) -> None:
    """Refuse to draw more clusters than fit. They have about a parameter per statistic."""
    size = max(num_statistics, 10)
    job = f"Drawing {num_clusters:,} clusters of about {size:,} parameters each"
    require_memory(DRAWING_BYTES * num_clusters * size, job, advice)


@partial(jax.jit, static_argnames=("count", "num_statistics"))
def _draw_parameters(
    key: Array, family: Family, chosen: Values, count: int, num_statistics: int
) -> Values:
    shared_key, key = jax.random.split(key)
    shared = priors.draw(shared_key, family.shared_priors)

    def one(key: Array, chosen: Values) -> Values:
        return family.draw_from_prior(key, shared, num_statistics, chosen) | shared | chosen

    return jax.vmap(one)(jax.random.split(key, count), chosen)


def _per_cluster(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(value)
    if (
        array.dtype.kind not in "fiu"
        or array.shape not in (shape, shape[1:], ())
        or not np.isfinite(array).all()
    ):
        raise ValueError(
            f"{name} must be finite numbers of shape {shape[1:]}, or {shape} for a value per "
            f"cluster, not {value!r}."
        )
    return np.broadcast_to(array.astype(float), shape)
