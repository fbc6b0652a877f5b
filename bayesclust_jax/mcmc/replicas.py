"""Replica exchange: a chain at each heat, with non-reversible swaps (Syed et al. 2022)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesclust_jax.arguments import check_count
from bayesclust_jax.mcmc import choices
from bayesclust_jax.mcmc.chain import Chain
from bayesclust_jax.mcmc.state import Problem, State
from bayesclust_jax.mcmc.target import log_posterior
from bayesclust_jax.priors import Values

NUM_REPLICAS, MAX_REPLICAS = 8, 256
TARGET_SWAP_RATE = 0.5  # at which alternating swaps make the most round trips per replica
FIRST_GAP, WIDEST_GAP = 0.25, 1.0  # between the logs of neighbouring heats
LOWEST_TUNED_HEAT = 1e-3  # the prior has long taken over
UNSEEN, HEATING, COOLING = range(3)


class Ladder(NamedTuple):
    """Heats from 1 downwards, whether warm-up may move them, and the sweeps between swaps."""

    heats: Any
    tuned: Any
    swap_every: Any


def check_ladder(heats: Any, swap_every: int) -> Ladder:
    """From "auto", a number of replicas, or the heats themselves."""
    every = np.int64(check_count("swap_every", swap_every))
    heats = NUM_REPLICAS if isinstance(heats, str) and heats == "auto" else heats
    values = np.asarray(heats)
    if tuned := values.ndim == 0 and values.dtype.kind in "iu" and 2 <= values <= MAX_REPLICAS:
        values = np.exp(-min(FIRST_GAP, _widest_gap(int(heats))) * np.arange(heats))
    if (
        values.dtype.kind not in "fiu"
        or values.ndim != 1
        or not 2 <= len(values) <= MAX_REPLICAS
        or not (values[0] == 1 and values[-1] > 0 and (np.diff(values) < 0).all())
    ):
        raise ValueError(
            f'heats must be "auto", a number of replicas from 2 to {MAX_REPLICAS}, or numbers that '
            f"fall from 1 and stay above 0, such as [1, 0.7, 0.4]; not {heats!r}."
        )
    return Ladder(values.astype(float), np.bool_(tuned), every)


def _widest_gap(num_replicas: int) -> float:
    return min(WIDEST_GAP, -np.log(LOWEST_TUNED_HEAT) / (num_replicas - 1))


class Replicas(NamedTuple):
    """Chains side by side, the cold one first. It is advanced and read as one `Chain` is.

    States change places; step sizes stay with their heat.
    """

    chains: Chain  # with a leading axis of replicas
    ladder: Ladder
    swap_rates: Array  # (pair,) the chance that each pair had at the latest swap
    directions: Array  # (replica,) of each state's journey from cold to hottest and back
    round_trips: Array  # since warm-up

    @classmethod
    def of(cls, chain: Chain, ladder: Ladder) -> "Replicas":
        """Copies of a chain, concrete or traced."""
        count = len(ladder.heats)
        chains = jax.tree.map(
            lambda leaf: leaf.__array_namespace__().broadcast_to(leaf, (count, *leaf.shape)), chain
        )
        directions = np.where(np.arange(count) == 0, HEATING, UNSEEN)
        return cls(chains, ladder, np.zeros(count - 1), directions, np.int64(0))  # type: ignore[arg-type]

    @property
    def cold(self) -> Chain:
        return choices.take(self.chains, 0)

    @property
    def overflow(self) -> Array:
        return self.chains.overflow.any()

    @property
    def most_occupied(self) -> int:
        return self.chains.most_occupied

    def sweep(self, key: Array, problem: Problem) -> "Replicas":
        """Sweep every replica, then offer swaps if it is their turn."""
        keys = jax.random.split(key, len(self.ladder.heats) + 1)
        chains = jax.vmap(Chain.sweep, (0, 0, None, 0))(
            self.chains, keys[1:], problem, self.ladder.heats
        )
        swept = self._replace(chains=chains)
        due = swept.cold.sweeps % self.ladder.swap_every == 0
        return lax.cond(due, lambda: swept.swap(keys[0], problem), lambda: swept)

    def swap(self, key: Array, problem: Problem) -> "Replicas":
        """Offer a swap to the even pairs of neighbours or to the odd ones, in turn."""
        heats, tuned, swap_every = self.ladder
        count, cold, rungs = len(heats), self.cold, np.arange(len(heats))
        turn, warming = cold.sweeps // swap_every, cold.sweeps <= cold.num_warmup

        # A collapsed density is not linear in the heat, so each is evaluated at every one needed.
        def densities(state: State, nearby: Array) -> Array:
            return jax.vmap(lambda heat: log_posterior(state, *problem, heat))(nearby)

        nearby = jnp.asarray(heats)[np.clip(rungs[:, None] + [-1, 0, 1], 0, count - 1)]
        colder, own, hotter = jax.vmap(densities)(self.chains.state, nearby).T
        log_ratios = hotter[:-1] + colder[1:] - own[:-1] - own[1:]
        swaps = choices.accept(jax.random.uniform(key, (count - 1,)), log_ratios)
        swaps &= (rungs[:-1] + turn) % 2 == 0
        source = rungs + jnp.append(swaps, False) - jnp.append(False, swaps)

        directions = jnp.asarray(self.directions)[source]
        returned = directions[0] == COOLING
        directions = directions.at[0].set(HEATING)
        directions = directions.at[-1].set(jnp.where(directions[-1] == UNSEEN, UNSEEN, COOLING))

        rates = jnp.nan_to_num(jnp.exp(jnp.minimum(log_ratios, 0.0)))
        gaps = -jnp.diff(jnp.log(heats)) * jnp.exp(
            3 * (turn + 4.0) ** -0.6 * (rates - TARGET_SWAP_RATE)
        )
        adapted = jnp.exp(-jnp.append(0.0, jnp.minimum(gaps, _widest_gap(count)).cumsum()))
        return Replicas(
            self.chains._replace(state=choices.take(self.chains.state, source)),
            self.ladder._replace(heats=jnp.where(tuned & warming, adapted, heats)),
            rates,
            directions,
            self.round_trips + (returned & ~warming),
        )

    def read(self, key: Array, problem: Problem) -> tuple[Values, Values]:
        """The cold chain's draw, with the ladder among its statistics."""
        count_key, key = jax.random.split(key)
        draw, stats = self.cold.read(key, problem)
        occupied = (self.chains.state.sizes > 0).sum(1)
        uniforms = jax.random.uniform(count_key, occupied.shape)
        counts = jax.vmap(problem.model.partition.draw_counts)(uniforms, occupied)
        counts["num_clusters"] = occupied
        return draw, stats | {
            "overflow": self.overflow,
            "heat": self.ladder.heats,
            "swap_rate": self.swap_rates,
            "round_trips": self.round_trips,
            **{f"replica_{name}": each.at[0].set(draw[name]) for name, each in counts.items()},
        }

    def widened(self, capacity: int) -> "Replicas":
        """The same replicas with more slots."""
        return self._replace(chains=self.chains.widened(capacity))

    def packed(self, capacity: int) -> "Replicas":
        return self._replace(chains=self.chains.packed(capacity))


type Walker = Chain | Replicas
