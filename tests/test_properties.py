"""Odd shapes, gaps and scales give finite results or a clear error, from every entry point.

Shapes vary where little compiles. Sampling and EM keep one shape, and vary the values in it.
With BAYESCLUST_THOROUGH=1 there are five times the examples, and every family is in every test.
"""

import dis
import os
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from numpyro.infer import MCMC

import bayesclust_jax as bc

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning",
    "ignore::bayesclust_jax.ConvergenceWarning",
    "ignore:.*genes are constant",
)

THOROUGH = bool(os.environ.get("BAYESCLUST_THOROUGH"))
ITEMS, COLUMNS = 8, 4
BRIEFLY = {"num_warmup": 20, "num_samples": 10, "num_chains": 2, "progress_bar": False}
FLAWS = ("constant column", "duplicates", "all equal", "outlier", "unequal columns")
GAPS = ("scattered", "row", "column", "nearly all")


class Table(NamedTuple):
    """Two groups of rows, and what is odd about them."""

    seed: int = 0
    scale: float = 1.0
    offset: float = 0.0  # in units of the scale
    flaws: frozenset = frozenset()
    gaps: frozenset = frozenset()
    shape: tuple = (ITEMS, COLUMNS)

    @property
    def is_ordinary(self):
        return not (self.flaws or self.gaps) and self.shape == (ITEMS, COLUMNS)

    def plain(self):
        """Before scaling."""
        rng, (rows, columns) = np.random.default_rng(self.seed), self.shape
        values = rng.normal(size=self.shape) + np.outer(
            np.arange(rows) % 2, rng.normal(0, 4, columns)
        )
        if "constant column" in self.flaws:
            values[:, 0] = 0.1
        if "duplicates" in self.flaws:
            values[rows // 2 :] = values[0]
        if "all equal" in self.flaws:
            values[:] = values[0, 0]
        if "outlier" in self.flaws:
            values[-1, -1] = 1e5
        if "unequal columns" in self.flaws:
            values[:, -1] *= 1e-8
        return values

    def with_gaps(self, values):
        lost, chance = (
            np.zeros(self.shape, bool),
            np.random.default_rng(self.seed).random(self.shape),
        )
        lost |= chance < 0.3 * ("scattered" in self.gaps) + 0.9 * ("nearly all" in self.gaps)
        lost[0] |= "row" in self.gaps
        lost[:, 1:2] |= "column" in self.gaps
        return np.where(lost, np.nan, values)

    def complete(self):
        return (self.plain() + self.offset) * self.scale

    def values(self):
        return self.with_gaps(self.complete())

    def codes(self, count):
        return self.with_gaps(np.floor(self.plain()) % count)

    @property
    def times(self):
        """In a unit of their own."""
        return (np.arange(self.shape[1]) ** 1.5 + self.offset) / self.scale


SCALES = st.sampled_from([1e-8, 1e8, 1e-4, 1e4, 1.0, 3e-7, 7e6])
UNITS = {"seed": st.integers(0, 999), "scale": SCALES, "offset": st.sampled_from([0, 1e3, -1e6])}
ODDITIES = {
    "flaws": st.frozensets(st.sampled_from(FLAWS), max_size=2),
    "gaps": st.frozensets(st.sampled_from(GAPS), max_size=2),
}
SHAPES = st.tuples(st.sampled_from([1, 2, 3, 9, 30]), st.sampled_from([1, 2, 3, 6]))


def tables_with(**strategies):
    return st.fixed_dictionaries(UNITS | strategies).map(lambda fields: Table(**fields))


ordinary_tables, tables = tables_with(), tables_with(**ODDITIES)
tables_of_any_shape = tables_with(**ODDITIES, shape=SHAPES)


@pytest.fixture(autouse=True, scope="module")
def quick_compilation():
    """These programs run for far less time than optimizing them would take."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
    jax.clear_caches()


def examples(count):
    """Shrinking a failure would take minutes."""
    count *= 5 if THOROUGH else 1
    phases = Phase.explicit, Phase.generate
    return settings(max_examples=count, phases=phases, suppress_health_check=list(HealthCheck))


@contextmanager
def clear_errors(table):
    """Passes over an error that the package raises itself, unless the table is ordinary."""
    try:
        yield
    except (ValueError, TypeError) as error:
        last = error.__traceback__
        while last.tb_next:
            last = last.tb_next
        code = last.tb_frame.f_code
        is_ours = Path(code.co_filename).is_relative_to(Path(bc.__file__).parent)
        is_meant = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        if table.is_ordinary or not (is_ours and is_meant):
            raise


def assert_finite(*results):
    for result in results:
        for leaf in getattr(result, "data_vars", {"": result}).values():
            assert np.isfinite(np.asarray(leaf, float)).all(), leaf


def assert_probabilities(table):
    values = np.asarray(table)
    assert values.min() >= 0
    np.testing.assert_allclose(values.sum(-1), 1, atol=1e-5)


def answers(table):
    return bc.data.binary(table.codes(2))


def choices(table):
    return bc.data.categorical(table.codes(3), levels=[0, 1, 2])


def counts(table):
    values = np.abs(table.with_gaps(table.plain())) * 5 * table.scale
    return bc.data.counts(values.round(), size_factors=np.full(len(values), table.scale))


def visits(table):
    rows = [["abc"[int(c)] if c == c else None for c in row] for row in table.codes(3)]
    return bc.data.sequences(rows, states=list("abc"))


def growth(table):
    owners, times = np.meshgrid(range(table.shape[0]), table.times, indexing="ij")
    columns = {"id": owners, "time": times, "value": table.values()}
    frame = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    return bc.data.curves(frame, id="id", time="time", value="value")


def courses(table):
    """Two replicates if the columns pair up."""
    values = table.values().reshape(table.shape[0], -1, 2 - table.shape[1] % 2)
    return bc.data.timecourse(values, times=table.times[: values.shape[1]])


def level(y):
    mean = numpyro.sample("mean", dist.Normal(0.0, 3.0))
    numpyro.sample("y", dist.StudentT(4.0, mean, 1.0), obs=y)


def all_discrete(table):
    return bc.data.join(a=answers(table), b=choices(table), c=counts(table), d=visits(table))


FAMILIES = {
    "Bernoulli": (bc.Bernoulli(), answers),
    "Categorical": (bc.Categorical(), choices),
    "Poisson": (bc.Poisson(), counts),
    "NegativeBinomial": (bc.NegativeBinomial(), counts),
    "MarkovChain": (bc.MarkovChain(end_state=True), visits),
    "Gaussian": (bc.Gaussian(), Table.complete),
    "diagonal Gaussian": (bc.Gaussian("diagonal"), Table.values),
    "Curves": (bc.Curves(2), growth),
    "random intercept": (bc.Curves(1, random_intercept=True), growth),
    "TimeCourse": (bc.TimeCourse(), courses),
    "NumPyroFamily": (bc.NumPyroFamily(level), lambda table: {"y": table.values()}),
    "Product": (
        bc.Product(a=bc.Bernoulli(), b=bc.Categorical(), c=bc.Poisson(), d=bc.MarkovChain()),
        all_discrete,
    ),
}
COMPILED_BY_SHAPE = {"NegativeBinomial", "NumPyroFamily"}
COMPILED_BY_GAPS = {"TimeCourse", "random intercept", "Bernoulli"}
FREE_OF_UNITS = ["Gaussian", "diagonal Gaussian", "Curves", "random intercept", "TimeCourse"]
# A sampler compiles for up to a minute. For EM, the product stands for the families in it.
SAMPLED = [*FAMILIES] if THOROUGH else ["Poisson", "TimeCourse"]
OPTIMIZED = [*FAMILIES] if THOROUGH else ["Product", *FREE_OF_UNITS]
SIMULATED = [name for name in FAMILIES if THOROUGH or name not in {*COMPILED_BY_SHAPE, "Product"}]


def case(name, table):
    """A family, and data for which it compiles only once."""
    family, read = FAMILIES[name]
    if name in COMPILED_BY_GAPS and table.shape == (ITEMS, COLUMNS):
        table = table._replace(gaps=frozenset(["column"]))
    return family, read(table)


@pytest.mark.parametrize("name", sorted(FAMILIES.keys() - COMPILED_BY_SHAPE))
@examples(25)
@given(tables_of_any_shape)
@example(Table())
def test_data_of_any_shape_are_prepared(name, table):
    family, read = FAMILIES[name]
    with clear_errors(table):
        model, data = bc.Mixture(family), read(table)
        assert_finite(*jax.tree.leaves(model.prepare(data).items))
        assert_finite(*jax.tree.leaves(model.scaled_to(data).priors))


def assert_summaries(result, new):
    assert_probabilities(result.membership)
    assert_probabilities(result.predict_proba(new))
    assert_finite(result.parameters, result.coclustering(), result.clusters["size"])
    assert "cluster" in repr(result)


@pytest.mark.parametrize("name", OPTIMIZED)
@examples(4)
@given(tables)
@example(Table())
def test_em_is_finite(name, table):
    with clear_errors(table):
        family, data = case(name, table)
        model = bc.Mixture(family, bc.FiniteMixture(2))
        options = {"method": ("map", "ml")[table.seed % 2], "num_starts": 1, "max_steps": 30}
        optimum = model.optimize(data, **options)
        assert_finite(optimum.log_likelihood, optimum.score_samples(data))
        assert_summaries(optimum, data)
        assert_finite(model.select(data, [1, 2], **options).table)
        strangers = case(name, table._replace(seed=1000, flaws=frozenset(["outlier"])))[1]
        assert_probabilities(optimum.predict_proba(strangers))


@pytest.mark.parametrize("name", SAMPLED)
@examples(6)
@given(tables)
@example(Table())
def test_sampling_is_finite(name, table):
    with clear_errors(table):
        family, data = case(name, table)
        fit = bc.Mixture(family).sample(data, **BRIEFLY)
        assert_finite(fit.idata["sample_stats"]["lp"], fit.idata["posterior"].to_dataset())
        assert_finite(fit.idata["log_likelihood"].to_dataset())
        assert_probabilities(fit.p_num_clusters)
        assert_summaries(fit, data)


@pytest.mark.parametrize("name", FREE_OF_UNITS)
@examples(4)
@given(ordinary_tables)
def test_units_do_not_matter_to_em(name, table):
    def membership(table):
        family, data = case(name, table)
        model = bc.Mixture(family, bc.FiniteMixture(2))
        return model.optimize(data, init=np.arange(ITEMS) // 4, max_steps=5).membership

    np.testing.assert_allclose(membership(table), membership(Table(table.seed)), atol=1e-4)


@pytest.mark.parametrize("name", [name for name in SAMPLED if name in FREE_OF_UNITS])
@examples(3)
@given(ordinary_tables)
def test_units_do_not_matter_to_the_draws(name, table):
    def allocations(table):
        family, data = case(name, table)
        return bc.Mixture(family).sample(data, **BRIEFLY).idata["unaligned"]["allocation"]

    np.testing.assert_array_equal(allocations(table), allocations(Table(table.seed)))


@pytest.mark.parametrize("name", [*FAMILIES] if THOROUGH else [*SAMPLED, "Gaussian", "Curves"])
@examples(4)
@given(tables)
@example(Table())
def test_prior_draws_are_finite_where_the_data_are(name, table):
    with clear_errors(table):
        family, data = case(name, table)
        tree = bc.Mixture(family).sample_prior(data, 3)
        assert_finite(tree["prior"].to_dataset())
        for outcome, drawn in tree["prior_predictive"].data_vars.items():
            assert (np.isfinite(drawn) == np.isfinite(tree["observed_data"][outcome])).all()


@examples(15)
@given(SCALES, st.sampled_from([1, 2, 50, 10**8]), st.sampled_from(["fixed", "random", "finite"]))
def test_prior_numbers_of_clusters_are_probabilities(scale, num_items, kind):
    partition = {
        "fixed": lambda: bc.DirichletProcess(scale),
        "random": lambda: bc.DirichletProcess(dist.Gamma(2.0, 1 / scale)),
        "finite": lambda: bc.FiniteMixture(5, weight_concentration=scale),
    }[kind]()
    shares = bc.Mixture(bc.Bernoulli(), partition).prior_num_clusters(num_items)
    assert shares.min() >= 0 and shares.sum() <= 1 + 1e-5
    if num_items <= 50 or kind == "finite":  # otherwise mass can lie past the last count
        assert_probabilities(shares)


def designs(table):
    """By family: priors of the table's scale, and a design of its shape."""
    scale, times = table.scale, table.times
    cells = {"num_features": COLUMNS, "missing": 0.3}
    return {
        "Bernoulli": ({"probability": dist.Beta(scale, 1 / scale)}, cells),
        "Categorical": ({"probability": dist.Dirichlet(np.full(3, scale))}, cells),
        "Poisson": ({"rate": dist.Gamma(1.0, scale)}, cells),
        "NegativeBinomial": ({"rate": dist.LogNormal(np.log(scale), 1.0)}, cells),
        "MarkovChain": ({"initial": dist.Dirichlet(np.full(3, scale))}, {"states": 3}),
        "Gaussian": ({"scale": scale, "mean_weight": scale}, {"num_features": COLUMNS}),
        "random intercept": ({"variance": dist.InverseGamma(2.0, scale)}, {"times": times}),
        "TimeCourse": ({"residual_sd": scale}, {"times": times, "num_replicates": 2}),
        "NumPyroFamily": ({"mean": dist.Normal(table.offset, scale)}, {}),
        "Product": ({}, {"a": cells, "b": cells, "c": cells, "d": {"states": 3}}),
    }


@pytest.mark.parametrize("name", [name for name in SIMULATED if name in designs(Table())])
@examples(4)
@given(tables, st.sampled_from([1, ITEMS]))
@example(Table(), ITEMS)
def test_simulations_can_be_fitted(name, table, num_items):
    table = table._replace(shape=(num_items, COLUMNS))
    priors, design = designs(table)[name]
    with clear_errors(table):
        model = bc.Mixture(FAMILIES[name][0]).replace(**priors)
        data = model.simulate(num_items, seed=table.seed, **design)
        assert_finite(*(data[n] for n in data.coords if n.startswith("true_")))
        assert_finite(*jax.tree.leaves(model.prepare(data).items.statistics))


@pytest.mark.parametrize("num_items", [1, 2] if THOROUGH else [1])
@examples(4)
@given(tables)
def test_the_fewest_items_and_features_are_clustered(num_items, table):
    table = table._replace(shape=(num_items, 1), gaps=frozenset())
    data, model = answers(table), bc.Mixture(bc.Bernoulli(), bc.FiniteMixture())
    assert_summaries(model.sample(data, **BRIEFLY), data)
    assert_summaries(model.replace(num_components=1).optimize(data, num_starts=1), data)


@examples(3)
@given(ordinary_tables)
def test_sensitivity_is_finite(table):
    family, data = case("Poisson", table)
    options = {"num_chains": 1 + table.seed % 2, "max_sweeps": 4, "progress_bar": False}
    result = bc.Mixture(family).sensitivity(data, concentration=[table.scale], **options)
    assert_finite(result.table)
    assert_probabilities(result.p_num_clusters)


KERNELS = {
    "DPAllocation": (bc.DirichletProcess(), bc.DPAllocation),
    "AllocationSampler in ReplicaExchange": (
        bc.FiniteMixture(),
        lambda model: bc.ReplicaExchange(bc.AllocationSampler(model), [1, 0.5]),
    ),
}


@cache
def compiled_run(name):
    """Otherwise `MCMC` would compile its loop for every run."""
    partition, kernel = KERNELS[name]
    model = bc.Mixture(bc.Poisson(), partition)

    def run(problem):
        mcmc = MCMC(kernel(model), num_warmup=10, num_samples=10, progress_bar=False)
        mcmc.run(jax.random.key(0), problem)
        return mcmc.get_samples(), mcmc.get_extra_fields()["stats.lp"]

    return model, jax.jit(run)


@pytest.mark.parametrize("name", KERNELS)
@examples(15)
@given(tables)
@example(Table())
def test_kernels_are_finite(name, table):
    model, run = compiled_run(name)
    with jax.enable_x64(True), clear_errors(table):
        assert_finite(*jax.tree.leaves(run(model.prepare(counts(table)))))


METHODS = st.sampled_from(bc.nsc.methods().index.tolist())


@examples(20)
@given(tables_with(flaws=ODDITIES["flaws"], shape=SHAPES) | tables, METHODS)
@example(Table(), "HTh3")
def test_shrunken_centroids_are_finite(table, method):
    x, y = table.values(), np.arange(table.shape[0]) % 2
    model = bc.NearestShrunkenCentroids(method=method, cv=3)
    with clear_errors(table):
        assert_probabilities(model.fit(x, y).predict_proba(x))
        assert_finite(model.search_path_, model.centroids(), model.gene_table())
        assert_finite(model.decision_function(x), bc.nsc.path(model, x, y))
        assert_probabilities(bc.nsc.cross_validate(model, x, y).probabilities)
        assert_finite(bc.nsc.compare(x, y, x, y, methods=method, num_runs=2, num_folds=3).summary)
        assert_probabilities(bc.nsc.nested_cross_validate(model, x, y).probabilities)
    with clear_errors(table):
        assert_finite(bc.nsc.heterogeneity(x, y))


@examples(10)
@given(SCALES, SCALES, SHAPES)
def test_simulated_genes_are_finite(sd, effect, shape):
    sizes = {"train_sizes": shape, "num_genes": shape[1], "num_informative": 1}
    drawn = bc.nsc.simulate(**sizes, sd=sd, effect=effect)
    assert drawn.X.shape == (sum(shape), shape[1])
    assert_finite(drawn.X, drawn.X_test)
