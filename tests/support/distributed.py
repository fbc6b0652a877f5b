"""One of two processes under `jax.distributed`, which saves its fits."""

import sys
from pathlib import Path

import jax
import numpy as np

import bayesclust_jax as bc

if __name__ == "__main__":  # before a model makes JAX choose its devices
    jax.config.update("jax_num_cpu_devices", 2)
    jax.distributed.initialize(
        sys.argv[1], 2, int(sys.argv[3]), coordinator_bind_address=sys.argv[1]
    )

BINARY, COURSES = bc.Mixture(bc.Bernoulli(), bc.FiniteMixture()), bc.Mixture(bc.TimeCourse())
FEW = {"num_samples": 20, "num_warmup": 10, "moves": ["collapsed_gibbs"], "progress_bar": False}
MANY = {"num_samples": 60, "num_warmup": 20, "num_chains": 2, "progress_bar": False}
TRUTH, CUT = np.repeat([0, 1, 2], [20, 15, 10]), 27


def binary():
    rng = np.random.default_rng(0)
    values = 1.0 * (rng.random((45, 24)) < np.where(np.arange(24) % 3 == TRUTH[:, None], 0.9, 0.1))
    values[-1, :3] = np.nan
    return bc.data.binary(values)


def courses():
    values = np.random.default_rng(0).normal(2 * np.eye(3)[TRUTH, :, None], 0.2, (45, 3, 2))
    values[-1, 0], values[-2, 1, 0] = np.nan, np.nan
    return bc.data.timecourse(values, times=[0, 1, 2])


def main(folder, rank):
    own, sharded = slice(CUT, None) if rank else slice(CUT), {"devices": "all", "shard": "items"}
    BINARY.sample(binary(), devices="all", **FEW).save(folder / f"chains{rank}.nc")
    for name, model, data in (("binary", BINARY, binary()), ("courses", COURSES, courses())):
        path = folder / f"{name}{rank}.nc"
        model.sample(data[own], **(MANY | {"num_samples": 50}), **sharded).save(path)
        bc.load(path).extend(10, progress_bar=False, **sharded).save(path, overwrite=True)
    try:
        BINARY.sample(binary()[own, rank:], **sharded)
    except ValueError as error:
        (folder / f"refusal{rank}.txt").write_text(str(error))


if __name__ == "__main__":
    main(Path(sys.argv[2]), int(sys.argv[3]))
