"""One step of one case, in a process of its own: `python -m benchmarks.job FOLDER STEP`."""

import json
import resource
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"
WARM_SECONDS, MOST_REPEATS = 1.0, 7  # a shorter call is repeated, and its best time counts
QUICK = 50  # what --quick divides the work by


class Missing(Exception):
    """Something outside the project that a case or a yardstick needs."""


def shared(path: str) -> Path:
    if not (SHARED / path).exists():
        raise Missing(f"no ../shared/{path}")
    return SHARED / path


def baseline(name: str) -> Any:
    sys.path.insert(0, str(shared(f"baselines/{name}.py").parent))
    return import_module(name)


def peak_gb(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def timed(call: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
    wall, cpu = time.perf_counter(), time.process_time()
    return call(), {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def best_of(call: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
    runs = [timed(call)]
    while len(runs) < MOST_REPEATS and sum(times["wall"] for _, times in runs) < WARM_SECONDS:
        runs.append(timed(call))
    return min(runs, key=lambda run: run[1]["wall"])


class Job:
    """What a step is told, and in `record` what it found.

    A speed is `wall` and `cpu` seconds, with the `work` done in them: amounts by unit, the unit to
    prefer first.
    """

    def __init__(self, folder: Path) -> None:
        told = json.loads((folder / "job.json").read_text())
        self.folder, self.file, self.out = folder, folder / "data.csv", folder / "out"
        self.name, self.shape, self.seed = told["name"], told["shape"], told["seed"]
        self.quick, self.started, self.peers = told["quick"], told["started"], told["peers"]
        self.patience = told.get("patience", 900)
        self.record: dict[str, Any] = {"stages": {}, "notes": [], "peers": []}
        self.out.mkdir()

    @cached_property
    def rng(self) -> Any:
        return import_module("numpy").random.default_rng(self.seed)

    def work(self, amount: int, least: int = 1) -> int:
        return min(amount, max(amount // QUICK, least)) if self.quick else amount

    def note(self, text: str) -> None:
        self.record["notes"].append(text)

    def write(self, columns: dict[str, Any], file: Path | None = None) -> None:
        from pyarrow import csv, table

        csv.write_csv(table(columns), file or self.file)

    def yardstick(self, name: str, measure: Callable[[], dict[str, Any]]) -> None:
        """One that is missing, fails or even ends the process loses only its own ratio."""
        self.record["peers"].append({"name": name, "skipped": "it did not finish", "failed": True})
        self.save()
        try:
            found = measure()
        except (Missing, ImportError) as missing:
            found = {"skipped": str(missing)}
        except Exception as error:
            traceback.print_exc()
            found = {"skipped": f"it failed with {error!r}", "failed": True}
        self.record["peers"][-1] = {"name": name} | found

    def save(self) -> None:
        (self.folder / "record.json").write_text(json.dumps(self.record, default=str))

    def in_r(self, package: str, script: str, *arguments: Any) -> dict[str, float]:
        """The times of the `job()` that a script defines."""
        if not shutil.which("Rscript"):
            raise Missing("no Rscript on PATH")
        start = f'if (!suppressMessages(require("{package}"))) quit(status = 9)'
        end = """
        once <- function() system.time(capture.output(invisible(job())))
        times <- once()
        if (times[3] < 1) times <- once()
        cat("", times[3], times[1] + times[2])
        """
        (self.folder / "run.R").write_text("\n".join([start, script, end]))
        command = ["Rscript", "run.R", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, stdout=subprocess.PIPE, check=False)
        if done.returncode == 9:
            raise Missing(f"R lacks {package}")
        done.check_returncode()
        return dict(zip(("wall", "cpu"), map(float, done.stdout.split()[-2:]), strict=True))

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """A part of the cold run, which ends with the last such part."""
        start = time.perf_counter()
        yield
        self.record["stages"][name] = time.perf_counter() - start
        self.record["cold"] = time.time() - self.started
        self.record["peak"] = peak_gb(resource.getrusage(resource.RUSAGE_SELF))

    @cached_property
    def compilations(self) -> list[float]:
        """The seconds of each, from the first look at this list on."""
        seconds: list[float] = []
        import_module("jax.monitoring").register_event_duration_secs_listener(
            lambda event, duration, **_: seconds.extend([duration] * ("backend_compile" in event))
        )
        return seconds

    def warm(self, call: Callable[[], Any]) -> Any:
        """Time a call, and again if compiling took a noticeable share."""
        self.compilations.clear()
        result, times = best_of(call)
        if times["wall"] > WARM_SECONDS / 2 and sum(self.compilations) > 0.05 * times["wall"]:
            result, times = best_of(call)
        self.record |= times | {"work": {"calls": 1}}
        return result


def main(folder: Path, step: str) -> None:
    job = Job(folder)
    module = import_module(f"benchmarks.features.{job.shape['module']}")
    try:
        if hasattr(module, step):
            getattr(module, step)(job)
        else:
            job.record["absent"] = True
    except Missing as missing:
        job.record["skipped"] = str(missing)
    finally:
        job.save()


if __name__ == "__main__":
    # Under its own name, since the features raise that module's `Missing`.
    import_module("benchmarks.job").main(Path(sys.argv[1]), sys.argv[2])
