"""Opens a mask file for the values that it stores, before any are taken for classes."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..arrays import Sliceable
from ..errors import FileError, LikewiseError
from ..images import ImageSource
from ..images.header import check_size, reading, upright, upright_shape
from ..images.pictures import open_picture, orientation_of, png_layout
from ..images.reader import is_tiff
from .lazy import Lazy
from .rasters import SOFTWARE
from .volume_masks import Affine, is_volume, volume_plane, volume_planes, volume_reader

SizeCheck = Callable[[Path, tuple[int, ...]], None]
"""Is told a mask's height and width before it is decoded, and may refuse it."""

_GREY_STEPS = {"L;2": 85, "L;4": 17}  # by how much Pillow scales these up


@dataclass(frozen=True, eq=False)
class RawMask:
    values: Sliceable  # upright: H×W or H×W×C
    palette: np.ndarray | None = None  # uint8 N×3
    lossy: bool = False
    ours: bool = False  # Likewise wrote it, so 255 is never a class
    nodata: float | None = None
    has_alpha: bool = False  # as its last channel
    clear: tuple[int, ...] = ()  # the palette's transparent entries


class MaskPlane(NamedTuple):
    path: Path
    plane: int = 0
    in_channels: bool = False  # the file stores the planes as the channels of one picture
    affine: Affine | None = None  # its image's, if that has one

    def open(self, check: SizeCheck) -> RawMask:
        if is_volume(self.path):
            with reading(self.path):
                return RawMask(volume_plane(self.path, self.plane, self.affine))
        if not self.in_channels:
            return open_mask(self.path, self.plane, check)
        mask = open_mask(self.path, 0, check)
        whole = mask.values
        values = Lazy(whole.shape[:2], whole.dtype, lambda rows, columns: whole[rows, columns][..., self.plane])
        return replace(mask, values=values, has_alpha=False)


def mask_planes(path: Path, image: ImageSource | None) -> list[MaskPlane]:
    """The planes of a mask file. tifffile tags three or four as colour, so the image, if it is known, decides."""
    count, channels, planar = 1, 1, False
    affine, stack = None, ()
    with suppress(LikewiseError), reading(path):  # reading it will say why
        if is_volume(path):
            affine = image.header.affine if image else None
            count = image.planes if image else 1
            count, stack = volume_planes(path, affine), volume_reader(path).scenes[0][0].stack
        elif path.suffix.lower() == ".npy":
            array = _array_planes(path)
            count, channels = len(array), array[0, 0, 0].size
        elif is_tiff(path):
            from ..images.tiff import tiff_planes

            planes = tiff_planes(path)
            pages = planes[0].levels[0]
            count, channels, stack = len(planes), pages[0].samples * len(pages), planes[0].header.stack
            planar = planes[0].planar and pages[0].tags.is_shaped
        if image and len(stack) == 2 and stack == image.header.stack[::-1] and count == image.planes:  # T and Z swapped
            order = np.arange(count).reshape(stack[0][1], -1).T.ravel().tolist()
            return [MaskPlane(path, plane, affine=affine) for plane in order]
        if count == 1 and channels > 1 and (image.planes == channels if image else planar):
            return [MaskPlane(path, plane, True) for plane in range(channels)]
    return [MaskPlane(path, plane, affine=affine) for plane in range(count)]


def open_mask(path: Path, plane: int, check: SizeCheck) -> RawMask:
    with reading(path):
        if path.suffix.lower() == ".npy":
            values = _array_planes(path)[plane]
            check(path, values.shape[:2])
            return RawMask(values)
        return _open_tiff(path, plane, check) if is_tiff(path) else _open_picture(path, check)


def _array_planes(path: Path) -> np.ndarray:
    """P×H×W or P×H×W×C. A short last axis is taken for channels."""
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        if "object" not in str(error) and "pickle" not in str(error):
            raise
        raise FileError(
            path,
            "it is a pickle, like Cellpose's _seg.npy, and opening one can run code. Save the masks as PNG or TIFF.",
        ) from error
    array = array[..., 0] if array.ndim > 2 and array.shape[-1] == 1 else array
    if array.ndim not in (2, 3, 4) or array.dtype.kind not in "buif":
        raise FileError(path, f"a mask is an H×W array of numbers, but this is {array.dtype} {array.shape}")
    has_channels = array.ndim > 2 and array.shape[-1] <= min(32, *(side // 2 for side in array.shape[-3:-1]))
    shape = array.shape[-3 if has_channels else -2 :]
    check_size(path, *shape)
    return array.reshape(-1, *shape)


def _open_picture(path: Path, check: SizeCheck) -> RawMask:
    with open_picture(path, "GIF") as picture:
        layout, orientation, palette, clear = png_layout(picture), orientation_of(picture), None, ()
        check(path, upright_shape(picture.height, picture.width, 1, orientation))
        if layout in ("RGB;16B", "RGBA;16B", "LA;16B"):
            import imagecodecs  # Pillow cuts these to 8 bits

            values = upright(imagecodecs.png_decode(path.read_bytes()), orientation)
            return RawMask(values, has_alpha=values.shape[2] != 3)
        values = np.asarray(picture.convert("RGB") if picture.mode == "CMYK" else picture)
        if picture.mode == "P":
            picture.apply_transparency()
            entries = np.frombuffer(bytes(picture.getpalette("RGBA") or (0, 0, 0, 255)), np.uint8).reshape(-1, 4)
            palette, clear = entries[:, :3], tuple(np.flatnonzero(entries[:, 3] == 0).tolist())
        elif picture.mode == "1":
            values = (values.view(np.uint8) > 0).view(np.uint8)
        elif layout in _GREY_STEPS:
            values = values // _GREY_STEPS[layout]
        lossy = picture.format in ("JPEG", "MPO") or (picture.format == "WEBP" and _is_lossy_webp(path))
        ours, has_alpha = picture.info.get("Software") == SOFTWARE, picture.mode in ("LA", "RGBA")
        return RawMask(upright(values, orientation), palette, lossy, ours, has_alpha=has_alpha, clear=clear)


def _is_lossy_webp(path: Path) -> bool:
    return b"VP8L" not in path.read_bytes()[:4096]


def _open_tiff(path: Path, number: int, check: SizeCheck) -> RawMask:
    from ..images.tiff import JPEG_COMPRESSIONS, nodata_of, tiff_planes

    plane = tiff_planes(path)[number]
    tags = plane.levels[0][0].tags
    channels = plane.levels[0][0].samples * len(plane.levels[0])
    if not plane.header.georeference:  # which may have a grid of its own
        check(path, plane.header.shape[:2])

    def read(rows: slice, columns: slice) -> np.ndarray:
        with reading(path):
            values = plane.samples(*(range(span.start, span.stop, span.step) for span in (rows, columns)))
        return values[..., 0] if channels == 1 else values

    shape = (*plane.header.shape[:2], channels) if channels > 1 else plane.header.shape[:2]
    values = Lazy(shape, plane.levels[0][0].dtype, read)
    has_alpha = len(plane.levels[0]) == 1 and channels in (2, 4) and tuple(tags.extrasamples)[-1:] in ((1,), (2,))
    lossy = tags.compression in JPEG_COMPRESSIONS
    return RawMask(values, plane.palette, lossy, tags.software == SOFTWARE, nodata_of(tags), has_alpha)
