"""Whatever the shape, unit and gaps, each function gives finite results or says what is wrong."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import bayesclust_jax as bc
from bayesclust_jax import machine, stability
from bayesclust_jax.stability.bootstrap import BOOTSTRAPS
from tests.stability.awkward import assert_finite, awkward_series, seeds, units


@given(
    values=awkward_series(),
    length=st.integers(1, 2),
    is_group=st.booleans(),
    resamples=st.integers(1, 5),
)
def test_basc(values, length, is_group, resamples):
    scales = [2] if values.shape[1] == 2 else [2, 12]
    options = {"group_resamples": resamples} if is_group else {}
    result = bc.basc(
        [values, values[::-1]] if is_group else values,
        scales,
        resamples=resamples,
        block_length=[1, length],
        progress_bar=False,
        **options,
    )
    assert_finite(result)
    matrices = result["stability"].values
    assert_array_equal(matrices, matrices.swapaxes(1, 2))
    assert matrices.min() >= 0 and (matrices.diagonal(0, 1, 2) == 1).all()
    assert_array_equal(matrices[-1], np.eye(values.shape[1]))
    assert_finite(stability.msteps(result))


@given(
    values=awkward_series(st.sampled_from([(5, 2), (48, 12)])),
    bootstrap=st.sampled_from(BOOTSTRAPS),
)
def test_samples_and_correlations(values, bootstrap):
    assert np.isfinite(jitted_resample(jax.random.key(0), values, bootstrap)).all()
    assert_allclose(stability.correlation(values), np.corrcoef(values.T), atol=1e-5)


@jax.jit(static_argnums=2)
def jitted_resample(key, values, bootstrap):
    return stability.resample(key, values, bootstrap, 2 if bootstrap == "circular_block" else None)


@pytest.mark.parametrize("dtype", [np.uint8, bool])
def test_unsigned_values_do_not_wrap_round(dtype):
    values, key = np.random.default_rng(0).integers(2, size=(48, 12)), jax.random.key(0)
    assert_allclose(stability.correlation(values.astype(dtype)), np.corrcoef(values.T), atol=1e-5)
    samples = (stability.resample(key, values.astype(each), "ar1b") for each in (dtype, float))
    assert_allclose(*samples)


@given(values=awkward_series(), seed=seeds, bad=st.sampled_from([np.nan, np.inf, -np.inf]))
def test_a_gap_is_refused(values, seed, bad):
    values.flat[seed % values.size] = bad
    for call in (
        stability.correlation,
        lambda values: stability.resample(jax.random.key(0), values, "ar1g"),
        lambda values: stability.grow_regions(values, 2, mask=np.ones(values.shape[1])),
        lambda values: bc.basc(values, [2], block_length=1),
    ):
        with pytest.raises(ValueError, match=r"(?i) is (nan|-?inf)"):
            call(values)


@given(seed=seeds, size=st.sampled_from([2, 12]), levels=st.integers(1, 9), unit=units)
def test_matrices_with_ties(seed, size, levels, unit):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.integers(levels, size=(size, size)), 1) / 8
    matrix, partition = upper + upper.T + np.eye(size), rng.integers(size, size=size)
    assert_finite(stability.consensus(matrix))
    assert_finite(stability.maps(matrix, partition))
    assert_finite(stability.silhouette(unit * (matrix - 0.5), partition, normalize=True))
    assert_finite(stability.hierarchy(unit * (matrix - 0.5)))
    # A power of 2 rounds nothing, so even ties fall alike.
    cuts = [stability.hierarchy(each * matrix)["partition"] for each in (1, 2.0**-50, 2.0**50)]
    assert_array_equal(cuts, [cuts[0]] * 3)
    tree = stability.agglomerate(unit * matrix)
    assert np.isfinite(stability.to_scipy(tree)).all()
    assert sorted(stability.leaf_order(tree).tolist()) == list(range(size))
    assert_array_equal(stability.adjacency(stability.cut(tree, size)), np.eye(size))


def test_a_group_of_matrices_by_name():
    matrices = [np.corrcoef(stability.simulate_networks(48, 12, seed=at).T) ** 2 for at in range(3)]
    by_name = stability.group_stability(
        dict(zip("xyz", matrices, strict=True)), 3, strata={"z": 1, "y": 2, "x": 2}
    )
    assert by_name.equals(stability.group_stability(matrices, 3, strata=[2, 2, 1]))


@given(seed=seeds, length=st.integers(3, 9), size=st.floats(0.5, 30), power=st.integers(-600, 600))
def test_regions_grow_alike_in_any_unit(seed, length, size, power):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(1, 5, rng.integers(1, 4))) < 0.7
    mask.flat[0] = True
    values = rng.normal(size=(length, mask.sum()))
    regions = stability.grow_regions(values, size, mask=mask)
    assert_array_equal(np.unique(regions), np.arange(regions.max() + 1))
    assert_array_equal(stability.grow_regions(values * 2.0**power, size, mask=mask), regions)


@given(length=st.integers(3, 30), size=st.integers(2, 30), signal=units)
def test_simulated_networks(length, size, signal):
    values = stability.simulate_networks(length, size, size // 2, signal=signal)
    assert values.shape == (length, size) and np.isfinite(values).all()


def test_a_matrix_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(machine, "available_bytes", lambda: 8e9)
    with pytest.raises(ValueError, match=r"shape \(50000, 50000\) would need about 140\.0 GB"):
        stability.consensus(np.broadcast_to(0.5, (50_000, 50_000)))
