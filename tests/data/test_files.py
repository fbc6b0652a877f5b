"""Files as people save them give the clean file's result, or an error that says where."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bayesclust_jax.data import timecourse

HEADER = "gene,T1R1,T1R2,T2R1,T2R2\n"
BODY = "007,0.5,-1.25,2.5,3.5\nÉa 5'UTR,4.5,,6.5,1200.5\n"
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
VALUES = [[[0.5, -1.25], [2.5, 3.5]], [[4.5, np.nan], [6.5, 1200.5]]]

SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "European thousands": EUROPEAN.replace("1200,5", "1.200,5"),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,\n"),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing separator below the header": HEADER + BODY.replace("\n", ",\n"),
    "title": "Pulse, second run\n\n" + CLEAN,
    "padded title": "Pulse, second run;;;;\n" + EUROPEAN,
    "comment": "# by A, B, C\n" + CLEAN,
    "short header": CLEAN.removeprefix("gene,"),
    "short header, decimal commas": EUROPEAN.removeprefix("gene;"),
    "unnamed id": CLEAN.removeprefix("gene"),
    "spaces and case": " Gene , t1r1,T1R2 , t2R1,T2r2\n" + BODY.replace(",", " , "),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    **{code: CLEAN.replace(",,", f",{code},") for code in ["NA", "NaN", "nan", "?", "#N/A"]},
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_saved_forms_give_the_clean_result(write, content):
    data = timecourse(write(content), times=[0, 5])
    assert_array_equal(data, VALUES)
    assert list(data["item"].values) == ["007", "Éa 5'UTR"]
    assert set(data.coords) == {"item", "time"}


REFUSED = [
    (CLEAN.replace("6.5", "0.3x"), r"line 3, item .Éa.*column 'T2R1': '0.3x' is not a number"),
    (CLEAN.replace("0.5,-", "0.3x,-"), r"line 2, item '007', column 'T1R1': '0.3x'"),
    (HEADER + "a,0.3x,1,2,3\n", "column 'T1R1': '0.3x'"),
    (CLEAN.replace("6.5", "1_0"), "'1_0' is not a number"),
    ("title\n\n" + CLEAN.replace("6.5", "-Inf"), "line 5.*'T2R1': -inf is infinite"),
    (CLEAN.replace("6.5", "1e999"), "infinite"),
    (CLEAN + "007,1,2,3,4\n", "line 4.*duplicate item name '007', also on line 2"),
    (CLEAN + ",1,2,3,4\n", "line 4, column 'gene' is empty"),
    (CLEAN.replace("T1R2", "T1R1"), "duplicate header 'T1R1'"),
    (CLEAN + "c,1,2,3\n", "line 4 is ragged"),
    (CLEAN + "c,1,2,3,4,5\n", "line 4 is ragged"),
    (CLEAN + "Source: our lab\n", "line 4 is ragged"),
    (CLEAN + "Total,5,-1.25,9,1204\n", "line 4.*summary row"),
    (CLEAN + HEADER, "line 4 repeats the header"),
    (CLEAN + '"c,1,2,3,4\n', "line 4 has a misplaced quote"),
    (CLEAN.encode("latin-1"), "line 3 is not UTF-8"),
    (CLEAN.encode("utf-16"), "not UTF-8"),
    (EUROPEAN.replace("6,5", "6.5"), "mix two decimal marks"),
    ("T1\n0,5\n1,5\n", "line 1 may be a title"),
    ("", "no items"),
    (HEADER, "no items"),
    (HEADER + "a,,NA,,\n", "no observed value"),
    ("a,0.5,1.5,2.5,3.5\nb,1,2,3,4\n", "the header row"),
    ("a,0.5,NA,2.5,3.5\nb,1,2,3,4\n", "look like a row of data"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_faulty_files_are_refused(write, content, message):
    with pytest.raises(ValueError, match=message):
        timecourse(write(content), times=[0, 5])


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_may_group_thousands_needs_decimal(write, mark):
    path = write(f"gene;T1;T2\na;1{mark}234;7\n")
    with pytest.raises(ValueError, match=r"line 2.*decimal="):
        timecourse(path, times=[0, 5])
    for decimal in ".,":
        first = timecourse(path, times=[0, 5], decimal=decimal).values[0, 0, 0]
        assert first == (1.234 if decimal == mark else 1234)


def test_a_stated_separator(write):
    data = timecourse(write('"T1" "T2"\n"a b" 1 2\n'), times=[0, 5], sep=" ")
    assert_array_equal(data.sel(item="a b"), [[1], [2]])


@pytest.mark.parametrize("missing", [[-9, "lost"], ["-9", "lost"]])
def test_extra_missing_codes_spare_the_names(write, missing):
    path = write(HEADER + "-9,-9,-9.00,lost,9\n")
    data = timecourse(path, times=[0, 5], missing=missing)
    assert_array_equal(data.sel(item="-9"), [[np.nan, np.nan], [np.nan, 9]])


@pytest.mark.parametrize("names", [["007", "1e5", "NA", "SEPT2"], ["007", "7", "1e5"]])
def test_names_stay_as_typed(write, names):
    path = write(HEADER + "".join(f"{name},1,2,3,4\n" for name in names))
    assert list(timecourse(path, times=[0, 5])["item"].values) == names


def test_missing_and_unsupported_files(write, tmp_path):
    with pytest.raises(FileNotFoundError):
        timecourse(tmp_path / "absent.csv", times=[0, 5])
    for name in ["genes.xls", "genes.h5ad"]:
        with pytest.raises(ValueError, match="Save the table as CSV"):
            timecourse(write(b"PK", name), times=[0, 5])
    with pytest.raises(ValueError, match="damaged"):
        timecourse(write(gzip.compress(CLEAN.encode())[:-9], "genes.csv.gz"), times=[0, 5])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("g,1", "is ragged"),
        ("gene,T1,T2", "repeats the header"),
        ('"g"x,1,2', "has a misplaced quote"),
        ("g,1,one", "item 'g', column 'T2'"),
    ],
)
@pytest.mark.parametrize("count", [150, 196, 197, 700])
def test_a_fault_far_down_is_placed_despite_blank_rows_and_line_breaks(
    fault, message, count, write
):
    rows = [f"g{number},1,2" for number in range(count)]
    rows[count - 9 : count - 9] = ['"two\nlines",1,2', "", " ,,"]
    text = "\n".join(["gene,T1,T2", *rows])
    assert timecourse(write(text), times=[0, 1]).sizes["item"] == count + 1
    with pytest.raises(ValueError, match=f"line {count + 6},? {message}"):
        timecourse(write(f"{text}\n{fault}\nlast,1,2"), times=[0, 1])
