"""Clusters written as NumPyro functions."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro import sample
from scipy import special, stats
from sklearn.mixture import GaussianMixture

import bayesclust_jax as bc
from bayesclust_jax.families import Cluster
from bayesclust_jax.keys import light
from bayesclust_jax.mcmc import chain, driver
from bayesclust_jax.mcmc.grouped import Grouped
from bayesclust_jax.mcmc.moves.twins import MergeTwins
from bayesclust_jax.mcmc.state import State
from bayesclust_jax.runtime import full_precision
from tests.support import exact
from tests.support.compiling import compilations
from tests.support.errors import assert_enumerated, assert_mean, assert_partitions

TOY = bc.Mixture(bc.NumPyroFamily(exact.toy_model, shared="scale"), exact.partition_prior(None)[0])


@pytest.fixture(scope="module")
def toy():
    return TOY.sample(exact.TOY_VALUES, num_samples=2500, progress_bar=False)


def test_a_model_with_no_conjugate_prior_matches_quadrature(toy):
    with full_precision():
        posterior = exact.toy(heat=1.0)
    assert_enumerated(toy, posterior)
    small = (np.asarray(posterior.states.shared["scale"]) < 0.6).mean()
    assert_mean(toy.idata["posterior"]["scale"] < 0.6, small, slack=0.01)
    assert 0.7 < toy.acceptance_rates["hamiltonian"] < 0.97
    assert toy.plot_clusters().axes
    locations = toy.relabel(2, "data_based")["posterior"]["location"].mean(["chain", "draw"])
    assert np.ptp(locations.values) > 1.5


def test_a_replaced_prior_takes_effect_and_compiles_nothing(toy):
    other = TOY.replace(location=dist.Normal(1, 0.01))
    with compilations() as compiled:
        refit = other.sample(exact.TOY_VALUES, num_samples=100, progress_bar=False)
    assert compiled == []
    assert np.abs(refit.idata["posterior"]["location"] - 1).max() < 0.06
    assert "location: Normal(loc=0, scale=1.5)" in repr(TOY)
    with pytest.raises(ValueError, match="Choose from: location, scale"):
        TOY.replace(locaton=dist.Normal())


def test_a_saved_fit_opens_without_its_function_and_predicts_with_it(toy, tmp_path):
    toy.save(tmp_path / "fit.nc")
    alone = bc.load(tmp_path / "fit.nc")
    assert repr(alone) == repr(toy) and alone.coclustering().equals(toy.coclustering())
    with pytest.raises(ValueError, match=r"family=bc.NumPyroFamily\(toy_model\)"):
        alone.predict([0.0])
    whole = bc.load(tmp_path / "fit.nc", family=TOY.family)
    np.testing.assert_allclose(whole.predict_proba(exact.TOY_VALUES), toy.membership)
    with pytest.raises(ValueError, match="had the settings"):
        bc.load(tmp_path / "fit.nc", family=bc.NumPyroFamily(exact.toy_model))


def beta_bernoulli(x):
    with numpyro.plate("feature", len(x)):
        sample("x", dist.Bernoulli(sample("probability", dist.Beta(1.0, 1.0))), obs=x)


def test_beta_bernoulli_matches_the_exact_posteriors(shared, monkeypatch):
    tiny = json.loads((shared / "reference" / "binary.json").read_text())["tiny"]
    # An empty column, one class of prior on K and equal slots let the cases share compiled code.
    monkeypatch.setattr(driver, "capacity_for", lambda *_: 5)
    for case in (case for case in tiny["cases"] if case["heat"] == 1):
        values = np.pad(
            np.array(tiny[case["data"]], float), [(0, 0), (0, 1)], constant_values=np.nan
        )
        masses = 1 / special.factorial(np.arange(5)) ** (case["prior_K"] == "poisson")
        count = dist.Categorical(masses / masses.sum())
        family = bc.NumPyroFamily(
            beta_bernoulli, probability=dist.Beta(case["alpha"], case["beta"])
        )
        model = bc.Mixture(family, bc.FiniteMixture(count, case["Kmax"], case["gamma"]))
        fit = model.sample(values, num_samples=1500, progress_bar=False)
        assert_partitions(fit, dict(enumerate(case["p_nonempty"], start=1)), case["coclustering"])
        for number, expected in enumerate(case["p_K"], start=1):
            assert_mean(fit.idata["posterior"]["num_components"] == number, expected)


def test_it_works_inside_a_product_whose_items_may_lack_it():
    names, has = list("abcdef"), np.array([1, 1, 0, 1, 1, 0], bool)
    data = bc.data.join(
        answers=bc.data.binary(pd.DataFrame(exact.BINARY_VALUES, names)),
        size=bc.data.variables(pd.DataFrame({"value": exact.TOY_VALUES}, names)[has]),
    )
    family = bc.Product(
        answers=bc.Bernoulli(dist.Beta(0.5, 0.8)), size=bc.NumPyroFamily(exact.toy_model, scale=0.6)
    )
    fit = bc.Mixture(family, exact.partition_prior(4)[0]).sample(
        data, num_samples=2000, progress_bar=False
    )
    evidence = exact.dirichlet_evidence(exact.BINARY_VALUES, [[0.8, 0.5]] * 5, 1.0)
    for subset in range(len(evidence)):
        if len(values := exact.TOY_VALUES[exact.members_of(subset, 6) & has]):
            covariance = 0.36 * np.eye(len(values)) + 1.5**2
            evidence[subset] += stats.multivariate_normal(cov=covariance).logpdf(values)
    partitions = exact.all_partitions(6)
    prior = special.logsumexp(exact.finite_mixture(partitions, np.full(4, 0.25), 0.7), axis=1)
    chances = special.softmax(prior + evidence[exact.subsets_of(partitions)].sum(1))
    assert_enumerated(fit, exact.Posterior(None, None, None, partitions, chances))


def test_optimize_reaches_the_likelihood_of_scikit_learn():
    rng = np.random.default_rng(0)
    values = rng.normal(np.repeat([-2.0, 1.0], [90, 60]), 0.8)
    peer = GaussianMixture(2, covariance_type="tied", tol=1e-10, reg_covar=0, max_iter=1000)
    peer.fit(values[:, None])
    model = bc.Mixture(TOY.family, bc.FiniteMixture(2))
    fit = model.optimize(values, method="ml", num_starts=4)
    assert fit.log_likelihood == pytest.approx(150 * peer.score(values[:, None]), abs=1e-3)
    assert fit.bic == pytest.approx(peer.bic(values[:, None]), abs=1e-2)
    assert np.diff(fit.trace).min() > -1e-9
    np.testing.assert_allclose(
        fit.parameters["scale"], np.sqrt(peer.covariances_.item()), rtol=1e-2
    )
    shrunk = model.replace(location=dist.Normal(0, 0.1)).optimize(values, num_starts=4)
    assert np.ptp(shrunk.parameters["location"].values) < 2 < np.ptp(peer.means_)


def regression(x, y, kind):
    spread = sample("spread", dist.HalfNormal(1.0))
    slopes = sample("slopes", dist.Normal(0.0, spread).expand([2]).to_event(1))
    shares = sample("shares", dist.Dirichlet(jnp.ones(3)))
    sample("y", dist.Normal(x @ slopes, 0.5).to_event(1), obs=y)
    sample("kind", dist.Categorical(shares), obs=kind)


RAGGED = {
    "x": [[[1, 2], [0, 1], [3, 1]], [[2, 2]], [[1, 0], [1, 1]]],
    "y": [[0.5, np.nan, 2.0], [1.0], [0.1, 0.2]],
    "kind": [2, None, 0],
    "note": ["a", "b", "c"],
}
POINT = {"slopes": np.array([0.3, -0.2]), "shares": np.array([0.2, 0.3, 0.5])}


def test_gaps_ragged_rows_and_priors_that_depend_on_a_shared_site():
    family = bc.NumPyroFamily(regression, shared="spread")
    data = family.check(RAGGED)
    assert data["note"].dims == ("item",) and "note" in data.coords
    with full_precision():
        family = family.resolve(data)
        shared = {"spread": np.array(2.0)}
        scores = jax.jit(type(family).score_members)(family, family.reduce(data), POINT, shared)
        prior = jax.jit(type(family).log_retained_prior)(family, POINT, shared)
        expected = [
            np.nansum(stats.norm(np.array(x) @ POINT["slopes"], 0.5).logpdf(y))
            + (0 if kind is None else np.log(POINT["shares"][kind]))
            for x, y, kind in zip(RAGGED["x"], RAGGED["y"], RAGGED["kind"], strict=True)
        ]
        np.testing.assert_allclose(scores, expected)
        np.testing.assert_allclose(
            prior, stats.norm(0, 2).logpdf(POINT["slopes"]).sum() + np.log(2)
        )
    assert family.described_priors["slopes"] == "set by the model"
    with pytest.raises(ValueError, match="Item '1' has a missing value in 'x'"):
        family.reduce(
            family.check(RAGGED | {"x": [*RAGGED["x"][:1], [[2, np.nan]], RAGGED["x"][2]]})
        )


@pytest.mark.parametrize("seen", [lambda y: y > 0, jnp.isnan])
def test_a_gap_that_the_function_would_take_for_data_is_refused(seen):
    family = bc.NumPyroFamily(
        lambda y: sample("y", dist.Bernoulli(logits=1 + centre()), obs=seen(y))
    )
    with pytest.raises(ValueError, match="Item '2' has a missing value in 'y'"):
        bc.Mixture(family).prepare([0, 5, np.nan, 3])


def test_the_likelihood_is_numpyros_under_plates_scales_masks_and_factors():
    def model(y):
        mean = centre()
        with numpyro.plate("row", 2), numpyro.handlers.scale(scale=jnp.array([1.0, 10.0])):
            sample("y", dist.Normal(mean * jnp.ones((2, 2))).to_event(1), obs=y)
        with numpyro.handlers.mask(mask=y > 1):
            sample("large", dist.Normal(mean), obs=y)
        numpyro.factor("extra", -mean * y.sum())

    values, family = np.array([[[0.0, 1.0], [2.0, 3.0]]]), bc.NumPyroFamily(model)
    with full_precision():
        family = family.resolve(data := family.check(values))
        found = jax.jit(type(family).score_members)(family, family.reduce(data), {"a": 0.7}, {})
        joint = jax.jit(lambda y: numpyro.infer.util.log_density(model, (y,), {}, {"a": 0.7})[0])
        assert found.item() == pytest.approx(joint(values[0]).item() - stats.norm.logpdf(0.7))


def test_simulated_data_follow_the_function():
    x = np.random.default_rng(0).normal(size=(3000, 1, 2))
    model = bc.Mixture(bc.NumPyroFamily(regression, shared="spread"))
    data = model.simulate(sizes=[3000], parameters=POINT, x=x, y=np.zeros((3000, 1)))
    residuals = (data["y"].values - x @ POINT["slopes"]).ravel()
    assert stats.kstest(residuals, stats.norm(0, 0.5).cdf).pvalue > 1e-3
    assert stats.chisquare(np.bincount(data["kind"]), 3000 * POINT["shares"]).pvalue > 1e-3


def test_the_proposal_for_many_members_is_their_posterior():
    values = np.random.default_rng(0).normal(3.0, 0.6, 1200)
    members = np.arange(1200) % 6 > 0
    problem = bc.Mixture(bc.NumPyroFamily(exact.toy_model, scale=0.6)).prepare(values)
    cluster = Cluster(1000.0, problem.items.statistics[members].sum(0), members)
    with full_precision():
        fit = jax.jit(bc.NumPyroFamily.fit)
        mean, root = jax.device_get(fit(problem.model.family, cluster, {}, problem.items, 1.0))
    precision = 1000 / 0.36 + 1 / 1.5**2
    assert mean.item() == pytest.approx(values[members].sum() / 0.36 / precision, abs=1e-5)
    assert root.item() ** 2 == pytest.approx(precision, rel=1e-3)


def with_prior(make):
    return lambda y: sample("y", dist.Normal(sample("b", make(y)), 1.0), obs=y)


def centre():
    return sample("a", dist.Normal())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (with_prior(lambda y: dist.Bernoulli(0.5)), "site 'b' is discrete"),
        (lambda y: sample("y", dist.Normal(centre())), "no observed site, only 'a', 'y'"),
        (lambda y: sample("y", dist.Normal(), obs=y), "no latent site"),
        (
            lambda y: sample("y", dist.Normal(centre()).expand([4, 1]), obs=y),
            r"'y' has .* \(4, 1\)",
        ),
        (
            lambda y: sample("y", dist.Normal(centre() + jnp.ones(3) @ y), obs=y),
            "after the site 'a'",
        ),
        (lambda y: sample("y", dist.Normal(np.exp(centre())), obs=y), "in jax.numpy"),
        (with_prior(lambda y: dist.Normal(y.mean())), "site 'b' reads the item's data"),
        (with_prior(lambda y: dist.Uniform(centre(), 9.0)), "range of the site 'b'"),
        (
            with_prior(lambda y: dist.ImproperUniform(dist.constraints.real, (), ())),
            "'b' must be pro",
        ),
        (
            lambda y: sample("y", dist.Normal(numpyro.param("p", 0.0)), obs=y),
            "'p' is a numpyro.param",
        ),
        (
            lambda y: sample("y", dist.Normal(centre()), obs=y, obs_mask=y > 0),
            "'y' has an obs_mask",
        ),
        (lambda y: sample("y", dist.Normal(centre() + centre()), obs=y), "Two sites are named 'a'"),
        (lambda y: sample("y", dist.LogNormal(centre()), obs=y), "Item '1' .* the site 'y'"),
        (lambda y: sample("y", dist.Poisson(jnp.exp(centre())), obs=y), "Item '0' .* the site 'y'"),
        (
            lambda y: sample("y", dist.Gamma(sample("size", dist.Gamma(1))), obs=y),
            "'size' has a name",
        ),
        (lambda y: numpyro.factor("penalty", -(centre() ** 2)), "'penalty' reads no data"),
        (lambda y, z: None, "takes 'z', but the data have only 'y'"),
    ],
)
def test_an_unsupported_model_is_named_with_its_site(model, message):
    with pytest.raises(ValueError, match=message):
        bc.Mixture(bc.NumPyroFamily(model)).prepare({"y": [[1.5, 2.0], [-1.0, 1.0]]})


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"shared": "scales"}, [1.0], "no latent site named 'scales'"),
        ({"shared": ["scale", "location"]}, [1.0], "cannot differ"),
        ({"location": dist.Normal(np.zeros(3))}, [1.0], "its new prior has"),
        ({"location": dist.Poisson(1.0)}, [1.0], "continuous and proper"),
        ({}, [1.0, "two"], "Item '1' has 'two' in 'value'"),
        ({}, [1.0, np.inf], "Item '1' has 'inf'"),
        ({}, {"value": [1.0], "other": [1, 2]}, "'value' has 1, 'other' has 2"),
    ],
)
def test_mistakes_are_named(options, data, message):
    with pytest.raises(ValueError, match=message):
        bc.Mixture(bc.NumPyroFamily(exact.toy_model, **options)).prepare(data)


def test_twins_merge_in_warm_up_only_and_true_clusters_never():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [200, 200, 100])
    values = rng.normal(3.0 * (labels == 2), 0.6)
    problem = bc.Mixture(bc.NumPyroFamily(exact.toy_model, scale=0.6)).prepare(values)

    @jax.jit
    def sizes(problem, num_warmup):
        key = light(jax.random.key(0))
        given = {"labels": labels, "location": np.array([0.0, 0.0, 3.0])}
        first = chain.start(key, *problem, (MergeTwins(),), num_warmup, 3, given, 4)
        last = jax.lax.fori_loop(
            0, 20, lambda n, now: now.sweep(jax.random.fold_in(key, n), problem), first
        )
        return jnp.sort(last.state.sizes)

    with full_precision():
        assert sizes(problem, 20).tolist() == [0, 0, 100, 400]
        assert sizes(problem, 0).tolist() == [0, 100, 200, 200]


@pytest.mark.parametrize("num_clusters", [1, 3, 7])
def test_members_in_blocks_sum_to_each_clusters_score(num_clusters):
    rng, locations = np.random.default_rng(num_clusters), np.linspace(-1, 1, 8)
    values, shares = rng.normal(size=1200), rng.dirichlet(np.full(num_clusters, 0.3))
    labels = rng.choice(rng.permutation(8)[:num_clusters], 1200, p=shares)
    problem = bc.Mixture(bc.NumPyroFamily(exact.toy_model, scale=0.6)).prepare(values)
    state = State(labels, None, np.bincount(labels, minlength=8) * 1.0, None, {}, {}, {}, False)
    with full_precision():
        found = np.asarray(block_totals(state, problem, {"location": locations}))
    scores = stats.norm(locations[labels], 0.6).logpdf(values)
    np.testing.assert_allclose(found, np.bincount(labels, scores, 8))


def test_only_wanted_slots_are_scored():
    values, locations = np.linspace(-2, 2, 7), np.array([-1.0, 0.0, 2.0])
    model, items = bc.Mixture(bc.NumPyroFamily(exact.toy_model, scale=0.6)).prepare(values)
    wanted = np.array([True, False, True])
    with full_precision():
        scores = np.array(model.family.score_slots(items, {"location": locations}, {}, 0.5, wanted))
    expected = 0.5 * stats.norm(locations, 0.6).logpdf(values[:, None])
    np.testing.assert_allclose(scores[:, wanted], expected[:, wanted])
    assert jax.default_backend() != "cpu" or np.isneginf(scores[:, 1]).all()


def heavy_tailed(y):
    location = sample("location", dist.Normal(0, 10).expand([2]).to_event(1))
    sample("y", dist.StudentT(4.0, location, sample("scale", dist.LogNormal(0, 1))), obs=y)


def test_warm_up_frees_a_fixed_number_of_components_from_a_bad_start():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [130, 78, 52])
    values = np.array([[0, 0], [6, 1], [1, 7]])[truth] + rng.standard_t(4, (260, 2))
    # Two clusters share a component, and the third has two.
    start = np.where(truth < 2, 0, 1 + (values[:, 0] > 1))
    fit = bc.Mixture(bc.NumPyroFamily(heavy_tailed), bc.FiniteMixture(3)).sample(
        values, num_samples=1, num_chains=128, num_superchains=128, init=start, progress_bar=False
    )
    largest = fit.idata["unaligned"]["size"].max("slot")
    assert (largest > 170).sum() <= 4


@jax.jit
def block_totals(state, problem, retained):
    return Grouped.of(state, problem.items).totals(problem.model.family, retained, {}, 8)
