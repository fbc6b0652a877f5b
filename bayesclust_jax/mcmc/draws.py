"""Kept draws, held within a memory budget."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

ALLOCATION_BYTES = 200_000_000
# What a chain reports beside its draw, and the dimensions of each.
SAMPLER_STATISTICS = {
    "lp": (),
    "acceptance": ("move",),
    "overflow": (),
    "heat": ("replica",),
    "swap_rate": ("pair",),
    "round_trips": (),
    "replica_num_clusters": ("replica",),
    "replica_num_components": ("replica",),
}
_COUNTERS = ("thinning", "allocation_thinning", "bytes_per_draw")


class Draws(NamedTuple):
    """The outcome of a run."""

    values: dict[str, np.ndarray]  # (chain, draw, ...) each: what `chain.read` gives
    allocations: np.ndarray  # (chain, some draws, item)
    allocation_draws: np.ndarray  # which draws those are
    move_names: list[str]
    num_warmup: int
    thinning: int


class Store:
    """Draws by sweep number. Allocations, the bulk of a large run, are thinned on their own."""

    def __init__(self, thinning: int, shared: Collection[str], num_items: int) -> None:
        self.num_items = num_items  # by which allocations are budgeted
        self.not_per_slot = {*SAMPLER_STATISTICS, *shared}
        self.thinning = self.allocation_thinning = thinning
        self.draws: dict[int, dict[str, np.ndarray]] = {}
        self.bytes_per_draw = 0
        self.allocations: dict[int, np.ndarray] = {}

    def add(self, sweep: int, draw: dict[str, np.ndarray]) -> None:
        allocation = draw.pop("allocation")
        self.draws[sweep] = draw = self._trimmed(draw)
        self.bytes_per_draw = sum(values.nbytes for values in draw.values())
        if sweep % self.allocation_thinning == 0:
            narrow = draw["size"].shape[1] <= 128
            self.allocations[sweep] = kept = allocation.astype(np.int8 if narrow else np.int16)
            # A handful must stay, whatever their size, for there to be a clustering at all.
            each = len(kept) * self.num_items * kept.itemsize
            if len(self.allocations) > max(16, ALLOCATION_BYTES // each):
                self.allocation_thinning *= 2
                self.keep(0, self.thinning)

    def keep(self, after: int, thinning: int, until: float = np.inf) -> None:
        """Keep only every `thinning`-th of the sweeps that follow `after`, up to `until`."""
        self.thinning = thinning
        self.allocation_thinning = every = max(thinning, self.allocation_thinning)
        self.draws, self.allocations = (
            {n: kept for n, kept in self.draws.items() if after < n <= until and n % thinning == 0},
            {
                n: kept
                for n, kept in self.allocations.items()
                if after < n <= until and n % every == 0
            },
        )

    def trace(self, name: str, after: int = 0) -> np.ndarray:
        """(chain, draw, ...) values, padded with zeros to the most slots that any draw has."""
        rows = [draw[name] for sweep, draw in self.draws.items() if sweep > after]
        if len(shapes := {row.shape for row in rows}) == 1:
            return np.stack(rows, axis=1)
        stacked = np.zeros((len(rows[0]), len(rows), *max(shapes)[1:]), rows[0].dtype)
        for index, row in enumerate(rows):
            stacked[:, index, : row.shape[1]] = row
        return stacked

    def arrays(self) -> dict[str, np.ndarray]:
        """All that `restore` needs, with the traces under "draw.<name>"."""
        names = next(iter(self.draws.values()), ())
        arrays = {f"draw.{name}": self.trace(name) for name in names}
        arrays["sweep"] = np.array(list(self.draws), int)
        arrays["allocation_sweep"] = np.array(list(self.allocations), int)
        if self.allocations:
            arrays["allocation"] = np.stack(list(self.allocations.values()), axis=1)
        return arrays | {name: np.array(getattr(self, name)) for name in _COUNTERS}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.draws, self.allocations = {}, {}
        traces = {n.removeprefix("draw."): v for n, v in arrays.items() if n.startswith("draw.")}
        for row, sweep in enumerate(arrays["sweep"].tolist()):
            self.draws[sweep] = self._trimmed({name: v[:, row] for name, v in traces.items()})
        for row, sweep in enumerate(arrays["allocation_sweep"].tolist()):
            self.allocations[sweep] = arrays["allocation"][:, row]
        vars(self).update({name: int(arrays[name]) for name in _COUNTERS})

    def _trimmed(self, draw: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Of the slots beyond the last occupied one, only the first is ever read."""
        width = np.flatnonzero(draw["size"].any(0))[-1] + 2
        return {
            name: (v if v.ndim < 2 or name in self.not_per_slot else v[:, :width]).copy()
            for name, v in draw.items()
        }

    def collected(self, move_names: list[str], num_warmup: int) -> Draws:
        sweeps = list(self.draws)
        return Draws(
            {name: self.trace(name) for name in self.draws[sweeps[0]]},
            np.stack(list(self.allocations.values()), axis=1),
            np.searchsorted(sweeps, list(self.allocations)),
            move_names,
            num_warmup + sweeps[0] - self.thinning,
            self.thinning,
        )
