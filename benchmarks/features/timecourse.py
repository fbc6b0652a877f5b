"""Time courses, beside a collapsed split-merge sampler compiled with Numba."""

import shutil
from typing import Any

import numpy as np

import bayesclust_jax as bc
from benchmarks import sampling
from benchmarks.job import Job, baseline, shared

TIMES = np.array([*range(0, 41, 5), *range(50, 121, 10), 150], float)
REPLICATES, REVERSION_RATE, START_SD = 4, 0.02, 0.1
WITHIN_SD, SAMPLING_SD, RESIDUAL_SD = 0.15, 0.15, 0.3
SPLIT_MERGES = 60  # the baseline's default


def simulate(job: Job) -> np.ndarray:
    """Curves that wander as an Ornstein-Uhlenbeck process, with all three kinds of noise."""
    rng, sizes = job.rng, job.shape.get("sizes")
    if sizes is None:
        labels = np.arange(job.shape["items"]) % job.shape["clusters"]
    else:
        labels = np.repeat(np.arange(len(sizes)), sizes)
    curves = [rng.normal(0, START_SD, labels.max() + 1)]
    for kept in np.exp(-REVERSION_RATE * np.diff(TIMES)):
        spread = job.shape.get("wander", 0.1) * np.sqrt((1 - kept**2) / (2 * REVERSION_RATE))
        curves.append(rng.normal(kept * curves[-1], spread))
    means = np.array(curves).T
    values = rng.normal(means[labels] + rng.normal(0, WITHIN_SD, (len(labels), 1)), SAMPLING_SD)
    values = rng.normal(values[..., None], RESIDUAL_SD, (*values.shape, REPLICATES))
    cells = np.ndindex(values.shape[1:])
    columns = {f"T{time + 1}R{copy + 1}": values[:, time, copy] for time, copy in cells}
    job.write({"gene": [f"g{number}" for number in range(len(labels))]} | columns)
    np.save(job.folder / "labels.npy", labels)
    np.save(job.folder / "ideal.npy", _classified(values, means, np.bincount(labels)))
    job.record["title"] = f"{len(labels):,} genes in {len(means)} clusters"
    return values


def _classified(values: np.ndarray, means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each gene's most probable cluster under the true parameters."""
    noise = WITHIN_SD**2 + (SAMPLING_SD**2 + RESIDUAL_SD**2 / REPLICATES) * np.eye(len(TIMES))
    slopes = np.linalg.solve(noise, means.T)
    return np.argmax(values.mean(2) @ slopes - (means.T * slopes).sum(0) / 2 + np.log(sizes), 1)


def _yardstick(job: Job, values: np.ndarray) -> dict[str, Any]:
    from sklearn.metrics import pairwise_distances_chunked

    peer = baseline("timecourse")
    # Its own `sample` would hold genes x genes x times numbers to rank the neighbours.
    chunks = pairwise_distances_chunked(values.mean(2), working_memory=64)
    neighbours = np.vstack([chunk.argsort(1)[:, 1:] for chunk in chunks])
    fixed = peer.item_statistics(values), np.diff(TIMES), REPLICATES, neighbours, 1 / len(values)

    def chain(sweeps: int, seed: int) -> np.ndarray:
        return peer.run_chain(*fixed, 1.0, sweeps, SPLIT_MERGES, seed)

    return sampling.peer_run(job, chain, thinning=1)


def prepare(job: Job) -> None:
    if job.name == "Notch":
        shutil.copy(shared("data/notch.csv"), job.file)
        values = _read(job).to_numpy()
    else:
        values = simulate(job)
    brief = ["--num-warmup", "10", "--num-samples", "20"] * job.quick
    job.record["command"] = [
        "timecourse", job.file, "--times", ",".join(map(str, TIMES)), "--out", job.out,
        "--seed", str(job.seed), "--quiet", *brief,
    ]  # fmt: skip
    if "peer_sweeps" in job.shape:
        job.yardstick("Numba", lambda: _yardstick(job, values))


def _read(job: Job) -> Any:
    return bc.data.timecourse(job.file, times=TIMES)


def _model(job: Job) -> Any:
    """The baseline's model where it runs, and otherwise the default one."""
    from numpyro.distributions import Gamma

    if "peer_sweeps" not in job.shape:
        return bc.Mixture(bc.TimeCourse())
    num_genes = len(job.file.read_bytes().splitlines()) - 1
    partition = bc.DirichletProcess(Gamma(1 / num_genes, 1.0))
    return bc.Mixture(bc.TimeCourse.direct_defaults(), partition)


def python(job: Job) -> None:
    sampling.through_python(job, _model(job), lambda: _read(job))
    if "sizes" in job.shape:
        from sklearn.metrics import adjusted_rand_score

        ideal = adjusted_rand_score(sampling.known_labels(job), np.load(job.folder / "ideal.npy"))
        job.note(f"the true parameters give an ARI of {ideal:.3f}")


def numpyro(job: Job) -> None:
    sampling.through_numpyro(job, bc.DPAllocation(_model(job)), lambda: _read(job))
