import csv

import numpy as np
import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st

from bayesclust_jax.output.spreadsheet import write_csv


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def is_number(text):
    try:
        float(text)
    except ValueError:
        return False
    return text == text.strip()


@given(st.text("=+-@ \t\r\n'\",;1.aé", min_size=1, max_size=5))
@example("-5")
@example("=1+1")
@example("-1+1")
@example("-1\n")
def test_a_name_is_kept_and_cannot_run_wherever_it_stands(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    table = pd.DataFrame({"a": [name], "b": pd.Categorical([name])}, pd.Index([name], name=name))
    write_csv(path, table.set_axis([name, name], axis=1))
    runs = name[0] in "\t\r" or (name.lstrip().startswith(tuple("=+-@")) and not is_number(name))
    assert rows_of(path) == [["'" * runs + name] * 3] * 2


def test_numbers_gaps_and_parts_read_back(tmp_path):
    table = pd.DataFrame(
        {
            "x": [-1.5, np.nan, 1 / 3, 1e-300],
            "n": [-1, 0, 2**60, 3],
            "passed": [True, False, True, True],
            "note": ["a", None, "a,b", 7],
        },
        pd.Index(list("wxyz"), name="item"),
    )
    write_csv(tmp_path / "t.csv", [table[:0], table[:1], table[1:]])
    read = pd.read_csv(tmp_path / "t.csv", index_col=0)
    pd.testing.assert_frame_equal(read, table.assign(note=["a", None, "a,b", "7"]))
