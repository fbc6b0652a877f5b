from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest

import bayesclust_jax as bc
from tests.cli import running
from tests.stability.known import TRUTH, assert_same_partition, networks
from tests.stability.test_regions import CUBES, image, scan

NAMES = ["=1+1", *"bcdefghijkl"]


def run(line):
    return running.run("basc", "--out", "out", *line.split())


@pytest.fixture(autouse=True)
def tables():
    for seed, name in enumerate("abcd"):
        table = pd.DataFrame(networks(seed, 24 if name in "cd" else 48), columns=NAMES)
        table.to_csv(f"{name}.csv", index=False)


def test_one_subject(undrawn):
    result = run("a.csv --scales 3,5")
    assert "48 observations (rows) of 12 regions" in result.stdout and "100/100" in result.stderr
    assert bc.load("out/basc.nc").equals(bc.basc("a.csv", [3, 5]))
    table = pd.read_csv("out/partitions.csv").query("scale == 3")
    assert table["region"].tolist() == ["'=1+1", *NAMES[1:]]
    assert_same_partition(table["consensus"], TRUTH)
    assert len(pd.read_csv("out/maps.csv")) == 12 * (3 + 5)
    assert len(list(Path("out").glob("*.png"))) == 7
    assert "Peaks of contrast" in running.report_in("out")
    assert "add --overwrite" in run("a.csv --scales 3,5").stderr


def test_runs_subjects_and_a_sheet(undrawn):
    assert "2 runs, z-scored" in run("c.csv d.csv --runs --scales 3,5").stdout
    assert run("a.csv b.csv --scales 3,5 --overwrite --quiet").output == ""
    assert bc.load("out/basc.nc")["subject"].values.tolist() == ["a", "b"]
    Path("sheet.csv").write_text(
        "Subject;File;Stratum\n1;a.csv;Ill\n2;b.csv;ill\n3;c.csv;x\n3;d.csv;x"
    )
    assert "each of 3 subjects" in run("--subjects sheet.csv --scales 3,5 --overwrite").stdout
    assert bc.load("out/basc.nc")["stratum"].values.tolist() == ["Ill", "Ill", "x"]


def test_images(undrawn):
    scan().to_filename("scan.nii")
    image(CUBES > 0).to_filename("mask.nii.gz")
    assert run("scan.nii --mask mask.nii.gz --region-size 56 --scales 3,5").exit_code == 0
    assert nibabel.load("out/regions.nii.gz").get_fdata().max() == 12
    painted = nibabel.load("out/scale3_consensus.nii.gz").get_fdata()
    assert_same_partition(np.ravel(painted), (CUBES.ravel() + 3) // 4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Give either files"),
        ("a.csv --scales 3,x", "--scales takes whole numbers"),
        ("a.csv --scales 30", "only 12 regions"),
        ("a.csv --block-length 48", "shorter --block-length"),
        ("a.csv nowhere.csv", "nowhere.csv: No such file"),
        ("a.csv --no-header", "line 1, column '0': '=1+1' is not a number"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(line, message):
    result = run(line)
    assert result.exit_code == 2 and message in result.stderr
    assert len(result.stderr.splitlines()) == 1 and not Path("out").exists()


def test_the_manual_names_every_public_name():
    page = (Path(__file__).parents[2] / "docs/basc.md").read_text()
    assert [name for name in bc.stability.__all__ if name not in page] == []
