"""One plane of an image as a lazy array, whatever the format that holds it."""

from __future__ import annotations

import math
import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..arrays import Box, LazyArray, absent
from ..errors import FileError
from ..lru import LRUCache
from .geo import Georeference
from .header import MAX_READ_BYTES, Header, reading, slices, with_absent
from .paths import locate, scene_name
from .reader import Reader, open_reader
from .units import PixelSize
from .world_files import sidecar_georeference

SMALL_PLANE = 2**25  # bytes of pixels, up to which a plane is decoded whole even if it could be read by region

_decoded = LRUCache[np.ndarray](megabytes=192, size=lambda pixels: pixels.nbytes + np.ma.getmask(pixels).nbytes)


class ImageSource(LazyArray):
    """One upright plane, H×W or H×W×C. Slices are new arrays, masked where the file marks pixels as absent.

    Making one reads no file. It holds no handle and no pixels itself, and can be pickled and shared between threads.
    """

    def __init__(self, path: str | os.PathLike[str], plane: int = 0) -> None:
        self.path = path if isinstance(path, Path) else Path(path)
        self.plane, (self.file, self.scene) = plane, locate(self.path)
        """`file` is the file or folder on disk, which differs from `path` for its later scenes."""

    def __repr__(self) -> str:
        return f"ImageSource({str(self.path)!r}, plane={self.plane})"

    @property
    def reader(self) -> Reader:
        return open_reader(self.file)

    @property
    def scenes(self) -> list[ImageSource]:
        """The first plane of each of the file's scenes."""
        names = (scene_name(self.file.name, scene) for scene in range(len(self.reader.scenes)))
        return [ImageSource(self.file.with_name(name)) for name in names]

    @property
    def version(self) -> tuple[object, ...]:
        """A key for caches in memory: it changes when the plane's pixels may have."""
        return self.reader.version(self.plane), self.scene, self.plane

    @cached_property
    def header(self) -> Header:
        header = self.reader.header(self.scene, self.plane)
        with reading(self.path):
            place = header.georeference or (sidecar_georeference(self.path) if self.reader.may_be_map else None)
            if place and header.orientation > 1:
                place = place.upright(header.orientation, header.shape)
        return replace(header, georeference=place, pixel_size=None) if place else header

    @property
    def shape(self) -> tuple[int, ...]:
        return self.header.shape

    @property
    def dtype(self) -> np.dtype:
        return self.header.dtype

    @property
    def planes(self) -> int:
        """How many planes the scene has: all of Z and T."""
        return self.header.planes

    @cached_property
    def pixel_size(self) -> PixelSize | None:
        with reading(self.path):
            return self.georeference.pixel_size(self.shape) if self.georeference else self.header.pixel_size

    @property
    def georeference(self) -> Georeference | None:
        return self.header.georeference

    @property
    def levels(self) -> tuple[int, ...]:
        """The steps at which a slice comes straight from a level of the file's pyramid."""
        return self.header.levels if self._is_big else ()

    @property
    def _is_big(self) -> bool:
        return self.header.by_region and math.prod(self.shape) * self.dtype.itemsize > SMALL_PLANE

    @property
    def position(self) -> dict[str, int]:
        """The plane's index on each axis of its stack, such as {"T": 0, "Z": 4}."""
        axes = dict(self.header.stack)
        indices = np.unravel_index(self.plane - self.header.first_plane, tuple(axes.values())) if axes else ()
        return {axis: int(index) for axis, index in zip(axes, indices, strict=True)}

    def along(self, axis: str | None = None) -> range:
        """The planes, this one among them, that differ from it only on `axis`: by default the last, as Z is."""
        names, sizes = [name for name, _ in self.header.stack], [size for _, size in self.header.stack]
        axis = axis or ("Z" if "Z" in names else names[-1] if names else "")
        if axis not in names:
            return range(self.plane, self.plane + 1)
        step = math.prod(sizes[names.index(axis) + 1 :])
        first = self.plane - self.position[axis] * step
        return range(first, first + step * sizes[names.index(axis)], step)

    @cached_property
    def content_key(self) -> str:
        """Names the file's content and the plane."""
        with reading(self.path):
            return self.reader.content_key(self.plane) + (f"#{self.scene}" if self.scene else "")

    def at(self, plane: int) -> ImageSource:
        """Another plane of the same scene."""
        return ImageSource(self.path, plane)

    def read(self, box: Box | None = None, level: int = 0) -> np.ndarray:
        """The pixels in `box`, by default all, decoded afresh. Each `level` halves the resolution."""
        top, left, bottom, right = Box.whole(self.shape).clipped(box or Box.whole(self.shape))
        return self._decode(range(top, bottom, 2**level), range(left, right, 2**level))

    def _read(self, rows: range, columns: range) -> np.ndarray:
        if self._is_big:
            return self._decode(rows, columns)
        whole = _decoded.get(self.version, self.read)
        return whole[slices(rows, columns)].copy()

    def _decode(self, rows: range, columns: range) -> np.ndarray:
        if len(rows) * len(columns) * math.prod(self.shape[2:]) * self.dtype.itemsize > MAX_READ_BYTES:
            raise FileError(self.path, "over 4 GB of pixels can't be read at once; slice open_image() instead")
        reader = self.reader
        if reader.header(self.scene, self.plane).shape != self.shape:
            raise FileError(self.path, "it changed size since it was opened")
        with reading(self.path):
            pixels = reader.read(self.scene, self.plane, rows, columns)
        if self.dtype.kind == "f" and (missing := absent(pixels)) is not None:
            pixels = with_absent(np.atleast_3d(np.ma.getdata(pixels)), missing)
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
