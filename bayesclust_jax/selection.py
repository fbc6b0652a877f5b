"""Choosing the number of components by EM."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.em.memory import check_selection
from bayesclust_jax.em.records import Solution
from bayesclust_jax.em.task import Task
from bayesclust_jax.optimum import Optimum
from bayesclust_jax.summaries.optimum_report import CRITERIA

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_request(num_components: Any, criterion: str, with_prior: bool) -> list[int]:
    """The numbers of components to try, in increasing order."""
    check_names({criterion: None}, CRITERIA, "criterion")
    if criterion == "heldout" and not with_prior:
        raise ValueError(
            'Held-out items are scored under method="map", since maximum likelihood gives '
            "whatever it has not seen no probability."
        )
    several = isinstance(num_components, Iterable) and not isinstance(num_components, str)
    counts = {check_count("num_components", n) for n in num_components} if several else set()
    if not counts:
        raise ValueError(
            f"num_components must list numbers to try, such as range(1, 9), not {num_components!r}."
        )
    return sorted(counts)


class Selection:
    """Fits for several numbers of components. `selection[k]` is the `Optimum` for one of them.

    Attributes:
        criterion: What chose.
        num_components: The choice.
        best: Its fit, which also keeps the table when saved.
    """

    def __init__(self, task: Task, counts: list[int], criterion: str, num_folds: int) -> None:
        check_selection(task.num_items, counts)
        heldout = _heldout(task, counts, num_folds) if criterion == "heldout" else {}
        self._task, self._solutions = task, _solve_each(task, counts, None)
        rows = [task.criteria(solution) for solution in self._solutions.values()]
        table = pd.DataFrame(rows, pd.Index(counts, name="num_components")).assign(**heldout)
        worth = table[criterion] * (1 if criterion == "heldout" else -1)
        # A spike's likelihood says only where the floor on its variance is.
        sound = worth if table["degenerate"].all() else worth[~table["degenerate"]]
        self._table, self.criterion, self.num_components = table, criterion, int(sound.idxmax())
        tree = task.tree(self._solutions[self.num_components])
        tree["selection"] = table.astype({"converged": "int8", "degenerate": "int8"}).to_xarray()
        tree.attrs["run"] = json.dumps(json.loads(tree.attrs["run"]) | {"criterion": criterion})
        self.best = Optimum(tree, task.family)

    @property
    def table(self) -> pd.DataFrame:
        """Per number of components: the log likelihood, the parameter count and the criteria."""
        return self._table.copy()

    def __getitem__(self, num_components: int) -> Optimum:
        if num_components not in self._solutions:
            raise KeyError(f"{num_components!r} was not tried. Choose from {[*self._solutions]}.")
        return Optimum(self._task.tree(self._solutions[num_components]), self._task.family)

    def plot(self) -> "Figure":
        """The criteria against the number of components."""
        return self.best.plot_criteria()

    def __repr__(self) -> str:
        return repr(self.best)

    def _repr_html_(self) -> str:
        return self.best._repr_html_()


def _solve_each(task: Task, counts: list[int], included: np.ndarray | None) -> dict[int, Solution]:
    solutions, last = {}, None
    for count in counts:
        solutions[count] = last = task.optimizer.solve(count, included, last)
    return solutions


def _heldout(task: Task, counts: list[int], num_folds: int) -> dict[str, np.ndarray]:
    """The mean log density of an item under the fit to the other folds, and its standard error."""
    if check_count("num_folds", num_folds, least=2) > task.num_items:
        raise ValueError(f"num_folds can be at most the number of items, {task.num_items:,}.")
    rng = np.random.default_rng(task.optimizer.settings.seed)
    folds = rng.permutation(task.num_items) % num_folds
    densities = np.empty((len(counts), task.num_items))
    for fold in range(num_folds):
        solutions = _solve_each(task, counts, folds != fold).values()
        densities[:, folds == fold] = [each.log_densities[folds == fold] for each in solutions]
    # Items differ far more than fits do, so the error is that of the gap to the best.
    gaps = densities - densities[densities.mean(1).argmax()]
    error = gaps.std(1, ddof=1) / np.sqrt(task.num_items)
    columns = {"heldout": densities.mean(1), "heldout_error": error}
    if "num_rows" in getattr(task.data, "data_vars", ()):
        columns["heldout_per_row"] = densities.sum(1) / int(task.data["num_rows"].sum())
    return columns
