"""The labelled regions of a view, each with a descriptor and a packed mask."""

from __future__ import annotations

import heapq
import zlib

import cv2
import numpy as np

from ..cache import Arrays
from ..engine.view import View
from ..objects import Blob, find_blobs

LEAST = 30  # working pixels in a region
MOST = 500  # regions of a view: the largest
TRAITS = 11  # the descriptor's last numbers: colour, contrast, size, shape and height in the picture


def describe(view: View, tokens: np.ndarray, labels: np.ndarray) -> Arrays:
    """For each region: `descriptors`, `classes`, `boxes`, and its mask for `packed_mask`. Empty without regions."""
    found = (blob for blob in find_blobs(labels, skip=-1) if np.count_nonzero(blob.mask) >= LEAST)
    if not (blobs := heapq.nlargest(MOST, found, key=lambda blob: np.count_nonzero(blob.mask))):
        return {}
    lab = cv2.cvtColor(view.rgb, cv2.COLOR_RGB2Lab)
    contrast = lab - cv2.blur(lab, (15, 15))
    colours = np.dstack([lab, contrast, np.abs(contrast[..., 0])])
    masks = [zlib.compress(np.packbits(blob.mask).tobytes(), 1) for blob in blobs]
    return {
        "descriptors": np.array([_descriptor(blob, tokens, colours) for blob in blobs], np.float16),
        "classes": np.array([blob.label for blob in blobs]),
        "boxes": np.array([blob.box for blob in blobs]),
        "masks": np.frombuffer(b"".join(masks), np.uint8),
        "ends": np.cumsum([0, *map(len, masks)]),
    }


def packed_mask(described: Arrays, index: int) -> bytes:
    return described["masks"][described["ends"][index] : described["ends"][index + 1]].tobytes()


def unpacked(packed: bytes, shape: tuple[int, int]) -> np.ndarray:
    return np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=shape[0] * shape[1]).reshape(shape) > 0


def _descriptor(blob: Blob, tokens: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Its mean token, and then its traits."""
    (height, width), (rows, columns, depth) = colours.shape[:2], tokens.shape
    y, x = np.nonzero(blob.mask)
    size, every = np.log(len(y)), 1 + len(y) // 8000 * 2
    y, x = y[::every] + blob.box.top, x[::every] + blob.box.left
    cells = np.bincount(y * rows // height * columns + x * columns // width)
    touched = np.flatnonzero(cells)
    look = (cells[touched] / len(y)) @ tokens.reshape(-1, depth)[touched]
    colour, tall, wide = colours[y, x].mean(0), np.log(y.var() + 1), np.log(x.var() + 1)
    shape = size, tall - wide, size - (tall + wide) / 2, y.mean() / height
    return np.concatenate([look, colour[:6], np.log1p(colour[6:]), shape])
