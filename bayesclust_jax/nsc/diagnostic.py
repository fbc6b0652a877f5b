"""Whether the classes' variances differ enough for a variance per class to pay."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayesclust_jax.data.table import listing
from bayesclust_jax.nsc.inputs import read_test, read_training
from bayesclust_jax.nsc.memory import require_centroids
from bayesclust_jax.nsc.moments import class_moments


def heterogeneity(
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    summary: Callable[[np.ndarray], float] = np.median,
    genes_in_rows: bool = False,
) -> pd.DataFrame:
    """A row per class. Where `rho2` passes `bound`, class variances are expected to help.

    Variances come from the test set if there is one, and class sizes from the training set.
    `summary` reduces the genes to one number; those that never vary have no `rho2`.
    """
    training = measured = read_training(X, y, genes_in_rows)
    if test := read_test(X_test, y_test, training, genes_in_rows):
        x, labels = test
        codes = pd.Index(training.classes).get_indexer(labels)
        if (codes < 0).any():
            unknown = listing(np.unique(labels[codes < 0]).tolist())
            raise ValueError(f"y_test has classes that y lacks: {unknown}.")
        measured = training._replace(x=x, codes=codes)
    for name, counts in {"y": training.counts, "y_test": measured.counts}.items():
        if counts.min() < 2:
            raise ValueError(
                f"A variance needs 2 samples, but {name} has {counts.min()} of "
                f"{training.class_name(counts.argmin())}."
            )
    require_centroids(measured)
    sizes = training.counts
    variances = class_moments(measured).squares[0] / (measured.counts[:, None] - 1)
    pooled = sizes @ variances / sizes.sum()
    if not pooled.any():
        raise ValueError("No gene varies within the classes.")
    rho2 = (variances[:, pooled > 0] / pooled[pooled > 0] - 1) ** 2
    table = pd.DataFrame(
        {
            "size": sizes,
            "variance": list(map(summary, variances)),
            "pooled_variance": summary(pooled),
            "rho2": list(map(summary, rho2)),
            "bound": 2 / (sizes - 1),
        },
        pd.Index(training.classes, name="class"),
    )
    return table.assign(crossover=table["rho2"] > table["bound"])
