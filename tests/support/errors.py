import numpy as np
from arviz_stats.base import array_stats


def assert_mean(trace, expected, slack=0.0):
    """Within 4.5 Monte Carlo errors, those of independent draws if the chain saw too little."""
    trace = np.asarray(trace, float)
    least = np.sqrt(np.clip(expected * (1 - expected), 0, None) / trace.size)
    error = max(array_stats.mcse(trace) if np.ptp(trace) else 0.0, least)
    assert error < 0.02, "the run is too short to tell"
    assert abs(trace.mean() - expected) <= 4.5 * error + slack


def assert_same_mean(first, second):
    """Of two independent (chain, draw) traces, within 4.5 Monte Carlo errors."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    errors = [array_stats.mcse(trace) if np.ptp(trace) else 0.0 for trace in (first, second)]
    assert abs(first.mean() - second.mean()) <= 4.5 * np.hypot(*errors)


def assert_partitions(fit, p_num_clusters, coclustering, slack=0.0):
    counts = fit.idata["posterior"]["num_clusters"].values
    labels = fit.idata["unaligned"]["allocation"].values
    for count, probability in p_num_clusters.items():
        assert_mean(counts == int(count), probability, slack)
    for i, j in zip(*np.triu_indices(labels.shape[-1], 1), strict=True):
        assert_mean(labels[..., i] == labels[..., j], coclustering[i][j], slack)


def assert_enumerated(fit, posterior):
    partitions, probabilities = posterior.partitions, posterior.probabilities
    counts = np.bincount(partitions.max(1) + 1, probabilities)
    together = np.tensordot(probabilities, partitions[:, None] == partitions[..., None], 1)
    assert_partitions(fit, dict(enumerate(counts[1:], start=1)), together)
