"""Under a 4 GB cap, every entry point refuses an oversized job and says what to change.

The jobs run one after another in a single process, which is this file run as a script.
"""

import json
import re
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import sparse
from sklearn.model_selection import LeavePOut

import bayesclust_jax as bc

CAP = 4 * 10**9
HUGE = 10**10
SAVED = Path(__file__).parent / "saved"
TIMES = [0, 1, 2]

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces a memory ulimit")


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def answers(num_items=20, num_features=4):
    return bc.data.binary((noise(num_items, num_features) > 0).astype(np.int8))


def genes(num_samples=20, num_genes=5, num_classes=2):
    return noise(num_samples, num_genes), np.arange(num_samples) % num_classes


def many_levels():
    return bc.data.categorical(np.arange(100_000)[:, None], levels=list(range(100_000)))


def visits(num_items, num_states):
    return bc.data.sequences([[0, 1]] * num_items, states=list(range(num_states)))


def growth(num_items):
    table = pd.DataFrame({"id": np.arange(num_items), "time": np.arange(num_items), "value": 1.0})
    return bc.data.curves(table, id="id", time="time", value="value")


def long_courses():
    values = np.broadcast_to(noise(1, 5000, 4), (3500, 5000, 4))
    return bc.data.timecourse(values, times=np.arange(5000))


def joined():
    courses = noise(2000, 3, 2)
    courses[0, 0, 0] = np.nan
    return bc.data.join(a=visits(2000, 1000), b=bc.data.timecourse(courses, times=TIMES))


def finite(family, count=2):
    return bc.Mixture(family, bc.FiniteMixture(count))


def simulate(family, num_items=10, **design):
    return finite(family).simulate(num_items, **design)


def sample(family, data, **options):
    return bc.Mixture(family).sample(data, progress_bar=False, **options)


def centroids(**options):
    return bc.NearestShrunkenCentroids(**options)


@cache
def saved_fit():
    return bc.load(SAVED / "model-format-1.nc")


ENDLESS = {"initial": [1, 0], "transition": [[0.5, 0.5, 0]] * 2}

