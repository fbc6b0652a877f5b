"""One chain, as pure functions: start it, sweep it, read it and widen it."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import entr

from bayesclust_jax import priors
from bayesclust_jax.families import Items
from bayesclust_jax.mcmc import choices
from bayesclust_jax.mcmc.initial import seeded_labels
from bayesclust_jax.mcmc.moves import Move
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.mcmc.target import draw_parameters, log_posterior
from bayesclust_jax.priors import Values


class Chain(NamedTuple):
    """A state and the moves that advance it, with their step sizes as adapted so far."""

    state: State
    moves: tuple[Move, ...]
    acceptance: Array  # (move,) in the latest sweep
    sweeps: Array
    num_warmup: Array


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
    family, partition = model

    def initial(name: str, sketches: dict[str, Any]) -> Array:
        return jnp.asarray(given.get(name, sketches[name].middle), float)

    def per_slot(name: str, shape: tuple[int, ...]) -> Array:
        values = initial(name, family.sketches).reshape(-1, *shape)
        return values[np.minimum(np.arange(capacity), len(values) - 1)]

    labels = (
        given["labels"] if "labels" in given else seeded_labels(key, family, items, num_clusters)
    )
    labels = labels.astype(jnp.int32)
    state = State(
        labels=labels,
        item_statistics=items.statistics,
        sizes=jnp.zeros(capacity),
        statistics=jnp.zeros(()),
        retained={name: per_slot(name, p.shape()) for name, p in family.retained_priors.items()},
        shared={name: initial(name, family.sketches) for name in family.shared_priors},
        hyper={name: initial(name, partition.sketches) for name in partition.sketches},
        overflow=(labels.max() >= capacity) | (labels.min() < 0),
    )
    moves = tuple(move.prepare(model) for move in moves)
    return Chain(
        state.recounted(),
        moves,
        jnp.zeros(len(moves)),
        jnp.zeros((), int),
        jnp.asarray(num_warmup, int),
    )


def sweep(key: Array, chain: Chain, model: Model, items: Items, heat: Array) -> Chain:
    """Apply every move once, adapting step sizes during warm-up only."""
    gain = jnp.where(chain.sweeps < chain.num_warmup, 2 * (chain.sweeps + 4.0) ** -0.5, 0.0)
    state, moves, acceptance = chain.state, [], []
    for move, move_key in zip(chain.moves, jax.random.split(key, len(chain.moves)), strict=True):
        state, info = move(move_key, state, model, items, heat)
        moves.append(move.adapt(info, gain))
        acceptance.append(info.acceptance)
    # `read` needs one slot for the unoccupied components.
    state = state._replace(overflow=state.overflow | (state.free_slot == state.capacity))
    return Chain(state, tuple(moves), jnp.stack(acceptance), chain.sweeps + 1, chain.num_warmup)


def read(key: Array, chain: Chain, model: Model, items: Items) -> tuple[Values, Values]:
    """One draw of the posterior, and the sampler's statistics."""
    state, heat = chain.state, jnp.ones(())
    prior_key, key = jax.random.split(key)
    # The first free slot stands for all unoccupied components, so it gets a draw of the prior.
    unoccupied = priors.draw(prior_key, model.family.retained_priors)
    shown = state._replace(retained=choices.put(state.retained, state.free_slot, unoccupied))
    draw = {
        "allocation": state.labels.astype(jnp.int16),
        "num_clusters": state.num_clusters,
        # Whole numbers add exactly, so the order of the slots cannot show up as poor mixing.
        "entropy": jnp.round(entr(state.sizes / len(state.labels)) * 2**40).sum() / 2**40,
        "size": state.sizes.astype(jnp.int32),
        **state.hyper,
        **state.shared,
        **draw_parameters(key, shown, model, heat),
    }
    lp = log_posterior(state, model, items, heat)
    return draw, {"lp": lp, "acceptance": chain.acceptance, "overflow": state.overflow}


def widened(chain: Chain, capacity: int) -> Chain:
    """The same chain with more slots."""
    state = chain.state

    def pad(leaf: Array, mode: Any = "constant") -> Any:
        widths = [(0, capacity - state.capacity)] + [(0, 0)] * (leaf.ndim - 1)
        return np.pad(np.asarray(leaf), widths, mode)

    retained = {name: pad(values, "edge") for name, values in state.retained.items()}
    state = state._replace(
        sizes=pad(state.sizes), statistics=pad(state.statistics), retained=retained
    )
    return chain._replace(state=state)
