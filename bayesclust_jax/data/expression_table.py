"""Measurements of many genes in labelled samples, whichever way round the table is."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .cells import NumberFormat
from .file import as_file
from .gene_layout import check_not_names, id_column_of, split_columns, turned
from .ids import check_has_header, check_headed, is_row_numbers
from .sources import read_sample_sheet, read_table
from .table import Table, as_list, first_repeat, listing
from .words import loose_word

LABEL_HEADERS = ("class", "label")
_ADVICE = "Correct or impute it, or name the gene in exclude=."


class Expression(NamedTuple):
    X: pd.DataFrame  # always a row per sample
    y: pd.Series | None
    groups: pd.Series | None
    layout: str

    def __repr__(self) -> str:
        return f"<Expression: {self.layout}>"


def expression(
    source: Any,
    *,
    label: str | None = None,
    groups: str | None = None,
    samples: Any = None,
    genes_in_rows: bool = False,
    genes: Iterable[Any] | None = None,
    id: str | None = None,
    exclude: Any = (),
    missing: Any = (),
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sep: str | None = None,
) -> Expression:
    """Read a table with a row per sample or, with `genes_in_rows`, a row per gene.

    `label` (by default "class" or "label", if there is one) and `groups` name columns of the table,
    rows of it if genes are in rows, or columns of the sheet `samples`. Given `genes`, the table
    holds new samples: only those genes are read, and the labels may be absent. An AnnData's `obs`
    counts as columns. The other arguments are as for `vectors`.
    """
    source = as_file(source, sheet, encoding, separator or sep)
    table, numbers = read_table(source), NumberFormat(as_list(missing), decimal)
    wanted = None if genes is None else list(map(str, genes))
    excluded, aside = as_list(exclude), list[str]()
    roles = [name for name in (label, groups) if name] + ([] if label else list(LABEL_HEADERS))
    id_column = None if id is None else table.find(id, "id=")
    unmatched = [name for name in excluded if not table.matches(name)]
    if genes_in_rows:
        if samples is None and (header := next(filter(table.matches, roles), None)):
            raise ValueError(
                f"{table.origin} has the column {header!r}, so its rows are samples. "
                "Leave out genes_in_rows=True."
            )
        table, aside = turned(table, id_column, excluded, numbers)
        id_column = 0
    design = table if samples is None else read_sample_sheet(samples, encoding)
    for name in unmatched if wanted is None else ():
        table.find(name, "exclude=")
    # Numbered classes would make a perfect gene, even when other labels are asked for.
    taken = {at for name in (*roles, *LABEL_HEADERS, *excluded) for at in table.matches(name)}
    free = table.others(id_column, *taken)
    words, numeric = split_columns(table, free, numbers)
    if id_column is None:
        id_column = id_column_of(table, words)
        check_has_header(table, numeric, id_column)
        if numeric and genes is None and (id_column is None or is_row_numbers(table, id_column)):
            check_not_names(table, numeric)
    names = table.item_names(id_column)
    if not genes_in_rows and not any(map(design.matches, roles)):
        _check_not_turned(table, names, wanted or roles)

    columns = numeric if wanted is None else _find_genes(table, wanted)
    x = pd.DataFrame(
        _values(table, columns, names, numbers),
        pd.Index(names, name="sample"),
        wanted or [table.headers[at] for at in columns],
        copy=False,
    )
    rows = range(len(names)) if samples is None else _sheet_rows(design, names, wanted is None)
    label = label or next(filter(design.matches, LABEL_HEADERS), None)
    y, grouping = (
        None
        if name is None or (wanted and not design.matches(name))
        else _labels(design, design.find(name, role), numbers).reindex(rows).set_axis(x.index)
        for name, role in ((label, "label="), (groups, "groups="))
    )
    layout = f"{len(x)} samples x {len(columns)} genes, {x.columns[0]!r} to {x.columns[-1]!r}"
    layout += "; no classes" if y is None else f"; classes from {y.name!r}"
    if aside := aside + [table.name(at) for at in words if at != id_column]:
        layout += f"; not data: {listing(aside)}"
    return Expression(x, y, grouping, layout)


def _check_not_turned(table: Table, names: list[str], expected: list[str]) -> None:
    """Refuse a table whose rows have the names that its columns should have."""
    found = {name.casefold() for name in names} & {name.casefold() for name in expected}
    if found and not any(map(table.matches, found)):
        raise ValueError(
            f"{table.origin} has a row, and no column, for {min(found)!r}. "
            "If its genes are in rows, pass genes_in_rows=True."
        )


def _find_genes(table: Table, genes: list[str]) -> list[int]:
    # Letter case tells species apart, so a gene's name must match exactly.
    positions = {header: at for at, header in enumerate(table.headers)}
    if absent := [gene for gene in genes if gene not in positions]:
        raise ValueError(
            f"{table.origin} lacks {len(absent)} of the {len(genes)} genes seen in training: "
            f"{listing(absent)}."
        )
    return [positions[gene] for gene in genes]


def _values(
    table: Table, columns: list[int], names: list[str], numbers: NumberFormat
) -> np.ndarray:
    if not columns:
        raise ValueError(f"{table.origin} has no genes with numbers: {listing(table.headers)}.")
    check_headed(table, columns)
    values = numbers.read(table, columns, names, _ADVICE)
    if np.isnan(values).any():
        row, position = np.argwhere(np.isnan(values))[0]
        raise ValueError(f"{table.place(row, columns[position], names)} is missing. {_ADVICE}")
    return values


def _sheet_rows(sheet: Table, names: list[str], all_needed: bool) -> list[int]:
    """Each sample's row in the sheet, or -1. The column with most of their names says which."""
    column = max(
        range(len(sheet.headers)),
        key=lambda at: (len(set(sheet.text(at)).intersection(names)), bool(sheet.headers[at])),
    )
    listed = sheet.text(column)
    rows = {name: row for row, name in enumerate(listed)}
    absent = [name for name in names if name not in rows]
    if absent and all_needed:
        hint = " If the genes are in rows, pass genes_in_rows=True." * (absent == names)
        raise ValueError(f"{sheet.origin} does not list the samples {listing(absent)}.{hint}")
    if absent != names and (repeat := first_repeat(name or at for at, name in enumerate(listed))):
        raise ValueError(f"{sheet.place(repeat[1], column)} repeats {listed[repeat[1]]!r}.")
    return [rows.get(name, -1) for name in names]


def _labels(table: Table, column: int, numbers: NumberFormat) -> pd.Series:
    # "None" is a fair name for a class, such as that of untreated samples.
    absent = numbers.missing_text - {"None", "none", "NONE"}.difference(numbers.missing)
    cells, spellings = table.text(column), dict[str, str]()
    for row, cell in enumerate(cells):
        first = spellings.setdefault(loose_word(cell), cell)
        if first != cell and cell not in absent and first not in absent:
            raise ValueError(
                f"{table.place(row, column)}: {cell!r} differs from {first!r} only in case, "
                "spacing or a full stop. Spell them alike, or more differently."
            )
    labels = [None if cell in absent else cell for cell in cells]
    return pd.Series(labels, name=table.name(column), dtype=object)
