"""An estimator's arguments, checked and resolved against the classes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesclust_jax.arguments import as_number, check_count, check_names
from bayesclust_jax.data.table import listing
from bayesclust_jax.nsc.inputs import Training
from bayesclust_jax.nsc.labels import LABELS, RULES, VARIANCES
from bayesclust_jax.nsc.memory import require_centroids, require_scores

# The range to which each sign contrast clips the scores.
SIGNS = {"both": (-np.inf, np.inf), "positive": (0, np.inf), "negative": (-np.inf, 0)}


class Settings(NamedTuple):
    rule: str
    variance: str
    offset_percent: float
    sign: str
    priors: np.ndarray
    num_thresholds: int
    drop_empty: bool
    max_refinements: int


def resolve(model: Any, training: Training) -> Settings:
    check_names({str(model.sign): None}, SIGNS, "sign")
    percent = as_number("offset_percent", model.offset_percent, "a number from 0 to 100")
    if not 0 <= percent <= 100:
        raise ValueError(f"offset_percent must be a number from 0 to 100, not {percent:g}.")
    num_thresholds = check_count("num_thresholds", model.num_thresholds, least=2)
    require_centroids(training)
    require_scores(len(training.x), num_thresholds, len(training.classes))
    return Settings(
        *LABELS[label_of(model)],
        float(percent),
        model.sign,
        _priors(model.priors, training),
        num_thresholds,
        bool(model.drop_empty),
        check_count("max_refinements", model.max_refinements, least=0),
    )


def label_of(model: Any) -> str:
    """The papers' label for the model. `method` replaces the default rule and variance."""
    if str(model.rule) in LABELS:
        raise ValueError(f"{model.rule!r} is not a rule. Pass it as method={model.rule!r}.")
    check_names({str(model.rule): None}, RULES, "rule")
    check_names({str(model.variance): None}, VARIANCES, "variance")
    if model.method is None:
        return next(name for name in LABELS if LABELS[name] == (model.rule, model.variance))
    check_names({str(model.method): None}, LABELS, "method")
    rule, variance = LABELS[model.method]
    if model.rule not in ("hard", rule) or model.variance not in ("hetero", variance):
        raise ValueError(
            f"The method {model.method!r} means the rule {rule!r} and the variance {variance!r}. "
            "Give either the method, or the rule and the variance."
        )
    return model.method


def _priors(given: Any, training: Training) -> np.ndarray:
    counts = training.counts
    if given is None:
        return counts / counts.sum()
    if isinstance(given, str) and given == "uniform":
        return np.full(len(counts), 1 / len(counts))
    classes = training.classes.tolist()
    values = given
    if isinstance(given, Mapping | pd.Series):
        by_label = dict(given.items())
        if set(by_label) != set(classes):
            raise ValueError(
                f"priors names {listing(by_label)}, but the classes are {listing(classes)}."
            )
        values = [by_label[label] for label in classes]
    priors = np.asarray(values)
    is_numbers = priors.dtype.kind in "fiu" and priors.shape == counts.shape
    if not (is_numbers and (priors > 0).all() and abs(priors.sum() - 1) < 1e-6):
        raise ValueError(
            f"priors must be 'uniform', or a positive number for each of {listing(classes)} "
            f"with a sum of 1, not {given!r}."
        )
    return priors.astype(float)
