"""Stephens' method and ECR, beside NumPy with SciPy's assignment solver, and label.switching."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

import bayesclust_jax as bc
from benchmarks.job import Job, Missing, best_of

MOST_CELLS_IN_R = 15_000_000  # for Stephens' method, which takes it a second per million
SCRIPTS = {
    "stephens": """
        size <- as.integer(commandArgs(TRUE))
        p <- array(readBin("draws", "double", prod(size)), size)
        job <- function() stephens(p)""",
    "ecr": """
        size <- as.integer(commandArgs(TRUE))
        z <- array(readBin("draws", "double", prod(size[1:2])), size[1:2]) + 1
        job <- function() ecr(z[1, ], z, size[3])""",
}


def simulate(job: Job) -> np.ndarray:
    """Memberships or labels of overlapping Gaussian clusters, shuffled in each draw."""
    draws, items, size = job.work(job.shape["draws"]), job.shape["items"], job.shape["clusters"]
    rng = job.rng
    x = 3.0 * rng.integers(size, size=items) + rng.normal(size=items)
    means = rng.permuted(3.0 * np.arange(size) + rng.normal(0, 0.2, (draws, size)), axis=1)
    job.record["title"] = f"{draws:,} draws x {items:,} items x {size}"

    def draw(mean: np.ndarray) -> np.ndarray:
        shares = np.exp(-((x[:, None] - mean) ** 2) / 2)
        shares /= shares.sum(1, keepdims=True)
        if job.shape["method"] == "stephens":
            return shares
        return (rng.random((items, 1)) > shares.cumsum(1)[:, :-1]).sum(1)

    return np.stack([draw(mean) for mean in means])


def _solve(costs: np.ndarray) -> np.ndarray:
    return np.array([linear_sum_assignment(cost)[1] for cost in costs])


def stephens(p: np.ndarray, size: int) -> np.ndarray:
    p = p.clip(1e-6, 1 - 1e-6)
    p /= p.sum(axis=2, keepdims=True)
    by_label = np.ascontiguousarray(p.swapaxes(1, 2))
    draws, order = np.arange(len(p))[:, None], np.tile(np.arange(size), (len(p), 1))
    while True:
        previous, order = order, _solve(-np.log(by_label[draws, order].mean(axis=0)) @ p)
        if np.array_equal(order, previous):
            return order


def ecr(z: np.ndarray, size: int) -> np.ndarray:
    cells = z + size * z[0] + size**2 * np.arange(len(z))[:, None]
    return _solve(-np.bincount(cells.ravel(), minlength=len(z) * size**2).reshape(-1, size, size))


def prepare(job: Job) -> None:
    draws, method, size = simulate(job), job.shape["method"], job.shape["clusters"]
    np.save(job.folder / "draws.npy", draws)

    def in_numpy() -> dict[str, Any]:
        order, times = best_of(lambda: (ecr if method == "ecr" else stephens)(draws, size))
        return times | {"work": {"calls": 1}, "permutations": order.tolist()}

    def in_r() -> dict[str, Any]:
        if draws.size > MOST_CELLS_IN_R:
            raise Missing("it would take minutes")
        draws.T.astype(float, order="C").tofile(job.folder / "draws")
        times = job.in_r("label.switching", SCRIPTS[method], *draws.shape[:2], size)
        return times | {"work": {"calls": 1}}

    job.yardstick("NumPy + SciPy", in_numpy)
    job.yardstick("label.switching", in_r)


def python(job: Job) -> None:
    relabel, by_labels = bc.relabel, job.shape["method"] == "ecr"

    def run() -> np.ndarray:
        return (relabel.ecr(draws, draws[0]) if by_labels else relabel.stephens(draws)).permutations

    with job.stage("reading"):
        draws = np.load(job.folder / "draws.npy")
    with job.stage("relabelling"):
        order = run()
    with job.stage("plots and saving"):
        np.savetxt(job.out / "permutations.csv", order, "%d", ",")
    job.warm(run)
    for peer in (peer for peer in job.peers if "permutations" in peer):
        job.note(f"{(order == peer['permutations']).all(1).mean():.1%} equal permutations")
