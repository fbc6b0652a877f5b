"""Drawing sequences."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.data.ragged import numbered, ragged
from bayesclust_jax.data.states import checked_alphabet, with_alphabet
from bayesclust_jax.families.counts import draw_outcomes, running_totals
from bayesclust_jax.families.design import per_item, require_values
from bayesclust_jax.families.markov import priors

if TYPE_CHECKING:
    from bayesclust_jax.families.markov.family import MarkovChain

MAX_SIMULATED_LENGTH = 100_000  # of a sequence that waits for its end state
STEP_EVENTS = 6  # that take as much memory as the arrays of one step


def template(family: "MarkovChain", num_items: int, design: dict[str, Any]) -> xr.Dataset:
    """Items with no events yet, and the lengths and sessions that the chain does not decide."""
    plan = {"length": 20} if not family.end_state else {}
    plan |= {"num_sessions": 1} if not family.count_sessions else {}
    check_names(design, {"states": None} | plan, "design argument of this MarkovChain")
    states = design.get("states", family.states)
    if states is None:
        raise ValueError("Give the states to simulate, as in states=5 or states=['a', 'b'].")
    if np.isscalar(states):
        states = range(check_count("states", states))
    priors.check_num_states(len(states), "Lower states.")
    data = _as_data(numbered(num_items), checked_alphabet(states), *np.zeros((3, 0), int))
    return data.assign(
        {n: ("item", per_item(n, design.get(n, usual), num_items)) for n, usual in plan.items()}
    )


def filled(
    rng: np.random.Generator,
    parameters: dict[str, np.ndarray],
    labels: np.ndarray,
    template: xr.Dataset,
) -> xr.Dataset:
    if "num_sessions" in template:
        counts = template["num_sessions"].to_numpy()
    else:
        counts = rng.geometric(parameters["last_session"][labels])
    owners = owners_of_sessions(counts)
    lengths = template["length"].to_numpy()[owners] if "length" in template else None
    drawn = walk(rng, parameters["initial"], parameters["transition"], labels[owners], lengths)
    return _as_data(template["item"].values, template["state"].values.tolist(), owners, *drawn)


def owners_of_sessions(counts: np.ndarray) -> np.ndarray:
    """Each session's item, from how many each item has."""
    require_values(counts.sum(dtype=float), "num_items or num_sessions, or raise last_session")
    return np.repeat(np.arange(len(counts)), counts)


def walk(
    rng: np.random.Generator,
    initial: np.ndarray,
    transition: np.ndarray,
    clusters: np.ndarray,
    lengths: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each event's session and state, in order. Without `lengths`, the end state ends a session."""
    count, width = transition.shape[1:]
    first = np.pad(initial, [(0, 0), (0, width - count)])[:, None]
    totals = running_totals(np.concatenate([transition, first], axis=1).reshape(-1, width))
    active, state = np.arange(len(clusters)), np.full(len(clusters), count)
    drawn: list[tuple[np.ndarray, np.ndarray]] = []
    if lengths is not None:
        require_values(
            lengths.sum(dtype=float) + STEP_EVENTS * float(lengths.max()), "num_items or length"
        )
    while len(active):
        if lengths is None and len(drawn) > MAX_SIMULATED_LENGTH:
            raise ValueError("A sequence does not end. Give the end state more probability.")
        if lengths is None and len(drawn).bit_count() == 1:  # enough until the steps have doubled
            most = sum(len(past) for past, _ in drawn) + len(active) * len(drawn)
            require_values(most, "num_items, or give the end state more probability")
        state = draw_outcomes(rng, totals, clusters[active] * (count + 1) + state)
        going = (
            state < count if lengths is None else (state < count) & (len(drawn) < lengths[active])
        )
        active, state = active[going], state[going]
        drawn.append((active, state))
    sessions, states = map(np.concatenate, zip(*drawn, strict=True))
    order = np.argsort(sessions, kind="stable")
    return sessions[order], states[order]


def _as_data(
    items: np.ndarray,
    alphabet: list[str],
    owners: np.ndarray,
    sessions: np.ndarray,
    states: np.ndarray,
) -> xr.Dataset:
    """`owners` are the sessions' items; the last two arguments are what `walk` gives."""
    opens = np.diff(sessions, prepend=-1) != 0
    variables = {"code": ("row", states.astype(np.int16)), "opens": ("row", opens)}
    data = ragged(
        "sequences", items, np.bincount(owners[sessions], minlength=len(items)), variables
    )
    return with_alphabet(data.assign_coords(label=np.array(alphabet, object)), alphabet)
