"""Whole EM fits of Gaussian mixtures and latent classes, beside scikit-learn and StepMix."""

from typing import Any

import numpy as np

import bayesclust_jax as bc
from benchmarks import sampling
from benchmarks.features import binary
from benchmarks.job import Job, best_of

NUM_STARTS = 10


def write_blobs(job: Job) -> np.ndarray:
    items, width, clusters = (job.shape[key] for key in ("items", "width", "clusters"))
    rng = job.rng
    labels = rng.choice(clusters, items, p=rng.dirichlet(np.full(clusters, 5.0)))
    shapes = rng.normal(size=(clusters, width, width)) / np.sqrt(width) / 2 + np.eye(width)
    noise = np.einsum("ijk,ik->ij", shapes[labels], rng.normal(size=(items, width)))
    values = rng.normal(0, 2, (clusters, width))[labels] + noise
    job.write({f"x{number}": column for number, column in enumerate(values.T)})
    np.save(job.folder / "labels.npy", labels)
    job.record["title"] = f"{items:,} x {width} in {clusters} clusters"
    return values


def prepare(job: Job) -> None:
    gaussian = job.shape["kind"] == "gaussian"
    values = write_blobs(job) if gaussian else binary.write(job, evenness=2.0)

    def yardstick() -> dict[str, Any]:
        options = {"n_init": job.work(NUM_STARTS, 2), "random_state": job.seed}
        if gaussian:
            from sklearn.mixture import GaussianMixture as Peer
        else:
            from stepmix.stepmix import StepMix as Peer

            options |= {"measurement": "binary", "verbose": 0, "progress_bar": 0}
        fit, times = best_of(lambda: Peer(job.shape["clusters"], **options).fit(values))
        return times | {"work": {"fits": 1}, "log_likelihood": fit.score(values) * len(values)}

    job.yardstick("scikit-learn" if gaussian else "StepMix", yardstick)


def python(job: Job) -> None:
    gaussian = job.shape["kind"] == "gaussian"
    family, read = (
        (bc.Gaussian(), bc.data.vectors) if gaussian else (bc.Bernoulli(), bc.data.binary)
    )
    model = bc.Mixture(family, bc.FiniteMixture(job.shape["clusters"]))
    options = {"method": "ml", "num_starts": job.work(NUM_STARTS, 2), "seed": job.seed}
    with job.stage("reading"):
        data = read(job.file)
    with job.stage("fitting"):
        result = model.optimize(data, **options)
    sampling.save(job, result)
    job.warm(lambda: model.optimize(data, **options))
    job.record["work"] = {"fits": 1}
    for peer in (peer for peer in job.peers if "work" in peer):
        job.note(f"log likelihood {result.log_likelihood - peer['log_likelihood']:+.1f}")
