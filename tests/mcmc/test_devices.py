"""Two processes of two CPU devices each, on loopback, against one device."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import bayesclust_jax as bc
from tests.support.distributed import BINARY, COURSES, CUT, FEW, MANY, binary, courses
from tests.support.errors import assert_same_mean
from tests.support.toy import Toy

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, "-m", "tests.support.distributed", address, folder]
    environment = {n: v for n, v in os.environ.items() if not re.fullmatch("(?i).*_proxy", n)}
    environment["JAX_PLATFORMS"] = "cpu"
    processes = [
        subprocess.Popen([*command, rank], cwd=ROOT, env=environment | {"PYTHONHASHSEED": rank})
        for rank in "01"
    ]
    try:
        assert [process.wait(900) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return folder


def loaded(folder, name):
    return [bc.load(folder / f"{name}{rank}.nc") for rank in range(2)]


def test_sharded_chains_give_the_draws_of_one_device(folder):
    alone = BINARY.sample(binary(), **FEW).idata["unaligned"]["allocation"]
    for fit in loaded(folder, "chains"):
        xr.testing.assert_equal(fit.idata["unaligned"]["allocation"], alone)


@pytest.mark.parametrize(
    ("name", "model", "data"), [("binary", BINARY, binary), ("courses", COURSES, courses)]
)
def test_sharded_items_give_the_posterior_of_one_device(folder, name, model, data):
    """Only the second process has missing cells, and only the first has one of the clusters."""
    alone, (first, second) = model.sample(data(), **MANY), loaded(folder, name)
    xr.testing.assert_identical(first.idata["posterior"].dataset, second.idata["posterior"].dataset)
    assert first.priors == alone.priors
    assert (len(first.labels), len(first.labels) + len(second.labels)) == (CUT, len(alone.labels))
    for group, variable in (("posterior", "entropy"), ("sample_stats", "lp")):
        assert_same_mean(first.idata[group][variable], alone.idata[group][variable])
    assert [*first.labels, *second.labels] == alone.labels.tolist()
    membership = np.vstack([first.membership, second.membership])
    np.testing.assert_allclose(membership, alone.membership, atol=0.05)
    assert second.clusters["size"].iloc[0] == 0
    assert second.plot_clusters().axes and repr(second)


def test_one_process_cannot_extend_the_chains_of_two(folder):
    with pytest.raises(ValueError, match="cover 45 items, and 27 are here"):
        loaded(folder, "binary")[0].extend(10)


def test_a_family_that_reads_its_members_is_not_sharded():
    with pytest.raises(ValueError, match="must be on one device"):
        bc.Mixture(Toy()).sample(np.arange(6.0), devices=1, shard="items")


def test_processes_that_read_different_features_are_told(folder):
    assert "same features" in (folder / "refusal0.txt").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"devices": 999}, "devices must be"),
        ({"shard": "items"}, "needs devices"),
        ({"devices": 1, "shard": "rows"}, "chains, items"),
        ({"devices": 1, "shard": "items", "moves": ["neal"]}, "neal needs all items"),
        ({"num_chains": 6, "num_superchains": 4}, "must divide"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        BINARY.sample(binary(), **options)
