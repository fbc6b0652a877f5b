"""The table of cases."""

import random
from typing import Any, NamedTuple

SIZES = ("small", "usual", "large")
WAYS = {"python": "Python", "numpyro": "NumPyro's `MCMC`", "command": "command line"}
EXTRAS = ("million", "studies", "priors-by-size")  # features that run only when named


class Case(NamedTuple):
    feature: str
    module: str
    name: str  # one of SIZES, or the name of a row of its own
    ways: tuple[str, ...]
    shape: dict[str, Any]


def table(seed: int) -> list[Case]:
    """Shapes vary with the seed, but a large case is always ten times the usual one."""
    rng, cases = random.Random(seed), []

    def near(number: int) -> int:
        return round(number * rng.uniform(0.85, 1.15))

    def add(feature: str, module: str, name: str, more_ways: str = "", **shape: Any) -> None:
        cases.append(Case(feature, module, name, ("python", *more_ways.split()), shape))

    def sized(feature: str, module: str, small: int, usual: int, ways: str = "", **shape: Any):
        """A tuple holds a value for each size. Further ways run at the usual size."""
        items = near(small), (usual := near(usual)), 10 * usual
        for at, size in enumerate(SIZES):
            own = {key: v[at] if isinstance(v, tuple) else v for key, v in shape.items()}
            add(feature, module, size, ways if size == "usual" else "", items=items[at], **own)

    add("start", "start", "start-up", "command")

    add("timecourse", "timecourse", "Notch", "numpyro command", sweeps=4500, peer_sweeps=6500)
    sweeps = {"sweeps": (1200, 300, 100), "peer_sweeps": (1200, 100, 12)}
    sized("timecourse", "timecourse", 100, 600, clusters=near(12), **sweeps)

    add("mixing", "timecourse", "overlapping", sizes=[near(80)] * 8, wander=0.04)
    add("mixing", "timecourse", "giant and tiny", sizes=[near(1500)] + [3] * 20)
    add("mixing", "timecourse", "100 clusters", sizes=[near(8)] * 100, wander=0.15, patience=600)

    add("binary", "binary", "zoo", "numpyro command", sweeps=10_000, peer_sweeps=150_000)
    # Few features leave the count in doubt, so that the small case has effective draws.
    shape = {"width": (near(16), *[near(100)] * 2), "clusters": (4, *[near(10)] * 2)}
    sweeps = {"sweeps": (4000, 400, 100), "peer_sweeps": (60_000, 100, 10)}
    sized("binary", "binary", 200, 5000, "numpyro", **shape, **sweeps)
    add("sweep", "sweep", "one parallel sweep", items=1_000_000, width=100, clusters=32)

    add("markov", "markov", "msnbc323", "command", clusters=4)
    sized("markov", "markov", 500, 5000, states=near(17), clusters=near(8))
    sized("gaussian", "latent", 1000, 10_000, kind="gaussian", width=near(8), clusters=near(7))
    add("classes", "latent", "zoo", kind="binary", clusters=7)
    sized("classes", "latent", 200, 2000, kind="binary", width=near(40), clusters=near(6))

    sized("functions", "functions", 100, 300, model="student_t")
    add("functions", "functions", "logistic regression", items=near(400), model="logistic")

    sized("relabel", "relabel", 100, 1000, draws=near(1000), clusters=near(8), method="stephens")
    sized("ecr", "relabel", 100, 1000, draws=near(1000), clusters=near(8), method="ecr")

    add("nsc", "nsc", "khan", "command")
    sized("nsc", "nsc", 300, 2000, samples=near(150))
    sized("basc", "basc", 300**2, 550**2, "command", volumes=near(200))  # items: pairs

    add("priors", "priors", "zoo")
    sized("priors-by-size", "priors", 100, 1000, width=near(30), clusters=near(5))

    add("million", "binary", "a million rows", items=10**6, width=100, clusters=10, patience=800)
    add("million", "markov", "a million users", items=10**6, states=17, clusters=10)
    add("studies", "functions", "negative binomial", items=near(500), model="negative_binomial")
    add("studies", "nsc", "100 runs of six classifiers", items=10_000, samples=135, runs=100)
    add("studies", "basc", "40 subjects", items=1000**2, volumes=200, subjects=40)
    return cases
