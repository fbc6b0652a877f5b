"""The memory that is available, under each kind of limit."""

from types import SimpleNamespace

import psutil
import pytest

from bayesclust_jax import machine

FREE = 64 * 10**9
UNLIMITED_V1 = 9223372036854771712


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Writes the files of a made-up machine that has no `ulimit`."""
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=FREE))
    monkeypatch.delattr(psutil, "RLIMIT_AS", raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


SYSTEMS = {
    "macOS or Windows": ({}, FREE),
    "no limit": ({"cgroup": "0::/", "memory.max": "max", "memory.stat": "anon 5"}, FREE),
    "a container, whose file cache can be reclaimed": (
        {"cgroup": "0::/", "memory.max": 4000, "memory.stat": "anon 900\nfile 3000\nshmem 100"},
        3000,
    ),
    "Slurm": (
        {
            "cgroup": "0::/slurm/job_7/step_0",
            "slurm/job_7/step_0/memory.max": "max",
            "slurm/job_7/step_0/memory.stat": "anon 100",
            "slurm/job_7/memory.max": 4000,
            "slurm/job_7/memory.stat": "anon 500",
        },
        3500,
    ),
    "a version 1 container, which sees its own group as the root": (
        {
            "cgroup": "5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab\n0::/",
            "memory/memory.limit_in_bytes": 4000,
            "memory/memory.stat": "rss 1\ntotal_rss 1000\ntotal_cache 2000",
        },
        3000,
    ),
    "version 1 with no limit": (
        {
            "cgroup": "4:memory:/",
            "memory/memory.limit_in_bytes": UNLIMITED_V1,
            "memory/memory.stat": "total_rss 1000",
        },
        FREE,
    ),
    "over the limit": ({"cgroup": "0::/", "memory.max": 10, "memory.stat": "anon 20"}, 0),
}


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_tightest_limit_holds(system, name):
    files, expected = SYSTEMS[name]
    system(files)
    assert machine.available_bytes() == expected


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces these limits")
@pytest.mark.parametrize(("kind", "field"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_a_ulimit_leaves_what_is_not_yet_mapped(kind, field):
    process, room = psutil.Process(), 200 * 10**6
    before = process.rlimit(getattr(psutil, kind))
    limit = getattr(process.memory_info(), field) + room
    process.rlimit(getattr(psutil, kind), (limit, before[1]))
    try:
        available = machine.available_bytes()
    finally:
        process.rlimit(getattr(psutil, kind), before)
    assert available == pytest.approx(room, rel=0.05)


def test_a_refusal_gives_both_amounts_and_the_advice(system):
    machine.require_memory(FREE, "This", "Lower it.")
    with pytest.raises(ValueError, match=r"This would need about 65.0 GB .* 64.0 GB .* Lower it"):
        machine.require_memory(65e9, "This", "Lower it.")
