from itertools import permutations

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from numpyro.infer import MCMC, NUTS
from scipy.special import softmax

from bayesclust_jax import relabel
from bayesclust_jax.relabel.assignment import cost_of, with_optax, with_scipy

DRAWS, K = 120, 4
TRUTH = np.arange(24) % K
X = 6.0 * TRUTH + np.random.default_rng(0).normal(size=24)
quick = settings(deadline=None, max_examples=20, derandomize=True)


def log_joint(point):
    return np.log(point["weight"]) - (X[:, None] - point["mean"]) ** 2 / 2


def scrambled(seed=0):
    """Aligned means, and the inputs of every method with each draw's labels shuffled."""
    rng = np.random.default_rng(seed)
    aligned = 6.0 * np.arange(K) + 0.3 * rng.normal(size=(DRAWS, K))
    mean = rng.permuted(aligned, axis=1)
    weight = rng.dirichlet(np.full(K, 7), DRAWS)
    p = softmax(log_joint({"mean": mean[:, None], "weight": weight[:, None]}), axis=2)
    z = (np.log(p) + rng.gumbel(size=p.shape)).argmax(axis=2)
    parameters = {"mean": mean, "weight": weight}
    return aligned, {"z": z, "p": p, "parameters": parameters, "data": X, "log_joint": log_joint}


@pytest.mark.parametrize("method", relabel.METHODS)
@settings(quick, max_examples=3)
@given(seed=st.integers(0, 1000))
def test_every_method_undoes_scrambling(method, seed):
    aligned, inputs = scrambled(seed)
    result = relabel.run(method, truth=TRUTH, **inputs)
    assert_array_equal(relabel.permute(inputs["parameters"], result.permutations)["mean"], aligned)
    assert_array_equal(result.labels, TRUTH)
    assert (relabel.permute_allocations(inputs["z"], result.permutations) == TRUTH).mean() > 0.98
    assert_array_equal(
        relabel.permute(inputs["p"], result.permutations, -1).mean(0).argmax(1), TRUTH
    )


@pytest.mark.parametrize("names", [["z"], ["p"], ["parameters"], ["parameters", "log_joint"]])
def test_the_default_method_suits_the_inputs(names):
    aligned, inputs = scrambled()
    result = relabel.run(**{name: inputs[name] for name in names})
    mean = relabel.permute(inputs["parameters"]["mean"], result.permutations)
    assert_array_equal(mean[:, mean[0].argsort()], aligned)


@pytest.mark.parametrize("method", relabel.METHODS)
def test_one_draw_of_one_component(method):
    inputs = {"z": [[0, 0]], "parameters": [[1.0]], "data": [3, 3]}
    result = relabel.run(method, log_joint=lambda _: np.zeros((2, 1)), **inputs)
    assert (result.permutations.tolist(), result.labels.tolist()) == ([[0]], [0, 0])


@pytest.mark.parametrize("solve", [with_scipy, with_optax])
@quick
@given(costs=arrays(int, (6, 4, 4), elements=st.integers(-3, 3), fill=st.nothing()))
def test_both_solvers_find_the_least_cost(solve, costs):
    found = solve(costs)
    every = [costs[:, range(4), order].sum(axis=1) for order in permutations(range(4))]
    assert (np.sort(found) == range(4)).all()
    assert_array_equal(cost_of(costs, found), np.min(every, axis=0))


def test_other_devices_get_the_same_answer_from_optax(monkeypatch):
    p = scrambled()[1]["p"][:6]
    expected = relabel.stephens(p).permutations
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.delattr("bayesclust_jax.relabel.assignment.with_scipy")
    assert_array_equal(relabel.stephens(p).permutations, expected)


def test_labels_past_one_byte():
    order = np.random.default_rng(0).permutation(300)
    assert_array_equal(relabel.ecr([order], np.arange(300)).permutations, [order])
    order = np.random.default_rng(0).permutation(20)
    assert_array_equal(relabel.ecr([order], np.arange(20)).probabilities, np.eye(20))


def test_pra_survives_a_large_offset_and_takes_a_pivot_by_value():
    aligned, inputs = scrambled()
    mean = inputs["parameters"]["mean"]
    result = relabel.pra({"mean": mean + 1e10}, {"mean": aligned[0] + 1e10})
    assert_array_equal(relabel.permute(mean, result.permutations), aligned)


