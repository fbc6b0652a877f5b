"""Binary tables, beside Nobile and Fearnside's sampler compiled with Numba."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import bayesclust_jax as bc
from benchmarks import sampling
from benchmarks.job import Job, baseline, shared

MAX_COMPONENTS, THINNING = 20, 10


def simulate(job: Job, evenness: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Equal clusters, whose probabilities are Beta(evenness, evenness); and the labels."""
    items, width, clusters = (job.shape[key] for key in ("items", "width", "clusters"))
    labels = np.arange(items) % clusters
    chances = (256 * job.rng.beta(evenness, evenness, (clusters, width))).astype(np.uint8)
    values = job.rng.integers(256, size=(items, width), dtype=np.uint8) < chances[labels]
    job.record["title"] = f"{items:,} x {width} in {clusters} clusters"
    return values.view(np.int8), labels


def write(job: Job, evenness: float = 1.0) -> np.ndarray:
    """The case's table, in its file."""
    if job.name == "zoo":
        table = pd.read_csv(shared("data/zoo.csv"), index_col=0).drop(columns="type")
        table.to_csv(job.file)
        return table.to_numpy(np.int8, copy=True)
    values, labels = simulate(job, evenness)
    job.write({f"f{number}": column for number, column in enumerate(values.T)})
    np.save(job.folder / "labels.npy", labels)
    return values


def peer_chain(values: np.ndarray, labels: np.ndarray, limit: int) -> Callable[[int, int], Any]:
    """The baseline without its set-up, which is a slow loop in Python."""
    peer, values = baseline("binary"), np.ascontiguousarray(values)
    shapes = peer.ejection_shapes(len(values))

    def chain(sweeps: int, seed: int) -> np.ndarray:
        thinning = min(sweeps, THINNING)
        return peer.run_chain(values, labels.copy(), limit, shapes, sweeps, thinning, seed)[0]

    return chain


def _yardstick(job: Job, values: np.ndarray) -> dict[str, Any]:
    labels = sampling.known_labels(job)
    labels = np.zeros(len(values), int) if labels is None else labels
    return sampling.peer_run(job, peer_chain(values, labels, MAX_COMPONENTS), THINNING)


def prepare(job: Job) -> None:
    values = write(job)
    brief = ["--num-warmup", "10", "--num-samples", "20"] * job.quick
    options = ["--out", job.out, "--seed", str(job.seed), "--quiet", *brief]
    job.record["command"] = ["binary", job.file, *options]
    if "peer_sweeps" in job.shape:
        job.yardstick("Numba", lambda: _yardstick(job, values))


def _model() -> Any:
    return bc.Mixture(bc.Bernoulli(), bc.FiniteMixture(max_components=MAX_COMPONENTS))


def python(job: Job) -> None:
    sampling.through_python(job, _model(), lambda: bc.data.binary(job.file))


def numpyro(job: Job) -> None:
    sampling.through_numpyro(job, bc.AllocationSampler(_model()), lambda: bc.data.binary(job.file))
