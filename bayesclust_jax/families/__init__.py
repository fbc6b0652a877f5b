"""Families say what one cluster generates. They know no sampler."""

from bayesclust_jax.families.base import Cluster, Family, Items
from bayesclust_jax.families.timecourse.family import TimeCourse

FAMILIES: dict[str, type[Family]] = {"TimeCourse": TimeCourse}
"""The families that a saved fit may name."""

__all__ = ["FAMILIES", "Cluster", "Family", "Items", "TimeCourse"]
