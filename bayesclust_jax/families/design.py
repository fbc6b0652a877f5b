"""Design arguments of simulations."""

from typing import Any

import numpy as np

from bayesclust_jax.arguments import as_number, check_count, check_names
from bayesclust_jax.machine import require_memory

NAME_CELLS = 50  # that take as much memory as a feature's name, prior and parameters


def require_values(count: float, settings: str, bytes_each: int = 64) -> None:
    """Refuse to simulate more values than fit in memory, with the copies that are made of them."""
    require_memory(bytes_each * count, "This simulation", f"Lower {settings}.")


def per_item(name: str, value: Any, num_items: int) -> np.ndarray:
    """A count for each item, from one for all or one for each."""
    counts = np.asarray(value)
    if counts.dtype.kind not in "iu" or counts.shape not in ((), (num_items,)) or counts.min() < 1:
        raise ValueError(
            f"{name} must be a whole number of at least 1, or one for each of {num_items} items; "
            f"not {value!r}."
        )
    return np.full(num_items, counts, int)


def blank_table(
    num_items: int, design: dict[str, Any], *others: str, bytes_each: int = 24
) -> np.ndarray:
    """Zeros, and NaN in about a share `missing` of the cells, for a simulation to fill in."""
    check_names(design, dict.fromkeys(["num_features", "missing", *others]), "design argument")
    if "num_features" not in design:
        raise ValueError("Say how many features to simulate, as in num_features=20.")
    width = check_count("num_features", design["num_features"])
    require_values((num_items + NAME_CELLS) * width, "num_items or num_features", bytes_each)
    table = np.zeros((num_items, width), np.float32)
    share = as_number("missing", design.get("missing", 0), "a share of the cells")
    if not 0 <= share < 1:
        raise ValueError(f"missing must be at least 0 and below 1, not {share:g}.")
    if share:
        table[np.random.default_rng(0).random(table.shape, np.float32) < share] = np.nan
    return table
