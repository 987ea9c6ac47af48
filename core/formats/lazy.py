"""Arrays that are made a part at a time, so that a huge one is never whole in memory."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import Box, LazyArray, Sliceable, bands


def in_bands(array: Sliceable) -> Iterator[np.ndarray]:
    return (array[rows, :] for rows in bands(array.shape))


class Lazy(LazyArray):
    """An array whose slices are `read(rows, columns)`, for ascending slices within its shape."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, read: Callable[[slice, slice], np.ndarray]) -> None:
        self.shape, self.dtype, self._slice = tuple(shape), np.dtype(dtype), read

    def _read(self, rows: range, columns: range) -> np.ndarray:
        return self._slice(*(slice(span.start, span[-1] + 1, span.step) for span in (rows, columns)))


class TiledArray(Lazy):
    """An array computed in `boxes` that cover it, each once if it is read from top to bottom.

    A piece that a slice uses only in part waits in a temporary file until the reading has passed it.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: DTypeLike,
        boxes: list[Box] | Callable[[], list[Box]],
        compute: Callable[[Box], np.ndarray],
    ) -> None:
        super().__init__(shape, dtype, self._assemble)
        self._boxes, self._compute = boxes, compute
        self._waiting: dict[Box, Path] = {}
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def _assemble(self, rows: slice, columns: slice) -> np.ndarray:
        if callable(self._boxes):
            self._boxes = self._boxes()
        wanted = Box(rows.start, columns.start, rows.stop, columns.stop)
        out = np.empty((*wanted.shape, *self.shape[2:]), self.dtype)
        for box in self._boxes:
            part = box.clipped(wanted)
            if part.empty:
                continue
            piece = np.load(self._waiting[box], mmap_mode="r") if box in self._waiting else self._compute(box)
            out[part.within(wanted).slices] = piece[part.within(box).slices]
            if (part.bottom, part.right) != (box.bottom, box.right) and box not in self._waiting:
                self._keep(box, piece)
            del piece  # Windows can't delete a file that is mapped
            if (part.bottom, part.right) == (box.bottom, box.right) and box in self._waiting:
                self._waiting.pop(box).unlink()
        if self._folder and not self._waiting:
            self._folder.cleanup()
            self._folder = None
        return out[:: rows.step, :: columns.step]

    def _keep(self, box: Box, piece: np.ndarray) -> None:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="likewise-")
        self._waiting[box] = Path(self._folder.name) / f"{box.top}-{box.left}.npy"
        np.save(self._waiting[box], piece)
