"""The options of every command: how to read a table, and where to write."""

from collections.abc import Collection, Iterable
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from typer import Option

from bayesclust_jax.output.folder import Destination

FORMATS = "CSV, TSV (either may be gzipped), xlsx or Parquet"


def reading(metavar: str, help: str, *flags: str) -> Any:
    return Option(*flags, metavar=metavar, help=help, rich_help_panel="Reading")


def modelling(help: str, metavar: str | None = None) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Model")


def sampling(help: str, metavar: str = "N") -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Sampling")


def switch(flag: str, help: str, panel: str | None = None) -> Any:
    return Option(flag, help=help, show_default=False, rich_help_panel=panel)


def table(help: str) -> Any:
    return typer.Argument(metavar="FILE", help=f"{help} {FORMATS}.")


def given(**options: Any) -> dict[str, Any]:
    """Those that were typed, so that the library's defaults hold for the rest."""
    return {name: v for name, v in options.items() if v is not None and v is not False}


def numbers[T](option: str, text: str | None, kind: type[T], example: str) -> list[T] | None:
    try:
        return None if text is None else list(map(kind, text.replace(",", " ").split()))
    except ValueError:
        what = "whole numbers" if kind is int else "numbers"
        raise ValueError(f"{option} takes {what}, as in {example}, not {text!r}.") from None


def check_positive(options: dict[str, float | None]) -> None:
    for option, number in options.items():
        if number is not None and not 0 < number < float("inf"):
            raise ValueError(f"{option} must be a positive number, not {number:g}.")


Decimal = Annotated[str | None, reading("MARK", "The decimal mark, if in doubt.")]
DayFirst = Annotated[
    bool | None,
    Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.", rich_help_panel="Reading"),
]
ExactIds = Annotated[
    bool, switch("--exact-ids", "Ids that differ only in case are different items.", "Reading")
]
GenesInRows = Annotated[
    bool, switch("--genes-in-rows", "The table has a column per sample.", "Reading")
]
Out = Annotated[Path, Option(metavar="DIR", help="Folder for the results; made if needed.")]
Overwrite = Annotated[bool, switch("--overwrite", "Replace earlier results in the folder.")]
Quiet = Annotated[bool, switch("--quiet", "Print only errors and warnings.")]


class Reading(NamedTuple):
    """What every reader takes."""

    id: Annotated[str | None, reading("COLUMN", "The column that names the rows.")] = None
    exclude: Annotated[
        list[str] | None, reading("COLUMN", "A column that is not data. Repeat for more.")
    ] = None
    missing: Annotated[
        list[str] | None, reading("CODE", "A code for a missing value. Repeat for more.")
    ] = None
    sheet: Annotated[str | None, reading("NAME", "The sheet, in a workbook with several.")] = None
    encoding: Annotated[
        str | None, reading("NAME", "The text's encoding, if in doubt, such as cp1252.")
    ] = None
    separator: Annotated[
        str | None,
        reading("MARK", r"What divides cells, if in doubt; \t is tab.", "--separator", "--sep"),
    ] = None

    def arguments(self, **more: Any) -> dict[str, Any]:
        separator = "\t" if self.separator == r"\t" else self.separator
        return given(**self._replace(separator=separator)._asdict() | more)


class Output(NamedTuple):
    out: Out
    overwrite: Overwrite = False
    quiet: Quiet = False

    @property
    def folder(self) -> Path:
        return Path(expanduser(self.out))  # a shell leaves the ~ in --out=~/results

    def claim(self, names: Collection[str], inputs: Iterable[Path | None]) -> Destination:
        """Before any work, check that files of these names can be written."""
        sources = [Path(expanduser(path)) for path in inputs if path]
        return Destination(self.folder, names, sources, self.overwrite)

    def tell(self, summary: str, destination: Destination) -> None:
        if not self.quiet:
            typer.echo(f"{summary}\n\nResults are in {destination.folder}; open summary.html.")
