"""A Markov chain's Dirichlet priors, and its structural zeros."""

from typing import Any

import numpy as np
import numpyro.distributions as dist

from bayesclust_jax.data.states import state_names
from bayesclust_jax.data.table import listing
from bayesclust_jax.priors import check_arguments, describe

START, END = "(start)", "(end)"
MAX_STATES = 2000  # each cluster has a dense table of their square


def check_num_states(count: int, advice: str) -> None:
    if count > MAX_STATES:
        raise ValueError(f"There are {count:,} states, and the limit is {MAX_STATES:,}. {advice}")


def check(name: str, prior: Any) -> Any:
    if prior is None:
        return None
    kind, example = dist.Dirichlet, "dist.Dirichlet(np.full(5, 2.0))"
    if name == "last_session":
        kind, example = dist.Beta, "dist.Beta(2.0, 2.0)"
    if not isinstance(prior, kind) or (kind is dist.Beta and prior.shape()):
        raise ValueError(
            f"The probabilities are integrated out, so the prior on {name} must be one such as "
            f"{example}; not {describe(prior)}."
        )
    return check_arguments(name, prior)


def weights(name: str, prior: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A prior's parameters. The default's mode has one event, spread evenly, added to each row."""
    if prior is None:
        return np.full(shape, 1 + 1 / shape[-1])
    if isinstance(prior, dist.Beta):
        return np.array([prior.concentration1, prior.concentration0])
    given = np.asarray(prior.concentration)
    if np.ptp(given) == 0:
        return np.full(shape, given.flat[0])
    if given.shape not in (shape, shape[-1:]):
        raise ValueError(
            f"The prior on {name} has unequal values of shape {given.shape}, but the states need "
            f"{shape}."
        )
    return np.broadcast_to(given, shape)


def as_prior(name: str, values: np.ndarray) -> dist.Distribution:
    if name == "last_session":
        return dist.Beta(*values)
    return dist.Dirichlet(values[0] if values.ndim > 1 and (values == values[0]).all() else values)


def check_pairs(forbidden: Any) -> tuple[tuple[str, ...], ...]:
    pairs = tuple(tuple(state_names(pair)) for pair in forbidden)
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"forbidden must list (from, to) pairs of states, not {forbidden!r}.")
    return pairs


def outcome_names(states: list[str], end_state: bool) -> tuple[list[str], list[str]]:
    """What a step may come from and go to."""
    return [START, *states], [*states, END] if end_state else states


def allowed(forbidden: Any, states: list[str], end_state: bool) -> np.ndarray:
    """A mask over the first states and then the transitions."""
    sources, targets = outcome_names(states, end_state)
    mask = np.ones((len(sources), len(targets)), bool)
    for source, target in forbidden:
        for name, valid in ((source, sources), (target, targets)):
            if name not in valid:
                raise ValueError(
                    f"forbidden names {name!r}, which is none of {listing(valid, 20)}."
                )
        mask[sources.index(source), targets.index(target)] = False
    return np.append(mask[0, : len(states)], mask[1:])
