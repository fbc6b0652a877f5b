"""Work spread over several devices, which under `jax.distributed` may be on several machines."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as Spec

AXIS = "device"
SPLIT, WHOLE = Spec(AXIS), Spec()

# LLVM's higher levels double the time to compile and gain nothing.
CPU_OPTIONS: dict[str, Any] = {"xla_backend_optimization_level": 1}

type Devices = Sequence[Any] | int | str | None


def is_accelerator() -> bool:
    """Whether JAX's default device gains from wide steps and pays for each one."""
    return jax.default_backend() != "cpu"


def compiler_options(mesh: Mesh) -> dict[str, Any]:
    return CPU_OPTIONS if mesh.devices.flat[0].platform == "cpu" else {}


def mesh_of(devices: Devices) -> Mesh | None:
    """From a list of devices, a number of them or "all". None leaves the choice to JAX."""
    if devices is None:
        return None
    present = jax.devices()
    if isinstance(devices, str) and devices == "all":
        devices = present
    elif isinstance(devices, int) and not isinstance(devices, bool):
        devices = present[:devices] if 0 < devices <= len(present) else ()
    listed = list(devices) if isinstance(devices, list | tuple) else []
    if not listed or len({d for d in listed if isinstance(d, jax.Device)}) < len(listed):
        raise ValueError(
            f'devices must be "all", a number from 1 to {len(present)}, or a list of distinct '
            f"devices such as jax.devices(), which is {present}."
        )
    return Mesh(np.array(listed), (AXIS,))


def placed(tree: Any, mesh: Mesh, spec: Spec) -> Any:
    """Arrays that every process holds in full, either `SPLIT` along the first axis or `WHOLE`."""

    def place(leaf: Any) -> jax.Array:
        if isinstance(leaf, jax.Array) and leaf.sharding == NamedSharding(mesh, spec):
            return leaf
        leaf = np.asarray(leaf)
        return jax.make_array_from_callback(leaf.shape, NamedSharding(mesh, spec), leaf.__getitem__)

    return jax.tree.map(place, tree)


def spread(function: Callable[..., Any], mesh: Mesh) -> Callable[..., Any]:
    """`function(rows, *common)`, compiled, with each device given its share of the rows.

    Rows are the first axis of every leaf of the first argument and of the result. Their number is
    filled up to suit the devices. Every process gets the whole result, in NumPy.
    """

    @jax.jit(out_shardings=NamedSharding(mesh, WHOLE), compiler_options=compiler_options(mesh))
    def compiled(rows: Any, common: tuple[Any, ...]) -> Any:
        return jax.shard_map(
            lambda own, whole: function(own, *whole),
            mesh=mesh, in_specs=(SPLIT, WHOLE), out_specs=SPLIT, check_vma=False,
        )(rows, common)  # fmt: skip

    def call(rows: Any, *common: Any) -> Any:
        count = len(jax.tree.leaves(rows)[0])
        filled = np.arange(count + -count % mesh.size) % count
        rows = placed(jax.tree.map(lambda leaf: np.asarray(leaf)[filled], rows), mesh, SPLIT)
        results = jax.device_get(compiled(rows, placed(common, mesh, WHOLE)))
        return jax.tree.map(lambda leaf: leaf[:count], results)

    return call
