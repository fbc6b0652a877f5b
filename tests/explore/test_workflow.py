"""One small binary table, and so one compiled sampler, through the whole workflow."""

from pathlib import Path

import arviz as az
import jax
import numpy as np
import numpyro.distributions as dist
import pytest
import xarray as xr

import bayesclust_jax as bc
from bayesclust_jax import machine
from bayesclust_jax.explore import sensitivity
from bayesclust_jax.mcmc import batch, driver
from bayesclust_jax.mcmc.placement import Placement
from bayesclust_jax.mcmc.plan import Plan
from bayesclust_jax.mcmc.warm import last_states
from bayesclust_jax.summaries import checks, predictive
from tests.summaries.handmade import fit_for
from tests.support.compiling import compilations

MODEL = bc.Mixture(bc.Bernoulli(dist.Beta(1.0, 2.0)))
ONE_CLUSTER = MODEL.replace(concentration=dist.Gamma(1.0, 1e30))
GROUPS = {"prior", "prior_predictive", "posterior_predictive"}
QUIET = {"progress_bar": False}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    chances = np.repeat([[0.9] * 3 + [0.1] * 3, [0.1] * 3 + [0.9] * 3], 12, axis=0)
    values = (rng.random(chances.shape) < chances).astype(float)
    values[[0, 5], [1, 2]] = np.nan
    return bc.data.binary(values).assign_coords(item=[f"${n}" for n in range(24)])


@pytest.fixture(scope="module")
def fit(data):
    return MODEL.sample(data, **QUIET)


@pytest.fixture(scope="module")
def lumped(data):
    return ONE_CLUSTER.sample(data, num_samples=250, **QUIET)


def test_a_swapped_value_compiles_nothing_and_nor_do_the_default_groups(data, fit):
    model = MODEL.replace(
        probability=dist.Beta(np.full(6, 0.5), 0.5), concentration=dist.Gamma(2, 4)
    )
    with compilations() as compiled:
        other = model.sample(data, **QUIET)
    assert compiled == [] and other.converged and {*other.idata} > GROUPS


@pytest.mark.parametrize("on_request", [False, True])
def test_the_prior_groups_follow_the_prior(data, fit, on_request):
    fit = bc.Fit(fit.idata.copy(), fit._family)
    if on_request:
        fit.add_prior(400, seed=3)
    prior, exact = fit.idata["prior"], MODEL.prior_num_clusters(24)
    assert {*prior.data_vars} == {*fit.idata["posterior"].data_vars}
    assert prior["probability"].mean() == pytest.approx(1 / 3, abs=0.02)
    assert prior["probability"].var() == pytest.approx(1 / 18, abs=0.006)
    assert prior["num_clusters"].mean() == pytest.approx(exact @ exact.index, abs=0.6)
    drawn = fit.idata["prior_predictive"]["value"]
    assert drawn.mean() == pytest.approx(1 / 3, abs=0.03)
    # Each data set comes from the draw of the prior that has its number.
    alone = prior["num_clusters"].values == 1
    means, chances = drawn.mean("item").values[alone], prior["probability"].values[alone, 0]
    assert np.corrcoef(means.ravel(), chances.ravel())[0, 1] > 0.85


def test_posterior_predictive_data_have_the_moments_of_their_draws(data, fit):
    drawn = fit.idata["posterior_predictive"]["value"]
    draws = fit.idata["unaligned"].to_dataset().sel(draw=drawn["draw"]).fillna(0)
    weights, chances = draws["weight"].values, draws["probability"].values
    exact = np.einsum("cds,cdsi,cdsj->ij", weights, chances, chances) / weights[..., 0].size
    found = np.nanmean(drawn.values[..., None] * drawn.values[..., None, :], (0, 1, 2))
    pairs = np.triu_indices(6, 1)
    np.testing.assert_allclose(found[pairs], exact[pairs], atol=0.035)
    assert (drawn.isnull() == data.isnull()).all()


def test_the_correlations_show_a_missing_cluster(fit, lumped):
    def misfit(idata):
        groups = (idata[name].to_dataset() for name in ("observed_data", "posterior_predictive"))
        check = checks.checks_of(checks.outcomes(*groups)[0])[-1]
        return np.abs(check.observed - check.band[1]).mean()

    assert misfit(lumped.idata) > 1.5 * misfit(fit.idata)
    assert len(fit.plot_predictive().axes) == len(fit.plot_predictive("prior").axes) == 3
    with pytest.raises(ValueError, match="Choose from: posterior, prior"):
        fit.plot_predictive("priors")


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_arviz_compares_models_and_draws_our_groups(data, fit, lumped):
    ones, cells = data.sum("item") - data.fillna(0), data.count("item") - data.notnull()
    chances = (1 + ones) / (3 + cells)
    exact = float(np.log(abs(1 - data - chances)).sum())
    assert az.loo(lumped.idata).elpd == pytest.approx(exact, abs=0.6)
    table = az.compare({"one": lumped.idata, "many": fit.idata})
    assert table.index.tolist() == ["many", "one"] and table["weight"].iloc[0] > 0.8
    assert az.plot_prior_posterior(fit.idata, var_names=["concentration"], backend="none").viz
    assert az.plot_ppc_tstat(fit.idata, t_stat=np.nanstd, backend="none").viz


