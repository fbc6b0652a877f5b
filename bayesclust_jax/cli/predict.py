"""`bayesclust predict`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bayesclust_jax as bc
from bayesclust_jax.cli.options import (
    Decimal,
    ExactIds,
    GenesInRows,
    Output,
    Reading,
    reading,
    table,
)
from bayesclust_jax.cli.wording import option

if TYPE_CHECKING:
    from bayesclust_jax.result import Result

_OF_FILES = ("sheet", "encoding", "separator")
_OF_TIME_COURSES = (
    *Reading._fields, "decimal", "exact_ids", "samples", "time", "replicate", "value",
)  # fmt: skip
_OF_CLASSIFIERS = (*Reading._fields, "decimal", "samples", "label", "genes_in_rows")


def predict(
    saved: Annotated[Path, typer.Argument(metavar="SAVED", help="A saved fit, such as fit.nc.")],
    file: Annotated[Path, table("New items, laid out like those of the fit.")],
    *,
    output: Output,
    samples: Annotated[Path | None, reading("FILE", "A sample sheet for the new table.")] = None,
    time: Annotated[str | None, reading("COLUMN", "Times, of long time courses.")] = None,
    replicate: Annotated[str | None, reading("COLUMN", "Their replicates.")] = None,
    value: Annotated[str | None, reading("COLUMN", "Their values.")] = None,
    label: Annotated[str | None, reading("COLUMN", "Known classes, for a classifier.")] = None,
    genes_in_rows: GenesInRows = False,
    layout: Reading,
    decimal: Decimal = None,
    exact_ids: ExactIds = False,
) -> None:
    """Assign new items to the clusters or classes of a saved fit."""
    from bayesclust_jax.output import predictions
    from bayesclust_jax.output.summary import FILES, write_summary
    from bayesclust_jax.result import Result

    how = layout.arguments(
        decimal=decimal, samples=samples, time=time, replicate=replicate, value=value,
        label=label, genes_in_rows=genes_in_rows, exact_ids=exact_ids,
    )  # fmt: skip
    fit = bc.load(saved)
    write: Any
    if isinstance(fit, Result):
        new, names, write = _read(fit, file, how), predictions.FILES, predictions.write
    elif isinstance(fit, bc.NearestShrunkenCentroids):
        from bayesclust_jax.output import nsc

        _check_options(how, _OF_CLASSIFIERS, "a classifier")
        new = bc.data.expression(file, genes=fit.gene_names_, **how)
        names, write = nsc.PREDICTION_FILES, nsc.write_predictions
    else:
        raise ValueError(f"{saved} holds no fitted mixture or classifier, so it cannot predict.")
    destination = output.claim([*FILES, *names], [saved, file, samples])
    with destination.staged() as folder:
        summary = write_summary(folder, f"Predictions for {file.name}", write(fit, new, folder))
    output.tell(summary, destination)


def _read(fit: "Result", file: Path, layout: dict[str, Any]) -> Any:
    """The new items, read as the fit's own were."""
    family, like = fit._family, fit._data
    if isinstance(family, bc.Bernoulli | bc.Categorical):
        _check_options(layout, Reading._fields, "binary or categorical data")
        return bc.data.read_like(file, like, **layout)
    if isinstance(family, bc.TimeCourse):
        _check_options(layout, _OF_TIME_COURSES, "time courses")
        has_own_times = layout.keys() & {"samples", "time", "value"}
        times = None if has_own_times else like["time"].to_numpy()
        return bc.data.timecourse(file, times=times, **layout)
    if "arguments" in like.attrs and layout.pop("exact_ids", False):
        remembered = json.loads(like.attrs["arguments"]) | {"exact_ids": True}
        like = like.assign_attrs(arguments=json.dumps(remembered))
    kind = f"{type(family).__name__}, which remembers how its table was read"
    _check_options(layout, _OF_FILES, kind)
    return family.check(bc.data.File(file, **layout), like=like)


def _check_options(layout: dict[str, Any], valid: tuple[str, ...], kind: str) -> None:
    for name in layout:
        if name not in valid:
            raise ValueError(f"{option(name)} does not apply to a fit of {kind}.")
