"""The `Curves` family. Inside, values are standardized residuals from the pooled curve."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from numpyro.distributions import Distribution

from bayesclust_jax.arguments import check_names
from bayesclust_jax.data.measurements import curves, curves_like
from bayesclust_jax.data.ragged import item_of_row, packed
from bayesclust_jax.families import moments
from bayesclust_jax.families.base import Cluster, Family, Items
from bayesclust_jax.families.curves import basis, intercept, regression, settings
from bayesclust_jax.families.curves.intercept import RATIO
from bayesclust_jax.families.linear import Linear
from bayesclust_jax.priors import Values, log_density, unknowns


class Curves(Linear):
    """A regression curve per cluster, measured with noise at each individual's own times.

    Args:
        degree: Of the polynomial, or of the spline's pieces.
        knots: For a spline: its inner knots, or how many to place at quantiles of the times.
        random_intercept: Whether each individual is shifted by a normal amount of its own.
        variance: The `dist.InverseGamma` prior on the residual variance; it scales with the data.
        mean_weight: How many measurements the prior's curve, that of all the data, is worth.
        intercept_ratio: The intercepts' standard deviation over the residuals': a number or a
            prior, by default `dist.LogNormal(0, 1.5)`.
    """

    static = ("degree", "knots", "random_intercept")
    # Set by `resolve`.
    basis: basis.Basis
    pooled: Any  # the orthonormal coefficients of the curve of all the data
    spread: Any
    model: regression.Regression

    def __init__(
        self, degree: int = 3, *, knots: Any = None, random_intercept: bool = False, **given: Any
    ) -> None:
        self.degree, self.knots = settings.check_degree(degree), settings.check_knots(knots)
        self.random_intercept = bool(random_intercept)
        names = dict.fromkeys(["variance", "mean_weight", *[RATIO] * self.random_intercept])
        check_names(given, names, "prior of these Curves")
        self.priors = {name: settings.check_prior(name, given.get(name)) for name in names}

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.static}

    def check(self, data: Any, like: xr.Dataset | None = None) -> xr.Dataset:
        data = curves(data) if like is None else curves_like(data, like)
        if not (np.isfinite(data["time"]) & np.isfinite(data["value"])).all():
            raise ValueError("Times and values must be finite. Read the changed table again.")
        return data

    def resolve(self, data: xr.Dataset) -> Self:
        data = packed(data)
        times, values, counts = (data[name].to_numpy() for name in ("time", "value", "num_rows"))
        fitted = basis.fitted(times, self.degree, self.knots)
        plain_spread = moments.centre_and_spread(values[:, None])[1][0]
        terms = fitted.terms(times) @ fitted.whitener
        pooled = np.linalg.solve(terms.T @ terms, terms.T @ values)
        spread = np.std(values - terms @ pooled)
        if spread <= 1e-12 * np.abs(values).max():  # all on one curve, but for rounding
            spread = plain_spread
        priors = settings.scaled(self.priors, spread)
        model = regression.Regression(
            priors["variance"].concentration,
            priors["variance"].rate / spread**2,
            np.full(len(pooled), priors["mean_weight"]),
            np.unique(counts[(counts > 0) & self.random_intercept]).astype(float),
        )
        family = self._with(priors=priors, basis=fitted, pooled=pooled, spread=spread, model=model)
        return Family.resolve(family, data)

    def reduce(self, data: xr.Dataset) -> Items:
        data = packed(data)
        rows = self.basis.terms(data["time"].to_numpy()) @ self.basis.whitener
        rows = np.column_stack(
            [rows, (data["value"].to_numpy() - rows @ self.pooled) / self.spread]
        )
        return regression.reduce(rows, data["num_rows"].to_numpy(), self.model.lengths)

    def report(self, parameters: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        more = {"mean_curve": self.basis.evaluate(parameters["coefficients"], self.basis.grid)}
        if self.random_intercept:
            more["intercept_sd"] = parameters[RATIO] * parameters["residual_sd"]
        return parameters | more

    def dims(self, name: str) -> tuple[str, ...]:
        return {"coefficients": ("term",), "mean_curve": ("time",)}.get(name, ())

    def coords(self, data: xr.Dataset) -> dict[str, Any]:
        return {"term": self.basis.names(), "time": self.basis.grid}

    @property
    def retained_priors(self) -> dict[str, Distribution]:
        return unknowns({RATIO: self.priors.get(RATIO)})

    def _ratio(self, retained: Values) -> Any:
        return retained[RATIO] if self.retained_priors else self.priors.get(RATIO, 0.0)

    def _in_units(self, coefficients: Array, variance: Array, ratio: Any) -> Values:
        coefficients = self.basis.whitener @ (self.pooled + self.spread * coefficients)
        return {
            "coefficients": coefficients / self.basis.units,
            "residual_sd": self.spread * jnp.sqrt(variance),
        } | ({RATIO: jnp.asarray(ratio)} if self.random_intercept else {})

    def _standardized(self, parameters: Values) -> tuple[Array, Array]:
        coefficients = self.basis.root @ (parameters["coefficients"] * self.basis.units)
        variance = (parameters["residual_sd"] / self.spread) ** 2
        return (coefficients - self.pooled) / self.spread, variance

    def log_marginal(
        self, cluster: Cluster, retained: Values, shared: Values, items: Items, heat: Array
    ) -> Array:
        heated = heat * cluster.statistics
        standardized = self.model.log_marginal(heated, self._ratio(retained))
        return standardized - heated[0] * jnp.log(self.spread)

    def complete(
        self, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        ratio = self._ratio(retained)
        return self._in_units(*self.model.draw(key, heat * cluster.statistics, ratio), ratio)

    def _located(self, statistics: Array) -> tuple[Array, Array]:
        return intercept.located(*self.model.guess_ratio(statistics), self.sketches[RATIO])

    def propose(
        self,
        key: Array,
        cluster: Cluster,
        shared: Values,
        heat: Array,
        current: Values,
        keep: Array,
    ) -> tuple[Values, Array]:
        if not self.retained_priors:
            return {}, jnp.zeros(())
        place = self._located(heat * cluster.statistics)
        ratio, density = intercept.propose(key, *place, current[RATIO], keep)
        return {RATIO: ratio}, density

    def affinity(self, statistics: Array, cluster: Cluster, pool: Cluster) -> Array:
        sums = cluster.statistics
        ratio = jnp.exp(self._located(sums)[0]) if self.retained_priors else self._ratio({})
        joined = self.model.log_marginal(sums + statistics, ratio)
        return joined - self.model.log_marginal(sums, ratio)

    def _weights(self, parameters: Values) -> tuple[Array, Array]:
        """The log likelihood per measurement, and per entry of the triangle of moments."""
        coefficients, variance = self._standardized(parameters)
        each = -jnp.log(2 * jnp.pi) / 2 - jnp.log(parameters["residual_sd"])
        return each, regression.residual_weights(coefficients) / (-2 * variance)

    def linear(self, parameters: Values, num_statistics: int) -> tuple[Array, Array] | None:
        if self.random_intercept:
            return None
        return jnp.hstack(self._weights(parameters)), jnp.zeros(())

    def score(self, items: Items, parameters: Values, shared: Values, heat: Array) -> Array:
        if not self.random_intercept:
            return super().score(items, parameters, shared, heat)
        (counts, within, between), (each, weights) = items.rows, jax.vmap(self._weights)(parameters)
        inflation = 1 + counts[:, None] * parameters[RATIO] ** 2
        squares = within @ weights.T + between @ weights.T / inflation
        return heat * (counts[:, None] * each + squares - jnp.log(inflation) / 2)

    def initial_parameters(self) -> Values:
        return {name: jnp.asarray(self.sketches[name].middle) for name in self.retained_priors}

    def maximize(self, cluster: Cluster, current: Values, with_prior: Array) -> Values:
        statistics, with_prior = cluster.statistics, jnp.asarray(with_prior)
        ratio = self._ratio(current)
        if self.retained_priors:
            ratios = intercept.candidates(ratio, self.model.guess_ratio(statistics)[0])
            gains = jax.vmap(self.model.best, (None, 0, None))(statistics, ratios, with_prior)[2]
            priors = jax.vmap(lambda r: log_density(self.retained_priors, {RATIO: r}))(ratios)
            ratio = ratios[jnp.argmax(gains + jnp.where(with_prior, priors, 0.0))]
        return self._in_units(*self.model.best(statistics, ratio, with_prior)[:2], ratio)

    def log_prior(self, parameters: Values) -> Array:
        of_ratio = log_density(self.retained_priors, parameters)
        return self.model.log_prior(*self._standardized(parameters)) + of_ratio

    def is_degenerate(self, cluster: Cluster, parameters: Values) -> Array:
        return self._standardized(parameters)[1] < 1.001 * moments.VARIANCE_FLOOR

    @property
    def num_parameters(self) -> int:
        return len(self.pooled) + 1 + len(self.retained_priors)

    def template(self, num_items: int, **design: Any) -> xr.Dataset:
        check_names(design, dict.fromkeys(["times", "num_points"]), "design argument")
        return settings.template(num_items, design.get("times"), design.get("num_points"))

    def check_parameters(self, chosen: dict[str, np.ndarray]) -> None:
        for name in chosen.keys() - {"coefficients"}:
            if chosen[name].min() < 0:
                raise ValueError(f"{name} must not be negative.")

    def simulate(
        self,
        rng: np.random.Generator,
        parameters: dict[str, np.ndarray],
        labels: np.ndarray,
        template: xr.Dataset,
    ) -> xr.Dataset:
        items, terms = item_of_row(template), self.basis.terms(template["time"].to_numpy())
        noise = rng.normal(size=len(items))
        if self.random_intercept:
            noise += (parameters[RATIO][labels] * rng.normal(size=len(labels)))[items]
        means = (terms * (parameters["coefficients"] * self.basis.units)[labels[items]]).sum(1)
        return template.assign(
            value=("row", means + parameters["residual_sd"][labels[items]] * noise)
        )
