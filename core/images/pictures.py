"""PNG, JPEG, WebP and BMP: the formats that are decoded whole."""

from __future__ import annotations

import logging
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from ..errors import FileError, LikewiseError
from .header import Header, check_size, slices, upright, upright_shape, with_absent
from .reader import Reader

Image.MAX_IMAGE_PIXELS = None  # `check_size` has our own limit, with a message that says what to do

logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # it warns of every interlaced PNG

_FORMATS = ("PNG", "JPEG", "BMP", "WEBP")
_JPEG_PIXELS_A_BYTE = 512  # at most: an 8×8 block takes a bit or more. The decoder would fill the rest with grey.
_GREY_MODES = ("1", "L", "LA", "I;16")


def open_picture(path: Path, *other_formats: str) -> ImageFile.ImageFile:
    """Opens by content, whatever the suffix, and checks the declared size."""
    try:
        picture = Image.open(path, formats=(*_FORMATS, *other_formats))
    except UnidentifiedImageError:
        raise FileError(path, "not a PNG, JPEG, TIFF, WebP or BMP image, or its start is damaged") from None
    try:
        check_size(path, picture.height, picture.width, 1 if picture.mode == "P" else _channels(picture), whole=True)
        if (
            picture.format == "JPEG"
            and picture.height * picture.width > 2**20 + _JPEG_PIXELS_A_BYTE * path.stat().st_size
        ):
            raise FileError(path, f"it is truncated: too little data for {picture.width}×{picture.height} pixels")
    except LikewiseError:
        picture.close()
        raise
    return picture


def png_layout(picture: ImageFile.ImageFile) -> str:
    """How a PNG that is not yet decoded stores its samples, such as "L;2" or "RGB;16B". Empty for other formats."""
    if picture.format != "PNG" or not picture.tile:
        return ""
    arguments = picture.tile[0][3]
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def orientation_of(picture: Image.Image) -> int:
    if "exif" not in picture.info:  # without this check Pillow decodes a whole PNG to look for one
        return 1
    orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def _channels(picture: ImageFile.ImageFile) -> int:
    return 1 if picture.mode in _GREY_MODES or png_layout(picture) == "LA;16B" else 3


class PictureReader(Reader):
    may_be_map, weight = True, 1

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with open_picture(path) as picture:
            dtype = np.dtype(np.uint16 if ";16" in png_layout(picture) else np.uint8)
            orientation = orientation_of(picture)
            shape = upright_shape(picture.height, picture.width, _channels(picture), orientation)
            clear = picture.has_transparency_data
            self.scenes = [[Header(shape, dtype, orientation, may_lack_pixels=clear, is_colour=len(shape) == 3)]]

    def read(self, scene: int, plane: int, rows: range, columns: range) -> np.ndarray:
        return decode_picture(self.path)[slices(rows, columns)]


def _samples(picture: Image.Image, mode: str) -> np.ndarray:
    """Copied in bands, because Pillow holds the GIL for the whole of a copy, which would stall the window."""
    samples, rows = np.empty((picture.height, picture.width, len(mode)), np.uint8), max(2**20 // picture.width, 1)
    for top in range(0, picture.height, rows):
        band = picture.crop((0, top, picture.width, min(top + rows, picture.height)))
        samples[top : top + rows] = np.atleast_3d(np.asarray(band if band.mode == mode else band.convert(mode)))
    return samples


def decode_picture(path: Path, least: int | None = None) -> np.ndarray:
    """Upright pixels at full depth, masked where they are wholly transparent.

    With `least`, a JPEG may come smaller, and sooner, with no side under that many pixels.
    """
    with open_picture(path) as picture:
        if least:
            picture.draft(None, (least, least))
        channels, orientation = _channels(picture), orientation_of(picture)
        if ";16" in png_layout(picture) or (channels == 1 and "transparency" in picture.info):
            import imagecodecs  # Pillow cuts 16-bit colour to 8 bits, and misreads transparency in 4-bit grey

            samples = imagecodecs.png_decode(path.read_bytes())
        else:
            mode = ("L" if channels == 1 else "RGB") + ("A" if picture.has_transparency_data else "")
            samples = _samples(picture, mode)
    samples = upright(np.atleast_3d(samples), orientation)
    absent = samples[..., channels] == 0 if samples.shape[2] > channels else None
    return with_absent(np.ascontiguousarray(samples[..., :channels]), absent)
