"""The `Gaussian` family. Its statistics are the moments of the standardized vectors."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array

from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.data.measurements import vectors, vectors_like
from bayesclust_jax.data.ragged import item_of_row, numbered, owner, packed, ragged
from bayesclust_jax.families import moments
from bayesclust_jax.families.base import Cluster, Items
from bayesclust_jax.families.design import NAME_CELLS, per_item, require_values
from bayesclust_jax.families.gaussian import priors, wishart
from bayesclust_jax.families.linear import Linear
from bayesclust_jax.machine import require_memory
from bayesclust_jax.priors import Values

FEWER_FEATURES = 'Use covariance="diagonal", or fewer features.'


class Gaussian(Linear):
    """Normal vectors, one or many per individual. Priors left out scale with the data.

    Args:
        covariance: "full", or "diagonal", which also allows missing cells.
        prior_mean: The centre of the clusters' means; by default, the data's.
        mean_weight: How many vectors that centre is worth; by default 0.01.
        degrees_of_freedom: Of the inverse-Wishart prior; by default, the features plus 2.
        scale: Its matrix, or the diagonal; by default, a tenth of each feature's variance.
    """

    static = ("covariance", "one_each")
    unused = ("priors",)
    # Set by `resolve`.
    centre: Any
    spread: Any
    belief: wishart.Belief

    def __init__(self, covariance: str = "full", **given: Any) -> None:
        check_names({covariance: None}, dict.fromkeys(["full", "diagonal"]), "covariance")
        check_names(given, priors.RANKS, "prior of Gaussian")
        self.covariance, self.one_each = covariance, False
        self.priors = {name: priors.check(name, given.get(name)) for name in priors.RANKS}

    @property
    def settings(self) -> dict[str, Any]:
        return {"covariance": self.covariance}

    @property
    def _full(self) -> bool:
        return self.covariance == "full"

    def check(self, data: Any, like: xr.Dataset | None = None) -> xr.Dataset:
        data = vectors(data) if like is None else vectors_like(data, like)
        values = data["value"].to_numpy()
        if (faulty := ~np.isfinite(values) if self._full else np.isinf(values)).any():
            row, feature = np.argwhere(faulty)[0]
            raise ValueError(
                f"The individual {owner(data, row)!r} has {values[row, feature]} for "
                f"{str(data['feature'].values[feature])!r}. Values must be finite, and only "
                'Gaussian(covariance="diagonal") allows missing ones.'
            )
        return data

    def resolve(self, data: xr.Dataset) -> Self:
        if self._full:
            count = data.sizes["feature"]
            require_memory(
                64 * count**2, f"A full covariance of {count:,} features", FEWER_FEATURES
            )
        centre, spread = moments.centre_and_spread(packed(data)["value"].to_numpy())
        values = priors.scaled(self.priors, centre, spread)
        return self._with(
            priors=values,
            centre=centre,
            spread=spread,
            belief=priors.belief(values, centre, spread, self._full),
            one_each=bool(data["num_rows"].max() <= 1),
            sketches={},
        )

    def reduce(self, data: xr.Dataset) -> Items:
        data, count = packed(data), len(self.centre)
        size = data["value"].size
        require_memory(
            24 * size + 48 * data.sizes["item"] * count,
            f"Summing {size:,} values",
            "Use fewer items or features.",
        )
        values, counts = (data["value"].values - self.centre) / self.spread, data["num_rows"].values
        if not self._full:
            seen = ~np.isnan(values)
            values[~seen] = 0
            sums = [moments.sums(part, counts) for part in (seen, values, values**2)]
            return Items(np.stack(sums, axis=-1).reshape(len(counts), -1))
        require_memory(
            8 * len(counts) * (count + 1) * (count + 2),  # a triangle each, and a copy
            f"Full covariances of {count:,} features for {len(counts):,} items",
            FEWER_FEATURES,
        )
        return Items(moments.products(np.column_stack([np.ones(len(values)), values]), counts))

    def dims(self, name: str) -> tuple[str, ...]:
        if name == "covariance":
            return "feature", "other_feature"
        return ("feature",) if name in ("mean", "variance") else ()

    def coords(self, data: xr.Dataset) -> dict[str, Any]:
        return dict.fromkeys(["feature", "other_feature"], data["feature"].to_numpy().tolist())

    def _moments(self, statistics: Array) -> Array:
        return moments.square(statistics.reshape(len(self.belief.mean), -1), self.belief.size + 1)

    @property
    def _units(self) -> Array:
        return self.spread.reshape(self.belief.mean.shape)

    def _in_units(self, mean: Array, covariance: Array) -> Values:
        covariance *= moments.outer(self._units)
        spread = {"covariance": covariance[0]} if self._full else {"variance": covariance.ravel()}
        return {"mean": self.centre + self.spread * mean.ravel()} | spread

    def _standardized(self, parameters: Values) -> tuple[Array, Array]:
        mean = ((parameters["mean"] - self.centre) / self.spread).reshape(self._units.shape)
        covariance = parameters["covariance" if self._full else "variance"]
        return mean, covariance.reshape(self.belief.scale.shape) / moments.outer(self._units)

    def log_marginal(
        self, cluster: Cluster, retained: Values, shared: Values, items: Items, heat: Array
    ) -> Array:
        sums = heat * self._moments(cluster.statistics)
        gain = self.belief.given(sums).log_normalizer() - self.belief.log_normalizer()
        return gain - sums[:, 0, 0] @ jnp.log(self._units).sum(-1)

    def affinity(self, statistics: Array, cluster: Cluster, pool: Cluster) -> Array:
        belief = self.belief.given(self._moments(cluster.statistics))
        own = self._moments(statistics)
        if self.one_each:
            return belief.log_predictive(own)
        return belief.given(own).log_normalizer() - belief.log_normalizer()

    def complete(
        self, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        return self._in_units(
            *self.belief.given(heat * self._moments(cluster.statistics)).draw(key)
        )

    def linear(self, parameters: Values, num_statistics: int) -> tuple[Array, Array]:
        mean, covariance = self._standardized(parameters)
        negated, pivots, _ = moments.swept(covariance, self.belief.size)
        weights = moments.as_weights(wishart.quadratic(mean, negated))
        log_determinant = (jnp.log(2 * jnp.pi * pivots) + 2 * jnp.log(self._units)).sum(-1)
        return weights.at[:, 0].add(-log_determinant).ravel() / 2, jnp.zeros(())

    def maximize(self, cluster: Cluster, current: Values, with_prior: Array) -> Values:
        sums = self._moments(cluster.statistics)
        likeliest = jnp.logical_not(with_prior) & (sums[:, :1, :1] > 1e-100)
        averages = sums / jnp.maximum(sums[:, :1, :1], 1e-100)
        mean, covariance = self.belief.given(sums).mode()
        mean = jnp.where(likeliest[:, 0], averages[:, 0, 1:], mean)
        covariance = jnp.where(likeliest, averages[:, 1:, 1:] - moments.outer(mean), covariance)
        return self._in_units(mean, wishart.floored(covariance, jnp.logical_not(with_prior)))

    def log_prior(self, parameters: Values) -> Array:
        return self.belief.log_density(*self._standardized(parameters))

    def is_degenerate(self, cluster: Cluster, parameters: Values) -> Array:
        return wishart.reaches(self._standardized(parameters)[1], 1.001 * moments.VARIANCE_FLOOR)

    @property
    def num_parameters(self) -> int:
        return len(self.centre) * (self.belief.size + 3) // 2

    def template(self, num_items: int, **design: Any) -> xr.Dataset:
        check_names(design, dict.fromkeys(["num_features", "num_vectors"]), "design argument")
        if "num_features" not in design:
            raise ValueError("Say how many features to simulate, as in num_features=2.")
        counts = per_item("num_vectors", design.get("num_vectors", 1), num_items)
        width = check_count("num_features", design["num_features"])
        count = (counts.sum(dtype=float) + NAME_CELLS) * width
        require_values(count, "num_items, num_vectors or num_features", 40)
        values = np.zeros((counts.sum(), width))
        data = ragged(
            "vectors", numbered(num_items), counts, {"value": (("row", "feature"), values)}
        )
        return data.assign_coords(feature=numbered(values.shape[1]))

    def check_parameters(self, chosen: dict[str, np.ndarray]) -> None:
        if "covariance" in chosen and not priors.is_covariance(chosen["covariance"]):
            raise ValueError("covariance must be symmetric and positive definite.")
        if "variance" in chosen and chosen["variance"].min() <= 0:
            raise ValueError("variance must be positive.")

    def simulate(
        self,
        rng: np.random.Generator,
        parameters: dict[str, np.ndarray],
        labels: np.ndarray,
        template: xr.Dataset,
    ) -> xr.Dataset:
        clusters, values = labels[item_of_row(template)], rng.normal(size=template["value"].shape)
        if self._full:
            for cluster, root in enumerate(np.linalg.cholesky(parameters["covariance"])):
                values[clusters == cluster] @= root.T
        else:
            values *= np.sqrt(parameters["variance"])[clusters]
        return template.assign(value=(("row", "feature"), parameters["mean"][clusters] + values))
