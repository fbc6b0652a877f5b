"""Kept draws, held within a memory budget."""

from typing import NamedTuple

import numpy as np

ALLOCATION_BYTES = 200_000_000
MAX_BYTES = 2_000_000_000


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

    def __init__(self, thinning: int) -> None:
        self.thinning = self.allocation_thinning = thinning
        self.draws: dict[int, dict[str, np.ndarray]] = {}
        self.allocations: dict[int, np.ndarray] = {}

    def add(self, sweep: int, draw: dict[str, np.ndarray]) -> None:
        allocation = draw.pop("allocation")
        self.draws[sweep] = draw
        if sweep % self.allocation_thinning == 0:
            self.allocations[sweep] = (
                allocation.astype(np.int8) if allocation.max() < 128 else allocation
            )
            # A handful must stay, whatever their size, for there to be a clustering at all.
            if len(self.allocations) > max(16, ALLOCATION_BYTES // self.allocations[sweep].nbytes):
                self.allocation_thinning *= 2
                self.keep(0, self.thinning)

    def keep(self, after: int, thinning: int) -> None:
        """Forget the sweeps up to `after`, and those that `thinning` passes over."""
        self.thinning = thinning
        self.allocation_thinning = every = max(thinning, self.allocation_thinning)
        self.draws = {n: d for n, d in self.draws.items() if n > after and n % thinning == 0}
        self.allocations = {
            n: a for n, a in self.allocations.items() if n > after and n % every == 0
        }

    def trace(self, name: str, after: int = 0) -> np.ndarray:
        """(chain, draw, ...) values, padded with zeros where slots were added later."""
        rows = [draw[name] for sweep, draw in self.draws.items() if sweep > after]
        stacked = np.zeros((len(rows[0]), len(rows), *rows[-1].shape[1:]), rows[0].dtype)
        for index, row in enumerate(rows):
            stacked[:, index][tuple(map(slice, row.shape))] = row
        return stacked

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
