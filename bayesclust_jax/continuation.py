"""The group `sampler` of a fit: where its chains stopped, so that they can go on."""

import numpy as np
import xarray as xr

from bayesclust_jax.checkpoint import as_arrays, as_dataset
from bayesclust_jax.mcmc.progress import Arrays
from bayesclust_jax.summaries import stored

GROUP = "sampler"


def add(idata: xr.DataTree, arrays: Arrays) -> None:
    """Leaving out the bulk, which the group `unaligned` has."""
    unaligned, arrays = idata["unaligned"].to_dataset(), dict(arrays)
    del arrays["allocation"]
    for name in stored.names(unaligned, "parameters"):
        arrays[f"draw.{name}"] = np.delete(arrays[f"draw.{name}"], unaligned["draw"].values, axis=1)
    idata[GROUP] = as_dataset({name: values for name, values in arrays.items() if values.size})


def arrays_of(idata: xr.DataTree) -> Arrays:
    """What `add` was given, but for the parameters of empty slots."""
    arrays, unaligned = as_arrays(idata[GROUP].to_dataset()), idata["unaligned"].to_dataset()
    arrays["allocation"], shown = unaligned["allocation"].to_numpy(), unaligned["draw"].values
    order = np.argsort(np.append(shown, np.delete(np.arange(len(arrays["sweep"])), shown)))
    for name in stored.names(unaligned, "parameters"):
        values = unaligned[name].to_numpy()
        others = arrays.get(f"draw.{name}", values[:, :0])
        arrays[f"draw.{name}"] = np.concatenate([values, others], axis=1)[:, order]
    return arrays
