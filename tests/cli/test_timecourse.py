import errno
import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesclust_jax as bc
from bayesclust_jax.output import draws, results
from bayesclust_jax.output.folder import MANIFEST
from bayesclust_jax.priors import describe
from tests.cli.running import assert_refused, contents, report_in, run
from tests.summaries.handmade import data_for, fit_for

LABELS = np.repeat([0, 1, 2], [6, 3, 1])
NAMES = ["=1+1", "+cmd", "-x", "@sum", "-5", "chain", "Δ", "a,b", "<b>", "z"]
OTHER_PLOTS = [
    f"{name}.png" for name in ("ladder", "certainty", "criteria", "objective", "weights")
]
FILES = set(results.files(bc.TimeCourse())) - {*results.OCCASIONAL_FILES, *OTHER_PLOTS}
GENES = ["timecourse", "genes.csv", "--times", "0,5,10,30", "--out", "out"]


@pytest.fixture
def table():
    columns = [f"T{time}R{replicate}" for time in (1, 2, 3, 4) for replicate in (1, 2)]
    values = data_for(LABELS).values.reshape(10, -1).round(3)
    table = pd.DataFrame(values, pd.Index(NAMES, name="gene"), columns)
    table.to_csv("genes.csv")
    return table


@pytest.fixture
def calls(table, undrawn, monkeypatch):
    """Records calls of the sampler, and answers them with written-down draws."""
    calls = []

    def sample(model, data, **options):
        calls.append((model, data, options))
        return fit_for(LABELS, data, num_draws=480)

    monkeypatch.setattr(bc.Mixture, "sample", sample)
    return calls


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return run("demo"), folder / "demo"


def test_the_demo_converges_on_the_truth(demo):
    result, folder = demo
    assert result.exit_code == 0 and result.stdout.startswith("Converged")
    assert set(contents(folder)) == {*FILES, "genes.csv", MANIFEST}
    assert result.stdout.startswith((folder / "summary.txt").read_text())
    assignments = pd.read_csv(folder / "assignments.csv")
    right = pd.crosstab(assignments["cluster"], assignments["true_pattern"]).max().sum()
    assert right >= 110 and f"{right} of 120 genes" in result.stdout
    assert f"{right} of 120 genes" in report_in(folder)
    assert assignments["cluster"].nunique() == 5 and assignments["first_probability"].min() < 0.9


def test_the_tables_hold_what_the_saved_fit_gives(demo):
    fit = bc.load(demo[1] / "fit.nc")
    curves = fit.parameters["mean_curve"].transpose("cluster", "time", "statistic")
    for name, index, expected in (
        ("membership", "item", fit.membership),
        ("clusters", "cluster", fit.clusters),
        ("coclustering", "item", fit.coclustering()),
        ("num_clusters", "num_clusters", fit.p_num_clusters.to_frame()),
        ("mean_curves", ["cluster", "time"], curves.values.reshape(-1, 4)),
    ):
        written = pd.read_csv(demo[1] / f"{name}.csv", index_col=index)
        np.testing.assert_allclose(written, expected, atol=1e-6)


def test_a_run_that_does_not_converge_writes_everything(demo, tmp_path, undrawn):
    result = run(
        *("timecourse", demo[1] / "genes.csv", "--times", "0 5 10 20 30 45 60 90"),
        *("--out", tmp_path, "--max-sweeps", 20, "--quiet", "--draws"),
    )
    assert result.exit_code == 3 and result.stdout == ""
    assert set(contents(tmp_path)) == {*FILES, *draws.FILES, MANIFEST}
    for text in result.stderr, (tmp_path / "summary.txt").read_text():
        assert text.startswith("NOT CONVERGED") and "--max-sweeps" in text
    assert "Warning" not in result.stderr


def test_sampling_options_reach_the_sampler(calls):
    options = {"seed": 1, "num_chains": 2, "num_warmup": 3, "num_samples": 40, "thinning": 5}
    options |= {"checkpoint": Path("progress"), "devices": 1}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    result = run(*GENES, *flags, "--process", "drift", "--quiet")
    ((model, _, given),) = calls
    assert given == options | {"progress_bar": False}
    assert model.family.process == "drift" and result.output == "" and result.exit_code == 0


