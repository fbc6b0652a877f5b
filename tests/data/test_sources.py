"""AnnData, sparse matrices and workbooks."""

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from bayesclust_jax import data

CELLS = np.array([[1, 0, 1], [0, 0, 1], [1, 1, 0], [0, 1, 0]])
VALUES = {
    "binary": data.binary,
    "categorical": data.categorical,
    "counts": lambda source: data.counts(source)["count"],
    "vectors": lambda source: data.vectors(source)["value"],
    "expression": lambda source: data.expression(source).X,
    "series": data.series,
    "variables": lambda source: data.variables(
        {"X": source} if sparse.issparse(source) else source
    )["X"],
}


def annotated(cells, names=("007", "b", "c", "d")):
    obs = pd.DataFrame({"sample": pd.Categorical(list("xxyy")), "depth": [1.0, 2, 3, 4]}, names)
    return anndata.AnnData(cells, obs, pd.DataFrame(index=["SEPT2", "g2", "g3"]))


@pytest.mark.parametrize("reader", VALUES)
def test_sparse_and_anndata_give_the_dense_result(reader):
    matrix = sparse.csr_matrix(CELLS)
    sources = [matrix, sparse.coo_array(CELLS), annotated(CELLS), annotated(matrix, list("0123"))]
    for source in sources:
        assert_array_equal(VALUES[reader](source), CELLS)


@pytest.mark.parametrize("reader", VALUES)
def test_what_cannot_be_made_dense_is_refused(reader):
    with pytest.raises(ValueError, match=r"sparse 10,000,000 x 1,000,000 table dense.*GB"):
        VALUES[reader](sparse.coo_array((10**7, 10**6)))


def test_the_annotations_of_an_anndata_serve_as_columns():
    source = annotated(sparse.csr_matrix(CELLS))
    counts = data.counts(source, size_factors="depth")
    assert counts["item"].values.tolist() == ["007", "b", "c", "d"]
    assert counts["feature"].values.tolist() == ["SEPT2", "g2", "g3"]
    assert counts["sample"].values.tolist() == list("xxyy")
    assert_array_equal(counts["size_factor"], [1, 2, 3, 4])
    assert data.expression(source, label="sample").y.to_dict() == dict(
        zip(source.obs_names, "xxyy", strict=True)
    )


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in [["gene", "a", "b"], [7, 1.234, 2], [12, 3, "4,5"]]:
        book.active.append(row)
    book.active["A2"].number_format = "000"
    return book


def test_a_workbook_reads_as_it_is_shown(book, tmp_path):
    sheet = book.create_sheet("samples")
    for row in [["column", "time"], ["b", 0], ["a", 5]]:
        sheet.append(row)
    book.save(path := tmp_path / "study.xlsx")
    samples = data.File(path, sheet="samples")
    found = data.timecourse(path, sheet=0, samples=samples, decimal=",")
    assert found.to_dataset().sizes == {"item": 2, "time": 2, "replicate": 1}
    assert_array_equal(found.sel(item=["007", "12"])[..., 0], [[2, 1.234], [4.5, 3]])
    with pytest.raises(ValueError, match=r"sheet=.*sample sheet.*File"):
        data.timecourse(path, sheet=0, samples=path)
    with pytest.raises(ValueError, match="only 'Sheet', 'samples'"):
        data.vectors(path, sheet="results")


@pytest.mark.parametrize(
    ("cell", "message"),
    [("#DIV/0!", "line 3.*'b': '#DIV/0!'"), ("=B3*2", "cell C3 has a formula but not its value")],
)
def test_a_faulty_cell_is_no_gap(book, tmp_path, cell, message):
    book.active["C3"] = cell
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match=message):
        data.vectors(tmp_path / "t.xlsx")
