"""Whether chains have run long enough, judged from their scalar traces.

Chains are judged by split R-hat, and many short ones by nested R-hat (Margossian et al. 2024),
which compares *superchains*: groups of consecutive chains that branched from one state.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_MCSE = 0.01
MIN_DRAWS = 8
NEARLY_CONSTANT_SHARE = 0.95
MAX_EXCURSION_SHARE = 0.2
FAR_OUT = 3  # interquartile ranges beyond a quartile
ROUNDING = 1e-12


class Diagnosis(NamedTuple):
    """The verdict on one quantity. A statistic that is undefined is NaN."""

    name: str
    rhat: float  # rank-normalised and split
    ess: float  # bulk
    mcse: float  # of the mean
    passed: bool
    reason: str  # why it failed; empty if it passed


def diagnose(
    traces: Mapping[str, np.ndarray], num_superchains: int | None = None
) -> list[Diagnosis]:
    """Judge each (chain, draw) trace.

    A trace passes with R-hat <= 1.01 and ESS >= 400, or if it is one constant throughout. Where
    95% of the draws share a value, those statistics rest on a few excursions from it. Such a trace
    also passes if its mean and the share of draws away from that value both have a Monte Carlo
    error under 0.01, and no half of a chain is away for more than a fifth of its draws.
    With `num_superchains`, halves of those take the place of halves of chains, and no chain may
    spend its last quarter far from the rest.
    """
    # Stuck chains have no variance, and R-hat divides by it.
    with np.errstate(all="ignore"):
        return [
            _diagnose(name, np.asarray(trace, dtype=float), num_superchains)
            for name, trace in traces.items()
        ]


def _diagnose(name: str, trace: np.ndarray, num_superchains: int | None) -> Diagnosis:
    if trace.ndim != 2:
        raise ValueError(f"{name} must be a (chain, draw) array, not of shape {trace.shape}")
    if trace.size == 0 or trace.shape[1] < MIN_DRAWS:
        return Diagnosis(name, math.nan, math.nan, math.nan, False, "too few draws")
    if not np.isfinite(trace).all():
        reason = "some draws are NaN" if np.isnan(trace).any() else "some draws are infinite"
        return Diagnosis(name, math.nan, math.nan, math.nan, False, reason)
    trace = _without_rounding_noise(trace)
    if np.ptp(trace) == 0:
        return Diagnosis(name, math.nan, float(trace.size), 0.0, True, "")

    # Imported late because it takes seconds. `arviz` itself would add the plotting libraries.
    from arviz_stats.base import array_stats

    groups = num_superchains or len(trace)
    if groups < len(trace):
        # ArviZ leaves both halves in one superchain, where a drift common to all would not show.
        ids = np.arange(2 * groups).repeat(len(trace) // groups)
        rhat = float(array_stats.rhat_nested(_halves(trace), ids))
    else:
        rhat = float(array_stats.rhat(trace if len(trace) > 1 else _halves(trace)))
    ess = float(array_stats.ess(trace))
    mcse = float(array_stats.mcse(trace))
    away = trace != np.median(trace)

    if not np.ptp(trace, axis=1).any():
        reason = "chains are stuck at different values"
    elif groups < len(trace) and _has_a_stray(trace):
        reason = "a chain left the others and stayed away"
    elif rhat <= MAX_RHAT and ess >= MIN_ESS:
        reason = ""
    elif np.mean(~away) >= NEARLY_CONSTANT_SHARE:
        # The last two tests have no units, so they hold however small the excursions are.
        if not mcse < MAX_MCSE:
            reason = f"Monte Carlo error {mcse:.2g} is not under {MAX_MCSE}"
        elif _halves(away).reshape(2 * groups, -1).mean(axis=1).max() > MAX_EXCURSION_SHARE:
            reason = "a chain stayed away from the usual value for long"
        elif not array_stats.mcse(away.astype(float)) < MAX_MCSE:
            reason = "too few excursions from the usual value to tell how common they are"
        else:
            reason = ""
    elif rhat > MAX_RHAT:
        shown = f"{rhat:.2f}" if rhat >= 1.02 else f"{math.ceil(rhat * 1000) / 1000:.3f}"
        reason = f"R-hat {shown if rhat < 100 else 'over 100'} is above {MAX_RHAT}"
    elif ess < MIN_ESS:
        reason = f"effective sample size {int(ess)} is below {MIN_ESS}"
    else:
        reason = "too few draws"
    return Diagnosis(name, rhat, ess, mcse, not reason, reason)


def _has_a_stray(trace: np.ndarray) -> bool:
    """Whether a chain ends far out. Nested R-hat would take that for its superchain's spread."""
    low, high = np.quantile(trace, [0.25, 0.75])
    last = trace[:, -max(MIN_DRAWS, trace.shape[1] // 4) :]
    return bool((np.maximum(low - last, last - high) > FAR_OUT * (high - low)).all(1).any())


def _halves(trace: np.ndarray) -> np.ndarray:
    half = trace.shape[1] // 2
    return np.concatenate([trace[:, :half], trace[:, -half:]])


def _without_rounding_noise(trace: np.ndarray) -> np.ndarray:
    """Make values equal that differ only by rounding, which ranks would blow up."""
    values, positions = np.unique(trace, return_inverse=True)
    slack = ROUNDING * np.abs(values)
    starts_run = np.diff(values, prepend=-np.inf) > slack
    run_starts = values[starts_run][np.cumsum(starts_run) - 1]
    # Comparing with the run's first value keeps many small steps from adding up to a real one.
    return np.where(values - run_starts <= slack, run_starts, values)[positions]
