import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import bayesclust_jax as bc
from bayesclust_jax.stability import batches
from bayesclust_jax.stability.sources import Averaged
from tests.stability import sharded
from tests.stability.known import networks


def test_two_processes_of_two_devices_give_the_result_of_one(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    paths = [tmp_path / f"{number}.nc" for number in range(2)]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", sharded.__name__, path, address, path.stem],
            cwd=Path(__file__).parents[2],
        )
        for path in paths
    ]
    try:
        expected = sharded.analysis()
        assert [process.wait(timeout=600) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    for path in paths:
        xr.testing.assert_identical(bc.load(path), expected)


@pytest.mark.parametrize(("cpu_bytes", "batch"), [(1, 1), (2**30, 48)])
def test_batches_of_any_size_count_each_replicate_once(cpu_bytes, batch, monkeypatch):
    add, shapes = batches._add_batches, []

    def watched(mesh, counts, step, common):
        shapes.append(step[0].shape[1])
        return add(mesh, counts, step, common)

    monkeypatch.setattr(batches, "_add_batches", watched)
    monkeypatch.setattr(batches, "CPU_BYTES", cpu_bytes)
    series, options = networks(signal=0.5), {"resamples": 37, "progress_bar": False}
    result = bc.basc(series, [3, 5], algorithm="rounds", devices=1, **options)
    assert shapes == [batch] * -(-37 // batch)
    xr.testing.assert_identical(result, bc.basc(series, [3, 5], **options))


def test_a_batch_takes_half_of_what_the_fullest_device_has_free():
    source = Averaged(np.zeros((2, 1000, 1000), np.uint8), "ward", "rounds")
    stats = [{"bytes_limit": 80 * 10**9, "bytes_in_use": used * 10**9} for used in (0, 30)]
    free = batches._free_bytes([SimpleNamespace(memory_stats=each.copy) for each in stats])
    assert 24e9 < batches._batch_limit(source, 10, free) * source.replicate_bytes <= 25e9
