"""Clusters written as NumPyro functions, beside NUTS on the mixture with its labels summed out."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import factor, handlers, plate, sample

import bayesclust_jax as bc
from benchmarks import sampling
from benchmarks.job import Job, timed

WEIGHTS = np.array([0.5, 0.3, 0.2])
NUM_WARMUP, NUM_DRAWS = 150, 600


def student_t(y):
    location = sample("location", dist.Normal(0, 10).expand([2]).to_event(1))
    scale = sample("scale", dist.LogNormal(0, 1))
    degrees = sample("degrees", dist.Gamma(2, 0.1))
    sample("y", dist.StudentT(degrees, location, scale), obs=y)


def negative_binomial(y, exposure):
    mean = sample("mean", dist.LogNormal(2, 2).expand([4]).to_event(1))
    shape = sample("shape", dist.LogNormal(2, 1))
    sample("y", dist.NegativeBinomial2(exposure * mean, shape), obs=y)


def logistic(x, y):
    slopes = sample("slopes", dist.Normal(0, 3).expand([3]).to_event(1))
    sample("y", dist.Bernoulli(logits=slopes[0] + x @ slopes[1:]), obs=y)


TRUTH = {
    student_t: {"location": [[0, 0], [6, 1], [1, 7]], "scale": [1, 0.7, 1.3], "degrees": [4, 4, 8]},
    negative_binomial: {
        "mean": [[5, 20, 20, 5], [20, 20, 5, 5], [5, 5, 20, 40]],
        "shape": [8, 8, 4],
    },
    logistic: {"slopes": [[0, 2, 0], [1, -1, 1.5], [-1, -1, -2]]},
}
FUNCTIONS = {function.__name__: function for function in TRUTH}


def simulate(job: Job, function: Any) -> dict[str, np.ndarray]:
    sizes = (job.shape["items"] * WEIGHTS).astype(int)
    count = sizes.sum()
    design = {
        student_t: {"y": np.ones((count, 2))},
        negative_binomial: {"y": np.ones((count, 4)), "exposure": job.rng.lognormal(0, 0.4, count)},
        logistic: {"y": np.ones((count, 20)), "x": job.rng.normal(size=(count, 20, 2))},
    }[function]
    model = bc.Mixture(bc.NumPyroFamily(function))
    data = model.simulate(sizes=sizes, parameters=TRUTH[function], seed=job.seed, **design)
    np.save(job.folder / "labels.npy", data["true_cluster"])
    job.record["title"] = f"{count:,} items, `{function.__name__}`"
    return {name: values.to_numpy() for name, values in data.items()}


def marginalised(function: Any, rows: dict[str, Any]) -> None:
    """The same mixture as NumPyro's users would write it."""
    weights = sample("weight", dist.Dirichlet(jnp.ones(len(WEIGHTS))))
    first = {name: values[0] for name, values in rows.items()}
    with handlers.block():
        sites = handlers.trace(handlers.seed(function, 0)).get_trace(**first)
    with plate("component", len(WEIGHTS)):
        parameters = {name: sample(name, sites[name]["fn"]) for name in TRUTH[function]}

    def score(row: Any, own: Any) -> Any:
        with handlers.block():
            site = handlers.trace(handlers.substitute(function, own)).get_trace(**row)["y"]
        return site["fn"].log_prob(site["value"]).sum()

    scores = jax.vmap(jax.vmap(score, (None, 0)), (0, None))(rows, parameters)
    factor("likelihood", jax.nn.logsumexp(scores + jnp.log(weights), axis=1).sum())


def _work(job: Job, draws: dict[str, np.ndarray]) -> dict[str, float]:
    """The least bulk ESS of any weight or parameter, if all of them mixed."""
    from arviz_stats.base import array_stats

    traces = np.concatenate([v.reshape(*v.shape[:2], -1) for v in draws.values()], axis=2)
    traces = np.moveaxis(traces, 2, 0)
    work = {"sweeps": sampling.NUM_CHAINS * (job.work(NUM_WARMUP, 10) + traces.shape[2])}
    if not max(map(array_stats.rhat, traces)) <= 1.05:
        return work
    return {sampling.EFFECTIVE: float(min(map(array_stats.ess, traces)))} | work


def prepare(job: Job) -> None:
    from numpyro.infer import MCMC, NUTS, init_to_value

    function = FUNCTIONS[job.shape["model"]]
    np.savez(job.folder / "data.npz", **(rows := simulate(job, function)))
    start = {name: np.array(v, float) for name, v in TRUTH[function].items()} | {"weight": WEIGHTS}
    plan = {"num_warmup": job.work(NUM_WARMUP, 10), "num_samples": job.work(NUM_DRAWS, 10)}

    def chain(key: Any, rows: Any) -> Any:
        kernel = NUTS(partial(marginalised, function), init_strategy=init_to_value(values=start))
        mcmc = MCMC(kernel, progress_bar=False, **plan)
        mcmc.run(key, rows)
        return mcmc.get_samples()

    def yardstick() -> dict[str, Any]:
        draws, times = timed(sampling.four_chains(chain, job.seed, rows))
        return times | {"work": _work(job, draws)}

    job.yardstick("NUTS", yardstick)


def python(job: Job) -> None:
    function = FUNCTIONS[job.shape["model"]]
    model = bc.Mixture(bc.NumPyroFamily(function), bc.FiniteMixture(len(WEIGHTS)))
    data = sampling.default_call(
        job, model, lambda: bc.data.variables(dict(np.load(job.folder / "data.npz")))
    )
    sweeps = job.work(NUM_DRAWS, 10)
    plan = {"num_warmup": job.work(NUM_WARMUP, 10), "num_samples": sweeps, "thinning": 1}
    posterior = sampling.warm_fit(job, model, data, **plan).idata["posterior"]
    draws = {name: posterior[name].to_numpy() for name in ("weight", *TRUTH[function])}
    job.record["work"] = work = _work(job, draws)
    for name, done in [("our", work), *(("NUTS's", p["work"]) for p in job.peers if "work" in p)]:
        if sampling.EFFECTIVE not in done:
            job.note(f"by sweeps, as {name} chains did not mix")