# By job: what its refusal must advise, and the job.
JOBS = {
    "simulate: items": ("num_items", lambda: simulate(bc.Bernoulli(), HUGE, num_features=1)),
    "simulate: sizes": (
        "sizes",
        lambda: finite(bc.Bernoulli()).simulate(sizes=[HUGE, 1], num_features=1),
    ),
    "simulate: answers": ("num_features", lambda: simulate(bc.Bernoulli(), num_features=HUGE)),
    "simulate: counts": (
        "num_features",
        lambda: simulate(bc.NegativeBinomial(), num_features=HUGE),
    ),
    "simulate: levels": (
        "num_levels",
        lambda: simulate(bc.Categorical(), num_features=1, num_levels=HUGE),
    ),
    "simulate: vectors": (
        "num_vectors",
        lambda: simulate(bc.Gaussian(), num_features=2, num_vectors=HUGE),
    ),
    "simulate: covariances": ("diagonal", lambda: simulate(bc.Gaussian(), num_features=50_000)),
    "simulate: points": (
        "num_points",
        lambda: simulate(bc.Curves(1), times=TIMES, num_points=HUGE),
    ),
    "simulate: times": (
        "fewer times",
        lambda: simulate(bc.TimeCourse(), 10**6, times=np.arange(5000)),
    ),
    "simulate: states": ("Lower states", lambda: simulate(bc.MarkovChain(), states=HUGE)),
    "simulate: length": ("length", lambda: simulate(bc.MarkovChain(), states=2, length=HUGE)),
    "simulate: sessions": (
        "num_sessions",
        lambda: simulate(bc.MarkovChain(), states=2, num_sessions=HUGE),
    ),
    "simulate: no end": (
        "end state",
        lambda: simulate(bc.MarkovChain(end_state=True), 100_000, states=2, parameters=ENDLESS),
    ),
    "simulate: clusters": (
        "fewer clusters",
        lambda: finite(bc.MarkovChain()).simulate(sizes=[1] * 1000, states=1000),
    ),
    "50,000 states": ("min_count=", lambda: sample(bc.MarkovChain(), visits(2, 50_000))),
    "100,000 levels": ("Merge rare levels", lambda: sample(bc.Categorical(), many_levels())),
    "3,000 variables": ("diagonal", lambda: finite(bc.Gaussian()).optimize(noise(500, 3000))),
    "50,000 variables": ("diagonal", lambda: sample(bc.Gaussian(), noise(3, 50_000))),
    "5,000 times": ("fewer items or times", lambda: sample(bc.TimeCourse(), long_courses())),
    "20,000 knots": ("fewer knots", lambda: sample(bc.Curves(knots=20_000), growth(30_000))),
    "300 knots": ("fewer knots", lambda: sample(bc.Curves(knots=300), growth(10_000))),
    "a product": (
        "min_count=",
        lambda: sample(bc.Product(a=bc.MarkovChain(), b=bc.TimeCourse()), joined()),
    ),
    "sample: draws": ("num_samples", lambda: sample(bc.Bernoulli(), answers(), num_samples=HUGE)),
    "sample: chains": ("num_chains", lambda: sample(bc.Bernoulli(), answers(), num_chains=HUGE)),
    "sample: wide": ("num_samples", lambda: sample(bc.Gaussian(), noise(50, 700))),
    "sample: states": ("min_count=", lambda: sample(bc.MarkovChain(), visits(20, 1000))),
    "optimize": ("num_components", lambda: finite(bc.Bernoulli(), 4000).optimize(answers(10**5))),
    "select": (
        "num_components",
        lambda: finite(bc.Bernoulli()).select(answers(10**5), range(1, 200)),
    ),
    "sample_prior": ("num_draws", lambda: finite(bc.Bernoulli()).sample_prior(answers(), HUGE)),
    "sample_prior: data": (
        "num_draws",
        lambda: finite(bc.Bernoulli()).sample_prior(answers(100_000, 10), 10_000),
    ),
    "sample_prior: states": (
        "num_draws",
        lambda: finite(bc.MarkovChain()).sample_prior(visits(5, 1000)),
    ),
    "plot_priors": ("fewer", lambda: finite(bc.MarkovChain()).plot_priors(visits(5, 2000))),
    "add_prior": ("num_draws", lambda: saved_fit().add_prior(HUGE)),
    "sensitivity: chains": (
        "num_chains",
        lambda: bc.Mixture(bc.Bernoulli()).sensitivity(
            answers(), concentration=[2.0], num_chains=HUGE, progress_bar=False
        ),
    ),
    "sensitivity: grid": (
        "List fewer",
        lambda: bc.Mixture(bc.Bernoulli()).sensitivity(answers(), concentration=range(1, HUGE)),
    ),
    "centroids: classes": ("y holds classes", lambda: centroids().fit(*genes(60_000, 5, 20_000))),
    "centroids: sparse": (
        "fewer genes",
        lambda: centroids().fit(sparse.csr_array((50_000, 60_000)), np.arange(50_000) % 2),
    ),
    "centroids: grid": ("num_thresholds", lambda: centroids(num_thresholds=HUGE).fit(*genes())),
    "centroids: folds": ("cv", lambda: centroids(cv=50_000).fit(*genes(100_000))),
    "centroids: splitter": ("cv", lambda: centroids(cv=LeavePOut(10)).fit(*genes(100))),
    "centroids: predict": (
        "fewer samples",
        lambda: centroids(threshold=1).fit(*genes(300, 2, 100)).predict(noise(10**6, 2)),
    ),
    "path": ("thresholds", lambda: bc.nsc.path(centroids(), *genes(1000), np.zeros(10**6))),
    "cross_validate": (
        "thresholds",
        lambda: bc.nsc.cross_validate(centroids(), *genes(1000), np.zeros(10**6)),
    ),
    "nested_cross_validate": (
        "cv",
        lambda: bc.nsc.nested_cross_validate(centroids(), *genes(100_000), cv=50_000),
    ),
    "heterogeneity": ("y holds classes", lambda: bc.nsc.heterogeneity(*genes(60_000, 5, 20_000))),
    "compare": ("num_runs", lambda: bc.nsc.compare(*genes(), *genes(), num_runs=HUGE)),
    "nsc.simulate": ("num_genes", lambda: bc.nsc.simulate(num_genes=HUGE)),
    "networks": ("num_regions", lambda: bc.stability.simulate_networks(10**5, 10**5)),
    "correlation": ("fewer regions", lambda: bc.stability.correlation(noise(5, 60_000))),
    "basc": ("fewer scales", lambda: bc.basc(noise(20, 30_000), scales=[2, 3])),
    "ecr": ("thin the draws", lambda: bc.relabel.ecr([[0, 10**5]] * 2, [0, 1])),
    "stephens": (
        "thin the draws",
        lambda: bc.relabel.stephens(np.broadcast_to(0.1, (10**4, 10**4, 10))),
    ),
    "binary": ("fewer rows", lambda: bc.data.binary(sparse.csr_array((10**5, 10**5)))),
    "counts": ("fewer rows", lambda: bc.data.counts(sparse.csr_array((10**5, 10**5)))),
    "vectors": ("fewer rows", lambda: bc.data.vectors(sparse.csr_array((10**5, 10**5)))),
}


@pytest.fixture(scope="module")
def outcomes():
    """By job, what it raised. A job that kills the process leaves the later ones out."""
    done = subprocess.run([sys.executable, __file__], capture_output=True, text=True, timeout=1800)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    return {name: raised for name, raised, _ in lines}, done.stderr[-2000:]


@pytest.mark.parametrize("name", JOBS)
def test_an_oversized_job_is_refused(outcomes, name):
    raised, last_words = outcomes
    assert name in raised, last_words
    assert re.match(rf"ValueError: .*(GB|limit|at most).*{JOBS[name][0]}", raised[name]), raised[
        name
    ]


def run_capped(names):
    process = psutil.Process()
    # Every thread's stack counts, so the room that is left should not depend on the cores.
    process.cpu_affinity(process.cpu_affinity()[:2])
    process.rlimit(psutil.RLIMIT_DATA, (CAP, CAP))
    for name in names:
        start, raised = time.process_time(), "nothing"
        try:
            JOBS[name][1]()
        except Exception as error:
            raised = f"{type(error).__name__}: {error}"
        print(json.dumps([name, raised, round(time.process_time() - start, 2)]), flush=True)


if __name__ == "__main__":
    run_capped(sys.argv[1:] or JOBS)
