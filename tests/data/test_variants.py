"""Every reader, given every way of saving a table, gives the clean file's result."""

import csv
import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bayesclust_jax.data import columns, delimited
from tests.data.readers import READERS

every_reader = pytest.mark.parametrize("name", READERS)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def text(edit=str, path="t.csv", encoding="utf-8", needs=None, **options):
    def save(table):
        written = table.to_csv(**{"index": False, "float_format": "%.10g"} | options)
        Path(path).write_bytes(edit(written).encode(encoding))
        return path, needs or {}

    return save


def by_pandas(method, path, **options):
    return lambda table: (getattr(table, method)(path, **options), (path, {}))[1]


def after(change, save=None):
    return lambda table: (save or text())(change(table))


def workbook(sheets, needs=None, **options):
    def save(table):
        with pd.ExcelWriter("t.xlsx") as writer:
            for name, content in sheets.items():
                content = table if content is None else content
                content.to_excel(writer, sheet_name=name, index=False, **options)
            if options:
                writer.book.active["A1"] = "Results of the second run"
        return "t.xlsx", needs or {}

    return save


def as_r_writes(**options):
    """Row numbers with no header of their own."""
    options |= {"index": True, "index_label": False, "quoting": csv.QUOTE_NONNUMERIC}
    return after(lambda table: table.set_axis(range(1, len(table) + 1)), text(**options))


def padded(table):
    return table.rename(columns=lambda header: f" {header.upper()}  ")


def dated(form):
    def change(table):
        dates = pd.Timestamp("2024-02-20") + pd.to_timedelta(table["visit time"], "D")
        return table.assign(**{"visit time": dates.dt.strftime(form) if form else dates})

    return change


def grouped(mark, decimal="."):
    return lambda number: f"{number:,.10g}".translate({ord(","): mark, ord("."): decimal})


def remarks(table):
    return table.assign(Remarks=(["", "redone, twice; see\nbook", "ok"] * 6)[: len(table)])


NOTES = pd.DataFrame({"note": ["see the other sheet"]})
VARIANTS = {
    "csv": text(),
    "tsv": text(path="t.tsv", sep="\t"),
    "gzip": by_pandas("to_csv", "t.csv.gz", index=False),
    "xlsx": workbook({"data": None, "empty": pd.DataFrame()}),
    "xlsx with a title and a margin": workbook({"data": None}, startrow=2, startcol=1),
    "xlsx with sheet=": workbook({"notes": NOTES, "Data": None}, {"sheet": "data"}),
    "parquet": by_pandas("to_parquet", "t.parquet"),
    "semicolons and decimal commas": text(sep=";", float_format=grouped("", ",")),
    "quoted decimal commas": text(float_format=grouped("", ",")),
    "thousands": text(float_format=grouped(",")),
    "European thousands": text(sep=";", float_format=grouped(".", ",")),
    "spaced thousands": text(sep=";", float_format=grouped("\N{NARROW NO-BREAK SPACE}", ",")),
    "separator=": text(sep="~", needs={"separator": "~"}),
    "byte-order mark": text(encoding="utf-8-sig", quoting=csv.QUOTE_ALL),
    "encoding=": text(encoding="cp1252", needs={"encoding": "cp1252"}),
    "UTF-16": text(sep="\t", encoding="utf-16", needs={"encoding": "utf-16"}),
    "decomposed accents": text(lambda t: unicodedata.normalize("NFD", t)),
    "CRLF": text(lineterminator="\r\n"),
    "R's write.csv": text(index=True, na_rep="NA"),
    "R's short header": as_r_writes(sep="\t"),
    "R's write.table": as_r_writes(sep=" ", na_rep="NA"),
    "blank rows": text(lambda t: "\n" + t.replace("\n", "\n\n,,\n")),
    "title": text(lambda t: "Results of the second run\n\n" + t),
    "title with commas": text(
        lambda t: "Results" + ", again" * (t[: t.index("\n")].count(",") - 1) + "\n" + t
    ),
    "details above": text(lambda t: "Exported,today\nBy,the lab\n\n" + t),
    "padded title": text(lambda t: "Results, second run;;;\n;;;\n" + t, sep=";"),
    "empty columns": text(lambda t: t.replace("\n", ",,\n")),
    "spaces and case in headers": after(padded),
    "spaces around cells": text(lambda t: t.replace(",", " , ")),
    **{f"missing as {code}": text(na_rep=code) for code in ["NA", "NaN", "?"]},
    "names last": after(lambda table: table[[*table.columns[1:], table.columns[0]]]),
    "remarks": after(remarks),
    "empty remarks": after(lambda table: table.assign(Notes="")),
    "ISO dates": after(dated("%Y-%m-%d")),
    "day first": after(dated("%d/%m/%Y")),
    "month first": after(dated("%m/%d/%y %H:%M")),
    "named months": after(dated("%d-%b-%Y")),
    "dates in xlsx": after(dated(None), workbook({"data": None})),
    "dates in parquet": after(dated(None), by_pandas("to_parquet", "t.parquet")),
}
TIMED = [name for name, reader in READERS.items() if "visit time" in reader.table]
DATED = list(VARIANTS)[list(VARIANTS).index("ISO dates") :]
PAIRS = [
    (name, kind) for name in READERS for kind in VARIANTS if kind not in DATED or name in TIMED
]


