"""Which samples are held out together."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, StratifiedGroupKFold

from bayesclust_jax.arguments import check_count
from bayesclust_jax.data.table import listing
from bayesclust_jax.nsc.centroids import LEAST_PER_CLASS
from bayesclust_jax.nsc.inputs import Training, check_order, read_labels
from bayesclust_jax.nsc.memory import require_folds

type Split = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows

MOST_FOLDS = 10


def balanced_folds(y: Any, num_folds: int | None = None, seed: Any = 0) -> np.ndarray:
    """Each sample's fold. A class's count differs by at most 1 between folds, as does the total.

    By default there are as many folds as the smallest class has samples, from 2 to 10. There are
    never more than the largest class has.
    """
    _, codes = np.unique(read_labels(y, pd.RangeIndex(len(y))), return_inverse=True)
    return _deal(codes, _num_folds(num_folds, np.bincount(codes)), np.random.default_rng(seed))


def make_splits(training: Training, cv: Any, groups: Any, seed: Any, variance: str) -> list[Split]:
    """The splits that `cv` stands for, once they are known to leave enough to train on."""
    check_order("cv", cv, training.samples)
    if groups is not None:
        check_order("groups", groups, training.samples)
        groups = np.asarray(groups)
        if groups.shape != training.codes.shape or pd.isna(groups).any():
            raise ValueError(f"groups must name a group for each of {len(training.x)} samples.")
    if are_given(cv):
        splits = _given(training, cv)
    elif hasattr(cv, "split"):
        arguments = training.x, training.classes[training.codes], groups
        if hasattr(cv, "get_n_splits"):
            require_folds(training, cv.get_n_splits(*arguments))
        splits = list(cv.split(*arguments))
    else:
        splits = _from_folds(training, _drawn(training, cv, groups, np.random.default_rng(seed)))
    splits = [split for split in splits if len(split[1])]
    _check_splits(training, splits, variance)
    return splits


def are_given(cv: Any) -> bool:
    """Whether `cv` lists the folds of particular samples, rather than saying how to make some."""
    return isinstance(cv, PredefinedSplit) or pd.api.types.is_list_like(cv)


def _num_folds(asked: Any, counts: np.ndarray) -> int:
    if asked is None:
        return max(2, min(MOST_FOLDS, counts.min()))
    return max(2, min(check_count("The number of folds", asked, least=2), counts.max()))


def _deal(codes: np.ndarray, num_folds: int, rng: np.random.Generator) -> np.ndarray:
    order = np.lexsort((rng.random(len(codes)), rng.permutation(codes.max() + 1)[codes]))
    folds = np.empty(len(codes), int)
    folds[order] = np.arange(len(codes)) % num_folds
    return folds


def _drawn(training: Training, cv: Any, groups: Any, rng: np.random.Generator) -> np.ndarray:
    codes = training.codes
    if groups is None:
        return _deal(codes, _num_folds(cv, training.counts), rng)
    groups = pd.factorize(groups)[0]
    groups_per_class = np.bincount(np.unique([codes, groups], axis=1)[0])
    if groups_per_class.min() < 2:
        raise ValueError(
            f"All of {training.class_name(groups_per_class.argmin())} is in one group, so it "
            "cannot be both held out and trained on."
        )
    num_folds, seed = _num_folds(cv, groups_per_class), int(rng.integers(2**31))
    splitter = StratifiedGroupKFold(num_folds, shuffle=True, random_state=seed)
    folds = np.empty(len(codes), int)
    for fold, (_, held) in enumerate(splitter.split(codes, codes, groups)):
        folds[held] = fold
    return folds


def _from_folds(training: Training, folds: np.ndarray) -> list[Split]:
    require_folds(training, int(folds.max()) + 1)
    return list(PredefinedSplit(folds).split())


def _given(training: Training, cv: Any) -> list[Split]:
    size = len(training.x)
    entries = list(cv.test_fold if isinstance(cv, PredefinedSplit) else cv)
    if any(map(pd.api.types.is_list_like, entries)):
        splits = [_pair(entry, size) for entry in entries]
    elif len(entries) == size:
        folds = pd.Series(entries)
        splits = _from_folds(training, pd.factorize(folds.mask(folds == -1), sort=True)[0])
    else:
        raise ValueError(f"cv gives the folds of {len(entries)} samples, but there are {size}.")
    unseen = np.ones(size, bool)
    for _, held in splits:
        unseen[held] = False
    if unseen.any():
        names = listing(training.samples[unseen].tolist())
        raise ValueError(f"cv puts these samples in no fold: {names}.")
    return splits


def _pair(entry: Any, size: int) -> Split:
    pair = [np.asarray(rows) for rows in entry]
    if len(pair) != 2 or not all(
        rows.ndim == 1 and rows.dtype.kind in "iu" and ((rows >= 0) & (rows < size)).all()
        for rows in pair
    ):
        raise ValueError(
            "cv must give each sample's fold, or pairs of training and held-out row numbers "
            f"from 0 to {size - 1}."
        )
    return pair[0], pair[1]


def _check_splits(training: Training, splits: list[Split], variance: str) -> None:
    if not splits:
        raise ValueError("cv holds out no samples.")
    least = LEAST_PER_CLASS[variance]
    for fold, (train, held) in enumerate(splits):
        if not set(held.tolist()).isdisjoint(train.tolist()):
            raise ValueError(f"Fold {fold} of cv trains on samples that it holds out.")
        counts = np.bincount(training.codes[train], minlength=len(training.classes))
        if counts.min() < least or counts.max() < 2:
            code = counts.argmin()
            raise ValueError(
                f"There are too few samples of {training.class_name(code)} to cross-validate: "
                f"fold {fold} trains on {counts[code]} of its {training.counts[code]}, and the "
                f"variance {variance!r} needs {least if counts[code] < least else 2}. Use other "
                "folds, fix the threshold, or leave the class out."
            )
