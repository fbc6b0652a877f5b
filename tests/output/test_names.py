"""Awkward names stay text in every kind of result: its page, plots, tables and saved file."""

import csv

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import bayesclust_jax as bc
from bayesclust_jax.output import nsc, results, stability
from bayesclust_jax.output.summary import write_summary
from tests.nsc.direct import tumours
from tests.output.pages import Page
from tests.stability.known import networks

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

# A formula, an element, mathematics that matplotlib cannot parse, and a path; yet never shortened.
MARK = "=<q>$^$/é"
NAMES = [f"{MARK}{n}" for n in range(12)]
SIDE = np.arange(12) % 2
KEPT = pd.DataFrame({NAMES[10]: np.take(NAMES, np.arange(12) // 6), NAMES[11]: range(12)}, NAMES)


def tables():
    rng = np.random.default_rng(0)
    events = {"id": np.repeat(NAMES, 4), "state": rng.choice(NAMES[:3], 48)}

    def wide(values):
        return pd.DataFrame(values, pd.Index(NAMES, name="id"), NAMES[:3]).join(KEPT)

    how = {"exclude": list(KEPT)}
    levels = np.take(NAMES, SIDE[:, None] + rng.integers(0, 2, (12, 3)))
    counts = rng.poisson(1 + 9 * SIDE[:, None], (12, 3))
    return {
        "Categorical": lambda: bc.data.categorical(wide(levels), **how),
        "Poisson": lambda: bc.data.counts(wide(counts), **how),
        "Gaussian": lambda: bc.data.vectors(wide(counts + rng.random((12, 3))), **how),
        "MarkovChain": lambda: bc.data.sequences(pd.DataFrame(events), id="id", state="state"),
    }


@pytest.fixture
def labels(monkeypatch):
    """Gathers the text of each figure in place of a picture."""
    labels = []

    def gather(plot, path):
        for text in plot().findobj(Text):
            if "$" in text.get_text() and text.get_visible():
                assert not text.get_parse_math(), f"{path.name}: {text}"
                labels.append(text.get_text())
        path.touch()
        return path

    for writers in (nsc, results, stability):
        monkeypatch.setattr(writers, "write_picture", gather)
    return labels


def assert_text(html):
    page = Page(html)
    assert "q" not in page.tags and MARK in page.text


def assert_all_text(folder, parts, labels):
    write_summary(folder, MARK, parts)
    assert_text((folder / "summary.html").read_text(encoding="utf-8"))
    assert any(MARK in label for label in labels)
    cells = set()
    for path in folder.glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            cells.update(*csv.reader(file))
    assert f"'{NAMES[0]}" in cells and not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize("family", tables())
def test_a_mixture(family, labels, tmp_path):
    data = tables()[family]()
    covariates = KEPT if family == "Categorical" else None
    model = bc.Mixture(getattr(bc, family)(), bc.FiniteMixture(2))
    chosen = model.select(data, [2], covariates=covariates, num_starts=2)
    fit = chosen.best
    results.write_results(fit, tmp_path, {})
    assert_all_text(tmp_path, [fit._report(), *results.write_pictures(fit, tmp_path)], labels)
    assert bc.load(tmp_path / "fit.nc").assignments.equals(fit.assignments)
    if covariates is not None:
        for shown in (chosen, fit, fit.data):
            assert_text(shown._repr_html_())


def test_a_classifier(labels, tmp_path):
    X, y = tumours()
    X, y = X.set_axis(X.columns.str.replace("g", MARK), axis=1), MARK + y
    X.index = y.index = [f"{MARK}{n}" for n in range(len(X))]
    model = bc.NearestShrunkenCentroids(priors=dict.fromkeys(y, 1 / 3)).fit(X, y)
    new = bc.data.expression(X.assign(**{"class": y}))
    parts = nsc.write_fit(model, tmp_path) + nsc.write_predictions(model, new, tmp_path)
    assert_all_text(tmp_path, parts, labels)
    assert_text(model._repr_html_())
    assert bc.load(tmp_path / "fit.nc").predict(X).tolist() == model.predict(X).tolist()


def test_stable_clusters(labels, tmp_path):
    subjects = {
        name: pd.DataFrame(networks(n, 48), columns=NAMES) for n, name in enumerate(NAMES[:2])
    }
    result = bc.basc(subjects, [3, 5], strata=[MARK, MARK], progress_bar=False)
    assert_all_text(tmp_path, stability.write_results(result, tmp_path, None, False), labels)
    assert_text(result._repr_html_())
    assert bc.load(tmp_path / "basc.nc").equals(result)
