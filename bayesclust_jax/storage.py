"""Saved results: versioned netCDF that plain xarray opens, and that runs no code on loading."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

import xarray as xr

FORMAT_VERSION = 1

type PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once all of it is on the disk.

    A killed process leaves `path` as it was, and at most a hidden `.*.partial` beside it.
    """
    target = Path(path).resolve()  # a link keeps pointing at the result
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            reason = f"No room to write it ({error.strerror}); any earlier version is whole"
            raise OSError(error.errno, reason, os.fspath(path)) from error
        if error.filename == str(partial):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write(tree: xr.DataTree, path: PathLike, overwrite: bool, packed: Sequence[str] = ()) -> None:
    """Write beside the target and rename, so that a failure leaves any earlier file whole.

    The groups named in `packed` are compressed.
    """
    path = Path(os.path.expanduser(path))
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file, such as {path / 'fit.nc'}.")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass overwrite=True.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: there is no folder {path.parent}.")
    tree = tree.copy()
    tree.attrs |= {"format_version": FORMAT_VERSION, "package_version": version("bayesclust-jax")}
    encoding = {
        f"/{group}": {name: {"zlib": True, "complevel": 1} for name in tree[group].data_vars}
        for group in packed
    }
    # In memory first, because HDF5 can crash the process when one of its own writes fails.
    content = tree.to_netcdf(engine="h5netcdf", encoding=encoding)
    with atomic(path) as file:
        file.write(content)


def read(path: PathLike) -> xr.DataTree:
    """The whole file in memory, leaving it closed."""
    path = Path(os.path.expanduser(path))
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:  # as h5py reports damage
        raise ValueError(f"{path} is cut short or damaged, or is not netCDF: {error}") from error
    if "format_version" not in tree.attrs:
        raise ValueError(f"{path} was not saved by bayesclust_jax.")
    if tree.attrs["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"{path} was saved by bayesclust_jax {tree.attrs['package_version']}, in a newer "
            "format. Upgrade the package to open it."
        )
    # How this file was packed must not decide how later edits to the tree are saved.
    return tree.map_over_datasets(lambda group: group.drop_encoding())
