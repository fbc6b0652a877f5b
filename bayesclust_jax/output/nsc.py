"""The files that `bayesclust nsc` writes. Each writer returns its part of the summary."""

from pathlib import Path

import pandas as pd

from bayesclust_jax import nsc
from bayesclust_jax.data.expression_table import Expression
from bayesclust_jax.output.pictures import write_picture
from bayesclust_jax.output.spreadsheet import write_csv
from bayesclust_jax.output.summary import FILES, Part
from bayesclust_jax.plots import nsc as plots

FIT_FILES = ("fit.nc", "genes.csv", "centroids.csv", "centroids.png", "path.csv", "path.png")
PREDICTION_FILES = ("predictions.csv", "probabilities.png", "confusion.csv")
NESTED_FILES = tuple(f"cv_{name}" for name in PREDICTION_FILES)
COMPARISON_FILES = ("comparison.nc", "comparison.csv", "comparison.png")
SHOWN_GENES = 10


def file_names(predicting: bool, comparing: bool) -> tuple[str, ...]:
    optional = PREDICTION_FILES * predicting + COMPARISON_FILES * comparing
    return (*FILES, *FIT_FILES, *NESTED_FILES, *optional)


def write_fit(model: nsc.NearestShrunkenCentroids, folder: Path) -> list[Part]:
    model.save(folder / "fit.nc")
    genes = model.gene_table()
    write_csv(folder / "genes.csv", genes)
    write_csv(folder / "centroids.csv", model.centroids().loc[genes.index])
    pictures = [write_picture(model.plot_centroids, folder / "centroids.png")]
    if model.search_path_ is not None:
        write_csv(folder / "path.csv", model.search_path_.set_index("threshold"))
        pictures.append(write_picture(model.plot_path, folder / "path.png"))
    kept = (
        f"{model.method_} at the threshold {model.threshold_:.4g} keeps {len(genes)} of "
        f"{model.n_features_in_} genes."
    )
    strongest = [f"{kept} The strongest:", genes.head(SHOWN_GENES).round(2)]
    return [*(strongest if len(genes) else [kept]), *pictures]


def write_predictions(
    model: nsc.NearestShrunkenCentroids, new: Expression, folder: Path
) -> list[Part]:
    X = new.X.T if model.genes_in_rows else new.X
    probabilities = pd.DataFrame(model.predict_proba(X), new.X.index, model.classes_)
    paths = [folder / name for name in PREDICTION_FILES]
    return _write_classes("New samples", probabilities, new.y, *paths)


def write_nested(
    model: nsc.NearestShrunkenCentroids, held_out: pd.DataFrame, truth: pd.Series, folder: Path
) -> list[Part]:
    kind = "Nested cross-validation" if model.threshold is None else "Cross-validation"
    return _write_classes(kind, held_out, truth, *(folder / name for name in NESTED_FILES))


def write_comparison(comparison: nsc.Comparison, folder: Path) -> list[Part]:
    comparison.save(folder / "comparison.nc")
    recalls = comparison.recalls.add_prefix("recall_")
    write_csv(folder / "comparison.csv", comparison.summary.join(recalls))
    return [
        f"Runs: {comparison.data.sizes['run']}. Errors by {comparison.data.attrs['tested_on']}.",
        comparison.summary.round(3),
        write_picture(comparison.plot, folder / "comparison.png"),
    ]


def _write_classes(
    heading: str,
    probabilities: pd.DataFrame,
    truth: pd.Series | None,
    table_path: Path,
    plot_path: Path,
    confusion_path: Path,
) -> list[Part]:
    """From a row per sample and a column per class. `truth` may have gaps."""
    probabilities = probabilities.rename(columns=str)
    table = probabilities.add_prefix("probability_")
    table.insert(0, "predicted", probabilities.idxmax(axis=1))
    if truth is not None:
        table.insert(0, "true", truth.to_numpy())
    write_csv(table_path, table)
    known = table.dropna(subset="true") if "true" in table else table[:0]
    grouping = truth if len(known) == len(table) else None
    write_picture(lambda: plots.probabilities(probabilities, grouping), plot_path)
    if known.empty:
        counts = table["predicted"].value_counts()
        listed = ", ".join(f"{count} {name}" for name, count in counts.items())
        return [f"{heading}: predicted {listed}.", plot_path]
    true, predicted = known["true"].astype(str), known["predicted"]
    confusion = nsc.confusion_matrix(true, predicted, probabilities.columns)
    write_csv(confusion_path, confusion)
    wrong = true != predicted
    errors = (
        f"{heading}: {wrong.sum()} of {len(known)} misclassified ({wrong.mean():.1%}); balanced "
        f"accuracy {nsc.balanced_accuracy(true, predicted):.3f}."
    )
    return [errors, confusion, plot_path]