@pytest.mark.parametrize(
    ("flags", "concentration"),
    [
        ("--concentration 2.5", "2.5"),
        ("--concentration-shape 2 --concentration-rate 4", "Gamma(concentration=2, rate=4)"),
        ("--direct-priors", "Gamma(concentration=0.01, rate=1)"),
    ],
)
def test_priors(calls, flags, concentration):
    run(*GENES, *flags.split())
    priors = calls[0][0].priors
    assert describe(priors["concentration"]) == concentration
    assert ("Uniform" in describe(priors["within_sd"])) == ("direct" in flags)


def test_a_long_table(table, calls):
    long = table.melt(ignore_index=False, value_name="level")
    long = long.assign(hour=long["variable"].str[1], rep=long["variable"].str[3])
    long.iloc[0, 1] = -9
    long.to_csv("long.txt", sep="|", decimal=",")
    flags = "--id gene --time hour --replicate rep --value level --exclude variable --missing -9"
    run("timecourse", "long.txt", *flags.split(), "--sep", "|", "--decimal", ",", "--out", "out")
    expected = table.to_numpy(copy=True)
    expected[0, 0] = np.nan
    np.testing.assert_allclose(calls[0][1].values.reshape(10, -1), expected)


def test_a_sample_sheet(table, calls):
    sheet = pd.DataFrame({"column": table.columns, "time": np.repeat([9, 3, 2, 1], 2)})
    sheet.to_csv("sheet.csv", index=False)
    run("timecourse", "genes.csv", "--samples=sheet.csv", "--standardize=center", "--out=out")
    centred = table.sub(table.mean(axis=1), axis=0)
    np.testing.assert_allclose(calls[0][1].sel(time=9), centred[["T1R1", "T1R2"]])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--times 0,five", "--times takes numbers"),
        ("--times 0,10,5,30", "--times must be strictly increasing"),
        ("--times 0,5,10", "but --times has 3"),
        ("--id nothing", "--id"),
        ("--samples absent.csv", "absent.csv: No such file"),
        ("--standardize loudly", "--standardize must be one of"),
        ("--process wiggly", "--process"),
        ("--concentration 0", "--concentration must be a positive"),
        ("--concentration-rate nan", "--concentration-rate must be a positive"),
        ("--concentration 1 --concentration-shape 2", "leave out --concentration-shape"),
        ("--num-chains 0", "--num-chains must be"),
        ("--num-samples 9 --max-sweeps 9", "--max-sweeps limits a run without --num-samples"),
        ("--devices 99", "--devices must be all, or a number from 1 to"),
        ("--checkpoint genes.csv", "genes.csv"),
        ("--encoding klingon", "klingon"),
        ("--seed x", "--seed"),
        ("--nonsense", "--nonsense"),
        ("--out genes.csv/out", "genes.csv is not a folder"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(table, flags, message):
    assert_refused(run(*GENES, *flags.split()), message)
    assert set(contents(".")) == {"genes.csv"}


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("genes.xlsx", "--sheet levels"),
        ("genes.parquet", ""),
        ("genes.txt.gz", r"--encoding cp1253 --separator \t"),
    ],
)
def test_other_formats(table, calls, name, flags):
    with pd.ExcelWriter("genes.xlsx") as book:
        (table[1:] + 1).to_excel(book, sheet_name="other")
        table.rename({"=1+1": "a"}).to_excel(book, sheet_name="levels")
    table.to_parquet("genes.parquet")
    table.to_csv("genes.txt.gz", sep="\t", encoding="cp1253")
    assert run("timecourse", name, *GENES[2:], *flags.split()).exit_code == 0
    np.testing.assert_allclose(calls[0][1].values.reshape(10, -1), table)
    assert calls[0][1]["item"].values.tolist()[1:] == NAMES[1:]


def test_advice_is_for_the_command_line(table):
    table.iloc[0] = 1.0
    table.to_csv("genes.csv")
    assert_refused(run(*GENES, "--direct-priors"), "Leave out --direct-priors")


def test_an_unwritable_folder_is_found_before_sampling(calls, monkeypatch):
    def denied(*args, **kwargs):  # permissions would not stop tests that run as root
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(tempfile, "mkdtemp", denied)
    assert_refused(run(*GENES), "Cannot write to out: Permission denied")
    assert not calls


def test_overwriting_is_asked_for_and_removes_only_our_files(calls):
    run(*GENES, "--draws")
    Path("out/notes.txt").write_text("mine")
    before = contents("out")
    assert_refused(run(*GENES), "--overwrite")
    assert len(calls) == 1 and contents("out") == before
    assert run(*GENES, "--overwrite").exit_code == 0
    assert set(contents("out")) == set(before) - set(draws.FILES)
    assert Path("out/notes.txt").read_text() == "mine"


