"""EM steps of a Markov mixture, beside two SciPy sparse products and a softmax."""

from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import bayesclust_jax as bc
from benchmarks import sampling
from benchmarks.job import Job, best_of, shared

LENGTH = 20
MOST_USERS_WARM = 200_000
COLUMNS = {"id": "user", "state": "page", "order": "position"}


def simulate(job: Job) -> dict[str, np.ndarray]:
    """A log with a row per event."""
    users, states, clusters = (job.shape[key] for key in ("items", "states", "clusters"))
    rng = job.rng
    steps = rng.dirichlet(np.full(states, 0.7), (clusters, states)).cumsum(-1)[..., :-1]
    kinds = rng.choice(clusters, users, p=rng.dirichlet(np.full(clusters, 5.0)))
    pages = [rng.integers(states, size=users)]
    for _ in range(LENGTH - 1):
        pages.append((rng.random((users, 1)) > steps[kinds, pages[-1]]).sum(1))
    np.save(job.folder / "labels.npy", kinds)
    job.record["title"] = f"{users:,} users, {states} states, K = {clusters}"
    user, position = np.divmod(np.arange(users * LENGTH), LENGTH)
    return {"user": user, "position": position, "page": np.array(pages).T.ravel()}


def _yardstick(job: Job, log: pd.DataFrame) -> dict[str, Any]:
    from scipy import sparse, special

    users, (pages, states) = pd.factorize(log["user"])[0], pd.factorize(log["page"])
    first = np.append(True, users[1:] != users[:-1])
    cells = np.where(first, len(states), np.roll(pages, 1)) * len(states) + pages
    places = users.astype(np.int32), cells.astype(np.int32)
    matrix = sparse.csr_array((np.ones(len(log)), places))
    weights = np.log(job.rng.uniform(size=(matrix.shape[1], job.shape["clusters"])))
    num_steps = 1 + 1_000_000 // matrix.nnz

    def run(transposed: Any) -> None:
        for _ in range(num_steps):
            transposed @ special.softmax(matrix @ weights, axis=1)

    times = [best_of(partial(run, form))[1] for form in (matrix.T, sparse.csr_array(matrix.T))]
    return min(times, key=lambda each: each["wall"]) | {"work": {"steps": num_steps}}


def prepare(job: Job) -> None:
    real = job.name == "msnbc323"
    log = pd.read_csv(shared("data/msnbc323.csv.gz")) if real else pd.DataFrame(simulate(job))
    job.write(dict(log))
    options = [word for name, column in COLUMNS.items() for word in (f"--{name}", column)]
    job.record["command"] = [
        "sequences", job.file, *options, "--num-components", str(job.shape["clusters"]),
        "--out", job.out, "--seed", str(job.seed), "--quiet",
    ]  # fmt: skip
    job.yardstick("scipy.sparse", lambda: _yardstick(job, log))


def python(job: Job) -> None:
    from bayesclust_jax.em import optimizer

    model = bc.Mixture(bc.MarkovChain(), bc.FiniteMixture(job.shape["clusters"]))
    fit = partial(model.optimize, method="ml", seed=job.seed, num_starts=2 if job.quick else None)
    with job.stage("reading"):
        data = bc.data.sequences(job.file, **COLUMNS)
    with job.stage("fitting"):
        result = fit(data)
    sampling.save(job, result)
    if (num_users := data.sizes["item"]) <= MOST_USERS_WARM:
        # By default large data are searched on a sample, whose steps would flatter us.
        with mock.patch.object(optimizer, "SAMPLE_SIZE", num_users):
            result = job.warm(lambda: fit(data))
        job.record["work"] = {"steps": result.num_steps}
