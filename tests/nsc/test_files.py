"""The reader of expression tables."""

from pathlib import Path

import pandas as pd
import pytest

import bayesclust_jax as bc

PLAIN = "sample,class,g1,g2\na,x,1.5,2\nb,y,3,4.5\nc,x,5,6\n"
TURNED = "gene,a,b,c\nclass,x,y,x\ng1,1.5,3,5\ng2,2,4.5,6\n"
ROWS = {"genes_in_rows": True}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, **options):
    Path("t.csv").write_text(text, encoding="utf-8")
    return bc.data.expression("t.csv", **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (PLAIN, {}),
        ("Tumours\n\n" + PLAIN.replace(",", ";").replace(".", ",").replace("class", "Class"), {}),
        (",sample,g1,g2,type,site\n0,a,1.5,2,x,u\n1,b,3,4.5,y,u\n2,c,5,6,x,u", {"label": "type"}),
        ("class,g1,g2,age\na,x,1.5,2,50\nb,y,3,4.5,NA\nc,x,5,6,70\n", {"exclude": "age"}),
        (TURNED, ROWS),
        (TURNED + "g3,NA,1,1\n", ROWS | {"exclude": "g3"}),
        (
            "id\tabout\ta\tb\tc\ng1\tkinase\t1.5\t3\t5\ng2\t\t2\t4.5\t6\n",
            ROWS | {"samples": pd.DataFrame({"name": list("dcba"), "class": list("zxyx")})},
        ),
    ],
)
def test_layouts(text, options):
    data = read(text, **options)
    assert data.X.to_dict("split") == {
        "index": ["a", "b", "c"],
        "columns": ["g1", "g2"],
        "data": [[1.5, 2], [3, 4.5], [5, 6]],
    }
    assert data.y.to_dict() == {"a": "x", "b": "y", "c": "x"}


def test_numbered_names_classes_and_groups_are_no_genes():
    text = "Sample ID,class,cage,g1,kind\n11,1,7,0.5,None\n12,2,7,0.1,NA\n"
    data = read(text, groups="cage", label="kind")
    assert data.X.to_dict() == {"g1": {"11": 0.5, "12": 0.1}}
    assert data.y.fillna("").tolist() == ["None", ""] and data.groups.tolist() == ["7", "7"]


def test_new_samples_need_only_the_training_genes():
    data = read("sample,other,g2,g1\na,NA,2,1\n", genes=["g1", "g2"], label="type", exclude="age")
    assert data.X.values.tolist() == [[1, 2]] and data.y is None


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PLAIN.replace("4.5", "NA"), {}, "line 3, item 'b', column 'g2' is missing"),
        (PLAIN.replace("1.5", "1.5x"), {}, "line 2, item 'a', column 'g1': '1.5x' is not a"),
        (PLAIN.replace("4.5", "Inf"), {}, "inf is infinite"),
        (PLAIN, {"missing": 6}, "line 4.* is missing"),
        (PLAIN.replace("c,x", "c,X"), {}, "line 4.*'X' differs from 'x' only in case"),
        (PLAIN.replace("c,x", "c,x."), {}, "line 4.*differs from 'x'"),
        (PLAIN.replace("c,x", "a,x"), {}, "duplicate item name 'a'"),
        (PLAIN, {"label": "type"}, "label= names the column 'type'"),
        (PLAIN, {"exclude": "g9"}, "exclude= names the column 'g9'"),
        (PLAIN, {"genes": ["g1", "g3"]}, "lacks 1 of the 2 genes seen in training: 'g3'"),
        (PLAIN, ROWS, "Leave out genes_in_rows"),
        (
            PLAIN,
            {"samples": pd.DataFrame({"id": ["a", "b"], "class": "x"})},
            "list the samples 'c'",
        ),
        (PLAIN, {"samples": pd.DataFrame({"id": list("abca"), "class": "x"})}, "repeats 'a'"),
        ("mouse,class,g1\n1,x,0.5\n2,x,0.1\n3,y,0.2\n", {}, "may be names or data"),
        (TURNED, {}, "pass genes_in_rows=True"),
        (TURNED.replace("4.5", ""), ROWS, r"line 4 \('g2'\), column 'b' is missing"),
    ],
)
def test_faults_are_located(text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)
