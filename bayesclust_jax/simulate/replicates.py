"""Data like those observed: the same items, design and gaps, with new values."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bayesclust_jax import families
from bayesclust_jax.data.joined import blocks_of, prefixed
from bayesclust_jax.data.ragged import item_of_row
from bayesclust_jax.data.states import states_by_row
from bayesclust_jax.families import Data, Family
from bayesclust_jax.families.markov import simulation
from bayesclust_jax.machine import require_memory

IN_NUMPY = (
    families.Bernoulli, families.Categorical, families.Curves, families.Gaussian, families.Poisson,
    families.TimeCourse,
)  # fmt: skip

type Arrays = dict[str, np.ndarray]


class Replicator(NamedTuple):
    """What a family generates for one data set."""

    observed: dict[str, Any]  # an `xarray.Variable` each
    draw: Callable[[np.random.Generator, Arrays, np.ndarray], Arrays]
    """From a row of parameters per cluster and a label per item, arrays shaped as `observed`."""

    @property
    def num_cells(self) -> int:
        return sum(variable.size for variable in self.observed.values())


def is_cheap(family: Family) -> bool:
    """Whether a draw compiles nothing, and takes a time that the data's size bounds."""
    if isinstance(family, families.Product):
        return all(map(is_cheap, family.families.values()))
    if isinstance(family, families.MarkovChain):
        return not (family.end_state or family.count_sessions)
    return isinstance(family, IN_NUMPY)


def replicator(family: Family, data: Data) -> Replicator:
    """For a resolved family, and data that it has checked."""
    if isinstance(family, families.Product):
        return _of_product(family, data)
    if isinstance(family, families.MarkovChain):
        return _of_sequences(family, data)
    return _of_values(family, data)


def _of_values(family: Family, data: Data) -> Replicator:
    is_array = isinstance(data, xr.DataArray)
    names = () if is_array else family.outcomes(data)

    def outcomes(data: Data) -> dict[str, xr.Variable]:
        return {"value": data.variable} if is_array else {n: data.variables[n] for n in names}

    observed = {name: xr.Variable(v.dims, v.values) for name, v in outcomes(data).items()}
    gaps = {name: v.isnull().values for name, v in observed.items() if v.isnull().any()}
    template = data.copy(data=0 * data.values) if is_array else data

    def draw(rng: np.random.Generator, parameters: Arrays, labels: np.ndarray) -> Arrays:
        drawn = outcomes(family.simulate(rng, parameters, labels, template))
        return {
            name: np.where(gaps[name], np.nan, v.values) if name in gaps else v.values
            for name, v in drawn.items()
        }

    return Replicator(observed, draw)


def _of_product(family: families.Product, data: xr.Dataset) -> Replicator:
    own = blocks_of(data)
    parts = [(b, replicator(b.family, own[b.name].data), own[b.name].index) for b in family.blocks]
    observed = {
        name: xr.Variable([prefixed(block.name, dim) for dim in v.dims], v.values)
        for block, part, _ in parts
        for name, v in block.named(part.observed).items()
    }

    def draw(rng: np.random.Generator, parameters: Arrays, labels: np.ndarray) -> Arrays:
        drawn: Arrays = {}
        for block, part, index in parts:
            drawn |= block.named(part.draw(rng, block.own(parameters), labels[index]))
        return drawn

    return Replicator(observed, draw)


def _of_sequences(family: families.MarkovChain, data: xr.Dataset) -> Replicator:
    """Sequences may differ in length from draw to draw, so they are counted by item."""
    shape = num_items, num_states = data.sizes["item"], data.sizes["state"]
    check_size(1, num_items * num_states)
    states, items, opens = states_by_row(data), item_of_row(data), data["opens"].to_numpy()
    starts = np.flatnonzero(opens)
    lengths, had = np.diff(starts, append=len(opens)), np.bincount(items[starts], None, num_items)

    def counted(items: np.ndarray, states: np.ndarray, opens: np.ndarray) -> Arrays:
        known, before = states >= 0, np.roll(states, 1)
        cells = items[known].astype(int) * num_states + states[known]
        changed = known & ~opens & (before >= 0) & (states != before)
        return {
            "state_count": np.bincount(cells, None, num_items * num_states).reshape(shape),
            "num_changes": np.bincount(items[changed], None, num_items),
        }

    def draw(rng: np.random.Generator, parameters: Arrays, labels: np.ndarray) -> Arrays:
        counts: Any = had
        if family.count_sessions:
            counts = rng.geometric(parameters["last_session"][labels]) * (had > 0)
        owners = simulation.owners_of_sessions(counts)
        if not len(owners):
            return counted(items, states, opens)
        # Each new session takes its length and its gaps from one of its item's own, in turn.
        source = (had.cumsum() - had)[owners] + _place_in_run(owners) % had[owners]
        sessions, drawn = simulation.walk(
            rng, parameters["initial"], parameters["transition"], labels[owners],
            None if family.end_state else lengths[source],
        )  # fmt: skip
        place, source = _place_in_run(sessions), source[sessions]
        row = np.minimum(starts[source] + place, len(states) - 1)
        lost = (place < lengths[source]) & (states[row] < 0)
        return counted(owners[sessions], np.where(lost, -1, drawn), place == 0)

    dims = {"state_count": ("item", "state"), "num_changes": ("item",)}
    observed = counted(items, states, opens)
    return Replicator({name: xr.Variable(dims[name], observed[name]) for name in dims}, draw)


def _place_in_run(ascending: np.ndarray) -> np.ndarray:
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)


def check_size(num_draws: int, num_cells: int) -> None:
    require_memory(
        8 * (num_draws + 4) * num_cells,  # a draw makes a few copies of itself
        f"Keeping {num_draws:,} draws of {num_cells:,} values each",
        "Lower num_draws." if num_draws > 1 else "Use fewer items.",
    )
