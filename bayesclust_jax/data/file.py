"""A path, together with what the file itself may leave in doubt."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class File:
    """A path with its own `sheet`, `encoding` and `separator`, accepted wherever a path is.

    Examples
    --------
    >>> File("study.xlsx", sheet="samples").name
    'study.xlsx'
    """

    path: str | os.PathLike[str]
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None

    def __fspath__(self) -> str:
        return os.path.expanduser(self.path)

    def __str__(self) -> str:
        return os.fspath(self.path)

    @property
    def name(self) -> str:
        return Path(self).name


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def as_file(
    source: Any,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> Any:
    """A path as a File, whose own settings come first. Any other source is returned as it is."""
    if isinstance(source, File):
        sheet = sheet if source.sheet is None else source.sheet
        return File(source.path, sheet, source.encoding or encoding, source.separator or separator)
    return File(source, sheet, encoding, separator) if is_path(source) else source
