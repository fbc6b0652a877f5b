"""Series with known networks, as in NIAK's tutorial."""

import numpy as np
import xarray as xr

from bayesclust_jax.arguments import as_number, check_count
from bayesclust_jax.data.region_series import series
from bayesclust_jax.machine import require_memory
from bayesclust_jax.stability.checks import MIN_OBSERVATIONS, check_scale


def simulate_networks(
    num_observations: int = 100,
    num_regions: int = 300,
    num_clusters: int = 3,
    *,
    signal: float = 0.3,
    seed: int = 0,
) -> xr.DataArray:
    """Standard normal noise, plus `signal` times one standard normal series for each cluster.

    Clusters are runs of regions, as equal in size as can be; the coordinate `truth` has them.
    """
    check_count("num_observations", num_observations, MIN_OBSERVATIONS)
    check_scale("num_clusters", num_clusters, check_count("num_regions", num_regions, 2), least=1)
    advice = "Lower num_observations or num_regions."
    require_memory(24 * num_observations * num_regions, "This simulation", advice)
    rng = np.random.default_rng(check_count("seed", seed, least=0))
    truth = np.arange(num_regions) * num_clusters // num_regions
    noise = rng.standard_normal((num_observations, num_regions))
    shared = rng.standard_normal((num_observations, num_clusters))[:, truth]
    values = noise + as_number("signal", signal, "a number") * shared
    return series(values).assign_coords(truth=("region", truth))
