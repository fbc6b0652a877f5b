import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bayesclust_jax.data import timecourse

NAN = np.nan


def counting(headers):
    """One gene whose values are its columns' positions."""
    headers = headers.split()
    return pd.DataFrame([np.arange(len(headers), dtype=float)], index=["g"], columns=headers)


def test_notch(shared):
    path = shared / "data" / "notch.csv"
    times = [*range(0, 41, 5), *range(50, 121, 10), 150]
    data, table = timecourse(path, times=times), pd.read_csv(path)
    assert (data.name, data.dims, data.dtype) == ("value", ("item", "time", "replicate"), float)
    assert_allclose(data, table.iloc[:, 2:].to_numpy().reshape(163, 18, 4))
    assert_array_equal(data["item"], table["GeneID"])
    assert_array_equal(data["GeneName"], table["GeneName"])
    assert_array_equal(data["time"], times)
    assert data.attrs["standardize"] == "none"
    assert "wide table" in repr(data)


@pytest.mark.parametrize(
    ("headers", "times", "expected"),
    [
        ("T1R1 T1R2 T2R1 T2R2", [0, 5], [[0, 1], [2, 3]]),
        ("T1R1 T2R1 T1R2 T2R2", [0, 5], [[0, 2], [1, 3]]),
        ("T2R2 T1R1 T2R1 T1R2", [0, 5], [[1, 3], [2, 0]]),
        ("T1R1 T1R2 T1R3 T2R1", [0, 5], [[0, 1, 2], [3, NAN, NAN]]),
        ("rep1_0h rep1_5h rep2_0h rep2_5h", [0, 5], [[0, 2], [1, 3]]),
        ("rep1-0h rep1-5h rep2-0h rep2-5h", [0, 5], [[0, 2], [1, 3]]),
        ("0minR1 5minR1 0minR2 5minR2", [0, 5], [[0, 2], [1, 3]]),
        ("A_0h A_5h B_0h B_5h", [0, 5], [[0, 2], [1, 3]]),
        ("D1_0h D1_5h D2_0h D2_5h", [0, 5], [[0, 2], [1, 3]]),
        ("mouse1_d0 mouse1_d5 mouse2_d0 mouse2_d5", [0, 5], [[0, 2], [1, 3]]),
        ("0_1 5_1 0_2 5_2", [0, 5], [[0, 2], [1, 3]]),
        ("A1 A2 A3 B1 B2 B3", [0, 5, 9], [[0, 3], [1, 4], [2, 5]]),
        ("T1 T10 T2", [1, 2, 10], [[0], [2], [1]]),
        ("T1 T10 T2 T3 T4 T5 T6 T7 T8 T9", range(10), [[i] for i in [0, *range(2, 10), 1]]),
        ("1h 2h 30min", [0.5, 1, 2], [[2], [0], [1]]),
        ("1h 2h 30min", [30, 60, 120], [[2], [0], [1]]),
        ("t0 t-1 t-2", [-2, -1, 0], [[2], [1], [0]]),
        ("T-2 T-1", [0, 5], [[1], [0]]),
        ("10 0 2.5", [0, 2.5, 10], [[1], [2], [0]]),
        ("V1 V2 V3 V4", [0, 5], [[0, 1], [2, 3]]),
        ("a b c d", [0, 5], [[0, 1], [2, 3]]),
        ("early_r1 early_r2 late_r1 late_r2", [0, 5], [[0, 1], [2, 3]]),
    ],
)
def test_headers_are_followed(headers, times, expected):
    assert_array_equal(timecourse(counting(headers), times=times)[0], expected)


@pytest.mark.parametrize(
    ("headers", "times"),
    [
        ("T1R1 T1R2 T2R1 T2R2", [0, 1, 2, 3]),
        ("T1 T2 T3 T4", [0, 5]),
        ("0 5 10 20", [0, 5]),
        ("X0 X5 X10 X20", [0, 5]),
        ("0h 5h 10h", [0, 1, 2]),
        ("day1 day2 day3", [0, 5, 10]),
        ("T0 T5 T10", [0, 5, 20]),
        ("V1 V10 V2 V3", [0, 5]),
        ("A1 A2 B1 B2", [0, 5]),
        ("1_1 2_1 1_2 2_2", [1, 2]),
        ("early_r1 late_r1 early_r2 late_r2", [0, 5]),
        ("r1_early r1_late r2_early r2_late", [0, 5]),
        ("early_a early_b early_c late_a", [0, 5]),
        ("wt_0h_r1 ko_0h_r1 wt_5h_r1 ko_5h_r1", [0, 5]),
        ("0h_mean 0h_sd 5h_mean 5h_sd", [0, 5]),
        ("T1R1 T1R2 T2R1 T2R2 mean_T2", [0, 5]),
        ("T1 T2 T3 mean", [0, 5]),
        ("ctrl 5h 10h", [0, 5, 10]),
    ],
)
def test_no_order_is_guessed_against_the_headers(headers, times):
    with pytest.raises(ValueError, match="samples="):
        timecourse(counting(headers), times=times)


@pytest.mark.parametrize("headers", ["a b c d", "T1R1 T1R2 T2R1 T2R2"])
def test_columns_that_do_not_divide(headers):
    with pytest.raises(ValueError, match="do not divide"):
        timecourse(counting(headers), times=[0, 5, 10])


