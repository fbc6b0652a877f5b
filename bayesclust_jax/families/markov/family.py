"""The `MarkovChain` family. Its statistics are the counts of `events.tally`."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array

from bayesclust_jax.arguments import check_names
from bayesclust_jax.data.ragged import packed
from bayesclust_jax.data.sequence_table import sequences, sequences_like
from bayesclust_jax.data.states import checked_alphabet
from bayesclust_jax.families.base import Cluster, Items
from bayesclust_jax.families.counts import (
    SMALLEST_PROBABILITY,
    DirichletCounts,
    check_mode,
    check_probabilities,
    off_the_edge,
    rough_log_rising,
)
from bayesclust_jax.families.linear import Linear
from bayesclust_jax.families.markov import events, priors, simulation
from bayesclust_jax.families.sparse import compacted
from bayesclust_jax.gamma import log_gamma
from bayesclust_jax.priors import Values


class MarkovChain(Linear, DirichletCounts):
    """Sequences of states, any number per individual, from a first-order chain per cluster.

    Args:
        end_state: Whether ending is one more transition, so that lengths count as evidence. Leave
            it off if observation stops at a fixed time.
        count_sessions: Whether the number of an individual's sequences counts, as geometric.
        states: The alphabet, if the data do not declare it.
        forbidden: (from, to) pairs that cannot occur. "(start)" and "(end)" may stand for a state.
        initial: The `dist.Dirichlet` prior on the first state. One with equal values serves any
            number M of states. The default values are 1 + 1/M.
        transition: The same for the next state: one prior for all rows, or one for each.
        last_session: The `dist.Beta` prior on the chance that a sequence is its individual's last.
    """

    static = ("end_state", "count_sessions", "states", "forbidden", "num_states", "num_free")
    # Set by `resolve`, each by outcome.
    weights: Any
    allowed: Any

    def __init__(
        self,
        *,
        end_state: bool = False,
        count_sessions: bool = False,
        states: Any = None,
        forbidden: Any = (),
        **given: Any,
    ) -> None:
        self.end_state, self.count_sessions = bool(end_state), bool(count_sessions)
        self.states = None if states is None else tuple(checked_alphabet(states))
        self.forbidden, self.num_states, self.num_free = priors.check_pairs(forbidden), 0, 0
        check_names(given, self._shapes, "prior of this MarkovChain")
        self.priors = {name: priors.check(name, given.get(name)) for name in self._shapes}

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.static[:4]}

    @property
    def _shapes(self) -> dict[str, tuple[int, ...]]:
        """Of each table of probabilities, whose rows sum to 1."""
        count = self.num_states
        shapes = {"initial": (count,), "transition": (count, count + self.end_state)}
        return shapes | ({"last_session": (2,)} if self.count_sessions else {})

    def _tables(self, outcomes: Any) -> list[Any]:
        shapes = list(self._shapes.values())
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        return [
            outcomes[end - np.prod(shape) : end].reshape(shape)
            for end, shape in zip(ends, shapes, strict=True)
        ]

    def check(self, data: Any, like: xr.Dataset | None = None) -> xr.Dataset:
        return sequences(data, states=self.states) if like is None else sequences_like(data, like)

    def resolve(self, data: xr.Dataset) -> Self:
        states = data["state"].to_numpy().tolist()
        priors.check_num_states(len(states), "Pool the rare ones with min_count=.")
        family = self._with(num_states=len(states), sketches={})
        tables = {n: priors.weights(n, self.priors[n], s) for n, s in family._shapes.items()}
        allowed = priors.allowed(self.forbidden, states, self.end_state)
        allowed = np.append(allowed, np.ones(2 * self.count_sessions, bool))
        return family._with(
            priors={name: priors.as_prior(name, table) for name, table in tables.items()},
            weights=np.concatenate([table.ravel() for table in tables.values()]) * allowed,
            allowed=allowed,
            num_free=int(sum((t.sum(-1) - t.any(-1)).sum() for t in family._tables(allowed))),
        )

    def reduce(self, data: xr.Dataset) -> Items:
        counts = events.tally(packed(data), self.end_state, self.count_sessions)
        if self.forbidden and (broken := ~self.allowed[counts.indices]).any():
            sources, targets = priors.outcome_names(data["state"].values.tolist(), self.end_state)
            item = data["item"].values[np.searchsorted(counts.indptr, broken.argmax(), "right") - 1]
            outcome = counts.indices[broken.argmax()]
            row, column = divmod(
                outcome + self.end_state * (outcome >= self.num_states), len(targets)
            )
            raise ValueError(
                f"The individual {str(item)!r} goes from {sources[row]!r} to {targets[column]!r}, "
                "which is forbidden."
            )
        return Items(compacted(counts))

    def dims(self, name: str) -> tuple[str, ...]:
        return {"initial": ("state",), "transition": ("state", "next_state")}.get(name, ())

    def coords(self, data: xr.Dataset) -> dict[str, Any]:
        states = data["state"].to_numpy().tolist()
        return {"state": states, "next_state": priors.outcome_names(states, self.end_state)[1]}

    @property
    def pseudocounts(self) -> tuple[Any, Any]:
        # What is forbidden has no counts, so any value cancels.
        totals = self.counts(jnp.ones(()), self.weights)[1]
        return self.weights + ~self.allowed, totals + (totals == 0)

    def counts(self, size: Array, statistics: Array) -> tuple[Array, Array]:
        return statistics, jnp.hstack([table.sum(-1) for table in self._tables(statistics)])

    def affinity(self, statistics: Array, cluster: Cluster, pool: Cluster) -> Array:
        # A long sequence repeats its own outcomes, so the cluster's mean alone predicts it badly.
        own, own_totals = self.counts(jnp.ones(()), statistics)
        counts, totals = self.posterior(cluster)
        return rough_log_rising(counts, own).sum() - rough_log_rising(totals, own_totals).sum()

    def _normalized(self, amounts: Array) -> Values:
        """Probabilities in proportion to `amounts`; a row that has none is uniform."""
        parameters = {}
        tables = zip(self._shapes, self._tables(amounts), self._tables(self.allowed), strict=True)
        for name, table, allowed in tables:
            table = jnp.where(table.sum(-1, keepdims=True) > 1e-200, table, 1.0) * allowed
            table /= jnp.maximum(table.sum(-1, keepdims=True), SMALLEST_PROBABILITY)
            parameters[name] = table[0] if name == "last_session" else table
        return parameters

    def _logs(self, parameters: Values) -> Array:
        parts = [parameters["initial"], parameters["transition"].ravel()]
        if self.count_sessions:
            parts += [parameters["last_session"], 1 - parameters["last_session"]]
        return jnp.log(jnp.maximum(jnp.hstack(parts), SMALLEST_PROBABILITY))

    def complete(
        self, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        logs = jnp.where(self.allowed, log_gamma(key, self.posterior(cluster, heat)[0]), -1e300)
        tables = [(t - t.max(-1, keepdims=True)).ravel() for t in self._tables(logs)]
        return self._normalized(jnp.exp(jnp.hstack(tables)))

    def linear(self, parameters: Values, num_statistics: int) -> tuple[Array, Array]:
        return self._logs(parameters), jnp.zeros(())

    def maximize(self, cluster: Cluster, current: Values, with_prior: Array) -> Values:
        return self._normalized(cluster.statistics + with_prior * jnp.maximum(self.weights - 1, 0))

    def log_prior(self, parameters: Values) -> Array:
        return jnp.maximum(self.weights - 1, 0) @ self._logs(parameters)

    def smoothed(self) -> Self:
        return self._with(weights=off_the_edge(self.weights) * self.allowed)

    def check_mode(self) -> None:
        tables = zip(self._shapes, self._tables(self.weights + ~self.allowed), strict=True)
        for name, table in tables:
            check_mode(name, table)

    @property
    def num_parameters(self) -> int:
        return self.num_free

    def template(self, num_items: int, **design: Any) -> xr.Dataset:
        return simulation.template(self, num_items, design)

    def check_parameters(self, chosen: dict[str, np.ndarray]) -> None:
        check_probabilities(chosen)
        for name, allowed in zip(self._shapes, self._tables(self.allowed), strict=True):
            if (values := chosen.get(name)) is None:
                continue
            if name == "last_session":
                if values.min() == 0:
                    raise ValueError("last_session must be above 0, or sessions would never end.")
            elif (values * ~allowed).any() or not np.allclose(values.sum(-1), allowed.any(-1)):
                raise ValueError(f"Each row of {name} must sum to 1, with 0 for what is forbidden.")

    def simulate(
        self,
        rng: np.random.Generator,
        parameters: dict[str, np.ndarray],
        labels: np.ndarray,
        template: xr.Dataset,
    ) -> xr.Dataset:
        return simulation.filled(rng, parameters, labels, template)
