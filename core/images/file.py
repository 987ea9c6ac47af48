"""An image file as a lazy array."""

from __future__ import annotations

import hashlib
import math
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import LikewiseError
from ..recent import Recent
from .header import MAX_READ_BYTES, Header, PixelSize, TiffTag, reading

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
SMALL_TIFF = 2**25  # bytes of pixels, up to which a TIFF is decoded whole like any other picture
_HASHED_WHOLE = 2**26  # bytes of file

_decoded: Recent[np.ndarray] = Recent(192 * 2**20, lambda pixels: pixels.nbytes + np.ma.getmask(pixels).nbytes)


def is_tiff(path: Path) -> bool:
    with path.open("rb", buffering=0) as file:
        return file.read(4) in _TIFF_SIGNATURES


def spans(index: Any, shape: tuple[int, ...]) -> tuple[range, range, tuple[Any, ...]]:
    """The rows and columns that an index covers, and the index that finishes the job on the array of those."""
    parts = [] if index is Ellipsis else list(index) if isinstance(index, tuple) else [index]
    if parts and parts[0] is Ellipsis:
        parts[:1] = [slice(None)] * (len(shape) - len(parts) + 1)
    parts += [slice(None)] * (2 - len(parts))
    covered, rest = [], []
    for part, size in zip(parts[:2], shape, strict=False):
        span = range(size)[part]
        if isinstance(span, int):
            covered.append(range(span, span + 1))
            rest.append(0)
        else:
            covered.append(span if span.step > 0 else span[::-1])
            rest.append(slice(None, None, 1 if span.step > 0 else -1))
    return covered[0], covered[1], (*rest, *parts[2:])


class ImageFile:
    """One plane of an image file, upright. Slices are new arrays, masked where the file marks pixels as absent.

    Making one touches no file. It holds no handle and no pixels, and can be pickled and shared between threads.
    """

    def __init__(self, path: str | os.PathLike[str], plane: int = 0) -> None:
        self.path = path if isinstance(path, Path) else Path(path)
        self.plane = plane

    def __repr__(self) -> str:
        return f"ImageFile({str(self.path)!r}, plane={self.plane})"

    @cached_property
    def header(self) -> Header:
        with reading(self.path):
            if is_tiff(self.path):
                from .tiff import tiff_planes

                headers = [plane.header for plane in tiff_planes(self.path)]
            else:
                from .pictures import picture_header

                headers = [picture_header(self.path)]
        if not 0 <= self.plane < len(headers):
            raise LikewiseError(f"{self.path}: it has no plane {self.plane + 1}, only {len(headers)}")
        return headers[self.plane]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.header.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype:
        return self.header.dtype

    @property
    def planes(self) -> int:
        """How many separate images the file holds."""
        return self.header.planes

    @property
    def pixel_size(self) -> PixelSize | None:
        return self.header.pixel_size

    @property
    def georeference(self) -> tuple[TiffTag, ...] | None:
        return self.header.georeference

    @cached_property
    def content_key(self) -> str:
        """A hash of the file, and the plane. Of a big file, its size, date and 64 samples stand for the rest."""
        with reading(self.path), self.path.open("rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size <= _HASHED_WHOLE:
                digest = hashlib.file_digest(file, "sha256")
            else:
                digest = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns}".encode())
                for offset in np.linspace(0, status.st_size - 2**16, 64).astype(np.int64):
                    file.seek(offset)
                    digest.update(file.read(2**16))
        return f"{digest.hexdigest()[:32]}-{self.plane}"

    def __getitem__(self, index: Any) -> np.ndarray:
        """Slices with steps come from a big TIFF's overviews, where it has any."""
        rows, columns, rest = spans(index, self.shape)
        if not rows or not columns:
            return np.empty((len(rows), len(columns), *self.shape[2:]), self.dtype)[rest]
        if self.header.is_tiff and math.prod(self.shape) * self.dtype.itemsize > SMALL_TIFF:
            return self._from_tiff(rows, columns)[rest]
        with reading(self.path):
            status = self.path.stat()
        whole = _decoded.get((self.path, self.plane, status.st_size, status.st_mtime_ns, status.st_ino), self.read)
        if whole.shape != self.shape:
            raise LikewiseError(f"{self.path}: it changed size since it was opened")
        return whole[rows.start : rows.stop : rows.step, columns.start : columns.stop : columns.step].copy()[rest]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)

    def read(self) -> np.ndarray:
        """All the pixels, decoded afresh."""
        if self.header.is_tiff:
            return self._from_tiff(range(self.shape[0]), range(self.shape[1]))
        from .pictures import decode_picture

        with reading(self.path):
            pixels = decode_picture(self.path)
        return pixels if pixels.flags.writeable else pixels.copy()

    def _from_tiff(self, rows: range, columns: range) -> np.ndarray:
        from .tiff import tiff_planes

        if len(rows) * len(columns) * math.prod(self.shape[2:]) * self.dtype.itemsize > MAX_READ_BYTES:
            raise LikewiseError(f"{self.path}: over 4 GB of pixels can't be read at once; slice open_image() instead")
        with reading(self.path):
            pixels = tiff_planes(self.path)[self.plane].pixels(rows, columns)
        return pixels if pixels.flags.c_contiguous else pixels.copy()


def open_image(path: str | os.PathLike[str], plane: int = 0) -> ImageFile:
    """Reads only the header, and raises `LikewiseError` if that is damaged or past the limits."""
    image = ImageFile(path, plane)
    _ = image.header
    return image


def read_image(path: str | os.PathLike[str], plane: int = 0) -> np.ndarray:
    """H×W or H×W×C in the file's own dtype, upright and without alpha.

    Palette and CMYK files give RGB. The result is a masked array only if the file marks some pixels as absent.
    """
    return ImageFile(path, plane).read()
