"""The default call on awkward time courses, and its answer to bad input."""

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import bayesclust_jax as bc
from tests.support.compiling import compilations

MODEL = bc.Mixture(bc.TimeCourse())
TIMES = [0, 1, 2, 4]
CURVES = [[0, 2, 2, 0], [0, -2, -1, 1], [0, 0, 1, 3]]
NOISE = {"within_sd": 0.15, "sampling_sd": 0.15, "residual_sd": 0.3}


def simulated(sizes=(12, 8, 4), replicates=3):
    parameters = NOISE | {"mean_curve": CURVES}
    return MODEL.simulate(
        sizes=sizes, parameters=parameters, times=TIMES, num_replicates=replicates
    )


@pytest.fixture(scope="module")
def data():
    return simulated()


@pytest.fixture(scope="module")
def fit(data):
    return sample(data)


def sample(data, model=MODEL, **options):
    fit = model.sample(data, progress_bar=False, **options)
    assert np.isfinite(fit.clusters.to_numpy(float)).all()
    np.testing.assert_allclose(fit.membership.sum(axis=1), 1)
    return fit


def test_the_clusters_and_their_parameters_are_found(data, fit):
    assert fit.converged
    assert fit.labels.tolist() == data["true_cluster"].values.tolist()
    np.testing.assert_allclose(fit.parameters["mean_curve"].sel(statistic="mean"), CURVES, atol=0.4)
    np.testing.assert_allclose(fit.clusters["residual_sd_mean"], 0.3, atol=0.1)


def test_new_prior_values_compile_nothing(data, fit):
    with compilations() as compiled:
        model = MODEL.replace(concentration=dist.Gamma(200, 40), within_sd=dist.HalfNormal(0.01))
        other = sample(data, model, seed=1)
    assert compiled == []
    assert other.idata["posterior"]["concentration"].mean() == pytest.approx(5, abs=0.3)
    assert other.clusters["within_sd_mean"].max() < 0.03
    with compilations() as compiled:
        MODEL.replace(within_sd=dist.Weibull(1.0, 1.0)).prepare(data)
    assert compiled


@pytest.mark.parametrize(("factor", "shift"), [(1000, 50), (1e-8, 0), (1e8, -1e12)])
def test_units_do_not_matter(data, fit, factor, shift):
    other = sample((data * factor + shift).assign_coords(time=data["time"] / 60 + 3))
    np.testing.assert_allclose(other.coclustering(), fit.coclustering(), atol=0.02)


def test_constant_rows_form_a_cluster(data):
    flat = data.copy()
    flat[:5] = 0
    labels = sample(flat).labels.to_numpy()
    assert adjusted_rand_score(labels, np.repeat(range(4), [5, 7, 8, 4])) == 1
    assert sample(data * 0 + 7).labels.max() == 0


def test_given_labels_start_the_chains(data):
    names = data.indexes["item"]
    labels = pd.Series(np.array(list("xyz"))[data["true_cluster"]], names)[::-1]
    init = {"labels": labels, "residual_sd": [0.3, 0.3, 0.4], "concentration": 0.1}
    fit = sample(data, init=init, num_warmup=0, num_samples=1, num_chains=1)
    assert (fit.idata["unaligned"]["allocation"].values == data["true_cluster"].values).mean() > 0.9


def test_one_item(data):
    fit = sample(data[:1])
    assert fit.converged
    assert fit.p_num_clusters.to_dict() == {1: 1.0}


def test_one_replicate_with_gaps_and_an_empty_item():
    data = simulated(replicates=1)
    data[0], data[13, 1] = np.nan, np.nan
    fit = sample(data)
    assert fit.converged
    assert adjusted_rand_score(fit.labels[1:], data["true_cluster"][1:]) == 1
    np.testing.assert_allclose(fit.membership.iloc[0], np.array([11, 8, 4]) / 23, atol=0.06)
    np.testing.assert_allclose(fit.clusters["noise_sd_median"], np.hypot(0.15, 0.3), atol=0.2)


