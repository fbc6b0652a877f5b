"""`bayesclust binary`."""

from pathlib import Path
from typing import Annotated, Any

import bayesclust_jax as bc
from bayesclust_jax.cli.clustering import Sampling, cluster
from bayesclust_jax.cli.options import (
    Output,
    Reading,
    check_positive,
    modelling,
    reading,
    switch,
    table,
)
from bayesclust_jax.cli.partition import PartitionPrior


def binary(
    file: Annotated[Path, table("A row per item and a column per feature.")],
    *,
    output: Output,
    positive: Annotated[
        list[str] | None, reading("VALUE", "What counts as 1, in a coding such as 1/2.")
    ] = None,
    negative: Annotated[
        list[str] | None, reading("VALUE", "What counts as 0, if --positive leaves a choice.")
    ] = None,
    categorical: Annotated[
        bool,
        switch(
            "--categorical", "The features have levels, such as Likert answers or text.", "Reading"
        ),
    ] = False,
    layout: Reading,
    num_components: Annotated[
        int | None, modelling("Fix the number of components.", metavar="N")
    ] = None,
    partition: PartitionPrior,
    alpha: Annotated[float, modelling("Prior count of ones, or of each level.")] = 1.0,
    beta: Annotated[float | None, modelling("Prior count of zeros; by default, 1.")] = None,
    sampling: Sampling,
) -> None:
    """Cluster the rows of a yes/no or categorical table."""
    check_positive({"--alpha": alpha, "--beta": beta})
    if not categorical:
        data = bc.data.binary(file, **layout.arguments(positive=positive, negative=negative))
    elif positive or negative or beta:
        raise ValueError(
            "--positive, --negative and --beta are for binary data, not --categorical."
        )
    else:
        data = bc.data.categorical(file, **layout.arguments())
    model = bc.Mixture(_family(categorical, alpha, beta or 1.0), partition.build(num_components))
    cluster(model, data, [file], sampling, output)


def _family(categorical: bool, alpha: float, beta: float) -> Any:
    import numpy as np
    import numpyro.distributions as dist

    if categorical:
        return bc.Categorical(dist.Dirichlet(np.full(2, alpha)))
    return bc.Bernoulli(dist.Beta(np.float64(alpha), np.float64(beta)))
