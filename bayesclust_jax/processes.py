"""What processes tell each other when each has its own items, under `jax.distributed`.

Every process must make the same calls in the same order.
"""

import io
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import xarray as xr
from jax.experimental import multihost_utils
from jax.sharding import Mesh

from bayesclust_jax.data import ragged
from bayesclust_jax.runtime import full_precision

PRIOR_ITEMS = 100_000  # of all processes, to which default priors are scaled


class Processes:
    """Those that share out the items: the processes of a `mesh`, or this one alone."""

    def __init__(self, mesh: Mesh | None = None) -> None:
        several = mesh is not None and mesh.is_multi_process
        self.count: int = jax.process_count() if several else 1
        self.index: int = jax.process_index() if several else 0
        if mesh is not None and several:
            owners = [device.process_index for device in mesh.devices.flat]
            if owners != np.arange(self.count).repeat(mesh.size // self.count).tolist():
                raise ValueError(
                    'List equally many devices of every process, in order, as devices="all" does.'
                )

    def each(self, values: np.ndarray) -> list[np.ndarray]:
        """Every process's array. Their lengths may differ."""
        if self.count == 1:
            return [values]
        with full_precision():
            lengths = multihost_utils.process_allgather(np.array(len(values)))
            room = np.zeros((max(lengths.max(), 1), *values.shape[1:]), values.dtype)
            room[: len(values)] = values
            gathered = multihost_utils.process_allgather(room)
        return [part[:length] for part, length in zip(gathered, lengths, strict=True)]

    def joined(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate(self.each(values))

    def require_same(self, text: str, complaint: str) -> None:
        if len({part.tobytes() for part in self.each(np.frombuffer(text.encode(), np.uint8))}) > 1:
            raise ValueError(f"The processes' items {complaint}.")

    def pooled(self, data: Any, chosen: np.ndarray) -> Any:
        """The `chosen` items of every process, as one data set, without names or other columns."""
        table = isinstance(data, xr.DataArray)
        some = _unnamed(data.isel(item=chosen))
        content = (some.to_dataset(name="value") if table else some).to_netcdf(engine="h5netcdf")
        parts = [
            xr.load_dataset(io.BytesIO(part.tobytes()), engine="h5netcdf")
            for part in self.each(np.frombuffer(content, np.uint8))
        ]
        return self.concatenated([part["value"] if table else part for part in parts])

    def sample(self, data: Any, also: np.ndarray) -> Any:
        """Items spread evenly over those of all processes, one of each length, and these `also`."""
        if "num_rows" in getattr(data, "data_vars", ()):
            also = np.union1d(also, np.unique(data["num_rows"], return_index=True)[1])
        count = data.sizes["item"]
        step = -(-self.joined(np.array([count])).sum() // PRIOR_ITEMS)
        return self.pooled(data, np.union1d(np.arange(0, count, step), also))

    @staticmethod
    def concatenated(parts: Sequence[Any]) -> Any:
        parts = [_unnamed(part) for part in parts]
        alike: dict[str, Any] = {"coords": "minimal", "compat": "equals", "join": "exact"}
        try:
            if isinstance(parts[0], xr.DataArray):
                whole = xr.concat(parts, "item", **alike)
            else:
                items, rows = (
                    xr.concat([p.drop_dims(other) for p in parts], dim, "minimal", **alike)
                    for dim, other in (("item", "row"), ("row", "item"))
                )
                counts = items["num_rows"]
                whole = items.assign(rows.data_vars).assign(first_row=counts.cumsum() - counts)
        except ValueError as error:
            raise ValueError(
                "Every process must read the same features, times, levels or states, in the same "
                f"order: {error}"
            ) from error
        return whole.assign_coords(item=ragged.numbered(whole.sizes["item"]))


def _unnamed(data: Any) -> Any:
    if isinstance(data, xr.Dataset):
        if "row" not in data.dims:
            raise ValueError('Counts and joined data must be in one process. Use shard="chains".')
        data = ragged.packed(data)
    return data.drop_vars([name for name, coord in data.coords.items() if "item" in coord.dims])
