"""`optimize`, `select` and their results, as a user meets them."""

from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import bayesclust_jax as bc
from bayesclust_jax.em import covariates, optimizer
from tests.em.cases import answers, case, model
from tests.support.compiling import compilations

VALUES, TRUTH = answers(missing=0.1)
MODEL = model(bc.Bernoulli())


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(VALUES).add_prefix("q").assign(id=[f"p{n}" for n in range(60)])
    table["age"] = (40 + 8 * TRUTH + rng.normal(0, 8, 60)).round()
    table["site"] = rng.choice(["$a$", "<b>", "c"], 60)
    return bc.data.binary(table, id="id", exclude=["age", "site"])


@pytest.fixture(scope="module")
def fit(data):
    return MODEL.optimize(data, num_starts=16)


@pytest.fixture(scope="module")
def driven(data):
    return MODEL.optimize(data, num_starts=16, covariates=["age", "site"])


def test_the_summaries_agree_with_each_other(fit, data):
    assert fit.converged and (fit.labels.to_numpy() == TRUTH).mean() > 0.95
    assert fit.clusters["size"].is_monotonic_decreasing
    np.testing.assert_allclose(fit.clusters["weight_estimate"], fit.membership.mean(), atol=1e-4)
    pd.testing.assert_frame_equal(fit.predict_proba(data), fit.membership)
    pd.testing.assert_series_equal(fit.predict(data), fit.labels)
    assert fit.score_samples(data).sum() == pytest.approx(fit.log_likelihood)
    assert fit.icl == pytest.approx(fit.bic - 2 * np.log(fit.membership.max(axis=1)).sum())
    pair = fit.coclustering(["p0", "p59"])
    assert pair.loc["p0", "p0"] == 1
    assert pair.loc["p0", "p59"] == pytest.approx(fit.membership.iloc[0] @ fit.membership.iloc[59])
    (item, feature), chance = next(iter(fit.missing_probabilities.items()))
    chances = fit.parameters["probability"].sel(feature=feature).values[0]
    assert chance == pytest.approx(fit.membership.loc[item] @ chances)


def test_a_seed_gives_one_result_on_any_number_of_cores(fit, data, monkeypatch):
    monkeypatch.setattr(optimizer, "num_cores", lambda: 1)
    other = MODEL.replace(probability=dist.Beta(2.0, 3.0))
    with compilations() as compiled:
        again = MODEL.optimize(data, num_starts=16)
        other.optimize(data, num_starts=8, method="ml")
    pd.testing.assert_frame_equal(again.membership, fit.membership, check_exact=True)
    assert compiled == []


@pytest.mark.parametrize("criterion", ["bic", "icl", "heldout"])
def test_each_criterion_finds_the_three_patterns(data, criterion):
    selection = MODEL.select(data, range(1, 6), criterion=criterion, num_starts=8)
    table = selection.table
    assert selection.num_components == 3 == len(selection.best.clusters)
    assert table["log_likelihood"].is_monotonic_increasing
    assert selection[2].bic == table["bic"][2] and "chose 3 components" in repr(selection)
    assert selection.plot().axes[0].lines[0].get_ydata().tolist() == table["bic"].tolist()
    if criterion == "heldout":  # an outcome unseen in a cluster must not cost hundreds
        assert (table["heldout"] * 60).between(table["log_likelihood"][1] - 30, -250).all()
        assert (table["heldout"] * 60 < table["log_likelihood"]).all()


def test_unused_components_change_nothing_and_compile_nothing(fit, data):
    table = MODEL.select(data, [3, 5], num_starts=8).table
    assert table["log_likelihood"][3] == pytest.approx(fit.log_likelihood, abs=1e-3)
    with compilations() as compiled:
        MODEL.select(data, [2, 4, 5], num_starts=8, criterion="heldout", num_folds=2)
    assert compiled == []


def test_large_data_are_searched_on_a_sample_and_fitted_whole(monkeypatch):
    values, truth = answers(num_items=1500, width=18)
    monkeypatch.setattr(optimizer, "SAMPLE_SIZE", 100)
    monkeypatch.setattr(optimizer, "SAMPLE_PER_COMPONENT", 1)
    fit = MODEL.optimize(values, num_starts=8)
    assert "on 100 of the items" in repr(fit)
    assert fit.log_likelihood == pytest.approx(MODEL.optimize(values, init=truth).log_likelihood)


def test_covariates_drive_the_weights_of_old_and_new_items(driven, data):
    assert driven.coefficients.index.tolist() == ["intercept", "age", "site: <b>", "site: c"]
    weights = driven.weights_by("age")
    assert weights[0].is_monotonic_decreasing and weights[2].is_monotonic_increasing
    np.testing.assert_allclose(driven.predict_proba(data), driven.membership, atol=1e-9)
    blank = pd.DataFrame(np.nan, ["new"], data["feature"].values).assign(age=20, site="c", q0=1)
    odds = np.exp([1, 20, 0, 1] @ driven.coefficients.values)
    odds *= driven.parameters["probability"].values[0, :, 0]
    np.testing.assert_allclose(driven.predict_proba(blank).values[0], odds / odds.sum())
    shuffled = driven.covariates.sample(frac=1, random_state=0)
    assert MODEL.optimize(data, num_starts=16, covariates=shuffled).bic == driven.bic
    with pytest.raises(ValueError, match="Item 'new' has 'd' for the covariate 'site'"):
        driven.predict(blank.assign(site="d"))
    with pytest.raises(ValueError, match="'age'"):
        driven.predict(blank.drop(columns="age"))
    assert "<b>" not in driven._repr_html_()


