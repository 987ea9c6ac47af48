"""One plane of an image as a lazy array, whatever the format that holds it."""

from __future__ import annotations

import math
import os
from functools import cached_property
from pathlib import Path

import numpy as np

from ..arrays import Box, LazyArray
from ..errors import LikewiseError
from ..recent import Recent
from .header import MAX_READ_BYTES, Header, PixelSize, TiffTag, reading, slices
from .reader import Reader, open_reader

SMALL_PLANE = 2**25  # bytes of pixels, up to which a plane is decoded whole even if it could be read by region

_decoded: Recent[np.ndarray] = Recent(192 * 2**20, lambda pixels: pixels.nbytes + np.ma.getmask(pixels).nbytes)


class ImageSource(LazyArray):
    """One upright plane, H×W or H×W×C. Slices are new arrays, masked where the file marks pixels as absent.

    Making one touches no file. It holds no handle and no pixels, and can be pickled and shared between threads.
    """

    def __init__(self, path: str | os.PathLike[str], plane: int = 0) -> None:
        self.path = path if isinstance(path, Path) else Path(path)
        self.plane = plane

    def __repr__(self) -> str:
        return f"ImageSource({str(self.path)!r}, plane={self.plane})"

    @property
    def _reader(self) -> Reader:
        return open_reader(self.path)

    @cached_property
    def header(self) -> Header:
        return self._reader.header(self.plane)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.header.shape

    @property
    def dtype(self) -> np.dtype:
        return self.header.dtype

    @property
    def planes(self) -> int:
        """How many planes the file holds."""
        return self.header.planes

    @property
    def pixel_size(self) -> PixelSize | None:
        return self.header.pixel_size

    @property
    def georeference(self) -> tuple[TiffTag, ...] | None:
        return self.header.georeference

    @cached_property
    def content_key(self) -> str:
        """Names the file's content and the plane."""
        with reading(self.path):
            return f"{self._reader.content_key}-{self.plane}"

    def at(self, plane: int) -> ImageSource:
        """Another plane of the same file."""
        return ImageSource(self.path, plane)

    def read(self, box: Box | None = None, level: int = 0) -> np.ndarray:
        """The pixels in `box`, by default all, decoded afresh. Each `level` halves the resolution."""
        top, left, bottom, right = Box.whole(self.shape).clipped(box or Box.whole(self.shape))
        return self._decode(range(top, bottom, 2**level), range(left, right, 2**level))

    def _read(self, rows: range, columns: range) -> np.ndarray:
        if self.header.by_region and math.prod(self.shape) * self.dtype.itemsize > SMALL_PLANE:
            return self._decode(rows, columns)
        whole = _decoded.get((self._reader.key, self.plane), self.read)
        return whole[slices(rows, columns)].copy()

    def _decode(self, rows: range, columns: range) -> np.ndarray:
        if len(rows) * len(columns) * math.prod(self.shape[2:]) * self.dtype.itemsize > MAX_READ_BYTES:
            raise LikewiseError(f"{self.path}: over 4 GB of pixels can't be read at once; slice open_image() instead")
        reader = self._reader
        if reader.header(self.plane).shape != self.shape:
            raise LikewiseError(f"{self.path}: it changed size since it was opened")
        with reading(self.path):
            pixels = reader.read(self.plane, rows, columns)
        return pixels if pixels.flags.c_contiguous and pixels.flags.writeable else pixels.copy()


def open_image(path: str | os.PathLike[str], plane: int = 0) -> ImageSource:
    """Reads only the header, and raises `LikewiseError` if that is damaged or past the limits."""
    image = ImageSource(path, plane)
    _ = image.header
    return image


def read_image(path: str | os.PathLike[str], plane: int = 0) -> np.ndarray:
    """H×W or H×W×C in the file's own dtype, upright and without alpha.

    Palette and CMYK files give RGB. The result is a masked array only if the file marks some pixels as absent.
    """
    return ImageSource(path, plane).read()
