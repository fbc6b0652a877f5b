"""A fit in words, as text and as HTML. The convergence verdict comes first."""

from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

import pandas as pd

from bayesclust_jax.summaries.convergence import MAX_RHAT, MIN_ESS

MAX_ROWS = 30
MAX_MASS_AT_LIMIT = 0.01


class Report(NamedTuple):
    """Sentences, then tables under their headings."""

    converged: bool
    verdict: str
    overview: str
    tables: dict[str, pd.DataFrame]
    priors: dict[str, str]
    remarks: Sequence[str] = ()

    def text(self) -> str:
        tables = [
            f"{heading}\n{table.to_string(float_format=_number, max_rows=MAX_ROWS, index=False)}"
            for heading, table in self.tables.items()
        ]
        priors = "\n".join(["Priors", *self._prior_lines()])
        sentences = "\n".join([self.overview, *self.remarks])
        return "\n\n".join([self.verdict, sentences, *tables, priors])

    def html(self) -> str:
        colour = "#1a7f37" if self.converged else "#cf222e"
        tables = [
            f"<h4>{escape(heading)}</h4>"
            + table.to_html(float_format=_number, max_rows=MAX_ROWS, index=False, border=0)
            for heading, table in self.tables.items()
        ]
        priors = "\n".join(self._prior_lines())
        sentences = "".join(f"<p>{escape(line)}</p>" for line in (self.overview, *self.remarks))
        # The classes stop notebooks from reading dollar signs in names as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f'<p style="color: {colour}"><strong>{escape(self.verdict)}</strong></p>'
            f"{sentences}{''.join(tables)}"
            f"<h4>Priors</h4><pre>{escape(priors)}</pre></div>"
        )

    def _prior_lines(self) -> list[str]:
        width = max(map(len, self.priors))
        return [f"{name:{width}}  {prior}" for name, prior in self.priors.items()]


def describe(
    run: dict[str, Any],
    diagnostics: pd.DataFrame,
    draws: tuple[int, int],
    p_num_clusters: pd.Series,
    p_num_components: pd.Series | None,
    clusters: pd.DataFrame,
    replicas: pd.DataFrame | None,
) -> Report:
    """The report on a `run` that kept `draws`, as (chains, draws in each)."""
    thinned = f", thinned by {run['thinning']}," if run["thinning"] > 1 else ""
    overview = (
        f"{counted(clusters['size'].sum(), 'item')} in {counted(len(clusters), 'cluster')} "
        f"({run['family']}, {run['partition']}). {counted(draws[0], 'chain')} of "
        f"{counted(draws[1], 'draw')}{thinned} after {counted(run['num_warmup'], 'sweep')} of "
        "warm-up."
    )
    medians = clusters.filter(regex="_median$").drop(columns="weight_median")
    medians.columns = medians.columns.str.removesuffix("_median")
    shown = clusters[["size", "certainty"]].join(medians)
    counts, remarks = p_num_clusters.nlargest(10).sort_index().round(3).reset_index(), []
    if p_num_components is not None:
        both = pd.DataFrame({"clusters": p_num_clusters, "components": p_num_components}).fillna(0)
        counts = both.loc[both.max(axis=1).nlargest(10).index].sort_index().round(3)
        counts = counts.add_prefix("probability_of_").rename_axis("number").reset_index()
        remarks = _on_components(run["partition_settings"]["truncated_at"], p_num_components)
    tables = {"Number of clusters": counts, "Clusters (posterior medians)": shown.reset_index()}
    if replicas is not None:
        tables["Replicas (means over chains)"] = replicas.groupby("replica").mean().reset_index()
    words, converged = verdict(diagnostics, run["until_converged"]), diagnostics["passed"].all()
    if run.get("interrupted"):
        words = f"INTERRUPTED: these are the draws so far. {words}"
    return Report(bool(converged), words, overview, tables, run["priors"], remarks)


def _on_components(limit: int | None, probabilities: pd.Series) -> list[str]:
    remarks = [
        "Components are the K of the model, and may be empty. Clusters are those that hold items."
    ]
    if (piled := probabilities.get(limit, 0.0)) > MAX_MASS_AT_LIMIT:
        remarks.append(
            f"The prior ends at {counted(limit or 0, 'component')}, where {piled:.0%} of the "
            "posterior lies. The data may want more: raise max_components."
        )
    return remarks


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def _number(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def verdict(diagnostics: pd.DataFrame, ran_until_converged: bool) -> str:
    """What the diagnostics mean, and what to do if they fail."""
    failed = diagnostics[~diagnostics["passed"]]
    if failed.empty:
        # The others passed by being constant, or nearly so, where these two statistics mislead.
        usual = (diagnostics["r_hat"] <= MAX_RHAT) & (diagnostics["ess"] >= MIN_ESS)
        judged, steady = diagnostics[usual], diagnostics.index[~usual]
        if judged.empty:
            return "Converged: the draws hardly vary."
        note = f" Constant or nearly so: {', '.join(steady)}." if len(steady) else ""
        return (
            f"Converged: R-hat is at most {judged['r_hat'].max():.3f} and the effective sample "
            f"size at least {judged['ess'].min():.0f}.{note}"
        )
    reasons = "; ".join(f"{name}: {reason}" for name, reason in failed["reason"].items())
    remedy = (
        "Run longer, with fit.extend() or a larger max_sweeps. If the chains still disagree, the "
        "posterior has separate modes: try heats=8, or trust only the groups whose co-clustering "
        "probabilities are near 1."
        if ran_until_converged
        else "Draw more samples, or leave num_samples out to run until the chains agree."
    )
    return f"NOT CONVERGED, so do not rely on these results ({reasons}). {remedy}"
