"""The one way from a file, a DataFrame, an AnnData or an array to a Table."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from .columns import clean, stored
from .delimited import read_delimited
from .file import File, as_file, is_path
from .memory import check_fits
from .table import Table
from .workbook import read_workbook

UNSUPPORTED = {".xls", ".xlsb", ".ods", ".feather", ".zip", ".h5ad", ".rds", ".sav", ".dta"}
_DENSE_BYTES = 24  # per cell: the dense array, and a reader's result and working copy


def read_table(
    source: Any, origin: str = "the table", *, header: bool = True, row_names: bool = True
) -> Table:
    """`origin` is what messages call a source that has no file name.

    Without `row_names`, a DataFrame's index is a column only if it has a name.
    """
    if is_path(source):
        file = as_file(source)
        suffix, origin = Path(file).suffix.lower(), file.name
        if Path(file).is_dir():
            raise ValueError(f"{file} is a folder, not a table.")
        if suffix in UNSUPPORTED:
            raise ValueError(
                f"{origin}: {suffix} files are not supported. Save the table as CSV, xlsx or "
                "Parquet, or load it yourself and pass the DataFrame or AnnData."
            )
        if suffix not in (".parquet", ".pq"):
            read = read_workbook if suffix in (".xlsx", ".xlsm") else read_delimited
            return read(file, header)
        source = _read_parquet(file)
    if is_anndata(source):
        return _from_anndata(source)
    frame = as_frame(source, origin)
    if not row_names:
        named = [name for name in frame.index.names if name is not None and name not in frame]
        frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    return _from_frame(frame, origin)


def read_sample_sheet(samples: Any, encoding: str | None) -> Table:
    """A second table, which shares the data's encoding but not their sheet or separator."""
    try:
        return read_table(as_file(samples, encoding=encoding), "the sample sheet")
    except ValueError as error:
        if "sheet=" not in str(error) and "separator=" not in str(error):
            raise
        raise ValueError(f"{error} For the sample sheet, that is in bc.data.File.") from None


def _read_parquet(file: File) -> pd.DataFrame:
    from pyarrow import ArrowException, parquet

    with open(file, "rb") as opened:
        try:
            shape = parquet.read_metadata(opened)
        except (ArrowException, OSError) as error:
            raise ValueError(f"{file.name} is damaged, or no Parquet file: {error}") from None
        check_fits(8 * shape.num_rows * shape.num_columns, f"Reading {file.name}")
        try:
            return pd.read_parquet(opened)
        except (ArrowException, OSError) as error:
            raise ValueError(f"{file.name} is damaged: {error}") from None


def is_anndata(source: Any) -> bool:
    return all(hasattr(type(source), name) for name in ("X", "obs", "var_names"))


def is_labelled(source: Any) -> bool:
    """Whether this is a table with named columns, rather than an array."""
    return is_path(source) or isinstance(source, pd.DataFrame) or is_anndata(source)


def as_array(source: Any) -> np.ndarray:
    """A dense array, with NaN where `source` is masked."""
    if is_anndata(source):
        if source.X is None:
            raise ValueError("The AnnData has no X. Put the layer to read there.")
        return as_array(source.X.to_memory() if hasattr(source.X, "to_memory") else source.X)
    if sparse.issparse(source):
        _check_can_be_dense(source.shape)
        return source.toarray()
    if isinstance(source, np.ma.MaskedArray):
        return np.ma.filled(source.astype(float), np.nan)
    try:
        return np.asarray(source)
    except ValueError:
        raise ValueError("The array is ragged. Pad its rows to one length with NaN.") from None


def _check_can_be_dense(shape: tuple[int, ...]) -> None:
    size = " x ".join(f"{length:,}" for length in shape)
    check_fits(_DENSE_BYTES * np.prod(shape, dtype=float), f"Making a sparse {size} table dense")


def as_frame(source: Any, origin: str) -> pd.DataFrame:
    if isinstance(source, xr.DataArray) and source.ndim == 2:
        source = source.to_pandas()
    if isinstance(source, pd.DataFrame):
        if any(isinstance(dtype, pd.SparseDtype) for dtype in source.dtypes):
            _check_can_be_dense(source.shape)
        return source
    array = as_array(source)
    if array.ndim != 2 or array.dtype.kind in "cmM":
        raise ValueError(
            f"{origin} must be a path, a DataFrame or a 2-D array of real numbers or text, with a "
            f"row per item; got {type(source).__name__} of {array.dtype} and shape {array.shape}."
        )
    return pd.DataFrame(array, copy=False)


def _from_anndata(source: Any) -> Table:
    """The names of the observations, then their annotations, then the variables."""
    table = _from_frame(pd.DataFrame(as_array(source), copy=False), "the AnnData")
    variables = list(map(clean, source.var_names))
    labels = source.obs.rename(columns=lambda name: f"obs_{name}" if name in variables else name)
    names = source.obs.index.name
    names = "obs_names" if names is None or names in labels or names in variables else names
    described = _from_frame(labels.rename_axis(names), table.origin)
    return replace(
        table,
        headers=described.headers + variables,
        columns=described.columns + table.columns,
        has_headers=True,
        num_labels=len(described.columns),
    )


def _from_frame(frame: pd.DataFrame, origin: str) -> Table:
    headers = [_header(label, frame.columns.names) for label in frame.columns]
    columns = [stored(column) for _, column in frame.items()]
    num_labels = 0 if _only_counts(frame.index) else frame.index.nlevels
    for level in reversed(range(num_labels)):
        name = frame.index.names[level]
        # set_index(drop=False) leaves a column of the same name.
        headers.insert(0, "" if name is None or str(name) in headers else clean(name))
        columns.insert(0, stored(pd.Series(frame.index.get_level_values(level))))
    has_headers = not _only_counts(frame.columns)
    return Table(origin, headers, columns, has_headers=has_headers, num_labels=num_labels)


def _only_counts(index: pd.Index) -> bool:
    """Whether these are the labels that pandas makes up when given none."""
    return (
        isinstance(index, pd.RangeIndex)
        and index.name is None
        and index.start == index.step - 1 == 0
    )


def _header(label: Any, levels: list[Any]) -> str:
    if isinstance(label, tuple) and len(label) == len(levels):
        # A pivoted table: the levels' names say which number is the time.
        named = all(part != "" for part in label)
        parts = zip(levels, label, strict=True)
        label = " ".join(f"{name}_{part}" if name and named else str(part) for name, part in parts)
    return clean(label)
