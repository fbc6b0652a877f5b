"""Settings of the whole process, which suit a command but are not the library's to make."""

import gc
import io
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

from bayesclust_jax.cli import cache

# Imports and tracing make millions of lasting objects, which the usual 700 scans again and again.
OBJECTS_PER_COLLECTION = 100_000


def in_tuned_process(command: Callable[..., None], has_priors: bool) -> Callable[..., None]:
    """A program that has imported JAX before it calls a command keeps its own settings."""

    @wraps(command)
    def run(**options: Any) -> None:
        if "jax" in sys.modules:
            return command(**options)
        cache.enable()
        gc.set_threshold(OBJECTS_PER_COLLECTION)
        if has_priors:
            cache.steady_priors()
        if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of a name
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return command(**options)
        finally:
            gc.freeze()  # spares the collections at exit

    return run
