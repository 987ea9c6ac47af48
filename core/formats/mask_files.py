"""Opens a mask file for the values that it stores, before any are taken for classes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Sliceable
from ..errors import LikewiseError
from ..images.header import check_size, reading, upright, upright_shape
from ..images.pictures import decode_picture, open_picture, orientation_of, png_layout
from ..images.reader import is_tiff
from .lazy import Lazy
from .rasters import SOFTWARE

SizeCheck = Callable[[Path, tuple[int, ...]], None]
"""Is told a mask's height and width before it is decoded, and may refuse it."""

_GREY_STEPS = {"L;2": 85, "L;4": 17}  # by how much Pillow scales these up


@dataclass(frozen=True, eq=False)
class RawMask:
    values: Sliceable  # upright: H×W, or H×W×C where the second or fourth channel is alpha
    palette: np.ndarray | None = None  # uint8 N×3
    lossy: bool = False
    ours: bool = False  # Likewise wrote it, so 255 is never a class
    nodata: float | None = None


def count_planes(path: Path) -> int:
    with reading(path):
        if path.suffix.lower() == ".npy":
            return len(_array_planes(path))
        if not is_tiff(path):
            return 1
        from ..images.tiff import tiff_planes

        return len(tiff_planes(path))


def open_mask(path: Path, plane: int, check: SizeCheck) -> RawMask:
    with reading(path):
        if path.suffix.lower() == ".npy":
            stored = RawMask(_array_planes(path)[plane])
        elif is_tiff(path):
            stored = _open_tiff(path, plane)
        else:
            return _open_picture(path, check)
    check(path, stored.values.shape[:2])
    return stored


def _array_planes(path: Path) -> np.ndarray:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    array = array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array
    if array.ndim not in (2, 3) or array.dtype.kind not in "buif":
        raise LikewiseError(f"{path}: a mask is an H×W array of numbers, but this is {array.dtype} {array.shape}")
    check_size(path, *array.shape[-2:])
    return array.reshape(-1, *array.shape[-2:])


def _open_picture(path: Path, check: SizeCheck) -> RawMask:
    with open_picture(path) as picture:
        layout, orientation, palette = png_layout(picture), orientation_of(picture), None
        check(path, upright_shape(picture.height, picture.width, 1, orientation))
        if layout in ("RGB;16B", "RGBA;16B", "LA;16B"):
            return RawMask(np.ma.filled(decode_picture(path), 65535))
        values = np.asarray(picture.convert("RGB") if picture.mode == "CMYK" else picture)
        if picture.mode == "P":
            palette = np.frombuffer(bytes(picture.getpalette() or (0, 0, 0)), np.uint8).reshape(-1, 3)
        elif picture.mode == "1":
            values = (values.view(np.uint8) > 0).view(np.uint8)
        elif layout in _GREY_STEPS:
            values = values // _GREY_STEPS[layout]
        lossy = picture.format in ("JPEG", "MPO") or (picture.format == "WEBP" and _is_lossy_webp(path))
        return RawMask(upright(values, orientation), palette, lossy, picture.info.get("Software") == SOFTWARE)


def _is_lossy_webp(path: Path) -> bool:
    return b"VP8L" not in path.read_bytes()[:4096]


def _open_tiff(path: Path, number: int) -> RawMask:
    from ..images.tiff import JPEG_COMPRESSIONS, nodata_of, tiff_planes

    plane = tiff_planes(path)[number]
    tags = plane.levels[0][0].tags
    channels = plane.levels[0][0].samples * len(plane.levels[0])
    if channels > 4:
        raise LikewiseError(f"{path}: it has {channels} channels, but a mask has one value or one colour a pixel")

    def read(rows: slice, columns: slice) -> np.ndarray:
        with reading(path):
            values = plane.samples(*(range(span.start, span.stop, span.step) for span in (rows, columns)))
        return values[..., 0] if channels == 1 else values

    shape = (*plane.header.shape[:2], channels) if channels > 1 else plane.header.shape[:2]
    values = Lazy(shape, plane.levels[0][0].dtype, read)
    return RawMask(
        values, plane.palette, tags.compression in JPEG_COMPRESSIONS, tags.software == SOFTWARE, nodata_of(tags)
    )
