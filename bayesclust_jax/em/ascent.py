"""Raising the objective along the parameters that have no closed-form M step."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.nn import logsumexp

from bayesclust_jax.em.layouts import Scored
from bayesclust_jax.em.weights import Weights
from bayesclust_jax.families import Family
from bayesclust_jax.priors import Values, log_density
from bayesclust_jax.unconstrained import Coordinates

ITERATIONS = 8  # of L-BFGS in each step of EM


def log_shared_prior(family: Family, parameters: Values) -> Array:
    """Every component holds a copy of the shared parameters, whose prior counts once."""
    priors = family.shared_priors
    return log_density(priors, {name: parameters[name][0] for name in priors})


def ascended(
    family: Family,
    layout: Scored,
    weights: Weights,
    with_prior: Array,
    parameters: Values,
    coefficients: Array,
) -> Values:
    """One run's (component, ...) parameters, no worse than before, with the labels summed out."""
    moved, counts, across = family.gradient_scales, weights.counts, weights.across
    own, common = (
        Coordinates({name: prior for name, prior in priors.items() if name in moved})
        for priors in (family.retained_priors, family.shared_priors)
    )
    start = jax.vmap(own.free)(parameters), common.free({n: v[0] for n, v in parameters.items()})
    log_weights = layout.covariates @ coefficients.T
    num_items = across.sum(counts.sum())

    def at(offsets: Any) -> Values:
        values = jax.vmap(own.constrained)(start[0] + offsets[0] * own.joined(moved))[0]
        shared = common.constrained(start[1] + offsets[1] * common.joined(moved))[0]
        copies = {name: jnp.broadcast_to(v, parameters[name].shape) for name, v in shared.items()}
        return parameters | values | copies

    def loss(offsets: Any) -> Array:
        values = at(offsets)
        scores = family.score(layout.items, values, {}, jnp.ones(()))
        prior = jnp.where(weights.used, jax.vmap(family.log_prior)(values), 0.0).sum()
        prior = jnp.where(with_prior, prior + log_shared_prior(family, values), 0.0)
        fit = across.sum(counts @ logsumexp(scores + log_weights, axis=1))
        return -(fit + prior) / num_items

    # Each iteration tries one point, and after a failure a shorter step from the best so far.
    solver = optax.scale_by_lbfgs(memory_size=ITERATIONS)

    def iterate(_: int, now: Any) -> Any:
        best, least, direction, length, state = now
        tried = optax.tree.add_scale(best, -length, direction)
        value, gradient = across.mean(jax.value_and_grad(loss)(tried))
        onward, advanced = solver.update(gradient, state, tried)
        slope = optax.tree.vdot(onward, gradient)
        onward = optax.tree.scale(jnp.sign(slope), onward)
        better = (value < least) & jnp.isfinite(value + slope)
        kept = best, least, direction, length / 6, state
        return optax.tree.where(better, (tried, value, onward, jnp.ones(()), advanced), kept)

    zeros = optax.tree.zeros_like(start)
    first = zeros, jnp.array(jnp.inf, float), zeros, jnp.ones(()), solver.init(zeros)
    return at(lax.fori_loop(0, ITERATIONS + 1, iterate, first)[0])
