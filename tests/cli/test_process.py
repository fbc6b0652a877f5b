"""What only a process of its own shows: imports, the compilation cache and limits."""

import json
import os
import sys
from pathlib import Path

import pytest
import typer

from bayesclust_jax.cli import EXAMPLES, app, cache
from tests.cli.running import contents, run, run_apart

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses XDG folders and ulimit")

COMMANDS = typer.main.get_command(app).commands
# A command that compiles one program, and prints how the cache served it.
PROBE = """
from bayesclust_jax.cli.process import in_tuned_process

def probe():
    import json, jax, numpyro.distributions as dist

    def centre(prior):
        return prior.loc + 2 * prior.scale + 4 * prior.df

    events = []
    jax.monitoring.register_event_listener(lambda name: events.append(name.split("/")[-1]))
    assert jax.jit(centre)(dist.StudentT(3.0, 1.0, 2.0)).item() == 17
    print(json.dumps(events))

app.command("probe")(in_tuned_process(probe, has_priors=True))
"""


def test_help_imports_nothing_heavy_and_writes_nothing():
    result = run_apart("timecourse", "--help", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and not imported & {"jax", "numpy", "pandas", "matplotlib", "rich"}
    assert result.returncode == 0 and not os.listdir()


@pytest.mark.parametrize("command", EXAMPLES, ids=lambda command: command.__name__)
def test_help_explains_every_option_and_its_example_parses(command):
    name = command.__name__
    assert all(option.help for option in COMMANDS[name].params)
    assert f"Example: bayesclust {name}" in run(name, "-h").stdout
    COMMANDS[name].make_context(name, EXAMPLES[command].split())
    options = {option.name for option in COMMANDS[name].params}
    assert name == "demo" or options > {"sheet", "encoding", "separator"}


def test_the_version():
    assert run("--version").stdout.startswith("bayesclust 0.")


def test_a_second_run_hits_the_cache_and_a_cut_entry_is_replaced():
    def misses(hash_seed):
        variables = {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0", "PYTHONHASHSEED": hash_seed}
        done = run_apart("probe", before=PROBE, **variables)
        assert done.stderr == ""
        return json.loads(done.stdout).count("cache_misses")

    assert misses("1") > 0
    folder = Path(".cache/bayesclust/jax")
    assert folder.stat().st_mode & 0o777 == 0o700
    (entry,) = folder.glob("jit_centre-*-cache")
    entry.write_bytes(entry.read_bytes()[:100])
    assert [misses("2"), misses("3")] == [1, 0]


@pytest.fixture
def variables(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(tmp_path)})
    return os.environ


def test_the_cache_is_bounded(variables, tmp_path):
    cache.enable()
    assert variables["JAX_COMPILATION_CACHE_DIR"] == str(tmp_path / "bayesclust/jax")
    assert int(variables["JAX_COMPILATION_CACHE_MAX_SIZE"]) == cache.MAX_BYTES


@pytest.mark.parametrize(
    "own", [{"JAX_COMPILATION_CACHE_DIR": "mine"}, {"JAX_ENABLE_COMPILATION_CACHE": "False"}]
)
def test_the_users_own_settings_stand(variables, own):
    variables |= own
    cache.enable()
    assert variables.items() >= own.items() and not os.listdir()
    assert "JAX_COMPILATION_CACHE_MAX_SIZE" not in variables


def test_a_folder_that_cannot_be_made_or_is_not_private_goes_unused(variables):
    Path("bayesclust").touch()
    cache.enable()
    Path("bayesclust").unlink()
    cache.own_folder().mkdir(parents=True)
    cache.own_folder().chmod(0o777)
    cache.enable()
    assert "JAX_COMPILATION_CACHE_DIR" not in variables


def test_a_full_disk_is_one_line_and_leaves_the_earlier_results(undrawn):
    rows = (f"s{n},{'ab'[n % 2]},{n % 2 + n / 9:.2f},{n % 5 / 2}" for n in range(12))
    Path("t.csv").write_text("\n".join(["sample,class,g1,g2", *rows]))
    command = ["nsc", "t.csv", "--test", "t.csv", "--out", "out", "--threshold", 0, "--overwrite"]
    assert run(*command).exit_code == 0
    before = contents("out")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    done = run_apart(*command, before=limit, PYTHONDONTWRITEBYTECODE="1")
    assert done.stderr == "Error: Cannot write to out: File too large. Nothing there has changed.\n"
    assert done.returncode == 4 and contents("out") == before
