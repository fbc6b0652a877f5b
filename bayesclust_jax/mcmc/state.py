"""What a move reads and changes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesclust_jax.families import Cluster, Family, Items
from bayesclust_jax.families.sparse import Sparse
from bayesclust_jax.mcmc import choices, shards
from bayesclust_jax.partitions import Partition
from bayesclust_jax.priors import Values

TALLY_BLOCK = 64  # items whose counts are moved together


class Model(NamedTuple):
    """A family and a partition prior, both resolved."""

    family: Family
    partition: Partition


class Problem(NamedTuple):
    """A model and its data as arrays, which can pass through `jax.jit`."""

    model: Model
    items: Items


class State(NamedTuple):
    """One point of the posterior. Clusters sit in a fixed number of slots; size 0 marks a free one.

    Collapsible parameters are not kept: a move that needs them draws them first.
    """

    labels: Array  # (item,) the slot of each item; -1 for a blank
    item_statistics: Any  # (item, statistic), which carry the latents; None if there are none
    sizes: Array  # (slot,)
    statistics: Array  # (slot, statistic)
    retained: Values  # (slot, ...) each
    shared: Values
    hyper: Values  # the partition prior's unknowns
    overflow: Array  # whether a new cluster has ever found no free slot

    @property
    def capacity(self) -> int:
        return self.sizes.shape[-1]

    @property
    def num_items(self) -> Array:
        """In all shards, and without blanks."""
        return self.sizes.sum()

    @property
    def num_clusters(self) -> Array:
        return (self.sizes > 0).sum()

    @property
    def clusters(self) -> Cluster:
        members = self.labels == jnp.arange(self.capacity)[:, None]
        return Cluster(self.sizes, self.statistics, members)

    @property
    def free_slot(self) -> Array:
        """The first, so that draws do not depend on the capacity; past the end if none is free."""
        return jnp.where(self.sizes > 0, self.capacity, jnp.arange(self.capacity)).min()

    def statistics_of(self, items: Items, index: Any) -> Array:
        """The present statistics of some items, as floats."""
        statistics = items.statistics if self.item_statistics is None else self.item_statistics
        return jax.tree.map(jnp.asarray, statistics)[index].astype(float)

    def recounted(self, items: Items) -> "State":
        """With sizes and statistics summed afresh from the labels."""
        if items.are_counts or isinstance(items.statistics, Sparse):
            empty = self._replace(
                labels=jnp.full_like(self.labels, self.capacity),
                sizes=jnp.zeros(self.capacity),
                statistics=jnp.zeros((self.capacity, items.statistics.shape[1])),
            )
            return empty._tallied(self.labels, items)
        ones, each = jnp.ones(len(self.labels)), self.statistics_of(items, slice(None))
        sizes, statistics = shards.total(
            [jax.ops.segment_sum(values, self.labels, self.capacity) for values in (ones, each)]
        )
        return self._replace(sizes=sizes, statistics=statistics)

    def relabelled(self, labels: Array, items: Items) -> "State":
        """With these labels. Counts add exactly, so only those of the items that moved are read."""
        if items.are_counts:
            return self._tallied(labels, items)
        return self._replace(labels=labels).recounted(items)

    def _tallied(self, labels: Array, items: Items) -> "State":
        movers, count = choices.compacted(labels != self.labels, TALLY_BLOCK)
        slots = jnp.arange(self.capacity)[:, None]

        def tally(number: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            index = lax.dynamic_slice_in_dim(movers, number * TALLY_BLOCK, TALLY_BLOCK)
            change = (labels[index] == slots) * 1.0 - (self.labels[index] == slots)
            change *= index < len(labels)
            return sums[0] + change.sum(1), sums[1] + change @ self.statistics_of(items, index)

        nothing = jnp.zeros_like(self.sizes), jnp.zeros_like(self.statistics)
        sizes, statistics = shards.total(lax.fori_loop(0, -(-count // TALLY_BLOCK), tally, nothing))
        return self._replace(
            labels=labels, sizes=self.sizes + sizes, statistics=self.statistics + statistics
        )
