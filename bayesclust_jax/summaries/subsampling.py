"""How many draws or items a summary uses, and which."""

import numpy as np


def evenly(total: int, most: int) -> np.ndarray:
    """At most `most` evenly spread indices."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(int)


def draws_to_average(num_items: int) -> int:
    """Draws enough for a summary's Monte Carlo error to be small; fewer when each costs more."""
    return int(np.clip(2_000_000 // num_items, 200, 8000))
