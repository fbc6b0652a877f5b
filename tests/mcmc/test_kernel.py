"""`DPAllocation` under NumPyro's own driver."""

import subprocess
import sys
from pathlib import Path

import arviz as az
import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC

import bayesclust_jax as bc
from tests.support import exact
from tests.support.compiling import compilations
from tests.support.errors import assert_enumerated
from tests.support.toy import Toy

MODEL = bc.Mixture(Toy(), bc.DirichletProcess(dist.LogNormal(0.0, 0.8)))
QUICK = [bc.moves.CollapsedGibbs(1)]


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64(True):
        yield


def run(kernel=None, data=exact.TOY_VALUES, init_params=None, **options):
    options = {"num_warmup": 10, "num_samples": 12, "progress_bar": False} | options
    mcmc = MCMC(kernel or bc.DPAllocation(MODEL, moves=QUICK), **options)
    mcmc.run(jax.random.key(0), data, init_params=init_params)
    return mcmc


def test_vectorized_chains_find_the_enumerated_posterior():
    kernel = bc.DPAllocation(MODEL)
    mcmc = run(kernel, num_warmup=100, num_samples=2000, num_chains=4, chain_method="vectorized")
    fit = bc.Fit.from_mcmc(mcmc)
    assert fit.converged
    assert_enumerated(fit, exact.toy(heat=1.0))
    scales = az.from_numpyro(mcmc)["posterior"]["scale"]
    np.testing.assert_array_equal(scales, fit.idata["posterior"]["scale"])


def test_chain_methods_give_the_same_draws():
    """In a new process, since devices can be added only before JAX starts."""
    script = """
import jax, numpy as np, numpyro
jax.config.update("jax_num_cpu_devices", 2)
numpyro.enable_x64()
from tests.mcmc.test_kernel import run
first, *others = (
    run(num_chains=2, chain_method=method).get_samples(group_by_chain=True)
    for method in ("sequential", "vectorized", "parallel")
)
assert (first["allocation"][0] != first["allocation"][1]).any()
for other in others:
    np.testing.assert_array_equal(other["allocation"], first["allocation"])
    np.testing.assert_allclose(other["scale"], first["scale"])
"""
    command = [sys.executable, "-W", "error:There are not enough devices", "-c", script]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2])


def test_thinning_and_resuming_continue_the_same_chain():
    whole = run(num_samples=24).get_samples()["scale"]
    mcmc = run(thinning=3)
    np.testing.assert_allclose(mcmc.get_samples()["scale"], whole[2:12:3])
    mcmc.post_warmup_state = mcmc.last_state
    mcmc.run(mcmc.last_state.rng_key, exact.TOY_VALUES)
    np.testing.assert_allclose(mcmc.get_samples()["scale"], whole[14::3])


def test_time_courses_run_with_a_progress_bar(monkeypatch, capsys):
    for name in "CI", "PYTEST_XDIST_WORKER":  # either turns NumPyro's bar off
        monkeypatch.delenv(name, raising=False)
    values = np.random.default_rng(0).normal(
        np.outer(np.repeat([-3, 3], 4), [0, 0, 1, 1, -1, -1]), 0.3, (8, 6)
    )
    values[0, 0] = np.nan
    data = bc.data.timecourse(values, times=[0, 1, 2])
    mcmc = run(
        bc.DPAllocation(bc.Mixture(bc.TimeCourse())),
        data,
        num_warmup=200,
        num_samples=200,
        progress_bar=True,
    )
    assert bc.Fit.from_mcmc(mcmc).labels.tolist() == [0] * 4 + [1] * 4
    assert "clusters" in capsys.readouterr().err


def test_new_priors_compile_nothing_under_an_outer_jit():
    @jax.jit
    def mean_concentration(problem):
        return run(data=problem, num_samples=200).get_samples()["concentration"].mean()

    low = mean_concentration(MODEL.prepare(exact.TOY_VALUES))
    with compilations() as compiled:
        other = MODEL.replace(concentration=dist.LogNormal(4, 0.1))
        high = mean_concentration(other.prepare(exact.TOY_VALUES))
    assert compiled == []
    assert float(low) < 5 < 45 < float(high)


def test_a_fit_reports_the_priors_that_were_prepared():
    problem = MODEL.replace(concentration=3).prepare(exact.TOY_VALUES)
    mcmc = run(data=problem, jit_model_args=True)
    assert bc.Fit.from_mcmc(mcmc, exact.TOY_VALUES).priors["concentration"] == "3"
    with pytest.raises(ValueError, match=r"from_mcmc\(mcmc, data\)"):
        bc.Fit.from_mcmc(mcmc)


def test_initial_values_are_used():
    kernel = bc.DPAllocation(MODEL, init={"labels": list("bbaacc"), "location": [1, 2, 3]})
    state = kernel.init(jax.random.key(0), 0, {"scale": 0.25}, (exact.TOY_VALUES,), {})
    assert state.z["allocation"].tolist() == [1, 1, 0, 0, 2, 2]
    assert state.z["location"][:3].tolist() == [1, 2, 3]
    assert state.z["scale"] == 0.25


def test_running_out_of_slots_is_a_failure():
    mcmc = run(bc.DPAllocation(MODEL.replace(concentration=1000), moves=QUICK, capacity=2))
    assert mcmc.get_extra_fields()["stats.overflow"][-1]
    assert np.isnan(mcmc.get_samples()["entropy"][-1])
    with pytest.raises(RuntimeError, match="more than capacity=2"):
        bc.Fit.from_mcmc(mcmc)


def test_float32_is_refused():
    with jax.enable_x64(False), pytest.raises(RuntimeError, match=r"numpyro\.enable_x64"):
        run()
