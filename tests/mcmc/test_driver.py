"""Whole runs of the toy family, which shows that the driver knows no other."""

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats

import bayesclust_jax as bc
from bayesclust_jax import devices, machine
from bayesclust_jax.mcmc import chain, draws, driver, initial, memory, placement, plan, runner
from bayesclust_jax.mcmc.placement import Placement
from bayesclust_jax.mcmc.replicas import Replicas, check_ladder
from bayesclust_jax.mcmc.state import State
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


@pytest.mark.parametrize("replicas", [1, 3])
def test_packing_moves_whole_clusters_to_the_first_slots(replicas):
    labels, sizes = np.array([5, 2, -1, 5, 7], np.int32), np.array([0, 0, 1, 0, 0, 2, 0, 1.0])
    slots = np.arange(8.0)
    state = State(labels, None, sizes, np.c_[slots, -slots], {"mean": slots}, {}, {}, np.False_)
    one = chain.Chain(state, (), np.zeros(0), np.int64(0), np.int64(0))
    walker = one if replicas == 1 else Replicas.of(one, check_ladder(replicas, 1))
    packed = walker.packed(4).cold.state
    assert walker.most_occupied == 3
    assert packed.labels.tolist() == [1, 0, -1, 1, 2] and packed.sizes.tolist() == [1, 2, 1, 0]
    assert packed.retained["mean"][:3].tolist() == (-packed.statistics[:3, 1]).tolist() == [2, 5, 7]


def test_slots_that_only_warm_up_needed_are_dropped(monkeypatch):
    monkeypatch.setattr(initial, "FIRST_CAPACITY", 4)
    model, widths = bc.Mixture(Toy(), bc.DirichletProcess(1e-9)), []
    with full_precision():
        run = driver.Run(Placement(model.prepare(exact.TOY_VALUES)), plan.Plan(num_samples=10))
        run.complete(after_chunk=lambda: widths.append(run.progress.capacity))
    assert max(widths) > widths[-1] == 4


def test_chains_batched_for_a_gpu_give_the_same_draws(monkeypatch):
    options = {"num_samples": 50, "num_warmup": 20, "num_chains": 6, "moves": ["collapsed_gibbs"]}
    threaded, widths, batched = sample(**options), [], runner.batched
    monkeypatch.setattr(devices, "is_accelerator", lambda: True)
    monkeypatch.setattr(placement, "BUSY_ITEMS", 4 * len(exact.TOY_VALUES))
    monkeypatch.setattr(runner, "batched", lambda *a: widths.append(a[1]) or batched(*a))
    np.testing.assert_array_equal(allocations(sample(**options)), allocations(threaded))
    assert set(widths) == {4}


def test_hundreds_of_short_chains_find_the_enumerated_posterior(monkeypatch, default_chains):
    monkeypatch.setattr(devices, "is_accelerator", lambda: True)
    monkeypatch.setattr(Placement, "default_chains", default_chains)
    fit = sample()
    assert fit.converged
    assert allocations(fit).shape[0] == 256 and allocations(fit).shape[1] <= 32
    exactly = exact.toy(heat=1.0)
    shares = np.bincount(exactly.partitions.max(1) + 1, exactly.probabilities)
    # Branches of one superchain are alike at first, so the error is taken from the superchains.
    counts = fit.idata["posterior"]["num_clusters"].values.reshape(8, -1).mean(1)
    assert abs(counts.mean() - shares @ np.arange(len(shares))) < 5 * stats.sem(counts)


@pytest.mark.parametrize(("cores", "count"), [(1, 4), (7, 4), (16, 16), (192, 32)])
def test_the_default_has_a_chain_for_each_core(monkeypatch, default_chains, cores, count):
    monkeypatch.setattr(machine, "num_cores", lambda: cores)
    monkeypatch.setattr(Placement, "default_chains", default_chains)
    fit = sample(num_samples=8)
    assert (len(allocations(fit)), fit._run["num_superchains"]) == (count, 4)
    assert len(np.unique(fit.idata["sample_stats"]["lp"][:, 0])) == count


