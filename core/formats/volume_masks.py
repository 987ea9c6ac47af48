"""Reads the stored values of labels in OME-Zarr and NIfTI."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Sliceable
from ..errors import FileError
from ..images import ImageSource
from ..images.header import reading
from ..images.paths import NIFTI_SUFFIXES, ZARR_SUFFIX
from ..images.reader import Reader, open_reader, version_of
from .lazy import Lazy
from .table_rows import TableRow

VOLUME_SUFFIXES = (*NIFTI_SUFFIXES, ZARR_SUFFIX)
_SAME_GRID = 0.05  # voxels by which two files' corners may differ through rounding

Affine = tuple[tuple[float, ...], ...]


def is_volume(path: Path) -> bool:
    return path.name.lower().endswith(VOLUME_SUFFIXES) or path.parent.parent.suffix.lower() == ZARR_SUFFIX


def zarr_attributes(path: Path) -> dict[str, Any]:
    import zarr

    attributes: dict[str, Any] = zarr.open_group(path, mode="r").attrs.asdict()
    return attributes.get("ome", attributes)


def label_image(path: Path) -> Path:
    """An OME-Zarr's one label image if it has any, and else the file itself."""
    if not (path / "labels").is_dir():
        return path
    names = sorted(child.name for child in (path / "labels").iterdir() if child.is_dir())
    if len(names) > 1:
        raise FileError(path, f"it has the label images {', '.join(names)}. Choose one of the folders in its labels.")
    return path / "labels" / names[0] if names else path


def zarr_rows(path: Path) -> list[TableRow]:
    """The classes that a label image names."""
    about = zarr_attributes(label_image(path)).get("image-label", {})
    colours = {row["label-value"]: tuple(row["rgba"][:3]) for row in about.get("colors", ()) if "rgba" in row}
    names = {row["label-value"]: row.get("name") or row.get("class") for row in about.get("properties", ())}
    return [TableRow(str(name), colours.get(value), value) for value, name in names.items() if name]


def volume_planes(path: Path, affine: Affine | None) -> int:
    turned = _turned(path, affine)
    return len(volume_reader(path).scenes[0]) if turned is None else len(turned)


def volume_plane(path: Path, plane: int, affine: Affine | None) -> Sliceable:
    """H×W or H×W×C. A NIfTI mask is turned to the orientation of its image, whose `affine` that is."""
    if (turned := _turned(path, affine)) is not None:
        return turned[plane]
    reader = volume_reader(path)
    header = reader.scenes[0][plane]

    def read(*spans: slice) -> np.ndarray:  # with no steps, which would be served from the pyramid
        rows, columns = (range(span.start, span.stop) for span in spans)
        with reading(path):
            return np.asarray(reader.read(0, plane, rows, columns))[:: spans[0].step, :: spans[1].step]

    return Lazy(header.shape, header.dtype, read)


def volume_reader(path: Path) -> Reader:
    inner = label_image(path)
    return (
        open_reader(inner) if inner.name.lower().endswith(VOLUME_SUFFIXES) else _zarr_reader(inner, version_of(inner))
    )


@lru_cache(2)
def _zarr_reader(path: Path, _version: object) -> Reader:
    from ..images.ome_zarr import ZarrReader

    return ZarrReader(path)


def _turned(path: Path, affine: Affine | None) -> np.ndarray | None:
    """P×H×W, or None if the mask is on its image's grid already, or either has no place in space."""
    own = affine and path.name.lower().endswith(NIFTI_SUFFIXES) and ImageSource(path).header.affine
    if not own or not affine or own == affine or np.array_equal(own, np.eye(4)):
        return None
    return _reoriented(path, affine, version_of(path))


@lru_cache(1)
def _reoriented(path: Path, affine: Affine, _version: object) -> np.ndarray | None:
    import nibabel
    from nibabel.orientations import io_orientation, ornt_transform

    mask: Any = nibabel.load(path)
    if len(mask.shape) < 3 or not (mask.header["qform_code"] or mask.header["sform_code"]):
        return None
    turned = mask.as_reoriented(ornt_transform(io_orientation(mask.affine), io_orientation(np.array(affine))))
    corners = np.c_[np.array(list(np.ndindex(2, 2, 2))) * turned.shape[:3], np.ones(8)].T
    if np.abs(np.linalg.solve(affine, turned.affine @ corners) - corners).max() > _SAME_GRID:
        raise FileError(
            path, "its spacing or origin is not its image's, so they don't line up. Resample it to that grid."
        )
    return None if turned is mask else np.asarray(turned.dataobj).T.reshape(-1, *turned.shape[1::-1])
