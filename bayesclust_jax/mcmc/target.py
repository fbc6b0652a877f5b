"""The heated posterior, as the moves evaluate it."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import logsumexp

from bayesclust_jax.families import Cluster, Family, Items
from bayesclust_jax.mcmc import choices, shards
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.priors import Values, log_density

UNHEATED: Any = np.ones(())  # a constant, so that code can be specialised to it


def possible(log_value: Array) -> Array:
    """Parameters outside their support can give NaN, which means impossible."""
    return jnp.where(jnp.isnan(log_value), -jnp.inf, log_value)


class Target(NamedTuple):
    """Densities of one cluster, given everything that clusters have in common.

    Without `reads_members`, they leave out `score_members`, which costs a pass over all items.
    """

    family: Family
    items: Items
    shared: Values
    heat: Array
    reads_members: bool = True

    def log_marginal(self, cluster: Cluster, retained: Values) -> Array:
        value = self.family.log_marginal(cluster, retained, self.shared, self.items, self.heat)
        if self.reads_members and self.family.gradient_scales:
            scores = self.family.score_members(self.items, retained, self.shared)
            value += self.heat * jnp.where(cluster.members, scores, 0.0).sum()
        return jnp.where(cluster.size > 0, possible(value), 0.0)

    def member_score(self, item: Array, retained: Values) -> Array:
        """One item's heated `score_members`."""
        if not self.family.gradient_scales:
            return jnp.zeros(())
        one = jax.tree.map(jnp.asarray, self.items).take(item[None])
        return self.heat * self.family.score_members(one, retained, self.shared)[0]

    def own_scores(self, labels: Array, retained: Values) -> Array:
        """Every item's `member_score` in its own cluster."""
        return jax.vmap(self.member_score)(jnp.arange(len(labels)), choices.take(retained, labels))

    def log_prior(self, retained: Values) -> Array:
        return self.family.log_retained_prior(retained, self.shared)

    def log_joint(self, cluster: Cluster, retained: Values) -> Array:
        value = self.log_marginal(cluster, retained) + self.log_prior(retained)
        return jnp.where(cluster.size > 0, possible(value), 0.0)

    def fitted(self, clusters: Cluster) -> Cluster:
        """With what the family makes of each one's members."""
        if not (self.reads_members and self.family.gradient_scales):
            return clusters
        fit = partial(self.family.fit, shared=self.shared, items=self.items, heat=self.heat)
        return clusters._replace(fitted=jax.lax.map(fit, clusters))

    def tries(
        self, key: Array, clusters: Cluster, current: Values, keep: Array, count: int
    ) -> tuple[Values, Array]:
        """(cluster, try) proposals of retained parameters, and their log importance weights.

        A cluster's mean weight estimates its evidence. Where `keep`, the first try is `current`,
        which is what makes a move that uses the estimate exact.
        """
        num_clusters, count = len(clusters.size), count if current else 1

        def one(key: Array, cluster: Cluster, old: Values, kept: Array) -> tuple[Values, Array]:
            new, log_proposal = self.family.propose(key, cluster, self.shared, self.heat, old, kept)
            return new, possible(self.log_joint(cluster, new) - log_proposal)

        clusters = self.fitted(clusters)
        # One flat axis vectorises better than two short ones.
        clusters, current = jax.tree.map(
            lambda leaf: jnp.repeat(leaf, count, axis=0), (clusters, current)
        )
        kept = (keep[:, None] & (jnp.arange(count) == 0)).ravel()
        flat = jax.vmap(one)(jax.random.split(key, num_clusters * count), clusters, current, kept)
        return jax.tree.map(lambda leaf: leaf.reshape(num_clusters, count, *leaf.shape[1:]), flat)


def draw_parameters(key: Array, state: State, complete: Any, heat: Array) -> Values:
    """Every slot's parameters, the collapsible ones drawn by a family's `complete`."""
    return jax.vmap(complete, (0, 0, 0, None, None))(
        jax.random.split(key, state.capacity), state.clusters, state.retained, state.shared, heat
    )


def with_new_labels(
    key: Array,
    state: State,
    labels: Array,
    model: Model,
    items: Items,
    parameters: Values,
    heat: Array,
) -> State:
    """Finish a move that drew labels with the latents integrated out."""
    if items.latents is not None:
        key = shards.own(key)
        drawn = model.family.draw_statistics(key, items, labels, parameters, state.shared, heat)
        state = state._replace(item_statistics=drawn)
    return state.relabelled(labels, items)


def log_evidence(log_weights: Array) -> Array:
    """Each cluster's estimate from its tries."""
    return logsumexp(log_weights, axis=1) - np.log(log_weights.shape[1])


def pick_try(uniform: Array, proposals: Values, log_weights: Array) -> tuple[Values, Array]:
    """One try per cluster, by weight, and its index."""
    index = choices.choose(uniform, log_weights)
    return choices.take(proposals, (jnp.arange(len(index)), index)), index


def log_posterior(state: State, model: Model, items: Items, heat: Array) -> Array:
    """Log joint density of the state and the data, with collapsible parameters integrated out."""
    target = Target(model.family, items, state.shared, heat, reads_members=False)
    return (
        jax.vmap(target.log_joint)(state.clusters, state.retained).sum()
        + possible(target.own_scores(state.labels, state.retained).sum())
        + model.partition.log_prob(state.sizes, state.num_items, state.hyper)
        + log_density(model.family.shared_priors, state.shared)
    )
