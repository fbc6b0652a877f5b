"""The options that choose a prior on the number of components."""

from typing import Annotated, Any, Literal, NamedTuple

import bayesclust_jax as bc
from bayesclust_jax.cli.options import modelling

UNIFORM_LIMIT = 20  # BayesBinMix's, for a uniform prior that is given no end


class PartitionPrior(NamedTuple):
    prior: Annotated[
        Literal["poisson", "uniform", "dirichlet-process"] | None,
        modelling(
            "On an unknown number of components: poisson (default), uniform or dirichlet-process.",
            metavar="NAME",
        ),
    ] = None
    max_components: Annotated[
        int | None,
        modelling(f"Where that prior ends; for uniform, by default {UNIFORM_LIMIT}.", metavar="N"),
    ] = None
    weight_concentration: Annotated[
        float | None, modelling("Of the weights' Dirichlet prior; by default, 1.")
    ] = None

    def build(self, num_components: int | None) -> Any:
        import numpyro.distributions as dist

        from bayesclust_jax.arguments import check_count

        prior, most, concentration = self
        if prior and num_components is not None:
            raise ValueError("--num-components fixes the number, so leave out --prior.")
        if prior == "dirichlet-process":
            if most is not None or concentration is not None:
                raise ValueError(
                    "--max-components and --weight-concentration are for a finite mixture, so "
                    "leave them out or choose another --prior."
                )
            return bc.DirichletProcess()
        count: Any = num_components
        if prior == "uniform":
            last = UNIFORM_LIMIT if most is None else check_count("max_components", most)
            count = dist.DiscreteUniform(1, last)
        return bc.FiniteMixture(count, most, 1.0 if concentration is None else concentration)
