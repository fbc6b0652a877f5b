"""The reader of answers that each take one of a few levels."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from .feature_sources import as_source
from .features import Column, Features, is_own_output, read_features, row_blocks, words_in
from .file import as_file
from .ids import is_count
from .table import as_list, first_repeat, listing
from .words import ABSENT, NO, YES, in_natural_order, number_in, spelling, word

MAX_LEVELS = 100
MAX_NUMERIC_LEVELS = 20
# Among numbers, these are a spreadsheet's errors or another program's gaps.
_NO_ANSWER = re.compile(r"#.*[!?]|[-+]?inf(inity)?|[._-]+")


def categorical(
    source: Any,
    *,
    id: str | int | None = None,
    exclude: Any = (),
    missing: Any = (),
    levels: Sequence[Any] | Mapping[Any, Sequence[Any]] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sep: str | None = None,
) -> xr.DataArray:
    """Read categorical data into a float32 `(item, feature)` array of codes, NaN where missing.

    A code is a position among the feature's levels, which `levels_of` lists.

    Parameters
    ----------
    source, id, exclude, missing, sheet, encoding, separator, sep
        As for `binary`.
    levels
        The levels in order: one list for all features, or a mapping from some features to theirs.
        Any other value is then an error. By default, the values that occur.

    Examples
    --------
    >>> data = categorical([["Agree", 10], ["disagree", 9], ["agree ", None]])
    >>> levels_of(data)
    [['disagree', 'Agree'], ['9', '10']]
    >>> data.values[:, 0]
    array([1., 0., 1.], dtype=float32)
    """
    source = as_source(as_file(source, sheet, encoding, separator or sep), id)
    if levels is None and is_own_output(source, "levels", exclude, missing) and _are_codes(source):
        return source
    return read_categorical(source, id, exclude, missing, levels)


def levels_of(data: xr.DataArray) -> list[list[str]]:
    """Each feature's level names, in the order of their codes. An empty feature may have none."""
    if "levels" not in data.coords:
        raise ValueError("These data have no levels. Read them with bc.data.categorical.")
    return [json.loads(levels) for levels in np.atleast_1d(data["levels"].values)]


def read_categorical(
    source: Any,
    id: Any,
    exclude: Any,
    missing: Any,
    levels: Any,
    wanted: Sequence[str] | None = None,
) -> xr.DataArray:
    codes = words_in(missing)
    lists = levels.values() if isinstance(levels, Mapping) else [levels]
    answers = set().union(*map(words_in, lists))

    def names_items(words: set[str], num_rows: int) -> bool:
        text = [cell for cell in words - answers if number_in(cell) is None]
        return (num_rows >= 10 or wanted is not None) and len(text) > num_rows * 0.8

    features = read_features(source, id, exclude, names_items, wanted)
    declared = _declared(features, levels, codes)
    found: list[list[str]] = []
    headers_are_cells = []

    def decode(feature: int, column: Column) -> list[float]:
        names = declared.get(feature)
        names = _observed(features, column, codes) if names is None else names
        found.append(names)
        meaning = dict.fromkeys(_absent(names) | codes, np.nan)
        meaning |= {name.casefold(): code for code, name in enumerate(names)}
        headers_are_cells.append(meaning.get(word(features.names[feature]), -1) >= 0)
        values = []
        for at, cell in enumerate(column.cells):
            values.append(meaning.get(word(cell), -1.0))
            if values[-1] < 0 and (column.codes == at).any():
                raise ValueError(
                    f"{features.first_place(column, [at])} is not one of the levels "
                    f"({listing(names)}). Correct it, or list it in missing=."
                    + (" If the column is no feature, name it in exclude=." if not wanted else "")
                )
        return values

    values = features.values(decode)
    if all(headers_are_cells) and features.table.is_from_file and not is_count(features.names):
        raise ValueError(
            f"The headers of {features.table.origin} ({listing(features.names)}) look like a row "
            "of data. Add a header row that names the features."
        )
    data = features.labelled(values, "categorical table", missing=sorted(codes))
    as_json = np.array([json.dumps(names, ensure_ascii=False) for names in found], dtype=object)
    return data.assign_coords(levels=("feature", as_json))


