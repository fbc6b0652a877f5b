"""What a move reads and changes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bayesclust_jax.families import Cluster, Family, Items
from bayesclust_jax.partitions import Partition
from bayesclust_jax.priors import Values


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

    labels: Array  # (item,) the slot of each item
    item_statistics: Array  # (item, statistic), which carry the latents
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

    def recounted(self) -> "State":
        """With sizes and statistics summed afresh from the labels."""
        ones = jnp.ones(len(self.labels))
        return self._replace(
            sizes=jax.ops.segment_sum(ones, self.labels, self.capacity),
            statistics=jax.ops.segment_sum(self.item_statistics, self.labels, self.capacity),
        )
