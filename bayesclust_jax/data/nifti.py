"""NIfTI images, through the optional dependency nibabel."""

import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

MILLIMETRES = {"meter": 1000.0, "micron": 0.001}


def is_image(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source).lower().endswith((".nii", ".nii.gz"))
    return hasattr(type(source), "get_sform") and hasattr(type(source), "dataobj")


def _nibabel() -> Any:
    try:
        import nibabel
    except ImportError:
        raise ImportError("NIfTI needs nibabel: pip install nibabel") from None
    return nibabel


def name(image: Any) -> str:
    return Path(image.get_filename() or "the image").name


def load(source: Any, role: str, ndim: int, grid: Any = None) -> Any:
    """An image whose data are not yet read, checked to lie on the same voxels as `grid`."""
    nibabel = _nibabel()
    if not is_image(source):
        given = source if isinstance(source, str | os.PathLike) else type(source).__name__
        raise ValueError(
            f"Expected a NIfTI image or a .nii or .nii.gz file as {role}, not {given}."
        )
    image = source
    if isinstance(source, str | os.PathLike):
        try:
            image = nibabel.load(Path(source).expanduser())
        except (nibabel.filebasedimages.ImageFileError, EOFError, zlib.error) as error:
            raise ValueError(f"{source} is not a NIfTI image: {error}") from None
    if image.shape[ndim:] != (1,) * (image.ndim - ndim) or image.ndim < ndim:
        raise ValueError(f"As {role}, {name(image)} must be {ndim}-D; its shape is {image.shape}.")
    if grid is not None and not (
        image.shape[:3] == grid.shape[:3] and np.allclose(image.affine, grid.affine, atol=1e-3)
    ):
        raise ValueError(
            f"{name(image)} {image.shape[:3]} and {name(grid)} {grid.shape[:3]} differ in shape "
            "or position. Resample them to one grid."
        )
    return image


def _cells(image: Any, ndim: int) -> np.ndarray:
    try:
        return np.asarray(image.dataobj).reshape(image.shape[:ndim])
    except (EOFError, OSError, zlib.error) as error:
        raise ValueError(f"{name(image)} is damaged: {error}") from None


def inside(mask: Any) -> np.ndarray:
    cells = np.nan_to_num(_cells(mask, 3)) != 0
    if not cells.any():
        raise ValueError(f"The mask, {name(mask)}, is empty.")
    return cells


def labels(atlas: Any) -> np.ndarray:
    cells = np.nan_to_num(_cells(atlas, 3))
    # A scale factor in the header can leave labels a little off.
    if np.abs(cells - cells.round()).max() > 0.01 or not cells.any():
        raise ValueError(f"The atlas, {name(atlas)}, must number its regions, with 0 outside them.")
    return cells.round().astype(int)


def voxels(image: Any, where: np.ndarray) -> np.ndarray:
    """An (observation, voxel) array."""
    return _cells(image, 4)[where].T


def region_means(source: Any, atlas: Any) -> tuple[np.ndarray, list[str], str]:
    """The mean series of each region, the regions' numbers as names, and the image's name."""
    grid = load(atlas, "the atlas", ndim=3)
    image, cells = load(source, "a run", 4, grid), labels(grid)
    numbers, members, sizes = np.unique(cells[cells != 0], return_inverse=True, return_counts=True)
    averaging = csr_array((1 / sizes[members], (members, np.arange(len(members)))))
    return (averaging @ voxels(image, cells != 0).T).T, list(map(str, numbers)), name(image)


def voxel_volume(image: Any) -> float:
    """In cubic millimetres."""
    unit = MILLIMETRES.get(image.header.get_xyzt_units()[0], 1.0)
    return abs(np.linalg.det(unit * image.affine[:3, :3]))


def image_like(cells: np.ndarray, grid: Any) -> Any:
    """An image in the space of `grid`."""
    image = _nibabel().Nifti1Image(cells, grid.affine)
    image.header.set_xyzt_units(grid.header.get_xyzt_units()[0])
    image.set_sform(grid.affine, int(grid.header["sform_code"]) or "aligned")
    return image
