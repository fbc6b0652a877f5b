"""The functions of time that a curve is a sum of, fixed by the training times."""

from typing import Any, NamedTuple

import numpy as np
from scipy import interpolate, linalg

from bayesclust_jax.data.table import listing
from bayesclust_jax.machine import require_memory

MAX_TIMES = 50_000  # that the basis is made orthonormal over
GRID_POINTS = 40
MAX_DIGITS = 90  # of the highest power of the span, or of its inverse


class Basis(NamedTuple):
    """Powers of the time since `origin`, or B-splines, and an orthonormal version of them."""

    origin: Any
    span: Any
    knots: Any  # with the repeated ends; none for a polynomial
    units: Any  # (term,) what turns a user's coefficient into one for the scaled time
    root: Any  # triangular: the terms are the orthonormal ones times this
    whitener: Any  # its inverse
    grid: Any  # times at which to report a curve

    def terms(self, times: np.ndarray) -> np.ndarray:
        """(time, term) values, for time in units of the span."""
        scaled, count = (times - self.origin) / self.span, len(self.units)
        if not len(self.knots):
            return np.vander(scaled, count, increasing=True)
        return interpolate.BSpline(self.knots, np.eye(count), len(self.knots) - count - 1)(scaled)

    def evaluate(self, coefficients: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(..., time) curves from a user's (..., term) coefficients."""
        return (coefficients * self.units) @ self.terms(times).T

    def names(self) -> list[str]:
        if len(self.knots):
            return [f"spline {number + 1}" for number in range(len(self.units))]
        sign = "+" if self.origin < 0 else "-"
        time = f"(time {sign} {abs(self.origin):.15g})" if self.origin else "time"
        powers = ["1", time, *(f"{time}^{power}" for power in range(2, len(self.units)))]
        return powers[: len(self.units)]


def fitted(times: np.ndarray, degree: int, knots: Any) -> Basis:
    """`knots` is None, a number of inner knots at quantiles of the distinct times, or the knots."""
    times = np.sort(times)
    distinct, (first, last) = np.unique(times), times[[0, -1]] if len(times) else (0.0, 0.0)
    span = last - first or 1.0
    if knots is None and abs(degree * np.log10(span)) > MAX_DIGITS:
        raise ValueError(f"The times span {span:g}. Rescale them nearer to 1.")
    # Powers of a time far from zero would be almost collinear.
    origin = 0.0 if first <= span / 2 and last >= -span / 2 else first
    count = degree + 1 + (knots if isinstance(knots, int) else len(knots or ()))
    advice = "Lower the degree" + ", or use fewer knots" * (knots is not None)
    if len(distinct) < count:
        raise ValueError(
            f"These curves have {count} coefficients, but the data have only {len(distinct)} "
            f"distinct times. {advice}."
        )
    job = f"Curves of {count:,} coefficients at {len(times):,} times"
    require_memory(32 * count * (len(times) + count), job, f"{advice}.")
    if knots is None:
        units, padded = span ** np.arange(count), np.zeros(0)
    else:
        if isinstance(knots, int):
            knots = np.quantile(distinct, np.linspace(0, 1, knots + 2)[1:-1])
        if not all(first < knot < last for knot in knots):
            raise ValueError(
                f"The knots ({listing(knots)}) must lie between the first time, {first:g}, and "
                f"the last, {last:g}."
            )
        padded = np.pad([first, *knots, first + span], degree, "edge")
        units, padded = np.ones(count), (padded - origin) / span
    grid = np.linspace(first, first + span, GRID_POINTS)
    basis = Basis(np.asarray(origin), np.asarray(span), padded, units, None, None, grid)
    if len(times) > MAX_TIMES:
        times = np.concatenate([v[:: 1 + 2 * len(v) // MAX_TIMES] for v in (times, distinct)])
    root = np.linalg.qr(basis.terms(times), mode="r") / np.sqrt(len(times))
    if np.linalg.cond(root) > 1e11:
        raise ValueError(f"The data's times do not determine all {count} coefficients. {advice}.")
    return basis._replace(root=root, whitener=linalg.solve_triangular(root, np.eye(count)))
