"""What a `Mixture` offers for looking at its priors."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import pandas as pd
import xarray as xr
from numpyro.distributions import Distribution

from bayesclust_jax.arguments import check_count
from bayesclust_jax.explore.prior_draws import prior_groups
from bayesclust_jax.explore.sensitivity import Sensitivity, sensitivity
from bayesclust_jax.families import Data, Family
from bayesclust_jax.mcmc.state import Model
from bayesclust_jax.partitions import Partition, implied
from bayesclust_jax.plots import predictive as predictive_plots
from bayesclust_jax.plots import priors as prior_plots
from bayesclust_jax.runtime import full_precision
from bayesclust_jax.simulate.mixture import num_statistics, require_parameters
from bayesclust_jax.summaries import checks, predictive, prior_views, tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesclust_jax.explore.explorer import Explorer
    from bayesclust_jax.mixture import Mixture


class PriorTools:
    """The part of `Mixture` that explores. Data give the design, and scale the default priors."""

    family: Family
    partition: Partition

    @property
    def _mixture(self) -> "Mixture":
        return cast("Mixture", self)

    def _resolved(self, data: Any) -> tuple[Model, Data]:
        data = self.family.check(data)
        with full_precision():
            family = self.family.resolve(data)
            return Model(family, self.partition.resolve(data.sizes["item"])), data

    def scaled_to(self, data: Any) -> "Mixture":
        """This model with the priors that scale with the data written out for these data."""
        scaled = prior_views.unconditional(self._resolved(data)[0])
        left = [name for name, prior in self.family.priors.items() if prior is None]
        return self._mixture.replace(**{name: scaled[name] for name in left if name in scaled})

    def prior_num_clusters(self, num_items: int) -> pd.Series:
        """The exact prior probability of each number of occupied clusters, up to 2,047."""
        return implied.num_clusters(self.partition, check_count("num_items", num_items))

    def sample_prior(self, data: Any, num_draws: int = 200, *, seed: int = 0) -> xr.DataTree:
        """ArviZ's `prior`, with the five largest clusters, `prior_predictive`, `observed_data`."""
        model, data = self._resolved(data)
        groups = prior_groups(model, data, num_draws, 5, seed)
        tree = xr.DataTree.from_dict({"observed_data": tables.as_group(data)})
        predictive.add(tree, groups)
        return tree

    def plot_priors(self, data: Any) -> "Figure":
        """Each prior's density, and those that they imply for a cluster's parameters."""
        model, data = self._resolved(data)
        require_parameters(20, num_statistics(model.family, data), "Use fewer features or states.")
        words = model.family.described_priors | model.partition.described_priors
        fixed = {
            name: words[name]
            for name, prior in (model.family.priors | model.partition.priors).items()
            if prior is not None and not isinstance(prior, Distribution)
        }
        return prior_plots.densities(prior_views.views(model, data), fixed)

    def plot_prior_num_clusters(self, num_items: int) -> "Figure":
        """`prior_num_clusters` as bars."""
        return prior_plots.num_clusters(self.prior_num_clusters(num_items), num_items)

    def plot_prior_predictive(self, data: Any, *, seed: int = 0) -> "Figure":
        """The data beside four data sets of the same design that the priors generate."""
        tree = self.sample_prior(data, predictive_plots.NUM_EXAMPLES, seed=seed)
        groups = tree["observed_data"].to_dataset(), tree["prior_predictive"].to_dataset()
        return predictive_plots.examples(checks.outcomes(*groups), "prior")

    def sensitivity(
        self,
        data: Any,
        *,
        num_chains: int = 4,
        max_sweeps: int | None = None,
        seed: int = 0,
        progress_bar: bool = True,
        **grid: Any,
    ) -> Sensitivity:
        """Sample this model, and every combination of the priors in `grid`, as one batch.

        Args:
            data: From a reader in `bayesclust_jax.data`.
            grid: By name, a list of priors to try, as in `concentration=[0.1, 1.0, 10.0]`.

        The other arguments are those of `sample`, and each run gives the draws that it would.
        """
        from bayesclust_jax.mixture import ConvergenceWarning

        result = sensitivity(self._mixture, data, grid, num_chains, max_sweeps, seed, progress_bar)
        if failed := int((~result.table["converged"]).sum()):
            warnings.warn(
                f"{failed} of {len(result.table)} runs did not converge, so do not rely on their "
                "rows. Raise max_sweeps, or sample result.models[row] to see what is wrong.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return result

    def explore(self, data: Any, priors: Sequence[str] | None = None, **options: Any) -> "Explorer":
        """A notebook widget that refits and redraws as sliders move. It needs ipywidgets.

        Args:
            data: From a reader in `bayesclust_jax.data`.
            priors: The names of those that get sliders; by default, all.
            options: For `sample`.
        """
        from bayesclust_jax.explore.explorer import Explorer

        return Explorer(self._mixture, data, priors, options)
