"""The reader of yes/no data."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from .feature_sources import as_source
from .features import (
    Column,
    Features,
    is_own_output,
    read_features,
    recorded,
    row_blocks,
    words_in,
)
from .file import as_file
from .table import listing
from .words import ABSENT, NO, YES, number_in, word

ONES, ZEROS = frozenset({"1", *YES}), frozenset({"0", *NO})
ADVICE = (
    "Correct it, list it in missing=, name the column in exclude= or id= if it is no feature, or "
    "read the table with bc.data.categorical."
)


def binary(
    source: Any,
    *,
    id: str | int | None = None,
    exclude: Any = (),
    missing: Any = (),
    positive: Any = None,
    negative: Any = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sep: str | None = None,
) -> xr.DataArray:
    """Read yes/no data into a float32 `(item, feature)` array of 0, 1 and NaN for missing.

    Parameters
    ----------
    source
        A CSV, TSV, xlsx or Parquet file, a DataFrame, a DataArray, an AnnData, or a dense or
        sparse array, with a row per item. A result of this function comes back unchanged.
    id
        The column of item names. By default, a column that plainly holds names.
    exclude
        Columns that are not features. They stay as coordinates along `item`.
    missing
        Codes for a missing value besides empty, NA, NaN and ?, such as -9.
    positive
        The value, or values, read as 1, for a coding other than 0/1, yes/no or True/False.
    negative
        The values read as 0. By default, the one value that `positive` leaves.
    sheet, encoding, separator
        For a file that leaves them in doubt: a workbook's sheet, a text's encoding if it is not
        UTF-8, and the character between cells. `sep` is short for `separator`.

    Examples
    --------
    >>> binary([["yes", "no"], [True, None]]).values
    array([[ 1.,  0.],
           [ 1., nan]], dtype=float32)
    >>> binary([[1, 2, -9]], positive=2, missing=-9).values
    array([[ 0.,  1., nan]], dtype=float32)
    """
    source = as_source(as_file(source, sheet, encoding, separator or sep), id)
    if is_own_output(source, "positive", exclude, missing):
        stated = {"positive": words_in(positive), "negative": words_in(negative)}
        same = all(words <= set(recorded(source, name)) for name, words in stated.items())
        if same and _is_zero_or_one(source.values):
            return source
    return read_binary(source, id, exclude, missing, words_in(positive), words_in(negative))


def read_binary(
    source: Any,
    id: Any,
    exclude: Any,
    missing: Any,
    ones: set[str],
    zeros: set[str],
    wanted: Sequence[str] | None = None,
) -> xr.DataArray:
    codes = words_in(missing)
    if both := (ones & zeros) | ((ones | zeros) & codes):
        raise ValueError(
            f"{listing(sorted(both))} may be in only one of positive=, negative= and missing=."
        )
    if zeros and not ones:
        raise ValueError("negative= needs positive=, the value that is read as 1.")
    absent = (ABSENT - ones - zeros) | codes
    answers = ONES | ZEROS | ones | zeros

    def names_items(words: set[str], num_rows: int) -> bool:
        text = {cell for cell in words - absent if number_in(cell) is None}
        may_be_negative = num_rows < 3 and bool(ones) and not zeros
        return len(text) > num_rows / 2 and not text & answers and not may_be_negative

    features = read_features(source, id, exclude, names_items, wanted)
    ones, zeros = _coding(features, ones, zeros, absent) if ones else (set(ONES), set(ZEROS))
    meaning = dict.fromkeys(ones, 1.0) | dict.fromkeys(zeros, 0.0) | dict.fromkeys(absent, np.nan)

    def decode(_: int, column: Column) -> list[float]:
        values = []
        for at, cell in enumerate(column.cells):
            values.append(meaning.get(word(cell), -1.0))
            if values[-1] < 0 and (column.codes == at).any():
                fault = "is not 0/1, yes/no or True/False. For a coding like 1/2, give positive=."
                if ones != ONES or zeros != ZEROS:
                    fault = f"is neither {_shown(ones)} (read as 1) nor {_shown(zeros)} (as 0)."
                raise ValueError(f"{features.first_place(column, [at])} {fault} {ADVICE}")
        return values

    is_plain = (
        isinstance(source, np.ndarray)
        and source.shape[1] == len(features.columns)
        and (meaning.get("0"), meaning.get("1")) == (0, 1)
        and _is_zero_or_one(source)
    )
    values = source.astype(np.float32, order="C") if is_plain else features.values(decode)
    return features.labelled(
        values,
        f"binary table with {_shown(ones)} read as 1",
        positive=sorted(ones),
        negative=sorted(zeros),
        missing=sorted(codes),
    )


def _coding(
    features: Features, ones: set[str], zeros: set[str], absent: frozenset[str]
) -> tuple[set[str], set[str]]:
    """Every word read as 1, and as 0, once `positive` has been given."""
    stated = ones | zeros | absent
    if not zeros:
        found = [cell for cell in _by_frequency(features) if cell not in absent]
        for positive, negative in ((ONES, ZEROS), (ZEROS, ONES)):
            if ones <= positive and set(found) <= ONES | ZEROS:
                return set(positive), set(negative)
        if not ones.intersection(found):
            raise ValueError(
                f"positive= is {listing(sorted(ones))}, but the table holds only {listing(found)}. "
                "If that is right, give negative= too."
            )
        # A stray value beside yes and no must not pass for the opposite of `positive`.
        if not (set(YES) & {*found} and set(NO) & {*found} and ones & {*YES, *NO}):
            zeros = set([cell for cell in found if cell not in {*ones, *YES, *NO}][:1])
    yes, no = (NO, YES) if ones.intersection(NO) else (YES, NO)
    return ones | (set(yes) - stated), zeros | (set(no) - stated)


def _by_frequency(features: Features) -> list[str]:
    tally: Counter[str] = Counter()
    for feature in range(len(features.columns)):
        column = features.column(feature)
        for cell, count in zip(column.cells[:100], column.counts(), strict=False):
            tally[word(cell)] += count
    return [cell for cell, count in tally.most_common() if count]


def _shown(words: set[str]) -> str:
    return "/".join(sorted(words - {*YES, *NO}) or sorted(words & {"yes", "no"}) or sorted(words))


def _is_zero_or_one(values: np.ndarray) -> bool:
    return values.dtype.kind in "biuf" and all(
        ((block == 0) | (block == 1) | (block != block)).all() for block in row_blocks(values)
    )
