"""How far a run has come: all that it needs to go on as if it had never stopped."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from bayesclust_jax.mcmc import runner
from bayesclust_jax.mcmc.draws import Store
from bayesclust_jax.mcmc.placement import Placement
from bayesclust_jax.mcmc.replicas import Walker

type Arrays = dict[str, np.ndarray]

_COUNTERS = ("high_start", "restarts", "goal", "finished")
_ITEM_AXES = {"labels": -1, "item_statistics": -2}


def sweeps_since_warmup(chain: Walker) -> int:
    return int(chain.cold.sweeps - chain.cold.num_warmup)


@dataclass
class Progress:
    store: Store
    chains: list[Walker] = field(default_factory=list)  # those that have been started
    high_start: int = 0  # the number of clusters from which the second half started
    restarts: int = 0  # of that half
    goal: int = 0  # the sweep at which sampling next stops; 0 in warm-up
    finished: int = 0

    @property
    def capacity(self) -> int:
        return max((chain.cold.state.capacity for chain in self.chains), default=0)

    def arrays(self, placement: Placement) -> Arrays:
        """By name, and without blanks, so that they do not depend on the devices."""
        capacity, arrays = self.capacity, self.store.arrays()
        stacked = runner.stack([chain.widened(capacity) for chain in self.chains])
        for path, leaf in jax.tree.leaves_with_path(stacked):
            axis = _item_axis(path)
            arrays[_name(path)] = leaf if axis is None else placement.without_blanks(leaf, axis)
        arrays |= {"num_chains": np.array(len(self.chains)), "capacity": np.array(capacity)}
        arrays["num_items"] = np.array(placement.problem.items.num_real)
        return arrays | {name: np.array(getattr(self, name)) for name in _COUNTERS}

    def restore(self, arrays: Mapping[str, np.ndarray], like: Walker, placement: Placement) -> None:
        """Settings of the moves that the arrays lack are taken from the chain to be `like`."""

        def restored(path: Any, fresh: np.ndarray) -> np.ndarray:
            fresh = np.broadcast_to(fresh, (int(arrays["num_chains"]), *np.shape(fresh)))
            saved, axis = arrays.get(name := _name(path)), _item_axis(path)
            if ".moves." in name and (saved is None or saved.shape != fresh.shape):
                return fresh
            saved = arrays[name] if axis is None else placement.with_blanks(arrays[name], axis)
            return saved.astype(fresh.dtype)

        self.chains = runner.unstack(jax.tree.map_with_path(restored, like))
        self.store.restore(arrays)
        vars(self).update({name: int(arrays[name]) for name in _COUNTERS})


def _name(path: Any) -> str:
    return "chain." + jax.tree_util.keystr(path, simple=True, separator=".")


def _item_axis(path: Any) -> int | None:
    return _ITEM_AXES.get(getattr(path[-1], "name", ""))
