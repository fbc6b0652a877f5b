"""Undo label switching in the draws of a mixture model."""

from bayesclust_jax.relabel.stephens import Relabelling, stephens

__all__ = ["Relabelling", "stephens"]
