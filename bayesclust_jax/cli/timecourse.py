"""`bayesclust timecourse` and `bayesclust demo`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import bayesclust_jax as bc
from bayesclust_jax.cli import clustering
from bayesclust_jax.cli.clustering import Sampling
from bayesclust_jax.cli.options import (
    DayFirst,
    Decimal,
    ExactIds,
    Out,
    Output,
    Overwrite,
    Quiet,
    Reading,
    check_positive,
    modelling,
    numbers,
    reading,
    switch,
    table,
)


def timecourse(
    file: Annotated[Path, table("A row per item, or a row per measurement.")],
    *,
    output: Output,
    times: Annotated[
        str | None, reading("LIST", 'Times of a table with a row per item: 0,5,10 or "0 5 10".')
    ] = None,
    samples: Annotated[
        Path | None, reading("FILE", "A sample sheet: each data column's name, time and replicate.")
    ] = None,
    time: Annotated[
        str | None, reading("COLUMN", "Times, in a long table or sample sheet.")
    ] = None,
    replicate: Annotated[str | None, reading("COLUMN", "Replicates, likewise.")] = None,
    condition: Annotated[
        str | None, reading("COLUMN", "Conditions, likewise: each gets its own curve.")
    ] = None,
    value: Annotated[str | None, reading("COLUMN", "Values, in a long table.")] = None,
    standardize: Annotated[
        str | None, reading("METHOD", "center, zscore or first: cluster by shape.")
    ] = None,
    layout: Reading,
    decimal: Decimal = None,
    dayfirst: DayFirst = None,
    exact_ids: ExactIds = False,
    process: Annotated[
        Literal["ou", "brownian", "drift", "independent"],
        modelling("Prior on the mean curves: ou, brownian, drift or independent.", metavar="NAME"),
    ] = "ou",
    direct_priors: Annotated[
        bool,
        switch(
            "--direct-priors",
            "DIRECT's priors, for log fold changes, in place of ones scaled to the data.",
            "Model",
        ),
    ] = False,
    concentration: Annotated[
        float | None, modelling("Fix the concentration. Larger values favour more clusters.")
    ] = None,
    concentration_shape: Annotated[
        float | None, modelling("Shape of its Gamma prior: 1, or 0.01 with --direct-priors.")
    ] = None,
    concentration_rate: Annotated[float | None, modelling("Rate of its Gamma prior: 1.")] = None,
    sampling: Sampling,
) -> None:
    """Cluster replicated time courses."""
    data = bc.data.timecourse(
        file,
        times=numbers("--times", times, float, "0,5,10"),
        samples=samples,
        time=time,
        replicate=replicate,
        value=value,
        condition=condition,
        standardize=standardize,
        dayfirst=dayfirst,
        exact_ids=exact_ids,
        **layout.arguments(decimal=decimal),
    )
    family: Any = (
        bc.TimeCourse.direct_defaults(process) if direct_priors else bc.TimeCourse(process)
    )
    if condition:
        family = bc.Product.alike(family, data)
    prior = _concentration(concentration, concentration_shape, concentration_rate, direct_priors)
    model = bc.Mixture(family, bc.DirichletProcess(prior))
    clustering.cluster(model, data, [file, samples], sampling, output)


def demo(out: Out = Path("demo"), overwrite: Overwrite = False, quiet: Quiet = False) -> None:
    """Simulate 120 genes, cluster them, and compare with the truth."""
    from bayesclust_jax.demo import TIMES, TRUTH, agreement, genes

    output, model, made = Output(out, overwrite, quiet), bc.Mixture(bc.TimeCourse()), genes()
    destination = output.claim(["genes.csv", *clustering.files(model)], [])
    fit = clustering.sample(model, bc.data.timecourse(made, times=TIMES), Sampling(), quiet)
    counts = fit.crosstab(TRUTH)
    again = f"The input is genes.csv, at --times {','.join(map(str, TIMES))}."
    further = [agreement(counts), counts, again]
    title = "Clusters of simulated genes"
    clustering.deliver(fit, title, destination, output, Sampling(), further, {"genes.csv": made})


def _concentration(
    fixed: float | None, shape: float | None, rate: float | None, direct: bool
) -> Any:
    from numpyro.distributions import Gamma

    given = {"": fixed, "-shape": shape, "-rate": rate}
    check_positive({f"--concentration{suffix}": value for suffix, value in given.items()})
    if fixed and (shape or rate):
        raise ValueError(
            "--concentration fixes it, so leave out --concentration-shape and --concentration-rate."
        )
    return fixed or Gamma(shape or (0.01 if direct else 1.0), rate or 1.0)