def test_the_plots_show_the_tables(fit, driven, tmp_path):
    assert fit.plot_objective().axes[0].lines[0].get_ydata().tolist() == fit.trace.tolist()
    heights = np.hstack([p.get_data().values for p in fit.plot_certainty().axes[0].patches])
    np.testing.assert_allclose(np.sort(heights), np.sort(fit.membership.max(axis=1)))
    figure = driven.plot_weights()
    bars = [bar.get_height() for bar in figure.axes[1].patches]
    np.testing.assert_allclose(bars, driven.weights_by("site").values.T.ravel())
    figure.savefig(tmp_path / "weights.png")


def test_a_saved_fit_is_the_same_fit(driven, data, tmp_path):
    driven.save(tmp_path / "fit.nc")
    loaded = bc.load(tmp_path / "fit.nc")
    assert isinstance(loaded, bc.Optimum) and repr(loaded) == repr(driven)
    np.testing.assert_allclose(loaded.score_samples(data), driven.score_samples())


def test_a_fit_saved_in_format_1_opens():
    loaded = bc.load(Path(__file__).parents[1] / "saved/optimum-format-1.nc")
    assert loaded.criteria.index.tolist() == [2, 3] and "age" in loaded.coefficients.index
    assert loaded.score_samples(loaded.data).sum() == pytest.approx(loaded.log_likelihood)


@pytest.mark.parametrize("name", ["product", "time courses with gaps"])
def test_other_families_are_saved_predicted_and_plotted(name, tmp_path):
    family, data = case(name)
    fit = model(family).optimize(data, num_starts=1)
    fit.save(tmp_path / "fit.nc")
    loaded = bc.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(loaded.predict_proba(data), fit.membership, atol=1e-9)
    assert all(loaded.plot(kind).axes for kind in loaded.plot_kinds)


def test_a_result_starts_a_sampler(fit, data, monkeypatch):
    def sample(placement, plan, moves, starts):
        raise InterruptedError(starts[0]["labels"].tolist())

    monkeypatch.setattr("bayesclust_jax.mcmc.driver.Run", sample)
    with pytest.raises(InterruptedError) as started:
        bc.Mixture(bc.Bernoulli()).sample(data[::-1], init=fit)
    assert started.value.args[0] == fit.labels.tolist()[::-1]


def test_dates_are_levels_and_boxed_numbers_are_numbers():
    days = pd.to_datetime(["2024-01-01", "2024-02-01"]).repeat(2)
    given = pd.DataFrame({"day": days, "dose": np.array([1.5, 2, 3, 5], object)})
    table = covariates.table_of(given, pd.DataFrame(index=list("abcd")))
    design = covariates.design(table, covariates.levels_of(table))
    np.testing.assert_array_equal(design.T, [[1, 1, 1, 1], [0, 0, 1, 1], [1.5, 2, 3, 5]])


def test_a_table_of_shares_is_matched_to_items_that_are_named_by_numbers():
    data = bc.data.binary(pd.DataFrame(VALUES, pd.Index(np.arange(60)[::-1], name="id")))
    shares = pd.DataFrame(np.eye(3)[TRUTH[::-1]])
    by_name, by_place = (MODEL.optimize(data, init=init) for init in (shares, np.eye(3)[TRUTH]))
    np.testing.assert_array_equal(by_name.trace, by_place.trace)


def test_a_run_that_ends_short_says_so(data):
    with pytest.warns(bc.ConvergenceWarning, match="larger max_steps"):
        short = MODEL.optimize(data, init=np.arange(60) % 3, max_steps=2)
    assert not short.converged and repr(short).startswith("NOT CONVERGED")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: bc.Mixture(bc.Bernoulli()).optimize(d), "EM needs a finite mixture"),
        (lambda d: bc.Mixture(bc.Bernoulli()).select(d), "EM needs a finite mixture"),
        (lambda d: model(bc.Bernoulli(), None).optimize(d), "fixed number .* not the prior"),
        (lambda d: MODEL.sample(d, covariates=["age"]), "for EM only"),
        (lambda d: MODEL.optimize(d, method="mle"), "Choose from: map, ml"),
        (lambda d: MODEL.optimize(d[:2]), "at most the number of items, 2"),
        (lambda d: MODEL.optimize(d, init=TRUTH % 2), "2 clusters, but .* 3 components"),
        (lambda d: MODEL.optimize(d, init=np.ones((60, 3))), "item 'p0' shares that sum to 1"),
        (lambda d: MODEL.replace(weight_concentration=0.5).optimize(d), "no posterior mode"),
        (lambda d: MODEL.replace(probability=dist.Beta(0.5, 1)).optimize(d), "no posterior mode"),
        (lambda d: MODEL.select(d, 3), "such as range"),
        (lambda d: MODEL.select(d, range(3)), "at least 1, not 0"),
        (lambda d: MODEL.select(d, criterion="heldout", method="ml"), "Held-out items"),
        (lambda d: MODEL.optimize(d, covariates="agee"), "Choose from: age, site"),
        (lambda d: MODEL.optimize(d, covariates=np.ones(60)), "same for all items"),
        (lambda d: MODEL.optimize(d, covariates=np.ones(59)), "no row for item 'p0'"),
        (lambda d: MODEL.optimize(d, covariates=VALUES[:, :2]), r"Item 'p\d+' has no value"),
        (lambda d: MODEL.optimize(d, covariates=np.c_[TRUTH, 1 - TRUTH]), "'1' follows from"),
    ],
)
def test_a_mistake_is_named(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(data)
