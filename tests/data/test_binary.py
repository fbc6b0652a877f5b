import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from scipy import sparse

from bayesclust_jax.data import binary, read_like

NAN = np.nan
CLEAN = "animal,hair,eggs,type\ncat,1,0,mammal\nhen,0,1,bird\nyeti,,,mammal\n"


def test_a_file_gives_labelled_float32(write):
    data = binary(write(CLEAN), exclude="type")
    assert (data.dims, data.dtype) == (("item", "feature"), np.float32)
    assert_array_equal(data, [[1, 0], [0, 1], [NAN, NAN]])
    assert list(data["item"].values) == ["cat", "hen", "yeti"]
    assert list(data["feature"].values) == ["hair", "eggs"]
    assert list(data["type"].values) == ["mammal", "bird", "mammal"]
    assert "id 'animal'" in data.attrs["layout"]
    assert binary(data) is data
    assert binary(data, exclude="type") is data
    assert binary(data.T).identical(data)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    arrays(int, array_shapes(min_dims=2, max_dims=2, max_side=18), elements=st.integers(0, 2)),
    st.sampled_from([(0, 1), (False, True), ("No", " YES"), ("n", "y"), ("FALSE", "1.0")]),
)
def test_every_coding_and_container_agree(codes, coding):
    codes[0, 0] = 1
    expected = np.array([0, 1, NAN])[codes]
    cells = np.array([*coding, None], dtype=object)[codes]
    frame = pd.DataFrame(cells)
    sources = [expected, cells.tolist(), frame, frame.convert_dtypes(), xr.DataArray(expected)]
    for source in [*sources, sparse.csr_array(expected), np.ma.masked_equal(codes, 2)]:
        assert_array_equal(binary(source), expected)


@pytest.mark.parametrize(
    "cells, options, expected",
    [
        ([[1, 2], [1, 1]], {"positive": 2}, [[0, 1], [0, 0]]),
        ([[1, 2], [1, 1]], {"positive": "1"}, [[1, 0], [1, 1]]),
        ([[1, 2], [0, 1]], {"positive": 2, "missing": 0}, [[0, 1], [NAN, 0]]),
        ([[0, 1]], {"positive": 0}, [[1, 0]]),
        ([["yes", "no"]], {"positive": "No"}, [[0, 1]]),
        ([["M", "F"], ["F", "F"]], {"positive": "F"}, [[0, 1], [1, 1]]),
        ([[2, "yes"], [1, "no"]], {"positive": 2}, [[1, 1], [0, 0]]),
        ([["absent", "Present"]], {"positive": "present"}, [[0, 1]]),
        ([[1, 2, 4, 5]], {"positive": [4, 5], "negative": [1, 2]}, [[0, 0, 1, 1]]),
    ],
)
def test_positive_settles_other_codings(cells, options, expected):
    data = binary(cells, **options)
    assert_array_equal(data, expected)
    assert binary(data, **options) is data
    assert_array_equal(read_like(cells, data), expected)
    assert_array_equal(read_like(data, data), expected)


@pytest.mark.parametrize(
    "cells, options, message",
    [
        ([[1, 2]], {}, "row 1.*column '1': '2'.*positive=.*missing=.*exclude=.*categorical"),
        ([[0, 1], [0.5, 1]], {}, "row 2.*column '0': '0.5'"),
        ([[0, np.inf]], {}, "'inf'"),
        ([[1, 2], [1, 9]], {"positive": 2}, "row 2.*'9' is neither 2.*nor 1"),
        ([["yes", "no", "maybe"]], {"positive": "yes"}, "'maybe'"),
        ([["yes", "no"]], {"positive": "yse"}, "holds only"),
        ([[1, 2]], {"positive": 2, "missing": 2}, "only one of"),
        ([[1, 2]], {"negative": 2}, "needs positive="),
        ([[NAN, NAN]], {}, "no observed value"),
        ([0, 1], {}, "a row per item"),
        ([[0, 1], [1]], {}, "ragged"),
        (np.empty((0, 3)), {}, "no items"),
    ],
)
def test_bad_input_is_named(cells, options, message):
    with pytest.raises(ValueError, match=message):
        binary(cells, **options)


def test_an_edited_result_is_checked_again():
    data = binary([[0, 1], [1, 1]])
    data[1, 0] = 3
    with pytest.raises(ValueError, match=r"row 2.*'3'"):
        binary(data)


@pytest.mark.parametrize(
    "text, items, features",
    [
        ("a,b\n1,0\n", ["0"], ["a", "b"]),
        ("id,a\n1,0\n", ["1"], ["a"]),
        ("PatientID,a,empty\n7,1,\n9,1,\n", ["7", "9"], ["a", "empty"]),
        ("has_id,a\n0,1\n1,1\n", ["0", "1"], ["has_id", "a"]),
        ('"","who","a"\n"1","ann",TRUE\n\n"2","bob",NA\n', ["ann", "bob"], ["a"]),
    ],
)
def test_ids_are_told_from_features(write, text, items, features):
    data = binary(write(text))
    assert (list(data["item"].values), list(data["feature"].values)) == (items, features)


def test_five_thousand_columns(write):
    cells = np.random.default_rng(0).integers(0, 2, (2, 5000))
    assert_array_equal(binary(write(pd.DataFrame(cells).to_csv())), cells)


def test_an_array_costs_little_more_than_its_result():
    cells = np.random.default_rng(0).integers(0, 2, (10_000, 200), dtype=np.int8)
    tracemalloc.start()
    data = binary(binary(cells))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * data.nbytes


def test_new_data_are_matched_by_name(write):
    old = binary(write(CLEAN), exclude="type")
    new = read_like(pd.DataFrame({"who": ["emu"], "Eggs": ["yes"], "age": [3], "hair": [0]}), old)
    assert_array_equal(new, [[0, 1]])
    assert (new["item"].values[0], new["age"].values[0]) == ("emu", 3)
    assert "1" in json.loads(new.attrs["positive"])
    with pytest.raises(ValueError, match="lacks the features 'eggs'"):
        read_like(pd.DataFrame({"hair": [0]}), old)


@pytest.mark.parametrize(
    "name, label, shape, gaps",
    [("zoo", "type", (100, 21), 0), ("house_votes", "party", (435, 16), 392)],
)
def test_real_tables(shared, name, label, shape, gaps):
    path = shared / "data" / f"{name}.csv"
    data = binary(path, exclude=label)
    assert (data.shape, np.isnan(data).sum()) == (shape, gaps)
    with pytest.raises(ValueError, match=f"line 2.*{label}.*exclude="):
        binary(path)
