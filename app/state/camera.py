"""Which part of the image is on screen, and how coarsely it need be read."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from likewise.core.arrays import Box

MOST_ZOOM = 64.0
WHOLE_PIXELS = 2_200_000  # an image up to this size is read, drawn and labelled whole
HUGE_PIXELS = 64_000_000  # the most that one Accept covers, and that is labelled ahead of batch work

Place = tuple[float, float]
"""A row and a column. The middle of the first pixel is (0.5, 0.5)."""


@dataclass(frozen=True)
class Area:
    """The pixels `image[box][::step, ::step]`. The box starts at multiples of the step."""

    box: Box
    step: int = 1

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.box.top, self.box.bottom, self.step), slice(self.box.left, self.box.right, self.step)

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.box.shape
        return -(-height // self.step), -(-width // self.step)

    @property
    def huge(self) -> bool:
        return math.prod(self.box.shape) > HUGE_PIXELS

    def index(self, row: float, column: float) -> tuple[int, int]:
        """Where a place of the image lies in an array of this area."""
        return int(row - self.box.top) // self.step, int(column - self.box.left) // self.step

    def covers(self, other: Area) -> bool:
        return self.step <= other.step and other.box.clipped(self.box) == other.box


@dataclass(frozen=True)
class Camera:
    shape: tuple[int, int] = (1, 1)  # of the image
    size: tuple[int, int] = (1, 1)  # of the widget: height, width
    centre: tuple[float, float] = (0.5, 0.5)  # the row and column at the widget's middle
    zoom: float = 1.0  # widget pixels for each image pixel

    @property
    def fitting_zoom(self) -> float:
        margin = 24
        return min(*(max(room - margin, 1) / side for room, side in zip(self.size, self.shape, strict=True)), MOST_ZOOM)

    def to_image(self, x: float, y: float) -> tuple[float, float]:
        return (
            self.centre[0] + (y - self.size[0] / 2) / self.zoom,
            self.centre[1] + (x - self.size[1] / 2) / self.zoom,
        )

    def to_widget(self, row: float, column: float) -> tuple[float, float]:
        return (
            (column - self.centre[1]) * self.zoom + self.size[1] / 2,
            (row - self.centre[0]) * self.zoom + self.size[0] / 2,
        )

    def fitted(self) -> Camera:
        return replace(self, centre=(self.shape[0] / 2, self.shape[1] / 2), zoom=self.fitting_zoom)

    def panned(self, dx: float, dy: float) -> Camera:
        """The middle of the widget stays on the image, so that the image can't be lost."""
        row, column = self.centre[0] - dy / self.zoom, self.centre[1] - dx / self.zoom
        return replace(self, centre=(min(max(row, 0), self.shape[0]), min(max(column, 0), self.shape[1])))

    def zoomed(self, factor: float, x: float, y: float) -> Camera:
        """The place under the widget's point (x, y) stays there."""
        closer = replace(self, zoom=min(max(self.zoom * factor, min(self.fitting_zoom / 2, 1)), MOST_ZOOM))
        new_x, new_y = closer.to_widget(*self.to_image(x, y))
        return closer.panned(x - new_x, y - new_y)

    def showing(self, box: Box) -> Camera:
        """On a box, with room around it to see what it is part of, and no further past the image than need be."""
        snug = min(room / max(side, 1) for room, side in zip(self.size, box.shape, strict=True))
        if snug / 3 <= self.fitting_zoom:
            return self.fitted()
        zoom = min(snug / 3, max(4.0, self.fitting_zoom))

        def middle(start: int, end: int, side: int, room: int) -> float:
            reach = min(room / zoom, side) / 2
            return min(max((start + end) / 2, reach), side - reach)

        row, column = map(middle, box[:2], box[2:], self.shape, self.size)
        return replace(self, centre=(row, column), zoom=zoom)

    def visible(self) -> Box:
        top, left = self.to_image(0, 0)
        bottom, right = self.to_image(self.size[1], self.size[0])
        seen = Box(math.floor(top), math.floor(left), math.ceil(bottom), math.ceil(right))
        return seen.clipped(Box.whole(self.shape))

    def area(self, density: float = 1.0) -> Area:
        """What to read for this view. It is snapped to a grid, so that small moves need nothing new."""
        whole = Box.whole(self.shape)
        if self.shape[0] * self.shape[1] <= WHOLE_PIXELS:
            return Area(whole)
        step = 2 ** max(math.floor(math.log2(1.25 / (self.zoom * density))), 0)
        grid, seen = 128 * step, self.visible()
        if 2 * math.prod(seen.shape) > math.prod(self.shape):
            return Area(whole, step)
        starts = (side // grid * grid for side in seen[:2])
        ends = (-(-side // grid) * grid for side in seen[2:])
        return Area(Box(*starts, *ends).clipped(whole), step)


def square_around(box: Box, side: int, shape: tuple[int, ...]) -> Box:
    """A square about the middle of a box, shrunk and moved as need be to lie within an image."""
    side = min(side, *shape[:2])
    top, left = (min(max((box[axis] + box[axis + 2] - side) // 2, 0), shape[axis] - side) for axis in (0, 1))
    return Box(top, left, top + side, left + side)
