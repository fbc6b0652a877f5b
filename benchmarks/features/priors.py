"""A refit under other priors, beside the same refit when it has to compile."""

import bayesclust_jax as bc
from benchmarks import sampling
from benchmarks.features import binary
from benchmarks.job import Job, timed

NUM_SWEEPS = 250


def prepare(job: Job) -> None:
    binary.write(job)


def python(job: Job) -> None:
    from numpyro.distributions import Beta, Gamma

    model = bc.Mixture(bc.Bernoulli())
    options = {"num_samples": job.work(NUM_SWEEPS, 20), "seed": job.seed, "progress_bar": False}
    with job.stage("reading"):
        data = bc.data.binary(job.file)
    with job.stage("fitting"):
        fit, first = timed(lambda: model.sample(data, **options))
    sampling.save(job, fit)
    job.record["peers"].append(first | {"name": "the first fit", "work": {"fits": 1}})

    changed = [
        model.replace(concentration=Gamma(shape, rate), probability=Beta(evenness, 1.0))
        for shape, rate, evenness in job.rng.uniform([1, 1, 0.5], [3, 4, 2], (2, 3))
    ]
    job.compilations.clear()
    job.record |= timed(lambda: [each.sample(data, **options) for each in changed])[1]
    job.record |= {"work": {"fits": 2}}
    job.note(f"two refits made {len(job.compilations)} compilations")
