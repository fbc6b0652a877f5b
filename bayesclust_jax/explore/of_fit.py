"""What a `Fit` offers for checking its model."""

import json
from typing import TYPE_CHECKING, cast

import numpy as np

from bayesclust_jax import recipes
from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.explore.prior_draws import prior_groups
from bayesclust_jax.plots import predictive as plots
from bayesclust_jax.result import Result
from bayesclust_jax.summaries import checks, predictive, tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesclust_jax.mixture import Mixture


class Checkable(Result):
    """The part of `Fit` that draws from its prior and its posterior."""

    _model: "Mixture | None" = None  # a loaded fit rebuilds it when it is first needed

    @property
    def model(self) -> "Mixture":
        """The model that was sampled. Assign it if the fit's file could not hold its priors."""
        from bayesclust_jax.mixture import Mixture

        if self._model is None:
            self.model = Mixture(*recipes.model_of(self._run))
        return cast(Mixture, self._model)

    @model.setter
    def model(self, model: "Mixture") -> None:
        family, partition = model._resolved(tables.scaled_to(self.idata))[0]
        given = {"the family": type(family).__name__, "the partition": type(partition).__name__}
        given |= family.described_priors | partition.described_priors
        own = {"the family": self._run["family"], "the partition": self._run["partition"]}
        for name, text in (own | self.priors).items():
            if given.get(name) != text.replace(", is_sparse=0", ""):  # as older files have it
                raise ValueError(
                    f"That is not this fit's model: {name} was {text}, not {given.get(name)}."
                )
        if json.loads(json.dumps(family.settings)) != self._run["settings"]:
            raise ValueError(
                f"That is not this fit's model, whose family had {self._run['settings']}."
            )
        self._model, self._family = model, family

    def add_prior(self, num_draws: int = 200, *, seed: int = 0) -> None:
        """Add the groups `prior` and `prior_predictive`, or draw them again."""
        model, data = self.model._resolved(self._data)
        predictive.add(self.idata, prior_groups(model, data, num_draws, self._num_clusters, seed))

    def add_posterior_predictive(self, num_draws: int = 200, *, seed: int = 0) -> None:
        """Add that group, or draw it again, from `num_draws` stored draws over all the chains."""
        rng = np.random.default_rng(check_count("seed", seed, least=0))
        num_draws = check_count("num_draws", num_draws)
        unaligned = self.idata["unaligned"].to_dataset()
        groups = predictive.of_posterior(self._family, self._data, unaligned, num_draws, rng)
        predictive.add(self.idata, groups)

    def plot_predictive(self, source: str = "posterior") -> "Figure":
        """Statistics of the data against those of data drawn from the "posterior" or the "prior".

        The group that it reads is added first if the fit lacks it.
        """
        adders = {"posterior": self.add_posterior_predictive, "prior": self.add_prior}
        check_names({source: None}, adders, "source of predictive data")
        if (group := f"{source}_predictive") not in self.idata:
            adders[source](int(np.clip(400_000_000 // self._data.nbytes, 20, 100)))
        found = checks.outcomes(
            self.idata["observed_data"].to_dataset(), self.idata[group].to_dataset()
        )
        return plots.checks({each.name: checks.checks_of(each) for each in found}, source)
