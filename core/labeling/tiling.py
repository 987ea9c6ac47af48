"""An image at the working scale, cut into tiles for the engine and windows for the backbone."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import cv2
import numpy as np

from ..arrays import UNLABELLED, Box, Sliceable
from ..cache import Arrays, digest
from ..features.view import FEATURES_VERSION, View, Window, token_grid
from ..lru import LRUCache
from .intensity import Intensity, absent, normalised

MOST_ZOOM = 3.5
LEAST_SIDE = 280  # backbone pixels; to reach it, a tiny image is enlarged up to twice as far
WHOLE = 1300  # working pixels a side up to which an image is not tiled
TILE, MARGIN = 64, 4  # in tokens
WINDOW, OVERLAP = 58, 8  # in tokens; attention costs the square of a window's tokens
BAND = 1 << 22  # image pixels read at a time

_views = LRUCache[View](megabytes=32, size=lambda view: view.pixels.nbytes)


@dataclass(frozen=True)
class Preprocessing:
    """How one image is prepared for the engine."""

    stride: int  # the backbone's
    preferred_size: int  # the backbone's
    tiled: bool  # whether a big image is cut into tiles, or shrunk to one
    intensity: Intensity = ()
    scale: float = 1.0  # backbone pixels for each image pixel
    enlarge: bool = True  # whether a small image is enlarged beyond `scale`, to the preferred size
    version: int = FEATURES_VERSION


@dataclass(frozen=True)
class Tile:
    core: Box  # the image pixels that it answers for
    extent: Box  # those that it sees; it may reach past the image's last row and column


@dataclass(frozen=True, eq=False)
class EncodedTile:
    """A labelled tile of a taught image: where it came from, and what the engine keeps of it."""

    key: Hashable  # what the image was taught as; None in a model file
    bounds: Box  # the image's
    tile: Tile
    shrink: int
    arrays: Arrays


class TileGrid:
    """`shrink`×`shrink` image pixels make one working pixel, which the backbone enlarges `zoom` times."""

    def __init__(self, image: Sliceable, how: Preprocessing) -> None:
        self.image, self.how, self.bounds = image, how, Box.whole(image.shape)
        side = max(self.bounds.shape)
        most = MOST_ZOOM if how.version == 1 else min(max(LEAST_SIDE / side, MOST_ZOOM), 2 * MOST_ZOOM)
        scale = max(how.scale, min(how.preferred_size / side, most)) if how.enlarge else how.scale
        self.shrink = max(int(1.42 / scale), 1, 1 if how.tiled else math.ceil(side / WHOLE))
        self.zoom = min(scale * self.shrink, most)
        shape = [math.ceil(length / self.shrink) for length in self.bounds.shape]
        self._token = 0  # a token's side in image pixels, when there are tiles
        if not how.tiled:
            self.zoom = min(self.zoom, WHOLE / max(shape))
        elif max(shape) * max(self.zoom / 1.42, 1) > WHOLE:
            token = round(how.stride / self.zoom)
            self.zoom, self._token = how.stride / token, token * self.shrink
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
        content = getattr(self.image, "content_key", None)
        return _views.get((content, self.how, tile), partial(self._view, tile)) if content else self._view(tile)

    def _view(self, tile: Tile) -> View:
        box = Box(*(edge // self.shrink for edge in tile.extent))
        pixels, missing = self._read(box)
        grid = token_grid(self._shape, self.zoom, self.how.stride)
        if max(grid) <= WINDOW:
            return self._named(pixels, absent=missing)
        ratios = [length / count for length, count in zip(self._shape, grid, strict=True)] * 2
        own = Box(*(round(edge / ratio) for edge, ratio in zip(box, ratios, strict=True)))
        windows = []
        for (top, bottom), (left, right) in product(_spans(grid[0]), _spans(grid[1])):
            if not (tokens := Box(top, left, bottom, right)).clipped(own).empty:
                seen = Box(*(round(edge * ratio) for edge, ratio in zip(tokens, ratios, strict=True)))
                windows.append(Window(tokens.within(own), partial(self._window, seen, tokens.shape)))
        whole = tile.core == self.bounds
        return self._named(pixels, box, self._shape, windows=tuple(windows), absent=missing, whole=whole)

    def _named(self, pixels: np.ndarray, *place: object, **fields: Any) -> View:
        version = self.how.version
        key = digest(pixels, self.zoom, *place, *range(1, version))  # version 1's keys are in its model files
        return View(pixels, key, self.how.stride, self.zoom, version=version, **fields)

    def _window(self, box: Box, grid: tuple[int, int]) -> View:
        pixels = self._read(box)[0]
        if token_grid(pixels.shape, self.zoom, self.how.stride) != grid:
            size = [round(count * self.how.stride / self.zoom) for count in grid[::-1]]
            pixels = np.atleast_3d(cv2.resize(pixels, size))
        return self._named(pixels)

    def _read(self, box: Box) -> tuple[np.ndarray, np.ndarray | None]:
        step = max((k for k in getattr(self.image, "levels", ()) if self.shrink % k == 0), default=1)  # of a pyramid
        n, wanted = self.shrink // step, Box(*(edge * self.shrink for edge in box)).clipped(self.bounds)
        rows = max(BAND * step // (wanted.shape[1] * n), 1) * self.shrink
        bands, gaps = [], []
        for top in range(wanted.top, wanted.bottom, rows):
            band = self.image[top : min(top + rows, wanted.bottom) : step, wanted.left : wanted.right : step]
            missing, values = absent(band), np.atleast_3d(np.ma.getdata(band))
            if values.dtype == np.uint8 and missing is None:  # averaging first spares most of the arithmetic
                values = normalised(_averaged(values, n), self.how.intensity)
            else:
                values = normalised(values, self.how.intensity)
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
