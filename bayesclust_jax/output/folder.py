"""An output folder in which only our own files are ever replaced, and only when asked."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

# Lists the files that we wrote. Names alone would not tell our clusters.csv from the user's.
MANIFEST = ".bayesclust-files"


@contextmanager
def staged(
    folder: Path, names: Collection[str], inputs: Collection[Path], overwrite: bool
) -> Iterator[Path]:
    """A scratch folder whose files, some of `names`, move into `folder` if all goes well.

    Whatever stands in their way is reported on entry, before any work is done.
    """
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise NotADirectoryError(f"Cannot write to {folder}: {nearest} is not a folder.")
    _replaceable(folder, names, inputs, overwrite)
    try:
        scratch = tempfile.TemporaryDirectory(dir=nearest, prefix=".bayesclust-")
    except OSError as error:
        raise OSError(f"Cannot write to {folder}: {error.strerror}.") from error
    with scratch as name:
        yield Path(name)
        written = list(Path(name).iterdir())
        # The folder may have changed during a long run.
        for path in _replaceable(folder, [path.name for path in written], inputs, overwrite):
            path.unlink()
        folder.mkdir(parents=True, exist_ok=True)
        ours = sorted(path.name for path in _ours(folder) + written)
        (folder / MANIFEST).write_text("".join(f"{name}\n" for name in ours), encoding="utf-8")
        for path in written:
            path.replace(folder / path.name)


def _ours(folder: Path) -> list[Path]:
    if not (folder / MANIFEST).exists():
        return []
    listed = (folder / MANIFEST).read_text(encoding="utf-8").splitlines()
    return [path for path in folder.iterdir() if path.name in listed and path.is_file()]


def _replaceable(
    folder: Path, names: Collection[str], inputs: Collection[Path], overwrite: bool
) -> list[Path]:
    """The earlier results that have to go. An input stays, even if an earlier run wrote it."""
    sources = [path for path in inputs if path.exists()]
    earlier = [path for path in _ours(folder) if not any(map(path.samefile, sources))]
    for path in (folder / name for name in names):
        if os.path.lexists(path) and path not in earlier:
            raise FileExistsError(
                f"{path} is in the way, and is an input or was not written by bayesclust. "
                "Move it, or choose another --out."
            )
    if earlier and not overwrite:
        raise FileExistsError(
            f"{folder} holds earlier results. Choose another --out, or add --overwrite."
        )
    return earlier
