"""Whole fits of binary and categorical tables."""

from pathlib import Path

import arviz as az
import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro.infer import MCMC
from scipy import special
from typer.testing import CliRunner

import bayesclust_jax as bc
from bayesclust_jax.cli import app
from bayesclust_jax.families import Cluster
from bayesclust_jax.keys import light
from bayesclust_jax.runtime import full_precision
from tests.support import exact
from tests.support.compiling import compilations
from tests.support.errors import assert_enumerated, assert_mean

TINY = bc.Mixture(bc.Bernoulli(dist.Beta(0.5, 0.8)), exact.partition_prior(4)[0])
MODEL = bc.Mixture(bc.Bernoulli(), bc.FiniteMixture())
PROFILES = np.repeat(0.05 + 0.9 * np.eye(3), 6, axis=1)
GIBBS = ["collapsed_gibbs"]


def sample(model, data, **options):
    return model.sample(data, progress_bar=False, **options)


def enumerated(make, **options):
    with full_precision():
        return make(heat=1.0, **options)


@pytest.fixture(scope="module")
def tiny():
    return sample(TINY, exact.BINARY_VALUES, num_samples=5000)


@pytest.fixture(scope="module")
def data():
    chosen = {"probability": PROFILES}
    simulated = MODEL.simulate(sizes=[30, 20, 10], parameters=chosen, num_features=18, missing=0.1)
    return simulated.drop_vars("true_probability")


@pytest.fixture(scope="module")
def fit(data):
    return sample(MODEL, data)


def test_clusters_components_and_gaps_match_the_enumeration(tiny):
    posterior = enumerated(exact.bernoulli)
    assert_enumerated(tiny, posterior)
    prior = exact.finite_mixture(posterior.partitions, np.full(4, 0.25), 0.7)
    possible = posterior.probabilities > 0
    components = posterior.probabilities[possible] @ special.softmax(prior[possible], axis=1)
    for count, expected in enumerate(components, start=1):
        assert_mean(tiny.idata["posterior"]["num_components"] == count, expected)

    values, found = exact.BINARY_VALUES, tiny.missing_probabilities
    assert len(found) == np.isnan(values).sum()
    for (item, feature), probability in zip(np.argwhere(np.isnan(values)), found, strict=True):
        mates = (posterior.partitions == posterior.partitions[:, [item]]).astype(int)
        ones, seen = mates @ (values[:, feature] == 1), mates @ np.isfinite(values[:, feature])
        expected = posterior.probabilities @ ((0.5 + ones) / (1.3 + seen))
        assert probability == pytest.approx(expected, abs=4.5 * 0.4 / np.sqrt(10_000))


def test_empty_components_keep_their_prior(tiny):
    tree = tiny.relabel(4, "ordering")
    raw, allocations = tree["unrelabelled"], tree["relabelling"]["allocation"].values
    np.testing.assert_allclose(raw["weight"].sum("component"), 1)
    occupied = np.array([len(set(row)) for row in allocations.reshape(-1, 6)])
    last = raw["probability"].values.reshape(-1, 4, 5)[occupied == 2, 2:]
    assert last.mean() == pytest.approx(0.5 / 1.3, abs=4.5 * 0.33 / np.sqrt(last.size / 2))
    weights = raw["weight"].values.reshape(-1, 4)[occupied == 2, 3]
    assert weights.mean() == pytest.approx(0.7 / 8.8, abs=4.5 * 0.09 / np.sqrt(len(weights)))


def test_a_sparse_prior_on_the_weights_can_be_relabelled():
    fit = sample(TINY.replace(weight_concentration=0.001), exact.BINARY_VALUES, num_samples=100)
    weights = fit.relabel(4)["posterior"]["weight"]
    assert weights.mean(["chain", "draw"]).max() > 0.95


def test_probabilities_that_round_to_one_keep_their_heated_likelihood():
    problem = TINY.replace(probability=dist.Beta(0.01, 0.01)).prepare([[0]])
    family, empty = problem.model.family, Cluster(0.0, np.zeros(1))

    def heated(key):
        parameters = family.complete_for_scoring(key, empty, {}, {}, 1.0)
        return family.score(problem.items, jax.tree.map(lambda v: v[None], parameters), {}, 0.02)

    with full_precision():
        keys = jax.random.split(light(jax.random.key(0)), 20_000)
        found = np.exp(jax.jit(jax.vmap(heated))(keys)).mean()
    assert found == pytest.approx(special.beta(0.01, 0.03) / special.beta(0.01, 0.01), abs=0.012)


def test_mass_at_the_priors_end_is_reported(tiny, fit):
    assert "The prior ends at 4 components" in repr(tiny)
    assert "The prior ends" not in repr(fit) and "may be empty" in repr(fit)


