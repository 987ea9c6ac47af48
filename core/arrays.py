"""The array types and conventions that every part shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

UNLABELLED = -1
BAND_PIXELS = 2**24  # read at once from an array that may be huge

_LEAST_FILL = np.float64(1e20)  # floats from this size on stand for no data in GDAL, netCDF and ArcGIS
_ROUND_FILLS = (-9999, -32767, -32768, -99999, -999999)  # and so, by custom, do these

Progress = Callable[[str, int, int], None]
"""Called with (what, done, total). It may raise `Cancelled`."""


def no_progress(what: str, done: int, total: int) -> None:
    """The progress callback of callers that show none."""


def bands(shape: tuple[int, ...]) -> Iterator[slice]:
    """Runs of rows from top to bottom. An image of ordinary size is one run."""
    rows = max(BAND_PIXELS // shape[1] // 256, 1) * 256
    return (slice(top, min(top + rows, shape[0])) for top in range(0, shape[0], rows))


def absent(pixels: np.ndarray) -> np.ndarray | None:
    """H×W, true where a channel is masked, not finite, or a customary fill value of floats. None if none is."""
    missing, values = np.ma.getmask(pixels), np.ma.getdata(pixels)
    if values.dtype.kind == "f" and values.size and not -9999 < values.min() <= values.max() < _LEAST_FILL:
        missing = missing | ~(np.abs(values) < _LEAST_FILL) | np.isin(values, _ROUND_FILLS)
    return np.asarray(np.atleast_3d(missing).any(2)) if missing.any() else None


def without_fill(values: np.ndarray) -> np.ndarray:
    """Float N×C less the rows of an undeclared fill: one negative value, ten times the others' range below them."""
    lowest = values.min()
    others = values[(values > lowest).all(1)]
    return others if lowest < 0 and len(others) and others.min() - lowest > 10 * np.ptp(others) > 0 else values


class Sliceable(Protocol):
    """A numpy array, or a lazy one that reads what `[rows, columns]` slices of it cover."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, index: Any, /) -> Any: ...


class LazyArray(ABC):
    """Gives numpy's basic indexing to a subclass that has `shape` and `dtype` and can read a block of itself."""

    if TYPE_CHECKING:
        shape: Any
        dtype: Any

    @abstractmethod
    def _read(self, rows: range, columns: range) -> np.ndarray:
        """The values at ascending rows and columns, of which there are some and all are within the shape."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: Any, /) -> np.ndarray:
        parts = list(np.index_exp[index])
        if parts and parts[0] is Ellipsis:
            parts[:1] = [slice(None)] * (self.ndim - len(parts) + 1)
        parts += [slice(None)] * (2 - len(parts))
        picks = [range(size)[part] for part, size in zip(parts[:2], self.shape, strict=False)]
        rows, columns = (range(p, p + 1) if isinstance(p, int) else p if p.step > 0 else p[::-1] for p in picks)
        rest = [0 if isinstance(p, int) else slice(None, None, 1 if p.step > 0 else -1) for p in picks]
        shape = len(rows), len(columns), *self.shape[2:]
        return (self._read(rows, columns) if rows and columns else np.empty(shape, self.dtype))[*rest, *parts[2:]]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)


class Box(NamedTuple):
    """Rows `top` to `bottom` and columns `left` to `right`, the ends excluded."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Box:
        return cls(0, 0, shape[0], shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return max(self.bottom - self.top, 0), max(self.right - self.left, 0)

    @property
    def empty(self) -> bool:
        return 0 in self.shape

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def contains(self, row: float, column: float) -> bool:
        return self.top <= row < self.bottom and self.left <= column < self.right

    def clipped(self, other: Box) -> Box:
        """The overlap with `other`, which may be empty."""
        top, left = max(self.top, other.top), max(self.left, other.left)
        return Box(top, left, max(top, min(self.bottom, other.bottom)), max(left, min(self.right, other.right)))

    def grown(self, margin: int) -> Box:
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def within(self, other: Box) -> Box:
        """This box counted from the corner of `other`."""
        return Box(self.top - other.top, self.left - other.left, self.bottom - other.top, self.right - other.left)

    def tiles(self, side: int) -> list[Box]:
        """The parts of this box in each cell of a grid that starts at the origin, row by row."""
        return [
            Box(top, left, top + side, left + side).clipped(self)
            for top in range(self.top - self.top % side, self.bottom, side)
            for left in range(self.left - self.left % side, self.right, side)
        ]
