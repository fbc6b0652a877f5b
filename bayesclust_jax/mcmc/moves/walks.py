"""Random-walk updates of parameters."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.distributions import Distribution

from bayesclust_jax.families import Items
from bayesclust_jax.mcmc.moves.base import Info
from bayesclust_jax.mcmc.moves.coordinate_walk import CoordinateWalk
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.mcmc.target import Target
from bayesclust_jax.priors import Values, bounds, log_density


def walked(priors: dict[str, Distribution], model: Model) -> dict[str, Distribution]:
    """Those that do not move by gradients."""
    return {name: p for name, p in priors.items() if name not in model.family.gradient_scales}


class RandomWalk(CoordinateWalk):
    """Normal random walks on every cluster's retained parameters, on their unconstrained scale.

    Args:
        step_sizes: Standard deviations by parameter name. Those left out adapt in warm-up.
        repeats: Passes over the parameters per sweep.
    """

    name = "random_walk"
    updates = frozenset({"retained"})
    num_scalings = 2

    def _priors(self, model: Model) -> dict[str, Distribution]:
        return walked(model.family.retained_priors, model)

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        target = Target(model.family, items, state.shared, heat, reads_members=False)
        # More members narrow some parameters and not others, so each gets a step of both kinds.
        narrowing = jnp.stack([jnp.ones(state.capacity), jnp.maximum(state.sizes, 1.0) ** -0.5])
        retained, info = self._walk(
            key,
            self._priors(model),
            {name: state.retained[name] for name in self._priors(model)},
            lambda retained: jax.vmap(target.log_joint)(state.clusters, state.retained | retained),
            state.sizes > 0,
            narrowing,
        )
        return state._replace(retained=state.retained | retained), info


class ReflectedWalk(RandomWalk):
    """DIRECT's update: normal random walks in the parameters' own units, reflected at their bounds.

    Args:
        step_sizes: Standard deviations by parameter name. Those left out adapt in warm-up.
        repeats: Passes over the parameters per sweep.
    """

    name = "reflected_walk"

    def _first_step(self, model: Model, name: str) -> Any:
        low, _, high = model.family.sketches[name]
        return jnp.mean(high - low) / 4

    def _free_shape(self, prior: Distribution) -> tuple[int, ...]:
        return prior.shape()

    def _to_free(self, prior: Distribution, value: Array) -> Array:
        return value

    def _from_free(self, prior: Distribution, free: Array) -> tuple[Array, Array]:
        low, high = bounds(prior)
        if hasattr(prior.support, "lower_bound") and hasattr(prior.support, "upper_bound"):
            free = high - jnp.abs((free - low) % (2 * (high - low)) - (high - low))
        return jnp.where(
            free < low, 2 * low - free, jnp.where(free > high, 2 * high - free, free)
        ), jnp.zeros(())


class SharedWalk(CoordinateWalk):
    """Normal random walks on the parameters that all clusters share; arguments as `RandomWalk`."""

    name = "shared_walk"
    updates = frozenset({"shared"})

    def _priors(self, model: Model) -> dict[str, Distribution]:
        return walked(model.family.shared_priors, model)

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        priors = self._priors(model)

        def density(shared: Values) -> Array:
            target = Target(model.family, items, state.shared | shared, heat, reads_members=False)
            joints = jax.vmap(target.log_joint)(state.clusters, state.retained)
            return joints.sum() + log_density(priors, shared)

        shared, info = self._walk_one(key, priors, {n: state.shared[n] for n in priors}, density)
        return state._replace(shared=state.shared | shared), info


class ConcentrationWalk(CoordinateWalk):
    """Metropolis on the partition prior's unknowns, under any prior; arguments as `RandomWalk`."""

    name = "concentration_walk"
    updates = frozenset({"hyper"})

    def _priors(self, model: Model) -> dict[str, Distribution]:
        return model.partition.hyper_priors

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        def density(hyper: Values) -> Array:
            return model.partition.log_prob(state.sizes, state.num_items, hyper)

        hyper, info = self._walk_one(key, self._priors(model), state.hyper, density)
        return state._replace(hyper=hyper), info