def check(name, source, **options):
    reader = READERS[name]
    result = reader.read(source, **options)
    assert_array_equal(reader.cells(result), reader.expected)
    if "time" in getattr(result, "variables", result.coords):
        assert set(result["time"].values) == {0, 3, 14}


@pytest.mark.parametrize(("name", "variant"), PAIRS)
def test_a_variant_gives_the_clean_result(name, variant):
    path, options = VARIANTS[variant](READERS[name].table)
    check(name, path, **options)


@every_reader
@pytest.mark.parametrize("variant", ["blank rows", "spaces around cells"])
@pytest.mark.parametrize("few", [0, 100], ids=["as strings", "as categories"])
def test_tall_files_are_read_as_short_ones_are(monkeypatch, name, variant, few):
    for module in (columns, delimited):
        monkeypatch.setattr(module, "TALL", 2)
    monkeypatch.setattr(delimited, "CELLS_PER_CHUNK", 16)
    monkeypatch.setattr(delimited, "FEW_VALUES", few)
    check(name, VARIANTS[variant](READERS[name].table)[0])


@pytest.mark.parametrize("name", sorted(READERS.keys() - {"long", "curves", "sequences"}))
def test_names_as_the_row_names_of_r(name):
    table = READERS[name].table
    path, _ = text(index=True, index_label=False)(table.set_index(table.columns[0]))
    check(name, path)


@every_reader
@pytest.mark.parametrize(
    ("save", "message"),
    [
        (workbook({"notes": NOTES, "data": None}), r"sheets 'notes', 'data'.*sheet="),
        (text(encoding="cp1252"), r"line \d+ is not UTF-8.*encoding="),
        (text(encoding="utf-16"), "encoding="),
        (text(lambda t: t + "Source: our lab\n"), r"line \d+ is ragged"),
        (text(path="t.xlsx"), "no xlsx workbook"),
        (text(path="t.parquet"), "no Parquet file"),
    ],
)
def test_doubts_and_faults_are_named(name, save, message):
    with pytest.raises(ValueError, match=message):
        READERS[name].read(save(READERS[name].table)[0])


@pytest.mark.parametrize("name", ["long", "curves", "sequences"])
def test_the_order_of_day_and_month_is_never_guessed(name):
    reader = READERS[name]
    dates = reader.table["visit time"].map({0: "02/03/2024", 3: "05/03/2024", 14: "06/03/2024"})
    path, _ = text()(reader.table.assign(**{"visit time": dates}))
    with pytest.raises(ValueError, match=r"'02/03/2024'.*dayfirst="):
        reader.read(path)
    for dayfirst, days in [(True, {0, 3, 4}), (False, {0, 90, 121})]:
        result = reader.read(path, dayfirst=dayfirst)
        assert_array_equal(reader.cells(result), reader.expected)
        assert name == "sequences" or set(result["time"].values) == days
