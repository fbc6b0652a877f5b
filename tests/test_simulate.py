import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats

import bayesclust_jax as bc
from tests.support import dense, exact

MODEL = bc.Mixture(bc.TimeCourse())
DESIGN = {"times": [0, 1, 3], "num_replicates": 2}


def test_items_have_the_chosen_means_and_covariances():
    chosen = {
        "mean_curve": np.array([[0.0, 1, 2], [5, 4, 3]]),
        "within_sd": np.array([0.5, 0]),
        "sampling_sd": 0.3,
        "residual_sd": np.array([0.2, 0.7]),
    }
    data = MODEL.simulate(sizes=[4000, 3000], parameters=chosen, **DESIGN)
    assert np.bincount(data["true_cluster"]).tolist() == [4000, 3000]
    for cluster, covariance in enumerate(dense.item_covariance(3, 2, chosen)):
        deviations = (
            data.values[data["true_cluster"] == cluster] - chosen["mean_curve"][cluster, :, None]
        )
        white = np.linalg.solve(np.linalg.cholesky(covariance), deviations.reshape(-1, 6).T)
        assert np.abs(white @ white.T / white.shape[1] - np.eye(6)).max() < 4 * np.sqrt(2 / 3000)


def test_curves_follow_the_process_with_the_chosen_parameters():
    model = bc.Mixture(bc.TimeCourse("brownian", start_mean=dist.Normal(2.0, 0.1)))
    data = model.simulate(sizes=[1] * 2000, parameters={"process_sd": 3.0, "start_sd": 0}, **DESIGN)
    steps = np.diff(data["true_mean_curve"], prepend=2.0) / [0.1, 3, 3 * np.sqrt(2)]
    assert stats.kstest(steps.ravel(), "norm").pvalue > 1e-3


def test_partitions_follow_the_chinese_restaurant():
    model, partitions = MODEL.replace(concentration=1.5), exact.all_partitions(3)
    drawn = [model.simulate(3, seed=seed, **DESIGN)["true_cluster"] for seed in range(300)]
    seen = (np.array(drawn)[:, None] == partitions).all(2).sum(0)
    expected = 300 * np.exp(exact.chinese_restaurant(partitions, np.array([1.5]))[:, 0])
    assert stats.chisquare(seen, expected).pvalue > 1e-3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (DESIGN, "either num_items or sizes"),
        ({"num_items": 3}, "Give the times"),
        ({"num_items": 3, "times": [0, 1], "num_replicates": 0}, "num_replicates must be"),
        ({"sizes": [2, 0], **DESIGN}, "Each size must be"),
        ({"sizes": [2], "parameters": {"sd": 1}, **DESIGN}, "no cluster parameter named 'sd'"),
        (
            {"sizes": [2, 2], "parameters": {"within_sd": [1, 1, 1]}, **DESIGN},
            r"\(2,\) for a value",
        ),
        ({"sizes": [2], "parameters": {"residual_sd": -1}, **DESIGN}, "residual_sd must be a pos"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        MODEL.simulate(**arguments)


def test_levels_have_the_chosen_probabilities():
    chances = np.array([[0.2, 0.8, 0.5, 0.0, 0.5], [1.0, 0.0, 0.1, 0.3, 0.6]])
    data = bc.Mixture(bc.Categorical()).simulate(
        sizes=[4000, 4000], parameters={"probability": chances}, num_features=2, num_levels=[2, 3]
    )
    for codes, expected in zip(data.values.astype(int).reshape(2, -1, 2), chances, strict=True):
        shares = np.bincount((codes + np.array([0, 2])).ravel(), minlength=5) / 4000
        assert (np.abs(shares - expected) <= 4 * np.sqrt(expected * (1 - expected) / 4000)).all()
