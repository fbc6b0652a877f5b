import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bayesclust_jax.data import timecourse

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
ROWS = [[1, 3, 8, NAN], [0.1, 0.1, NAN, 0.1], [NAN] * 4]


@pytest.mark.parametrize(
    ("method", "first_row"),
    [
        ("center", [-3, -1, 4, NAN]),
        ("centre", [-3, -1, 4, NAN]),
        ("zscore", np.array([-3, -1, 4, NAN]) / np.sqrt(26 / 3)),
        ("first", [-1, 1, 6, NAN]),
    ],
)
def test_each_item_is_standardized_from_its_observed_cells(method, first_row):
    raw = timecourse(ROWS, times=[0, 5])
    data = timecourse(raw, standardize=method)
    assert_allclose(data.values.reshape(3, 4), [first_row, [0, 0, NAN, 0], [NAN] * 4])
    assert data.attrs["standardize"] == method.replace("centre", "center")
    assert timecourse(data, standardize=method) is data
    assert_array_equal(raw.values.reshape(3, 4), ROWS)
    assert raw.attrs["standardize"] == "none"


@given(st.integers(0, 1000), st.integers(-200, 200), st.floats(-100, 100))
def test_zscores_have_no_units(seed, exponent, shift):
    values = np.random.default_rng(seed).normal(size=(3, 4, 2))
    plain, scaled = (
        timecourse(source, times=range(4), standardize="zscore")
        for source in (values, (values + shift) * 10.0**exponent)
    )
    assert_allclose(scaled, plain, atol=1e-9)


def test_faulty_requests():
    with pytest.raises(ValueError, match="none for '1'"):
        timecourse([[1, 2], [NAN, 2]], times=[0, 5], standardize="first")
    with pytest.raises(ValueError, match="must be one of"):
        timecourse(ROWS, times=[0, 5], standardize="scale")
    with pytest.raises(ValueError, match="standardize='center'"):
        timecourse(timecourse(ROWS, times=[0, 5], standardize="center"), standardize="zscore")
