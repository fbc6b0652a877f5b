import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import softmax
from scipy.stats import multivariate_normal

import bayesclust_jax as bc
from bayesclust_jax.summaries import inference_data, membership, stored
from tests.summaries.handmade import SDS, TIMES, curves_for, data_for, fit_for, fit_from
from tests.support.compiling import compilations

LABELS = np.repeat([0, 1, 2], [6, 3, 1])


@pytest.fixture(scope="module")
def fit():
    """Clusters so close that memberships are in doubt, with missing cells and an empty item."""
    data = data_for(LABELS)
    data[:] = data - 0.95 * (curves_for(3) - np.sin(TIMES))[LABELS][..., None]
    data[0, 1], data[1, 2, 0], data[2] = np.nan, np.nan, np.nan
    kept = {"kind": ("item", list("aaaaabbbbb")), "first": ("item", np.arange(10))}
    return fit_for(LABELS, data.assign_coords(kept), num_draws=600)


def log_joint(fit, values, chain, draw):
    """(item, slot) log of weight times density, from each item's full covariance matrix."""
    slots = fit.idata["unaligned"].to_dataset().isel(chain=chain, draw=draw)
    time = np.repeat(np.arange(values.shape[1]), values.shape[2])
    result = np.full((len(values), slots.sizes["slot"]), -np.inf)
    for slot in np.flatnonzero(slots["weight"]):
        within, sampling, residual = (slots[name].values[slot] ** 2 for name in SDS)
        covariance = within + sampling * (time[:, None] == time) + residual * np.eye(len(time))
        mean = slots["mean_curve"].values[slot][time]
        result[:, slot] = np.log(slots["weight"].values[slot])
        for item, row in enumerate(values.reshape(len(values), -1)):
            if (seen := np.isfinite(row)).any():
                normal = multivariate_normal(mean[seen], covariance[seen][:, seen])
                result[item, slot] += normal.logpdf(row[seen])
    return result


def direct_membership(fit, values):
    """(draw, item, cluster), finding each cluster's slot from where its first member is."""
    firsts = np.unique(fit.labels, return_index=True)[1]
    slots = fit.idata["unaligned"]["allocation"].values[..., firsts]
    draws = np.ndindex(slots.shape[:2])
    return np.array([softmax(log_joint(fit, values, *at)[:, slots[at]], axis=1) for at in draws])


@pytest.fixture(scope="module")
def short(fit):
    return fit_for(LABELS, fit.data, num_draws=6)


def test_log_likelihood_sums_out_the_label(short):
    slots = short.idata["unaligned"]
    free = (slots["size"].values == 0)[:, :, None]
    joint = [log_joint(short, short.data.values, *at) for at in np.ndindex(free.shape[:2])]
    joint = np.exp(joint).reshape(*free.shape[:2], len(LABELS), -1)
    unoccupied = (slots["weight"].values[:, :, None] * free).sum(-1)
    predictive = ((joint * free).sum(-1) / unoccupied).mean((0, 1))
    expected = np.log((joint * ~free).sum(-1) + unoccupied * predictive)
    np.testing.assert_allclose(short.idata["log_likelihood"]["value"], expected, atol=1e-9)


def test_a_large_fit_adds_its_log_likelihood_on_request(fit, short, monkeypatch):
    monkeypatch.setattr(inference_data, "LOG_LIKELIHOOD_CELLS", 10)
    large = fit_for(LABELS, fit.data, num_draws=6)
    assert "log_likelihood" not in large.idata
    large.add_log_likelihood()
    assert large.idata["log_likelihood"].identical(short.idata["log_likelihood"])


def test_summaries_are_the_same_when_the_scores_are_too_many_to_hold(fit, monkeypatch):
    monkeypatch.setattr(inference_data, "scored_if_small", lambda *_: None)
    streamed = fit_for(LABELS, fit.data, num_draws=600).idata
    for group in ("clustering", "log_likelihood", "posterior"):
        xr.testing.assert_allclose(streamed[group].dataset, fit.idata[group].dataset, atol=1e-12)


