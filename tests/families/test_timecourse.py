"""The family's densities and draws against one dense Gaussian."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesclust_jax as bc
from bayesclust_jax.families import Cluster
from bayesclust_jax.priors import sketch
from bayesclust_jax.runtime import full_precision
from tests.support import dense

PROCESSES = ["ou", "brownian", "drift", "independent"]
TIMES = [1.0, 1.5, 4.0, 5.0, 9.0]
NORMALS = {"start_mean": (0.3, 0.7), "process_mean": (-0.2, 0.4)}
PRIOR_CURVE = np.array([0.1, 0.0, -0.5, 0.2, 1.0])


def resolved(process, values):
    names = bc.TimeCourse(process).priors
    chosen = {name: dist.Normal(*pair) for name, pair in NORMALS.items()}
    chosen |= {"prior_curve": PRIOR_CURVE, "sampling_sd": dist.HalfNormal(1.0)}
    family = bc.TimeCourse(process, **{n: p for n, p in chosen.items() if n in names})
    model, items = bc.Mixture(family).prepare(bc.data.timecourse(values, times=TIMES))
    return model.family, items


def random_parameters(rng, family):
    retained = {name: np.exp(rng.normal(-1, 1)) for name in family.retained_priors}
    return retained, retained | NORMALS | {"prior_curve": PRIOR_CURVE}


def whole(items):
    return Cluster(np.float64(len(items.statistics)), items.statistics.sum(0))


def call(method, family, *arguments):
    with full_precision():
        return jax.device_get(_call(method, family, *arguments))


_call = jax.jit(lambda name, family, *rest: getattr(family, name)(*rest), static_argnums=0)


@pytest.mark.parametrize("replicates", [1, 3])
@pytest.mark.parametrize("process", PROCESSES)
@given(seed=st.integers(0, 10**6), size=st.integers(1, 6), heat=st.sampled_from([1.0, 0.6, 0.05]))
def test_marginal_is_the_dense_gaussian(process, replicates, seed, size, heat):
    rng = np.random.default_rng(seed)
    values = rng.normal(0.5, 1, (size, len(TIMES), replicates))
    family, items = resolved(process, values)
    retained, everything = random_parameters(rng, family)
    found = call("log_marginal", family, whole(items), retained, {}, None, heat)
    assert found == pytest.approx(dense.log_marginal(values, process, TIMES, everything, heat))


@given(seed=st.integers(0, 10**6), heat=st.sampled_from([1.0, 0.4]))
def test_score_integrates_out_missing_cells(seed, heat):
    rng = np.random.default_rng(seed)
    values = rng.normal(3, 1, (4, len(TIMES), 3))
    values[1:][rng.random(values[1:].shape) < 0.4] = np.nan
    values[3] = np.nan
    family, items = resolved("ou", values)
    parameters = {name: np.exp(rng.normal(-1, 1, 2)) for name in family.retained_priors}
    parameters["mean_curve"] = rng.normal(3, 1, (2, len(TIMES)))

    covariance = dense.item_covariance(len(TIMES), 3, parameters)
    means = np.repeat(parameters["mean_curve"], 3, axis=1)
    expected = [dense.log_normal(item.ravel(), means, covariance / heat) for item in values]
    expected += dense.heating_constant(covariance, heat)
    found = call("score", family, items.take(slice(None)), parameters, {}, heat)
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("size", [0, 3])
@pytest.mark.parametrize("process", PROCESSES)
def test_mean_curves_follow_their_conditional(process, size):
    rng, heat, count = np.random.default_rng(0), 0.7, 20_000
    values = rng.normal(0.5, 1, (3, len(TIMES), 2))
    family, items = resolved(process, values)
    retained, everything = random_parameters(rng, family)
    mean, covariance = dense.curve_prior(process, TIMES, everything)
    cluster = whole(items) if size else Cluster(0.0, 0 * items.statistics[0])
    if size:
        expected, total, _ = dense.cluster_gaussian(values.shape, process, TIMES, everything, heat)
        cross = covariance[:, np.indices(values.shape)[1].ravel()]
        mean = mean + cross @ np.linalg.solve(total, values.ravel() - expected)
        covariance = covariance - cross @ np.linalg.solve(total, cross.T)

    with full_precision():
        draw = jax.vmap(lambda key: family.complete(key, cluster, retained, {}, jnp.asarray(heat)))
        curves = np.asarray(jax.jit(draw)(jax.random.split(jax.random.key(0), count))["mean_curve"])
    white = np.linalg.solve(np.linalg.cholesky(covariance), (curves - mean).T)
    assert np.abs(white.mean(1)).max() < 4 / np.sqrt(count)
    assert np.abs(np.cov(white) - np.eye(len(TIMES))).max() < 4 * np.sqrt(2 / count)


@pytest.mark.parametrize(
    ("process", "replicates", "size"),
    [("ou", 3, 1), ("ou", 1, 4), ("brownian", 2, 2), ("drift", 2, 40), ("independent", 1, 1)],
)
def test_proposals_report_their_own_density(process, replicates, size):
    """Weighting by a known density over the reported one must average 1."""
    values = np.random.default_rng(0).normal(size=(size, len(TIMES), replicates))
    family, items = resolved(process, values)

    def propose(key, current, keep):
        return family.propose(key, whole(items), {}, jnp.ones(()), current, keep)

    with full_precision():
        keys = jax.random.split(jax.random.key(0), 40_000)
        many = jax.jit(jax.vmap(propose, (0, 0, None)))
        unused = {name: np.ones(len(keys)) for name in family.retained_priors}
        drawn, log_density = jax.device_get(many(keys, unused, False))
        kept, log_density_kept = jax.device_get(many(keys[::-1], drawn, True))
    np.testing.assert_equal(kept, drawn)
    np.testing.assert_allclose(log_density_kept, log_density, atol=1e-9)

    boxes = [(x, *np.quantile(x, [0.15, 0.85])) for x in drawn.values()]
    uniform = sum(stats.uniform(low, high - low).logpdf(x) for x, low, high in boxes)
    weights = np.exp(uniform - log_density)
    assert stats.sem(weights) < 0.05
    assert abs(weights.mean() - 1) < 4 * stats.sem(weights)


@pytest.mark.parametrize("process", PROCESSES)
@given(power=st.integers(-8, 8), shift=st.floats(-50, 50), hours=st.sampled_from([1 / 60, 1e3]))
def test_default_priors_follow_the_units(process, power, shift, hours):
    """At matching prior quantiles, the marginal changes by the Jacobian alone."""
    values, factor = np.random.default_rng(0).normal(size=(4, len(TIMES), 2)), 10.0**power

    def marginal(values, times):
        data = bc.data.timecourse(values, times=times)
        (family, _), items = bc.Mixture(bc.TimeCourse(process)).prepare(data)
        retained = {name: family.sketches[name].low for name in family.retained_priors}
        return call("log_marginal", family, whole(items), retained, {}, None, 1.0)

    changed = marginal((values + shift) * factor, np.multiply(TIMES, hours) + 7)
    assert changed + values.size * np.log(factor) == pytest.approx(marginal(values, TIMES))


def test_direct_defaults_are_the_published_numbers():
    model = bc.Mixture(bc.TimeCourse.direct_defaults(), bc.DirichletProcess(2))
    assert repr(model).splitlines()[1:] == [
        "  within_sd: Uniform(low=0, high=1)",
        "  sampling_sd: Uniform(low=0, high=1)",
        "  residual_sd: Uniform(low=0, high=1)",
        "  start_mean: Normal(loc=0, scale=0.2)",
        "  start_sd: Uniform(low=0, high=0.2)",
        "  process_mean: Normal(loc=0, scale=0.5)",
        "  process_sd: Uniform(low=0, high=1)",
        "  reversion_rate: Gamma(concentration=0.5, rate=0.5)",
        "  concentration: 2",
    ]


def test_a_sketch_holds_the_percentiles():
    with full_precision():
        np.testing.assert_allclose(sketch("x", dist.Uniform(0, 1)), [0.16, 0.5, 0.84], atol=0.06)