def test_batches_are_sized_to_the_memory(monkeypatch):
    monkeypatch.setattr(devices, "is_accelerator", lambda: True)
    with full_precision():
        place = Placement(MODEL.prepare(exact.TOY_VALUES))
    each = memory.chain_bytes(place.problem, 7)
    monkeypatch.setattr(machine, "SMALL_BYTES", 0)
    for room, width in ((1000, 256), (20, 8), (1, 1)):
        monkeypatch.setattr(machine, "available_bytes", lambda room=room: room * each)
        place.reserve(256, 1, 7)
        assert place._width == width
    with pytest.raises(ValueError, match="Lower heats"):
        place.reserve(256, 8, 7)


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


@pytest.mark.parametrize("shape", [1e-4, 1e-8])
def test_a_concentration_whose_median_rounds_to_zero_can_start(shape):
    problem = MODEL.replace(concentration=dist.Gamma(shape, 1.0)).prepare(exact.TOY_VALUES)
    with full_precision():
        begun = driver.Run(Placement(problem), plan.Plan(), ["collapsed_gibbs"]).begin(0, 1)
    assert not begun.overflow and begun.state.hyper["concentration"] > 0


def test_a_run_that_ends_short_says_so_first():
    with pytest.warns(bc.ConvergenceWarning, match="max_sweeps"):
        fit = sample(max_sweeps=40)
    assert not fit.converged
    assert repr(fit).startswith("NOT CONVERGED")


def test_a_long_run_thins_itself(monkeypatch):
    monkeypatch.setattr(plan, "MOST_DRAWS", 100)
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


def test_a_saved_fit_of_a_users_family_opens_and_asks_for_it(tmp_path):
    (fit := sample(num_samples=20)).save(tmp_path / "fit.nc")
    assert bc.load(tmp_path / "fit.nc").labels.equals(fit.labels)
    with pytest.raises(ValueError, match="family=Toy"):
        bc.load(tmp_path / "fit.nc").predict([0.0])
    assert bc.load(tmp_path / "fit.nc", family=Toy()).predict([0.0]).equals(fit.predict([0.0]))


def test_moves_left_out_are_supplied():
    fit = sample(num_samples=20, moves=[bc.moves.Neal()])
    names = fit.idata["sample_stats"]["move"].values.tolist()
    assert names == ["neal", "random_walk", "shared_walk", "concentration_walk"]


def test_only_unset_steps_adapt_and_only_in_warm_up():
    """The flat prior accepts every reflected step, which must not grow until digits are lost."""
    family = bc.TimeCourse.direct_defaults().replace(start_sd=dist.Uniform(0.0, 1e-3))
    values = np.random.default_rng(0).normal(0, 0.3, (3, 3, 2))
    problem = bc.Mixture(family).prepare(bc.data.timecourse(values, times=[0, 1, 2]))
    moves = [bc.moves.ReflectedWalk({"within_sd": 0.05})]
    with full_precision():
        run = driver.Run(Placement(problem), plan.Plan(1, 1, 2000, 1000), moves)
        run.moves, seen = run.moves[:1], []
        kept = run.complete(after_chunk=lambda: seen.append(run.progress.chains[0])).values
    (tuned,) = [chain.moves[0].steps for chain in seen if chain.sweeps == 2000]
    np.testing.assert_array_equal(seen[-1].moves[0].steps, tuned)
    steps = dict(zip(problem.model.family.retained_priors, tuned[0], strict=True))
    assert steps["within_sd"] == 0.05
    assert 0.05 < steps["residual_sd"] < 0.4
    start_sd = kept["start_sd"][0, :, 0]
    assert len(set(start_sd)) > 900
    assert start_sd.mean() == pytest.approx(5e-4, abs=4 * 1e-3 / np.sqrt(12 * len(start_sd)))
