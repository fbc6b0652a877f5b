"""`bayesclust basc`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import bayesclust_jax as bc
from bayesclust_jax.cli.options import (
    FORMATS,
    Decimal,
    Output,
    Reading,
    modelling,
    numbers,
    reading,
    sampling,
    switch,
)


def _sizes(help: str) -> Any:
    return modelling(help, metavar="LIST")


def _images(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="NIfTI")


def basc(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help=f"Per subject, a NIfTI image, or a table with a column per region: {FORMATS}.",
        ),
    ] = None,
    *,
    output: Output,
    runs: Annotated[
        bool, switch("--runs", "The files are runs of one subject.", "Reading")
    ] = False,
    subjects: Annotated[
        Path | None, reading("FILE", "In place of FILE, a table of subject, file and stratum.")
    ] = None,
    no_header: Annotated[
        bool, switch("--no-header", "Files hold numbers alone.", "Reading")
    ] = False,
    layout: Reading,
    decimal: Decimal = None,
    atlas: Annotated[Path | None, _images("IMAGE", "Numbered regions to average.")] = None,
    mask: Annotated[Path | None, _images("IMAGE", "Voxels in which to grow regions.")] = None,
    areas: Annotated[Path | None, _images("IMAGE", "Areas that no grown region spans.")] = None,
    region_size: Annotated[float, _images("MM3", "Volume at which growth stops.")] = 1000,
    scales: Annotated[str | None, _sizes("Numbers of clusters, as in 5,10,20; or a grid.")] = None,
    msteps: Annotated[
        bool | None, modelling("Keep the few scales that predict the rest; on without --scales.")
    ] = None,
    num_clusters: Annotated[str | None, _sizes("Size of each consensus, or 'contrast'.")] = None,
    subject_scales: Annotated[str | None, _sizes("The subjects' scale for each scale.")] = None,
    method: Annotated[
        Literal["ward", "average", "single", "complete", "kmeans"],
        modelling("Base clustering: ward, average, single, complete or kmeans.", metavar="NAME"),
    ] = "ward",
    bootstrap: Annotated[
        Literal["circular_block", "independent", "ar1b", "ar1g"],
        modelling("Resampling: circular_block, independent, ar1b or ar1g.", metavar="NAME"),
    ] = "circular_block",
    block_length: Annotated[str | None, _sizes("Rows in a block; 1 if independent.")] = None,
    resamples: Annotated[int, sampling("Replicates for each subject.")] = 100,
    group_resamples: Annotated[int | None, sampling("Replicates of the group: 100.")] = None,
    seed: Annotated[int, sampling("The same seed gives the same results.")] = 0,
) -> None:
    """Find stable clusters of regions, in one subject or a group."""
    if bool(files) == bool(subjects) or (runs and subjects):
        raise ValueError("Give either files (with --runs if of one subject) or --subjects.")
    if (atlas and mask) or (areas and not mask):
        raise ValueError("Give either --atlas, or --mask with or without --areas.")
    options: dict[str, Any] = {
        "scales": _whole_numbers("--scales", scales),
        "subject_scales": _whole_numbers("--subject-scales", subject_scales),
        "block_length": _whole_numbers("--block-length", block_length),
        "num_clusters": num_clusters
        if num_clusters == "contrast"
        else _whole_numbers("--num-clusters", num_clusters),
    }
    from bayesclust_jax.data.region_series import runs_in, series
    from bayesclust_jax.data.series_tables import read_subjects
    from bayesclust_jax.output import stability as writers
    from bayesclust_jax.output.summary import write_summary

    source: Any = files
    if subjects:
        source, options["strata"] = read_subjects(subjects)
    paths = runs_in(source)
    names = writers.names_in(output.folder, grown=bool(mask))
    destination = output.claim(names, [*map(Path, paths), subjects, atlas, mask, areas])
    try:
        regions: Any = atlas
        if mask:
            regions = bc.stability.parcellate(paths, mask, size=region_size, areas=areas)
        how: dict[str, Any] = layout.arguments(decimal=decimal, atlas=regions) | {
            "header": not no_header
        }
        if runs or len(source) == 1:
            source, how = series(paths, **how), {}
        result = bc.basc(
            source,
            msteps=msteps,
            method=method,
            bootstrap=bootstrap,
            resamples=resamples,
            group_resamples=group_resamples,
            seed=seed,
            progress_bar=not output.quiet,
            **options,
            **how,
        )
    except ImportError as error:  # it says which extra reads images
        raise ValueError(str(error)) from error
    title = f"Stable clusters in {Path(subjects or paths[0]).name}"
    title += f" and {len(paths) - 1} more" * (not subjects and len(paths) > 1)
    with destination.staged() as folder:
        parts = writers.write_results(result, folder, regions, grown=bool(mask))
        summary = write_summary(folder, title, parts)
    output.tell(summary, destination)


def _whole_numbers(option: str, text: str | None) -> list[int] | None:
    return numbers(option, text, int, "5,10,20")