def test_memberships_match_a_direct_computation(short):
    expected = direct_membership(short, short.data.values)
    assert ((expected > 0.2) & (expected < 0.8)).any()
    np.testing.assert_allclose(list(short.membership_draws()), expected, atol=1e-9)
    np.testing.assert_allclose(list(short.membership_draws(2)), expected[[0, 2, 3, 5]], atol=1e-9)
    np.testing.assert_allclose(short.membership, expected.mean(0), atol=1e-9)


def test_weights_follow_the_sizes(fit):
    expected = np.array([6, 3, 1]) / (10 + 0.6)  # the concentration is about 0.6
    np.testing.assert_allclose(fit.clusters["weight_mean"], expected, atol=0.02)


def test_parameters_summarise_the_posterior(fit):
    draws = fit.idata["posterior"]["residual_sd"].values[..., 1]
    row = fit.clusters.loc[1, [f"residual_sd_{s}" for s in ("mean", "lower", "median", "upper")]]
    np.testing.assert_allclose(row, [draws.mean(), *np.quantile(draws, [0.025, 0.5, 0.975])])
    assert fit.clusters["size"].tolist() == [6, 3, 1]


def test_one_replicate_reports_the_noise_as_one():
    clusters = fit_for(LABELS, data_for(LABELS, replicates=1)).clusters
    assert not {"sampling_sd_mean", "residual_sd_mean"} & set(clusters)
    np.testing.assert_allclose(clusters["noise_sd_mean"], np.hypot(0.15, 0.2), rtol=0.05)


def test_one_item_has_no_second_cluster():
    fit = fit_for([0])
    row = fit.assignments.iloc[0]
    assert (row["first"], row["first_probability"], row["second_probability"]) == (0, 1, 0)
    assert pd.isna(row["second"]) and "1 item in 1 cluster " in repr(fit)


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("keep_every", [1, 3])
def test_arviz_summarises_and_scores(keep_every):
    idata = fit_for(LABELS, num_draws=600, keep_every=keep_every).idata
    summary = az.summary(idata, round_to="none")
    assert summary.loc["within_sd[0]", "mean"] == pytest.approx(0.1, abs=0.002)
    within_sample = np.log(np.exp(idata["log_likelihood"]["value"]).mean(["chain", "draw"])).sum()
    assert within_sample - 10 < az.loo(idata).elpd < within_sample


def test_arviz_plots_traces():
    plt.switch_backend("agg")
    az.plot_trace(fit_for([0]).idata)
    idata = fit_for(np.arange(6)).idata
    with pytest.raises(ValueError, match="max_subplots"):
        az.plot_trace(idata)
    az.plot_trace(idata, var_names=["num_clusters", "entropy", "concentration"])
    assert len(plt.gcf().axes) == 3
    az.plot_trace(idata, var_names="mean_curve", coords={"cluster": 0})
    assert len(plt.gcf().axes) == len(TIMES)
    plt.close("all")


@pytest.mark.parametrize("replicates", [1, 2, 5])
def test_prediction_with_missing_cells_and_any_replicates(short, replicates):
    new = data_for([0, 0, 0], replicates, seed=5).assign_coords(item=["x", "y", "z"])
    new[0, 3], new[1, 0, 0], new[2] = np.nan, np.nan, np.nan
    expected = direct_membership(short, new.values).mean(0)
    np.testing.assert_allclose(short.predict_proba(new), expected, atol=1e-9)
    assert short.predict(new).to_dict() == dict(zip("xyz", expected.argmax(1), strict=True))


def test_new_items_are_standardised_as_the_old_were():
    raw = data_for(LABELS)
    fit = fit_for(LABELS, bc.data.timecourse(raw, standardize="center"))
    np.testing.assert_allclose(fit.predict_proba(raw.values + 50), np.eye(3)[LABELS], atol=1e-6)
    with pytest.raises(ValueError, match="standardize='zscore'"):
        fit.predict_proba(bc.data.timecourse(raw, standardize="zscore"))


