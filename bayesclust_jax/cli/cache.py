"""JAX's persistent compilation cache, in a folder of the user's own."""

import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

MAX_BYTES = 200_000_000  # beyond which JAX drops what has gone unused longest
# JAX lists the whole folder for each entry that it adds, so the slightest programs stay out.
MIN_COMPILE_SECONDS = 0.05
_FOLDER = "JAX_COMPILATION_CACHE_DIR"
_COMPLAINT = re.compile(r"Error (reading|writing) persistent compilation cache entry for '(\w*)")


def own_folder() -> Path:
    return platformdirs.user_cache_path("bayesclust", appauthor=False) / "jax"


def enable() -> None:
    """Set the variables that JAX reads on import. Whatever the user has set stands."""
    if os.environ.get("JAX_ENABLE_COMPILATION_CACHE", "").lower() in ("false", "0", "no", "off"):
        return
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", str(MIN_COMPILE_SECONDS))
    if _FOLDER in os.environ:
        return
    with suppress(OSError, RuntimeError):  # a home that is read-only, full or absent
        (folder := own_folder()).mkdir(mode=0o700, parents=True, exist_ok=True)
        if _is_private(folder):
            os.environ[_FOLDER] = str(folder)
            os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(MAX_BYTES))


def _is_private(folder: Path) -> bool:
    """Entries are machine code, so whoever can write them can run anything as this user."""
    status = folder.stat()
    return os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def steady_priors() -> None:
    """Make the same model the same program in every process. Call it before anything is traced.

    NumPyro lists a distribution's arrays in the order of a set, which Python shuffles at each
    start, so a program that takes priors would seldom be found in the cache.
    """
    from numpyro.distributions import Distribution

    shuffled = Distribution.gather_pytree_data_fields.__func__
    Distribution.gather_pytree_data_fields = classmethod(lambda cls: tuple(sorted(shuffled(cls))))


def absorbs(warning: str) -> bool:
    """Whether this is JAX's warning about our folder, after which it just compiles again.

    It would never replace an entry that a full disk or a kill cut short, so those are removed.
    """
    complaint = _COMPLAINT.match(warning)
    if not complaint or os.environ.get(_FOLDER) != str(own_folder()):
        return False
    with suppress(OSError):
        for entry in own_folder().glob(f"{complaint[2]}-*"):
            entry.unlink()
    return True
