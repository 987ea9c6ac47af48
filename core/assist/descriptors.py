"""The labelled regions of a view, each with a descriptor and a packed mask."""

from __future__ import annotations

import heapq
import zlib

import cv2
import numpy as np

from ..annotations import Instance, connected_regions
from ..cache import Arrays
from ..features.view import View

LEAST = 30  # working pixels in a region
MOST = 500  # regions of a view: the largest
SHAPE_FEATURES = 11  # the descriptor's last numbers: colour, contrast, size, shape and height in the picture


def describe(view: View, tokens: np.ndarray, labels: np.ndarray) -> Arrays:
    """For each region: `descriptors`, `classes`, `boxes`, and its mask for `packed_mask`. Empty without regions."""
    found = (region for region in connected_regions(labels) if region.area >= LEAST)
    if not (regions := heapq.nlargest(MOST, found, key=lambda region: region.area)):
        return {}
    lab = cv2.cvtColor(view.rgb, cv2.COLOR_RGB2Lab)
    contrast = lab - cv2.blur(lab, (15, 15))
    colours = np.dstack([lab, contrast, np.abs(contrast[..., 0])])
    masks = [packed(region.mask) for region in regions]
    return {
        "descriptors": np.array([_descriptor(region, tokens, colours) for region in regions], np.float16),
        "classes": np.array([region.label for region in regions]),
        "boxes": np.array([region.box for region in regions]),
        "masks": np.frombuffer(b"".join(masks), np.uint8),
        "ends": np.cumsum([0, *map(len, masks)]),
    }


def packed_mask(described: Arrays, index: int) -> bytes:
    return described["masks"][described["ends"][index] : described["ends"][index + 1]].tobytes()


def packed(mask: np.ndarray) -> bytes:
    return zlib.compress(np.packbits(mask).tobytes(), 1)


def unpacked(data: bytes, shape: tuple[int, int]) -> np.ndarray:
    return np.unpackbits(np.frombuffer(zlib.decompress(data), np.uint8), count=shape[0] * shape[1]).reshape(shape) > 0


def _descriptor(region: Instance, tokens: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Its mean token, and then its colour and shape features."""
    (height, width), (rows, columns, depth) = colours.shape[:2], tokens.shape
    y, x = np.nonzero(region.mask)
    size, every = np.log(len(y)), 1 + len(y) // 8000 * 2
    y, x = y[::every] + region.box.top, x[::every] + region.box.left
    cells = np.bincount(y * rows // height * columns + x * columns // width)
    touched = np.flatnonzero(cells)
    look = (cells[touched] / len(y)) @ tokens.reshape(-1, depth)[touched]
    colour, tall, wide = colours[y, x].mean(0), np.log(y.var() + 1), np.log(x.var() + 1)
    shape = size, tall - wide, size - (tall + wide) / 2, y.mean() / height
    return np.concatenate([look, colour[:6], np.log1p(colour[6:]), shape])
