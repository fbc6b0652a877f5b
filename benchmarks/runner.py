"""Runs a case's steps as processes. It imports little, since a child inherits its peak memory."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.cases import WAYS, Case
from benchmarks.job import peak_gb

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, "-c", "from bayesclust_jax.cli import app; app()"]
NOT_CONVERGED = 3

type Record = dict[str, Any]


@dataclass
class Runner:
    scratch: Path
    seed: int
    quick: bool
    every_way: bool
    patience: int  # seconds for a sampler's default call
    limit: float  # seconds for one process
    accelerated: bool

    def rows(self, case: Case) -> Iterator[Record]:
        """A record for each way of running the case, as soon as it is done."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            prepared = self._step(case, folder, "prepare", [])
            about = {"case": case, "title": prepared.get("title", "")}
            if "skipped" in prepared or ("failed" in prepared and not prepared.get("peers")):
                yield prepared | about | {"way": "python"}
                return
            peers = prepared["peers"]
            for way in WAYS if self.every_way else case.ways:
                if way == "command":
                    record = self._command(prepared.get("command"), folder)
                else:
                    record = self._step(case, folder, way, peers)
                    record["peers"] = peers + record.get("peers", [])
                if way == "python" and self.accelerated:
                    record["on_cpu"] = self._on_cpu(case, folder, peers)
                if "absent" not in record:
                    yield record | about | {"way": way}

    def _on_cpu(self, case: Case, folder: Path, peers: list[Record]) -> Record | None:
        large = case.name == "large" or case.shape.get("items", 0) >= 10**6
        return self._step(case, folder, "python", peers, JAX_PLATFORMS="cpu") if large else None

    def _step(
        self, case: Case, folder: Path, step: str, peers: list[Record], **variables: str
    ) -> Record:
        told = {"name": case.name, "shape": case.shape | {"module": case.module}, "peers": peers}
        told |= {
            "seed": self.seed,
            "quick": self.quick,
            "patience": self.patience,
            "started": time.time(),
        }
        (folder / "job.json").write_text(json.dumps(told))
        (file := folder / "record.json").write_text("{}")
        command = [sys.executable, "-X", "faulthandler", "-m", "benchmarks.job", str(folder), step]
        failure = self._process(command, folder, variables)[2]
        return json.loads(file.read_text()) | ({"failed": failure} if failure else {})

    def _command(self, arguments: list[str] | None, folder: Path) -> Record:
        if arguments is None:
            return {"absent": True}
        start = time.perf_counter()
        code, peak, failure = self._process([*COMMAND, *arguments], folder, {})
        record = {"cold": time.perf_counter() - start, "peak": peak}
        if code == NOT_CONVERGED:
            return record | {"notes": ["not converged"]}
        return {"failed": failure} if failure else record

    def _process(
        self, command: list[str], folder: Path, variables: dict[str, str]
    ) -> tuple[int, float, str]:
        """The exit code, the peak memory, and why it failed if it did."""
        for earlier in ("out", "compiled"):
            shutil.rmtree(folder / earlier, ignore_errors=True)
        variables = os.environ | variables | {"NUMBA_CACHE_DIR": str(self.scratch / "numba")}
        if not self.quick:  # a cold process finds no compiled code on disk
            variables.pop("JAX_COMPILATION_CACHE_DIR", None)
            if command[: len(COMMAND)] == COMMAND:
                variables["JAX_COMPILATION_CACHE_DIR"] = str(folder / "compiled")
        start, log = time.perf_counter(), folder / "log.txt"
        with (
            log.open("w") as out,
            subprocess.Popen(command, cwd=ROOT, env=variables, stdout=out, stderr=out) as process,
        ):
            timer = threading.Timer(self.limit, process.kill)
            timer.start()
            try:
                _, status, usage = os.wait4(process.pid, 0)
            finally:
                timer.cancel()
                process.kill()
        code, text = os.waitstatus_to_exitcode(status), log.read_text(errors="replace").strip()
        if code not in (0, NOT_CONVERGED) or "Traceback" in text:
            print(text[-3000:], file=sys.stderr)
        if code and time.perf_counter() - start >= self.limit:
            return code, peak_gb(usage), f"stopped after {self.limit:.0f} s"
        last = text.rpartition("\n")[2][:200]
        return code, peak_gb(usage), f"exit code {code}: {last}" if code else ""