def _declared(features: Features, levels: Any, codes: set[str]) -> dict[int, list[str]]:
    if levels is None:
        return {}
    if not isinstance(levels, Mapping):
        return dict.fromkeys(range(len(features.names)), _checked(levels, codes))
    by_name = {name: feature for feature, name in enumerate(features.names)}
    by_name |= {
        features.table.headers[at]: feature
        for feature, at in enumerate(features.columns)
        if features.table.has_headers
    }
    declared = {}
    for name, given in levels.items():
        if name not in by_name:
            name = features.table.headers[features.table.find(name, "levels=")]
        if name not in by_name:
            raise ValueError(f"levels= names the column {name!r}, which is not a feature.")
        declared[by_name[name]] = _checked(given, codes)
    return declared


def _checked(levels: Any, codes: set[str]) -> list[str]:
    if not np.iterable(levels) or isinstance(levels, str) or any(map(np.ndim, levels)):
        raise ValueError(
            f"levels= must be a list, or a mapping from features to lists; got {levels!r}."
        )
    names = list(map(spelling, as_list(levels)))
    if repeat := first_repeat(map(str.casefold, names)):
        raise ValueError(f"levels= has {names[repeat[1]]!r} twice; letter case does not count.")
    if both := [name for name in names if name.casefold() in codes or not name]:
        raise ValueError(f"levels= has {listing(both)}, which stands for a missing value.")
    return names


def _observed(features: Features, column: Column, codes: set[str]) -> list[str]:
    """The levels that occur. Of several spellings, the first in code-point order is kept."""
    cells = column.cells if column.ordered else column.cells[: 20 * MAX_LEVELS]
    spellings = list(map(spelling, cells))
    absent = _absent([name for name in spellings if name.casefold() not in codes]) | codes
    shown = {name.casefold(): name for name in sorted(spellings, reverse=True)}
    words = [cell for cell in dict.fromkeys(map(str.casefold, spellings)) if cell not in absent]
    if column.ordered:
        return [shown[cell] for cell in words]

    numbers = [number for number in map(number_in, words) if number is not None]
    if numbers and (odd := list(filter(_NO_ANSWER.fullmatch, words))):
        cells = [at for at, name in enumerate(spellings) if name.casefold() in odd]
        raise ValueError(
            f"{features.first_place(column, cells)} stands among numbers. Correct it, list it in "
            "missing=, or declare it in levels=."
        )
    mostly_distinct = len(words) > np.count_nonzero(column.codes[:1000] >= 0) * 0.8
    has_fractions = any(number % 0.5 for number in numbers)
    if (
        len(words) > MAX_LEVELS
        or len(numbers) > (10 if has_fractions else MAX_NUMERIC_LEVELS)
        or (mostly_distinct and len(words) >= (3 if has_fractions else 10))
    ):
        raise ValueError(
            f"The column {features.table.name(column.position)!r} of {features.table.origin} has "
            f"{len(column.cells)} different values ({listing(spellings, 4)}), as names or "
            "measurements do. Name it in id= or exclude=, bin it, or declare its levels=."
        )
    return [shown[cell] for cell in in_natural_order(words)]


def _absent(levels: Sequence[str]) -> frozenset[str]:
    """Beside Mild and Severe, None is an answer; beside numbers or yes and no, it is a gap."""
    words = {name.casefold() for name in levels} - ABSENT - {*YES, *NO}
    return ABSENT - {"none"} if any(number_in(cell) is None for cell in words) else ABSENT


def _are_codes(data: xr.DataArray) -> bool:
    counts = np.array([len(levels) for levels in levels_of(data)], np.float32)
    return not any(
        ((block < 0) | (block >= counts) | (np.floor(block) < block)).any()
        for block in row_blocks(data.values)
    )
