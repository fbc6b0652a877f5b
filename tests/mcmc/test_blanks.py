"""Shapes rounded up with blank items."""

import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesclust_jax as bc
from bayesclust_jax.mcmc import blanks
from tests.support.compiling import compilations
from tests.support.errors import assert_same_mean


@given(st.integers(0, 10**9))
def test_rounding_wastes_at_most_an_eighth(count):
    rounded = blanks.rounded_up(count)
    assert count <= rounded <= count * 9 / 8
    assert blanks.rounded_up(rounded) == rounded


def test_similar_data_share_compiled_code_and_blanks_change_nothing(monkeypatch):
    # Few clusters, since more slots would compile again.
    model = bc.Mixture(bc.Bernoulli(), bc.DirichletProcess(dist.Gamma(4.0, 8.0)))
    data = model.simulate(sizes=[40, 35], num_features=6, missing=0.1)
    options = {"num_samples": 3000, "thinning": 3, "progress_bar": False}
    model.sample(data[:73], num_samples=10, progress_bar=False)
    with compilations() as compiled:
        padded = model.sample(data, **options).idata
    assert compiled == []
    assert (padded["unaligned"]["size"].sum("slot") == 75).all()
    assert padded["unaligned"]["allocation"].min() == 0

    monkeypatch.setattr(blanks, "MOST_ROUNDED", 0)
    plain = model.sample(data, seed=1, **options).idata
    for name in ("num_clusters", "entropy", "concentration"):
        assert_same_mean(padded["posterior"][name], plain["posterior"][name])
    assert_same_mean(padded["sample_stats"]["lp"], plain["sample_stats"]["lp"])


@pytest.mark.parametrize("seed", range(3))
def test_repeated_gaps_belong_to_blanks(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(40 + seed, 4, 3))
    values[rng.random(values.shape) < 0.1] = np.nan
    data = bc.data.timecourse(values, times=range(4))
    model = bc.Mixture(bc.TimeCourse())
    plain, rounded = model.prepare(data).items, model._problem(data).items
    real = rounded.latents.item < rounded.count
    assert rounded.count == len(values) < len(rounded.statistics)
    np.testing.assert_array_equal(rounded.latents.item[real], plain.latents.item)
    np.testing.assert_array_equal(rounded.latents.time[real], plain.latents.time)
    np.testing.assert_array_equal(rounded.statistics[: len(values)], plain.statistics)
