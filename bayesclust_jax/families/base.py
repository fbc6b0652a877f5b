"""What a sampler may know about the data that one cluster generates."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax
from numpyro.distributions import Distribution

from bayesclust_jax import devices, priors
from bayesclust_jax.arguments import check_names
from bayesclust_jax.priors import Sketch, Values
from bayesclust_jax.runtime import Node

type Data = Any
"""What a reader gives: an `xarray.DataArray`, or a `Dataset` if ragged, labelled by `item`."""


class Items(NamedTuple):
    """A data set as arrays."""

    statistics: Any
    """(item, statistic), additive over a cluster's members, with any latents at a first guess.

    Counts come in a small integer type. If mostly zeros and many, they are a `sparse.Sparse`.
    """
    rows: Any = None
    """What `Family.score` reads: a pytree whose leaves have a leading item axis."""
    constants: Any = None
    """What `Family.score` reads that belongs to no item."""
    latents: Any = None
    """What `Family.draw_statistics` reads; None when the statistics depend on no latents."""
    barely_observed: Any = None
    """Indices of items that are almost all latent, if there are any."""
    count: Any = None
    """How many of the items are real, if blanks follow them."""

    @property
    def num_real(self) -> Any:
        return len(self.statistics) if self.count is None else self.count

    @property
    def are_counts(self) -> bool:
        return np.issubdtype(self.statistics.dtype, np.integer)

    def take(self, index: Any) -> "Items":
        """Some of the items, for scoring."""
        rows = jax.tree.map(lambda leaf: leaf[index], self.rows)
        return Items(self.statistics[index], rows, self.constants)


class Cluster(NamedTuple):
    """A set of items. The mask costs nothing unless a family reads it."""

    size: Array
    statistics: Array
    members: Any = None
    fitted: Any = None  # what `Family.fit` made of the members, if it was asked


class Gaps(NamedTuple):
    """Missing cells, each predicted by one entry of its item's cluster's "probability"."""

    names: pd.MultiIndex
    items: np.ndarray
    entries: np.ndarray


class Family(Node, ABC):
    """One cluster's model. Methods see a single cluster unless they say otherwise.

    Its unknowns are *collapsible* cluster parameters, which `log_marginal` integrates out;
    *retained* cluster parameters; parameters *shared* by all clusters; and per-item *latents*,
    seen only through the statistics. `heat` is a power on the likelihood, latents included.
    """

    priors: dict[str, Any]
    """Every prior by name: a distribution, a fixed value, or None until scaled to the data."""
    sketches: dict[str, Sketch]
    affinity_is_predictive: ClassVar[bool] = False
    """Whether `affinity` is exactly what an item adds to the unheated `log_marginal`."""

    @property
    def settings(self) -> dict[str, Any]:
        """Constructor arguments other than priors, as JSON values."""
        return {}

    @property
    def described_priors(self) -> dict[str, str]:
        """The priors as they would be typed."""
        return {name: priors.describe(prior) for name, prior in self.priors.items()}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        """The family that has these `settings`, with default priors."""
        return cls(**settings)

    def replace(self, **changes: Any) -> Self:
        """A copy with other priors."""
        check_names(changes, self.priors, "prior")
        return type(self)(**self.settings, **(self.priors | changes))

    @abstractmethod
    def check(self, data: Any, like: Data | None = None) -> Data:
        """Validated data; new data must be `like` the old."""

    def resolve(self, data: Data) -> Self:
        """This family with every prior and constant settled for the data."""
        unknown = self.retained_priors | self.shared_priors
        return self._with(sketches={name: priors.sketch(name, p) for name, p in unknown.items()})

    @abstractmethod
    def reduce(self, data: Data) -> Items:
        """The data as NumPy arrays."""

    def prepare(self, data: Data) -> Items:
        """`reduce`, with anything that only fitting needs."""
        return self.reduce(data)

    def report(self, parameters: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Draws of the cluster parameters as users should read them."""
        return parameters

    def dims(self, name: str) -> tuple[str, ...]:
        """Dimensions of one cluster's value of a parameter."""
        return ()

    def coords(self, data: Data) -> dict[str, Any]:
        """Labels of the dimensions that parameters have."""
        return {dim: data[dim].variable for dim in data.indexes if dim != "item"}

    def gaps(self, data: Data) -> Gaps:
        """The missing cells that a fit can predict."""
        raise ValueError("Only fits of Bernoulli and Categorical predict their missing cells.")

    @property
    def retained_priors(self) -> dict[str, Distribution]:
        """Priors of the retained parameters. Their supports give the unconstraining transforms."""
        return {}

    @property
    def shared_priors(self) -> dict[str, Distribution]:
        """Priors of the shared parameters."""
        return {}

    @property
    def retained_and_shared_medians(self) -> tuple[Values, Values]:
        """Of the resolved priors."""
        retained, shared = (
            {name: jnp.asarray(self.sketches[name].middle) for name in own}
            for own in (self.retained_priors, self.shared_priors)
        )
        return retained, shared

    @property
    def gradient_scales(self) -> dict[str, Any]:
        """The parameters that `score_members` reads, and their unconstrained prior spreads.

        They move by gradients.
        """
        return {}

    def log_retained_prior(self, retained: Values, shared: Values) -> Array:
        return priors.log_density(self.retained_priors, retained)

    def draw_retained(self, key: Array, shared: Values, given: Values | None = None) -> Values:
        """From the prior, but for those that are `given`."""
        drawn = priors.draw(key, self.retained_priors)
        return {name: (given or {}).get(name, value) for name, value in drawn.items()}

    def score_members(self, items: Items, retained: Values, shared: Values) -> Array:
        """(item,) unheated log likelihoods that have no statistics, and add to `log_marginal`."""
        return jnp.zeros(len(items.statistics))

    def fit(self, cluster: Cluster, shared: Values, items: Items, heat: Array) -> Any:
        """Whatever `propose` would like to know of the members themselves."""
        return None

    @abstractmethod
    def log_marginal(
        self, cluster: Cluster, retained: Values, shared: Values, items: Items, heat: Array
    ) -> Array:
        """Log likelihood of an occupied cluster, its collapsible parameters integrated out."""

    def complete(
        self, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        """All of a cluster's parameters, drawing the collapsible ones; a priori if it is empty."""
        return retained

    def complete_for_scoring(
        self, key: Array, cluster: Cluster, retained: Values, shared: Values, heat: Array
    ) -> Values:
        """`complete`, in whatever form `score` reads without losing digits."""
        return self.complete(key, cluster, retained, shared, heat)

    def propose(
        self,
        key: Array,
        cluster: Cluster,
        shared: Values,
        heat: Array,
        current: Values,
        keep: Array,
    ) -> tuple[Values, Array]:
        """Retained parameters that suit the cluster, and their log density.

        If `keep`, return `current` and the density it would have had. Nothing else may depend
        on `current`.
        """
        drawn = self.draw_retained(key, shared)
        retained = jax.tree.map(lambda old, new: jnp.where(keep, old, new), current, drawn)
        return retained, self.log_retained_prior(retained, shared)

    def affinity(self, statistics: Array, cluster: Cluster, pool: Cluster) -> Array:
        """A cheap guess at an item's log predictive density in a cluster that is part of `pool`.

        It only steers proposals, so any finite value is valid. Masks are not given.
        """
        return jnp.zeros(())

    def log_predictive(self, statistics: Array, cluster: Cluster) -> Array:
        """`affinity` where it is the predictive, for one real item, which may have a shortcut."""
        return self.affinity(statistics, cluster, cluster)

    @abstractmethod
    def score(self, items: Items, parameters: Values, shared: Values, heat: Array) -> Array:
        """(item, cluster) heated log likelihoods with latents integrated out, for many clusters."""

    def score_slots(
        self, items: Items, parameters: Values, shared: Values, heat: Array, wanted: Array
    ) -> Array:
        """`score`, but the slots that are not `wanted` may get any value, if that saves work."""
        if not self.gradient_scales or devices.is_accelerator():
            return self.score(items, parameters, shared, heat)

        def one(slot: tuple[Values, Array]) -> Array:
            own = jax.tree.map(lambda values: values[None], slot[0])
            return lax.cond(
                slot[1],
                lambda: self.score(items, own, shared, heat)[:, 0].astype(float),
                lambda: jnp.full(len(items.statistics), -jnp.inf, float),
            )

        return lax.map(one, (parameters, wanted)).T

    def draw_statistics(
        self,
        key: Array,
        items: Items,
        labels: Array,
        parameters: Values,
        shared: Values,
        heat: Array,
    ) -> Array:
        """Every item's statistics with its latents redrawn, given all clusters' parameters."""
        return items.statistics

    def draw_from_prior(
        self, key: Array, shared: Values, num_statistics: int, given: Values | None = None
    ) -> Values:
        """All the parameters of a new cluster, of which some retained ones may be `given`."""
        retained_key, collapsible_key = jax.random.split(key)
        retained = self.draw_retained(retained_key, shared, given)
        empty = Cluster(jnp.zeros(()), jnp.zeros(num_statistics))
        return self.complete(collapsible_key, empty, retained, shared, jnp.ones(()))

    def linear(self, parameters: Values, num_statistics: int) -> tuple[Array, Array] | None:
        """(statistic,) weights and a constant that give an item's log likelihood, if any do."""
        return None

    def expected_statistics(self, items: Items, mass: Array, parameters: Values) -> Array:
        """(cluster, statistic) sums under a (cluster, item) `mass`, with latents averaged out."""
        return mass @ items.statistics

    def initial_parameters(self) -> Values:
        """Where EM starts those parameters whose current values it reads."""
        return {}

    def maximize(self, cluster: Cluster, current: Values, with_prior: Array) -> Values:
        """EM's step: all the parameters that best suit a cluster of fractional members.

        That is the posterior mode if `with_prior`, and otherwise the likeliest values, kept finite.
        """
        raise ValueError(f"{type(self).__name__} cannot be optimized. Use Mixture.sample.")

    def log_prior(self, parameters: Values) -> Array:
        """What `maximize` adds to the log likelihood when it takes the prior into account."""
        raise NotImplementedError

    def check_mode(self) -> None:
        """Refuse a prior under which the posterior has no mode."""

    def smoothed(self) -> Self:
        """This resolved family under a prior whose mode rules nothing out, for held-out items."""
        return self

    def is_degenerate(self, cluster: Cluster, parameters: Values) -> Array:
        """Whether only a floor on a variance keeps the likelihood finite."""
        return jnp.zeros((), bool)

    @property
    def num_parameters(self) -> int:
        """Free parameters of one cluster, for BIC."""
        raise NotImplementedError

    @abstractmethod
    def template(self, num_items: int, **design: Any) -> Data:
        """Data of the given design with unit spread, against which to resolve default priors."""

    def outcomes(self, data: Data) -> tuple[str, ...]:
        """The variables of a Dataset that `simulate` fills in. The others are its design."""
        return ("value",)

    def check_parameters(self, chosen: dict[str, np.ndarray]) -> None:
        """Refuse values, chosen for a simulation, that no cluster can have."""

    @abstractmethod
    def simulate(
        self,
        rng: np.random.Generator,
        parameters: dict[str, np.ndarray],
        labels: np.ndarray,
        template: Data,
    ) -> Data:
        """The template filled in, given a row of cluster and shared parameters per cluster."""
