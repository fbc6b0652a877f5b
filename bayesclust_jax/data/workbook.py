"""Read a sheet of an Excel workbook into a Table, with its cells as the user sees them."""

import datetime
import re
import warnings
import zlib
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from .columns import clean
from .file import File
from .outline import Block, outline_of
from .table import Table, listing


def read_workbook(file: File, header: bool) -> Table:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles, which do not matter here
        try:
            rows = _rows(file)
        except (BadZipFile, KeyError, SyntaxError, zlib.error) as error:
            raise ValueError(f"{file.name} is damaged, or no xlsx workbook: {error}.") from None
    width = max(map(len, rows), default=0)
    cells = np.array([row + [""] * (width - len(row)) for row in rows], object)
    block = Block(np.arange(len(cells)) + 1, cells.tolist())
    outline = outline_of([block], file.name, None, header)
    return outline.table(list(cells[outline.lines - 1].T))


def _rows(file: File) -> list[list[str]]:
    """`read_excel` would turn #DIV/0! into a missing value, and 007 into 7."""
    with pd.ExcelFile(file, "openpyxl") as workbook:
        sheet = _chosen(workbook.book.worksheets, file)
        rows = [list(map(_text, row)) for row in sheet.iter_rows()]
    if any("" in row for row in rows):
        _check_computed(file, sheet.title, rows)
    return rows


def _chosen(sheets: list[Any], file: File) -> Any:
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs record wrong ones
    names = [sheet.title for sheet in sheets]
    if file.sheet is None:
        filled = [s for s in sheets if any(cell is not None for row in s.values for cell in row)]
        if len(filled) > 1:
            raise ValueError(
                f"{file.name} has the sheets {listing((s.title for s in filled), 30)}. "
                "Choose one with sheet=."
            )
        return (filled or sheets)[0]
    for position, name in enumerate(names):
        if file.sheet == position or clean(file.sheet).casefold() == clean(name).casefold():
            return sheets[position]
    raise ValueError(f"sheet= is {file.sheet!r}, but {file.name} has only {listing(names, 30)}.")


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if cell.data_type == "n" and value % 1 == 0 and abs(value) < 1e15:
        zeros = cell.number_format if re.fullmatch("0+", cell.number_format) else ""
        return str(int(value)).zfill(len(zeros))
    return clean(value)


def _check_computed(file: File, title: str, rows: list[list[str]]) -> None:
    """A formula that no spreadsheet program has saved yet has no value, and would read as a gap."""
    with pd.ExcelFile(file, "openpyxl", engine_kwargs={"data_only": False}) as workbook:
        workbook.book[title].reset_dimensions()
        for texts, row in zip(rows, workbook.book[title].iter_rows(), strict=True):
            for text, cell in zip(texts, row, strict=True):
                if cell.data_type == "f" and not text and '""' not in str(cell.value):
                    raise ValueError(
                        f"{file.name}, cell {cell.coordinate} has a formula but not its value. "
                        "Open the workbook in a spreadsheet program, and save it."
                    )
