"""Whole runs against posteriors computed elsewhere."""

import json

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy.spatial.distance import squareform

import bayesclust_jax as bc
from bayesclust_jax.summaries import coclustering
from tests.support.errors import assert_partitions


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference" / "timecourse.json").read_text())


@pytest.fixture(scope="module")
def notch(shared, reference):
    return bc.data.timecourse(shared / "data" / "notch.csv", times=reference["notch"]["times"])


def direct_model(case):
    prior = dist.Gamma(case["concentration"]["shape"], case["concentration"]["rate"])
    return bc.Mixture(bc.TimeCourse.direct_defaults(), bc.DirichletProcess(prior))


@pytest.mark.parametrize(
    "moves", [None, [bc.moves.FRBT(2), bc.moves.ReflectedWalk()]], ids=["default", "DIRECT's"]
)
def test_tiny(reference, moves):
    case = reference["tiny"]
    data = bc.data.timecourse(case["y"], times=case["times"])
    fit = direct_model(case).sample(
        data, moves=moves, num_warmup=1000, num_samples=20_000, thinning=4, progress_bar=False
    )
    assert_partitions(fit, case["p_num_clusters"], case["coclustering"], slack=0.0002)


def test_notch(reference, notch):
    case = reference["notch"]
    fit = direct_model(case).sample(notch, num_samples=5000, thinning=5, progress_bar=False)
    assert abs(fit.idata["posterior"]["num_clusters"].mean() - case["mean_num_clusters"]) < 0.2
    found = squareform(fit.coclustering(), checks=False)
    assert np.abs(found - case["coclustering"]).mean() < 0.005


def test_notch_converges_by_default_in_any_units(notch):
    other = (notch * 1000 + 50).assign_coords(time=notch["time"] / 60)
    means, variances = [], []
    for seed, data in enumerate([notch, other]):
        fit = bc.Mixture(bc.TimeCourse()).sample(data, seed=seed, progress_bar=False)
        assert fit.converged
        allocations = fit.idata["unaligned"]["allocation"].values
        halves = [half for chain in allocations for half in np.array_split(chain, 2)]
        shares = [coclustering(half) for half in halves]
        means.append(np.mean(shares, axis=0))
        variances.append(np.var(shares, axis=0, ddof=1) / len(shares))
    # Pairs move together, so their errors hardly average out: allow twice what is expected.
    assert np.abs(means[0] - means[1]).mean() < 2 * np.sqrt(sum(variances) * 2 / np.pi).mean()
