"""A clustering as tables, with a row per item or per cluster."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesclust_jax.arguments import check_names

DERIVED = "derived"  # marks what `observed_data` holds only for predictive checks
POOLED = "pooled_data"  # the group with items of all processes, if each had its own


def as_group(data: xr.DataArray | xr.Dataset) -> xr.Dataset:
    """A copy of the data as the group `observed_data`."""
    return (data if isinstance(data, xr.Dataset) else data.to_dataset(name="value")).copy(deep=True)


def observed(idata: xr.DataTree, name: str = "observed_data") -> Any:
    """The data that `as_group` stored. A Dataset is known by having attributes of its own."""
    group = idata[name].to_dataset()
    group = group.drop_vars([own for own in group if DERIVED in group[own].attrs])
    return group if "layout" in group.attrs else group["value"]


def scaled_to(idata: xr.DataTree) -> Any:
    """The data for which the model's priors and constants were resolved."""
    return observed(idata, POOLED) if POOLED in idata else observed(idata)


def annotations(data: xr.DataArray | xr.Dataset) -> pd.DataFrame:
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
    sizes = np.bincount(labels, minlength=membership.shape[1])
    own = np.bincount(labels, own_probability(labels, membership), len(sizes))
    columns = {
        "size": sizes,
        "expected_size": membership.sum(),
        "certainty": own / np.where(sizes, sizes, np.nan),
    }
    for name, values in parameters.items():
        if values.dims == ("statistic", "cluster"):
            for statistic, row in values.to_pandas().iterrows():
                columns[f"{name}_{statistic}"] = row
    return pd.DataFrame(columns, membership.columns)


def per_item(column: Any, kept: pd.DataFrame) -> pd.Series:
    """From a name in `kept`, a Series by item, or a value per item."""
    if isinstance(column, str):
        if kept.columns.empty:
            raise ValueError("No columns were kept with the data. Give a label for each item.")
        check_names({column: None}, dict(kept), "column kept with the data")
        return kept[column]
    if isinstance(column, pd.Series) and not isinstance(column.index, pd.RangeIndex):
        column = column.rename(index=str)
        if not kept.index.isin(column.index).any():
            raise ValueError(f"The Series must be indexed by items, such as {kept.index[0]!r}.")
        return column.reindex(kept.index)
    if np.shape(column) == kept.index.shape:
        return pd.Series(np.asarray(column), kept.index, name=getattr(column, "name", None))
    raise ValueError(f"Give a column's name, or a label for each of {len(kept):,} items.")


def crosstab(labels: pd.Series, column: Any, kept: pd.DataFrame) -> pd.DataFrame:
    """Counts by cluster and `column`, which is as for `per_item`."""
    return pd.crosstab(labels, per_item(column, kept), dropna=False)


def shares(counts: xr.DataArray) -> pd.Series:
    """How often each value was drawn."""
    draws = pd.Series(counts.to_numpy().ravel(), name=counts.name)
    return draws.value_counts(normalize=True).sort_index().rename("probability")


def replicas(sample_stats: xr.Dataset) -> pd.DataFrame:
    """Per chain and replica, the means of what replica exchange reported."""
    means = sample_stats.mean("draw")
    columns = {
        "heat": means["heat"],
        "swap_rate": means["swap_rate"].pad(pair=(0, 1)).rename(pair="replica"),
        **{str(n).removeprefix("replica_"): v for n, v in means.items() if "replica_" in str(n)},
        "round_trips": sample_stats["round_trips"].isel(draw=-1, drop=True),
    }
    return xr.Dataset(columns).to_dataframe(["chain", "replica"])
