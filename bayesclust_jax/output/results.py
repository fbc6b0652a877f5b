"""The tables and plots of a fitted mixture."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from bayesclust_jax import plots
from bayesclust_jax.data.joined import prefixed
from bayesclust_jax.families import Family, Product
from bayesclust_jax.fit import Fit
from bayesclust_jax.optimum import Optimum
from bayesclust_jax.output import summary
from bayesclust_jax.output.pictures import write_picture
from bayesclust_jax.output.spreadsheet import write_csv
from bayesclust_jax.result import Result

MAX_COCLUSTERING_ITEMS = 2000
MAX_MISSING_CELLS = 1_000_000
_OF_TABLES = {"probabilities.csv": "probability"}
# By family, a file for each parameter that is more than one number per cluster.
PARAMETER_FILES = {
    "Bernoulli": _OF_TABLES,
    "Categorical": _OF_TABLES,
    "Curves": {"mean_curves.csv": "mean_curve", "curve_coefficients.csv": "coefficients"},
    "Gaussian": {"means.csv": "mean", "covariances.csv": "covariance", "variances.csv": "variance"},
    "MarkovChain": {"initial.csv": "initial", "transitions.csv": "transition"},
    "TimeCourse": {"mean_curves.csv": "mean_curve"},
}
COMMON_PLOTS = (
    "membership_pca", "coclustering", "num_clusters", "ladder", "certainty", "criteria",
    "objective", "weights",
)  # fmt: skip
COMMON_FILES = (
    *summary.FILES, "fit.nc", "assignments.csv", "membership.csv", "clusters.csv",
    "coclustering.csv", "num_clusters.csv",
)  # fmt: skip
OCCASIONAL_FILES = (
    "num_components.csv", "replicas.csv", "missing.csv", "criteria.csv", "coefficients.csv",
)  # fmt: skip


def files(family: Family) -> tuple[str, ...]:
    """All that a run may write, other than its draws."""
    images = [f"{name}.png" for name in (*plots.of_family(family), *COMMON_PLOTS)]
    return (*COMMON_FILES, *OCCASIONAL_FILES, *parameter_files(family), *images)


def parameter_files(family: Family) -> dict[str, str]:
    """The parameter that each file holds."""
    if not isinstance(family, Product):
        return PARAMETER_FILES.get(type(family).__name__, {})
    return {
        prefixed(block.name, file): prefixed(block.name, name)
        for block in family.blocks
        for file, name in parameter_files(block.family).items()
    }


def write_results(result: Result, folder: Path, others: Mapping[str, pd.DataFrame]) -> list[str]:
    """Write the saved result, its tables and `others`. Returns remarks on what was left out."""
    result.save(folder / "fit.nc")
    remarks = []
    for name, table in {**_tables(result), **others}.items():
        write_csv(folder / name, table)
    if len(result.labels) > MAX_COCLUSTERING_ITEMS:
        remarks.append(
            f"coclustering.csv is left out for more than {MAX_COCLUSTERING_ITEMS:,} items."
        )
    else:
        write_csv(folder / "coclustering.csv", result.coclustering().round(6))
    if isinstance(result, Fit) and "probability" in result.idata["parameters"]:
        if (count := int(result._data.isnull().sum())) > MAX_MISSING_CELLS:
            remarks.append(f"missing.csv is left out for more than {MAX_MISSING_CELLS:,} cells.")
        elif count:
            write_csv(folder / "missing.csv", result.missing_probabilities.round(6).to_frame())
    return remarks


def write_pictures(result: Result, folder: Path) -> list[Path]:
    return [write_picture(plot, folder / f"{name}.png") for name, plot in _plots(result).items()]


def _tables(result: Result) -> dict[str, pd.DataFrame]:
    tables = {
        "assignments.csv": result.assignments,
        "membership.csv": result.membership,
        "clusters.csv": result.clusters,
    }
    parameters = result.parameters
    for file, name in parameter_files(result._family).items():
        if name in parameters:
            tables[file] = _by_entry(parameters[name])
    if isinstance(result, Fit):
        tables["num_clusters.csv"] = result.p_num_clusters.to_frame()
        if result._p_components is not None:
            tables["num_components.csv"] = result.p_num_components.to_frame()
        if result._has_replicas:
            tables["replicas.csv"] = result.replicas
    if isinstance(result, Optimum):
        if (criteria := result.criteria) is not None:
            tables["criteria.csv"] = criteria
        if result._run["covariates"]:
            tables["coefficients.csv"] = result.coefficients
    return tables


def _by_entry(parameter: xr.DataArray) -> Any:
    """A row per cluster and entry, and a column per statistic."""
    return parameter.stack(row=parameter.dims[1:]).T.to_pandas()


def _plots(result: Result) -> dict[str, Callable[[], Any]]:
    figures: dict[str, Any] = {kind: partial(result.plot, kind) for kind in result.plot_kinds}
    figures |= {
        "membership_pca": result.plot_membership_pca,
        "coclustering": result.plot_coclustering,
    }
    if isinstance(result, Fit):
        figures["num_clusters"] = result.plot_num_clusters
        if result._has_replicas:
            figures["ladder"] = result.plot_ladder
    if isinstance(result, Optimum):
        figures |= {"certainty": result.plot_certainty, "objective": result.plot_objective}
        if result.criteria is not None:
            figures["criteria"] = result.plot_criteria
        if result._run["covariates"]:
            figures["weights"] = result.plot_weights
    return figures