def test_a_users_file_with_one_of_our_names_is_never_replaced(calls):
    Path("clusters.csv").write_text("mine")
    assert_refused(run(*GENES, "--out", ".", "--overwrite"), "clusters.csv is in the way")
    assert not calls and Path("clusters.csv").read_text() == "mine"


def test_an_input_stays_even_if_we_wrote_it(calls):
    before = Path("genes.csv").read_bytes()
    Path(MANIFEST).write_text("genes.csv\n")
    assert run(*GENES, "--out", ".", "--overwrite").exit_code == 0
    assert Path("genes.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (KeyboardInterrupt(), 130, "Interrupted"),
        (OSError(errno.ENOSPC, "full"), 4, "Cannot write to out: No space left on device"),
        (MemoryError(), 4, "Out of memory"),
    ],
)
def test_a_failure_to_write_leaves_the_earlier_results(calls, monkeypatch, error, code, message):
    def fail(*args):
        raise error

    run(*GENES)
    before = contents("out")
    monkeypatch.setattr(os, "fsync", fail)
    assert_refused(run(*GENES, "--overwrite"), message, code)
    assert contents("out") == before and len(os.listdir("out")) == len(before)


def test_an_interrupted_run_writes_its_draws_but_replaces_nothing(calls, monkeypatch):
    run_of = property(lambda fit: json.loads(fit.idata.attrs["run"]) | {"interrupted": True})
    monkeypatch.setattr(bc.Fit, "_run", run_of)
    result = run(*GENES, "--checkpoint", "progress", "--quiet")
    assert_refused(result, "so far are in out. To go on, repeat the command", 130)
    assert "INTERRUPTED" in report_in("out")
    before = contents("out")
    assert_refused(run(*GENES, "--overwrite", "--quiet"), str(Path("out/interrupted")), 130)
    assert contents("out") == before and contents("out/interrupted").keys() == before.keys()


def test_a_bug_keeps_its_traceback(table, monkeypatch):
    def sample(*args, **options):
        raise RuntimeError("a bug")

    monkeypatch.setattr(bc.Mixture, "sample", sample)
    with pytest.raises(RuntimeError, match="a bug"):
        run(*GENES)


@pytest.mark.parametrize("thinning", [1, 6])
def test_the_tables_of_draws_agree_with_each_other(calls, monkeypatch, thinning):
    monkeypatch.setattr(draws, "CELLS_PER_PART", 1000)
    if thinning > 1:
        monkeypatch.setattr(draws, "MAX_CELLS", 9000)
    result = run(*GENES, "--draws")
    assert ("hold 40 of 240 draws" in result.stdout) == (thinning > 1)
    labels, parameters, probabilities, permutations, sizes = (
        pd.read_csv(f"out/{name}", index_col=[0, 1]) for name in draws.FILES
    )
    posterior = bc.load("out/fit.nc").idata["posterior"].isel(draw=slice(None, None, thinning))
    kept = [(chain, draw) for chain in (0, 1) for draw in range(0, 240, thinning)]
    for written in labels, parameters, probabilities, permutations, sizes:
        assert written.index.unique().tolist() == kept
    np.testing.assert_allclose(labels.pop("concentration"), posterior["concentration"].values.flat)
    assert labels.columns[0] == probabilities["item"].iloc[0] == "'=1+1"
    assert (labels.to_numpy() == permutations.to_numpy()[:, LABELS]).all()
    assert (sizes.to_numpy() == [3, 6, 3, 1]).all()
    assert (probabilities[["0", "1", "2"]].to_numpy().reshape(-1, 10, 3) == np.eye(3)[LABELS]).all()
    second = parameters[parameters["cluster"] == 1]
    assert second["slot"].tolist() == permutations["1"].tolist()
    curve = posterior["mean_curve"].sel(cluster=1, time=30)
    np.testing.assert_allclose(second["mean_curve_30"], curve.values.flat)


def test_a_large_coclustering_table_is_left_out(calls, monkeypatch):
    monkeypatch.setattr(results, "MAX_COCLUSTERING_ITEMS", 9)
    assert "coclustering.csv is left out" in run(*GENES).stdout
    assert "coclustering.csv" not in contents("out")
