"""Data drawn from a mixture."""

from bayesclust_jax.simulate.mixture import simulate

__all__ = ["simulate"]
