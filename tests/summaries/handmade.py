"""Fits made from draws that we write down, so that nothing is sampled and the answer is known."""

import numpy as np
from scipy.stats import entropy

import bayesclust_jax as bc
from bayesclust_jax.mcmc.draws import Draws

TIMES = np.array([0.0, 5.0, 10.0, 30.0])
SDS = {"within_sd": 0.1, "sampling_sd": 0.15, "residual_sd": 0.2}


def curves_for(count, times=TIMES):
    """Mean curves that are at least 3 apart at the last time, and so many standard deviations."""
    return 3.0 * np.arange(count)[:, None] * np.linspace(0, 1, len(times)) + np.sin(times)


def data_for(labels, replicates=2, times=TIMES, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.2, (len(labels), len(times), replicates))
    values = curves_for(max(labels) + 1, times)[labels][..., None] + noise
    names = [f"g{n}" for n in range(len(labels))]
    return bc.data.timecourse(values, times=times).assign_coords(item=names)


def fit_from(data, draws, num_chains=2, capacity=8, drift=0.0, keep_every=1):
    """`draws` are (labels, curves) pairs, which each go into freshly scrambled slots."""
    rng, data = np.random.default_rng(1), bc.data.timecourse(data)
    rows = []
    for labels, curves in draws:
        slots = rng.permutation(capacity)[: len(curves)]
        mean_curve = rng.normal(0, 5, (capacity, data.sizes["time"]))
        mean_curve[slots] = curves + rng.normal(0, 0.01, np.shape(curves))
        sizes = np.bincount(slots[labels], minlength=capacity)
        rows.append(
            {name: sd * rng.uniform(0.9, 1.1, capacity) for name, sd in SDS.items()}
            | {
                "allocation": slots[labels].astype(np.int16),
                "mean_curve": mean_curve,
                "size": sizes,
                "num_clusters": len(curves),
                "entropy": entropy(np.sort(sizes)),
                "concentration": rng.gamma(2.0, 0.3),
                "lp": rng.normal() + drift * len(rows),
                "acceptance": rng.random(2),
                "overflow": False,
            }
        )
    values = {
        name: np.reshape([row[name] for row in rows], (num_chains, -1, *np.shape(first)))
        for name, first in rows[0].items()
    }
    kept = np.arange(0, len(rows) // num_chains, keep_every)
    run = Draws(values, values.pop("allocation")[:, kept], kept, ["gibbs", "gibbs"], 10, 1)
    problem = bc.Mixture(bc.TimeCourse()).prepare(data)
    return bc.Fit._from_draws(run, problem, data, until_converged=True)


def fit_for(labels, data=None, num_draws=20, **options):
    """A fit whose every draw is the partition `labels`, with its members' average as a curve."""
    labels = np.asarray(labels)
    data = data_for(labels) if data is None else data
    means = [data[labels == k].mean(["item", "replicate"]) for k in range(labels.max() + 1)]
    return fit_from(data, [(labels, np.array(means))] * num_draws, **options)
