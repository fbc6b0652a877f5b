"""Draws of a prior that are asked for, once they are known to fit in memory."""

import numpy as np

from bayesclust_jax.arguments import check_count
from bayesclust_jax.families import Data
from bayesclust_jax.mcmc.state import Model
from bayesclust_jax.partitions import implied
from bayesclust_jax.simulate.mixture import num_statistics, require_parameters
from bayesclust_jax.summaries import predictive

TRIAL_DRAWS = 20  # of the partition, to see how many clusters a draw has


def prior_groups(
    model: Model, data: Data, num_draws: int, num_shown: int, seed: int
) -> predictive.Groups:
    """`prior`, with `num_shown` clusters in each draw, `prior_predictive` and `observed_data`."""
    rng = np.random.default_rng(check_count("seed", seed, least=0))
    num_draws = check_count("num_draws", num_draws)
    trial = min(num_draws, TRIAL_DRAWS), np.random.default_rng(seed)
    sizes, _ = implied.draw_sizes(model.partition, data.sizes["item"], *trial)
    each = np.maximum((sizes > 0).sum(1), num_shown).mean()
    width = num_statistics(model.family, data)
    require_parameters(round(num_draws * each), width, "Lower num_draws.")
    return predictive.of_prior(model, data, num_draws, num_shown, rng)
