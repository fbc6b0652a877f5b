"""Columns about the items that drive the weights, as a matrix that begins with a column of ones."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesclust_jax.arguments import check_names
from bayesclust_jax.data.cells import NumberFormat
from bayesclust_jax.data.table import listing

MAX_LEVELS = 50
COLLINEAR = 1e-7  # share of a column's spread that the earlier ones must leave unexplained

type Levels = dict[str, list[str] | None]
"""By covariate: its levels, of which the first is the reference; None for a number."""


class Whitened(NamedTuple):
    """`matrix` is the design times `mixing`: ones, then orthonormal columns of mean 0."""

    matrix: np.ndarray
    mixing: np.ndarray


def table_of(given: Any, kept: pd.DataFrame) -> pd.DataFrame:
    """A row per item, from names of `kept` columns, a table indexed by item, or an array."""
    if given is None:
        return kept[[]]
    if isinstance(given, str):
        given = [given]
    if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
        if given and kept.columns.empty:
            raise ValueError(
                f"The covariate {given[0]!r} is not a column that was kept with the data. Keep it "
                "with exclude=, or give a DataFrame indexed by item."
            )
        check_names(dict.fromkeys(given), dict(kept), "column kept with the data")
        return kept[list(dict.fromkeys(given))]
    table = pd.DataFrame(given).rename(columns=str).infer_objects()
    if table.columns.has_duplicates:
        raise ValueError(f"The covariates repeat a name: {listing(table.columns)}.")
    named = table.rename(index=str)
    if by_position(table.index, kept.index):
        return table.set_axis(kept.index)
    if named.index.has_duplicates:
        raise ValueError(
            f"The covariates have several rows for {named.index[named.index.duplicated()][0]!r}."
        )
    if len(absent := kept.index.difference(named.index, sort=False)):
        raise ValueError(
            f"The covariates have no row for item {absent[0]!r}. Index them by item, or give an "
            f"array with a row for each of the {len(kept):,} items, in order."
        )
    return named.reindex(kept.index)


def by_position(index: pd.Index, items: pd.Index) -> bool:
    """Whether the rows are only counted. Counts that are also the items' names are names."""
    counted = index.name is None and index.equals(pd.RangeIndex(len(items)))
    return counted and not items.isin(index.astype(str)).all()


def levels_of(table: pd.DataFrame) -> Levels:
    """Text and categories have levels; numbers and booleans do not."""
    levels: Levels = {}
    for name, column in table.items():
        _check_complete(column)
        if pd.api.types.is_numeric_dtype(column):
            levels[str(name)] = None
            continue
        found = list(dict.fromkeys(map(str, pd.factorize(column, sort=True)[1])))
        if len(found) > MAX_LEVELS:
            raise ValueError(
                f"The covariate {name!r} has {len(found):,} levels ({listing(found)}), and at most "
                f"{MAX_LEVELS} are allowed. Group them, or correct the cells that are not numbers."
            )
        levels[str(name)] = found
    return levels


def as_text(column: pd.Series) -> pd.Series:
    """Cell by cell, as the levels are: `astype` would shorten dates by what the others hold."""
    return column.astype(object).map(str)


def _check_complete(column: pd.Series) -> None:
    if pd.api.types.is_numeric_dtype(column):
        absent = ~np.isfinite(column.to_numpy(float, na_value=np.nan))
    else:
        # "None" is as likely to be a level as a gap.
        gaps = [code for code in NumberFormat().missing_text if code.lower() != "none"]
        absent = (column.isna() | column.isin(gaps)).to_numpy()
    if absent.any():
        raise ValueError(
            f"Item {column.index[absent.argmax()]!r} has no value of the covariate "
            f"{column.name!r}. Fill it in, or leave out the item or the covariate."
        )


def design(table: pd.DataFrame, levels: Levels) -> pd.DataFrame:
    """An intercept, the numbers, and an indicator of every level but the first."""
    if absent := [name for name in levels if name not in table]:
        raise ValueError(f"The weights depend on the covariate {absent[0]!r}, which is not given.")
    names, columns = ["intercept"], [np.ones(len(table))]
    for name, known in levels.items():
        _check_complete(column := table[name])
        values = pd.to_numeric(column, "coerce") if known is None else as_text(column)
        if (wrong := values.isna() if known is None else ~values.isin(known)).any():
            expected = "a number" if known is None else f"one of {listing(known)}"
            raise ValueError(
                f"Item {wrong.idxmax()!r} has {str(column[wrong].iloc[0])!r} for the covariate "
                f"{name!r}, which must be {expected}."
            )
        names += [name] if known is None else [f"{name}: {level}" for level in known[1:]]
        columns += [values] if known is None else [values == level for level in known[1:]]
    return pd.DataFrame(np.column_stack(columns).astype(float), table.index, names)


def whitened(table: pd.DataFrame, levels: Levels) -> Whitened:
    """In these terms one step size suits every coefficient, and units do not matter."""
    if not levels:
        return Whitened(np.ones((len(table), 1), np.int8), np.eye(1))
    if constant := [name for name in levels if table[name].nunique() < 2]:
        raise ValueError(f"The covariate {constant[0]!r} is the same for all items. Leave it out.")
    raw = design(table, levels)
    mean, spread = raw.to_numpy()[:, 1:].mean(0), raw.to_numpy()[:, 1:].std(0)
    standard = (raw.to_numpy()[:, 1:] - mean) / spread
    triangle = np.linalg.qr(standard, mode="r") / np.sqrt(len(raw))
    if (redundant := np.abs(np.diag(triangle)) < COLLINEAR).any():
        raise ValueError(
            f"The covariate {raw.columns[1 + redundant.argmax()]!r} follows from the ones before "
            "it. Leave it out."
        )
    mixing, inverse = np.eye(raw.shape[1]), np.linalg.inv(triangle)
    mixing[0, 1:], mixing[1:, 1:] = -(mean / spread) @ inverse, inverse / spread[:, None]
    return Whitened(np.column_stack([raw.iloc[:, 0], standard @ inverse]), mixing)
