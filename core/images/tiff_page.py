"""Reads chosen rows and columns of one TIFF page, touching only the strips or tiles that hold them."""

from __future__ import annotations

import math
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION

from ..lru import LRUCache
from .header import MAX_READ_BYTES

HUGE_SEGMENT = 2**26  # bytes; a strip that decodes to more is unpacked into a temporary file
_GDAL_NODATA = 42113


def nodata_of(tags: tifffile.TiffPage) -> float | None:
    text = tags.tags.valueof(_GDAL_NODATA)
    return float(text.replace(",", ".")) if text else None


class _Unpacked:
    """A huge strip's samples in a temporary file, which goes when this does."""

    def __init__(self, blocks: Iterator[np.ndarray]) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.lock = threading.Lock()
        for block in blocks:
            self.file.write(np.ascontiguousarray(block).data)


decoded_segments: LRUCache[np.ndarray] = LRUCache(megabytes=192, size=lambda segment: segment.nbytes + 500)
_unpacked: LRUCache[_Unpacked] = LRUCache(items=32)


@dataclass(frozen=True, eq=False)
class Page:
    path: Path
    key: tuple[object, ...]  # names this version of the file
    tags: tifffile.TiffPage
    offsets: Sequence[int]
    lengths: Sequence[int]

    @property
    def shape(self) -> tuple[int, int]:
        return self.tags.imagelength, self.tags.imagewidth

    @property
    def samples(self) -> int:
        return self.tags.samplesperpixel

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.tags.dtype)

    @property
    def _segment_shape(self) -> tuple[int, int, int]:
        tags, samples = self.tags, self.tags.shaped[4]
        if tags.is_tiled:
            return tags.tilelength, tags.tilewidth, samples
        return min(tags.rowsperstrip or tags.imagelength, tags.imagelength), tags.imagewidth, samples

    @property
    def _grid(self) -> tuple[int, int]:
        height, width, _ = self._segment_shape
        return -(-self.shape[0] // height), -(-self.shape[1] // width)

    @property
    def _is_plain(self) -> bool:
        """Whether the file holds the samples just as an array would."""
        tags = self.tags
        packed = tags.bitspersample != 8 * self.dtype.itemsize or tags.is_subsampled
        return tags.compression == 1 and tags.predictor == 1 and tags.fillorder == 1 and not packed

    def prepare(self, file_size: int) -> None:
        """Loads what decoding needs from the open file. Raises ValueError unless it holds all that is declared."""
        _ = self.tags.decode, self.tags.colormap
        if self.tags.dtype is None or self.dtype.kind not in "buif" or self.tags.imagedepth > 1:
            raise ValueError("its kind of samples is not supported")
        if math.prod(self._segment_shape) * self.dtype.itemsize > MAX_READ_BYTES:
            raise ValueError("one strip or tile is past the limit of 4 GB")
        needed = math.prod(self._grid) * self.tags.shaped[0]
        declared = math.prod(self.tags.shaped) * self.dtype.itemsize
        ends = np.add(self.offsets, self.lengths) if len(self.offsets) == len(self.lengths) >= needed else None
        if ends is None or ends.max() > file_size or (self._is_plain and not self.is_sparse and declared > file_size):
            raise ValueError(f"it is truncated: too little data for {self.shape[1]}×{self.shape[0]} pixels")

    def gaps(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray | None:
        """len(rows)×len(columns), true in the tiles that a sparse file leaves out of every band."""
        if not self.is_sparse:
            return None
        height, width, _ = self._segment_shape
        lengths = np.reshape(self.lengths[: math.prod(self._grid) * self.tags.shaped[0]], (-1, *self._grid))
        return (lengths.max(0) == 0)[np.ix_(rows // height, columns // width)]

    @cached_property
    def is_sparse(self) -> bool:
        return not all(self.lengths)

    def read(self, file: IO[bytes], rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """len(rows)×len(columns)×samples, for ascending rows and columns."""
        height, width, samples = self._segment_shape
        down, across = self._grid
        out = np.empty((len(rows), len(columns), self.tags.samplesperpixel), self.dtype)
        column_runs = list(_runs(columns, width))
        for row, row_span, inner_rows in _runs(rows, height):
            for column, column_span, inner_columns in column_runs:
                for band in range(self.tags.shaped[0]):
                    target = out[row_span, column_span, band * samples : (band + 1) * samples]
                    self._fill(target, file, (band * down + row) * across + column, inner_rows, inner_columns)
        return out

    def _fill(self, target: np.ndarray, file: IO[bytes], index: int, rows: np.ndarray, columns: np.ndarray) -> None:
        key = (self.key, self.offsets[index], self.lengths[index])
        if not self.offsets[index] or not self.lengths[index]:  # a sparse file leaves out empty tiles
            with np.errstate(all="ignore"):
                target[...] = np.asarray(nodata_of(self.tags) or 0).astype(self.dtype)
        elif self._is_plain:
            stored = self.dtype.newbyteorder(self.tags.parent.byteorder)
            self._fill_plain(target, file, self.offsets[index], stored, rows, columns)
        elif math.prod(self._segment_shape) * self.dtype.itemsize > HUGE_SEGMENT:
            unpacked = _unpacked.get(key, lambda: _Unpacked(self._blocks(file, index)))
            with unpacked.lock:
                self._fill_plain(target, unpacked.file, 0, self.dtype, rows, columns)
        else:
            segment = decoded_segments.get(key, partial(self._decode, file, index))
            target[...] = segment[_as_slice(rows)][:, _as_slice(columns)]

    def _fill_plain(
        self, target: np.ndarray, file: IO[bytes], start: int, dtype: np.dtype, rows: np.ndarray, columns: np.ndarray
    ) -> None:
        _, width, samples = self._segment_shape
        pixel, first = samples * dtype.itemsize, int(columns[0])
        span, picked = int(columns[-1]) - first + 1, _as_slice(columns - first)
        together = 2**22 // (width * pixel) if span == width and rows[-1] - rows[0] == len(rows) - 1 else 1
        for place in range(0, len(rows), max(together, 1)):
            part = target[place : place + max(together, 1)]
            file.seek(start + (int(rows[place]) * width + first) * pixel)
            part[...] = np.frombuffer(file.read(len(part) * span * pixel), dtype).reshape(-1, span, samples)[:, picked]

    def _decode(self, file: IO[bytes], index: int) -> np.ndarray:
        file.seek(self.offsets[index])
        data = file.read(self.lengths[index])
        if self.tags.compression == COMPRESSION.LERC:
            return self._decode_lerc(data)
        if self.tags.compression == COMPRESSION.JPEG and self.tags.shaped[0] > 1:  # tifffile takes each band for RGB
            return imagecodecs.jpeg_decode(data, tables=self.tags.jpegtables)[..., None]
        segment, _, _ = self.tags.decode(data, index, jpegtables=self.tags.jpegtables, jpegheader=self.tags.jpegheader)
        assert segment is not None
        return segment[0]

    def _decode_lerc(self, data: bytes) -> np.ndarray:
        """LERC keeps NaN, and alpha that is all or nothing, in masks of its own, which tifffile drops."""
        values, valid = imagecodecs.lerc_decode(data, masks=True)
        _, width, samples = self._segment_shape
        if valid is not None and valid.ndim == 3:  # a mask for each band, and then the bands come first
            values, valid = np.moveaxis(values, 0, 2), np.moveaxis(valid, 0, 2)
        values = values.reshape(len(values), width, -1)
        valid = np.atleast_3d(np.ones(values.shape[:2], bool) if valid is None else valid)
        if values.shape[2] < samples:
            return np.dstack([values, valid * np.uint8(255)])
        return np.where(valid, values, np.nan) if self.dtype.kind == "f" else values

    def _blocks(self, file: IO[bytes], index: int) -> Iterator[np.ndarray]:
        """A huge segment, some rows at a time where its compression allows."""
        from .tiff_streams import STREAMS, row_blocks

        tags = self.tags
        if tags.compression in STREAMS and tags.bitspersample == 8 * self.dtype.itemsize and tags.fillorder == 1:
            height, width, samples = self._segment_shape
            top = index // self._grid[1] % self._grid[0] * height
            file.seek(self.offsets[index])
            yield from row_blocks(file, self.lengths[index], tags, (min(height, self.shape[0] - top), width, samples))
        else:
            yield self._decode(file, index)


@dataclass(frozen=True, eq=False)
class RowPages(Page):
    """An H×W×C array as tifffile and scikit-image save it when C is not 3 or 4: a W×C page for each row."""

    pages: Sequence[Page]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.pages), self.tags.imagelength

    @property
    def samples(self) -> int:
        return self.tags.imagewidth

    def prepare(self, file_size: int) -> None:
        for page in self.pages:
            page.prepare(file_size)

    def read(self, file: IO[bytes], rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        channels = np.arange(self.samples)
        return np.stack([self.pages[row].read(file, columns, channels)[..., 0] for row in rows.tolist()])


@dataclass(frozen=True, eq=False)
class BandPage(Page):
    """One of three or four planes that tifffile saved as the colours of a page."""

    band: int

    @property
    def samples(self) -> int:
        return 1

    def read(self, file: IO[bytes], rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return super().read(file, rows, columns)[..., self.band, None]


def _runs(places: np.ndarray, side: int) -> Iterator[tuple[int, slice, np.ndarray]]:
    """Splits ascending places by cell of `side`: the cell, its span in `places`, and the places within it."""
    cells, starts = np.unique(places // side, return_index=True)
    for cell, start, stop in zip(cells.tolist(), starts.tolist(), [*starts[1:].tolist(), len(places)], strict=False):
        yield cell, slice(start, stop), places[start:stop] - cell * side


def _as_slice(places: np.ndarray) -> slice | np.ndarray:
    """A slice where the places are evenly spaced, which copies several times faster."""
    step = int(places[1] - places[0]) if len(places) > 1 else 1
    return slice(int(places[0]), int(places[-1]) + 1, step) if step > 0 and (np.diff(places) == step).all() else places