def test_data_based_takes_binary_data_with_gaps():
    data = np.c_[np.tile(np.eye(K)[TRUTH], 3), np.ones(24), np.full(24, np.nan)]
    data[::5, ::2] = np.nan
    aligned, inputs = scrambled()
    result = relabel.run("data_based", z=inputs["z"], data=data, truth=TRUTH)
    assert_array_equal(relabel.permute(inputs["parameters"]["mean"], result.permutations), aligned)


def test_sjw_estimates_the_aligned_mean_despite_impossible_cells():
    aligned, inputs = scrambled()

    def truncated(point):
        return np.where(log_joint(point) < -50, -np.inf, log_joint(point))

    estimate = relabel.sjw(inputs["parameters"], inputs["z"], truncated).estimate
    assert_allclose(np.sort(estimate["mean"]), aligned.mean(axis=0), atol=1e-3)


@pytest.mark.parametrize(
    "truth, labels",
    [
        (["c", "c", "a", "a", "b", "b"], [2, 2, 0, 0, 1, 1]),
        ([3, 3, 1, 1, 2, 2], [2, 2, 0, 0, 1, 1]),
        ([2, None, None, None, 0, -1], [2, 2, 1, 1, 0, 0]),
        (["y", "", "x", "x", "", ""], [1, 1, 0, 0, 2, 2]),
        (["d", "d", "b", "b", "a", "a", "c"], [2, 2, 1, 1, 0, 0, 0]),
    ],
)
def test_alignment_to_a_known_clustering(truth, labels):
    z = [[0, 0, 1, 1, 2, 2, 2][: len(truth)]]
    result = relabel.align(relabel.ecr(z, 0), truth)
    assert result.labels.tolist() == labels
    assert relabel.permute_allocations(z, result.permutations).tolist() == [labels]


def test_comparison():
    _, inputs = scrambled()
    untouched = np.tile(range(K), (DRAWS, 1))
    table = relabel.compare(truth=TRUTH, permutations={"none": untouched}, **inputs)
    assert list(table["algorithm"]) == [*list(relabel.METHODS)[:-1], "none"]
    assert (table["accuracy"][:-1] == 1).all()
    assert (table["permutations"][:-1] == table["permutations"][0]).all()
    assert table["similarity"].sel(algorithm="ecr", other_algorithm="none") == table["accuracy"][-1]
    by_weight = relabel.compare(["pra", "ordering"], by="weight", **inputs)["permutations"]
    assert (by_weight[0] != by_weight[1]).any()


@pytest.mark.parametrize(
    "method, inputs, message",
    [
        ("ECR", {"z": [[0]]}, "Choose from: stephens, ecr"),
        ("ecr", {"zz": [[0]]}, "no input or option named 'zz'"),
        ("ecr", {"z": [[0]], "by": 1}, "not an option of ecr"),
        ("stephens", {"z": [[0]]}, "needs p="),
        ("ecr", {"z": [[0, -1]]}, "labels 0, 1, 2"),
        ("ecr", {"z": [[0, 0.5]]}, "labels 0, 1, 2"),
        ("ecr", {"z": [[1, 2]], "num_components": 2}, "count from 1"),
        ("ecr", {"z": [[0, 10**6]]}, "1,000,001 components.* would need about"),
        ("ecr", {"z": [[0, 1]], "pivot": [0]}, "differ in their items"),
        ("ecr", {"z": [[0, 1]], "pivot": [0, 2]}, "pivot has the label 2"),
        ("ecr", {"z": [[0, 1]], "pivot": 1}, "only 1 draws"),
        ("ecr", {"z": [[0, 1]], "log_likelihood": [np.nan]}, "NaN"),
        ("ecr", {"z": [[0, 1]], "truth": [0]}, "differ in their items"),
        ("pra", {"parameters": [[0, np.nan]]}, "not finite in draw 0"),
        ("pra", {"parameters": {"a": [[0, 1]], "b": [[0]]}}, "shapes"),
        ("pra", {"parameters": [[0, 1]], "pivot": [0]}, "shape of one draw"),
        ("pra", {"parameters": [[0, 1]], "truth": [0]}, "need allocations"),
        ("ordering", {"parameters": [[0, 1]], "by": 1}, "0 to 0"),
        ("sjw", {"parameters": np.ones((1, 12)), "log_joint": print}, "479,001,600"),
        ("sjw", {"parameters": [[0, 1]], "log_joint": np.sum}, "nothing summed"),
    ],
)
def test_bad_input_is_explained(method, inputs, message):
    with pytest.raises(ValueError, match=message):
        relabel.run(method, **inputs)


