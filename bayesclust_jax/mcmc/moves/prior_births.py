"""DIRECT's Metropolis label updates, in which a new cluster is drawn from the prior."""

from abc import abstractmethod

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesclust_jax.arguments import check_count
from bayesclust_jax.families import Items
from bayesclust_jax.mcmc import choices
from bayesclust_jax.mcmc.moves.base import Info, Move
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.mcmc.target import draw_parameters, with_new_labels
from bayesclust_jax.priors import Values

type _Progress = tuple[State, Values, Array]


class _PriorBirths(Move):
    """Options are indexed 0 for a new cluster, then 1 + slot."""

    updates = frozenset({"partition", "latents"})
    static = ("repeats",)

    def __init__(self, repeats: int = 1) -> None:
        self.repeats = check_count("repeats", repeats)

    def _order(self, items: Items) -> Array:
        return jnp.arange(len(items.statistics))

    @abstractmethod
    def _log_proposal(self, log_prior: Array, home: Array) -> Array:
        """Normalised over the options, for an item that is now at option `home`."""

    def __call__(
        self, key: Array, state: State, model: Model, items: Items, heat: Array
    ) -> tuple[State, Info]:
        parameter_key, latent_key, key = jax.random.split(key, 3)
        order, family = self._order(items), model.family
        num_items, num_statistics = state.num_items, items.statistics.shape[1]

        def visit(
            progress: _Progress, inputs: tuple[Array, Array, Values]
        ) -> tuple[_Progress, None]:
            state, parameters, accepted = progress
            item, uniforms, birth = inputs
            home = state.labels[item]
            others = state.sizes.at[home].add(-1)
            opening = model.partition.log_open((others > 0).sum(), num_items, state.hyper)
            joining = jnp.where(others > 0, jnp.log(model.partition.pull(others)), -jnp.inf)
            log_prior = jnp.append(opening, joining)
            old = jnp.where(others[home] == 0, 0, home + 1)
            forward = self._log_proposal(log_prior, old)
            new = choices.choose(uniforms[0], forward)

            proposed = choices.select(new == 0, birth, choices.take(parameters, new - 1))
            both = jax.tree.map(lambda a, b: jnp.stack([a[home], b]), parameters, proposed)
            scores = family.score(items.take(item[None]), both, state.shared, heat)[0]
            log_ratio = scores[1] - scores[0] + log_prior[new] - log_prior[old]
            log_ratio += self._log_proposal(log_prior, new)[old] - forward[new]
            moves = choices.accept(uniforms[1], log_ratio)

            slot = jnp.where(new == 0, state._replace(sizes=others).free_slot, new - 1)
            overflow = moves & (slot == state.capacity)
            moves &= ~overflow
            slot = jnp.where(moves, slot, home).astype(home.dtype)
            parameters = choices.put(parameters, jnp.where(moves, slot, state.capacity), proposed)
            state = state._replace(
                labels=state.labels.at[item].set(slot),
                sizes=others.at[slot].add(1),
                overflow=state.overflow | overflow,
            )
            return (state, parameters, accepted + (moves & ((new != old) | (new == 0)))), None

        def repeat(progress: _Progress, key: Array) -> tuple[_Progress, None]:
            keys = jax.random.split(key, len(order) + 1)
            births = jax.vmap(lambda k: family.draw_from_prior(k, state.shared, num_statistics))(
                keys[1:]
            )
            uniforms = jax.random.uniform(keys[0], (len(order), 2))
            return lax.scan(visit, progress, (order, uniforms, births))

        start = state, draw_parameters(parameter_key, state, family.complete, heat), jnp.zeros(())
        (moved, parameters, accepted), _ = lax.scan(
            repeat, start, jax.random.split(key, self.repeats)
        )
        retained = {name: parameters[name] for name in state.retained}
        state = state._replace(retained=retained, overflow=moved.overflow)
        state = with_new_labels(latent_key, state, moved.labels, model, items, parameters, heat)
        return state, Info(accepted / (self.repeats * len(order)))


class Neal(_PriorBirths):
    """Neal's (2000) algorithm 5: propose a label from the partition prior.

    Args:
        repeats: Passes over the items per sweep (DIRECT's `nRepeat`).
    """

    name = "neal"

    def _log_proposal(self, log_prior: Array, home: Array) -> Array:
        return jax.nn.log_softmax(log_prior)


class FRBT(_PriorBirths):
    """Fu, Russell, Bray and Tavare's update: propose uniformly among other clusters and a new one.

    Args:
        repeats: Passes over the items per sweep.
    """

    name = "frbt"

    def _log_proposal(self, log_prior: Array, home: Array) -> Array:
        options = jnp.arange(len(log_prior))
        allowed = (options == 0) | ((log_prior > -jnp.inf) & (options != home))
        return jnp.where(allowed, -jnp.log(allowed.sum(dtype=float)), -jnp.inf)


class BarelyObserved(Neal):
    """`Neal` for items that are almost all latent, which their own latents would pin in place."""

    name = "barely_observed"
    updates = frozenset({"latents"})

    def _order(self, items: Items) -> Array:
        return jnp.asarray(items.barely_observed)
