"""Choose the column that names the items of a table with a row per item."""

from collections.abc import Sequence

from .cells import NumberFormat, is_whole
from .table import Table


def choose_id(table: Table, descriptive: Sequence[int], numbers: NumberFormat) -> int | None:
    """The first of the columns that hold no data, passing over row numbers if it can."""
    filled = [column for column in descriptive if any(table.text(column))]
    named = [column for column in filled if not is_row_numbers(table, column)]
    if not filled:
        return None
    column = (named or filled)[0]
    if not numbers.text_share(table, column) and not is_whole(numbers.filled(table, column)):
        raise ValueError(
            f"The column {table.name(column)!r} of {table.origin} holds numbers, and may be names "
            "or data. Name it in id= or exclude=, or give it a time in a samples= sheet."
        )
    return column


def is_row_numbers(table: Table, column: int) -> bool:
    """Whether this is the unnamed count that R and pandas write, or pandas reads back."""
    return table.headers[column] in ("", "Unnamed: 0") and is_whole(table.text(column))
