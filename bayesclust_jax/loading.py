"""Opening any saved result."""

from importlib import import_module
from typing import Any

from bayesclust_jax import storage
from bayesclust_jax.arguments import check_names

# By the file's attribute "kind", the module whose `restore` rebuilds it. Fits have no kind.
_RESTORERS = {
    "fit": "bayesclust_jax.fit",
    "optimum": "bayesclust_jax.optimum",
    "nsc": "bayesclust_jax.nsc.saving",
    "nsc_comparison": "bayesclust_jax.nsc.saving",
    "basc": "bayesclust_jax.stability.saving",
}


def load(path: storage.PathLike, *, family: Any = None) -> Any:
    """Open a saved result, as the kind of object that was saved. No code in the file is run.

    So a fit of a `NumPyroFamily` needs that `family` again if it is to score or predict.
    """
    tree = storage.read(path)
    kind = str(tree.attrs.get("kind", "fit"))
    if kind == "checkpoint":
        raise ValueError(
            f"{path} holds a run's progress, not its result. Repeat the run to get it."
        )
    check_names({kind: None}, _RESTORERS, "kind of saved result")
    result = import_module(_RESTORERS[kind]).restore(tree)
    if family is not None and kind not in ("fit", "optimum"):
        raise ValueError(f"family= is for a saved mixture, and {path} holds none.")
    return result if family is None else result._with_family(family)
