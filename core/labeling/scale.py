"""Choosing the working scale from how big the labelled things are, and how much detail the images hold."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from .intensity import Intensity, absent, normalised
from .sheet import LONG_SIDE

BASE = 1.4  # backbone pixels for each working pixel, as when a 480-pixel image is enlarged to 672
SHRINKS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32])
EXTENT = 160  # working pixels that a typical labelled thing may span before the image is shrunk
TINY = 12  # things that span fewer image pixels are enlarged
STROKE = 2.5  # working pixels that the thinnest class should keep of its width


def label_sizes(labels: np.ndarray, shrink: int) -> tuple[float, float]:
    """In image pixels, the least over the classes of a typical piece's extent, and of the class's width."""
    extent = width = math.inf
    for class_id in np.flatnonzero(np.bincount(labels.ravel() + 1)[1:]):
        mask = (labels == class_id).view(np.uint8)
        sides, areas = np.split(cv2.connectedComponentsWithStats(mask)[2][1:, 2:], [2], 1)
        order = np.argsort(sides.max(1))
        running = np.cumsum(areas[order])
        border = np.count_nonzero(mask[1:] != mask[:-1]) + np.count_nonzero(mask[:, 1:] != mask[:, :-1])
        extent = min(extent, sides.max(1)[order][np.searchsorted(running, running[-1] / 2)])
        width = min(width, 2.5 * running[-1] / max(border, 1))
    return float(extent * shrink), float(width * shrink)


def blurriness(pieces: Sequence[np.ndarray], intensity: Intensity) -> float:
    """How many times an image can be shrunk with next to no loss, as when it was enlarged or is oversampled."""
    greys = [
        normalised(np.ma.getdata(p), intensity).mean(2) for p in pieces if absent(p) is None and min(p.shape[:2]) > 64
    ]
    if not greys:
        return 1.0
    # In a smooth image, second differences grow with the square of the gap; where there is detail, far more slowly.
    gaps = 2.0 ** np.arange(5)
    bends = [
        np.mean([np.abs(g[:, : -2 * n] - 2 * g[:, n:-n] + g[:, 2 * n :]).mean() for g in greys])
        for n in gaps.astype(int)
    ]
    growth = np.diff(np.log2(np.array(bends) + 1e-6))
    return float(2 ** np.interp(-0.8, -np.minimum.accumulate(growth), np.arange(4)))


def choose_scale(sizes: np.ndarray) -> float:
    """Backbone pixels for each image pixel, from rows of (long side, extent, width, blurriness), one for each image."""
    if not len(sizes):
        return 1.0
    side, extent, width, blur = np.median(sizes, 0)
    if extent < TINY and width < TINY:
        return 2.0
    wanted = min(max(extent / EXTENT, min(blur, width / STROKE)), max(width / STROKE, extent / EXTENT / 2), side / 300)
    shrink = SHRINKS[np.abs(np.log(SHRINKS / max(wanted, 1))).argmin()]
    return 1.0 if shrink == 1 or side <= 2 * LONG_SIDE * 0.85 else BASE / float(shrink)
