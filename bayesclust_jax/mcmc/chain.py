"""One chain, as pure functions: start it, sweep it, read it and resize it."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import entr

from bayesclust_jax.families import Items
from bayesclust_jax.keys import light
from bayesclust_jax.mcmc import choices, shards
from bayesclust_jax.mcmc.initial import seeded_labels
from bayesclust_jax.mcmc.moves import Move
from bayesclust_jax.mcmc.state import Model, Problem, State
from bayesclust_jax.mcmc.target import UNHEATED, Target, draw_parameters, log_posterior
from bayesclust_jax.priors import Values


class Chain(NamedTuple):
    """A state and the moves that advance it, with their step sizes as adapted so far."""

    state: State
    moves: tuple[Move, ...]
    acceptance: Array  # (move,) in the latest sweep
    sweeps: Array
    num_warmup: Array

    @property
    def cold(self) -> "Chain":
        """The chain whose draws count; for `Replicas`, one of several."""
        return self

    @property
    def overflow(self) -> Array:
        return self.state.overflow

    @property
    def most_occupied(self) -> int:
        """Slots, in any chain of a batch."""
        return int(np.count_nonzero(self.state.sizes, axis=-1).max())

    def sweep(self, key: Array, problem: Problem, heat: Array = UNHEATED) -> "Chain":
        """Apply every move once, adapting step sizes during warm-up only."""
        warming = self.sweeps < self.num_warmup
        gain = jnp.where(warming, 2 * (self.sweeps + 4.0) ** -0.5, 0.0)
        state, moves, acceptance = self.state, [], []
        for move, move_key in zip(self.moves, jax.random.split(key, len(self.moves)), strict=True):
            state, info = move.for_sweep(warming)(move_key, state, *problem, heat)
            moves.append(move.adapt(info, gain))
            acceptance.append(info.acceptance)
        # `read` needs one slot for the unoccupied components.
        state = state._replace(overflow=state.overflow | (state.free_slot == state.capacity))
        return Chain(state, tuple(moves), jnp.stack(acceptance), self.sweeps + 1, self.num_warmup)

    def read(self, key: Array, problem: Problem) -> tuple[Values, Values]:
        """One draw of the posterior, and the sampler's statistics."""
        state, model = self.state, problem.model
        prior_key, key, count_key = jax.random.split(key, 3)
        # The first free slot stands for all unoccupied components, so it gets a draw of the prior.
        unoccupied = model.family.draw_retained(prior_key, state.shared)
        shown = state._replace(retained=choices.put(state.retained, state.free_slot, unoccupied))
        draw = {
            "allocation": state.labels.astype(jnp.int16),
            "num_clusters": state.num_clusters,
            # Whole numbers add exactly, so the order of the slots cannot show up as poor mixing.
            "entropy": jnp.round(entr(state.sizes / state.num_items) * 2**40).sum() / 2**40,
            "size": state.sizes.astype(jnp.int32),
            **model.partition.draw_counts(jax.random.uniform(count_key), state.num_clusters),
            **state.hyper,
            **state.shared,
            **draw_parameters(key, shown, model.family.complete, UNHEATED),
        }
        lp = log_posterior(state, *problem, UNHEATED)
        return draw, {"lp": lp, "acceptance": self.acceptance, "overflow": state.overflow}

    def widened(self, capacity: int) -> "Chain":
        """The same chain, or batch of chains, with more slots."""
        state = self.state
        if capacity == state.capacity:
            return self

        def pad(leaf: Array, mode: Any = "constant") -> Any:
            widths = [(0, 0)] * leaf.ndim
            widths[state.sizes.ndim - 1] = 0, capacity - state.capacity
            return np.pad(np.asarray(leaf), widths, mode)

        retained = {name: pad(values, "edge") for name, values in state.retained.items()}
        state = state._replace(
            sizes=pad(state.sizes), statistics=pad(state.statistics), retained=retained
        )
        return self._replace(state=state)

    def packed(self, capacity: int) -> "Chain":
        """The same chain, or batch of chains, with its clusters in the first of fewer slots."""
        state = self.state
        order = np.argsort(state.sizes == 0, axis=-1, kind="stable")
        renamed = np.take_along_axis(order.argsort(-1), np.maximum(state.labels, 0), -1)

        def kept(leaf: Any) -> Any:
            index = np.expand_dims(order[..., :capacity], tuple(range(order.ndim, leaf.ndim)))
            return np.take_along_axis(leaf, index, order.ndim - 1)

        state = state._replace(
            labels=np.where(state.labels < 0, -1, renamed).astype(state.labels.dtype),  # type: ignore[arg-type]
            sizes=kept(state.sizes),
            statistics=kept(state.statistics),
            retained=jax.tree.map(kept, state.retained),
        )
        return self._replace(state=state)


@partial(jax.jit, static_argnames="capacity")
def start(
    key: Array,
    model: Model,
    items: Items,
    moves: tuple[Move, ...],
    num_warmup: Any,
    num_clusters: Any,
    given: Values,
    capacity: int,
) -> Chain:
    """`num_clusters` spread over the data, and priors' medians, for whatever is not `given`."""
    (family, partition), key = model, light(key)

    def initial(name: str, sketches: dict[str, Any]) -> Array:
        return jnp.asarray(given.get(name, sketches[name].middle), float)

    def per_slot(name: str, shape: tuple[int, ...]) -> Array:
        values = initial(name, family.sketches).reshape(-1, *shape)
        return values[np.minimum(np.arange(capacity), len(values) - 1)]

    real = jnp.arange(len(items.statistics)) < items.num_real
    state = State(
        labels=real.astype(jnp.int32) - 1,
        item_statistics=None if items.latents is None else items.statistics,
        sizes=jnp.zeros(capacity),
        statistics=jnp.zeros(()),
        retained={name: per_slot(name, p.shape()) for name, p in family.retained_priors.items()},
        shared={name: initial(name, family.sketches) for name in family.shared_priors},
        hyper={name: initial(name, partition.sketches) for name in partition.sketches},
        overflow=jnp.zeros((), bool),
    ).recounted(items)
    labels = given.get("labels")
    if labels is None:
        labels = seeded_labels(key, family, items, state, num_clusters)
    state = state.relabelled(labels.astype(jnp.int32), items)
    if family.gradient_scales:  # from a prior's median, gradients could have far to go
        keys, keep = jax.random.split(key, capacity), jnp.zeros((), bool)
        clusters = Target(family, items, state.shared, UNHEATED).fitted(state.clusters)
        near, _ = jax.vmap(family.propose, (0, 0, None, None, 0, None))(
            keys, clusters, state.shared, UNHEATED, state.retained, keep
        )
        near = {n: v for n, v in near.items() if n in family.gradient_scales and n not in given}
        state = state._replace(retained=state.retained | near)
    weight = partition.log_count_weight(state.num_clusters, state.num_items, state.hyper)
    lost = shards.total((real & ((labels >= capacity) | (labels < 0))).sum())
    state = state._replace(overflow=(lost > 0) | ~(weight > -jnp.inf))
    moves = tuple(move.prepare(model, items) for move in moves)
    return Chain(
        state,
        moves,
        jnp.zeros(len(moves)),
        jnp.zeros((), int),
        jnp.asarray(num_warmup, int),
    )
