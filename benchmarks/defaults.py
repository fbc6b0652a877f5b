"""The default call from a cold process: time to convergence, peak memory and accuracy.

    uv run python benchmarks/defaults.py [case ...]

Each case runs in a process of its own, so its time includes imports and compilation.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NOTCH = Path(__file__).resolve().parents[2] / "shared" / "data" / "notch.csv"
TIMES = [*range(0, 41, 5), *range(50, 121, 10), 150]
# Cluster sizes, how far apart the curves wander, and the share of cells missing.
SIMULATIONS = {
    "2000": ([167] * 8 + [166] * 4, 0.1, 0.01),
    "20000": ([1667] * 8 + [1666] * 4, 0.1, 0.01),
    "overlapping": ([100] * 8, 0.04, 0.0),
    "giant-and-tiny": ([2000] + [3] * 20, 0.1, 0.0),
    "100-clusters": ([20] * 100, 0.15, 0.0),
}


def simulate_and_fit(sizes, process_sd, missing):
    import numpy as np
    from sklearn.metrics import adjusted_rand_score

    import bayesclust_jax as bc

    model = bc.Mixture(bc.TimeCourse())
    noise = {"within_sd": 0.15, "sampling_sd": 0.15, "residual_sd": 0.3}
    process = {"process_sd": process_sd, "reversion_rate": 0.02, "start_sd": 0.1}
    source = model.replace(start_mean=0.0, process_mean=0.0)
    data = source.simulate(sizes=sizes, parameters=noise | process, times=TIMES, num_replicates=4)
    data.values[np.random.default_rng(0).random(data.shape) < missing] = np.nan
    fit = model.sample(data, progress_bar=False)

    truth = data["true_cluster"].to_numpy()
    curves = data["true_mean_curve"].to_numpy()[np.unique(truth, return_index=True)[1]]
    ideal = classify(data.to_numpy(), curves, np.log(sizes), *noise.values())
    print(
        f"{fit.verdict}\n{len(fit.clusters)} clusters; adjusted Rand index "
        f"{adjusted_rand_score(truth, fit.labels):.4f}, "
        f"and {adjusted_rand_score(truth, ideal):.4f} with the true parameters"
    )


def classify(values, curves, log_weights, within, sampling, residual):
    """Each item's most probable cluster, from the dense Gaussian of its observed cells."""
    import numpy as np

    time = np.repeat(np.arange(values.shape[1]), values.shape[2])
    covariance = within**2 + sampling**2 * (time[:, None] == time) + residual**2 * np.eye(len(time))
    labels = []
    for row in values.reshape(len(values), -1):
        seen = np.isfinite(row)
        errors = (row - curves[:, time])[:, seen].T
        distances = (errors * np.linalg.solve(covariance[seen][:, seen], errors)).sum(0)
        labels.append(np.argmax(log_weights - distances / 2))
    return labels


def measure(name, folder):
    command = [Path(sys.executable).with_name("bayesclust")]
    out = ["--quiet", "--out", Path(folder, name)]
    if name == "demo":
        command += ["demo", *out]
    elif name == "notch":
        command += ["timecourse", NOTCH, "--times", ",".join(map(str, TIMES)), *out]
    else:
        command = [sys.executable, __file__, "--inside", name]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    print(
        f"{name}: {time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 1e6:.2f} GB, "
        f"exit code {os.waitstatus_to_exitcode(status)}\n",
        flush=True,
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--inside"]:
        simulate_and_fit(*SIMULATIONS[sys.argv[2]])
    else:
        with tempfile.TemporaryDirectory() as folder:
            for name in sys.argv[1:] or ["demo", *["notch"] * NOTCH.exists(), *SIMULATIONS]:
                measure(name, folder)
