"""A clustering as tables, with a row per item or per cluster."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesclust_jax.arguments import check_names


def annotations(data: xr.DataArray) -> pd.DataFrame:
    """The columns that were kept with the data."""
    columns = {
        name: coord.to_numpy()
        for name, coord in data.coords.items()
        if coord.dims == ("item",) and name != "item"
    }
    return pd.DataFrame(columns, data.indexes["item"])


def own_probability(labels: pd.Series, membership: pd.DataFrame) -> np.ndarray:
    """Each item's probability of the cluster that it is labelled with."""
    return membership.to_numpy()[np.arange(len(labels)), labels.to_numpy()]


def assignments(labels: pd.Series, membership: pd.DataFrame, kept: pd.DataFrame) -> pd.DataFrame:
    """Per item: its label, its two most probable clusters, and the columns in `kept`."""
    probabilities, table = membership.to_numpy(), labels.to_frame()
    ranked = np.argsort(-probabilities, axis=1, kind="stable")
    for place, name in enumerate(("first", "second")):
        exists = place < ranked.shape[1]
        table[name] = pd.array(ranked[:, place] if exists else [None] * len(table), "Int64")
        table[f"{name}_probability"] = (
            probabilities[np.arange(len(table)), ranked[:, place]] if exists else 0.0
        )
    for name, column in kept.items():
        while name in table:
            name += "_"
        table[name] = column
    return table


def clusters(labels: pd.Series, membership: pd.DataFrame, parameters: xr.Dataset) -> pd.DataFrame:
    """Per cluster: its size, its members' mean probability, and its scalar parameters."""
    sizes = np.bincount(labels)
    columns = {
        "size": sizes,
        "expected_size": membership.sum(),
        "certainty": np.bincount(labels, own_probability(labels, membership)) / sizes,
    }
    for name, values in parameters.items():
        if values.dims == ("statistic", "cluster"):
            for statistic, row in values.to_pandas().iterrows():
                columns[f"{name}_{statistic}"] = row
    return pd.DataFrame(columns, membership.columns)


def crosstab(labels: pd.Series, column: Any, kept: pd.DataFrame) -> pd.DataFrame:
    """Counts by cluster and `column`: a name in `kept`, a Series by item, or a value per item."""
    if isinstance(column, str):
        if kept.columns.empty:
            raise ValueError("No columns were kept with the data. Give a label for each item.")
        check_names({column: None}, dict(kept), "column kept with the data")
        column = kept[column]
    elif isinstance(column, pd.Series) and not isinstance(column.index, pd.RangeIndex):
        column = column.rename(index=str)
        if not labels.index.isin(column.index).any():
            raise ValueError(f"The Series must be indexed by items, such as {labels.index[0]!r}.")
        column = column.reindex(labels.index)
    elif np.shape(column) == labels.shape:
        column = pd.Series(np.asarray(column), labels.index, name=getattr(column, "name", None))
    else:
        raise ValueError(f"Give a column's name, or a label for each of {len(labels):,} items.")
    return pd.crosstab(labels, column, dropna=False)
