"""A move as devices would make it, each on a shard of unequal size that ends in blanks."""

import jax
import jax.numpy as jnp
import numpy as np

from bayesclust_jax.mcmc import blanks, runner, shards
from bayesclust_jax.mcmc.item_shards import equalized
from bayesclust_jax.mcmc.state import State
from bayesclust_jax.processes import Processes


def in_shards(move, posterior, monkeypatch):
    """`vmap` stands for the devices, and raises if what they should share differs among them."""
    family, data = posterior.model.family, posterior.data
    parts, last = np.split(np.arange(len(data)), [3, 4]), np.append(0, blanks.witnesses(data))
    with jax.ensure_compile_time_eval():
        own = [
            blanks.with_blanks(family, data, posterior.items, part, last, 3 + len(last))
            for part in parts
        ]
    items = runner.stack(equalized(own, Processes()))
    real = np.arange(items.statistics.shape[1]) < items.count[:, None]
    source = np.maximum(real.cumsum() - 1, 0).reshape(real.shape)
    axes = State(0, 0, *[None] * 6)

    def apply(key, state, model, _, heat):
        own = None if state.item_statistics is None else state.item_statistics[source]
        state = state._replace(
            labels=jnp.where(real, state.labels[source], -1), item_statistics=own
        )
        with monkeypatch.context() as patch:
            patch.setattr(shards, "_sharded", lambda: True)
            state, info = jax.vmap(
                lambda state, items: move(key, state, model, items, heat),
                (axes, 0),
                (axes, None),
                shards.AXIS,
            )(state, items)
        own = None if own is None else state.item_statistics[real]
        return state._replace(labels=state.labels[real], item_statistics=own), info

    return apply
