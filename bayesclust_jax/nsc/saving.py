"""A classifier as a netCDF tree, and back."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils.validation import check_is_fitted

from bayesclust_jax.nsc.centroids import Centroids
from bayesclust_jax.nsc.comparison import Comparison
from bayesclust_jax.nsc.estimator import NearestShrunkenCentroids
from bayesclust_jax.nsc.labels import LABELS


def classifier_tree(model: NearestShrunkenCentroids) -> xr.DataTree:
    check_is_fitted(model)
    fit = model._centroids
    data = xr.Dataset(
        {
            "prior": ("class", model.priors_),
            "centre": ("gene", fit.centre[0, 0]),
            "delta": (("class", "gene"), fit.delta[0]),
            "scale": (("class", "gene"), fit.scale[0]),
            "variance": (("variance_of", "gene"), fit.variance[0]),
            "offset": ("variance_of", fit.offset[0, :, 0]),
        },
        {"class": _storable(pd.Index(model.classes_))},
        {
            "kind": "nsc",
            "method": model.method_,
            "threshold": model.threshold_,
            "parameters": json.dumps(_parameters(model), default=lambda value: value.tolist()),
        },
    )
    if model.gene_names_ is not None:
        data = data.assign_coords(gene=_storable(model.gene_names_))
    groups = {"/": data}
    if model.search_path_ is not None:
        data["fold_peak"] = ("fold", "gene"), model._fold_peaks
        groups["search"] = model.search_path_.rename_axis("step").to_xarray()
    return xr.DataTree.from_dict(groups)


def restore(tree: xr.DataTree) -> NearestShrunkenCentroids | Comparison:
    data = tree.to_dataset()
    if data.attrs["kind"] == "nsc_comparison":
        own = {n: v for n, v in data.attrs.items() if n in ("tested_on", "seed", "settings")}
        return Comparison(data.drop_attrs().assign_attrs(own))
    parameters = json.loads(data.attrs["parameters"])
    if isinstance(parameters["priors"], dict):
        parameters["priors"] = dict(parameters["priors"]["by_label"])
    model = NearestShrunkenCentroids(**parameters)
    model.method_, model.threshold_ = data.attrs["method"], float(data.attrs["threshold"])
    model.classes_, model.priors_ = np.array(data["class"]), data["prior"].values
    model.gene_names_ = pd.Index(data["gene"].values) if "gene" in data.coords else None
    model._centroids = Centroids(
        LABELS[model.method_][0],
        centre=data["centre"].values[None, None],
        offset=data["offset"].values[None, :, None],
        **{name: data[name].values[None] for name in ("delta", "scale", "variance")},
    )
    model.search_path_, model._fold_peaks = None, np.empty((0, data.sizes["gene"]))
    if "search" in tree.children:
        path = tree.children["search"].to_dataset(inherit=False)
        model.search_path_ = path.to_dataframe().reset_index(drop=True)
        model._fold_peaks = data["fold_peak"].values
    return model


def _storable(labels: pd.Index) -> np.ndarray:
    is_plain = isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "fiub"
    return labels.to_numpy() if is_plain else labels.map(str).to_numpy(object)


def _parameters(model: NearestShrunkenCentroids) -> dict[str, Any]:
    parameters = model.get_params(deep=False)
    for name in ("cv", "random_state"):
        # Splitters and generators are code, which a saved file does not hold.
        if not isinstance(parameters[name], int | np.integer):
            parameters[name] = None
    if isinstance(model.priors, Mapping | pd.Series):
        parameters["priors"] = {"by_label": list(model.priors.items())}  # JSON keys are text
    return parameters
