"""What the samplers' cases share: the default call, a warm run, and effective draws."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np

import bayesclust_jax as bc
from benchmarks.job import Job, Missing, baseline, timed

NUM_CHAINS = 4
LEAST_ESS = 200
MOST_ERRORS = 4  # standard errors between two samplers' mean numbers of clusters
EFFECTIVE = "effective draws"


def lengths(job: Job, key: str = "sweeps") -> dict[str, int]:
    """A tenth of the sweeps, and at most 500, are warm-up."""
    sweeps = job.work(job.shape[key], least=10)
    warmup = min(sweeps // 10, 500)
    # Long runs keep what a default run would. With fewer draws, thinning would cap their ESS.
    thinning = -(-sweeps // 1000) if sweeps >= 1000 else max(1, min(sweeps // 40, 5))
    return {"num_warmup": warmup, "num_samples": sweeps - warmup, "thinning": thinning}


def known_labels(job: Job) -> np.ndarray | None:
    """Simulated data have them, and warm runs start there."""
    file = job.folder / "labels.npy"
    return np.load(file) if file.exists() else None


def mixing(allocations: np.ndarray, sweeps: int) -> dict[str, Any]:
    """The work in (chain, draw, item) labels. Effective draws count only if the chains mixed."""
    work = {"sweeps": NUM_CHAINS * sweeps}
    try:
        judge = baseline("mixing")
    except Missing:
        return {"work": work}
    counts = judge.label_free_traces(allocations)["num_clusters"]
    if not (ess := judge.report(allocations, 1.0)) >= LEAST_ESS:
        return {"work": work, "clusters": counts.mean()}
    error = counts.std() / np.sqrt(ess)
    return {"work": {EFFECTIVE: ess} | work, "clusters": counts.mean(), "error": error}


def peer_run(job: Job, chain: Callable[[int, int], np.ndarray], thinning: int) -> dict[str, Any]:
    """Four calls of `chain(sweeps, seed)`, one after another."""
    plan, seeds = lengths(job, "peer_sweeps"), NUM_CHAINS * job.seed + np.arange(NUM_CHAINS)
    sweeps = plan["num_warmup"] + plan["num_samples"]
    chain(1, 0)
    draws, times = timed(lambda: np.stack([chain(sweeps, int(seed)) for seed in seeds]))
    return times | mixing(draws[:, plan["num_warmup"] // thinning :], sweeps)


def _record_mixing(job: Job, allocations: np.ndarray) -> None:
    plan, ours = lengths(job), job.record
    ours |= mixing(allocations, plan["num_warmup"] + plan["num_samples"])
    for peer in (peer for peer in job.peers if "work" in peer):
        if EFFECTIVE not in peer["work"] or EFFECTIVE not in ours["work"]:
            who = "our" if EFFECTIVE in peer["work"] else "the yardstick's"
            job.note(f"by sweeps, as {who} traces are constant, unmixed or short")
            continue
        job.note(f"ESS {ours['work'][EFFECTIVE]:.0f} against {peer['work'][EFFECTIVE]:.0f}")
        job.note(f"{ours['clusters']:.1f} clusters against {peer['clusters']:.1f}")
        gap = abs(ours["clusters"] - peer["clusters"])
        if gap > MOST_ERRORS * np.hypot(ours["error"], peer["error"]):
            job.note("by sweeps, as the POSTERIORS DIFFER")
            del ours["work"][EFFECTIVE]


@contextmanager
def summaries() -> Iterator[list[float]]:
    """The seconds that each `Mixture.sample` spends on turning its draws into a `Fit`."""
    seconds, build = [], bc.Fit._from_draws

    def timed_build(*arguments: Any, **options: Any) -> Any:
        fit, times = timed(lambda: build(*arguments, **options))
        seconds.append(times["wall"])
        return fit

    with mock.patch.object(bc.Fit, "_from_draws", timed_build):
        yield seconds


def save(job: Job, result: Any) -> None:
    """Every table and plot that the command line writes."""
    with job.stage("plots and saving"):
        from bayesclust_jax.output.results import write_pictures, write_results

        write_results(result, job.out, {})
        write_pictures(result, job.out)
    if (labels := known_labels(job)) is not None:
        from sklearn.metrics import adjusted_rand_score

        job.note(f"ARI {adjusted_rand_score(labels, result.labels):.3f}")


def default_call(job: Job, model: Any, read: Callable[[], Any]) -> Any:
    """The cold run, from the file to all the results. Returns the data."""
    with job.stage("reading"):
        data = read()
    brief = {"num_warmup": 10, "num_samples": 20} if job.quick else {}
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(patience := job.shape.get("patience", job.patience))
    with summaries() as seconds, job.stage("fitting"):
        fit = model.sample(data, seed=job.seed, progress_bar=False, **brief)
    signal.alarm(0)
    if fit.interrupted:
        job.note(f"INTERRUPTED after {patience} s")
    job.record["stages"]["fitting"] -= seconds[-1]
    job.record["stages"]["summaries"] = seconds[-1]
    with job.stage("relabelling"):
        fit.relabel()
    save(job, fit)
    job.note(f"{len(fit.clusters)} clusters found" + ", NOT CONVERGED" * (not fit.converged))
    return data


def warm_fit(job: Job, model: Any, data: Any, **options: Any) -> Any:
    def sample(**changes: Any) -> Any:
        settings = {"num_chains": NUM_CHAINS, "seed": job.seed, "progress_bar": False}
        return model.sample(data, **settings | options | changes)

    sample(num_warmup=5, num_samples=5 * options["thinning"])
    with summaries() as seconds:
        fit = job.warm(sample)
    job.record["summaries"] = min(seconds)
    return fit


def through_python(job: Job, model: Any, read: Callable[[], Any]) -> None:
    data = default_call(job, model, read)
    if "sweeps" in job.shape:
        fit = warm_fit(job, model, data, init=known_labels(job), **lengths(job))
        _record_mixing(job, fit.idata["unaligned"]["allocation"].to_numpy())


def four_chains(chain: Callable[..., Any], seed: int, *arguments: Any) -> Callable[[], Any]:
    """Compile `chain(key, *arguments)`, to run a thread each on a CPU and vectorized elsewhere."""
    import jax

    from bayesclust_jax.machine import in_threads
    from bayesclust_jax.runtime import full_precision

    threaded = jax.default_backend() == "cpu"
    with full_precision():
        keys, arguments = (
            jax.random.split(jax.random.key(seed), NUM_CHAINS),
            jax.device_put(arguments),
        )
        jobs = list(keys) if threaded else [keys]
        function = chain if threaded else jax.vmap(chain, (0, *[None] * len(arguments)))
        compiled = jax.jit(function).lower(jobs[0], *arguments).compile()

    def run() -> Any:
        results = in_threads(lambda key: jax.device_get(compiled(key, *arguments)), jobs)
        return jax.tree.map(lambda *each: np.stack(each), *results) if threaded else results[0]

    return run


def through_numpyro(job: Job, kernel: Any, read: Callable[[], Any]) -> None:
    """One run gives both times: the warm one is the part after compiling."""
    if "sweeps" not in job.shape:
        job.record["absent"] = True
        return
    from numpyro.infer import MCMC

    def chain(key: Any, problem: Any, start: Any) -> Any:
        mcmc = MCMC(kernel, progress_bar=False, **lengths(job))
        mcmc.run(key, problem, init_params=start)
        return mcmc.get_samples()

    with job.stage("reading"):
        problem, labels = kernel.mixture.prepare(read()), known_labels(job)
    with job.stage("fitting"):
        start = None if labels is None else {"labels": labels}
        draws, times = timed(four_chains(chain, job.seed, problem, start))
    with job.stage("plots and saving"):
        np.savez(job.out / "draws.npz", **draws)
    if any(np.isnan(values).all() for values in draws.values()):
        raise RuntimeError("The chains ran out of slots.")
    job.record |= times
    _record_mixing(job, draws["allocation"])
