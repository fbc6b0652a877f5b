"""The caller's samples and labels as checked arrays, with their names set aside."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from bayesclust_jax.data.sources import as_array
from bayesclust_jax.data.table import listing
from bayesclust_jax.nsc.values import as_numbers, require_dense


class Training(NamedTuple):
    x: np.ndarray  # (sample, gene), in the caller's own dtype and memory
    codes: np.ndarray  # each sample's position in `classes`
    classes: np.ndarray
    samples: pd.Index
    genes: pd.Index | None

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.classes))

    def class_name(self, code: Any) -> str:
        return f"class {self.classes.tolist()[code]!r}"

    def subset(self, rows: np.ndarray) -> "Training":
        return self._replace(x=self.x[rows], codes=self.codes[rows], samples=self.samples[rows])


def read_training(X: Any, y: Any, genes_in_rows: bool) -> Training:
    X = _samples_in_rows(X, genes_in_rows)
    if y is None:
        raise ValueError("The classifier requires y to be passed, but the target y is None.")
    if len(X.shape) == 2 and _labels_the_genes(X, y):
        raise ValueError(
            f"y labels the {X.shape[1]} genes, not the {X.shape[0]} samples. "
            + _other_way(genes_in_rows)
        )
    x, genes = as_numbers(X), _gene_names(X)
    if genes is not None:
        _check_unique(genes)
    samples = sample_names(X, genes_in_rows=False)
    classes, codes = np.unique(read_labels(y, samples), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has one class, {listing(classes.tolist())}; two are needed.")
    return Training(x, codes, classes, samples, genes)


def read_labels(y: Any, samples: pd.Index) -> np.ndarray:
    labels = column_or_1d(y, warn=True)
    if len(labels) != len(samples):
        raise ValueError(f"There are {len(labels)} labels for {len(samples)} samples.")
    # In a list of text, NumPy would spell a missing label "nan".
    absent = pd.isna(np.array(y, dtype=object).ravel() if isinstance(y, list) else labels)
    if absent.any():
        name = samples[absent].tolist()[0]
        raise ValueError(f"The label of sample {name!r} is missing (NaN).")
    check_order("y", y, samples)
    if labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError("The labels mix text and numbers. Make them all text.")
    with warnings.catch_warnings():
        # Few samples per class are usual here, and too few get an error that names the class.
        warnings.filterwarnings("ignore", "The number of unique classes")
        check_classification_targets(labels)
    return labels


def check_order(name: str, values: Any, samples: pd.Index) -> None:
    """Values go with samples by position, so names that say otherwise are a mistake."""
    named = isinstance(values, pd.Series) and not pd.api.types.is_numeric_dtype(samples)
    if named and not values.index.equals(samples) and set(values.index) == set(samples):
        raise ValueError(
            f"{name} names the samples in another order than X. Reorder it with {name}.loc."
        )


def read_test(
    X_test: Any, y_test: Any, training: Training, genes_in_rows: bool
) -> tuple[np.ndarray, np.ndarray] | None:
    """The samples and labels of a test set, if there is one."""
    if (X_test is None) != (y_test is None):
        raise ValueError("Give both X_test and y_test, or neither.")
    if X_test is None:
        return None
    x = read_new(X_test, training.genes, training.x.shape[1], genes_in_rows)
    return x, read_labels(y_test, sample_names(X_test, genes_in_rows))


def read_new(X: Any, genes: pd.Index | None, num_genes: int, genes_in_rows: bool) -> np.ndarray:
    """New samples, with their genes in the training order."""
    X = _samples_in_rows(X, genes_in_rows)
    names = _gene_names(X)
    if genes is not None and names is not None:
        return as_numbers(X if names.equals(genes) else _matched(X, genes, genes_in_rows))
    x = as_numbers(X)
    if x.shape[1] != num_genes:
        raise ValueError(
            f"X has {x.shape[1]} features, but NearestShrunkenCentroids is expecting {num_genes} "
            f"features as input. {_other_way(genes_in_rows) if len(x) == num_genes else ''}".strip()
        )
    if genes is not None:
        warnings.warn("X has no gene names, so its genes are matched by position.", stacklevel=2)
    return x


def sample_names(X: Any, genes_in_rows: bool) -> pd.Index:
    X = _samples_in_rows(X, genes_in_rows)
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(X.shape[0])


def _samples_in_rows(X: Any, genes_in_rows: bool) -> Any:
    if hasattr(X, "to_pandas"):  # xarray, Polars and Arrow keep their names this way
        X = X.to_pandas()
    elif hasattr(X, "to_df"):  # AnnData
        require_dense(X.X)
        X = X.to_df()
    if isinstance(X, np.ma.MaskedArray) or not hasattr(X, "shape"):
        X = as_array(X)
    return X.T if genes_in_rows else X


def _labels_the_genes(X: Any, y: Any) -> bool:
    genes = _gene_names(X)
    if genes is not None and isinstance(y, pd.Series) and y.index.equals(genes):
        return not y.index.equals(X.index)
    return X.shape[0] != np.asarray(y).size == X.shape[1]


def _other_way(genes_in_rows: bool) -> str:
    if genes_in_rows:
        return "The table fits only with samples in rows: leave out genes_in_rows=True."
    return "The table fits only with genes in rows: transpose it, or pass genes_in_rows=True."


def _gene_names(X: Any) -> pd.Index | None:
    if not isinstance(X, pd.DataFrame) or X.columns.equals(pd.RangeIndex(X.shape[1])):
        return None
    return X.columns.to_flat_index()


def _check_unique(genes: pd.Index) -> None:
    if genes.has_duplicates:
        repeated = listing(genes[genes.duplicated()].unique().tolist())
        raise ValueError(f"Genes are matched by name, but these occur twice: {repeated}.")


def _matched(frame: pd.DataFrame, genes: pd.Index, genes_in_rows: bool) -> pd.DataFrame:
    # As text, so that a numeric id read from a file finds its gene.
    wanted, names = genes.map(str), frame.columns.to_flat_index().map(str)
    absent = ~wanted.isin(names)
    if absent.any():
        if wanted.isin(frame.index.map(str)).all():
            raise ValueError(_other_way(genes_in_rows))
        raise ValueError(
            f"The new data lack {absent.sum()} of the {len(genes)} genes seen in training: "
            f"{listing(genes[absent].tolist())}."
        )
    used = np.flatnonzero(names.isin(wanted))
    _check_unique(names[used])
    return frame.iloc[:, used[names[used].get_indexer(wanted)]]
