"""`bayesclust sequences` and `bayesclust predict`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesclust_jax as bc
from tests.cli.running import SAVED, assert_refused, report_in, run

READING = "--id user --state page --order when --session-gap 30min"
LOG = ["sequences", "log.csv", "--out", "out", *READING.split()]


@pytest.fixture(autouse=True)
def log(undrawn):
    """log.csv: 20 users who stay on a page and 10 who alternate, each in two visits."""
    rows = [
        (f"=u{user}", "ab"[(user + step * (user < 10) + step // 8) % 2], minute, 20 + user % 7)
        for user in range(30)
        for step, minute in enumerate([*range(8), *range(100, 108)])
    ]
    table = pd.DataFrame(rows, columns=["user", "page", "when", "age"])
    table["when"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(table["when"], "min")
    table.sample(frac=1, random_state=0).to_csv("log.csv", index=False)
    return table


def test_a_log_is_clustered_by_em_and_new_users_are_assigned(log):
    result = run(*LOG, "--num-components", "1-3", "--covariate", "age", "--num-starts", 8)
    assert result.exit_code == 0 and "BIC chose 2 components" in result.stdout
    assert pd.read_csv("out/clusters.csv")["size"].tolist() == [20, 10]
    assert pd.read_csv("out/criteria.csv")["num_components"].tolist() == [1, 2, 3]
    assert pd.read_csv("out/coefficients.csv")["term"].tolist() == ["intercept", "age"]
    assert {"criteria", "weights", "objective"} < {path.stem for path in Path("out").glob("*.png")}
    assert "BIC chose 2 components" in report_in("out")

    log[log["user"].isin(["=u3", "=u15"])].to_csv("new.csv", index=False)
    assert run("predict", "out/fit.nc", "new.csv", "--out", "new", "--sep", ",").exit_code == 0
    assert "2 new items" in report_in("new")
    assigned = pd.read_csv("new/assignments.csv", index_col="item")
    assert assigned["cluster"].to_dict() == {"'=u15": 0, "'=u3": 1}
    assert assigned["log_density"].iloc[1] == pytest.approx(
        bc.load("out/fit.nc").score_samples()["=u3"]
    )
    assert "holds earlier results" in run("predict", "out/fit.nc", "new.csv", "--out", "out").stderr
    log.replace({"page": {"b": "c"}}).to_csv("new.csv", index=False)
    refused = run("predict", "out/fit.nc", "new.csv", "--out", "other")
    assert refused.exit_code == 2 and "'c'" in refused.stderr and not Path("other").exists()


def test_without_a_number_of_components_it_is_sampled(monkeypatch):
    def sample(model, data, **options):
        raise InterruptedError(f"{model!r} {data.sizes['item']} items {options}")

    monkeypatch.setattr(bc.Mixture, "sample", sample)
    called = run(*LOG, "--end-state", "--num-chains", 2).stderr
    for part in ("end_state=True", "num_components: Poisson", "30 items", "'num_chains': 2"):
        assert part in called


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--num-components 5-2", "a range such as 1-8"),
        (f"--num-components 2 --num-starts {10**25}", "Error: "),
        ("--method ml", "needs --num-components"),
        ("--covariate age", "--covariate is for EM"),
        ("--num-components 2 --heats 4", "--heats is for --method mcmc"),
        ("--num-components 2-3 --method mcmc", "takes one number"),
        ("--num-components 2 --criterion icl", "chooses among several"),
        ("--num-components 31", "--num-components can be at most the number of items"),
        ("--num-components 2 --weight-concentration 0.5", "use --method ml"),
    ],
)
def test_a_mistake_is_told_in_one_line(options, message):
    result = run(*LOG, *options.split())
    assert result.exit_code == 2 and message in result.stderr and not Path("out").exists()


def test_ids_that_differ_only_in_case_need_an_option(log):
    log.replace({"=u1": "=U2"}).to_csv("log.csv", index=False)
    options = "--num-components", 2, "--num-starts", 8
    assert_refused(run(*LOG, *options), "keep both with --exact-ids.")
    assert run(*LOG, *options, "--exact-ids").exit_code == 0
    assert len(pd.read_csv("out/assignments.csv")) == 30


def test_new_ids_may_be_exact_though_those_of_the_fit_had_no_need(log):
    assert run(*LOG, "--num-components", 2, "--num-starts", 8).exit_code == 0
    log.replace({"=u1": "=U2"}).to_csv("new.csv", index=False)
    predict = "predict", "out/fit.nc", "new.csv", "--out", "new"
    assert_refused(run(*predict), "keep both with --exact-ids.")
    assert run(*predict, "--exact-ids").exit_code == 0
    assert len(pd.read_csv("new/assignments.csv")) == 30


def test_a_sampled_fit_of_time_courses_predicts():
    fit = bc.load(saved := SAVED / "timecourse-format-1.nc")
    _, times, replicates = fit.data.shape
    columns = [f"T{t + 1}R{r + 1}" for t in range(times) for r in range(replicates)]
    values = fit.data.values.reshape(len(fit.labels), -1)
    pd.DataFrame(values, fit.labels.index, columns).to_csv("new.csv")
    assert run("predict", saved, "new.csv", "--out", "new", "--id", "item").exit_code == 0
    found = pd.read_csv("new/membership.csv", index_col="item")
    np.testing.assert_allclose(found, fit.membership, atol=1e-6)
    refused = run("predict", saved, "new.csv", "--out", "other", "--genes-in-rows")
    assert "--genes-in-rows does not apply" in refused.stderr


def test_an_optimized_fit_of_a_table_predicts_with_its_covariates():
    fit = bc.load(saved := SAVED / "optimum-format-1.nc")
    fit.data.to_pandas().join(fit.covariates).iloc[:, ::-1].to_csv("new.csv")
    assert run("predict", saved, "new.csv", "--out", "new", "--id", "item").exit_code == 0
    found = pd.read_csv("new/membership.csv", index_col="item")
    np.testing.assert_allclose(found, fit.membership, atol=1e-9)


def test_a_classifier_predicts_and_a_comparison_cannot():
    classifier = bc.load(saved := SAVED / "nsc-format-1.nc")
    genes = classifier.gene_names_
    new = pd.DataFrame(np.random.default_rng(0).normal(size=(3, len(genes))), [*"xyz"], genes)
    new.to_csv("new.csv", index_label="id")
    assert run("predict", saved, "new.csv", "--out", "new").exit_code == 0
    found = pd.read_csv("new/predictions.csv", dtype=str)["predicted"]
    assert found.tolist() == list(map(str, classifier.predict(new)))
    assert "New samples: predicted" in report_in("new")
    refused = run("predict", SAVED / "nsc-comparison-format-1.nc", "new.csv", "--out", "other")
    assert refused.exit_code == 2 and "cannot predict" in refused.stderr


def test_a_truncated_fit_is_refused():
    Path("fit.nc").write_bytes((SAVED / "optimum-format-1.nc").read_bytes()[:20_000])
    assert_refused(run("predict", "fit.nc", "log.csv", "--out", "new"), "damaged")
