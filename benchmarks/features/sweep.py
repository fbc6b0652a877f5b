"""One parallel sweep of one chain, beside the collapsed sweep compiled with Numba."""

from typing import Any

import numpy as np

import bayesclust_jax as bc
from benchmarks.features import binary
from benchmarks.job import Job, timed

NUM_SWEEPS = 10


def _simulate(job: Job) -> tuple[np.ndarray, np.ndarray]:
    job.shape["items"] = job.work(job.shape["items"])
    return binary.simulate(job)


def prepare(job: Job) -> None:
    values, labels = _simulate(job)

    def yardstick() -> dict[str, Any]:
        binary.peer_chain(values[:100], labels[:100], job.shape["clusters"])(1, 0)
        chain = binary.peer_chain(values, labels, job.shape["clusters"])
        return timed(lambda: chain(2, job.seed))[1] | {"work": {"sweeps": 2}}

    job.yardstick("Numba", yardstick)


def python(job: Job) -> None:
    import jax

    from bayesclust_jax.keys import light
    from bayesclust_jax.runtime import full_precision

    model = bc.Mixture(bc.Bernoulli(), bc.FiniteMixture(job.shape["clusters"]))
    kernel, key = bc.AllocationSampler(model, moves=["parallel_gibbs"]), jax.random.key(job.seed)

    @jax.jit
    def sweeps(chain: Any, problem: Any) -> Any:
        def sweep(number: Any, chain: Any) -> Any:
            return chain.sweep(jax.random.fold_in(light(key), number), problem)

        return jax.lax.fori_loop(0, NUM_SWEEPS, sweep, chain)

    with full_precision():
        with job.stage("reading"):
            values, labels = _simulate(job)
            problem = jax.device_put(model.prepare(values))
        with job.stage("fitting"):
            chain = kernel.init(key, 0, {"labels": labels}, (problem,)).chain
            # Without the moves that the kernel adds to change the number of clusters.
            chain = chain._replace(moves=chain.moves[:1], acceptance=chain.acceptance[:1])
            jax.block_until_ready(sweeps(chain, problem))
        job.warm(lambda: jax.block_until_ready(sweeps(chain, problem)))
    job.record["work"] = {"sweeps": NUM_SWEEPS}
    job.note(f"{1000 * job.record['wall'] / NUM_SWEEPS:.3g} ms a sweep")