def test_only_permutations_are_applied():
    with pytest.raises(ValueError, match=r"permutations\[0\] is \[1, 2\]"):
        relabel.permute([[5, 6]], [[1, 2]])


def test_a_tree_is_relabelled_along_every_component_axis():
    aligned, inputs = scrambled()
    mean = inputs["parameters"]["mean"]
    flat = inputs["parameters"] | {"z": inputs["z"], "p": inputs["p"], "scale": np.ones(DRAWS)}
    flat |= {"gap": mean[:, :, None] - mean[:, None], "last": np.stack([mean, -mean], axis=1)}
    dims = {"mean": ["k"], "weight": ["k"], "gap": ["k", "to"], "last": ["sign", "k"]}
    draws = {name: values.reshape(2, -1, *values.shape[1:]) for name, values in flat.items()}
    idata = az.from_dict({"posterior": draws}, dims=dims)
    before = idata.copy(deep=True)

    tree = relabel.posterior(idata, dim=["k", "to"], z="z", p="p", truth=TRUTH)
    found = {name: tree.posterior[name].values.reshape(flat[name].shape) for name in flat}
    assert idata.identical(before)
    assert_array_equal(found["mean"], aligned)
    assert_array_equal(found["last"][:, 1], -aligned)
    assert_array_equal(found["gap"], aligned[:, :, None] - aligned[:, None])
    assert_array_equal(found["p"].mean(axis=0).argmax(axis=1), TRUTH)
    assert (found["z"] == TRUTH).mean() > 0.98
    assert_array_equal(tree.relabelling["membership"].argmax("component"), TRUTH)
    for options, message in [
        ({}, "var_names="),
        ({"var_names": "mu"}, "no variable named 'mu'"),
        ({"var_names": "scale"}, "no component dimension"),
        ({"var_names": ["mean", "last"]}, "differ in size"),
        ({"dim": "k", "z": inputs["z"]}, r"\(chain, draw\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            relabel.posterior(idata, **options)


def test_plain_numpyro_chains_come_to_agree():
    def potential(point):
        table = jnp.log(jax.nn.softmax(point["weight"])) - (X[:, None] - point["mean"]) ** 2 / 2
        return (point["weight"] ** 2).sum() - jax.nn.logsumexp(table, axis=1).sum()

    def with_softmax(point):
        return log_joint(point | {"weight": softmax(point["weight"])})

    starts = {"mean": 6.0 * np.array([[0, 1, 2, 3], [2, 0, 3, 1]]), "weight": np.zeros((2, K))}
    options = {"num_chains": 2, "chain_method": "sequential", "progress_bar": False}
    mcmc = MCMC(NUTS(potential_fn=potential), num_warmup=150, num_samples=300, **options)
    mcmc.run(jax.random.key(0), init_params=starts)
    idata = az.from_dict({"posterior": mcmc.get_samples(group_by_chain=True)})
    assert az.rhat(idata)["mean"].max() > 1.5
    for given_ in ({}, {"log_joint": with_softmax}, {"log_joint": with_softmax, "method": "sjw"}):
        rhat = az.rhat(relabel.posterior(idata, ["mean", "weight"], **given_))
        assert max(rhat["mean"].max(), rhat["weight"].max()) < 1.05


@pytest.mark.parametrize("size", [5, 300])
def test_ecr_is_the_same_in_threads_and_blocks(monkeypatch, size):
    z = np.random.default_rng(0).integers(size, size=(7, 40))
    z[-1, 0] = size - 1
    whole = relabel.ecr(z, 0)
    monkeypatch.setattr("bayesclust_jax.relabel.checks.THREADED_CELLS", 0)
    monkeypatch.setattr("bayesclust_jax.relabel.checks.CACHED_CELLS", 80)
    shared = relabel.ecr(z, 0)
    np.testing.assert_array_equal(shared.permutations, whole.permutations)
    relabelled = np.take_along_axis(whole.permutations.argsort(1), z, 1)
    np.testing.assert_allclose(shared.probabilities, np.eye(size)[relabelled].mean(0))
    z[-1, -1] = -1
    with pytest.raises(ValueError, match="no gaps"):
        relabel.ecr(z, 0)