@pytest.mark.parametrize("times", [TIMES * 2, TIMES[:3]])
def test_prediction_refuses_other_times(short, times):
    with pytest.raises(ValueError, match="times"):
        short.predict_proba(data_for([0], times=times))


def test_coclustering_of_chosen_items(fit, monkeypatch):
    assert fit.coclustering(["g7", "g0", "g6"]).values.tolist() == [[1, 0, 1], [0, 1, 0], [1, 0, 1]]
    assert fit.coclustering("g7").shape == (1, 1)
    monkeypatch.setattr(stored, "MAX_COCLUSTERING_ITEMS", 5)
    for items, message in (["g0", "no"], "no item named 'no'"), ([], "empty"), (None, "at most 5"):
        with pytest.raises(ValueError, match=message):
            fit.coclustering(items)


def test_crosstab_takes_a_name_a_series_or_a_list(fit):
    kinds = pd.Series(list("aaaaabbbbb"), fit.labels.index)
    for column in "kind", kinds[::-1], list(kinds):
        assert fit.crosstab(column).values.tolist() == [[5, 1], [0, 3], [0, 1]]
    assert fit.crosstab(kinds[:4]).values.sum() == 10
    for column, message in ("sort", "kind"), ([1, 2], "10 items"), (kinds.add_prefix("x"), "'g0'"):
        with pytest.raises(ValueError, match=message):
            fit.crosstab(column)


def test_a_kept_column_cannot_hide_one_of_ours(fit):
    assert fit.assignments["first_"].tolist() == list(range(10))
    assert fit.assignments["first"].tolist() == fit.membership.idxmax(axis=1).tolist()


def test_editing_results_or_the_input_leaves_the_fit_alone():
    data = data_for(LABELS).assign_coords(score=("item", np.arange(10.0)))
    fit = fit_for(LABELS, data)
    before, text = fit.idata.copy(deep=True), repr(fit)
    for name in "labels", "membership", "assignments", "clusters", "p_num_clusters":
        table = getattr(fit, name)
        table.iloc[:] = 7
        table.index.name = "edited"
        assert getattr(fit, name).index.name != "edited"
    diagnostics = fit.diagnostics
    diagnostics["passed"] = True
    for array in data, data["score"], fit.data, fit.data["score"], fit.parameters["mean_curve"]:
        array.values[:] = 7
    fit.priors.clear()
    assert fit.idata.identical(before) and repr(fit) == text


def test_the_verdict_comes_first(fit):
    drifting = fit_for(LABELS, drift=5.0)
    assert fit.converged and not drifting.converged
    assert repr(fit).startswith("Converged: R-hat")
    assert repr(drifting).startswith("NOT CONVERGED, so do not rely on these results (lp: R-hat")
    assert "max_sweeps" in drifting.verdict
    for each in fit, drifting:
        assert each._repr_html_().split("</strong>")[0].endswith(each.verdict)
    assert "10 items in 3 clusters" in repr(fit) and "2 chains of 300 draws" in repr(fit)


def test_html_is_escaped(fit):
    text = "<i>$x$ & y"
    report = fit._report()._replace(
        verdict=text,
        overview=text,
        remarks=[text],
        tables={text: pd.DataFrame({text: [text]})},
        priors={"name": text},
    )
    assert "<i>" not in report.html() and report.html().count("&lt;i&gt;$x$ &amp; y") == 7


def test_finding_other_clusters_compiles_nothing():
    def summarise(labels, num_draws):
        fit = fit_from(data_for(labels), [(labels, curves_for(max(labels) + 1))] * num_draws)
        fit.predict_proba(fit.data[:2]), list(fit.membership_draws())

    membership._score.clear_cache()
    with compilations() as first:
        summarise(np.arange(11) % 2, 20)
    with compilations() as second:
        summarise(np.arange(11) % 5, 150)
    assert "jit(_score)" in first and second == []
