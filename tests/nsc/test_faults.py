"""Where hetNSC 0.1.0 is wrong or fragile, and what happens here instead."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import PredefinedSplit

from bayesclust_jax import NearestShrunkenCentroids as Classifier
from bayesclust_jax import nsc
from tests.nsc.direct import METHODS, posterior, tumours

X, y = tumours()


@pytest.mark.parametrize("method", METHODS)
def test_posteriors_are_not_clipped_with_20000_active_genes(method):
    rng = np.random.default_rng(1)
    x, labels = rng.normal(size=(30, 20_000)), y.to_numpy()
    threshold = 60_000 if method[0] == "O" else 0
    model = Classifier(method=method, threshold=threshold).fit(x, labels)
    # Walk to the border between two classes, where a posterior shows every digit of the scores.
    near, far = x[0], x[10]
    for _ in range(16):
        middle = (near + far) / 2
        near, far = (middle, far) if model.predict([middle])[0] == "A" else (near, middle)
    new = np.array([near, far, x[0], x[20]])
    expected, kept = posterior(method, x, labels, new, threshold)
    assert kept.all() and len(model.selected_features_) == 20_000
    assert 0.4 < expected[0, 0] < 0.6
    assert_allclose(model.predict_proba(new), expected, atol=1e-8)


@given(st.sampled_from(METHODS), st.integers(-30, 30), st.floats(-1e5, 1e5))
def test_units_do_not_matter(method, power, shift):
    other = (X + shift) * 10.0**power
    first, second = (Classifier(method=method).fit(data, y) for data in (X, other))
    assert first.selected_features_.tolist() == second.selected_features_.tolist()
    assert_allclose(second.predict_proba(other), first.predict_proba(X), atol=1e-7)


@given(st.sampled_from(["OTh", "OTh3"]), st.integers(1, 40), st.integers(0, 1000))
def test_two_class_ties_do_not_depend_on_the_order_of_the_samples(method, threshold, seed):
    x, labels = tumours(sizes=(13, 17))
    order = np.random.default_rng(seed).permutation(30)
    model = Classifier(method=method, threshold=threshold).fit(x.iloc[order], labels.iloc[order])
    assert (model.gene_table() != 0).all(axis=None)
    assert len(model.selected_features_) == (threshold + 1) // 2
    assert_allclose(
        model.predict_proba(x), posterior(method, x, labels, x, threshold)[0], atol=1e-9
    )


def test_a_search_stops_where_its_grid_would_recur():
    stalls = 0
    for seed in range(12):
        table = Classifier(method="STh").fit(*tumours(seed, effect=1)).search_path_
        grids = [tuple(part["threshold"]) for _, part in table.groupby("round")]
        assert len(set(grids)) == len(grids) < 10
        last = table[table["round"] == len(grids) - 1]
        errors, genes = last["cv_errors"].tolist(), last["num_genes"].tolist()
        stalls += len(last) == 3 == genes[0] - genes[2] and errors[0] >= errors[1] < errors[2]
    assert stalls


@given(st.sampled_from(METHODS), st.integers(0, 1000))
def test_every_round_has_the_same_folds_and_the_last_minimum_wins(method, seed):
    model = Classifier(method=method, random_state=seed, drop_empty=False).fit(X, y)
    table = model.search_path_
    model.set_params(cv=nsc.balanced_folds(y, seed=seed))
    at_once = nsc.cross_validate(model, X, y, table["threshold"]).path
    assert table["cv_errors"].tolist() == at_once["cv_errors"].tolist()
    best = table[table["cv_errors"] == table["cv_errors"].min()]
    assert model.threshold_ == best["threshold"].iloc[-1]


def test_priors_are_matched_by_label_and_reach_the_search():
    x, labels = tumours(sizes=(15, 10, 5))
    for priors in ({"C": 0.7, "A": 0.1, "B": 0.2}, pd.Series([0.2, 0.7, 0.1], list("BCA"))):
        model = Classifier(priors=priors).fit(x, labels)
        assert_allclose(model.predict_proba(x, 100), [[0.1, 0.2, 0.7]] * 30)
    for priors, errors in ((None, 15), ([0.1, 0.2, 0.7], 25)):
        model = Classifier(threshold=100, cv=5, priors=priors).fit(x, labels)
        assert model.search_path_["cv_errors"].item() == errors
    assert_allclose(Classifier(priors="uniform").fit(x, labels).priors_, [1 / 3] * 3)


@pytest.mark.parametrize(
    "priors", [[0.5, 0.5], [1, 1, 1], [-1, 1, 1], [np.nan] * 3, {"A": 0.5, "b": 0.5}, "equal"]
)
def test_bad_priors_are_refused(priors):
    with pytest.raises(ValueError, match=r"priors .*'A', 'B', 'C'"):
        Classifier(priors=priors).fit(X, y)


@pytest.mark.parametrize(("variance", "size"), [("homo", 1), ("hetero", 2)])
def test_a_tiny_class_is_named(variance, size):
    data = tumours(sizes=(14, size, 14))
    with pytest.raises(ValueError, match="too few samples of class 'B' to cross-validate"):
        Classifier(variance=variance).fit(*data)
    assert np.isfinite(Classifier("hard", variance, 1).fit(*data).class_scores(data[0])).all()


def test_a_lone_sample_has_no_variance():
    with pytest.raises(ValueError, match="1 sample of class 'B'"):
        Classifier(threshold=1).fit(*tumours(sizes=(14, 1, 14)))


@pytest.mark.parametrize("variance", ["homo", "hetero"])
def test_a_zero_offset_comes_from_the_genes_that_vary(variance):
    constants = pd.DataFrame(0.1, X.index, [f"c{number}" for number in range(50)])
    # In one fold this gene is constant too, which rounding must not hide.
    varying = X.assign(spike=np.where(np.arange(30) == 0, 7.3, 0.1)) if variance == "homo" else X
    model = Classifier(variance=variance)
    with pytest.warns(UserWarning, match="50 of 9. genes are constant"):
        model.fit(varying.join(constants), y)
    plain = Classifier(variance=variance).fit(varying, y)
    assert_allclose(model.offset_, plain.offset_)
    assert model.selected_features_.tolist() == plain.selected_features_.tolist()
    with pytest.raises(ValueError, match="No gene varies within"):
        model.fit(constants, y)


@given(st.sampled_from(METHODS), st.floats(-1e9, 1e9))
def test_constant_genes_are_never_kept(method, value):
    x, labels = tumours(sizes=(7, 12, 11))
    threshold = 1000 if method[0] == "O" else 0
    model = Classifier(method=method, threshold=threshold, cv=10).fit(x.assign(g5=value), labels)
    assert (model.delta_.loc["g5"] == 0).all() and not model._fold_peaks[:, 5].any()
    assert len(model.selected_features_) == model.search_path_["num_genes"].item() == 39


@pytest.mark.parametrize(("value", "word"), [(np.nan, "missing"), (-np.inf, "-inf"), (1e200, "1e")])
def test_missing_and_infinite_values_are_located(value, word):
    model, bad = Classifier(threshold=1).fit(X, y), X.copy()
    bad.loc["s4", "g7"] = value
    for call in (lambda: Classifier().fit(bad, y), lambda: model.predict(bad)):
        with pytest.raises(ValueError, match=f"sample 's4', gene 'g7' is {word}"):
            call()
    with pytest.raises(ValueError, match=f"sample 's0', gene 'g0' is {word}"):
        model.predict(X[:1] * 0 + value)


@pytest.mark.parametrize("threshold", [-1, np.nan, np.inf, "2", True, [1, -2]])
def test_bad_thresholds_are_refused(threshold):
    model = Classifier(threshold=1).fit(X, y)
    for call in (
        lambda: Classifier(threshold=threshold).fit(X, y),
        lambda: model.predict(X, threshold),
        lambda: nsc.path(model, X, y, threshold),
    ):
        with pytest.raises(ValueError, match="threshold must be"):
            call()


def test_samples_in_no_fold_are_refused():
    folds = np.where(np.arange(30) == 4, -1, np.arange(30) % 5)
    splitter = PredefinedSplit(folds)
    for cv in (folds, np.where(folds < 0, np.nan, folds), splitter, list(splitter.split())):
        with pytest.raises(ValueError, match="in no fold: 's4'"):
            Classifier(cv=cv).fit(X, y)


def test_metrics_count_every_prediction_and_average_over_the_true_classes():
    true, predicted = list("aabb"), list("acbc")
    assert nsc.balanced_accuracy(true, predicted) == 0.5
    assert nsc.recall(true, predicted).to_dict() == {"a": 0.5, "b": 0.5}
    table = nsc.confusion_matrix(true, predicted, labels=["z", "b"])
    assert table.index.tolist() == table.columns.tolist() == list("zbac")
    assert table.values.tolist() == [[0, 0, 0, 0], [0, 1, 0, 1], [0, 0, 1, 1], [0, 0, 0, 0]]


def test_heterogeneity_is_not_rounded_and_needs_two_samples():
    small = nsc.heterogeneity(X * 1e-6, y, summary=np.mean)
    variances = X.groupby(y).var()
    assert_allclose(small["variance"], variances.mean(axis=1) * 1e-12)
    assert_allclose(small["rho2"], ((variances / variances.mean() - 1) ** 2).mean(axis=1))
    assert_allclose(nsc.heterogeneity(X.assign(flat=1), y, summary=np.mean)["rho2"], small["rho2"])
    with pytest.raises(ValueError, match="y has 1 of class 'B'"):
        nsc.heterogeneity(*tumours(sizes=(14, 1, 14)))
    with pytest.raises(ValueError, match="y_test has 0 of class 'C'"):
        nsc.heterogeneity(X, y, X[:20], y[:20])


def test_groups_and_folds_named_in_another_order_are_refused():
    patients = pd.Series(np.arange(30) // 2, X.index)[::-1]
    with pytest.raises(ValueError, match="groups names the samples in another order"):
        Classifier().fit(X, y, groups=patients)
    with pytest.raises(ValueError, match="cv names the samples in another order"):
        Classifier(cv=patients % 3).fit(X, y)


def test_sparse_samples_give_the_dense_result():
    dense = X.clip(lower=0)
    expected = Classifier().fit(dense, y)
    matrix = sparse.csr_array(dense.to_numpy())
    assert_allclose(
        Classifier().fit(matrix, y).predict_proba(matrix), expected.predict_proba(dense)
    )
    cells = pytest.importorskip("anndata").AnnData(dense)
    cells.X = matrix
    model = Classifier().fit(cells, y)
    assert model.selected_features_.tolist() == expected.selected_features_.tolist()
    assert_allclose(model.predict_proba(cells), expected.predict_proba(dense))
