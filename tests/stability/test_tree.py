from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy

from bayesclust_jax import stability
from bayesclust_jax.runtime import full_precision
from bayesclust_jax.stability import chain
from tests.stability.known import assert_same_partition, networks, scipy_linkage, together

METHODS = ["ward", "average", "single", "complete"]
seeds = st.integers(0, 2**32 - 1)
every_way = pytest.mark.parametrize(
    ("method", "algorithm"), [(method, way) for method in METHODS for way in ("chain", "rounds")]
)


def build(similarity, method="ward", algorithm="chain"):
    with full_precision():
        return jax.device_get(stability.agglomerate(similarity, method, algorithm=algorithm))


def correlations(seed, size=60):
    return np.corrcoef(np.random.default_rng(seed).normal(size=(size, 15)))


def assert_greedy(tree, similarity):
    """Each merge joins a most similar pair, as the members' own similarities define it."""

    def level(first, second):
        block = similarity[np.ix_(first, second)]
        if tree.method != "ward":
            return {"average": np.mean, "single": np.max, "complete": np.min}[tree.method](block)
        own = sum(similarity[np.ix_(part, part)].mean() for part in (first, second))
        return 1 - block.size / (len(first) + len(second)) * (own - 2 * block.mean())

    clusters = {region: [region] for region in range(len(similarity))}
    levels = {(i, j): similarity[i, j] for j in clusters for i in range(j)}
    for i, j, stated in zip(tree.first.tolist(), tree.second.tolist(), tree.levels, strict=True):
        assert abs(levels[i, j] - stated) < 1e-9 and max(levels.values()) < stated + 1e-9
        clusters[i] += clusters.pop(j)
        levels = {pair: value for pair, value in levels.items() if j not in pair}
        levels |= {
            (min(i, k), max(i, k)): level(clusters[i], clusters[k]) for k in clusters if k != i
        }


@every_way
@given(seed=seeds, scale=st.integers(1, 60))
def test_a_tree_equals_scipys(method, algorithm, seed, scale):
    similarity = correlations(seed)
    tree, theirs = build(similarity, method, algorithm), scipy_linkage(similarity, method)
    assert_allclose(stability.to_scipy(tree), theirs, atol=1e-9)
    labels = np.asarray(stability.cut(tree, scale))
    assert_same_partition(labels, hierarchy.fcluster(theirs, scale, "maxclust"))
    assert np.count_nonzero(np.diff(labels[stability.leaf_order(tree)])) == scale - 1


@every_way
@given(seed=seeds, distinct=st.integers(1, 40))
def test_duplicate_regions_join_as_in_scipy(method, algorithm, seed, distinct):
    copies = np.random.default_rng(seed).integers(distinct, size=60)
    similarity = np.where(together(copies), 1, correlations(seed)[np.ix_(copies, copies)])
    ours = stability.to_scipy(build(similarity, method, algorithm))
    theirs = scipy_linkage(similarity, method)
    assert_allclose(hierarchy.cophenet(ours), hierarchy.cophenet(theirs), atol=1e-6)


@every_way
@given(seed=seeds, num_values=st.integers(1, 9))
def test_ties_give_one_of_the_right_trees(method, algorithm, seed, num_values):
    upper = np.triu(np.random.default_rng(seed).integers(num_values, size=(60, 60)), 1) / 10
    similarity = upper + upper.T + np.eye(60)
    tree = build(similarity, method, algorithm)
    ours = stability.to_scipy(tree)
    assert hierarchy.is_valid_linkage(ours) and hierarchy.is_monotonic(ours)
    if seed % 5 == 0:
        assert_greedy(tree, similarity)
    if method == "single":  # the only linkage whose heights no tie can change
        theirs = scipy_linkage(similarity, method)
        assert_allclose(hierarchy.cophenet(ours), hierarchy.cophenet(theirs), atol=1e-12)


