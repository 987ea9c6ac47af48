"""Smart click: from clicks and a box to a mask. The selectors share their places and their checks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..annotations import Runs
from ..arrays import Box, Sliceable
from ..errors import LikewiseError
from ..labeling.objects import masks_of


class Click(NamedTuple):
    """A pixel of the image that is inside what is wanted, or with `add=False` outside it."""

    row: int
    column: int
    add: bool = True


@dataclass(frozen=True, eq=False)
class Selection:
    """`chosen` has a value for each pixel of `image[box][::step, ::step]`, which stands for a `step`×`step` block."""

    box: Box
    step: int
    chosen: np.ndarray

    @property
    def mask(self) -> np.ndarray:
        """bool, of the box's shape."""
        height, width = self.box.shape
        return self.chosen.repeat(self.step, 0).repeat(self.step, 1)[:height, :width]

    @property
    def runs(self) -> Runs:
        """The same pixels, in the image's coordinates."""
        return masks_of(self.chosen.view(np.uint8), self.box[:2], self.step).get(1, Runs()).clipped(self.box)


class Selector:
    """Made once for a region of an image, and then quick to ask. Any thread may call `select`."""

    region: Box
    step: int  # image pixels for each of the pixels that it works on

    def select(self, clicks: Sequence[Sequence[int]] = (), box: Sequence[int] | None = None) -> Selection:
        """What the clicks point at, within `box` as (top, left, bottom, right). Both are in the image's pixels."""
        region, step = self.region, self.step
        placed = []
        for row, column, add in (Click(*click) for click in clicks):  # type: ignore[arg-type]
            if not region.contains(row, column):
                raise LikewiseError(f"The click at row {row}, column {column} lies outside {tuple(region)}.")
            placed.append(Click(int(row - region.top) // step, int(column - region.left) // step, bool(add)))
        top, left, bottom, right = Box(*map(int, region if box is None else box)).clipped(region).within(region)
        bounds = Box(top // step, left // step, -(-bottom // step), -(-right // step))
        chosen = np.zeros([-(-side // step) for side in region.shape], bool)
        if bottom > top and right > left and (box is not None or any(click.add for click in placed)):
            chosen[bounds.slices] = self._choose(placed, None if box is None else bounds)[bounds.slices]
        return Selection(region, step, chosen)

    def _choose(self, clicks: list[Click], box: Box | None) -> np.ndarray:
        """A boolean mask in the selector's own pixels, in which the clicks and the box are too."""
        raise NotImplementedError


def checked_region(image: Sliceable, region: Sequence[int] | None) -> Box:
    whole = Box.whole(image.shape)
    box = whole if region is None else Box(*map(int, region)).clipped(whole)
    if box.empty:
        raise LikewiseError(f"The region {region} holds no pixel of the image.")
    return box


def thinned(image: Sliceable, region: Box, side: int) -> tuple[np.ndarray, int]:
    """A region's pixels at the least step that leaves at most `side` of them each way, and that step."""
    step = math.ceil(max(region.shape) / side)
    return image[region.top : region.bottom : step, region.left : region.right : step], step
