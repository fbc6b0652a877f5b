"""A fit in words, as text and as HTML. The convergence verdict comes first."""

from html import escape
from typing import NamedTuple

import pandas as pd

MAX_ROWS = 30


class Report(NamedTuple):
    """Sentences, then tables under their headings."""

    converged: bool
    verdict: str
    overview: str
    tables: dict[str, pd.DataFrame]

    def text(self) -> str:
        tables = [
            f"{heading}\n{table.to_string(float_format=_number, max_rows=MAX_ROWS)}"
            for heading, table in self.tables.items()
        ]
        return "\n\n".join([self.verdict, self.overview, *tables])

    def html(self) -> str:
        colour = "#1a7f37" if self.converged else "#cf222e"
        tables = [
            f"<h4>{escape(heading)}</h4>"
            + table.to_html(float_format=_number, max_rows=MAX_ROWS, border=0)
            for heading, table in self.tables.items()
        ]
        # The classes stop notebooks from reading dollar signs in names as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f'<p style="color: {colour}"><strong>{escape(self.verdict)}</strong></p>'
            f"<p>{escape(self.overview)}</p>{''.join(tables)}</div>"
        )


def _number(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def verdict(diagnostics: pd.DataFrame, ran_until_converged: bool) -> str:
    """What the diagnostics mean, and what to do if they fail."""
    failed = diagnostics[~diagnostics["passed"]]
    if failed.empty:
        judged = diagnostics[diagnostics["r_hat"].notna()]
        if judged.empty:
            return "Converged: every draw is the same."
        return (
            f"Converged: R-hat is at most {judged['r_hat'].max():.3f} and the effective sample "
            f"size at least {judged['ess'].min():.0f}."
        )
    reasons = "; ".join(f"{name}: {reason}" for name, reason in failed["reason"].items())
    remedy = (
        "Run longer with a larger max_sweeps. If the chains still disagree, the posterior has "
        "separate modes: trust only the clusters that the co-clustering shows in all of them."
        if ran_until_converged
        else "Draw more samples, or leave num_samples out to run until the chains agree."
    )
    return f"NOT CONVERGED, so do not rely on these results ({reasons}). {remedy}"
