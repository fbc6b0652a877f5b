"""What the random walks share: one coordinate at a time, with step sizes that adapt."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from numpyro.distributions import Distribution, biject_to

from bayesclust_jax.arguments import as_number, check_count, check_names
from bayesclust_jax.families import Items
from bayesclust_jax.mcmc import choices
from bayesclust_jax.mcmc.moves.base import Info, Move
from bayesclust_jax.mcmc.state import Model
from bayesclust_jax.mcmc.target import possible
from bayesclust_jax.priors import Values

BEST_ACCEPTANCE = 0.44  # of a random walk in one dimension


class CoordinateWalk(Move):
    """Walks a batch of independent parameter sets ("lanes") on their unconstrained scale.

    Each coordinate has a step size for each of `num_scalings` ways of scaling it by lane.
    Those not given adapt in warm-up.
    """

    static = ("repeats", "given")
    shardable = True
    num_scalings = 1
    steps: Array  # (scaling, coordinate), set by `prepare`
    adapts: Any  # (coordinate,)
    longest: Array  # (coordinate,)

    def __init__(self, step_sizes: Mapping[str, float] | None = None, repeats: int = 1) -> None:
        self.repeats = check_count("repeats", repeats)
        self.given = tuple(sorted((n, check_step(n, s)) for n, s in (step_sizes or {}).items()))

    @abstractmethod
    def _priors(self, model: Model) -> dict[str, Distribution]: ...

    def _first_step(self, model: Model, name: str) -> Any:
        return 1.0

    def _free_shape(self, prior: Distribution) -> tuple[int, ...]:
        return biject_to(prior.support).inverse_shape(prior.shape())

    def prepare(self, model: Model, items: Items) -> Self:
        priors, given = dict(sorted(self._priors(model).items())), dict(self.given)
        check_names(given, priors, "sampled parameter")
        if not priors:
            raise ValueError(f"{type(self).__name__} has nothing to update in this model.")
        names = [
            n for n, prior in priors.items() for _ in range(int(np.prod(self._free_shape(prior))))
        ]
        steps = jnp.stack(
            [jnp.asarray(given.get(n) or self._first_step(model, n), float) for n in names]
        )
        adapts = np.array([name not in given for name in names])
        # Between reflecting walls any step may be accepted, and would grow until no digit is left.
        return self._with(
            steps=jnp.tile(steps, (self.num_scalings, 1)), adapts=adapts, longest=100 * steps
        )

    def adapt(self, info: Info, gain: Array) -> Self:
        growth = jnp.exp(gain * self.adapts * (info.tuning - BEST_ACCEPTANCE))
        return self._with(steps=jnp.minimum(self.steps * growth, self.longest))

    def _to_free(self, prior: Distribution, value: Array) -> Array:
        return biject_to(prior.support).inv(value)

    def _from_free(self, prior: Distribution, free: Array) -> tuple[Array, Array]:
        """The value, and the log Jacobian."""
        transform = biject_to(prior.support)
        value = transform(free)
        return value, transform.log_abs_det_jacobian(free, value).sum()

    def _walk(
        self,
        key: Array,
        priors: dict[str, Distribution],
        values: Values,
        log_densities: Callable[[Values], Array],
        active: Array,
        narrowing: Array,
    ) -> tuple[Values, Info]:
        """`narrowing` is (scaling, lane): a factor on the steps that adapt."""
        free = {name: self._to_free(priors[name], value) for name, value in values.items()}
        unravel = ravel_pytree(choices.take(free, 0))[1]
        start = jax.vmap(lambda lane: ravel_pytree(lane)[0])(free)

        def constrain(position: Array) -> tuple[Values, Any]:
            pairs = {n: self._from_free(priors[n], x) for n, x in unravel(position).items()}
            return {n: pair[0] for n, pair in pairs.items()}, sum(
                pair[1] for pair in pairs.values()
            )

        def step(carry: tuple[Array, Array], inputs: tuple[Array, ...]) -> tuple[Any, Array]:
            position, current = carry
            jump, uniform, is_start = inputs
            proposed, log_jacobian = jax.vmap(constrain)(position + jump)
            value = possible(log_densities(proposed) + log_jacobian)
            accepted = choices.accept(uniform, value - current) & active
            return choices.select(accepted | is_start, (position + jump, value), carry), accepted

        # The first step has length zero and only finds the density, which saves compiling it twice.
        num_lanes, size = start.shape
        scales = self.steps[..., None] * jnp.where(self.adapts[:, None], narrowing[:, None], 1.0)
        scales = jnp.tile(scales.reshape(-1, num_lanes), (self.repeats, 1))
        normal_key, uniform_key = jax.random.split(key)
        jumps = scales * jax.random.normal(normal_key, scales.shape[::-1]).T
        jumps = jumps[..., None] * jax.nn.one_hot(np.arange(len(scales)) % size, size)[:, None]
        jumps = jnp.concatenate([jnp.zeros((1, num_lanes, size)), jumps])
        uniforms = jax.random.uniform(uniform_key, (num_lanes, len(jumps))).T
        inputs = jumps, uniforms, np.arange(len(jumps)) == 0
        (end, _), accepted = lax.scan(step, (start, jnp.zeros(num_lanes)), inputs)
        rates = accepted[1:].sum(1, dtype=float) / active.sum()
        rates = rates.reshape(self.repeats, *self.steps.shape).mean(0)
        walked = choices.select(accepted[1:].any(0), jax.vmap(constrain)(end)[0], values)
        return walked, Info(rates.mean(), rates)

    def _walk_one(
        self,
        key: Array,
        priors: dict[str, Distribution],
        values: Values,
        density: Callable[[Values], Array],
    ) -> tuple[Values, Info]:
        lanes = choices.take(values, None)
        walked, info = self._walk(
            key, priors, lanes, jax.vmap(density), jnp.ones(1, bool), jnp.ones((1, 1))
        )
        return choices.take(walked, 0), info


def check_step(name: str, step: Any) -> float:
    label, expected = f"The step size of {name}", "a positive number"
    if as_number(label, step, expected) <= 0:
        raise ValueError(f"{label} must be {expected}, not {step!r}.")
    return float(step)
