import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from bayesclust_jax.data import timecourse

VALUES = np.arange(12.0).reshape(2, 3, 2)
TIMES = [0, 5, 20]


@pytest.mark.parametrize("source", [VALUES, VALUES.reshape(2, 6), VALUES.astype(int).tolist()])
def test_plain_arrays(source):
    data = timecourse(source, times=TIMES)
    assert_array_equal(data, VALUES)
    assert data.dtype == data["time"].dtype == np.float64
    assert list(data["item"].values) == ["0", "1"]


def test_masks_and_codes_are_missing():
    expected = np.where(VALUES == 3, np.nan, VALUES)
    assert_array_equal(timecourse(np.ma.masked_equal(VALUES, 3), times=TIMES), expected)
    coded = np.nan_to_num(expected, nan=-99.9).astype(np.float32)
    assert_array_equal(timecourse(coded, times=TIMES, missing=-99.9), expected)


def test_a_result_comes_back_unchanged():
    data = timecourse(VALUES, times=TIMES, standardize="first")
    assert timecourse(data) is data
    assert timecourse(data, times=TIMES, standardize="first") is data
    with pytest.raises(ValueError, match="their own times"):
        timecourse(data, times=[0, 5, 21])
    with pytest.raises(ValueError, match="Duplicate item name '0'"):
        timecourse(data[[0, 0]])


def test_labelled_arrays_in_any_order():
    source = xr.DataArray(
        VALUES,
        dims=("gene", "time", "replicate"),
        coords={"gene": [7, 8], "time": TIMES, "cluster": ("gene", ["x", "y"])},
        attrs={"count": 3},
    )
    with pytest.raises(ValueError, match="dimensions are 'gene'"):
        timecourse(source)
    data = timecourse(source[:, ::-1].transpose(), id="gene")
    assert_array_equal(data, VALUES)
    assert list(data["item"].values) == ["7", "8"]
    assert list(data["cluster_"].values) == ["x", "y"]
    assert set(data.attrs) == {"layout", "standardize"}
    assert_array_equal(timecourse(data.sel(item="8", replicate=1)), VALUES[1:, :, 1:])


@pytest.mark.parametrize(
    ("source", "times", "message"),
    [
        (VALUES, None, "times="),
        (VALUES[0], None, "times="),
        (VALUES, [0, 5], "times= has 2 times, but the array has 3"),
        (VALUES, [0, 20, 5], "5 follows 20"),
        (VALUES, [0, 5, 5], "5 is repeated"),
        (VALUES, [0, 5, np.inf], "finite"),
        (VALUES, "0,5,20", "list of numbers"),
        (VALUES[:, :1], [0], "at least two time points"),
        (VALUES[:0], TIMES, "no items"),
        (VALUES * np.nan, TIMES, "no observed value"),
        (np.where(VALUES == 8, np.inf, VALUES), TIMES, "Item '1' is infinite at time 5"),
        (VALUES + 1j, TIMES, "real numbers"),
        ([1, 2, 3], TIMES, "a row per item"),
        ([[1, 2, 3], [1]], TIMES, "ragged"),
    ],
)
def test_faulty_arrays(source, times, message):
    with pytest.raises(ValueError, match=message):
        timecourse(source, times=times)
