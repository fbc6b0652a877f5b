"""Read a delimited text file into a Table: CleverCSV finds the separator, and pandas the cells."""

import bz2
import csv
import gzip
import io
import lzma
import re
import unicodedata
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from clevercsv import Detector

from .columns import TALL, text_column
from .file import File
from .memory import check_fits
from .outline import Block, Outline, outline_of
from .table import Table

SEPARATORS = [",", ";", "\t", "|", " "]
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ADVICE = (
    "Name its encoding with encoding=, such as 'cp1252' or 'utf-16'. If it is no plain text, "
    "give it its suffix, such as .gz or .xlsx."
)
ROWS_PER_BLOCK = 50
CELLS_PER_CHUNK = 4_000_000
FEW_VALUES = 500  # among a column's first 1,000 cells, for it to be held as categories


def read_delimited(file: File, header: bool) -> Table:
    content = _as_utf8(file)
    separator = file.separator or _separator(content, file.name)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise ValueError(f"separator= must be one plain character; got {separator!r}.")
    starts: list[np.ndarray] = []
    blocks = _blocks(content, separator, file.name, starts)
    outline = outline_of(blocks, file.name, separator, header)
    return outline.table(_columns(content, outline, np.concatenate(starts)))


def _as_utf8(file: File) -> bytes:
    """The text, with plain line ends. As bytes it stays small."""
    path, encoding = Path(file), file.encoding or "UTF-8"
    check_fits(4 * path.stat().st_size, f"Reading {file.name}")
    with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=_known(encoding)) as opened:
        try:
            text = opened.read()
        except UnicodeError as error:
            line = getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise ValueError(
                f"{file.name}, line {line} is not {encoding} text. {_ADVICE}"
            ) from None
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"{file.name} is damaged, or wrongly named: {error}.") from None
    if "\0" in text:
        raise ValueError(f"{file.name} has NUL bytes, so is not {encoding} text. {_ADVICE}")
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff")).encode()


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"encoding= names no known encoding: {encoding!r}.") from None
    return encoding


def _lines(content: bytes) -> Iterator[str]:
    return map(bytes.decode, io.BytesIO(content))


def _separator(content: bytes, origin: str) -> str:
    lines = islice(filter(str.strip, _lines(content)), 50)
    sample = "\n".join(line[:2000].rstrip("\n") for line in lines)
    dialect = Detector().detect(sample or "empty", SEPARATORS)
    # Spaces between bare words may as well lie within cells.
    if dialect is None or (dialect.delimiter == " " and not re.search(r'[\d"]', sample)):
        raise ValueError(f"{origin} leaves its separator in doubt. Name it with separator=.")
    return dialect.delimiter or "\t"  # a single column has none


def _blocks(content: bytes, separator: str, origin: str, starts: list[Any]) -> Iterator[Block]:
    """Notes in `starts` the lines on which each block's rows begin, which pandas forgets."""
    reader = csv.reader(_lines(content), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        first, rows = reader.line_num + 1, list[list[str]]()
        try:
            rows.extend(islice(reader, ROWS_PER_BLOCK))
        except csv.Error as error:
            line = _first_lines(first, rows)[-1]
            raise ValueError(
                f"{origin}, line {line} has a misplaced quote mark: {error}."
            ) from None
        if not rows:
            return
        lines = np.arange(first, reader.line_num + 1)
        starts.append(lines if len(lines) == len(rows) else _first_lines(first, rows)[:-1])
        yield Block(starts[-1], rows)


def _first_lines(first: int, rows: list[list[str]]) -> np.ndarray:
    """Of each row and of the next, where quoted cells may hold line breaks."""
    return np.cumsum([first, *(1 + "".join(cells).count("\n") for cells in rows)])


def _columns(content: bytes, outline: Outline, starts: np.ndarray) -> list[Any]:
    first, positions = outline.lines[0], range(outline.width)
    offset = sum(map(len, islice(io.BytesIO(content), first - 1)))
    blank = np.flatnonzero(~np.isin(starts[starts >= first], outline.lines)).tolist()
    check_fits(12 * len(outline.lines) * outline.width, f"Reading {outline.origin}")

    def read(**options: Any) -> Any:
        body = io.BytesIO(content)
        body.seek(offset)
        return pd.read_csv(
            body, sep=outline.separator, header=None, names=positions, usecols=positions,
            skiprows=blank, skipinitialspace=True, na_filter=False, low_memory=False, **options,
        )  # fmt: skip

    if len(outline.lines) < TALL:
        cells = read(dtype="string[python]").to_numpy(object)
        return list(np.frompyfunc(str.strip, 1, 1)(cells.T))
    # pandas' own "category" would make a number of 007.
    counts = read(dtype=object, nrows=1000).nunique()
    dtypes = {
        at: object if count < FEW_VALUES else "string[pyarrow]" for at, count in counts.items()
    }
    with read(dtype=dtypes, chunksize=max(TALL, CELLS_PER_CHUNK // outline.width)) as chunks:
        parts = [[_packed(column) for _, column in chunk.items()] for chunk in chunks]
    return [_joined([part.pop(0) for part in parts]) for _ in positions]


def _packed(column: pd.Series) -> Any:
    if column.dtype != object:
        return column.str.strip()
    codes, texts = pd.factorize(column.to_numpy())
    return codes.astype(np.min_scalar_type(len(texts))), texts


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], pd.Series):
        return pd.concat(parts).array
    starts = np.cumsum([0, *(len(texts) for _, texts in parts)])
    codes = np.concatenate([own + start for (own, _), start in zip(parts, starts, strict=False)])
    return text_column(codes, np.concatenate([texts for _, texts in parts]))
