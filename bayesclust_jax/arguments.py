"""Checks of what callers pass, with errors that say what was expected."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def as_number(name: str, value: Any, expected: str) -> np.ndarray:
    """`value` as a finite scalar, or an error that says what was `expected`."""
    number = np.asarray(value)
    if number.dtype.kind not in "fiu" or number.ndim or not np.isfinite(number):
        raise ValueError(f"{name} must be {expected}, not {value!r}.")
    return number.astype(np.float64)


def check_names(given: Mapping[str, Any], valid: Mapping[str, Any], kind: str) -> None:
    """Answer a misspelt name with the valid ones."""
    for name in given:
        if name not in valid:
            raise ValueError(f"There is no {kind} named {name!r}. Choose from: {', '.join(valid)}.")


def check_count(name: str, value: Any, least: int = 1) -> int:
    """A whole number, or a clear error."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