def test_the_textbook_sampler_runs_under_numpyro():
    kernel = bc.AllocationSampler(TINY, moves="textbook", ejection_probability=0.3)
    with jax.enable_x64(True):
        mcmc = MCMC(kernel, num_warmup=10, num_samples=10_000, progress_bar=False)
        mcmc.run(jax.random.key(0), exact.BINARY_VALUES)
    found = bc.Fit.from_mcmc(mcmc)
    assert_enumerated(found, enumerated(exact.bernoulli))
    rates = found.acceptance_rates
    assert rates.index.tolist() == ["collapsed_gibbs", "m1", "m2", "m3", "eject_absorb"]
    assert rates.between(0.05, 0.95).all()
    assert mcmc.last_state.chain.moves[-1].empty_chance == 0.3


def test_a_run_can_be_built_under_jit():
    def run(key, problem):
        inner = bc.AllocationSampler(TINY.replace(max_components=3), moves=GIBBS)
        kernel = bc.ReplicaExchange(inner, 2)
        mcmc = MCMC(kernel, num_warmup=1, num_samples=5, progress_bar=False)
        mcmc.run(key, problem)
        return mcmc.get_samples()["size"]

    with jax.enable_x64(True):
        problem = TINY.replace(max_components=3).prepare(exact.BINARY_VALUES)
        assert jax.eval_shape(run, jax.random.key(0), problem).shape == (5, 4)


def test_latent_classes_match_the_enumeration():
    family = bc.Categorical(dist.Dirichlet(np.full(2, 0.6)))
    model = bc.Mixture(family, exact.partition_prior(None)[0])
    found = sample(model, exact.LEVEL_CODES, moves=GIBBS, num_samples=4000)
    assert_enumerated(found, enumerated(exact.categorical))
    gaps = found.missing_probabilities
    assert gaps.groupby(["item", "feature"]).size().tolist() == [2, 4, 3]
    np.testing.assert_allclose(gaps.groupby(["item", "feature"]).sum(), 1)
    assert found.parameters.sizes["category"] == 9
    assert found.plot_clusters().axes and found.plot_data().axes
    with pytest.raises(ValueError, match="infinitely many"):
        _ = found.p_num_components


def test_a_default_run_finds_the_simulated_clusters(fit, data):
    assert fit.converged and fit.p_num_components.idxmax() == 3
    assert fit.labels.tolist() == data["true_cluster"].values.tolist()
    assert np.abs(fit.parameters["probability"].sel(statistic="mean") - PROFILES).mean() < 0.08
    assert az.summary(fit.idata)["r_hat"].max() < 1.05
    assert np.isfinite(az.loo(fit.idata).elpd)
    assert fit.predict(PROFILES.round()).tolist() == [0, 1, 2]
    assert fit.predict_proba(np.where(np.eye(18)[:1], 1, np.nan)).idxmax(axis=1).tolist() == [0]


@pytest.mark.parametrize("method", bc.relabel.METHODS)
def test_relabelled_chains_agree(fit, method):
    tree = fit.relabel(method=method, truth=2 - fit.data["true_cluster"].values)
    assert az.rhat(tree, group="unrelabelled")["probability"].max() > 1.5
    if method == "ordering":  # the weights overlap, so they do not tell the components apart
        assert (np.diff(tree["posterior"]["weight"]) > 0).all()
        return
    assert az.rhat(tree)["probability"].max() < 1.05
    means = tree["posterior"]["probability"].mean(["chain", "draw"])
    assert np.abs(means - PROFILES[::-1]).mean() < 0.08
    assert (tree["clustering"]["label"] == 2 - fit.data["true_cluster"]).all()
    assert (tree["relabelling"]["allocation"] == tree["clustering"]["label"]).mean() > 0.98


def test_an_unvisited_count_is_refused(fit):
    with pytest.raises(ValueError, match="0, 0, 0, 0 draws with 15 components"):
        fit.relabel(15)


def test_new_prior_values_compile_nothing(fit, data):
    other = MODEL.replace(
        probability=dist.Beta(0.5, 2), num_components=dist.Poisson(3), weight_concentration=2
    )
    with compilations() as compiled:
        refit = sample(other, data)
    assert compiled == []
    assert refit.priors["probability"] == "Beta(concentration1=0.5, concentration0=2)"


