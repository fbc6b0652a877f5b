"""Replicated time courses: the random-effects model of DIRECT (Fu et al. 2013)."""