def test_large_data_get_the_groups_on_request(data, fit, monkeypatch):
    monkeypatch.setattr(predictive, "DEFAULT_CELLS", 100)
    large = MODEL.sample(data, num_samples=20, **QUIET)
    assert not GROUPS & {*large.idata}
    large.add_posterior_predictive(10)
    assert large.idata["posterior_predictive"]["value"].shape == (4, 3, 24, 6)
    monkeypatch.setattr(machine, "SMALL_BYTES", 0)
    monkeypatch.setattr(machine, "available_bytes", lambda: 1000)
    with pytest.raises(ValueError, match="Lower num_draws"):
        large.add_prior()


def test_a_loaded_fit_gives_back_its_model(data, fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bc.load(tmp_path / "fit.nc")
    assert repr(loaded.model) == repr(MODEL) and {*loaded.idata} > GROUPS
    again = loaded.model.sample(loaded.data, **QUIET)
    xr.testing.assert_equal(again.idata["posterior"], fit.idata["posterior"])


def test_files_from_before_and_since_priors_were_stored():
    saved = Path(__file__).parents[1] / "saved"
    assert repr(bc.load(saved / "model-format-1.nc").model) == repr(MODEL)
    old = bc.load(saved / "timecourse-format-1.nc")
    old.add_posterior_predictive(8)
    assert old.idata["posterior_predictive"]["value"].mean() == pytest.approx(
        float(old.data.mean()), abs=0.3
    )
    with pytest.raises(ValueError, match=r"text only.*fit\.model ="):
        old.add_prior()
    with pytest.raises(ValueError, match="concentration was Gamma"):
        old.model = bc.Mixture(bc.TimeCourse(), bc.DirichletProcess(2.0))
    old.model = bc.Mixture(bc.TimeCourse())
    assert old.model.priors["within_sd"] is None


def test_a_products_checks_leave_its_data_alone(tmp_path):
    fit = bc.load(Path(__file__).parents[1] / "saved" / "product-format-1.nc")
    before, figure = fit.data, fit.plot_predictive()
    figure.savefig(tmp_path / "check.png")
    names = set(fit.idata["posterior_predictive"].data_vars)
    assert {axes.get_title("left").split(":")[0] for axes in figure.axes} == names
    assert set(before.data_vars) < set(fit.idata["observed_data"].data_vars) >= names
    fit.save(tmp_path / "fit.nc")
    xr.testing.assert_identical(bc.load(tmp_path / "fit.nc").data, before)


def test_each_chain_starts_where_an_earlier_one_ended(data, fit, monkeypatch):
    def together(labels):
        return labels[:, None] == labels

    def run(placement, keys, group, *arguments):
        raise InterruptedError(group)

    earlier = fit.idata["unaligned"]["allocation"].values[:, -1, ::-1]
    assert MODEL.sample(data[::-1], init=fit, **QUIET).converged
    monkeypatch.setattr(Placement, "advance", run)
    with pytest.raises(InterruptedError) as started:
        MODEL.sample(data[::-1], init=fit, num_chains=5, **QUIET)
    for number, chain in enumerate(started.value.args[0]):
        assert (together(chain.state.labels) == together(earlier[number % 4])).all()
        last = fit.idata["posterior"]["concentration"].values[number % 4, -1]
        assert chain.state.hyper["concentration"] == last


def test_a_start_is_made_to_suit_new_items_and_new_priors():
    fit = fit_for([1, 1, 0, 0, 0, 2])
    data = fit.data.assign_coords(item=["g0", "new", "g2", "g3", "g4", "g5"])
    family = bc.TimeCourse(within_sd=dist.Uniform(1.0, 3.0))
    problem = bc.Mixture(family, bc.FiniteMixture(2)).prepare(data)
    for state in last_states(fit.idata, problem, data.indexes["item"]):
        assert state["labels"].tolist() in ([1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1])
        np.testing.assert_allclose(state["within_sd"], 2, atol=0.2)
        np.testing.assert_allclose(state["residual_sd"], 0.2, atol=0.02)
    with pytest.raises(ValueError, match="fit of other items"):
        last_states(fit.idata, problem, "other " + data.indexes["item"])


def test_a_grid_gives_what_separate_runs_give_and_compiles_nothing(data, fit):
    concentrations = [dist.Gamma(1, 1), dist.Gamma(40.0, 2.0)]
    probabilities = [dist.Beta(1, 2), dist.Beta(0.5, 0.5)]
    with compilations() as compiled:
        result = MODEL.sensitivity(
            data, concentration=concentrations, probability=probabilities, **QUIET
        )
    assert compiled == [] and result.table["converged"].tolist() == [True] * 4
    assert result.table.index[2] == ("Gamma(40, 2)", "Beta(1, 2)")
    alone, row = result.models[2].sample(data, **QUIET), result.table.iloc[2]
    shares = result.p_num_clusters.iloc[2]
    assert shares[shares > 0].to_dict() == alone.p_num_clusters.to_dict()
    change = abs(alone.coclustering() - fit.coclustering()).values[np.triu_indices(24, 1)]
    assert row["mean_change"] == pytest.approx(change.mean(), abs=0.003)
    assert row["largest_change"] == pytest.approx(change.max(), abs=0.02)
    assert row["mean_change"] > 5 * row["noise"] > 0 == result.table["mean_change"].iloc[0]
    assert len(result.plot().axes[0].get_yticklabels()) == 4 and "Gamma(40, 2)" in repr(result)


def test_a_grid_in_several_batches_on_some_items_reports_short_runs(data, fit, monkeypatch):
    monkeypatch.setattr(sensitivity, "MAX_ITEMS", 10)
    monkeypatch.setattr(sensitivity, "_batch_length", lambda *_: 2)
    grid = [dist.Gamma(20.0, 1.0), dist.Gamma(2.0, 1.0)]
    with pytest.warns(bc.ConvergenceWarning, match="3 of 3 runs"):
        result = MODEL.sensitivity(data, concentration=grid, max_sweeps=40, **QUIET)
    assert result.table["mean_change"].argmax() == 1
    assert "NOT CONVERGED" in result.plot().axes[0].get_yticklabels()[0].get_text()


def test_a_vectorized_batch_gives_the_draws_of_threads(data, monkeypatch):
    def run(problem, advance):
        plan = Plan(2, 2, num_warmup=3, num_samples=lengths.pop())
        return driver.Run(Placement(problem, advance=advance), plan, ["collapsed_gibbs"]).complete()

    models = [MODEL.replace(concentration=value) for value in (0.5, 9.0)]
    problems, lengths = sensitivity._problems(models, data), [120, 5, 120, 5]
    threaded = batch.run_together(run, problems, 2)
    monkeypatch.setattr(batch, "in_threads", batch.vectorized)
    with compilations() as compiled:
        vectorized = batch.run_together(run, problems, 2)
    assert len(compiled) == 1
    for ours, theirs in zip(vectorized, threaded, strict=True):
        np.testing.assert_array_equal(ours.allocations, theirs.allocations)
        jax.tree.map(np.testing.assert_allclose, ours.values, theirs.values)


def test_a_failed_run_ends_its_batch(data, fit):
    def run(problem, advance):
        if waiting:
            raise ArithmeticError("the second run")
        waiting.append(problem)
        advance([], [], problem, 1, 1)

    waiting = []
    with pytest.raises(ArithmeticError, match="second run"):
        batch.run_together(run, [MODEL.prepare(data)] * 2, 1)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "Name a prior.*probability, concentration"),
        ({"alpha": [1]}, "no prior named 'alpha'"),
        ({"concentration": 2.0}, "must be a list"),
        ({"concentration": dist.Gamma(1.0)}, "must be a list"),
        ({"concentration": []}, "must be a list"),
        ({"concentration": [1, -1]}, "positive"),
        ({"concentration": range(1, 200)}, "over 100 points"),
    ],
)
def test_a_bad_grid_is_refused(data, grid, message):
    with pytest.raises(ValueError, match=message):
        MODEL.sensitivity(data, **grid)


def test_moving_a_slider_refits_and_redraws(data, fit):
    explorer = MODEL.explore(data)
    assert list(explorer.sliders) == [
        "probability.concentration1", "probability.concentration0",
        "concentration.concentration", "concentration.rate",
    ]  # fmt: skip
    before, slider = (
        [image.value for image in explorer.images],
        explorer.sliders["concentration.rate"],
    )
    with compilations() as compiled:
        slider.value = 0.25
    assert compiled == [] and "rate=0.25" in explorer.status.value
    assert explorer.fit.priors["concentration"] == "Gamma(concentration=1, rate=0.25)"
    assert all(image.value != old for image, old in zip(explorer.images, before, strict=True))
    explorer._options["num_chains"] = 0
    slider.value = 2.0
    assert "earlier priors" in explorer.status.value and "rate=0.25" in repr(explorer.model)
    with pytest.raises(ValueError, match="no prior named 'rate'"):
        MODEL.explore(data, ["rate"])
