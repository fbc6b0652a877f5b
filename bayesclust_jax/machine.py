"""The cores and memory that this process may use."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import joblib
import psutil

from bayesclust_jax.runtime import full_precision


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
    return psutil.virtual_memory().available


def require_memory(needed: float, job: str, advice: str) -> None:
    """Refuse a job before it allocates. The advice names the setting to change."""
    if needed > (available := available_bytes()):
        raise ValueError(
            f"{job} would need about {needed / 1e9:,.1f} GB of memory, but "
            f"{available / 1e9:,.1f} GB is available. {advice}"
        )
