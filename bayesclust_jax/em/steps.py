"""EM steps for a batch of runs, and the memberships that a run implies."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn import logsumexp

from bayesclust_jax.blocks import by_blocks
from bayesclust_jax.em.ascent import ascended, log_shared_prior
from bayesclust_jax.em.layouts import Linear, Scored
from bayesclust_jax.em.weights import Weights
from bayesclust_jax.families import Cluster, Family, Items
from bayesclust_jax.priors import Values

COMPILER_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
CHUNK = 128  # steps in one call
EMPTY = 1e-6  # expected members, below which a component has none


class Objective(NamedTuple):
    """Everything that stays fixed in a search. Other K or counts compile nothing."""

    family: Family
    layout: Linear | Scored
    weights: Weights
    with_prior: Any


class State(NamedTuple):
    """A run after an E step. In a batch, every leaf has a leading run axis."""

    parameters: dict[str, Any]  # (component, ...)
    coefficients: Any  # (component, covariate)
    totals: Any  # (component, statistic + covariate), under these parameters
    objective: Any
    log_likelihood: Any
    degenerate: Any


def _clusters(state: State) -> Cluster:
    width = state.totals.shape[-1] - state.coefficients.shape[-1]
    return Cluster(state.totals[..., width], state.totals[..., :width])


def _each(function: Any) -> Any:
    """For every run and component."""
    return jax.vmap(jax.vmap(function))


def _step(objective: Objective, state: State) -> State:
    family, layout, weights, with_prior = objective
    clusters = _clusters(state)
    width = clusters.statistics.shape[-1]
    parameters = _each(partial(family.maximize, with_prior=with_prior))(clusters, state.parameters)
    coefficients = jax.vmap(weights.maximize)(state.totals[..., width:], state.coefficients)
    masked = jax.vmap(weights.masked)(coefficients)
    if isinstance(layout, Scored) and family.gradient_scales:
        raised = partial(ascended, family, layout, weights, with_prior)
        parameters = jax.vmap(raised)(parameters, masked)
    totals, fit = weights.across.sum(
        layout.expect(family, parameters, masked, weights.counts, width)
    )
    fit -= jax.vmap(weights.log_normalizer)(coefficients)
    log_prior = jax.vmap(weights.log_prior)(coefficients) + lax.cond(
        with_prior,
        lambda: jnp.where(weights.used, _each(family.log_prior)(parameters), 0.0).sum(1),
        lambda: jnp.zeros_like(fit),
    )
    if family.shared_priors:
        shared = jax.vmap(partial(log_shared_prior, family))(parameters)
        log_prior += jnp.where(with_prior, shared, 0.0)
    # Devices must agree to the last bit on when to stop.
    value = weights.across.mean(fit + log_prior)
    return State(parameters, coefficients, totals, value, fit, state.degenerate)


def advance(
    objective: Objective, state: State, num_steps: Array, tolerance: Array
) -> tuple[State, Array, Array]:
    """Step until no run gains over `tolerance`, at most `num_steps` <= `CHUNK` times.

    Returns the state, a (step, run) trace of the objective, and how much of it was filled.
    """

    def step(now: tuple[State, Array, Array, Array]) -> tuple[State, Array, Array, Array]:
        old, trace, count, _ = now
        new = _step(objective, old)
        rising = (new.objective - old.objective > tolerance).any()
        return new, trace.at[count].set(new.objective), count + 1, rising

    start = state, jnp.zeros((CHUNK, len(state.objective))), jnp.zeros((), int), jnp.ones((), bool)
    state, trace, count, _ = lax.while_loop(lambda now: now[3] & (now[2] < num_steps), step, start)
    clusters = _clusters(state)
    floored = _each(objective.family.is_degenerate)(clusters, state.parameters)
    degenerate = (floored & (clusters.size > EMPTY)).any(1)
    return state._replace(degenerate=degenerate), trace, count


@jax.jit
def memberships(
    family: Family, items: Items, covariates: Array, parameters: Values, coefficients: Array
) -> tuple[Array, Array]:
    """(item, component) probabilities, and (item,) log densities."""

    def some(block: tuple[Any, Any, Array]) -> tuple[Array, Array]:
        scores = family.score(Items(*block[:2], items.constants), parameters, {}, jnp.ones(()))
        joint = scores + jax.nn.log_softmax(block[2].astype(float) @ coefficients.T)
        return jax.nn.softmax(joint), logsumexp(joint, axis=1)

    return by_blocks(some, (items.statistics, items.rows, covariates))


@jax.jit
def blank_parameters(family: Family, statistics: Array) -> tuple[Values, bool]:
    """What `maximize` first sees as current, and whether the family is linear."""
    given, empty = family.initial_parameters(), Cluster(jnp.zeros(()), statistics)
    shapes = jax.eval_shape(family.maximize, empty, given, jnp.ones((), bool))
    blank = {name: jnp.zeros(shape.shape) + given.get(name, 0.0) for name, shape in shapes.items()}
    return blank, family.linear(blank, len(statistics)) is not None
