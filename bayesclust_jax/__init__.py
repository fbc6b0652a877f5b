"""Bayesian clustering on JAX and NumPyro."""

from bayesclust_jax import data, relabel
from bayesclust_jax.families import TimeCourse
from bayesclust_jax.fit import Fit, load
from bayesclust_jax.mcmc import moves
from bayesclust_jax.mcmc.kernel import DPAllocation
from bayesclust_jax.mixture import ConvergenceWarning, Mixture
from bayesclust_jax.partitions import DirichletProcess

__all__ = [
    "ConvergenceWarning",
    "DPAllocation",
    "DirichletProcess",
    "Fit",
    "Mixture",
    "TimeCourse",
    "data",
    "load",
    "moves",
    "relabel",
]
