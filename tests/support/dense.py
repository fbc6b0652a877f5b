"""The time-course model as one big Gaussian, sharing no code with the package."""

import numpy as np


def curve_prior(process, times, p):
    """Mean (..., time) and covariance (..., time, time) of the curve, from closed forms.

    `p` holds arrays of one shape; `start_mean` and `process_mean` are (mean, sd) pairs.
    """
    t = np.asarray(times, float) - times[0]
    at = {name: np.asarray(p[name], float)[..., None] for name in p if not name.endswith("_mean")}
    s = at["process_sd"][..., None]
    if process == "independent":
        return p["prior_curve"] + 0 * t * s[..., 0], s**2 * np.eye(len(t))
    earlier, apart = np.minimum.outer(t, t), np.abs(np.subtract.outer(t, t))
    if process == "ou":
        rate = at["reversion_rate"]
        on_start = np.exp(-rate * t)
        on_mean = 1 - on_start
        rate = rate[..., None]
        path = s**2 / (2 * rate) * np.exp(-rate * apart) * -np.expm1(-2 * rate * earlier)
    else:
        on_start, on_mean, path = np.ones(len(t)), t * (process == "drift"), s**2 * earlier
    (start, start_spread), (mean, spread) = p["start_mean"], p.get("process_mean", (0, 0))
    first = start_spread**2 + at["start_sd"][..., None] ** 2
    covariance = path + first * outer(on_start) + spread**2 * outer(on_mean)
    return start * on_start + mean * on_mean + 0 * s[..., 0], covariance


def outer(vector):
    return vector[..., :, None] * vector[..., None, :]


def item_covariance(num_times, num_replicates, p):
    time = np.repeat(np.arange(num_times), num_replicates)
    within, sampling, residual = (
        np.asarray(p[name])[..., None, None] ** 2
        for name in ("within_sd", "sampling_sd", "residual_sd")
    )
    return within + sampling * (time[:, None] == time) + residual * np.eye(len(time))


def log_normal(values, mean, covariance):
    """Of the finite values alone."""
    seen = np.isfinite(values)
    residual, covariance = (values - mean)[..., seen], covariance[..., seen, :][..., seen]
    distance = (residual * np.linalg.solve(covariance, residual[..., None])[..., 0]).sum(-1)
    return -0.5 * (distance + np.linalg.slogdet(2 * np.pi * covariance)[1])


def heating_constant(covariance, heat):
    """N(y; m, V)^heat is this constant (as a log) times N(y; m, V / heat)."""
    log_determinant = np.linalg.slogdet(2 * np.pi * covariance)[1]
    return 0.5 * ((1 - heat) * log_determinant - covariance.shape[-1] * np.log(heat))


def cluster_gaussian(shape, process, times, p, heat):
    """Mean, covariance and log heating constant of a whole cluster's flattened values."""
    num_items, num_times, num_replicates = shape
    item, time, replicate = np.indices(shape).reshape(3, -1)
    cell = time * num_replicates + replicate
    mean, covariance = curve_prior(process, times, p)
    own = item_covariance(num_times, num_replicates, p)
    total = covariance[..., time[:, None], time]
    total = total + own[..., cell[:, None], cell] * (item[:, None] == item) / heat
    return mean[..., time], total, num_items * heating_constant(own, heat)


def log_marginal(values, process, times, p, heat=1.0):
    mean, covariance, constant = cluster_gaussian(values.shape, process, times, p, heat)
    return log_normal(values.ravel(), mean, covariance) + constant


def draw_missing(rng, values, process, times, p, heat):
    """One completion of a cluster's values for each row of `p`."""
    mean, covariance, _ = cluster_gaussian(values.shape, process, times, p, heat)
    flat, seen = values.ravel(), np.isfinite(values.ravel())
    free = mean + (np.linalg.cholesky(covariance) @ rng.normal(size=(*mean.shape, 1)))[..., 0]
    pull = np.linalg.solve(covariance[:, seen][..., seen], (flat - free)[:, seen, None])
    return (free + (covariance[..., seen] @ pull)[..., 0]).reshape(-1, *values.shape)
