"""What a process costs before it does anything."""

from importlib import import_module

from benchmarks.job import Job, timed


def prepare(job: Job) -> None:
    job.record |= {"title": "the import, and `bayesclust --help`", "command": ["--help"]}


def python(job: Job) -> None:
    with job.stage("imports"):
        needed = timed(lambda: [import_module("jax"), import_module("numpyro")])[1]
        package, own = timed(lambda: import_module("bayesclust_jax"))
    job.note(f"adds {own['wall']:.3f} s to the {needed['wall']:.2f} s of jax and numpyro")
    job.note(f"the first use of `Mixture` adds {timed(lambda: package.Mixture)[1]['wall']:.2f} s")
