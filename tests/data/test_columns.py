"""Names, remarks and dates are told from data, alike in every reader."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bayesclust_jax import data
from bayesclust_jax.data.columns import TALL
from bayesclust_jax.data.named_arrays import variables_for
from bayesclust_jax.data.sources import read_table

cells = st.text(list("a7 é,;\t\n\"'#\\"), max_size=4)
rows = st.lists(cells, min_size=3, max_size=3) | st.lists(st.sampled_from(["", " "]), max_size=5)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(rows, max_size=6), st.sampled_from(",;\t "), st.booleans())
def test_any_cells_come_back_as_written(tmp_path_factory, body, separator, quote_all):
    body = [["1", "2", "3"]] * 6 + body + [["4", "5", "6"]]
    written = io.StringIO()
    quoting = csv.QUOTE_ALL if quote_all or separator == " " else csv.QUOTE_MINIMAL
    csv.writer(written, delimiter=separator, quoting=quoting).writerows([list("xyz"), *body])
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    path.write_bytes(written.getvalue().encode())
    table = read_table(data.File(path, separator=separator))
    expected = [[cell.strip() for cell in row] for row in body if "".join(row).strip()]
    assert np.column_stack(table.columns).tolist() == expected


def test_names_stay_as_typed_in_a_tall_file(write):
    text = "id,batch,a\n" + "".join(f"{row:06},007,{row % 2}\n" for row in range(TALL))
    found = data.binary(write(text), exclude="batch")
    assert (found["item"].values[7], found["batch"].values[7]) == ("000007", "007")
    assert_array_equal(found[:, 0], np.arange(TALL) % 2)


@pytest.mark.parametrize("reader", [data.counts, data.vectors])
@pytest.mark.parametrize(
    ("text", "items", "kept"),
    [
        ("a,who,b\n1,ann,2\n1,bob,4\n", ["ann", "bob"], []),
        ("a,b,PatientID\n1,2,17\n1,4,12\n", ["17", "12"], []),
        ("code,a,b\n007,1,2\n012,1,4\n", ["007", "012"], []),
        ("arm,a,sample,b,Notes\nx,1,s1,2,\nx,1,s2,4,redone\n", ["s1", "s2"], ["arm", "Notes"]),
        ("a,b,arm\n1,2,x\n1,4,x\n", ["0", "1"], ["arm"]),
    ],
)
def test_names_and_words_are_kept_beside_numbers(write, reader, text, items, kept):
    found = reader(write(text))
    assert found["item"].values.tolist() == items
    assert found["feature"].values.tolist() == ["a", "b"]
    assert all(name in found.coords and repr(name) in found.attrs["layout"] for name in kept)


@pytest.mark.parametrize("reader", [data.counts, data.vectors])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient,a\n1,5\n1,6\n2,5\n", "'patient'.*names or data.*id="),
        ("plot,a\n" + "".join(f"{row},5\n" for row in range(12)), "'plot'.*names or data"),
        ("a,b\n1,12 kg\n1,14 kg\n", "line 2.*'12 kg'"),
        ("a,b\n1,seven\n1,4\n", "line 2.*'seven'"),
    ],
)
def test_a_doubtful_column_is_asked_about(write, reader, text, message):
    with pytest.raises(ValueError, match=message):
        reader(write(text))


@pytest.mark.parametrize("text", ["a;b\n1,234;5\n", "a,b\n1.234,5\n", "a,b\n-1,5\n"])
def test_a_fraction_is_no_count(write, text):
    with pytest.raises(ValueError, match=r"decimal=|not a count"):
        data.counts(write(text))


def test_a_file_gives_a_model_its_variables(write):
    path = write("ID;Dose ;Y;treated;arm\n007;1;0,5;TRUE;a\n8;2;NA;FALSE;b\n")
    found = variables_for({"y": True, "dose": True, "treated": False}, path)
    assert found["item"].values.tolist() == ["007", "8"]
    assert_array_equal(
        found[["y", "dose", "treated"]].to_dataarray(), [[0.5, np.nan], [1, 2], [1, 0]]
    )
    assert (found["dose"].dtype, found["arm"].values.tolist()) == (int, ["a", "b"])


def test_dates_serve_as_times_wherever_they_stand(write):
    dates, values = pd.to_datetime(["2024-02-28", "2024-03-01"]), [[1.0, 2.0]]
    long = pd.DataFrame({"id": "a", "day": [20240228, 20240301], "y": values[0]})
    for found in [
        data.timecourse(write("gene,2024-03-01,2024-02-28\na,2,1\n")),
        data.timecourse(write("gene,28/02/2024 rep1,01/03/2024 rep1\na,1,2\n")),
        data.timecourse(pd.DataFrame(values, columns=dates)),
        data.timecourse(values, times=dates),
        data.timecourse(values, times=["2024-02-28", "2024-03-01"]),
        data.timecourse(xr.DataArray(values, {"time": dates}, ("item", "time"))),
        data.timecourse(long, id="id", time="day", value="y"),
    ]:
        assert_array_equal(found["time"], [0, 2])
        assert_array_equal(found[..., 0], values)


def test_a_date_that_contradicts_the_others_is_refused(write):
    path = write("id,day,y\na,13/01/2024,1\na,01/14/2024,2\n")
    with pytest.raises(ValueError, match=r"line 3.*'01/14/2024' is not a time"):
        data.curves(path, id="id", time="day", value="y")


def test_steps_go_by_their_numbers(write):
    assert data.sequences(write("t1,t10,t2\na,c,b\n"))["code"].values.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="may count down"):
        data.sequences(write("t3,t2,t1\na,c,b\n"))


def test_two_spellings_of_a_state_are_asked_about(write):
    path = write("t1,t2\nhome,Home\n")
    with pytest.raises(ValueError, match=r"'Home', 'home'.*states="):
        data.sequences(path)
    assert data.sequences(path, states=["home", "Home"]).sizes["state"] == 2


def test_a_header_alone_sets_no_feature_aside():
    table = pd.DataFrame({"top note": ["citrus", "floral"] * 2, "sweet": [True, False] * 2})
    assert data.categorical(table)["feature"].values.tolist() == ["top note", "sweet"]
    assert data.vectors(table)["feature"].values.tolist() == ["sweet"]


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        (data.vectors, "1.5,2.5\n3,4\n5,6\n"),
        (data.variables, "1.5,NA\n3,4\n5,6\n"),
        (data.counts, "g1,2,5\ng2,3,4\ng3,5,6\n"),
        (data.expression, "s1,2.5,5\ns2,3,4\ns3,5,6\n"),
        (data.binary, "a,0,1\nb,1,1\nc,0,0\n"),
    ],
)
def test_a_first_row_of_data_is_no_header(write, reader, text):
    with pytest.raises(ValueError, match="look like a row of data"):
        reader(write(text))


@pytest.mark.parametrize("header", ["gene,9,3,7,1", "town,2019,2020,2021,2022", ",9,3,7,1"])
def test_numbers_may_head_columns(write, header):
    assert data.counts(write(f"{header}\na,1,2,3,4\nb,1,2,3,4\n")).sizes["item"] == 2
