"""Several classifiers on the same folds."""

from collections.abc import Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from bayesclust_jax.machine import in_threads
from bayesclust_jax.nsc.centroids import Centroids, fit_centroids
from bayesclust_jax.nsc.estimator import NearestShrunkenCentroids
from bayesclust_jax.nsc.folds import Split, make_splits
from bayesclust_jax.nsc.inputs import Training
from bayesclust_jax.nsc.labels import LABELS
from bayesclust_jax.nsc.memory import num_threads
from bayesclust_jax.nsc.nested import outer_fold, subset
from bayesclust_jax.nsc.scores import sample_scores
from bayesclust_jax.nsc.search import search
from bayesclust_jax.nsc.settings import Settings, resolve
from bayesclust_jax.nsc.validation import Folds, Validation, batch_size


class Outcome(NamedTuple):
    """Arrays are (method, run, ...)."""

    threshold: np.ndarray
    num_genes: np.ndarray
    confusion: np.ndarray


class Contest(NamedTuple):
    """The methods of a run share its folds, so that their differences are paired."""

    models: list[NearestShrunkenCentroids]
    labels: np.ndarray
    num_folds: int | None

    def splits(self, training: Training, groups: Any, rng: np.random.Generator) -> list[Split]:
        variances = {LABELS[str(model.method)][1] for model in self.models}
        strictest = "hetero" if "hetero" in variances else "homo"
        return make_splits(training, self.num_folds, groups, rng, strictest)

    def nested(self, training: Training, groups: Any, rng: np.random.Generator) -> Outcome:
        outcomes = []
        for fold, (train, held) in enumerate(self.splits(training, groups, rng)):
            part, truth = training.subset(train), training.classes[training.codes[held]]
            with outer_fold(fold):
                runs = [self.splits(part, subset(groups, train), rng)]
                outcomes += self.on_test_set(part, runs, training.x[held], truth, False)
        threshold, num_genes, confusion = map(np.array, zip(*outcomes, strict=True))
        return Outcome(threshold.mean(0), num_genes.mean(0), confusion.sum(0))

    def on_test_set(
        self,
        training: Training,
        runs: list[list[Split]],
        x: np.ndarray,
        truth: np.ndarray,
        progress_bar: bool,
    ) -> list[Outcome]:
        """An outcome per batch of runs."""
        settings = [resolve(model, training) for model in self.models]
        fits = [(each, fit_centroids(training, each)) for each in settings]
        codes = pd.Index(self.labels).get_indexer

        def one_method(folds: Folds, settings: Settings, full: Centroids) -> Outcome:
            searches = search(Validation(folds, settings, full))
            chosen = np.array([found.thresholds[found.best] for found in searches])
            best = sample_scores(x, full, settings.priors, chosen).argmax(-1)
            cells = np.arange(len(chosen)), codes(truth)[:, None], codes(training.classes)[best]
            confusion = np.zeros((len(chosen), len(self.labels), len(self.labels)), int)
            np.add.at(confusion, cells, 1)
            return Outcome(chosen, full.num_genes(chosen), confusion)

        def one_batch(batch: Sequence[list[Split]]) -> Outcome:
            folds = Folds(training, batch, shared=True)
            by_method = [one_method(folds, *fit) for fit in fits]
            bar.update(len(batch))
            return Outcome(*map(np.array, zip(*by_method, strict=True)))

        runs_per_batch = batch_size(training) // len(runs[0])
        batches = list(batched(runs, max(1, runs_per_batch)))
        # A run too large for one batch is held in memory alone.
        threads = num_threads(training, batch_size(training)) if runs_per_batch else 1
        with tqdm(total=len(runs), desc="Runs", disable=not progress_bar) as bar:
            return in_threads(one_batch, batches, threads)
