"""A run's progress in a folder, from which the same call takes it up again."""

import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bayesclust_jax import storage

NAME = "checkpoint.nc"
INTERVAL = 10.0  # seconds between checkpoints, at least
SHARE = 0.05  # of the time, at most, that goes on writing them


def as_dataset(arrays: Mapping[str, np.ndarray]) -> xr.Dataset:
    return xr.Dataset(
        {
            name: ([f"axis_{axis}_of_{size}" for axis, size in enumerate(values.shape)], values)
            for name, values in arrays.items()
        }
    )


def as_arrays(dataset: xr.Dataset) -> dict[str, np.ndarray]:
    return {str(name): variable.to_numpy() for name, variable in dataset.items()}


class Checkpoint:
    """One file, replaced whole each time, so that a run may be killed at any moment."""

    def __init__(self, folder: storage.PathLike) -> None:
        folder = Path(folder).expanduser()
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(f"checkpoint= must be a folder, and {folder} is a file.")
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self._due = folder / NAME, 0.0
        self._saved = storage.read(self.path) if self.path.exists() else None
        if self._saved is not None and self._saved.attrs.get("kind") != "checkpoint":
            raise ValueError(f"{self.path} is not a checkpoint. Choose another folder.")
        self.described: dict[str, Any] = (
            json.loads(self._saved.attrs["run"]) if self._saved is not None else {}
        )

    def resumed(self, description: dict[str, Any]) -> dict[str, np.ndarray] | None:
        """The saved arrays, if any, provided that they are of the run with this `description`."""
        description, saved = json.loads(json.dumps(description)), self._saved
        for name, now in description.items() if saved is not None else ():
            then: Any = self.described.get(name)
            if not (
                np.isclose(now, then, 1e-9, 0, True) if isinstance(now, float) else now == then
            ):
                shown = f" ({then} then, {now} now)" if isinstance(now, int | None) else ""
                raise ValueError(
                    f"{self.path} is of another run: it differs in its {name}{shown}. Repeat the "
                    "call that made it, or choose another folder."
                )
        for leftover in self.path.parent.glob(".*.partial") if saved is not None else ():
            leftover.unlink()  # of a write that was killed
        self.described, self._saved = description, None
        return None if saved is None else as_arrays(saved["sampler"].to_dataset())

    def write(self, arrays: Callable[[], Mapping[str, np.ndarray]], at_once: bool = False) -> None:
        if (began := time.monotonic()) < self._due and not at_once:
            return
        tree = xr.DataTree.from_dict({"sampler": as_dataset(arrays())})
        tree.attrs = {"kind": "checkpoint", "run": json.dumps(self.described)}
        storage.write(tree, self.path, overwrite=True)
        ended = time.monotonic()
        self._due = ended + max(INTERVAL, (ended - began) / SHARE)
