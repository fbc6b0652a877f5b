import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bayesclust_jax.data import timecourse

ROLES = {"id": "gene", "time": "hour", "value": "level"}
LONG = pd.DataFrame(
    {
        "gene": ["NA", "NA", "NA", "007", "007"],
        "hour": [10, 2.5, 2.5, 2.5, 10],
        "rep": ["r1", "r2", "r1", "r2", "r1"],
        "level": [1.0, 2.0, 3.0, 4.0, np.nan],
        "kind": ["up", "up", "up", "down", "down"],
    }
)


def test_a_long_table(write):
    for source in [LONG, write(LONG.to_csv(sep=";", decimal=","))]:
        data = timecourse(source, replicate="rep", **ROLES)
        assert_array_equal(data, [[[3, 2], [1, np.nan]], [[np.nan, 4], [np.nan, np.nan]]])
        assert list(data["item"].values) == ["NA", "007"]
        assert list(data["kind"].values) == ["up", "down"]
        assert_array_equal(data["time"], [2.5, 10])


def test_chick_weights(shared):
    data = timecourse(shared / "data" / "chick_weight.csv", id="chick", time="time", value="weight")
    assert data.shape == (50, 12, 1)
    assert data.count() == 578
    assert set(data["diet"].values) == {1, 2, 3, 4}


@given(st.permutations(range(24)))
def test_row_order_does_not_matter(order):
    values = np.arange(24.0).reshape(2, 3, 4)
    gene, hour, rep = np.indices(values.shape).reshape(3, -1)
    table = pd.DataFrame({"gene": gene, "hour": hour, "rep": rep + 8, "level": values.ravel()})
    data = timecourse(table.iloc[order], replicate="rep", **ROLES)
    assert_array_equal(data.sortby("item"), values)


def test_sample_ids_as_replicates_add_no_padding():
    assert timecourse(LONG.assign(rep=list("abcde")), replicate="rep", **ROLES).shape == (2, 2, 2)


def test_dates_become_days():
    dates = LONG["hour"].map({2.5: "2024-02-28", 10: "2024-03-01 12:00"})
    for hour in [dates, pd.to_datetime(dates, format="ISO8601")]:
        data = timecourse(LONG.assign(hour=hour), replicate="rep", **ROLES)
        assert_array_equal(data["time"], [0, 2.5])
        assert "days since 2024-02-28" in data.attrs["layout"]


def test_a_column_that_varies_within_an_item_is_left_out_only_on_request():
    table = LONG.assign(error=range(5))
    with pytest.raises(ValueError, match=r"'error' differs.*exclude="):
        timecourse(table, replicate="rep", **ROLES)
    data = timecourse(table, replicate="rep", exclude="error", **ROLES)
    assert "left out: 'error'" in data.attrs["layout"]


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({}, {"replicate": None}, r"duplicate rows for item 'NA' at time 2.5.*replicate="),
        ({"rep": "r1"}, {}, "duplicate rows.*row 2 and row 3"),
        ({"level": [1, 2, "x", 4, 5]}, {}, "row 3, item 'NA', column 'level': 'x'"),
        ({"hour": "5h"}, {}, "column 'hour': '5h'"),
        ({}, {"value": "expr"}, "value= names the column 'expr'.*'level'"),
        ({}, {"value": None}, "also needs value="),
        ({}, {"value": "hour"}, "both name 'hour'"),
        ({}, {"times": [0, 1]}, "their own times"),
    ],
)
def test_faulty_long_tables(changes, arguments, message):
    with pytest.raises(ValueError, match=message):
        timecourse(LONG.assign(**changes), **ROLES | {"replicate": "rep"} | arguments)


def test_times_that_items_do_not_share_are_refused():
    rows = np.arange(100_000)
    table = pd.DataFrame({"gene": rows // 5, "hour": rows / 7, "level": 1.0})
    with pytest.raises(ValueError, match=r"100,000 distinct times.*common grid"):
        timecourse(table, **ROLES)
