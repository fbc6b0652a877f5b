"""The files that every run writes."""

import warnings
from pathlib import Path

from bayesclust_jax.fit import Fit
from bayesclust_jax.output.spreadsheet import write_csv
from bayesclust_jax.summaries.report import Report

MAX_COCLUSTERING_ITEMS = 2000
PLOTS = {
    "clusters.png": Fit.plot_clusters,
    "standard_deviations.png": Fit.plot_standard_deviations,
    "membership_pca.png": Fit.plot_membership_pca,
    "coclustering.png": Fit.plot_coclustering,
    "num_clusters.png": Fit.plot_num_clusters,
}
TABLES = {
    "assignments.csv": lambda fit: fit.assignments,
    "membership.csv": lambda fit: fit.membership,
    "clusters.csv": lambda fit: fit.clusters,
    "mean_curves.csv": lambda fit: (
        fit.parameters["mean_curve"].stack(row=["cluster", "time"]).T.to_pandas()
    ),
    "num_clusters.csv": lambda fit: fit.p_num_clusters.to_frame(),
}
FILES = ("summary.txt", "summary.html", "fit.nc", "coclustering.csv", *TABLES, *PLOTS)
PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<title>bayesclust summary</title>
<style>
body {{ font-family: sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em }}
td, th {{ padding: 0.15em 0.6em; text-align: right }}
img {{ display: block; max-width: 100%; max-height: 95vh; margin: 2em 0 }}
</style>
{report}
{images}
</html>
"""


def write_results(fit: Fit, folder: Path) -> list[str]:
    """Write the saved fit, the tables and the plots. Returns remarks on what was left out."""
    fit.save(folder / "fit.nc")
    for name, table in TABLES.items():
        write_csv(folder / name, table(fit))
    with warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box, which needs no lines of Python about it.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for name, plot in PLOTS.items():
            plot(fit).savefig(folder / name, dpi=130)
    if len(fit.labels) > MAX_COCLUSTERING_ITEMS:
        return [f"coclustering.csv is left out for more than {MAX_COCLUSTERING_ITEMS:,} items."]
    write_csv(folder / "coclustering.csv", fit.coclustering().round(6))
    return []


def write_summary(report: Report, folder: Path) -> None:
    """The report as text, and as a page that also shows the plots."""
    (folder / "summary.txt").write_text(report.text() + "\n", encoding="utf-8")
    images = "\n".join(f'<img src="{name}" alt="{Path(name).stem}">' for name in PLOTS)
    page = PAGE.format(report=report.html(), images=images)
    (folder / "summary.html").write_text(page, encoding="utf-8")