def test_large_data_with_missing_cells():
    data = simulated(sizes=(1500, 490, 10), replicates=2)
    data.values[np.random.default_rng(0).random(data.shape) < 0.01] = np.nan
    fit = sample(data, num_samples=200)
    assert adjusted_rand_score(fit.labels, data["true_cluster"]) > 0.99
    assert fit.clusters["size"][:3].tolist() == pytest.approx([1500, 490, 10], abs=3)


def with_values(data, index, value):
    data = data.copy()
    data[index] = value
    return data


DIRECT = bc.Mixture(bc.TimeCourse.direct_defaults())
MISTAKES = {
    "no process named 'OU'.*ou, brownian": lambda d: bc.TimeCourse("OU"),
    "named 'reversion_rate'.*process_sd": lambda d: bc.TimeCourse("drift", reversion_rate=1.0),
    "no prior named 'alpha'.*concentration": lambda d: MODEL.replace(alpha=1.0),
    "within_sd must cover.*-inf": lambda d: bc.TimeCourse(within_sd=dist.Normal(0, 1)),
    "process_sd must cover.*from -1": lambda d: bc.TimeCourse(process_sd=dist.Uniform(-1, 1)),
    "residual_sd must be a positive number": lambda d: bc.TimeCourse(residual_sd=0),
    "start_mean must be.*dist.Normal": lambda d: bc.TimeCourse(start_mean=dist.Cauchy(0, 1)),
    "start_sd cannot be 0": lambda d: bc.TimeCourse(start_mean=0, start_sd=0),
    "concentration must be a positive number": lambda d: bc.DirichletProcess(float("nan")),
    "a positive number.*'gamma'": lambda d: bc.DirichletProcess("gamma"),
    "must be continuous": lambda d: bc.DirichletProcess(dist.Poisson(1.0)),
    "on a single number": lambda d: bc.DirichletProcess(dist.Gamma(np.ones(2), 1.0)),
    "invalid rate": lambda d: bc.DirichletProcess(dist.Gamma(1.0, -1.0, validate_args=False)),
    "must be proper": lambda d: MODEL.replace(
        within_sd=dist.ImproperUniform(dist.constraints.positive, (), ())
    ).sample(d),
    "one number for each of 4": lambda d: bc.Mixture(
        bc.TimeCourse("independent", prior_curve=[0, 1])
    ).sample(d),
    "'3' has identical replicates": lambda d: DIRECT.sample(with_values(d, 3, 0.5)),
    "'2' has the same shape": lambda d: DIRECT.sample(with_values(d, 5, d[2].values)[:, :, :1]),
    "item '7' lies farthest": lambda d: MODEL.sample(with_values(d, (7, 1, 1), 1e12)),
    "Rescale them": lambda d: MODEL.sample(d * 1e200),
    "num_chains must be": lambda d: MODEL.sample(d, num_chains=0),
    "num_samples must be.* at least 5": lambda d: MODEL.sample(d, num_samples=3, thinning=5),
    "one initial label for each of 24": lambda d: MODEL.sample(d, init=[0, 1]),
    "no initial value named 'sd'": lambda d: MODEL.sample(d, init={"sd": 1}),
    "initial within_sd.*not inside": lambda d: MODEL.sample(d, init={"within_sd": -1}),
    "moves must be a list": lambda d: MODEL.sample(d, moves="FRBT"),
    "no sampled parameter named 'sd'": lambda d: MODEL.sample(
        d, moves=[bc.moves.ReflectedWalk({"sd": 0.1})]
    ),
    "step size of within_sd": lambda d: bc.moves.ReflectedWalk({"within_sd": 0}),
    "needs a Gamma prior": lambda d: MODEL.replace(concentration=1).sample(
        d, moves=[bc.moves.ConcentrationGibbs()]
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_before_the_sampler_compiles(data, message):
    with compilations() as compiled, pytest.raises(ValueError, match=message):
        MISTAKES[message](data)
    assert set(compiled) <= {"jit(_sketch_draws)"}
