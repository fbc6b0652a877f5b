"""The scikit-learn estimator."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from bayesclust_jax.nsc.fitted import Fitted
from bayesclust_jax.nsc.folds import make_splits
from bayesclust_jax.nsc.search import Search, check_threshold, search
from bayesclust_jax.nsc.settings import label_of
from bayesclust_jax.nsc.steps import path_table, prepare
from bayesclust_jax.nsc.validation import Folds, Validation


class NearestShrunkenCentroids(Fitted, ClassifierMixin, BaseEstimator):
    """Classify by the few genes whose class means stand out (Tibshirani et al. 2002).

    Parameters
    ----------
    rule : "hard", "soft" or "order"
        How a threshold acts on the genes' scores. For "order" it counts the scores to keep.
    variance : "hetero" or "homo"
        A variance per gene and class, or per gene.
    threshold : float, optional
        By default, the one with the least cross-validated error.
    method : "STh", "HTh", "OTh", "STh3", "HTh3" or "OTh3", optional
        The papers' label, in place of `rule` and `variance`. "STh" is PAM.
    offset_percent : float
        The percentile of the genes' spreads that is added to each.
    priors : "uniform", mapping or sequence, optional
        Class probabilities, by label or in sorted order. By default, the classes' shares.
    sign : "both", "positive" or "negative"
        Keep only the genes that are raised, or lowered, in a class.
    num_thresholds : int
        The size of the first grid.
    drop_empty : bool
        End a grid at the first threshold that keeps no gene.
    max_refinements : int
        How many finer grids may follow the first.
    cv : int, splitter, each sample's fold, or (train, test) pairs, optional
        By default, balanced folds: as many as the smallest class has samples, up to 10.
        Given with `threshold`, it cross-validates that threshold alone.
    genes_in_rows : bool
        Whether every `X`, in training and later, has a row per gene.
    random_state : int, optional
        Seeds the balanced folds.

    Attributes
    ----------
    threshold_, selected_features_, classes_, priors_, method_, delta_, offset_
    search_path_ : DataFrame or None
        Every threshold tried. Its least error is optimistic, since it chose the threshold;
        `nested_cross_validate` gives a fair one.
    """

    def __init__(
        self,
        rule: str = "hard",
        variance: str = "hetero",
        threshold: float | None = None,
        *,
        method: str | None = None,
        offset_percent: float = 50,
        priors: Any = None,
        sign: str = "both",
        num_thresholds: int = 30,
        drop_empty: bool = True,
        max_refinements: int = 100,
        cv: Any = None,
        genes_in_rows: bool = False,
        random_state: Any = 0,
    ):
        self.rule = rule
        self.variance = variance
        self.threshold = threshold
        self.method = method
        self.offset_percent = offset_percent
        self.priors = priors
        self.sign = sign
        self.num_thresholds = num_thresholds
        self.drop_empty = drop_empty
        self.max_refinements = max_refinements
        self.cv = cv
        self.genes_in_rows = genes_in_rows
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Samples that share one of `groups`, such as a patient, are held out together."""
        threshold = None if self.threshold is None else check_threshold(self.threshold)
        training, settings, full = prepare(self, X, y)
        table, peaks = None, np.empty((0, training.x.shape[1]))
        if threshold is None or self.cv is not None:
            splits = make_splits(training, self.cv, groups, self.random_state, settings.variance)
            folds = Folds(training, [splits])
            validation = Validation(folds, settings, full)
            if threshold is None:
                (found,) = search(validation)
            else:
                grid = np.array([threshold])
                found = Search(np.zeros(1, int), grid, validation.errors([grid])[0])
            threshold, peaks = float(found.thresholds[found.best]), validation.peaks()
            table = path_table(training, settings, full, found.thresholds).assign(
                cv_errors=found.errors,
                cv_error_rate=found.errors / folds.is_held.sum(),
                round=found.rounds,
                chosen=np.arange(len(found.errors)) == found.best,
            )
        assert threshold is not None
        self.method_, self.threshold_, self.search_path_ = label_of(self), threshold, table
        self.classes_, self.priors_ = training.classes, settings.priors
        self.gene_names_, self._centroids, self._fold_peaks = training.genes, full, peaks
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a netCDF file for `bayesclust_jax.load`. It holds no training samples."""
        from bayesclust_jax import storage
        from bayesclust_jax.nsc.saving import classifier_tree

        storage.write(classifier_tree(self), path, overwrite)
