import errno
import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import bayesclust_jax as bc
from bayesclust_jax import loading, storage
from tests.summaries.handmade import TIMES, data_for, fit_for

LABELS = np.repeat([0, 1, 2], [6, 3, 1])
NAMES = ["Δ9", "遺伝子", "é", "007", "NA", "a b", "$x$", "<b>", "=1", "a/b"]
SAVED = Path(__file__).parent / "saved"
TAKEN = ["size", "label", "weight", "membership", "slot", "statistic", "allocation", "value"]


@pytest.fixture(scope="module")
def fit():
    table = pd.DataFrame(data_for(LABELS).values.reshape(10, -1)).add_prefix("V")
    table.iloc[0, 0] = np.nan
    table.insert(0, "gene", NAMES)
    table["rôle"] = ["über", "", None, *"abcdefg"]
    table[TAKEN] = np.arange(10)[:, None] + np.arange(len(TAKEN))
    return fit_for(LABELS, bc.data.timecourse(table, times=TIMES, exclude=TAKEN))


@pytest.fixture
def saved(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def assert_same(loaded, fit):
    for name, group in fit.idata.children.items():
        xr.testing.assert_identical(loaded.idata[name].to_dataset(), group.to_dataset())
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.assignments, fit.assignments, check_index_type=False)
    np.testing.assert_allclose(loaded.predict_proba(fit.data), fit.membership)


def test_round_trip_keeps_names_and_annotations(fit, saved):
    loaded = bc.load(saved)
    assert_same(loaded, fit)
    assert loaded.labels.index.tolist() == NAMES
    assert loaded.assignments["rôle"].tolist()[:4] == ["über", "", "", "a"]
    assert loaded.assignments["weight"].tolist() == list(range(2, 12))
    assert loaded.clusters["size"].tolist() == [6, 3, 1]


def test_round_trip_of_one_item_and_one_chain(tmp_path):
    fit = fit_for([0], num_chains=1)
    fit.save(tmp_path / "é.nc")
    assert_same(bc.load(str(tmp_path / "é.nc")), fit)


def test_a_loaded_fit_can_be_extended_and_saved_over_its_file(fit, saved):
    loaded = bc.load(saved)
    loaded.add_log_likelihood()
    loaded.save(saved, overwrite=True)
    assert_same(bc.load(saved), fit)


def test_nothing_is_overwritten_unasked(fit, tmp_path):
    path = tmp_path / "mine"
    path.write_text("mine")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fit.save(path)
    assert path.read_text() == "mine"
    with pytest.raises(IsADirectoryError, match="is a folder"):
        fit.save(tmp_path, overwrite=True)
    with pytest.raises(FileNotFoundError, match="no folder"):
        fit.save(tmp_path / "absent" / "fit.nc")


def test_a_failed_save_leaves_the_earlier_file(saved):
    content, broken = saved.read_bytes(), bc.load(saved)
    broken.idata["parameters"].attrs["unsavable"] = {}
    with pytest.raises(TypeError):
        broken.save(saved, overwrite=True)
    assert saved.read_bytes() == content and list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(sys.platform == "win32", reason="uses ulimit")
def test_a_full_disk_is_reported_and_leaves_the_earlier_file(saved):
    code = (
        "import resource, sys; from bayesclust_jax import storage; tree = storage.read(sys.argv[1])"
        "\nresource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
        "\nstorage.write(tree, sys.argv[1], overwrite=True)"
    )
    content = saved.read_bytes()
    done = subprocess.run([sys.executable, "-Bc", code, saved], capture_output=True, text=True)
    message = done.stderr.splitlines()[-1]
    assert done.returncode == 1 and "No room" in message and str(saved) in message
    assert saved.read_bytes() == content and list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_a_file_is_on_the_disk_before_it_replaces_another(tmp_path, monkeypatch, code):
    def fsync(descriptor):  # a network disk may report that it is full only now
        assert os.fstat(descriptor).st_size == 3
        raise OSError(code, os.strerror(code))

    (path := tmp_path / "mine").write_text("earlier")
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=r"No room.*mine"), storage.atomic(path) as file:
        file.write(b"new")
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="uses links and modes")
def test_a_replaced_file_keeps_its_link_and_stays_private(tmp_path):
    (path := tmp_path / "mine").touch(mode=0o600)
    (link := tmp_path / "link").symlink_to(path)
    with storage.atomic(link) as file:
        file.write(b"new")
    assert link.is_symlink() and path.read_text() == "new" and path.stat().st_mode & 0o777 == 0o600


@given(st.sampled_from(sorted(SAVED.glob("*.nc"))), st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_is_reported(tmp_path_factory, whole, share):
    path, content = tmp_path_factory.getbasetemp() / "cut.nc", whole.read_bytes()
    path.write_bytes(content[: min(int(share * len(content)), len(content) - 1)])
    with pytest.raises(ValueError, match=r"cut\.nc .* damaged"):
        bc.load(path)


def test_other_files_are_refused(fit, tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="no file"):
        bc.load(tmp_path / "absent.nc")
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    with pytest.raises(ValueError, match="not saved by"):
        bc.load(tmp_path / "other.nc")
    storage.write(xr.DataTree(xr.Dataset(attrs={"kind": "checkpoint"})), tmp_path / "c.nc", False)
    with pytest.raises(ValueError, match="Repeat the run"):
        bc.load(tmp_path / "c.nc")
    with monkeypatch.context() as future:
        future.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        fit.save(tmp_path / "newer.nc")
    with pytest.raises(ValueError, match="Upgrade"):
        bc.load(tmp_path / "newer.nc")


def test_a_fit_records_how_it_was_made(saved):
    attrs = xr.load_datatree(saved).attrs
    assert attrs["format_version"] == 1 and attrs["package_version"] == version("bayesclust-jax")
    assert json.loads(attrs["run"])["priors"]["concentration"] == "Gamma(concentration=1, rate=1)"


def test_every_kind_has_a_file_that_opens_whole_and_saves_again(tmp_path):
    kinds = set()
    for path in SAVED.glob("*.nc"):
        plain = xr.load_datatree(path)
        kinds.add(kind := plain.attrs.get("kind", "fit"))
        if "product" in path.name or "timecourse" in path.name:
            continue  # scaling their priors compiles; other tests open them
        result, again = bc.load(path), tmp_path / path.name
        bc.stability.save(result, again) if kind == "basc" else result.save(again)
        copy = xr.load_datatree(again)
        assert copy.equals(plain) and copy.attrs.keys() >= plain.attrs.keys()
    assert kinds == set(loading._RESTORERS)


def test_a_file_of_format_1_still_opens():
    fit = bc.load(SAVED / "timecourse-format-1.nc")
    assert fit.labels.tolist() == [0] * 6 + [1] * 4
    np.testing.assert_allclose(fit.clusters["residual_sd_mean"], [0.213221, 0.200546], atol=1e-6)
    np.testing.assert_allclose(fit.predict_proba(fit.data), fit.membership, atol=1e-9)
    assert "Gamma(concentration=1, rate=1)" in repr(fit)
