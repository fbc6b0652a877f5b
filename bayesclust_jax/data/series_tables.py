"""One run of series from a file or a table, and a sheet that lists subjects' runs."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .cells import NumberFormat, is_number, is_whole
from .file import is_path
from .ids import is_remarks
from .sources import as_frame, is_anndata, read_table
from .table import Table, first_repeat

_NAMES_OBSERVATIONS = re.compile(
    r"(time|timepoint|t|tr|second|volume|frame|scan|observation|sample|subject|participant|index|id)"
    r"s?([ _.]?(id|index|number|point|s|sec|ms|\(\w+\)))?|unnamed: 0",
    re.IGNORECASE,
)
ADVICE = "Correct it, or name the column in exclude= if it is not a region."
NO_HEADER = "If the file holds numbers alone, with no names of regions, pass header=False."


def read_run(
    source: Any,
    origin: str,
    id: str | None,
    exclude: list[Any],
    numbers: NumberFormat,
    header: bool,
) -> tuple[np.ndarray, list[str], str, str]:
    """The values, the regions, what messages call the source, and a remark on the layout."""
    if is_path(source) and Path(source).suffix.lower() == ".npy":
        source, origin = _load_array(Path(source)), Path(source).name
    elif isinstance(source, xr.DataArray) and source.ndim == 2:
        source = source.transpose(..., "region" if "region" in source.dims else source.dims[1])
    if is_path(source) and header:
        table = _headed_table(source)
    elif is_path(source) or is_anndata(source):
        table = read_table(source, header=header)
    else:
        frame = as_frame(source, origin)
        regions = [str(name).strip() for name in frame.columns]
        plain = not (
            id or exclude or first_repeat(regions) or isinstance(frame.columns, pd.MultiIndex)
        )
        if plain and all(dtype.kind in "biuf" for dtype in set(frame.dtypes)):
            # Thousands of numeric columns need not go through a Table one by one.
            values = frame.to_numpy(float, copy=True, na_value=np.nan)
            if not any(map(_NAMES_OBSERVATIONS.fullmatch, regions)):
                return numbers.mask(values), regions, origin, ""
        table = read_table(frame.reset_index(drop=id is None or id in regions), origin)

    dropped = {*table.find_all(exclude, "exclude="), *range(table.num_labels)}
    if id is not None:
        dropped.add(table.find(id, "id="))
    elif header:
        dropped |= _observation_columns(table, numbers)
    columns = table.others(*dropped)
    values = numbers.read(table, columns, advice=ADVICE)
    if table.is_from_file and np.isnan(values).any():
        row, at = np.argwhere(np.isnan(values))[0]
        raise ValueError(f"{table.place(row, columns[at])} is missing (NaN). {ADVICE}")
    left_out = ", ".join(repr(table.name(at)) for at in sorted(dropped))
    remark = f"; not regions: {left_out}" if dropped else ""
    return values, [table.name(at) for at in columns], table.origin, remark


def _load_array(path: Path) -> np.ndarray:
    try:
        return np.load(path, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path.name} is not a plain table of numbers: {error}") from None


def _headed_table(path: Any) -> Table:
    """Refuses a first row of data, which would otherwise be lost as the regions' names."""
    try:
        table = read_table(path)
    except ValueError as error:
        if "duplicate header" in str(error):
            raise ValueError(f"{error} {NO_HEADER}") from None
        raise
    headers = [header for header in table.headers if header]
    if table.is_from_file and all(map(is_number, headers)):
        # An atlas's numbers are names if the data are not whole, or if they simply count.
        whole = is_whole(headers)
        counting = whole and (np.diff(np.array(headers, float)) == 1).all()
        if not whole or (is_whole([cell.lstrip("-") for cell in table.text(-1)]) and not counting):
            raise ValueError(f"The first row of {table.origin} looks like data. {NO_HEADER}")
    return table


def _observation_columns(table: Table, numbers: NumberFormat) -> set[int]:
    """Columns of text, and those that count the rows, such as `time` or an unnamed index."""
    named = [at for at, name in enumerate(table.headers) if _NAMES_OBSERVATIONS.fullmatch(name)]
    found = {at for at in table.others() if numbers.holds_words(table, at) or is_remarks(table, at)}
    for column in {0, *named}:
        has_words = column in named and len(table.headers[column]) > 1
        has_words = has_words and numbers.text_share(table, column) > 0
        all_differ = len(set(table.text(column))) == table.num_rows
        if all_differ and (has_words or not table.headers[column]):
            found.add(column)
        elif not numbers.text_share(table, column):
            # A name is not enough: a region may be called T.
            cells = numbers.filled(table, column)
            steps = np.diff(pd.to_numeric([cell.replace(",", ".") for cell in cells], "coerce"))
            rising = np.sum(steps >= 0) >= 0.9 * len(steps) or (column == 0 and is_whole(cells))
            even = len(steps) > 4 and steps[0] > 0 and np.allclose(steps, steps[0], atol=0)
            if (column in named and rising) or (even and table.is_from_file):
                found.add(column)
    if 0 in found:
        table.check_not_totals(0)
    return found


def read_subjects(path: os.PathLike[str]) -> tuple[dict[str, list[Path]], dict[str, str] | None]:
    """A sheet with a row per run: `subject`, `file` (relative to the sheet) and maybe `stratum`."""
    sheet = read_table(path)
    names, files = (sheet.labels(sheet.find(name, "--subjects")) for name in ("subject", "file"))
    if repeat := first_repeat(files):
        raise ValueError(
            f"{sheet.origin}, {sheet.row_name(repeat[1])} repeats {files[repeat[0]]!r}."
        )
    runs: dict[str, list[Path]] = {}
    for name, file in zip(names, files, strict=True):
        runs.setdefault(name, []).append(Path(path).parent / Path(file).expanduser())
    header = next(filter(sheet.matches, ["stratum", "strata"]), None)
    if header is None:
        return runs, None
    column = sheet.find(header, "--subjects")
    strata: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for row, (name, stratum) in enumerate(zip(names, sheet.labels(column), strict=True)):
        stratum = spellings.setdefault(stratum.casefold(), stratum)
        if strata.setdefault(name, stratum) != stratum:
            raise ValueError(f"{sheet.place(row, column)}: subject {name!r} is in two strata.")
    return runs, strata
