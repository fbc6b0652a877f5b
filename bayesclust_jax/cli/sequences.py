"""`bayesclust sequences`."""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import bayesclust_jax as bc
from bayesclust_jax.cli import clustering
from bayesclust_jax.cli.clustering import Sampling
from bayesclust_jax.cli.options import (
    DayFirst,
    Decimal,
    ExactIds,
    Output,
    Reading,
    given,
    modelling,
    reading,
    switch,
    table,
)
from bayesclust_jax.cli.partition import PartitionPrior
from bayesclust_jax.cli.wording import option

if TYPE_CHECKING:
    from bayesclust_jax.optimum import Optimum

_OF_BOTH = ("seed", "devices", "weight_concentration")


def _em(help: str, metavar: str | None = None) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="EM")


def sequences(
    file: Annotated[Path, table("A row per event, or a row per individual.")],
    *,
    output: Output,
    state: Annotated[str | None, reading("COLUMN", "The states, in a log of events.")] = None,
    order: Annotated[str | None, reading("COLUMN", "Positions or timestamps.")] = None,
    session: Annotated[str | None, reading("COLUMN", "What divides events into visits.")] = None,
    session_gap: Annotated[
        str | None, reading("PAUSE", "A longer one starts a new visit, as in 30min.")
    ] = None,
    states: Annotated[str | None, reading("LIST", "The alphabet, as in home,news,sport.")] = None,
    min_count: Annotated[int | None, reading("N", "Pool the states with fewer events.")] = None,
    layout: Reading,
    decimal: Decimal = None,
    dayfirst: DayFirst = None,
    exact_ids: ExactIds = False,
    end_state: Annotated[
        bool, switch("--end-state", "Lengths count as evidence.", "Model")
    ] = False,
    count_sessions: Annotated[
        bool, switch("--count-sessions", "The number of visits counts as evidence.", "Model")
    ] = False,
    num_components: Annotated[
        str | None,
        modelling("One number, or several to choose from: 1-8 or 2,4,8.", metavar="LIST"),
    ] = None,
    method: Annotated[
        Literal["map", "ml", "mcmc"] | None,
        modelling("By default, map (EM for the mode) given a number of components, or else mcmc."),
    ] = None,
    partition: PartitionPrior,
    criterion: Annotated[
        Literal["bic", "icl", "heldout"] | None, _em("What chooses among several; by default, bic.")
    ] = None,
    covariate: Annotated[
        list[str] | None, _em("A column that drives the weights. Repeat for more.", "COLUMN")
    ] = None,
    num_starts: Annotated[int | None, _em("Short runs in each round of the search.", "N")] = None,
    max_steps: Annotated[int | None, _em("Steps after which to give up.", "N")] = None,
    sampling: Sampling,
) -> None:
    """Cluster individuals by their sequences of states."""
    counts = _counts(num_components)
    method = method or ("map" if counts else "mcmc")
    of_em = given(
        criterion=criterion, covariate=covariate, num_starts=num_starts, max_steps=max_steps
    )
    of_mcmc = given(**sampling._asdict(), **partition._asdict())
    _check_method(method, counts, of_em, [name for name in of_mcmc if name not in _OF_BOTH])
    data = bc.data.sequences(
        file,
        state=state,
        order=order,
        session=session,
        session_gap=session_gap,
        states=None if states is None else [name.strip() for name in states.split(",")],
        min_count=min_count,
        dayfirst=dayfirst,
        exact_ids=exact_ids,
        **layout.arguments(exclude=[*(layout.exclude or ()), *(covariate or ())], decimal=decimal),
    )
    model = bc.Mixture(
        bc.MarkovChain(end_state=end_state, count_sessions=count_sessions),
        partition.build(max(counts, default=None)),
    )
    if method == "mcmc":
        clustering.cluster(model, data, [file], sampling, output)
    else:
        destination = output.claim(clustering.files(model), [file])
        best = _optimized(model, data, counts, method=method, **sampling.arguments(), **of_em)
        clustering.deliver(best, f"Clusters in {file.name}", destination, output, sampling)


def _counts(text: str | None) -> list[int]:
    counts: set[int] = set()
    for part in () if text is None else text.split(","):
        ends = re.fullmatch(r"\s*([1-9]\d{0,3})\s*(?:-\s*(\d{1,4})\s*)?", part)
        if not ends or not (some := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            raise ValueError(
                f"--num-components takes a number, a range such as 1-8, or a list such as 2,4,8; "
                f"not {text!r}."
            )
        counts.update(some)
    return sorted(counts)


def _check_method(method: str, counts: list[int], of_em: Any, of_mcmc: Any) -> None:
    """An option of the other method would be ignored, so it is refused."""
    if method != "mcmc" and not counts:
        raise ValueError(f"--method {method} needs --num-components, such as 3 or 1-8.")
    if method == "mcmc" and len(counts) > 1:
        raise ValueError("--method mcmc takes one number in --num-components, or none.")
    for name in of_em if method == "mcmc" else of_mcmc:
        use = "EM, which needs --num-components" if method == "mcmc" else "--method mcmc"
        raise ValueError(f"{option(name)} is for {use}.")
    if "criterion" in of_em and len(counts) == 1:
        raise ValueError("--criterion chooses among several --num-components, such as 1-8.")


def _optimized(
    model: "bc.Mixture", data: Any, counts: list[int], covariate: Any = None, **run: Any
) -> "Optimum":
    with warnings.catch_warnings(action="ignore", category=bc.ConvergenceWarning):
        if len(counts) == 1:
            return model.optimize(data, covariates=covariate, **run)
        return model.select(data, counts, covariates=covariate, **run).best
