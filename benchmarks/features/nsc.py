"""Shrunken centroids on 30 thresholds and 10 folds, beside `pamr.train` and `pamr.cv`."""

from typing import Any

import numpy as np
import pandas as pd

import bayesclust_jax as bc
from benchmarks.job import Job, best_of, shared

NUM_CLASSES, NUM_FOLDS, NUM_MARKERS = 4, 10, 25
PAMR = """
y <- factor(readLines("y"))
data <- list(x = matrix(readBin("x", "double", file.size("x") / 8), ncol = length(y)), y = y)
folds <- split(seq_along(y), as.integer(readLines("folds")))
job <- function() pamr.cv(pamr.train(data), data, folds = folds)
"""


def simulate(job: Job) -> pd.DataFrame:
    samples, genes = job.shape["samples"], job.shape["items"]
    classes = np.arange(samples) % NUM_CLASSES
    raised = classes[:, None] == np.arange(genes) // NUM_MARKERS
    table = pd.DataFrame(job.rng.normal(0.7 * raised).round(5)).add_prefix("g")
    job.record["title"] = f"{samples} samples x {genes:,} genes"
    return pd.concat([pd.Series(classes, name="class").map("c{}".format), table], axis=1)


def _folds(y: Any) -> np.ndarray:
    """The samples are dealt out class by class."""
    return np.argsort(np.argsort(np.asarray(y), kind="stable")) % NUM_FOLDS


def prepare(job: Job) -> None:
    real = job.name == "khan"
    table = pd.read_csv(shared("data/khan.csv.gz"), index_col=0) if real else simulate(job)
    job.write({"id": [f"s{number}" for number in range(len(table))]} | dict(table))
    job.record["command"] = ["nsc", job.file, "--out", job.out, "--quiet"]

    def pamr() -> dict[str, Any]:
        table.drop(columns="class").to_numpy(float).tofile(job.folder / "x")
        np.savetxt(job.folder / "y", table["class"], "%s")
        np.savetxt(job.folder / "folds", _folds(table["class"]), "%d")
        return job.in_r("pamr", PAMR) | {"work": {"fits": 1}}

    if "runs" not in job.shape:
        job.yardstick("pamr", pamr)


def python(job: Job) -> None:
    from bayesclust_jax.output import nsc as output

    with job.stage("reading"):
        X, y, *_ = bc.data.expression(job.file)
    if "runs" in job.shape:
        with job.stage("fitting"):
            runs, split = job.work(job.shape["runs"]), len(y) // 4
            compared = bc.nsc.compare(X[:split], y[:split], X[split:], y[split:], num_runs=runs)
        with job.stage("plots and saving"):
            output.write_comparison(compared, job.out)
        return
    with job.stage("fitting"):
        default = bc.NearestShrunkenCentroids(cv=_folds(y)).fit(X, y)
    with job.stage("plots and saving"):
        output.write_fit(default, job.out)
    like_pamr = bc.NearestShrunkenCentroids(method="STh", max_refinements=0, cv=_folds(y))
    job.warm(lambda: like_pamr.fit(X, y))
    job.record["work"] = {"fits": 1}
    job.note(
        f"the default, refined search takes {best_of(lambda: default.fit(X, y))[1]['wall']:.2g} s"
    )
