"""Runs that are interrupted, killed, resumed and extended."""

import multiprocessing
import os
import shutil
import signal
import time
from pathlib import Path

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
import xarray as xr

import bayesclust_jax as bc
from bayesclust_jax import checkpoint, storage
from bayesclust_jax.mcmc import draws, driver
from bayesclust_jax.mcmc.placement import Placement
from tests.support import killed
from tests.support.killed import OPTIONS, VALUES

MODEL = bc.Mixture(bc.Bernoulli())
SAVED = Path(__file__).parent / "saved"


def sample(model=MODEL, values=VALUES, **options):
    return model.sample(values, **(OPTIONS | options))


def assert_same(fit, other):
    for group in ("posterior", "sample_stats", "unaligned", "clustering"):
        xr.testing.assert_identical(fit.idata[group].dataset, other.idata[group].dataset)
    assert fit._run["num_warmup"] == other._run["num_warmup"]


def interrupt(monkeypatch, owner, name, call):
    """Ctrl-C, as the given call of a method begins."""
    sound, calls = getattr(owner, name), iter(range(1, 10**6))

    def counted(*arguments, **options):
        if next(calls) == call:
            raise KeyboardInterrupt  # a background job ignores the signal itself
        return sound(*arguments, **options)

    monkeypatch.setattr(owner, name, counted)


def test_ctrl_c_returns_the_whole_chunks_so_far_and_they_can_be_extended(monkeypatch):
    interrupt(monkeypatch, draws.Store, "add", 230)
    with pytest.warns(bc.ConvergenceWarning, match="Interrupted"):
        fit = sample(num_samples=400)
    assert fit.interrupted
    assert_same(fit, sample(num_samples=200))
    whole = fit.extend(200, progress_bar=False)
    assert not whole.interrupted
    assert_same(whole, sample(num_samples=400))


def test_ctrl_c_during_the_summaries_loses_nothing(monkeypatch):
    interrupt(monkeypatch, driver.Run, "draws", 2)
    assert_same(sample(num_samples=50), sample(num_samples=50))


@pytest.mark.parametrize("call", [2, 3, 4])
def test_ctrl_c_in_warm_up_raises_and_leaves_a_checkpoint(monkeypatch, tmp_path, call):
    interrupt(monkeypatch, Placement, "advance", call)
    with pytest.raises(KeyboardInterrupt):
        sample(checkpoint=tmp_path)
    assert_same(sample(checkpoint=tmp_path), sample())


def test_a_saved_fit_with_thinned_allocations_is_extended(monkeypatch, tmp_path):
    monkeypatch.setattr(draws, "ALLOCATION_BYTES", 30 * 4 * len(VALUES))
    options = {"thinning": 2, "num_chains": 6, "num_superchains": 2}
    sample(num_samples=151, **options).save(tmp_path / "fit.nc")
    loaded = bc.load(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="Pass the moves="):
        loaded.extend(10)
    longer = loaded.extend(149, moves=OPTIONS["moves"], progress_bar=False)
    assert longer.idata["unaligned"].sizes["draw"] < longer.idata["posterior"].sizes["draw"] == 150
    assert_same(longer, sample(num_samples=300, **options))
    assert loaded.idata["posterior"].sizes["draw"] == 75


def test_a_run_that_ended_short_is_extended_until_it_converges():
    with pytest.warns(bc.ConvergenceWarning, match="NOT CONVERGED"):
        short = sample(max_sweeps=20)
    assert short.extend(progress_bar=False).converged


def test_a_resumed_extension_keeps_only_the_draws_that_it_had_kept(tmp_path):
    fit, options = sample(num_samples=20), {"max_sweeps": 30, "checkpoint": tmp_path}
    with pytest.warns(bc.ConvergenceWarning):
        assert_same(fit.extend(**options), fit.extend(**options))


def test_new_chains_start_from_every_superchain_of_an_earlier_fit(monkeypatch):
    fit, start, seen = sample(num_samples=8, num_chains=32), Placement.start, []
    monkeypatch.setattr(Placement, "start", lambda *a: seen.append(a[-2]) or start(*a))
    sample(num_samples=8, init=fit)
    last = fit.idata["posterior"]["concentration"].values[::8, -1]
    assert [given["concentration"] for given in seen] == last.tolist()


