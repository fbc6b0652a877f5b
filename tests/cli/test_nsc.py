from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesclust_jax as bc
from bayesclust_jax.output import nsc as output
from tests.cli import running
from tests.nsc.direct import tumours

X, y = tumours()
X = X.rename(columns={"g0": "=g0"})


@pytest.fixture(autouse=True)
def training(undrawn):
    X.join(y).to_csv("train.csv")


def run(*arguments):
    return running.run("nsc", *arguments, "--out", "out")


def test_training_gives_genes_and_a_nested_error():
    result = run("train.csv", "--method", "STh", "--num-folds", "5", "--seed", "2")
    model = bc.NearestShrunkenCentroids(method="STh", cv=5, random_state=2).fit(X, y)
    nested = bc.nsc.nested_cross_validate(model, X, y, cv=5)
    assert result.exit_code == 0
    assert f"Nested cross-validation: {round(30 * nested.error)} of 30" in result.stdout
    assert {path.name for path in Path("out").glob("[!.]*")} == set(output.file_names(False, False))
    assert "=g0" in running.report_in("out")
    genes = pd.read_csv("out/genes.csv", index_col=0)
    assert_allclose(genes, model.gene_table())
    assert "'=g0" in genes.index
    assert "--overwrite" in run("train.csv").stderr


def test_a_test_file_is_classified_and_compared():
    new, truth = tumours(1)
    new = new.rename(columns={"g0": "=g0"})
    X.T.to_csv("train.csv")
    new.T[::-1].add_prefix("new_").to_csv("test.csv")
    pd.concat([y, truth[:20].add_prefix("new_")]).to_csv("sheet.csv")
    options = "--genes-in-rows --samples sheet.csv --priors C=0.5,A=0.25,B=0.25 --compare 4"
    result = run("train.csv", "--test", "test.csv", "--quiet", *options.split())
    assert result.exit_code == 0 and result.output == ""
    model = bc.NearestShrunkenCentroids(priors=[0.25, 0.25, 0.5]).fit(X, y)
    table = pd.read_csv("out/predictions.csv", index_col=0)
    assert_allclose(table.filter(like="probability"), model.predict_proba(new))
    wrong = np.sum(model.predict(new[:20]) != truth[:20])
    assert f"New samples: {wrong} of 20 misclassified" in Path("out/summary.txt").read_text()
    assert bc.load("out/comparison.nc").confusion_matrix("OTh").values.sum() == 20


def test_a_saved_classifier_predicts_a_file():
    model = bc.NearestShrunkenCentroids(genes_in_rows=True).fit(X.T, np.arange(30) // 10)
    model.save("fit.nc")
    X.iloc[:, ::-1].to_csv("new.csv")
    assert running.run("predict", "fit.nc", "new.csv", "--out", "out").exit_code == 0
    assert pd.read_csv("out/predictions.csv")["predicted"].tolist() == model.predict(X.T).tolist()


def test_a_class_too_small_to_nest_still_gives_a_fit():
    X.join(y)[7:].to_csv("train.csv")
    result = run("train.csv")
    assert result.exit_code == 0 and "could not be estimated" in result.stdout
    assert bc.load("out/fit.nc").classes_.tolist() == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--genes-in-rows", "Leave out --genes-in-rows"),
        ("--label type", "--label names the column 'type'"),
        ("--priors 0.5,0.5", "--priors takes"),
        ("--offset-percent 200", "--offset-percent must"),
        ("--threshold -1", "at least 0"),
        ("--compare 0", "--compare at least 1"),
    ],
)
def test_a_mistake_takes_one_line_and_writes_nothing(arguments, message):
    result = run("train.csv", *arguments.split())
    assert result.exit_code == 2 and message in result.stderr
    assert len(result.stderr.splitlines()) == 1 and not Path("out").exists()
