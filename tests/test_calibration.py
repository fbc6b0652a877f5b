"""Simulation-based calibration: among posterior draws, the truth has a uniform rank."""

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats

import bayesclust_jax as bc
from bayesclust_jax.mcmc import driver
from bayesclust_jax.mcmc.placement import Placement
from bayesclust_jax.mcmc.plan import Plan
from bayesclust_jax.runtime import full_precision
from tests.support import dense, exact

TIMES, NUM_ITEMS, NUM_REPLICATES = [0.0, 1.0, 1.5, 4.0], 7, 2
NUM_DATA_SETS, NUM_DRAWS, THINNING = 200, 9, 8
PRIORS = {
    "within_sd": (dist.HalfNormal(0.4), stats.halfnorm(scale=0.4)),
    "sampling_sd": (dist.Uniform(0.0, 0.6), stats.uniform(0, 0.6)),
    "residual_sd": (dist.LogNormal(-1.0, 0.5), stats.lognorm(0.5, scale=np.exp(-1))),
    "start_sd": (dist.Exponential(3.0), stats.expon(scale=1 / 3)),
    "process_sd": (dist.HalfNormal(0.7), stats.halfnorm(scale=0.7)),
    "reversion_rate": (dist.LogNormal(-0.5, 1.0), stats.lognorm(1, scale=np.exp(-0.5))),
}
NORMALS = {"start_mean": (0.2, 0.3), "process_mean": (-0.1, 0.4)}
PRIOR_CURVE = np.array([0.0, 0.5, 0.5, -0.2])
MISSING = np.random.default_rng(0).random((NUM_ITEMS, len(TIMES), NUM_REPLICATES)) < 0.25
MISSING[1], MISSING[0, -1] = True, True
PARTITIONS = exact.all_partitions(NUM_ITEMS)


def model_for(process):
    priors = {name: prior for name, (prior, _) in PRIORS.items()} | {"prior_curve": PRIOR_CURVE}
    priors |= {name: dist.Normal(*pair) for name, pair in NORMALS.items()}
    family = bc.TimeCourse(
        process, **{name: priors[name] for name in bc.TimeCourse(process).priors}
    )
    return bc.Mixture(family, bc.DirichletProcess(dist.Gamma(2.0, 2.0)))


def simulate(rng, process):
    """With none of the package's code, so that a fault cannot cancel itself."""
    concentration = rng.gamma(2, 1 / 2)
    log_prior = exact.chinese_restaurant(PARTITIONS, np.array([concentration]))[:, 0]
    labels = PARTITIONS[exact.pick(rng, log_prior, None)]
    truth = {name: law.rvs(NUM_ITEMS, rng) for name, (_, law) in PRIORS.items()}
    prior = dense.curve_prior(process, TIMES, truth | NORMALS | {"prior_curve": PRIOR_CURVE})
    truth["mean_curve"] = np.array(list(map(rng.multivariate_normal, *prior)))
    means = np.repeat(truth["mean_curve"], NUM_REPLICATES, axis=1)[labels]
    covariances = dense.item_covariance(len(TIMES), NUM_REPLICATES, truth)[labels]
    values = np.array(list(map(rng.multivariate_normal, means, covariances)))
    return values.reshape(MISSING.shape), labels, truth | {"concentration": concentration}


def quantities(values, labels, draw, names):
    own = {name: draw[name][labels] for name in (*names, "mean_curve")}
    covariances = dense.item_covariance(len(TIMES), NUM_REPLICATES, own)
    means = np.repeat(own["mean_curve"], NUM_REPLICATES, axis=1)
    return [
        sum(map(dense.log_normal, values.reshape(means.shape), means, covariances)),
        draw["concentration"],
        len(set(labels)),
        np.sum(labels == labels[0]),
        np.sum(labels == labels[1]),
        labels[2] == labels[3],
        *own["mean_curve"][0, [0, -1]],
        *(own[name][0] for name in names),
    ]


def smallest_p_value(model, process, missing):
    rng, ranks = np.random.default_rng(0), []
    for seed in range(NUM_DATA_SETS):
        values, labels, truth = simulate(rng, process)
        values[MISSING & missing] = np.nan
        problem = model.prepare(bc.data.timecourse(values, times=TIMES))
        with full_precision():
            plan = Plan(1, 1, 30, NUM_DRAWS * THINNING, THINNING, seed=seed)
            run = driver.Run(Placement(problem), plan).complete()
        names = list(problem.model.family.retained_priors)
        draws = [{name: v[0, n] for name, v in run.values.items()} for n in range(NUM_DRAWS)]
        found = [
            quantities(values, z, d, names) for z, d in zip(run.allocations[0], draws, strict=True)
        ]
        differences = np.subtract(found, quantities(values, labels, truth, names))
        ranks.append((differences < 0).sum(0) + rng.integers((differences == 0).sum(0) + 1))
    counts = (np.array(ranks) == np.arange(NUM_DRAWS + 1)[:, None, None]).sum(1)
    # The second test has more power against a plain bias.
    shift = (np.mean(ranks, 0) - NUM_DRAWS / 2) / stats.sem(ranks)
    return min(stats.chisquare(counts).pvalue.min(), 2 * stats.norm.sf(np.abs(shift).max()))


# Two tests of some fourteen quantities in each of eight cases.
THRESHOLD = 0.02 / (2 * 14 * 8)


@pytest.mark.parametrize("missing", [False, True], ids=["complete", "missing"])
@pytest.mark.parametrize("process", ["ou", "brownian", "drift", "independent"])
def test_ranks_are_uniform(process, missing):
    model = model_for(process)
    assert smallest_p_value(model, process, missing) > THRESHOLD
    if process == "ou" and not missing:
        wrong = model.replace(within_sd=dist.HalfNormal(0.15))
        assert smallest_p_value(wrong, process, missing) < THRESHOLD