def test_replicas_are_extended():
    options = {"heats": 3, "num_warmup": 30}
    longer = sample(num_samples=20, **options).extend(20, progress_bar=False)
    assert_same(longer, sample(num_samples=40, **options))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"values": 1 - VALUES}, "data"),
        ({"model": MODEL.replace(concentration=dist.Gamma(1.0, 1.0 + 1e-5))}, "priors"),
        ({"model": bc.Mixture(bc.Bernoulli(), bc.FiniteMixture())}, "model"),
        ({"moves": [bc.moves.CollapsedGibbs(visits=2)]}, "moves"),
        ({"init": np.zeros(len(VALUES))}, "start"),
        ({"heats": 2}, "heats"),
        ({"seed": 5}, r"seed \(0 then, 5 now\)"),
        ({"num_chains": 2}, "num_chains"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused_and_kept(tmp_path, change, cause):
    sample(num_samples=10, checkpoint=tmp_path)
    before = (tmp_path / checkpoint.NAME).read_bytes()
    with pytest.raises(ValueError, match=f"differs in its {cause}"):
        sample(num_samples=10, checkpoint=tmp_path, **change)
    assert (tmp_path / checkpoint.NAME).read_bytes() == before


def test_a_checkpoint_knows_that_a_function_was_edited(tmp_path, monkeypatch):
    def model_with(scale):
        def model(value):
            location = numpyro.sample("location", dist.Normal(0.0, 1.0))
            numpyro.sample("value", dist.Normal(location, scale), obs=value)

        return bc.Mixture(bc.NumPyroFamily(model))

    def only_describe(run, *_):
        raise InterruptedError

    described, resumed = [], checkpoint.Checkpoint.resumed
    monkeypatch.setattr(driver.Run, "complete", only_describe)
    monkeypatch.setattr(checkpoint.Checkpoint, "resumed", lambda _, own: described.append(own))
    for scale in (1.0, 1.1):
        with pytest.raises(InterruptedError):
            model_with(scale).sample(np.arange(5.0), checkpoint=tmp_path)
    first = checkpoint.Checkpoint(tmp_path)
    resumed(first, described[0])
    first.write(dict)
    with pytest.raises(ValueError, match="differs in its model function"):
        resumed(checkpoint.Checkpoint(tmp_path), described[1])


def test_a_truncated_checkpoint_is_reported_and_kept(tmp_path):
    sample(num_samples=10, checkpoint=tmp_path)
    os.truncate(tmp_path / checkpoint.NAME, 3000)
    with pytest.raises(ValueError, match=r"checkpoint.nc.*(damaged|cut)"):
        sample(num_samples=10, checkpoint=tmp_path)
    assert (tmp_path / checkpoint.NAME).stat().st_size == 3000


def test_a_full_disk_leaves_the_last_checkpoint_to_resume_from(tmp_path, monkeypatch):
    def full(descriptor):
        if (tmp_path / checkpoint.NAME).exists():
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(storage.os, "fsync", full)
        with pytest.raises(OSError, match="No room"):
            sample(num_samples=10, checkpoint=tmp_path)
    assert_same(sample(num_samples=10, checkpoint=tmp_path), sample(num_samples=10))


@pytest.mark.skipif(os.name == "nt" or jax.default_backend() != "cpu", reason="forks CPU processes")
def test_runs_killed_at_twenty_moments_resume_to_the_same_draws(tmp_path, monkeypatch):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([killed.__name__])
    advance, calls = Placement.advance, []
    monkeypatch.setattr(Placement, "advance", lambda *a: calls.append(1) or advance(*a))
    unbroken, rng, stages, torn = sample(), np.random.default_rng(0), set(), 0
    chunks = len(calls)
    for number in range(20):
        folder, reached = tmp_path / str(number), context.Event()
        # Half of the moments are in warm-up, and every third is inside a write.
        chunk, writing = rng.integers(2, 5 if number % 2 else chunks), number % 3 == 0
        arguments = folder, tmp_path / "compiled", chunk, writing, reached
        (process := context.Process(target=killed.run, args=arguments, daemon=True)).start()
        assert reached.wait(120)
        time.sleep(rng.uniform(0, 0.15))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        torn += any(folder.glob(".*.partial"))
        stages.add(int(storage.read(folder / checkpoint.NAME)["sampler"]["goal"]))
        assert_same(sample(checkpoint=folder), unbroken)
        assert [path.name for path in folder.iterdir()] == [checkpoint.NAME]
    assert torn >= 7 and 0 in stages and len(stages) >= 3


def test_a_fit_and_a_checkpoint_of_format_1_still_go_on(tmp_path):
    """Both hold the same 20 sweeps."""
    fit = bc.load(SAVED / "chains-format-1.nc")
    before = fit.idata["unaligned"]["allocation"]
    longer = fit.extend(10, moves=OPTIONS["moves"], progress_bar=False)
    xr.testing.assert_equal(longer.idata["unaligned"]["allocation"][:, :20], before)
    assert longer.idata["posterior"].sizes["draw"] == 30

    shutil.copytree(SAVED / "checkpoint-format-1", tmp_path / "progress")
    resumed = sample(num_samples=20, num_warmup=10, checkpoint=tmp_path / "progress")
    xr.testing.assert_equal(resumed.idata["unaligned"]["allocation"], before)
