import numpy as np
import pytest

from tests.summaries.handmade import curves_for, data_for, fit_for, fit_from

LABELS = np.repeat([0, 1, 2], [6, 3, 1])
CURVES = curves_for(3)
DATA = data_for(LABELS)
USUAL = LABELS, CURVES
# Two of cluster 0's members are a cluster of their own.
SPLIT = np.array([3, 3, 0, 0, 0, 0, 1, 1, 1, 2]), CURVES[[0, 1, 2, 0]]
# Cluster 2's one member has joined cluster 1.
MERGED = np.minimum(LABELS, 1), CURVES[:2]
# Both at once, so there are three clusters again, but not the same three.
TRADED = np.array([2, 2, 0, 0, 0, 0, 1, 1, 1, 1]), CURVES[[0, 1, 0]]


def curve_draws(fit):
    return fit.idata["posterior"]["mean_curve"].to_numpy().reshape(-1, *CURVES.shape)


def test_scrambled_slots_are_undone():
    fit = fit_from(DATA, [USUAL] * 20)
    assert len(np.unique(fit.idata["unaligned"]["allocation"][..., 0])) > 3
    assert fit.labels.tolist() == LABELS.tolist()
    np.testing.assert_allclose(fit.membership, np.eye(3)[LABELS], atol=1e-9)
    assert np.abs(curve_draws(fit) - CURVES).max() < 0.05


def test_an_extra_cluster_counts_towards_the_one_it_overlaps():
    fit = fit_from(DATA, [USUAL, USUAL, USUAL, SPLIT] * 5)
    assert fit.p_num_clusters.to_dict() == {3: 0.75, 4: 0.25}
    np.testing.assert_allclose(fit.membership, np.eye(3)[LABELS], atol=1e-9)
    assert np.abs(curve_draws(fit) - CURVES).max() < 0.05
    assert fit.coclustering().loc["g0", ["g1", "g2", "g6"]].tolist() == [1, 0.75, 0]


@pytest.mark.parametrize("capacity", [4, 8])
@pytest.mark.parametrize("lacking", [MERGED, TRADED], ids=["merged", "traded"])
def test_a_cluster_that_a_draw_lacks_borrows_from_where_its_members_are(lacking, capacity):
    fit = fit_from(DATA, [USUAL, USUAL, USUAL, lacking] * 5, capacity=capacity)
    expected = np.eye(3)[LABELS]
    expected[9] = 0, 0.25, 0.75
    np.testing.assert_allclose(fit.membership, expected, atol=1e-9)
    assert np.abs(curve_draws(fit)[3::4] - CURVES[[0, 1, 1]]).max() < 0.05
    assert (fit.idata["posterior"]["weight"].to_numpy().reshape(-1, 3)[3::4, 2] == 0).all()
    assert fit.assignments.loc["g9"].tolist() == pytest.approx([2, 2, 0.75, 1, 0.25])
    assert fit.clusters["certainty"].tolist() == pytest.approx([1, 1, 0.75])
    assert fit.clusters["expected_size"].tolist() == pytest.approx([6, 3.25, 0.75])


def test_a_tiny_cluster_survives_the_subsampling_of_items():
    labels = np.repeat([0, 1, 2], [2500, 1500, 1])
    fit = fit_for(labels)
    assert np.abs(curve_draws(fit)[:, :, -1] - CURVES[:, -1]).max() < 0.5
    assert fit.membership.iloc[-1, 2] > 0.99
