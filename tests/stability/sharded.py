"""Run by test_devices.py in processes of their own, since devices are set before JAX starts."""

import sys

import jax
import xarray as xr

import bayesclust_jax as bc
from tests.stability.known import networks

# No number of replicates divides among the devices, and one device has no group replicate.
OPTIONS = {"scales": [3, 5], "resamples": 37, "group_resamples": 3, "progress_bar": False}


def analysis(devices=None):
    return bc.basc([networks(seed, signal=0.5) for seed in range(3)], devices=devices, **OPTIONS)


if __name__ == "__main__":
    path, address, number = sys.argv[1:]
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 2)
    jax.distributed.initialize(
        address,
        num_processes=2,
        process_id=int(number),
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
    assert jax.device_count() == 4
    analysis("all").to_netcdf(path)
    if number == "1":  # its own two devices, while the other process does not take part
        alone = (
            bc.basc(networks(signal=0.5), [3, 5], resamples=37, devices=devices, progress_bar=False)
            for devices in (jax.local_devices(), None)
        )
        xr.testing.assert_identical(*alone)
