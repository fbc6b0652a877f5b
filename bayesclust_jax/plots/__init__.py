"""Figures of results. They compute no statistics, and import matplotlib only when called.

`simulation` takes data. The rest take a fit's tables, and are reached through `Fit.plot_*`.
"""

from bayesclust_jax.plots.curves import clusters, simulation
from bayesclust_jax.plots.memberships import coclustering, membership_pca
from bayesclust_jax.plots.posteriors import num_clusters, standard_deviations

__all__ = [
    "clusters",
    "coclustering",
    "membership_pca",
    "num_clusters",
    "simulation",
    "standard_deviations",
]
