"""For every reader, a small clean table and the call that reads it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayesclust_jax import data

NAN = np.nan
NAMES = ["007", "1e5", "NA", "SEPT2", "Zoë", "Åsa's 5'UTR"]
NUMBERS = np.array(
    [[0.5, -1.25, 2], [4.5, 7, 1200.5], [3, 0.25, 6.5], [1, 2.5, 8], [9, 4, 0.75], [2, 5.5, 3]]
)
GAPPY = np.where(NUMBERS == 7, NAN, NUMBERS)
ANSWERS = np.array([[1, 0, 1], [0, NAN, 1], [1, 1, 0], [0, 0, 0], [1, 0, 0], [0, 1, 1]])
COUNTS = np.array([[5, 0, 12], [3, NAN, 1200], [5, 2, 7], [0, 34567, 1], [8, 2, 2], [1, 1, 9]])
DAYS = np.array([0.0, 3.0, 14.0])
STATES = np.array([["café", "home", "home"], ["home", None, "café"]] * 3, object)


class Reader(NamedTuple):
    table: pd.DataFrame  # the names come first
    read: Callable  # takes a source and the options for a file
    cells: Callable  # the numbers of a result, with a row per name
    expected: np.ndarray


def wide(values, headers, names="gene"):
    return pd.DataFrame(values, columns=headers).assign(**{names: NAMES})[[names, *headers]]


def long(values):
    columns = {"gene": np.repeat(NAMES, 3), "visit time": np.tile(DAYS, 6), "level": values.ravel()}
    return pd.DataFrame(columns)


def by_name(result):
    return result.sel(item=NAMES).to_numpy().reshape(len(NAMES), -1)


def rows_of(variable):
    def cells(result):
        ends = result[["first_row", "num_rows"]].sel(item=NAMES).to_dataarray().values.T
        return np.concatenate([result[variable].values[a : a + n].ravel() for a, n in ends])

    return cells


def call(reader, **arguments):
    return lambda source, **options: reader(source, **arguments, **options)


def with_sheet(source, **options):
    samples = data.File(source, **options)
    return data.timecourse(wide(GAPPY, ["Zoë", "007", "NA"]), samples=samples, time="visit time")


def expression(source, **options):
    found = data.expression(source, **options)
    return xr.DataArray(found.X, dims=("item", "gene")).assign_coords(y=("item", found.y))


def turned(source, **options):
    return xr.DataArray(
        data.expression(source, genes_in_rows=True, **options).X.T, dims=("item", "s")
    )


ROLES = {"id": "gene", "time": "visit time", "value": "level"}
FEATURES = ["fever", "sore throat", "rash"]
LEVELS = np.array([["low", "high", "low"], ["high", None, "high"]] * 3, object)
READERS = {
    "wide": Reader(
        wide(GAPPY, ["T1", "T2", "T3"]), call(data.timecourse, times=DAYS), by_name, GAPPY
    ),
    "long": Reader(long(GAPPY), call(data.timecourse, **ROLES), by_name, GAPPY),
    "sheet": Reader(
        pd.DataFrame({"sample": ["007", "NA", "Zoë"], "visit time": DAYS, "replicate": 1}),
        with_sheet,
        by_name,
        GAPPY[:, [1, 2, 0]],
    ),
    "binary": Reader(wide(ANSWERS, FEATURES, "patient"), data.binary, by_name, ANSWERS),
    "categorical": Reader(
        wide(LEVELS, FEATURES, "patient"),
        call(data.categorical, levels=["low", "high"]),
        by_name,
        np.array([[0, 1, 0], [1, NAN, 1]] * 3),
    ),
    "counts": Reader(
        wide(COUNTS, FEATURES, "sample"), data.counts, lambda found: by_name(found["count"]), COUNTS
    ),
    "variables": Reader(
        wide(GAPPY, FEATURES, "subject"),
        data.variables,
        lambda found: by_name(found[list(found)[:3]].to_dataarray().T),
        GAPPY,
    ),
    "sequences": Reader(
        long(STATES),
        call(data.sequences, id="gene", order="visit time", state="level"),
        rows_of("code"),
        np.array([0, 1, 1, 1, -1, 0] * 3),
    ),
    "steps": Reader(
        wide(STATES, ["t1", "t2", "t3"], "user"),
        data.sequences,
        rows_of("code"),
        np.array([0, 1, 1, 1, -1, 0] * 3),
    ),
    "curves": Reader(
        long(GAPPY), call(data.curves, **ROLES), rows_of("value"), GAPPY[GAPPY == GAPPY]
    ),
    "vectors": Reader(
        wide(GAPPY, FEATURES, "subject"), data.vectors, rows_of("value"), GAPPY.ravel()
    ),
    "expression": Reader(
        wide(NUMBERS, ["SEPT2", "g2", "g3"], "sample").assign(**{"class": list("xyxyxy")}),
        expression,
        by_name,
        NUMBERS,
    ),
    "genes in rows": Reader(wide(NUMBERS, ["s1", "s2", "s3"]), turned, by_name, NUMBERS),
    "series": Reader(wide(NUMBERS, ["V1", "PCC", "M1"], "scan"), data.series, np.asarray, NUMBERS),
}
