"""`bayesclust nsc`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import bayesclust_jax as bc
from bayesclust_jax.cli.options import (
    Decimal,
    GenesInRows,
    Output,
    Reading,
    modelling,
    reading,
    table,
)

if TYPE_CHECKING:
    from bayesclust_jax.data.expression_table import Expression


def nsc(
    file: Annotated[Path, table("Training samples: a row each, with a column per gene.")],
    *,
    output: Output,
    test: Annotated[Path | None, reading("FILE", "Samples to classify, laid out alike.")] = None,
    label: Annotated[str | None, reading("COLUMN", "The classes, if not 'class'.")] = None,
    groups: Annotated[
        str | None, reading("COLUMN", "Samples to hold out together, such as a patient's.")
    ] = None,
    samples: Annotated[
        Path | None, reading("FILE", "A sample sheet: each sample's name, class and group.")
    ] = None,
    genes_in_rows: GenesInRows = False,
    layout: Reading,
    decimal: Decimal = None,
    method: Annotated[
        Literal["STh", "HTh", "OTh", "STh3", "HTh3", "OTh3"],
        modelling(
            "STh (soft rule, as in PAM), HTh (hard) or OTh (order); STh3, HTh3 or OTh3 for a "
            "variance per class.",
            metavar="NAME",
        ),
    ] = "HTh3",
    threshold: Annotated[float | None, modelling("Fix the threshold, with no search.")] = None,
    offset_percent: Annotated[float, modelling("The percentile added to every spread.")] = 50,
    priors: Annotated[
        str | None,
        modelling(
            "Of the classes: uniform, or as in A=0.7,B=0.3; by default, their shares.",
            metavar="LIST",
        ),
    ] = None,
    sign: Annotated[
        Literal["both", "positive", "negative"],
        modelling("both, or only positive (raised) or negative genes.", metavar="NAME"),
    ] = "both",
    num_folds: Annotated[int | None, modelling("Folds; by default, up to 10.")] = None,
    seed: Annotated[int, modelling("The same seed gives the same folds.")] = 0,
    compare: Annotated[
        int | None, modelling("Also compare all six methods, over this many runs.")
    ] = None,
) -> None:
    """Train a shrunken-centroid classifier, and estimate its error."""
    options: dict[str, Any] = {
        "offset_percent": offset_percent,
        "priors": _priors(priors),
        "sign": sign,
    }
    if seed < 0 or (compare is not None and compare < 1):
        raise ValueError("--seed must be at least 0, and --compare at least 1.")
    how = layout.arguments(
        label=label, samples=samples, genes_in_rows=genes_in_rows, decimal=decimal
    )
    data = bc.data.expression(file, groups=groups, **how)
    if data.y is None:
        raise ValueError(f"{(samples or file).name} has no 'class'. Name the classes in --label.")
    new = bc.data.expression(test, genes=data.X.columns, **how) if test else None

    from bayesclust_jax.output import nsc as writers
    from bayesclust_jax.output.summary import write_summary

    destination = output.claim(writers.file_names(bool(test), bool(compare)), [file, test, samples])
    model = bc.NearestShrunkenCentroids(
        method=method, threshold=threshold, cv=num_folds, random_state=seed, **options
    )
    model.fit(data.X, data.y, data.groups)
    test_set = _labelled(new)
    nested = None if test_set else _nested(model, data)
    if compare:
        options |= {"num_runs": compare, "seed": seed, "num_folds": num_folds}
        comparison = bc.nsc.compare(
            data.X, data.y, *test_set, groups=data.groups, progress_bar=not output.quiet, **options
        )
    with destination.staged() as folder:
        parts = [f"Read as: {data.layout}.", *writers.write_fit(model, folder)]
        if new:
            parts += writers.write_predictions(model, new, folder)
        if isinstance(nested, ValueError):
            parts.append(f"The error could not be estimated. {nested}")
        elif nested is not None:
            parts += writers.write_nested(model, nested, data.y, folder)
        if compare:
            parts += writers.write_comparison(comparison, folder)
        summary = write_summary(folder, f"A classifier for {file.name}", parts)
    output.tell(summary, destination)


def _nested(model: "bc.NearestShrunkenCentroids", data: "Expression") -> Any:
    """Held-out class probabilities; or why there are none, since the fit itself stands."""
    try:
        run = bc.nsc.nested_cross_validate(model, data.X, data.y, cv=model.cv, groups=data.groups)
    except ValueError as error:
        return error
    return run.probabilities


def _labelled(new: "Expression | None") -> tuple[Any, ...]:
    """The new samples whose classes are known, and those classes; or nothing."""
    if new is None or new.y is None or new.y.isna().all():
        return ()
    return new.X[new.y.notna()], new.y.dropna()


def _priors(text: str | None) -> str | dict[str, float] | None:
    if text is None or text == "uniform":
        return text
    try:
        pairs = [pair.rsplit("=", 1) for pair in text.split(",")]
        return {name.strip(): float(share) for name, share in pairs}
    except ValueError:
        raise ValueError(f"--priors takes uniform, or A=0.7,B=0.3, not {text!r}.") from None
