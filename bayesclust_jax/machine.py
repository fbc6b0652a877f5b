"""The cores and memory that this process may use."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import joblib
import psutil

from bayesclust_jax.runtime import full_precision

SMALL_BYTES = 2**26  # not worth the millisecond that asking takes
_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which version 2 leaves unnamed: the limit, and the use that cannot be reclaimed.
_GROUP_FILES = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def num_cores() -> int:
    """Within any affinity mask or container quota."""
    return joblib.cpu_count()


def in_threads[T, R](work: Callable[[T], R], jobs: Iterable[T], most: int | None = None) -> list[R]:
    """`work` on every job, in full precision, with a thread per core or at `most` so many."""

    def precisely(job: T) -> R:
        with full_precision():
            return work(job)

    with ThreadPoolExecutor(min(num_cores(), most or num_cores())) as pool:
        return list(pool.map(precisely, jobs))


def available_bytes() -> int:
    """What can still be allocated, within free memory and any container, job or `ulimit`."""
    return max(0, min([psutil.virtual_memory().available, *_left_in_groups(), *_left_in_ulimits()]))


def require_memory(needed: float, job: str, advice: str) -> None:
    """Refuse a job before it allocates. The advice names the setting to change."""
    if needed > SMALL_BYTES and needed > (available := available_bytes()):
        raise ValueError(
            f"{job} would need about {needed / 1e9:,.1f} GB of memory, but "
            f"{available / 1e9:,.1f} GB is available. {advice}"
        )


def _left_in_ulimits() -> Iterator[int]:
    """These count address space, of which JAX reserves more than it fills."""
    if hasattr(psutil, "RLIMIT_AS"):  # not on macOS or Windows
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken


def _left_in_groups() -> Iterator[int]:
    """Linux control groups nest, and Slurm limits one that is above the process's own."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller not in _GROUP_FILES:
            continue
        limit, uses = _GROUP_FILES[controller]
        for level in (Path(group), *Path(group).parents):
            folder = _GROUPS / controller / level.relative_to("/")
            with suppress(OSError, ValueError):  # hidden from a container, or "max"
                used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - sum(int(used.get(u, 0)) for u in uses)
