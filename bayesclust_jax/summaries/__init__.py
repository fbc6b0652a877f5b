"""Summaries of sampled partitions that do not depend on how the clusters are labelled."""

from bayesclust_jax.summaries.coclustering import coclustering
from bayesclust_jax.summaries.point_partition import point_partition

__all__ = ["coclustering", "point_partition"]
