"""Run each feature beside its yardsticks, and print Markdown tables."""

import argparse
import json
import secrets
import subprocess
import sys
import tempfile
import time
from itertools import groupby
from pathlib import Path

from benchmarks import report
from benchmarks.cases import EXTRAS, SIZES, Case, table
from benchmarks.runner import ROOT, Runner

EXACTNESS = ("tests/mcmc", "tests/test_calibration.py", "tests/families/test_sampling.py")


def arguments() -> argparse.Namespace:
    features = list(dict.fromkeys(case.feature for case in table(0)))
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("features", nargs="*", choices=features, help=f"by default all but {', '.join(EXTRAS)}")
    add("--sizes", help=f"of {','.join(SIZES)} and names such as zoo; by default all")
    add("--seed", type=int, default=secrets.randbelow(10**6), help="by default a fresh one")
    add("--every-way", action="store_true", help="NumPyro and the command line at every size")
    add("--quick", action="store_true", help="only see that the cases run")
    add("--tests", action="store_true", help="first run the exactness tests on this device")
    add("--patience", type=int, default=130, help="seconds for a sampler's default call")
    add("--limit", type=float, default=900, help="seconds after which a process is stopped")
    options = parser.parse_args()
    if not 0 <= options.seed < 10**8:
        parser.error("--seed must be from 0 to 99999999")
    options.cases = chosen(table(options.seed), options.features)
    if options.sizes:
        names, known = options.sizes.lower().split(","), {c.name.lower() for c in options.cases}
        if not known.issuperset(names):
            parser.error(f"--sizes takes some of: {', '.join(sorted(known))}")
        options.cases = [case for case in options.cases if case.name.lower() in names]
    return options


def chosen(cases: list[Case], features: list[str]) -> list[Case]:
    return [c for c in cases if c.feature in features or not (features or c.feature in EXTRAS)]


def main() -> int:
    options, start, records = arguments(), time.perf_counter(), []
    about = subprocess.check_output([sys.executable, "-m", "benchmarks.hardware"], cwd=ROOT)
    backend, hardware = json.loads(about)
    print(f"{hardware} Seed {options.seed}.", flush=True)
    if options.quick:
        print("\nA quick run: its figures mean nothing.", flush=True)
    tests = 0
    if options.tests:
        command = [sys.executable, "-m", "pytest", "-q", *EXACTNESS]
        tests = subprocess.call(command, cwd=ROOT, stdout=sys.stderr)
        print(f"\nThe exactness tests {'FAILED' if tests else 'pass'} on this device.", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        settings = options.seed, options.quick, options.every_way, options.patience
        runner = Runner(Path(scratch), *settings, options.limit, accelerated=backend != "cpu")
        for feature, cases in groupby(options.cases, lambda case: case.feature):
            print(report.heading(feature, report.COLUMNS), flush=True)
            for case in cases:
                for record in runner.rows(case):
                    records.append(record)
                    print(report.row(record), flush=True)
    print(*report.overviews(records), sep="\n")
    print(f"\nThe run took {(time.perf_counter() - start) / 60:.1f} minutes.")
    return int(bool(tests) or any(map(report.failed, records)))


if __name__ == "__main__":
    sys.exit(main())
