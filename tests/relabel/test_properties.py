"""Whatever the shape, unit and gaps, each method gives permutations or says what is wrong."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bayesclust_jax import machine, relabel

SHAPES = [(1, 1, 1), (1, 2, 4), (7, 5, 3)]  # few, since each compiles
units = st.integers(-8, 8).map(lambda power: 10.0**power)
seeds = st.integers(0, 2**32 - 1)


def inputs(seed, shape, unit=1.0, missing=0.0):
    """Draws without structure, with zeros among the memberships and gaps in the data."""
    rng, (num_draws, num_items, size) = np.random.default_rng(seed), shape
    x, means = rng.normal(size=(num_items, 2)), rng.normal(size=(num_draws, size))
    return {
        "z": rng.integers(size, size=(num_draws, num_items)),
        "p": rng.multinomial(2, np.full(size, 1 / size), (num_draws, num_items)) / 2,
        "parameters": {"mean": unit * means},
        "data": np.where(rng.random(x.shape) < missing, np.nan, unit * x),
        "log_joint": lambda point: -((unit * x[:, :1] - point["mean"]) ** 2),
    }


def assert_sound(result, shape):
    assert_array_equal(np.sort(result.permutations), np.tile(range(shape[2]), (shape[0], 1)))
    assert result.probabilities.shape == shape[1:] and result.probabilities.min() >= 0
    assert_allclose(result.probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("method", relabel.METHODS)
@given(seed=seeds, shape=st.sampled_from(SHAPES), unit=units, missing=st.sampled_from([0, 0.4, 1]))
def test_every_method_gives_permutations(method, seed, shape, unit, missing):
    given = inputs(seed, shape, unit, missing)
    varies = (np.fmax.reduce(given["data"]) > np.fmin.reduce(given["data"])).any()
    if method == "data_based" and shape[2] > 1 and not varies:
        with pytest.raises(ValueError, match="constant or empty"):
            relabel.run(method, **given)
        return
    result = relabel.run(method, **given)
    assert_sound(result, shape)
    assert_sound(relabel.align(result, given["z"][0]), shape)
    one_hot = relabel.permute(np.eye(shape[2])[given["z"]], result.permutations, axis=-1)
    assert_array_equal(
        relabel.permute_allocations(given["z"], result.permutations), one_hot.argmax(2)
    )


@pytest.mark.parametrize("method", ["pra", "ordering", "data_based"])
@given(seed=seeds, power=st.integers(-600, 600))
def test_units_do_not_matter(method, seed, power):
    results = [
        relabel.run(method, **inputs(seed, SHAPES[-1], 2.0**at), **pivot(method))
        for at in (0, power)
    ]
    assert_array_equal(*(result.permutations for result in results))


def pivot(method):
    return {"log_likelihood": np.arange(SHAPES[-1][0])} if method == "pra" else {}


@settings(max_examples=8)
@given(seed=seeds, shape=st.sampled_from(SHAPES), unit=units)
def test_compare_posterior_and_best_draw(seed, shape, unit):
    given = inputs(seed, shape, unit)
    table = relabel.compare(truth=given["z"][0], **given)
    assert all(np.isfinite(values).all() for values in table.values())
    assert 0 <= relabel.best_draw(given["parameters"], given["z"], given["log_joint"]) < shape[0]
    means = given["parameters"]["mean"]
    draws = xr.Dataset({"mean": (("chain", "draw", "k"), means[None])})
    tree = relabel.posterior(
        xr.DataTree.from_dict({"posterior": draws}), "mean", p=given["p"][None]
    )
    assert_array_equal(np.sort(tree["posterior"]["mean"][0]), np.sort(means))


@given(seed=seeds, bad=st.sampled_from([np.nan, np.inf, -np.inf]))
def test_a_gap_in_the_draws_is_refused(seed, bad):
    for name, method in [
        ("z", "ecr"),
        ("p", "stephens"),
        ("p", "ecr_iterative_2"),
        ("parameters", "pra"),
    ]:
        given = inputs(seed, SHAPES[-1])
        given |= {"z": given["z"].astype(float), "parameters": given["parameters"]["mean"]}
        given[name].flat[seed % given[name].size] = bad
        with pytest.raises(ValueError, match=f"^{name} (must hold|is not finite)"):
            relabel.run(method, **given)


@pytest.mark.parametrize(
    "call",
    [
        lambda: relabel.stephens(np.broadcast_to(0.125, (10**4, 10**5, 8))),
        lambda: relabel.ecr_iterative_1(np.zeros((10**4, 2), int), 1000),
        lambda: relabel.pra(np.zeros((1000, 1000)), 0),
        lambda: relabel.data_based(np.zeros((10**4, 2), int), np.arange(2e4).reshape(2, -1), 8),
        lambda: relabel.run(
            parameters=np.zeros((10**4, 8)), log_joint=lambda _: np.zeros((10**5, 8))
        ),
    ],
)
def test_what_cannot_fit_is_refused(call, monkeypatch):
    monkeypatch.setattr(machine, "available_bytes", lambda: 8e9)
    with pytest.raises(ValueError, match=r"would need about .* GB"):
        call()


def test_the_axis_of_the_draws_is_not_permuted():
    with pytest.raises(ValueError, match="axis is 0"):
        relabel.permute(np.eye(2), [[0, 1], [1, 0]], axis=0)
