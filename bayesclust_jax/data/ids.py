"""In a table with a row per item, the columns that name or describe the rows."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import takewhile

import numpy as np

from .cells import MISSING, NumberFormat, is_number, is_whole
from .table import Table, listing
from .words import NO, YES, number_in, word

type NamesTest = Callable[[set[str], int], bool]  # of a column's distinct words and its length

UNNAMED = ("", "Unnamed: 0")  # the row names that R and pandas write, or pandas reads back
ID_HEADER = re.compile(
    r"(?i:(.*[\W_])?(id|name)|id[\W_]+[a-z]+|symbol|(subject|patient|participant|respondent"
    r"|individual|person|user|sample|item|case|gene|probe|entrez)[\W_]*(id|name|no\.?|number|symbol)?)"
    r"|.*[a-z]I[Dd]"
)
_NEVER_REPEATS = re.compile(r"(sample|gene|probe)?[\W_]*(id|name|symbol)?", re.IGNORECASE)
_REMARKS = re.compile(r"(.*[\W_])?(remark|note|comment|description)s?", re.IGNORECASE)


def is_headed_as_id(table: Table, column: int) -> bool:
    return table.has_headers and bool(ID_HEADER.fullmatch(table.headers[column]))


def is_row_numbers(table: Table, column: int) -> bool:
    return table.headers[column] in UNNAMED and is_whole(table.text(column))


def is_remarks(table: Table, column: int) -> bool:
    """Headed as free text, and with no more than the odd number or answer among its cells."""
    if not _REMARKS.fullmatch(table.headers[column]):
        return False
    words = set(map(word, NumberFormat().filled(table.head, column)))
    answers = [cell for cell in words if cell in YES + NO or number_in(cell) is not None]
    return len(answers) * 2 < len(words) or not words


def pick_id(table: Table, candidates: Sequence[int], insist: Collection[int] = ()) -> int | None:
    """The first column that tells the rows apart or should, passing over row numbers if it can.

    Failing that, one of `insist` is chosen, so that its repeats get reported.
    """
    filled = [at for at in candidates if any(table.head.text(at)) and not is_remarks(table, at)]
    counted = [at for at in filled if is_row_numbers(table, at)]
    named = [at for at in filled if at not in counted]
    for column in named:
        if _NEVER_REPEATS.fullmatch(table.headers[column]) or _all_differ(table, column):
            return column
    return next(iter([at for at in named if at in insist] + counted), None)


def set_aside(
    table: Table, free: Sequence[int], id_column: int | None, are_names: NamesTest | None = None
) -> tuple[list[int], int | None]:
    """Those of the `free` columns that plainly hold no data, and the column of names.

    Where the data may be words, `are_names` tells them from names. Otherwise they are numbers.
    """
    head, numbers = table.head, NumberFormat()

    def holds_words(rows: Table, column: int) -> bool:
        return rows.columns[column].dtype.kind != "b" and numbers.holds_words(rows, column)

    def names_rows(column: int) -> bool:
        if table.headers[column] in UNNAMED or table.headers[column].casefold() == "id":
            return True
        cells = numbers.filled(head, column)
        words = set(map(word, set(cells)))
        is_varied = len(set(cells)) > len(cells) * 0.8
        if is_headed_as_id(table, column) and not words <= {"0", "1", *YES, *NO} and is_varied:
            return is_whole(cells) or numbers.text_share(head, column) > 0
        if are_names is not None:
            return are_names(words, head.num_rows)
        is_padded = any(re.fullmatch(r"0\d+", cell) for cell in cells)
        is_wordy = holds_words(head, column) and len(words) > head.num_rows / 2
        return is_wordy or (is_padded and _all_differ(head, column))

    def describes(column: int) -> bool:
        if is_headed_as_id(table, column) and not numbers.filled(table, column):
            return True
        if are_names is None:
            return is_remarks(table, column) or holds_words(table, column)
        return is_remarks(table, column) and not _has_levels(head, column)

    labels = [at for at in free if at < table.num_labels]
    rest = free[len(labels) :]
    leading = [] if labels else list(takewhile(lambda at: describes(at) or names_rows(at), rest))
    insist = labels[:1] + list(filter(names_rows, leading))
    has_names = id_column is not None or any(not is_row_numbers(table, at) for at in insist)

    def is_late_id(column: int) -> bool:
        if is_headed_as_id(table, column):
            is_plain = table.headers[column].casefold().endswith("id") or not has_names
            return (is_plain or holds_words(head, column)) and names_rows(column)
        if has_names or head.num_rows < 3 or not table.headers[column]:
            return False
        return holds_words(head, column) and _all_differ(head, column) and names_rows(column)

    later = [at for at in rest[len(leading) :] if describes(at) or is_late_id(at)]
    if id_column is None:
        id_column = pick_id(table, labels[:1] + leading + later, insist)
    return labels + leading + later, id_column


def check_not_id(table: Table, column: int, has_id: bool, advice: str) -> None:
    """Refuse a first column of numbers that is headed as names are, or rises as they do."""
    cells = table.head.text(column)
    may_count = not has_id and table.is_from_file and len(cells) >= 10 and is_whole(cells)
    if is_headed_as_id(table, column) or (
        may_count and (np.diff(np.array(cells, float)) > 0).all()
    ):
        raise ValueError(
            f"The column {table.name(column)!r} of {table.origin} may be names or data. Name it in "
            f"id= or exclude=, or {advice}."
        )


def check_headed(table: Table, columns: Sequence[int]) -> None:
    if unnamed := [at for at in columns if not table.headers[at]]:
        raise ValueError(f"Column {unnamed[0] + 1} of {table.origin} has cells but no header.")


def check_has_header(table: Table, columns: Sequence[int], id_column: int | None) -> None:
    """Refuse a first row of data, which would be lost. Numbers that rise are years or the like."""
    headers = [table.headers[at] for at in columns if table.headers[at] not in MISSING]
    if not table.is_from_file or not headers or not all(map(is_number, headers)):
        return
    if id_column is not None and (
        is_headed_as_id(table, id_column) or not table.headers[id_column]
    ):
        return
    numbers = np.array([number_in(header) for header in headers], float)
    rises = len(numbers) > 3 and (np.diff(numbers) > 0).all()
    if not rises and not (id_column is None and is_count(headers)):
        raise ValueError(
            f"The headers of {table.origin} ({listing(headers)}) look like a row of data. Add a "
            "header row or, if they are names, say which column names the items with id=."
        )


def is_count(names: list[str]) -> bool:
    return any(names == [str(first + at) for at in range(len(names))] for first in (0, 1))


def _has_levels(table: Table, column: int) -> bool:
    """Whether nearly every row has one of a few words, as for a question."""
    cells = NumberFormat().filled(table, column)
    return len(cells) > table.num_rows * 0.8 and 1 < len(set(cells)) <= len(cells) / 2


def _all_differ(table: Table, column: int) -> bool:
    names = set(table.text(column))
    return len(names) == table.num_rows and "" not in names
