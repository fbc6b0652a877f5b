"""What a wide table's headers say about each column's time and replicate."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NoReturn

import numpy as np

from .cells import MINUS_SIGN
from .grid import same_times
from .table import first_repeat, listing

_SECONDS = {
    unit: seconds
    for units, seconds in [
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours hpi hpf", 3600),
        ("d day days dpi dpf", 86400),
        ("w wk wks week weeks", 604800),
    ]
    for unit in units.split()
}
_DIGITS = r"\d+(?:[.,]\d+)?"
_NUMBER = rf"(?P<number>-?{_DIGITS})"
_REPLICATE = re.compile(r"(?<![a-z])(?:r|br|rep|repl|replicate)[ _.-]?(\d+)")
_WORD = re.compile(rf"{_REPLICATE.pattern}|{_DIGITS}|[^\W\d_]+")
_STATISTIC = re.compile(r"\b(sd|se|sem|std|stdev|var|cv|pval|pvalue|padj|fdr)\b")
# Most telling first: in D1_5h, D1 is a donor and not a day.
_TIME_MARKS = [
    re.compile(rf"{_NUMBER}(?:[ _](?![a-z]+\d))?(?P<unit>{'|'.join(_SECONDS)})(?![a-z])"),
    re.compile(rf"(?<![a-z])(?:t|tp|time|time[ _]?point|zt|ct)[ _.=]?{_NUMBER}"),
    re.compile(rf"(?<![a-z])(?P<unit>min|minute|h|hr|hour|d|day|w|wk|week)[ _.=]?{_NUMBER}"),
]


def is_sample_like(header: str, samples: Sequence[str]) -> bool:
    """Whether a header names a time, or differs from one of `samples` only in its numbers."""
    name = _normal(header)
    if not re.search(r"\d", name):
        return False
    shapes = {re.sub(r"[\W\d_]+", "", _normal(sample)) for sample in samples}
    return re.sub(r"[\W\d_]+", "", name) in shapes or any(mark.search(name) for mark in _TIME_MARKS)


def read_headers(headers: Sequence[str], times: np.ndarray) -> tuple[np.ndarray, list[str]] | None:
    """Each column's position in `times` and its replicate label; None if the headers are silent.

    Headers that disagree with `times`, or that allow two readings, are an error.
    """
    names = [_normal(header) for header in headers]
    replicates = [_REPLICATE.search(name) for name in names]
    stems = [_REPLICATE.sub("_", name) for name in names]
    matches = _marked_times(headers, stems) or _unmarked_times(stems, times, all(replicates))
    if matches is None:
        _check_direct_order(headers, names, len(times))
        return None

    positions = _positions(headers, matches, times)
    labels = [
        str(int(replicate[1])) if replicate else re.sub(r"[\W_]+", " ", _rest(match)).strip()
        for replicate, match in zip(replicates, matches, strict=True)
    ]
    odd = [
        header
        for header, label, replicate in zip(headers, labels, replicates, strict=True)
        if not replicate and (any(replicates) or _STATISTIC.search(label))
    ]
    if odd:
        _refuse(odd, "may not be replicates; name them in exclude= if they hold no data")
    if repeat := first_repeat(zip(positions, labels, strict=True)):
        _refuse([headers[at] for at in repeat], "name the same time and replicate")
    return positions, labels


def _marked_times(headers: Sequence[str], stems: list[str]) -> list[re.Match[str]] | None:
    """Times that say they are times: 5h, T3, day_2."""
    searches = [[mark.search(stem) for stem in stems] for mark in _TIME_MARKS]
    complete = [list(filter(None, search)) for search in searches if all(search)]
    if complete:
        return next((found for found in complete if len({m[0] for m in found}) > 1), complete[0])
    search = max(searches, key=lambda search: sum(map(bool, search)))
    unmarked = [header for header, match in zip(headers, search, strict=True) if not match]
    if len(unmarked) <= len(headers) / 2:
        raise ValueError(
            f"Most headers name a time, but not {listing(unmarked)}. Name such columns in "
            "exclude= or id= if they hold no data, or give every column's time with samples=."
        )
    return None


def _unmarked_times(
    stems: list[str], times: np.ndarray, replicates_marked: bool
) -> list[re.Match[str]] | None:
    """Bare numbers (5, X5, 5_1) are times if nothing else in the headers could be."""
    found = [list(re.finditer(_NUMBER, stem)) for stem in stems]
    if len(set(map(len, found))) > 1:
        return None
    fields = [list(field) for field in zip(*found, strict=True) if len({m[0] for m in field}) > 1]
    equal = [field for field in fields if same_times(np.unique(_numbers(field, times)), times)]
    if len(equal) == 1:
        return equal[0]
    if len(fields) == 1 and (replicates_marked or not any(map(_rest, fields[0]))):
        return fields[0]
    fitting = [
        field
        for field in fields
        if len({match[0] for match in field}) == len(times) != len(set(map(_rest, field)))
    ]
    return fitting[0] if len(fitting) == 1 else None


def _positions(
    headers: Sequence[str], matches: list[re.Match[str]], times: np.ndarray
) -> np.ndarray:
    values = _numbers(matches, times)
    units = [match.groupdict().get("unit") for match in matches]
    seconds = np.array([_SECONDS[unit] if unit else 1 for unit in units])
    shown, positions = np.unique(values * seconds, return_inverse=True)
    if len(shown) != len(times):
        fault = f"show {len(shown)} times, but times= has {len(times)}"
        if len(headers) % len(times):
            fault += f", and {len(headers)} columns do not divide into them"
        _refuse(headers, fault)
    if any(units):
        # times= may be in another unit, and rounded: 0.083 hours for 5min.
        agree = any(same_times(shown / unit, times, 0.05) for unit in set(_SECONDS.values()))
    else:
        counting = shown[0] in (0, 1) and (np.diff(shown) == 1).all()
        agree = counting or same_times(shown, times, 0.05)
    if not agree:
        stated = listing(shown / seconds.min())
        _refuse(headers, f"show the times {stated}, but times= has {listing(times)}")
    return positions


def _check_direct_order(headers: Sequence[str], names: list[str], num_times: int) -> None:
    """Refuse headers that name no time, yet speak against replicates varying fastest."""
    if any(re.fullmatch(_NUMBER, name) for name in names):
        _refuse(headers, "look like a row of data")
    check_divides(headers, num_times)
    words = [[word[0] for word in _WORD.finditer(name)] for name in names]
    fields = [field for field in zip_longest(*words, fillvalue="") if len(set(field)) > 1]
    if not fields:
        return
    blocks = np.reshape(fields[0], (num_times, -1))
    if any(_REPLICATE.fullmatch(word) for word in fields[0]):
        agree = False
    elif all(word[:1].isdigit() for word in fields[0]):
        # Serial numbers (V1, V2, ...) say nothing, as long as they are in order.
        agree = bool((np.diff([float(word.replace(",", ".")) for word in fields[0]]) == 1).all())
    else:
        grouped = (blocks == blocks[:, :1]).all() and len(set(fields[0])) == num_times
        all_differ = all(len(set(field)) == len(names) for field in fields)
        # With as many replicates as times, either part of A1, A2, B1, B2 may be the time.
        two_readings = blocks.shape[1] == num_times and not all(map(_REPLICATE.search, names))
        agree = all_differ or (grouped and not two_readings)
    if not agree:
        _refuse(headers, f"do not show {num_times} times in order with replicates varying fastest")


def check_divides(headers: Sequence[str], num_times: int) -> None:
    if len(headers) % num_times:
        raise ValueError(
            f"The {len(headers)} data columns ({listing(headers)}) do not divide into "
            f"{num_times} times. Correct times=, name columns that hold no data in id= or "
            "exclude=, or give every column's time with samples=."
        )


def _numbers(matches: list[re.Match[str]], times: np.ndarray) -> np.ndarray:
    values = np.array([float(match["number"].replace(",", ".")) for match in matches])
    hyphenated = np.signbit(values).all() and times[0] >= 0  # T-1, T-2: not minus signs
    return -values if hyphenated else values


def _rest(match: re.Match[str]) -> str:
    return match.string[: match.start()] + match.string[match.end() :]


def _normal(header: str) -> str:
    """Lower case, keeping the word break in 5minR1."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", header).casefold().replace(MINUS_SIGN, "-")


def _refuse(headers: Sequence[str], fault: str) -> NoReturn:
    raise ValueError(
        f"The headers {listing(headers)} {fault}. Check times= and the header row, or give every "
        "column's time with samples=, a sheet with the columns 'column' and 'time'."
    )
