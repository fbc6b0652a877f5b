"""Whole runs of the toy family, which shows that the driver knows no other."""

import jax
import numpy as np
import numpyro.distributions as dist
import pytest

import bayesclust_jax as bc
from bayesclust_jax.mcmc import chain, draws, driver, initial, runner
from bayesclust_jax.runtime import full_precision
from tests.support import exact
from tests.support.errors import assert_enumerated
from tests.support.toy import Toy

MODEL = bc.Mixture(Toy(), bc.DirichletProcess(dist.LogNormal(0.0, 0.8)))


def sample(model=MODEL, values=exact.TOY_VALUES, **options):
    return model.sample(values, progress_bar=False, **options)


def allocations(fit):
    return fit.idata["unaligned"]["allocation"].values


def test_a_default_run_converges_on_the_enumerated_posterior():
    fit = sample()
    assert fit.converged
    assert fit.diagnostics["ess"].min() >= 400
    assert_enumerated(sample(num_samples=4000), exact.toy(heat=1.0))
    assert not jax.config.jax_enable_x64


def test_a_seed_fixes_the_draws_whatever_the_thinning():
    whole = allocations(sample(num_samples=240, seed=1))
    np.testing.assert_array_equal(
        allocations(sample(num_samples=240, thinning=3, seed=1)), whole[:, 2::3]
    )
    assert (allocations(sample(num_samples=240, seed=2)) != whole).any()
    assert (whole[0] != whole[1]).any()


def test_growing_slots_leaves_the_draws_as_they_were(monkeypatch):
    roomy = sample(num_samples=200)
    monkeypatch.setattr(initial, "FIRST_CAPACITY", 4)
    grown = sample(num_samples=200)
    assert grown.idata["posterior"]["num_clusters"].max() > 4
    np.testing.assert_array_equal(allocations(grown), allocations(roomy))
    np.testing.assert_allclose(grown.idata["sample_stats"]["lp"], roomy.idata["sample_stats"]["lp"])


def test_chains_batched_for_a_gpu_give_the_same_draws(monkeypatch):
    threaded = sample(num_samples=50, num_warmup=20)
    monkeypatch.setattr(runner, "_in_threads", runner._vectorized)
    np.testing.assert_array_equal(
        allocations(sample(num_samples=50, num_warmup=20)), allocations(threaded)
    )


def test_chains_start_below_and_above(monkeypatch):
    starts, start = [], chain.start

    def record(*arguments):
        begun = start(*arguments)
        starts.append(int(begun.state.num_clusters))
        return begun

    monkeypatch.setattr(chain, "start", record)
    fit = sample()
    assert starts[:2] == [1, 1]
    assert min(starts[-2:]) > fit.idata["posterior"]["num_clusters"].mean()


def test_a_run_that_ends_short_says_so_first():
    with pytest.warns(bc.ConvergenceWarning, match="max_sweeps"):
        fit = sample(max_sweeps=40)
    assert not fit.converged
    assert repr(fit).startswith("NOT CONVERGED")


def test_a_long_run_thins_itself(monkeypatch):
    monkeypatch.setattr(driver, "MAX_DRAWS", 100)
    with pytest.warns(bc.ConvergenceWarning):
        thinned = allocations(sample(max_sweeps=800))
    np.testing.assert_array_equal(thinned, allocations(sample(num_samples=800))[:, 407::8])


def test_allocations_are_thinned_to_their_budget(monkeypatch):
    whole = sample(num_samples=200)
    monkeypatch.setattr(draws, "ALLOCATION_BYTES", 30 * 4 * 6)
    thinned = sample(num_samples=200)
    assert thinned.idata["posterior"].sizes["draw"] == 200
    assert thinned.idata["unaligned"]["draw"].values.tolist() == list(range(7, 200, 8))
    np.testing.assert_array_equal(allocations(thinned), allocations(whole)[:, 7::8])


def test_too_many_draws_are_refused_at_once():
    with pytest.raises(ValueError, match="Raise thinning"):
        sample(num_samples=10**9)


def test_the_progress_bar_counts_sweeps(capsys):
    MODEL.sample(exact.TOY_VALUES, num_warmup=0, num_samples=70)
    assert "280/280" in capsys.readouterr().err


def test_moves_left_out_are_supplied():
    fit = sample(num_samples=20, moves=[bc.moves.Neal()])
    names = fit.idata["sample_stats"]["move"].values.tolist()
    assert names == ["neal", "random_walk", "shared_walk", "concentration_walk"]


def test_only_unset_steps_adapt_and_only_in_warm_up():
    """The flat prior accepts every reflected step, which must not grow until digits are lost."""
    family = bc.TimeCourse.direct_defaults().replace(start_sd=dist.Uniform(0.0, 1e-3))
    values = np.random.default_rng(0).normal(0, 0.3, (3, 3, 2))
    problem = bc.Mixture(family).prepare(bc.data.timecourse(values, times=[0, 1, 2]))
    keys, moves = np.zeros((1, 2), np.uint32), (bc.moves.ReflectedWalk({"within_sd": 0.05}),)
    with full_precision():
        group = [jax.device_get(chain.start(keys[0], *problem, moves, 2000, 1, {}, 4))]
        list(runner.run(keys, group, problem, 2000, 1, id))
        tuned = group[0].moves[0].steps
        kept = [draw for _, draw in runner.run(keys, group, problem, 1000, 1, id)]
    np.testing.assert_array_equal(group[0].moves[0].steps, tuned)
    steps = dict(zip(problem.model.family.retained_priors, tuned[0], strict=True))
    assert steps["within_sd"] == 0.05
    assert 0.05 < steps["residual_sd"] < 0.4
    start_sd = np.array([draw["start_sd"][0, 0] for draw in kept])
    assert len(set(start_sd)) > 900
    assert start_sd.mean() == pytest.approx(5e-4, abs=4 * 1e-3 / np.sqrt(12 * len(kept)))
