"""Stable clusters at ten scales, beside a NumPy loop over fastcluster."""

import math
from functools import partial
from typing import Any

import numpy as np

import bayesclust_jax as bc
from benchmarks.job import Job, best_of

SCALES = [3, 5, 7, 10, 15, 20, 30, 50, 70, 100]
NUM_NETWORKS, NUM_REPLICATES = 10, 100


def fastcluster_loop(series: np.ndarray, replicates: int) -> np.ndarray:
    """Only the stability counts, with no consensus, maps or contrast."""
    import fastcluster
    from scipy.cluster.hierarchy import fcluster
    from scipy.spatial.distance import squareform

    rng, (length, regions) = np.random.default_rng(0), series.shape
    counts = np.zeros((len(SCALES), regions, regions), np.uint8)
    for _ in range(replicates):
        block = rng.choice([2, 3]) * int(np.ceil(np.sqrt(length)))
        starts = rng.integers(length, size=(-(-length // block), 1))
        sample = series[(starts + np.arange(block)).ravel()[:length] % length]
        sample -= sample.mean(axis=0)
        sample /= np.linalg.norm(sample, axis=0)
        distances = np.sqrt(np.maximum(1 - squareform(sample.T @ sample, checks=False), 0))
        tree = fastcluster.linkage(distances, "ward", preserve_input=False)
        for total, scale in zip(counts, SCALES, strict=True):
            labels = fcluster(tree, scale, "maxclust").astype(np.int16)
            total += labels[:, None] == labels
    return counts


def _files(job: Job) -> list[Any]:
    count = job.work(job.shape.get("subjects", 1), least=2)
    return [job.folder / f"subject{number}.csv" for number in range(count)]


def prepare(job: Job) -> None:
    regions, volumes = math.isqrt(job.shape["items"]), job.shape["volumes"]
    for file in _files(job):
        networks = job.rng.normal(0, 0.5, (volumes, NUM_NETWORKS))
        series = job.rng.normal(networks[:, np.arange(regions) % NUM_NETWORKS])
        job.write({f"r{number}": column for number, column in enumerate(series.T)}, file)
    job.record["title"] = f"{regions:,} regions x {volumes} volumes"
    job.record["command"] = [
        "basc", *_files(job), "--scales", ",".join(map(str, SCALES)), "--out", job.out,
        "--resamples", str(job.work(NUM_REPLICATES)), "--seed", str(job.seed), "--quiet",
    ]  # fmt: skip

    def yardstick() -> dict[str, Any]:
        count = job.work(min(NUM_REPLICATES, max(10, 10_000_000 // regions**2)))
        fastcluster_loop(series, 1)
        return best_of(lambda: fastcluster_loop(series, count))[1] | {"work": {"replicates": count}}

    if "subjects" not in job.shape:
        job.yardstick("fastcluster", yardstick)


def python(job: Job) -> None:
    from bayesclust_jax.output.stability import write_results

    count, group = job.work(NUM_REPLICATES), "subjects" in job.shape
    run = partial(bc.basc, scales=SCALES, resamples=count, seed=job.seed, progress_bar=False)
    with job.stage("reading"):
        series = _files(job) if group else bc.data.series(_files(job)[0])
    with job.stage("fitting"):
        result = run(series, msteps=group)
    with job.stage("plots and saving"):
        write_results(result, job.out, None, grown=False)
    if not group:
        job.warm(lambda: run(series))
        job.record["work"] = {"replicates": count}
