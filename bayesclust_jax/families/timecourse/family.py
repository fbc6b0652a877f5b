"""The `TimeCourse` family."""

import math
from typing import Any, Self

import numpy as np
import xarray as xr
from jax import Array
from numpyro.distributions import Distribution

from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.data import timecourse as read
from bayesclust_jax.data.grid import checked_times, same_times
from bayesclust_jax.families.base import Cluster, Family, Items
from bayesclust_jax.families.design import require_values
from bayesclust_jax.families.timecourse import (
    curve,
    limits,
    marginal,
    modes,
    observed,
    priors,
    proposals,
)
from bayesclust_jax.priors import Values, describe, unknowns


class TimeCourse(Family):
    """Replicated time courses: a smooth mean curve and three standard deviations per cluster.

    A value is `curve[time] + item effect + item-and-time effect + residual`. Each prior is a
    NumPyro distribution, or a number to hold that quantity fixed. Those left out scale with the
    data, so the units of the values and of time do not matter.

    Args:
        process: Prior on the mean curve: "ou" (reverts to a mean), "brownian", "drift"
            (Brownian with a trend) or "independent" (unordered conditions).
        within_sd: Spread of the item effects, which shift an item's whole curve.
        sampling_sd: Spread of the effects shared by an item's replicates at one time.
        residual_sd: Spread among replicates.
        start_mean: Expected first value of the curve; a number or a `dist.Normal`.
        start_sd: Spread of the first value about `start_mean`.
        process_mean: The level that "ou" reverts to, or the slope of "drift"; a number or a
            `dist.Normal`.
        process_sd: Diffusion per square root of time; for "independent", the spread of the curve
            about `prior_curve`.
        reversion_rate: How fast "ou" reverts, per unit of time.
        prior_curve: For "independent", the expected curve: a number, or one per time.
    """

    static = ("process", "num_replicates")
    # Set by `resolve`. Statistics are taken about `centre`, since their sums cancel.
    times: Any
    centre: Any
    scale: Any
    resolution: Any

    def __init__(self, process: str = "ou", **given: Any) -> None:
        check_names({process: None}, priors.NAMES, "process")
        self.process, self.num_replicates = process, 0
        self.priors = dict.fromkeys(priors.NAMES[process])
        check_names(given, self.priors, f"prior of the {process!r} process")
        self.priors |= {n: priors.check(n, p) for n, p in given.items() if p is not None}
        start = [self.priors.get(name) for name in ("start_mean", "start_sd")]
        if all(isinstance(value, np.ndarray) for value in start) and start[1] == 0:
            raise ValueError("start_sd cannot be 0 while start_mean is fixed; give a small value.")

    @classmethod
    def direct_defaults(cls, process: str = "ou") -> Self:
        """The priors of the R package DIRECT, which suit log fold changes that start near zero."""
        return cls(process).replace(**priors.direct(process))

    @property
    def described_priors(self) -> dict[str, str]:
        # A flat `prior_curve` is shown as one number.
        flat = {n: p[0] for n, p in self.priors.items() if getattr(p, "ndim", 0) and np.ptp(p) == 0}
        return {name: describe(prior) for name, prior in (self.priors | flat).items()}

    @property
    def settings(self) -> dict[str, Any]:
        return {"process": self.process}

    def check(self, data: Any, like: xr.DataArray | None = None) -> xr.DataArray:
        if like is None:
            return read(data)
        times = like["time"].to_numpy()
        if isinstance(data, xr.DataArray) and "time" in data.coords:
            found = read(data)["time"].to_numpy()
            if not same_times(found, times):
                raise ValueError(
                    f"The new items have the times {describe(found)}, but the fit has "
                    f"{describe(times)}. Give the same times, with NaN where nothing was measured."
                )
        return read(data, times=times, standardize=like.attrs["standardize"])

    def resolve(self, data: xr.DataArray) -> Self:
        limits.check_size(data)
        values, times = data.to_numpy(), data["time"].to_numpy()
        counts = np.isfinite(values).sum(2)
        replicates, mean = int(counts.max()), np.nanmean(values)
        scale, resolution = limits.scale_and_resolution(data)
        defaults = priors.scaled(self.process, times, replicates, mean, scale, resolution)
        family = self._with(
            priors={n: defaults[n] if p is None else p for n, p in self.priors.items()},
            num_replicates=replicates,
            times=times,
            centre=mean + np.nansum(values - mean, axis=(0, 2)) / np.maximum(counts.sum(0), 1),
            scale=np.asarray(scale),
            resolution=np.asarray(resolution),
        )
        if np.shape(family.priors.get("prior_curve", 0)) not in ((), times.shape):
            raise ValueError(f"prior_curve must have one number for each of {len(times)} times.")
        if "prior_curve" in family.priors:  # so that one number and many share compiled code
            family.priors["prior_curve"] = np.full(times.shape, family.priors["prior_curve"])
        limits.check_posterior_exists(data, family.priors["residual_sd"], replicates)
        return Family.resolve(family, data)

    def reduce(self, data: xr.DataArray) -> Items:
        limits.check_size(data)
        return observed.reduce(data.to_numpy() - self.centre[:, None], self.num_replicates)

    def report(self, parameters: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        order = ("mean_curve", *priors.NAMES[self.process])
        shown = {name: parameters[name] for name in order if name in parameters}
        if self.num_replicates == 1:
            shown["noise_sd"] = np.hypot(shown.pop("sampling_sd"), shown.pop("residual_sd"))
        return shown

    def dims(self, name: str) -> tuple[str, ...]:
        return ("time",) if name == "mean_curve" else ()

    @property
    def retained_priors(self) -> dict[str, Distribution]:
        return {n: p for n, p in unknowns(self.priors).items() if n not in priors.INTEGRATED}

    def log_marginal(
        self, cluster: Cluster, retained: Values, shared: Values, items: Items, heat: Array
    ) -> Array:
        return marginal.log_likelihood(self, cluster, self.priors | retained, heat)

    def complete(
        self, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        values = self.priors | retained
        mean_curve = curve.draw(key, *marginal.curve_problem(self, cluster, values, heat))
        return {name: values[name] for name in priors.NOISE} | retained | {"mean_curve": mean_curve}

    def propose(
        self,
        key: Array,
        cluster: Cluster,
        shared: Values,
        heat: Array,
        current: Values,
        keep: Array,
    ) -> tuple[Values, Array]:
        return proposals.propose(self, key, cluster, heat, current, keep)

    def affinity(self, statistics: Array, cluster: Cluster, pool: Cluster) -> Array:
        return proposals.affinity(self, statistics, cluster, pool)

    def score(self, items: Items, parameters: Values, shared: Values, heat: Array) -> Array:
        curves = parameters["mean_curve"] - self.centre
        return observed.score(items, parameters, curves, self.num_replicates, heat)

    def draw_statistics(
        self,
        key: Array,
        items: Items,
        labels: Array,
        parameters: Values,
        shared: Values,
        heat: Array,
    ) -> Array:
        values = {name: parameters[name][labels] for name in priors.NOISE}
        values["mean_curve"] = (parameters["mean_curve"] - self.centre)[labels]
        return observed.impute(key, items, values, self.num_replicates, heat)

    def linear(self, parameters: Values, num_statistics: int) -> tuple[Array, Array]:
        return modes.linear(self, parameters)

    def expected_statistics(self, items: Items, mass: Array, parameters: Values) -> Array:
        return modes.expected_statistics(self, items, mass, parameters)

    def initial_parameters(self) -> Values:
        return modes.initial(self)

    def maximize(self, cluster: Cluster, current: Values, with_prior: Array) -> Values:
        return modes.maximize(self, cluster, current, with_prior)

    def log_prior(self, parameters: Values) -> Array:
        return modes.log_prior(self, parameters)

    def is_degenerate(self, cluster: Cluster, parameters: Values) -> Array:
        return parameters["residual_sd"] < 2 * self.resolution

    @property
    def num_parameters(self) -> int:
        # With one replicate, the data cannot tell two of the standard deviations apart.
        free = modes.free(self)
        confounded = self.num_replicates == 1 and {"sampling_sd", "residual_sd"} <= {*free}
        return len(self.times) + len(free) - confounded

    def template(self, num_items: int, **design: Any) -> xr.DataArray:
        check_names(design, dict.fromkeys(["times", "num_replicates"]), "design argument")
        if "times" not in design:
            raise ValueError("Give the times at which to simulate, as in times=[0, 5, 10].")
        replicates = check_count("num_replicates", design.get("num_replicates", 1))
        shape = num_items, len(checked_times(design["times"])), replicates
        require_values(math.prod(shape), "num_items or num_replicates, or give fewer times")
        values = np.random.default_rng(0).normal(size=shape)
        return read((values - values.mean()) / values.std(), times=design["times"])

    def check_parameters(self, chosen: dict[str, np.ndarray]) -> None:
        for name in chosen.keys() - {"mean_curve"}:
            priors.check(name, chosen[name].min().item())

    def simulate(
        self,
        rng: np.random.Generator,
        parameters: dict[str, np.ndarray],
        labels: np.ndarray,
        template: xr.DataArray,
    ) -> xr.DataArray:
        parameters, shape = {n: v[labels] for n, v in parameters.items()}, template.shape
        values = parameters["mean_curve"][..., None]
        effects = (shape[0], 1, 1), (*shape[:2], 1), shape
        for name, effect in zip(priors.NOISE, effects, strict=True):
            values = values + parameters[name][:, None, None] * rng.normal(size=effect)
        return template.copy(data=values)
