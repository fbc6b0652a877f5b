"""Checks of the draws that the relabelling methods are given."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayesclust_jax.arguments import check_count
from bayesclust_jax.machine import in_threads, num_cores, require_memory

CACHED_CELLS, THREADED_CELLS = 2**16, 2**22

type Parameters = Any  # a (draw, K, ...) array, or a mapping from names to such arrays


def real_array(name: str, values: Any, axes: str, ndim: int | None = None) -> np.ndarray:
    """`values` as an array with the named axes: exactly `ndim`, or else at least two."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(
            f"{name} must be a {axes} array; pad draws that have fewer clusters with zeros"
        ) from error
    if array.size == 0 or (array.ndim < 2 if ndim is None else array.ndim != ndim):
        raise ValueError(f"{name} must be a non-empty {axes} array, not of shape {array.shape}")
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def check_allocations(
    z: Any, num_components: int | None = None, least: int = 1
) -> tuple[np.ndarray, int]:
    """`z` in the smallest integer type, and K: as given, or at least `least` and what z shows."""
    z = real_array("z", z, "(draw, item)", 2)
    largest, compact = _scanned(z)
    if num_components is None:
        num_components = max(largest + 1, least)
    elif largest >= check_count("num_components", num_components):
        raise ValueError(
            f"z has the label {largest}, but the labels of {num_components} components are 0 to "
            f"{num_components - 1}. Subtract 1 from labels that count from 1."
        )
    check_size((*z.shape, num_components))
    kind = np.min_scalar_type(num_components)
    return (compact if kind == compact.dtype else z.astype(kind)), int(num_components)


def in_shares[R](work: Callable[[slice], R], z: np.ndarray) -> list[R]:
    """`work` on runs of the draws: one for each core, if that pays for the threads."""
    if z.size < THREADED_CELLS:
        return [work(slice(len(z)))]
    length = -(-len(z) // num_cores())
    return in_threads(
        work, [slice(at, min(at + length, len(z))) for at in range(0, len(z), length)]
    )


def _scanned(z: np.ndarray) -> tuple[int, np.ndarray]:
    """The largest label, and the labels as bytes, from one reading of the memory."""
    compact, step = np.empty(z.shape, np.uint8), max(1, CACHED_CELLS // z.shape[1])

    def scan(share: slice) -> int:
        source, target, largest = z[share], compact[share], 0
        for first in range(0, len(source), step):
            largest = max(largest, largest_label("z", source[first : first + step]))
            if largest < 256:
                target[first : first + step] = source[first : first + step]
        return largest

    return max(in_shares(scan, z)), compact


def check_size(shape: tuple[int, ...], extra_bytes: int = 0) -> None:
    """Refuse a (draw, item, K) job whose costs and mean, with `extra_bytes`, would not fit."""
    num_draws, num_items, size = map(int, shape)
    job = f"Relabelling {num_draws:,} draws of {size:,} components"
    job += f" and {num_items:,} items" * (num_items > 0)
    advice = "Number the labels 0, 1, 2, ..., thin the draws, or use fewer items."
    require_memory(24 * size * (num_draws * size + num_items) + extra_bytes, job, advice)
    if size * max(size, num_items) >= 2**31:
        raise ValueError(f"{job} needs a table of more than 2^31 cells. {advice}")


def largest_label(name: str, labels: np.ndarray) -> int:
    largest = labels.max()
    whole = labels.dtype.kind != "f" or (np.isfinite(largest) and (labels == labels.round()).all())
    if not whole or labels.min() < 0:
        raise ValueError(f"{name} must hold labels 0, 1, 2, ..., with no gaps such as -1 or NaN")
    return int(largest)


def check_parameters(parameters: Parameters) -> dict[Any, np.ndarray]:
    """Finite (draw, K, ...) arrays by name; a bare array has the name None."""
    named = parameters if isinstance(parameters, Mapping) else {None: parameters}
    checked = {}
    for key, values in named.items():
        name = "parameters" if key is None else f"parameters[{key!r}]"
        checked[key] = real_array(name, values, "(draw, K, ...)")
        if not np.isfinite(checked[key]).all():
            draw = np.argwhere(~np.isfinite(checked[key]))[0, 0]
            raise ValueError(f"{name} is not finite in draw {draw}")
    if len({values.shape[:2] for values in checked.values()}) != 1:
        shapes = {key: values.shape for key, values in checked.items()}
        raise ValueError(f"parameters must all be (draw, K, ...), but their shapes are {shapes}")
    return checked


def check_draw(name: str, draw: Any, num_draws: int) -> int:
    if check_count(name, draw, -num_draws) >= num_draws:
        raise ValueError(f"{name} is draw {draw}, but there are only {num_draws} draws")
    return int(draw)


def check_stopping(tolerance: float, max_rounds: int) -> None:
    check_count("max_rounds", max_rounds)
    if not tolerance >= 0:
        raise ValueError(f"tolerance must be zero or more, not {tolerance}")


def check_same(what: str, **sizes: Any) -> None:
    if len(set(sizes.values())) > 1:
        found = ", ".join(f"{name} has {size}" for name, size in sizes.items())
        raise ValueError(f"The inputs differ in their {what}: {found}")
