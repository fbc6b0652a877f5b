"""Units, degenerate data, limits, sparse statistics, products and simulators."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import sparse

import bayesclust_jax as bc
from bayesclust_jax.blocks import by_blocks
from bayesclust_jax.families import Cluster
from bayesclust_jax.families.sparse import Sparse
from bayesclust_jax.runtime import full_precision
from tests.support import individuals
from tests.support.individuals import CELLS, GROWTH
from tests.support.toy import Toy


@pytest.fixture(autouse=True)
def precision():
    with full_precision():
        yield


def prepared(family, data):
    (family, _), items = bc.Mixture(family).prepare(data)
    return family, items


@jax.jit
def log_marginal(family, items, members, retained, shared):
    cluster = Cluster(members.sum(), (members[None] * 1.0 @ items.statistics)[0], members)
    return family.log_marginal(cluster, retained, shared, items, 0.7)


@pytest.mark.parametrize(
    ("family", "read", "table", "other", "log_unit"),
    [
        (bc.Gaussian(), individuals.cells, CELLS, {"size": CELLS["size"] * 1e-9 + 1e-3}, 1e-9),
        (
            bc.Curves(2), individuals.growth, GROWTH,
            {"age": GROWTH["age"] * 3600 + 1.7e9, "kg": GROWTH["kg"] * 1e6 - 1e10}, 1e6,
        ),
        (bc.Curves(1, knots=2), individuals.growth, GROWTH, {"age": GROWTH["age"] / 1e4 - 1}, 1),
    ],
)  # fmt: skip
def test_units_change_the_evidence_by_a_constant(family, read, table, other, log_unit):
    members = np.array([True, True, False, True, False])
    before, after = (
        float(log_marginal(*prepared(family, read(t)), members, {}, {}))
        for t in (table, table.assign(**other))
    )
    count = table["who"].isin([*"abd"]).sum()
    assert after == pytest.approx(before - 0.7 * count * np.log(log_unit), abs=1e-6)


@pytest.mark.parametrize("with_prior", [False, True])
@pytest.mark.parametrize("weight", [0, 1e-200, 1])
def test_one_member_or_none_leaves_every_score_finite(weight, with_prior):
    """One vector, a curve with fewer points than terms, and states that are never left."""
    family = bc.Product(
        visits=bc.MarkovChain(count_sessions=True), growth=bc.Curves(2), cells=bc.Gaussian()
    )
    cells = individuals.cells(CELLS.drop_duplicates("who").assign(constant=7.1))
    data = bc.data.join(visits=individuals.visits(), growth=individuals.growth(), cells=cells)
    scores, log_prior, degenerate = _best_for_third(
        *prepared(family, data), 1.0 * weight, with_prior
    )
    assert np.isfinite(scores).all() and np.isfinite(log_prior)
    assert degenerate == (weight == 1 and not with_prior)
    assert not with_prior or scores.min() > -1e4


@jax.jit
def _best_for_third(family, items, weight, with_prior):
    cluster = Cluster(weight, weight * items.statistics[2])
    best = family.maximize(cluster, {}, with_prior)
    scores = family.score(items, jax.tree.map(lambda leaf: leaf[None], best), {}, 1.0)
    return scores, family.log_prior(best), family.is_degenerate(cluster, best)


def test_sparse_rows_act_as_dense_ones():
    rng = np.random.default_rng(0)
    dense = rng.poisson(0.1, (1100, 40)).astype(np.int8)
    dense[7], dense[-1] = 3, 0
    rows, weights, mass = (
        Sparse(sparse.csr_array(dense)),
        rng.random((40, 2)),
        rng.random((2, 1100)),
    )

    @jax.jit
    def uses(rows, mass):
        return by_blocks(lambda b: b @ weights, rows), mass @ rows, rows[jnp.array(7)].astype(float)

    for found, expected in zip(
        uses(rows, mass), (dense @ weights, mass @ dense, dense[7]), strict=True
    ):
        np.testing.assert_allclose(found, expected)
    np.testing.assert_array_equal(rows[np.array([9, 7, 9])].tocsr().toarray(), dense[[9, 7, 9]])


def test_a_large_alphabet_stays_sparse_and_is_left_to_optimize():
    data = bc.data.sequences([range(1000), [5] * 300])
    statistics = prepared(bc.MarkovChain(), data)[1].statistics
    assert statistics.shape == (2, 1_001_000) and statistics.values.nbytes < 3000
    assert statistics.tocsr()[1, 1000 + 5 * 1000 + 5] == 299
    with pytest.raises(ValueError, match=r"Use Mixture\.optimize"):
        bc.Mixture(bc.MarkovChain()).sample(data, progress_bar=False)


def test_a_product_gives_each_family_only_its_own_members():
    """One block reads masks and has retained and shared parameters; the other has latents."""
    values = np.random.default_rng(0).normal(size=(4, 3, 2))
    values[1, 2] = np.nan
    genes = bc.data.timecourse(values, times=[0, 1, 3])
    toy = Toy().check([0.3, -1.0, 2.0]).assign_coords(item=["3", "4", "1"])

    class Named(Toy):
        def check(self, data, like=None):
            return data

    data = bc.data.join(toy=toy, genes=genes)
    family, items = prepared(bc.Product(toy=Named(), genes=bc.TimeCourse("brownian")), data)
    genes = genes.sel(item=["3", "1", "0", "2"])
    alone, own = prepared(bc.TimeCourse("brownian"), genes)
    retained = dict.fromkeys(family.retained_priors, 0.5)
    own_retained = dict.fromkeys(alone.retained_priors, 0.5)
    of_toy = -0.7 * (np.log(2 * np.pi) + (np.array([0.3, -1.0, 2.0]) - 0.5) ** 2) / 2
    for members, of_genes in (([1, 1, 1, 0, 1], [1, 1, 0, 1]), ([0, 1, 0, 0, 0], None)):
        expected = of_toy @ members[:3]
        if of_genes:
            expected += log_marginal(alone, own, np.array(of_genes, bool), own_retained, {})
        found = log_marginal(family, items, np.array(members, bool), retained, {"toy__scale": 1.0})
        assert float(found) == pytest.approx(float(expected))

    curves = {"mean_curve": np.arange(6.0).reshape(2, 3)} | dict.fromkeys(own_retained, np.ones(2))
    key, labels = jax.random.key(0), np.array([0, 0, 1, 0, 0])
    block = family.blocks[1]
    drawn = jax.jit(bc.Product.draw_statistics)(
        family, key, items, labels, block.named(curves), {}, 1.0
    )
    expected = jax.jit(bc.TimeCourse.draw_statistics)(
        alone, jax.random.split(key)[1], own, labels[[0, 2, 3, 4]], curves, {}, 1.0
    )
    np.testing.assert_allclose(
        np.asarray(drawn)[:, block.columns], np.insert(expected, 1, 0, axis=0)
    )


def test_new_data_may_lack_a_block_or_have_gaps_that_the_old_had_not():
    votes = pd.DataFrame({"id": [*"abc"], "p": [1, 0, 1], "q": [0, 0, 1]})
    old = bc.data.join(votes=bc.data.binary(votes), visits=individuals.visits())
    family, _ = prepared(bc.Product(votes=bc.Bernoulli(), visits=bc.MarkovChain()), old)
    new = family.check({"votes": votes.assign(p=[1, np.nan, 0])}, like=old)
    parameters = {
        "votes__probability": np.array([[0.8, 0.4]]),
        "visits__initial": np.full((1, 3), 1 / 3),
        "visits__transition": np.full((1, 3, 3), 1 / 3),
    }
    scores = jax.jit(bc.Product.score)(family, family.reduce(new), parameters, {}, 1.0)
    np.testing.assert_allclose(np.exp(scores[:, 0]), [0.8 * 0.6, 0.6, 0.2 * 0.4])


def test_replace_reaches_a_block_s_priors():
    model = bc.Mixture(bc.Product(a=bc.Curves(2), b=bc.Curves(2))).replace(b__mean_weight=2)
    assert (model.priors["a__mean_weight"], model.priors["b__mean_weight"]) == (None, 2)
    assert model.family.families["b"].degree == 2


def test_simulations_have_the_chosen_parameters():
    chosen = {
        "v__initial": [0.2, 0.8],
        "v__transition": [[0.5, 0.3, 0.2], [0.6, 0.0, 0.4]],
        "v__last_session": 0.4,
        "g__coefficients": [3.0, -0.5, 0.02],
        "g__residual_sd": 0.3,
        "g__intercept_ratio": 1.5,
        "c__mean": [1.0, -2.0],
        "c__covariance": [[1.0, 0.6], [0.6, 0.5]],
    }
    product = bc.Product(
        v=bc.MarkovChain(end_state=True, count_sessions=True, forbidden=[(1, 1)]),
        g=bc.Curves(2, random_intercept=True),
        c=bc.Gaussian(),
    )
    data = bc.Mixture(product).simulate(
        sizes=[8000],
        parameters=chosen,
        v={"states": 2},
        g={"times": [0, 20], "num_points": 3 + np.arange(8000) % 4},
        c={"num_features": 2, "num_vectors": 3},
    )
    family, items = prepared(product, data)
    assert family.num_parameters == 5 + 5 + 5

    @jax.jit
    def likeliest(family, items):
        cluster = Cluster(8000.0, (jnp.ones((1, 8000)) @ items.statistics)[0])
        return family.maximize(cluster, family.initial_parameters(), False)

    for name, value in likeliest(family, items).items():
        np.testing.assert_allclose(value, chosen[name], rtol=0.06, err_msg=name)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: prepared(bc.MarkovChain(forbidden=["xy"]), ["xy"]), "pairs of states"),
        (
            lambda: prepared(bc.MarkovChain(forbidden=[("y", "x")]), ["xy", "xyx"]),
            "'1' goes from 'y' to 'x'",
        ),
        (
            lambda: prepared(
                bc.MarkovChain(end_state=True, forbidden=[("y", "(end)")]), ["yx", "xy"]
            ),
            r"'1' goes from 'y' to '\(end\)'",
        ),
        (lambda: prepared(bc.MarkovChain(forbidden=[("x", "q")]), ["xy"]), "names 'q'"),
        (lambda: prepared(bc.MarkovChain(), [range(2001)]), "min_count="),
        (
            lambda: prepared(bc.MarkovChain(initial=dist.Dirichlet(np.arange(1.0, 4))), ["xy"]),
            "shape",
        ),
        (lambda: bc.MarkovChain(transition=2.0), "Dirichlet"),
        (lambda: prepared(bc.Curves(5), individuals.growth()), "only 5 distinct times"),
        (lambda: prepared(bc.Curves(1, knots=[9]), individuals.growth()), "between the first"),
        (
            lambda: prepared(bc.Curves(1, knots=[1.2, 1.4, 1.6]), individuals.growth()),
            "do not determine",
        ),
        (lambda: bc.Gaussian(scale=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: prepared(bc.Gaussian(degrees_of_freedom=1), individuals.cells()), "above 1"),
        (lambda: prepared(bc.Gaussian(), np.eye(2) * 1e200), "Rescale"),
        (lambda: prepared(bc.Gaussian(), np.eye(2) * 1e-200), "Rescale"),
        (lambda: bc.Poisson("flat"), "must be a Gamma.*not 'flat'"),
        (lambda: prepared(bc.Product(visits=bc.MarkovChain()), individuals.everything()), "blocks"),
    ],
)
def test_faults_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_feature_that_varies_only_by_rounding_is_constant():
    values = np.array([[0.1 + 0.2, 1.0], [0.3, 2.0]] * 2)
    statistics = prepared(bc.Gaussian("diagonal"), values)[1].statistics
    np.testing.assert_allclose(statistics[:, :3], [[1, 0, 0]] * 4, atol=1e-12)