@pytest.mark.parametrize("algorithm", ["chain", "rounds"])
@given(value=st.floats(-1, 1, allow_subnormal=False))
def test_two_regions(algorithm, value):
    similarity = np.array([[1, value], [value, 1]])
    tree = build(similarity, "ward", algorithm)
    assert_allclose(stability.to_scipy(tree), scipy_linkage(similarity))
    assert_array_equal(stability.cut(tree, [1, 2]), [[0, 0], [0, 1]])


def test_rounds_shrink_the_matrix_on_the_way():
    similarity = correlations(0, size=70)
    tree = build(similarity, "ward", "rounds")
    assert_allclose(stability.to_scipy(tree), scipy_linkage(similarity), atol=1e-9)


def test_a_matrix_beyond_the_cache_gives_the_same_tree(monkeypatch):
    monkeypatch.setattr(chain, "CACHED_BYTES", 0)
    for seed in range(10):
        similarity = correlations(seed, size=61)  # a size that nothing else has compiled
        assert_allclose(stability.to_scipy(build(similarity)), scipy_linkage(similarity), atol=1e-9)


def test_a_chain_may_hold_every_region():
    places = np.cumsum(np.arange(16, 0, -1)) / 200
    similarity = 1 - np.abs(places[:, None] - places)
    assert_allclose(stability.to_scipy(build(similarity)), scipy_linkage(similarity), atol=1e-9)


@given(seed=seeds, factor=st.floats(0.01, 100), shift=st.floats(-50, 50))
def test_units_and_the_diagonal_do_not_matter(seed, factor, shift):
    similarity = correlations(seed)
    changed = factor * similarity + shift
    np.fill_diagonal(changed, np.nan)
    assert_array_equal(build(changed).children, build(similarity).children)


def test_the_parts_work_under_jit_and_vmap():
    def replicate(key, series, scale):
        sample = stability.resample(key, series)
        tree = stability.agglomerate(stability.correlation(sample))
        return (
            sample,
            tree,
            stability.adjacency(stability.cut(tree, scale)),
            stability.leaf_order(tree),
        )

    run, keys = (
        jax.jit(jax.vmap(replicate, (0, None, None))),
        jax.random.split(jax.random.key(0), 4),
    )
    samples, trees, shared, orders = jax.device_get(run(keys, networks(), 4))
    children = np.asarray(trees.children)
    for at, sample in enumerate(samples):
        theirs = scipy_linkage(np.corrcoef(sample.T))
        assert_array_equal(np.sort(children[at]), theirs[:, :2])
        assert_array_equal(shared[at], together(hierarchy.fcluster(theirs, 4, "maxclust")))
        assert sorted(orders[at].tolist()) == list(range(12))


@pytest.mark.parametrize("algorithm", ["chain", "rounds"])
def test_a_traced_matrix_that_cannot_be_checked_still_ends_in_a_tree(algorithm):
    run = jax.jit(partial(stability.agglomerate, algorithm=algorithm))
    lopsided = np.random.default_rng(0).random((12, 12))
    for similarity in (lopsided, np.where(lopsided > 0.7, np.nan, lopsided), -np.inf * lopsided):
        tree = run(similarity)
        assert (np.asarray(tree.first) < np.asarray(tree.second)).all()


def test_an_unassigned_region_is_adjacent_to_none():
    assert_array_equal(stability.adjacency([0, -1, -1, 0]).sum(axis=1), [2, 0, 0, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stability.agglomerate(np.ones((3, 4))), r"square.*\(3, 4\)"),
        (lambda: stability.agglomerate([[1.0]]), "at least 2 regions"),
        (lambda: stability.agglomerate([[1, np.nan], [0, 1]]), "finite, but regions 0 and 1"),
        (lambda: stability.agglomerate([[1, 0.5], [0.2, 1]]), "symmetric"),
        (lambda: stability.agglomerate(np.eye(2), "median"), "no method named 'median'"),
        (lambda: stability.cut(build(np.eye(2)), 3), "is 3, but there are only 2 regions"),
        (lambda: stability.to_scipy(build(np.ones((2, 2))), 0.5), "ceiling must be at least"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call()
