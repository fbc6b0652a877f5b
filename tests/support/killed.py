"""A run that keeps checkpoints, in a process that is about to be killed."""

import itertools
import os
import time

import jax
import numpy as np

import bayesclust_jax as bc
from bayesclust_jax import checkpoint
from bayesclust_jax.mcmc.placement import Placement

# Forked processes inherit these imports. A model here would start JAX, whose threads forks lack.
Mixture, Bernoulli = bc.Mixture, bc.Bernoulli
VALUES = np.random.default_rng(0).random((12, 4)) < np.repeat([0.15, 0.85], 6)[:, None]
OPTIONS = {"moves": ["collapsed_gibbs"], "num_chains": 4, "progress_bar": False}


def run(folder, cache, chunk, writing, reached):
    """Say when `chunk` has begun or, if `writing`, stop halfway through the next file."""
    jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    checkpoint.INTERVAL, checkpoint.SHARE = 0, np.inf
    advance, numbers = Placement.advance, itertools.count(1)

    def tear(descriptor):
        os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
        reached.set()
        time.sleep(600)

    def counted(*arguments):
        if next(numbers) == chunk:
            if writing:
                os.fsync = tear
            else:
                reached.set()
        return advance(*arguments)

    Placement.advance = counted
    Mixture(Bernoulli()).sample(VALUES, checkpoint=folder, **OPTIONS)
    time.sleep(600)
