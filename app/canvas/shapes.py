"""What a gesture covers. A shape is rasterised piece by piece, so that a stroke across a huge image stays cheap."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from likewise.core.arrays import Box, LazyArray

from ..state.camera import Area, Place


class Shape(Protocol):
    @property
    def box(self) -> Box: ...

    def mask(self, area: Area) -> np.ndarray:
        """Which pixels of the area it covers: bool, of `area.shape`."""
        ...


class LazyMask(LazyArray):
    """A shape's pixels in a box, as a boolean array that works out only the slices that are read."""

    def __init__(self, source: Shape, box: Box) -> None:
        self._source, self._corner, self.shape, self.dtype = source, box[:2], box.shape, np.dtype(bool)

    def _read(self, rows: range, columns: range) -> np.ndarray:
        top, left = self._corner
        box = Box(top + rows.start, left + columns.start, top + rows.stop, left + columns.stop)
        return self._source.mask(Area(box))[:: rows.step, :: columns.step]


def part_of(area: Area, box: Box) -> tuple[tuple[slice, slice], Area]:
    """The pixels of an area that lie in a box: as an index into its array, and as an area of their own."""
    step = area.step
    top, left, bottom, right = (-(-side // step) for side in box.clipped(area.box).within(area.box))
    origin = area.box
    inner = Box(
        origin.top + top * step, origin.left + left * step, origin.top + bottom * step, origin.left + right * step
    )
    return (slice(top, bottom), slice(left, right)), Area(inner, step)


def resampled(values: np.ndarray, source: Area, target: Area, outside: float) -> np.ndarray:
    """An array of one area as another area would hold it, with `outside` where the first doesn't reach."""
    if source == target:
        return values
    result = np.full(target.shape, outside, values.dtype)
    index, part = part_of(target, source.box)
    if not part.box.empty:
        rows, columns = _pixels(part)
        rows, columns = (rows - source.box.top) // source.step, (columns - source.box.left) // source.step
        result[index] = values.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    return result


def _pixels(area: Area) -> tuple[np.ndarray, np.ndarray]:
    box = area.box
    return np.arange(box.top, box.bottom, area.step), np.arange(box.left, box.right, area.step)


def _around(places: Sequence[Place], margin: float) -> Box:
    rows, columns = zip(*places, strict=True)
    return Box(
        math.floor(min(rows) - margin),
        math.floor(min(columns) - margin),
        math.floor(max(rows) + margin) + 1,
        math.floor(max(columns) + margin) + 1,
    )


@dataclass(frozen=True)
class Stroke:
    """A round brush drawn through places."""

    places: tuple[Place, ...]
    width: float

    @property
    def box(self) -> Box:
        return _around(self.places, self.width / 2 + 0.5)

    def mask(self, area: Area) -> np.ndarray:
        mask = np.zeros(area.shape, bool)
        # The brush sits on pixel middles, so that the thinnest one always marks the pixel under it.
        places = np.floor(np.array([self.places[0], *self.places]))
        radius = max(self.width, area.step) / 2 + 0.01
        low, high = np.minimum(places[:-1], places[1:]) - radius, np.maximum(places[:-1], places[1:]) + radius
        near = (high >= area.box[:2]).all(1) & (low < area.box[2:]).all(1)
        for start, end in zip(places[:-1][near], places[1:][near], strict=True):
            index, part = part_of(area, _around([tuple(start), tuple(end)], radius))
            rows, columns = _pixels(part)
            down, across = (rows - start[0]).astype(np.float32)[:, None], (columns - start[1]).astype(np.float32)
            rise, run = (end - start).tolist()
            along = np.clip((down * rise + across * run) / max(rise**2 + run**2, 1), 0, 1)
            mask[index] |= (down - along * rise) ** 2 + (across - along * run) ** 2 <= radius**2
        return mask


@dataclass(frozen=True)
class Polygon:
    """The pixels whose middles the outline winds around, so a lasso that crosses itself leaves no hole."""

    corners: tuple[Place, ...]

    @property
    def box(self) -> Box:
        return _around(self.corners, 0)

    def mask(self, area: Area) -> np.ndarray:
        rows, columns = (pixels + 0.5 for pixels in _pixels(area))
        winding = np.zeros((len(rows), len(columns) + 1), np.int16)
        for (top, left), (bottom, right) in pairwise((*self.corners, self.corners[0])):
            crossed = np.flatnonzero((top <= rows) != (bottom <= rows))
            if len(crossed):
                at = left + (rows[crossed] - top) * (right - left) / (bottom - top)
                winding[crossed, np.searchsorted(columns, at)] += 1 if bottom > top else -1
        return winding.cumsum(1, dtype=np.int16)[:, :-1] != 0


@dataclass(frozen=True, eq=False)
class Raster:
    """Pixels chosen on screen. When zoomed out, each stands for the block of image pixels that it shows."""

    area: Area
    chosen: np.ndarray  # bool, of area.shape

    @property
    def box(self) -> Box:
        rows, columns = np.flatnonzero(self.chosen.any(1)), np.flatnonzero(self.chosen.any(0))
        if not len(rows):
            return Box(0, 0, 0, 0)
        top, left, step = self.area.box.top, self.area.box.left, self.area.step
        ends = (
            top + rows[0] * step,
            left + columns[0] * step,
            top + (rows[-1] + 1) * step,
            left + (columns[-1] + 1) * step,
        )
        return Box(*map(int, ends)).clipped(self.area.box)

    def mask(self, area: Area) -> np.ndarray:
        return resampled(self.chosen, self.area, area, False)


@dataclass(frozen=True)
class Without:
    """One shape less another."""

    kept: Shape
    removed: Shape

    @property
    def box(self) -> Box:
        return self.kept.box

    def mask(self, area: Area) -> np.ndarray:
        return self.kept.mask(area) & ~self.removed.mask(area)
