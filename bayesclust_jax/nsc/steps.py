"""The steps of a fit, on their own. Each takes its settings from an estimator, fitted or not."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesclust_jax.nsc.centroids import Centroids, fit_centroids
from bayesclust_jax.nsc.folds import make_splits
from bayesclust_jax.nsc.inputs import Training, read_training
from bayesclust_jax.nsc.scores import sample_scores
from bayesclust_jax.nsc.search import make_grid
from bayesclust_jax.nsc.settings import Settings, resolve
from bayesclust_jax.nsc.validation import Folds, Validation


class CrossValidation(NamedTuple):
    """What happened to the held-out samples along a grid of thresholds."""

    path: pd.DataFrame  # a row per threshold
    predictions: pd.DataFrame  # a row per held-out sample and fold; a column per threshold
    probabilities: np.ndarray  # (row of `predictions`, threshold, class)
    classes: np.ndarray


def path(model: Any, X: Any, y: Any, thresholds: Any = None) -> pd.DataFrame:
    """The genes kept and the training errors at each threshold."""
    training, settings, full = prepare(model, X, y)
    return path_table(training, settings, full, make_grid(full, settings, thresholds))


def cross_validate(
    model: Any, X: Any, y: Any, thresholds: Any = None, groups: Any = None
) -> CrossValidation:
    """The path, with the errors and predictions of the folds of `model.cv`."""
    training, settings, full = prepare(model, X, y)
    grid = make_grid(full, settings, thresholds)
    table = path_table(training, settings, full, grid)
    splits = make_splits(training, model.cv, groups, model.random_state, settings.variance)
    folds = Folds(training, [splits])
    rows, fold = folds.held[folds.is_held], np.nonzero(folds.is_held)[0]
    order = np.argsort(rows, kind="stable")
    scores = Validation(folds, settings, full).scores([grid])[folds.is_held][order]
    rows, fold, predicted = rows[order], fold[order], scores.argmax(-1)
    errors = (predicted != training.codes[rows, None]).sum(0)
    names = training.samples.to_flat_index()[rows]
    return CrossValidation(
        table.assign(cv_errors=errors, cv_error_rate=errors / len(rows)),
        pd.DataFrame(
            training.classes[predicted],
            pd.MultiIndex.from_arrays([names, fold], names=["sample", "fold"]),
            pd.Index(grid, name="threshold"),
        ),
        softmax(scores, axis=-1),
        training.classes,
    )


def prepare(model: Any, X: Any, y: Any) -> tuple[Training, Settings, Centroids]:
    training = read_training(X, y, model.genes_in_rows)
    settings = resolve(model, training)
    return training, settings, fit_centroids(training, settings)


def path_table(
    training: Training, settings: Settings, full: Centroids, thresholds: np.ndarray
) -> pd.DataFrame:
    predicted = sample_scores(training.x, full, settings.priors, thresholds).argmax(-1)
    errors = (predicted != training.codes[:, None]).sum(0)
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "num_genes": full.num_genes(thresholds),
            "train_errors": errors,
            "train_error_rate": errors / len(training.x),
        }
    )
