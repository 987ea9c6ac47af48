"""An image at the working scale, cut into tiles for the engine and windows for the backbone."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from itertools import product

import cv2
import numpy as np

from ..arrays import UNLABELLED, Box, Sliceable
from ..cache import digest
from ..features.view import PATCH, View, Window, token_grid
from .intensity import Intensity, absent, normalised

LONG_SIDE = 672  # DINOv2 does better when a smaller image is enlarged to this
MOST_ZOOM = 3.5
WHOLE = 1300  # working pixels a side up to which an image is not tiled
TILE, MARGIN = 64, 4  # in tokens
WINDOW, OVERLAP = 58, 8  # in tokens; attention costs the square of a window's tokens
BAND = 1 << 22  # image pixels read at a time


@dataclass(frozen=True)
class Frame:
    """How one image is put before the engine."""

    intensity: Intensity
    scale: float  # backbone pixels for each image pixel
    enlarge: bool = True  # whether a small image is enlarged beyond `scale`
    tiled: bool = True
    whole: int = WHOLE


@dataclass(frozen=True)
class Tile:
    core: Box  # the image pixels that it answers for
    extent: Box  # those that it sees; it may reach past the image's last row and column


class Sheet:
    """`shrink`×`shrink` image pixels make one working pixel, which the backbone enlarges `zoom` times."""

    def __init__(self, image: Sliceable, frame: Frame) -> None:
        self.image, self.frame, self.bounds = image, frame, Box.whole(image.shape)
        side = max(self.bounds.shape)
        scale = max(frame.scale, min(LONG_SIDE / side, MOST_ZOOM)) if frame.enlarge else frame.scale
        self.shrink = max(int(1.42 / scale), 1, 1 if frame.tiled else math.ceil(side / frame.whole))
        self.zoom = min(scale * self.shrink, MOST_ZOOM)
        shape = [math.ceil(length / self.shrink) for length in self.bounds.shape]
        self._token = 0  # a token's side in image pixels, when there are tiles
        if not frame.tiled:
            self.zoom = min(self.zoom, frame.whole / max(shape))
        elif max(shape) * max(self.zoom / 1.42, 1) > frame.whole:
            token = round(PATCH / self.zoom)
            self.zoom, self._token = PATCH / token, token * self.shrink
            shape = [math.ceil(length / token) * token for length in shape]
        self._shape = (shape[0], shape[1])
        self._extent = Box(0, 0, shape[0] * self.shrink, shape[1] * self.shrink)

    def tiles(self, region: Box | None = None) -> list[Tile]:
        """The tiles whose cores touch `region`. They are the same whatever region asks for them."""
        if not self._token:
            return [Tile(self.bounds, self._extent)]
        side = TILE * self._token
        corners = [(p.top // side * side, p.left // side * side) for p in (region or self.bounds).tiles(side)]
        cores = [Box(top, left, top + side, left + side) for top, left in corners]
        return [Tile(c.clipped(self.bounds), c.grown(MARGIN * self._token).clipped(self._extent)) for c in cores]

    def view(self, tile: Tile) -> View:
        """What the engine sees of a tile."""
        box = Box(*(edge // self.shrink for edge in tile.extent))
        pixels, missing = self._read(box)
        grid = token_grid(self._shape, self.zoom)
        if max(grid) <= WINDOW:
            return View(pixels, digest(pixels, self.zoom), self.zoom, (), missing)
        ratios = [length / count for length, count in zip(self._shape, grid, strict=True)] * 2
        own = Box(*(round(edge / ratio) for edge, ratio in zip(box, ratios, strict=True)))
        windows = []
        for (top, bottom), (left, right) in product(_spans(grid[0]), _spans(grid[1])):
            if not (tokens := Box(top, left, bottom, right)).clipped(own).empty:
                seen = Box(*(round(edge * ratio) for edge, ratio in zip(tokens, ratios, strict=True)))
                windows.append(Window(tokens.within(own), partial(self._window, seen, tokens.shape)))
        key = digest(pixels, self.zoom, box, self._shape)
        return View(pixels, key, self.zoom, tuple(windows), missing, tile.core == self.bounds)

    def _window(self, box: Box, grid: tuple[int, int]) -> View:
        pixels = self._read(box)[0]
        if token_grid(pixels.shape, self.zoom) != grid:
            size = [round(count * PATCH / self.zoom) for count in grid[::-1]]
            pixels = np.atleast_3d(cv2.resize(pixels, size))
        return View(pixels, digest(pixels, self.zoom), self.zoom)

    def _read(self, box: Box) -> tuple[np.ndarray, np.ndarray | None]:
        n = self.shrink
        wanted = Box(*(edge * n for edge in box)).clipped(self.bounds)
        rows = max(BAND // (wanted.shape[1] * n), 1) * n
        bands, gaps = [], []
        for top in range(wanted.top, wanted.bottom, rows):
            band = self.image[top : min(top + rows, wanted.bottom), wanted.left : wanted.right]
            missing, values = absent(band), np.atleast_3d(np.ma.getdata(band))
            if values.dtype == np.uint8 and missing is None:  # averaging first spares most of the arithmetic
                values = normalised(_averaged(values, n), self.frame.intensity)
            else:
                values = normalised(values, self.frame.intensity)
                values = _averaged(values if missing is None else np.where(missing[..., None], 0, values), n)
            bands.append(values)
            gaps.append(np.zeros(values.shape[:2], bool) if missing is None else _blocks(missing, n).any((1, 3)))
        pixels, missing = _padded(np.concatenate(bands), box.shape), _padded(np.concatenate(gaps), box.shape)
        return pixels, missing if missing.any() else None


def working_labels(pieces: list[tuple[Box, np.ndarray]], extent: Box, n: int) -> np.ndarray:
    """The int16 labels of `extent` shrunk `n` times, from pieces of the image's label map. Thin strokes survive."""
    working = np.full([math.ceil(length / n) for length in extent.shape], UNLABELLED, np.int16)
    for box, values in pieces:
        if (shared := box.clipped(extent)).empty:
            continue
        top, left, bottom, right = shared.within(extent)
        values = values[shared.within(box).slices]
        if n > 1:
            values = np.pad(values, [(top % n, -bottom % n), (left % n, -right % n)], constant_values=UNLABELLED)
            centres = values[n // 2 :: n, n // 2 :: n]
            if centres.min() < 0:
                any_label = cv2.dilate(values, np.ones((n, n), np.uint8), anchor=(0, 0))[::n, ::n]
                centres = np.where(centres >= 0, centres, any_label)
            values = centres
        np.copyto(working[top // n :, left // n :][: values.shape[0], : values.shape[1]], values, where=values >= 0)
    return working


def _spans(tokens: int) -> list[tuple[int, int]]:
    """The fewest equal windows, overlapping, that cover so many tokens."""
    if tokens <= WINDOW:
        return [(0, tokens)]
    count = math.ceil((tokens - OVERLAP) / (WINDOW - 10 - OVERLAP))
    size = math.ceil((tokens - OVERLAP) / count) + OVERLAP
    return [(start, start + size) for start in (index * (tokens - size) // (count - 1) for index in range(count))]


def _padded(array: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    if array.shape[:2] == shape:
        return array
    spare = [(0, shape[0] - array.shape[0]), (0, shape[1] - array.shape[1]), (0, 0)]
    return np.pad(array, spare[: array.ndim], mode="edge")


def _blocks(array: np.ndarray, n: int) -> np.ndarray:
    """rows×n×columns×n(×C), the last row and column repeated to fill the last blocks."""
    rows, columns = (math.ceil(length / n) for length in array.shape[:2])
    return _padded(array, (rows * n, columns * n)).reshape(rows, n, columns, n, *array.shape[2:])


def _averaged(values: np.ndarray, n: int) -> np.ndarray:
    if n == 1:
        return values
    rows, _, columns, _, channels = (blocks := _blocks(values, n)).shape
    whole = blocks.reshape(rows * n, columns * n, channels)
    return np.atleast_3d(cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA))
