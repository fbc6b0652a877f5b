"""Hamiltonian Monte Carlo on the parameters that a family moves by gradients."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular
from numpyro.distributions import Distribution
from numpyro.infer.hmc_util import IntegratorState, dual_averaging, velocity_verlet

from bayesclust_jax.families import Items
from bayesclust_jax.mcmc import choices
from bayesclust_jax.mcmc.grouped import Grouped
from bayesclust_jax.mcmc.moves.base import Info, Move
from bayesclust_jax.mcmc.moves.coordinate_walk import check_step
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.mcmc.target import Target, possible
from bayesclust_jax.priors import Values, log_density
from bayesclust_jax.unconstrained import Coordinates

TARGET_ACCEPTANCE = 0.8
DURATION = 2.3  # past a standard normal's quarter turn, which offsets the drag of the labels
MAX_STEPS = 16
LONGEST_STEP = 0.75  # longer ones stall in the tails, where curvature differs
MEMORY = 0.8  # of earlier curvatures in each new one, since one point can be far from typical
KINDS = 32  # curvatures remembered from warm-up

_start_averaging, _average = dual_averaging(gamma=0.2)


class Hamiltonian(Move):
    """NumPyro's integrator and dual averaging, on every cluster at once.

    Clusters come and go, so a mass matrix cannot belong to one. Instead warm-up leaves each item
    the curvature per member of its cluster then, and a cluster's mass is its members' sum.

    Args:
        step_size: Where adaptation starts, in units of the posterior's spread.
    """

    name = "hamiltonian"
    updates = frozenset({"gradient"})
    step_size: Any
    # Set by `prepare`.
    averaging: Any
    measuring: Array  # whether to take the curvatures in this sweep
    curvatures: Array  # (kind, coordinate, coordinate)
    kinds: Array  # (item,)

    def __init__(self, step_size: float = 0.5) -> None:
        self.step_size = check_step("the Hamiltonian move", step_size)

    def _priors(self, model: Model) -> dict[str, Distribution]:
        return model.family.retained_priors

    def _coordinates(self, model: Model) -> Coordinates:
        moved = model.family.gradient_scales
        return Coordinates({n: prior for n, prior in self._priors(model).items() if n in moved})

    def prepare(self, model: Model, items: Items) -> Self:
        coordinates = self._coordinates(model)
        if not coordinates.size:
            raise ValueError(f"{type(self).__name__} has nothing to update in this model.")
        precision = jnp.diag(coordinates.joined(model.family.gradient_scales) ** -2)
        return self._with(
            step_size=jnp.asarray(self.step_size, float),
            averaging=_start_averaging(jnp.log(jnp.asarray(self.step_size, float))),
            measuring=jnp.zeros((), bool),
            curvatures=jnp.tile(precision, (KINDS, 1, 1)),
            kinds=jnp.zeros(len(items.statistics), jnp.int32),
        )

    def adapt(self, info: Info, gain: Array) -> Self:
        averaging = _average(TARGET_ACCEPTANCE - info.acceptance, self.averaging)
        count, size = averaging[3], self.curvatures.shape[-1]
        curvatures, kinds = choices.select(
            self.measuring, info.tuning, (self.curvatures, self.kinds)
        )
        settled = self.curvatures.any((1, 2)) & curvatures.any((1, 2)) & (count > 20)
        curvatures += MEMORY * settled[:, None, None] * (self.curvatures - curvatures)
        # Early on the step must follow the chain, and later its average is the steadier.
        log_step = jnp.where(count < 30, averaging[0], (averaging[0] + averaging[1]) / 2)
        adapted = self._with(
            step_size=jnp.minimum(jnp.exp(log_step), LONGEST_STEP),
            averaging=averaging,
            measuring=(count < 12) | (count % size == 0),
            curvatures=curvatures,
            kinds=kinds,
        )
        return choices.select(gain > 0, adapted, self._with(measuring=jnp.zeros((), bool)))

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        target, grouped = Target(model.family, items, state.shared, heat), Grouped.of(state, items)

        def log_densities(values: Values) -> Array:
            retained = state.retained | values
            totals = grouped.totals(model.family, retained, state.shared, state.capacity)
            return heat * totals + jax.vmap(target.log_prior)(retained)

        moved, info = self._move(
            key, model, state.retained, log_densities, state.labels, state.sizes
        )
        return state._replace(retained=state.retained | moved), info

    def _move(
        self,
        key: Array,
        model: Model,
        values: Values,
        log_densities: Callable[[Values], Array],
        lane_of_item: Array,
        sizes: Array,
    ) -> tuple[Values, Info]:
        """Lanes are independent sets of parameters, each accepted on its own."""
        coordinates, active = self._coordinates(model), sizes > 0
        scales = coordinates.joined(model.family.gradient_scales)
        start = jax.vmap(coordinates.free)(values)

        def energies(points: Array) -> Array:
            constrained, log_jacobians = jax.vmap(coordinates.constrained)(points)
            return -(log_densities(constrained) + log_jacobians)

        counts = jnp.zeros((len(sizes), KINDS)).at[lane_of_item, self.kinds].add(1)
        masses = jnp.tensordot(counts, self.curvatures, 1) + jnp.diag(scales**-2 / 4)
        roots = jnp.linalg.cholesky(masses)
        whitening = jax.vmap(lambda root: solve_triangular(root, jnp.eye(len(scales)), lower=True))(
            roots
        )

        def placed(offsets: Array) -> Array:
            return start + jnp.einsum("lij,li->lj", whitening, offsets)

        normal_key, uniform_key = jax.random.split(key)
        momenta = jax.random.normal(normal_key, start.shape)
        for_steps, for_test = jax.random.uniform(uniform_key, (len(sizes), 2)).T
        # Most steps are near the tuned one. A few are far shorter, for clusters it does not suit.
        steps = self.step_size * jnp.where(
            for_steps < 0.05, (20 * for_steps) ** 2, 0.7 + for_steps / 2
        )
        count = jnp.clip(jnp.round(DURATION / self.step_size), 1, MAX_STEPS).astype(int)
        # The gradient with respect to a factor of 1 on each lane's energy is that energy.
        _, leap = velocity_verlet(
            lambda point: (energies(placed(point[0])) * point[1][:, 0]).sum(),
            lambda _, r: (r[0] ** 2).sum() / 2,
        )

        # The first leap has length zero and only finds the gradient, so that is compiled once.
        def advance(number: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            now = leap(steps[:, None] * (number > 0), None, carry[0])
            return now, jnp.where(number > 0, carry[1], now.z_grad[1][:, 0])

        zeros, ones = jnp.zeros_like(start), jnp.ones((len(sizes), 1))
        first = IntegratorState((zeros, ones), (momenta, ones), jnp.zeros(()), (zeros, ones))
        end, before = lax.fori_loop(0, count + 1, advance, (first, ones[:, 0]))
        arrived, after = placed(end.z[0]), end.z_grad[1][:, 0]
        log_ratios = possible(before - after + (momenta**2 - end.r[0] ** 2).sum(1) / 2)
        accepted = choices.accept(for_test, log_ratios) & active
        proposed = jax.vmap(coordinates.constrained)(arrived)[0]
        moved = choices.select(accepted, proposed, {name: values[name] for name in proposed})

        curvatures = lax.cond(
            self.measuring,
            lambda: _curvatures(
                energies, jnp.where(accepted[:, None], arrived, start), sizes, scales
            ),
            lambda: self.curvatures,
        )
        chance = jnp.where(active, jnp.exp(jnp.minimum(log_ratios, 0.0)), 0.0).sum() / active.sum()
        return moved, Info(chance, (curvatures, lane_of_item % KINDS))


class SharedHamiltonian(Hamiltonian):
    """The same, on the parameters that all clusters share."""

    name = "shared_hamiltonian"
    updates = frozenset({"shared gradient"})

    def _priors(self, model: Model) -> dict[str, Distribution]:
        return model.family.shared_priors

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        grouped = Grouped.of(state, items)

        def density(values: Values) -> Array:
            target = Target(model.family, items, state.shared | values, heat)
            # A free slot may hold anything, so it borrows the parameters of an occupied one.
            slots = jnp.where(state.sizes > 0, jnp.arange(state.capacity), state.labels[0])
            priors = jax.vmap(target.log_prior)(choices.take(state.retained, slots))
            total = (
                heat
                * grouped.totals(model.family, state.retained, target.shared, state.capacity).sum()
            )
            total += jnp.where(state.sizes > 0, priors, 0.0).sum()
            return total + log_density(self._priors(model), target.shared)

        lanes, everyone = choices.take(state.shared, None), np.full(1, float(len(state.labels)))
        moved, info = self._move(
            key, model, lanes, jax.vmap(density), 0 * state.labels, jnp.asarray(everyone)
        )
        return state._replace(shared=state.shared | choices.take(moved, 0)), info


def _curvatures(
    energies: Callable[[Array], Array], points: Array, sizes: Array, scales: Array
) -> Array:
    """Each kind's Hessian per member, made positive definite."""
    gradient = jax.grad(lambda at: energies(at).sum())

    def column(direction: Array) -> Array:
        return jax.jvp(gradient, (points,), (jnp.broadcast_to(direction, points.shape),))[1]

    hessians = lax.map(column, jnp.diag(scales)).transpose(1, 0, 2) * scales
    usable = (sizes > 0) & jnp.isfinite(hessians).all((1, 2))
    heights, axes = jnp.linalg.eigh(choices.select(usable, hessians, 0 * jnp.nan_to_num(hessians)))
    hessians = jnp.einsum("lij,lj,lkj->lik", axes, jnp.abs(heights), axes) / jnp.outer(
        scales, scales
    )
    kinds = jnp.arange(len(sizes)) % KINDS
    members = jnp.maximum(jax.ops.segment_sum(sizes, kinds, KINDS), 1.0)
    return jax.ops.segment_sum(hessians, kinds, KINDS) / members[:, None, None]
