"""EM over several devices and processes, on an accelerator's plan, and beyond the memory."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesclust_jax as bc
from bayesclust_jax import machine
from bayesclust_jax.em import effort, memory, placement
from tests.em.cases import answers, model
from tests.support.compiling import compilations


def launch(*argument_lists):
    """What `on_devices` prints in each of some processes that run together."""
    variables = {name: v for name, v in os.environ.items() if not name.lower().endswith("_proxy")}
    variables |= {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_backend_optimization_level=0"}
    options = {"cwd": Path(__file__).parents[2], "env": variables}
    with ExitStack() as stack:
        processes = []
        for arguments in argument_lists:
            command = [sys.executable, "-m", "tests.em.on_devices", *arguments]
            processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, **options))
            stack.callback(processes[-1].kill)
        printed = [process.communicate(timeout=900)[0] for process in processes]
    assert not any(process.returncode for process in processes)
    return [json.loads(text.splitlines()[-1]) for text in printed]


@pytest.fixture(scope="module")
def on_three():
    return launch([])[0]


@pytest.mark.parametrize("name", ["search", "sparse with covariates", "gradients"])
def test_three_devices_give_the_result_of_one(on_three, name):
    one, three = on_three[name]
    np.testing.assert_allclose(three, one, rtol=1e-8, atol=1e-8)


def test_two_processes_give_the_result_of_one_and_must_have_the_same_data(on_three):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    first, second = launch([address, "0"], [address, "1"])
    assert first == second and "the same data" in first["refusal"]
    np.testing.assert_allclose(first["search"], on_three["search"][0], rtol=1e-8, atol=1e-8)


@given(st.integers(1, 1000), st.floats(0, 1000))
def test_an_accelerator_gets_the_fewest_batches_that_fit(num_starts, affordable):
    size, group = effort.accelerator_batch_size(num_starts, affordable), min(num_starts, 32)
    most = max(int(affordable), 1)
    assert 1 <= size <= min(most, group) and -(-group // size) == -(-group // most)


def test_batches_follow_an_accelerators_memory(monkeypatch):
    (values, truth), sizes, advance = answers(), set(), placement.OneDevice.advance

    def watched(self, objective, batches, *limits):
        sizes.add(len(batches[0].objective))
        return advance(self, objective, batches, *limits)

    monkeypatch.setattr(placement.OneDevice, "advance", watched)
    for device_bytes in (10**9, 250_000):
        monkeypatch.setattr(memory, "accelerator_bytes", lambda _, size=device_bytes: size)
        fit = model(bc.Bernoulli()).optimize(values, num_starts=32)
        assert (fit.labels == truth).mean() > 0.95
    assert sizes == {32, 4}


def test_a_job_that_cannot_fit_is_refused_before_it_compiles(monkeypatch):
    values = answers(num_items=5000, width=3)[0]
    monkeypatch.setattr(machine, "available_bytes", lambda: 10**8)
    with compilations() as compiled, pytest.raises(ValueError, match="Lower num_components"):
        model(bc.Bernoulli(), 2000).optimize(values)
    assert not any("advance" in name for name in compiled)
    with pytest.raises(ValueError, match="List fewer num_components"):
        model(bc.Bernoulli()).select(values, range(1, 101))