@given(st.data(), st.lists(st.integers(1, 4), min_size=2, max_size=12))
def test_any_column_order_gives_the_same_array(draw, counts):
    cells = [(time, rep) for time, count in enumerate(counts) for rep in range(count)]
    expected = np.full((len(counts), max(counts)), NAN)
    table = {"gene": ["g"]}
    for time, rep in draw.draw(st.permutations(cells)):
        expected[time, rep] = 10 * time + rep
        table[f"T{time + 1}R{rep + 1}"] = [10 * time + rep]
    data = timecourse(pd.DataFrame(table), times=np.arange(len(counts)) * 2.5)
    assert_array_equal(data[0], expected)


@pytest.mark.parametrize(
    ("content", "items"),
    [
        ("entrez,T1,T2\n11,1,2\n12,3,4", ["11", "12"]),
        ("gene,a,b\n11,1,2\n12,3,4", ["11", "12"]),
        ("x,GO1,GO2,a,b\np,u,v,1,2\nq,u,v,3,4", ["p", "q"]),
        ('"","gene","T1","T2"\n"1","p",1,2\n"2","q",3,4', ["p", "q"]),
        ("T1,T2,gene\n1,2,p\n3,4,q", ["p", "q"]),
        ("T1,T2\n1,2\n3,4", ["0", "1"]),
    ],
)
def test_the_id_column(write, content, items):
    for source in [write(content), pd.read_csv(io.StringIO(content))]:
        data = timecourse(source, times=[0, 5])
        assert list(data["item"].values) == items
        assert_array_equal(data[..., 0], [[1, 2], [3, 4]])


def test_numbers_that_may_be_ids_are_asked_about(write):
    path = write("locus,a,b,c\n11,0.5,2,3\n12,3,4,5")
    with pytest.raises(ValueError, match=r"'locus'.*id="):
        timecourse(path, times=[0, 5])
    assert list(timecourse(path, times=[0, 5, 9], id=" Locus")["item"].values) == ["11", "12"]


def test_annotations_are_kept_and_can_be_saved(write, tmp_path):
    path = write(
        "gene,chr,time,cluster,a/b,code,length,score,T1,T2\n"
        "p,1,early,x,,007,120,0.5,1,2\n"
        "q,X,late,y,é,8,90,NA,3,4\n"
    )
    with pytest.raises(ValueError, match=r"'code', 'length', 'score'.*exclude="):
        timecourse(path, times=[0, 5])
    data = timecourse(path, times=[0, 5], exclude=["code", "length", "score"])
    expected = {
        "chr": ["1", "X"],
        "time_": ["early", "late"],
        "cluster_": ["x", "y"],
        "a_b": ["", "é"],
        "code": ["007", "8"],
        "length": [120, 90],
        "score": [0.5, NAN],
    }
    for name, values in expected.items():
        assert_array_equal(data[name], values)
    data.to_netcdf(tmp_path / "data.nc", engine="h5netcdf")
    saved = xr.load_dataarray(tmp_path / "data.nc", engine="h5netcdf")
    xr.testing.assert_identical(timecourse(saved), data)


def test_unknown_columns_list_the_valid_ones():
    with pytest.raises(ValueError, match=r"exclude= names the column 'T3'.*'T1', 'T2'"):
        timecourse(counting("T1 T2"), times=[0, 5], exclude="T3")


def test_a_pivoted_frame():
    columns = pd.MultiIndex.from_product([[1, 2], [0, 5]], names=["replicate", "time"])
    frame = pd.DataFrame([[0, 1, 2, 3]], index=pd.Index([42], name="gene"), columns=columns)
    assert_array_equal(timecourse(frame, times=[0, 5]).sel(item="42"), [[0, 2], [1, 3]])


SHEET = pd.DataFrame({"Sample": ["c", "a", "d", "b"], "Time": [0, 9, 0, 0], "rep": [1, 1, 10, 2]})


def test_a_sample_sheet(write):
    sheets = [SHEET, SHEET.set_index("Sample"), write(SHEET.to_csv(sep=";"), "sheet.csv")]
    for sheet in sheets:
        data = timecourse(counting("a b c d"), samples=sheet)
        assert_array_equal(data[0], [[2, 1, 3], [0, NAN, NAN]])
        assert_array_equal(data["time"], [0, 9])
    unlabelled = timecourse(counting("a b c d"), samples=SHEET.drop(columns="rep"))
    assert_array_equal(unlabelled[0], [[2, 3, 1], [0, NAN, NAN]])
    fewer = timecourse(counting("a b c d"), samples=SHEET, exclude="b")
    assert_array_equal(fewer[0], [[2, 3], [0, NAN]])
    assert fewer["b"].values == [1]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (SHEET[:3], r"no time: 'b'.*exclude="),
        (SHEET.replace("d", "e"), r"row 3.*names the column 'e'"),
        (SHEET.replace("d", "a"), "duplicate sample 'a'"),
        (SHEET.assign(rep=1), "same time and replicate"),
        (SHEET.drop(columns="Time"), "a column 'time'"),
        (SHEET.assign(Time=[0, NAN, 1, 2]), r"row 2.*not a time"),
        (SHEET.assign(Time=0, rep=range(4)), "at least two time points"),
    ],
)
def test_faulty_sample_sheets(sheet, message):
    with pytest.raises(ValueError, match=message):
        timecourse(counting("a b c d"), samples=sheet)
