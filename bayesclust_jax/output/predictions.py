"""The files of `bayesclust predict`, for a fitted mixture."""

from pathlib import Path

import numpy as np
import pandas as pd

from bayesclust_jax import plots
from bayesclust_jax.families import Data
from bayesclust_jax.optimum import Optimum
from bayesclust_jax.output.pictures import write_picture
from bayesclust_jax.output.spreadsheet import write_csv
from bayesclust_jax.output.summary import Part
from bayesclust_jax.result import Result
from bayesclust_jax.summaries import tables
from bayesclust_jax.summaries.report import counted

FILES = ("assignments.csv", "membership.csv", "certainty.png")


def write(result: Result, new: Data, folder: Path) -> list[Part]:
    """Write each new item's cluster and probabilities. Returns a summary."""
    membership, kept = result.predict_proba(new), tables.annotations(new)
    labels = membership.idxmax(axis=1).rename("cluster")
    if isinstance(result, Optimum):
        kept.insert(0, "log_density", result.score_samples(new), allow_duplicates=True)
    write_csv(folder / FILES[0], tables.assignments(labels, membership, kept))
    write_csv(folder / FILES[1], membership)
    sizes = np.bincount(labels, minlength=membership.shape[1])
    return [
        f"{counted(len(labels), 'new item')}. Read as: {new.attrs['layout']}.",
        pd.DataFrame({"size": sizes}, membership.columns),
        write_picture(lambda: plots.certainty(labels, membership), folder / FILES[2]),
    ]