def test_a_saved_fit_does_all_that_the_fit_did(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bc.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(fit)
    assert loaded.missing_probabilities.equals(fit.missing_probabilities)
    assert loaded.relabel().identical(fit.relabel())


def test_a_fit_saved_in_format_1_opens():
    loaded = bc.load(Path(__file__).parent / "saved" / "binary-format-1.nc")
    assert loaded.labels.tolist() == [0, 0, 0, 1, 1]
    assert loaded.predict([["no"] * 8]).tolist() == [1]
    assert loaded.replicas.loc[0, "heat"].tolist() == [1, 0.5]


@pytest.mark.parametrize("most", [1, 2])
def test_few_components_are_respected(data, most):
    found = sample(MODEL.replace(max_components=most), data, num_samples=50)
    assert found.p_num_components.to_dict() == {most: 1}
    assert found.plot_relabelling().axes and found.plot_num_clusters().axes


def test_one_row_leaves_the_prior_on_components():
    found = sample(MODEL, [[1, 0, None]], moves=GIBBS, num_samples=2000)
    assert_mean(found.idata["posterior"]["num_components"] == 1, 1 / (np.e - 1))
    assert found.missing_probabilities.item() == pytest.approx(0.5, abs=0.02)


def test_wide_tables_with_empty_and_constant_parts_work():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [7, 5])
    values = 1.0 * (rng.random((12, 5000)) < rng.beta(0.5, 0.5, (2, 5000))[labels])
    values[:, 0], values[:, 1], values[0] = np.nan, 1, np.nan
    found = sample(MODEL, values, num_warmup=10, num_samples=10, num_chains=2)
    assert (found.coclustering().values == (labels[:, None] == labels))[1:, 1:].all()
    assert np.isfinite(found.idata["sample_stats"]["lp"]).all()
    assert len(found.plot_clusters().axes[0].patches) == 80


def test_simulated_levels_have_the_chosen_probabilities():
    chances = np.array([[0.2, 0.8, 0.1, 0.0, 0.9], [1, 0, 0.3, 0.3, 0.4]])
    design = {"num_features": 2, "num_levels": [2, 3], "parameters": {"probability": chances}}
    simulated = bc.Mixture(bc.Categorical()).simulate(sizes=[4000, 4000], **design)
    codes = simulated.values.reshape(2, 4000, 2, 1)
    shares = np.hstack([(codes[:, :, j] == np.arange(2 + j)).mean(1) for j in range(2)])
    np.testing.assert_allclose(shares, chances, atol=4.5 * 0.5 / np.sqrt(4000))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bc.Bernoulli(dist.Uniform(0.0, 1.0)), "must be a Beta"),
        (lambda: bc.Categorical(0.5), "must be one Dirichlet"),
        (lambda: MODEL.replace(probability=dist.Beta(np.ones(3), 1)).prepare([[0, 1]]), "3 values"),
        (lambda: MODEL.prepare(bc.data.categorical([[0, 1]])), "read as categorical"),
        (lambda: MODEL.sample([[0, 2]]), "bc.data.categorical"),
        (lambda: MODEL.sample([[0, 1]], moves=["m5"]), "no move named 'm5'"),
        (lambda: bc.Mixture(bc.Bernoulli()).sample([[0, 1]], moves=["m1"]), "use SplitMerge"),
        (lambda: TINY.sample(exact.BINARY_VALUES, init=range(6)), "the prior allows 4"),
        (lambda: bc.AllocationSampler(MODEL, ejection_probability=1), "between 0 and 1"),
        (lambda: MODEL.simulate(3), "num_features=20"),
        (lambda: MODEL.simulate(3, num_features=2, parameters={"probability": 2}), "between 0 and"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_command_writes_its_tables(fit, data, tmp_path):
    table = data.to_pandas().replace({1: "2", 0: "1"}).rename(index="=id{}".format)
    table.rename(columns="${}$".format).to_csv(tmp_path / "in.csv", sep=";", na_rep="-9")
    arguments = ["binary", str(tmp_path / "in.csv"), "--out", str(tmp_path / "out"), "--quiet"]
    refused = CliRunner().invoke(app, arguments)
    assert refused.exit_code == 2 and "--positive" in refused.stderr and "bc." not in refused.stderr
    done = CliRunner().invoke(app, [*arguments, "--positive", "2", "--missing", "-9", "--draws"])
    assert done.exit_code == 0

    def read(name):
        return pd.read_csv(tmp_path / "out" / f"{name}.csv")

    assert read("assignments")["cluster"].tolist() == fit.labels.tolist()
    assert read("assignments")["item"].str.startswith("'=id").all()
    assert read("missing")["probability"].values == pytest.approx(
        fit.missing_probabilities, abs=1e-6
    )
    assert read("num_components")["probability"].tolist() == fit.p_num_components.tolist()
    assert len(read("probabilities")) == PROFILES.size
    assert (read("draws_labels")["num_components"] >= 3).all()
    assert 'alt="data" src="data:' in (tmp_path / "out" / "summary.html").read_text()
