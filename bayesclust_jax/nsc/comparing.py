"""The repeated comparison of the classifiers."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from sklearn.utils.multiclass import unique_labels
from tqdm.auto import tqdm

from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.data.table import as_list
from bayesclust_jax.nsc.comparison import Comparison
from bayesclust_jax.nsc.contest import Contest, Outcome
from bayesclust_jax.nsc.estimator import NearestShrunkenCentroids
from bayesclust_jax.nsc.folds import MOST_FOLDS
from bayesclust_jax.nsc.inputs import (
    read_test,
    read_training,
)
from bayesclust_jax.nsc.labels import LABELS, RULES
from bayesclust_jax.nsc.memory import require_runs

RUNS_WITH_TEST_SET, NESTED_RUNS = 100, 5
# The estimator's arguments that a comparison sets itself.
_OWN = ("rule", "variance", "threshold", "method", "cv", "random_state")


def compare(
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    methods: str | Sequence[str] = tuple(LABELS),
    num_runs: int | None = None,
    seed: int = 0,
    num_folds: int | None = None,
    groups: Any = None,
    progress_bar: bool = False,
    **options: Any,
) -> Comparison:
    """Search each method's threshold on fresh folds in every run, and classify the test set.

    Without a test set, a run is a nested cross-validation. `methods` are labels such as "STh3",
    or rules, which stand for both their variances. `options` go to `NearestShrunkenCentroids`.
    """
    arguments = NearestShrunkenCentroids().get_params()
    check_names(options, {name: None for name in arguments if name not in _OWN}, "option")
    if num_folds is not None:
        check_count("num_folds", num_folds, least=2)
    default_runs = NESTED_RUNS if X_test is None else RUNS_WITH_TEST_SET
    num_runs = check_count("num_runs", default_runs if num_runs is None else num_runs)
    seed = check_count("seed", seed, least=0)
    models = {name: NearestShrunkenCentroids(method=name, **options) for name in _labels(methods)}
    genes_in_rows = options.get("genes_in_rows", False)
    training = read_training(X, y, genes_in_rows)
    test = read_test(X_test, y_test, training, genes_in_rows)
    labels = training.classes if test is None else unique_labels(training.classes, test[1])
    contest = Contest(list(models.values()), labels, num_folds)
    # With a test set, the folds of all the runs are drawn first.
    folds_held = 0 if test is None else min(num_folds or MOST_FOLDS, int(training.counts.max()))
    require_runs(num_runs, len(models) * len(labels) ** 2, folds_held * (len(training.x) + 40))
    rngs = np.random.default_rng(seed).spawn(num_runs)
    if test is None:
        with tqdm(rngs, "Runs", disable=not progress_bar) as bar:
            outcomes = [contest.nested(training, groups, rng) for rng in bar]
    else:
        runs = [contest.splits(training, groups, rng) for rng in rngs]
        outcomes = contest.on_test_set(training, runs, *test, progress_bar)
    joined = Outcome(*(np.concatenate(field, 1) for field in zip(*outcomes, strict=True)))
    # xarray's `sel` would take a dimension called "method" for its own argument.
    dims = ("classifier", "run", "true", "predicted")
    runs_data = xr.Dataset(
        {name: (dims[: values.ndim], values) for name, values in joined._asdict().items()},
        {"classifier": list(models), "true": contest.labels, "predicted": contest.labels},
        {
            "tested_on": "nested cross-validation" if X_test is None else "test set",
            "seed": str(seed),
            "settings": json.dumps({"num_folds": num_folds, **options}, default=str),
        },
    )
    return Comparison(runs_data)


def _labels(methods: str | Sequence[str]) -> list[str]:
    names = as_list(methods)
    check_names(dict.fromkeys(names or [""]), LABELS | RULES, "method")
    return [label for label, (rule, _) in LABELS.items() if label in names or rule in names]
