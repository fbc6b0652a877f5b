import numpy as np
import pandas as pd
import xarray as xr
from sklearn.decomposition import PCA

from bayesclust_jax.summaries import views


def test_principal_components_match_scikit_learn():
    matrix = np.random.default_rng(0).dirichlet([3, 2, 1, 1], 50)
    ours, theirs = views.principal_components(matrix), PCA(2).fit(matrix)
    np.testing.assert_allclose(ours.scores, theirs.transform(matrix), atol=1e-10)
    np.testing.assert_allclose(ours.explained, theirs.explained_variance_ratio_)


def test_one_cluster_has_no_components():
    scores, explained = views.principal_components(np.ones((3, 1)))
    assert scores.tolist() == [[0, 0]] * 3 and explained.tolist() == [0, 0]


def test_items_go_by_cluster_and_then_by_certainty():
    labels = pd.Series([1, 0, 0, 1, 0], list("abcde"))
    first = np.array([0.4, 0.6, 0.9, 0.1, 0.7])
    membership = pd.DataFrame({0: first, 1: 1 - first})
    assert "".join(views.ordered_labels(labels, membership, 5).index) == "cebda"
    assert "".join(views.ordered_labels(labels, membership, 3).index) == "cba"


def test_only_items_of_one_cluster_share_a_spot():
    scores = np.array([[0.5, 0], [0.501, 0], [0.5, 0], [0.2, 0]])
    spots = views.spots(scores, pd.Series([0, 0, 1, 0]))
    assert spots[["cluster", "count"]].to_numpy().tolist() == [[0, 1], [0, 2], [1, 1]]


def test_member_curves_average_the_replicates_that_exist():
    data = xr.DataArray([[[1, 3], [4, np.nan], [np.nan, np.nan]], [[9, 9]] * 3])
    curves = views.member_curves(data, np.array([True, False]), 10)
    np.testing.assert_array_equal(curves, [[2, 4, np.nan]])
