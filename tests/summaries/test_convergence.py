import arviz_stats
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from bayesclust_jax.summaries.convergence import diagnose

pytestmark = pytest.mark.filterwarnings("error")


def judge(trace):
    (diagnosis,) = diagnose({"x": trace})
    assert diagnosis.passed == (diagnosis.reason == "")
    return diagnosis


def autoregressive(shape, correlation=0.0, seed=0):
    return lfilter([1], [1, -correlation], np.random.default_rng(seed).normal(size=shape))


@given(seed=st.integers(0, 2**32), correlation=st.floats(0, 0.95), dtype=st.sampled_from("id"))
def test_statistics_and_verdict_are_those_of_arviz(seed, correlation, dtype):
    trace = autoregressive((4, 501), correlation, seed).astype(dtype)
    rhat, ess, mcse = arviz_stats.rhat(trace), arviz_stats.ess(trace), arviz_stats.mcse(trace)
    diagnosis = judge(trace)
    np.testing.assert_allclose([diagnosis.rhat, diagnosis.ess, diagnosis.mcse], [rhat, ess, mcse])
    assert diagnosis.passed == (rhat <= 1.01 and ess >= 400)


def test_each_trace_gets_its_own_verdict_and_reason():
    mixed = autoregressive((4, 1000))
    shifted = mixed + np.array([[0], [0], [0], [1]])
    short = np.tile(mixed[0, :40], (4, 2))
    good, apart, brief = diagnose({"good": mixed, "apart": shifted, "brief": short})
    assert (good.name, good.passed) == ("good", True)
    assert apart.reason == f"R-hat {apart.rhat:.2f} is above 1.01"
    assert brief.reason == f"effective sample size {int(brief.ess)} is below 400"


def test_an_rhat_just_over_the_limit_is_not_shown_as_the_limit():
    diagnosis = judge(autoregressive((4, 5000)) + np.array([[0], [0], [0], [0.35]]))
    assert 1.01 < diagnosis.rhat < 1.015
    assert float(diagnosis.reason.split()[1]) > 1.01


@pytest.mark.parametrize("value", [0, np.int8(3), -1e9, True])
def test_a_constant_passes(value):
    diagnosis = judge(np.full((4, 50), value))
    assert (diagnosis.passed, diagnosis.ess, diagnosis.mcse) == (True, 200, 0)


@pytest.mark.parametrize("num_chains", [2, 4, 256])
@pytest.mark.parametrize("gap", [1, 1e-6])
def test_chains_at_different_constants_fail(num_chains, gap):
    trace = np.full((num_chains, 100), 3.0)
    trace[0] += gap
    assert judge(trace).reason == "chains are stuck at different values"


@given(value=st.floats(1e-6, 1e9), sign=st.sampled_from([-1, 1]))
def test_rounding_differences_count_as_equal(value, sign):
    trace = np.full((4, 50), sign * value) * (1 + 1e-13 * np.arange(4))[:, None]
    assert judge(trace).passed


def test_small_real_steps_are_not_mistaken_for_rounding():
    assert not judge(-1e9 + np.linspace(0, 0.5, 4000).reshape(4, 1000)).passed


def test_rare_short_excursions_pass_on_their_monte_carlo_error():
    trace = np.full((4, 1000), 3)
    trace[0, 100:120] = 4
    diagnosis = judge(trace)
    assert diagnosis.rhat > 1.01
    assert diagnosis.passed
    assert judge(trace * 10).reason.startswith("Monte Carlo error")


@pytest.mark.parametrize("size", [1, 1e-3])
@pytest.mark.parametrize(("num_chains", "length"), [(4, 90), (4, 190), (128, 400)])
def test_one_long_excursion_fails_whatever_its_size(num_chains, length, size):
    trace = np.full((num_chains, 1000), 3.0)
    trace[0, -length:] += size
    assert not judge(trace).passed


def test_one_chain_is_judged_by_its_halves():
    trace = autoregressive((1, 2001))
    assert judge(trace).passed
    trace[0, 1000:] += 1
    assert judge(trace).reason.startswith("R-hat")
    assert not judge(np.repeat([[2, 3]], 500, axis=1)).passed


def test_many_chains_in_two_modes_fail_however_they_are_ordered():
    trace = autoregressive((64, 200))
    assert judge(trace).passed
    trace[:32] += 3
    assert not judge(trace).passed


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinite")])
def test_a_draw_that_is_not_finite_fails(value, word):
    trace = autoregressive((4, 1000))
    trace[2, 5] = value
    assert word in judge(trace).reason
    assert word in judge(np.full((4, 1000), value)).reason


@pytest.mark.parametrize("shape", [(4, 0), (4, 3), (1, 7), (0, 100)])
def test_too_few_draws_fail_even_if_constant(shape):
    assert judge(np.ones(shape)).reason == "too few draws"


def test_rejects_other_shapes():
    with pytest.raises(ValueError, match=r"x must be a \(chain, draw\) array"):
        judge(np.ones(100))


def _branches(means, seed=0):
    """Eight superchains of 32 short chains that remember their past."""
    noise = np.random.default_rng(seed).normal(size=(256, 132))
    for draw in range(1, 132):
        noise[:, draw] += 0.8 * noise[:, draw - 1]
    return noise[:, 100:] + means


def test_many_short_chains_pass_only_by_nested_rhat():
    traces = {"x": _branches(0)}
    assert not diagnose(traces)[0].passed
    assert diagnose(traces, 8)[0].passed


@pytest.mark.parametrize("means", [np.repeat([2.0, 0], [32, 224])[:, None], np.linspace(0, 2, 32)])
def test_nested_rhat_sees_a_superchain_apart_and_a_common_drift(means):
    assert "R-hat" in diagnose({"x": _branches(means)}, 8)[0].reason


@pytest.mark.parametrize("count", [1, 6, 12])
def test_a_few_branches_that_find_another_mode_fail(count):
    trace = _branches(0)
    trace[np.arange(count) * 21, 14:] += 50
    assert not diagnose({"x": trace}, 8)[0].passed
