"""An output folder in which only our own files are ever replaced, and only when asked."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

# Lists the files that we wrote. Names alone would not tell our clusters.csv from the user's.
MANIFEST = ".bayesclust-files"


@dataclass(frozen=True)
class Destination:
    """A folder that is to get some of `names`. Whatever stands in their way is reported at once."""

    folder: Path
    names: Collection[str]
    inputs: Collection[Path]
    overwrite: bool

    def __post_init__(self) -> None:
        with self._scratch():
            self._replaceable(self.names)

    def aside(self, subfolder: str) -> Self:
        """For results that must not replace earlier ones: the subfolder, if there are any."""
        return (
            replace(self, folder=self.folder / subfolder, overwrite=True) if self._ours() else self
        )

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """A scratch folder, whose files move in only once all of them are on the disk."""
        with self._scratch() as scratch:
            try:
                yield scratch
                written = [path.name for path in scratch.iterdir()]
                earlier = self._replaceable(written)  # the folder may have changed meanwhile
                kept = [path.name for path in self._ours() if path not in earlier]
                listing = "".join(f"{name}\n" for name in sorted(kept + written))
                (scratch / MANIFEST).write_text(listing, encoding="utf-8")
                for path in scratch.iterdir():
                    with path.open("r+b") as file:
                        os.fsync(file.fileno())
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise self._failure(error) from error
            for path in earlier:  # first, so that the folder never mixes two runs
                path.unlink()
            for name in (MANIFEST, *written):
                (scratch / name).replace(self.folder / name)

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """On the folder's own file system, where moving a file in takes no room."""
        folder = self.folder
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise NotADirectoryError(f"Cannot write to {folder}: {nearest} is not a folder.")
        try:
            scratch = TemporaryDirectory(dir=nearest, prefix=".bayesclust-")
        except OSError as error:
            raise self._failure(error) from error
        with scratch as name:
            yield Path(name)

    def _failure(self, error: OSError) -> OSError:
        """The same, of the folder rather than of a scratch file that the user never named."""
        if not error.errno:
            return error
        reason = f"{os.strerror(error.errno)}. Nothing there has changed"
        return OSError(error.errno, reason, f"Cannot write to {self.folder}")

    def _ours(self) -> list[Path]:
        if not (self.folder / MANIFEST).exists():
            return []
        listed = (self.folder / MANIFEST).read_text(encoding="utf-8").splitlines()
        return [path for path in self.folder.iterdir() if path.name in listed and path.is_file()]

    def _replaceable(self, names: Collection[str]) -> list[Path]:
        """The earlier results that have to go. An input stays, even if an earlier run wrote it."""
        sources = [path for path in self.inputs if path.exists()]
        earlier = [path for path in self._ours() if not any(map(path.samefile, sources))]
        for path in (self.folder / name for name in names):
            if os.path.lexists(path) and path not in earlier:
                raise FileExistsError(
                    f"{path} is in the way, and is an input or was not written by bayesclust. "
                    "Move it, or choose another --out."
                )
        if earlier and not self.overwrite:
            raise FileExistsError(
                f"{self.folder} holds earlier results. Choose another --out, or add --overwrite."
            )
        return earlier
