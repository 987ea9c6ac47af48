"""Choosing the working scale from how big the labelled things are, and how much detail the images hold."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from ..arrays import Box, Sliceable
from .intensity import Intensity, absent, normalised

SMALL = 1142  # images up to this long a side cost little, and are never shrunk
BASE = 1.4  # backbone pixels for each working pixel, as when a 480-pixel image is enlarged to 672
SHRINKS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32])
EXTENT = 160  # working pixels that a typical labelled thing may span before the image is shrunk
LEAST = 16  # working pixels that it keeps however smooth the image is, since it must still fill a token
TINY = 12  # things that span fewer image pixels are enlarged
STROKE = 2.5  # working pixels that the thinnest class should keep of its width
ROUNDING = 0.5 / 255  # second differences as small as this come from rounding to 8 bits, and are no detail
LONG = 32  # image pixels that a thin thing must run for, so that a stray pixel doesn't set the scale
PROBES, PROBE = 8, 48  # the places on a class's labels at which the image is looked at, and how far around each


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


def thinnest_width(image: Sliceable, pieces: Sequence[tuple[Box, np.ndarray]]) -> float:
    """The width in image pixels of the thinnest labelled thing, or infinity if nothing is known to be thin.

    A mask shows widths itself, as runs of one class between others. A stroke is thin whatever it lies on, so there
    the image has to tell.
    """
    runs, places = defaultdict(list), defaultdict(list)
    for box, labels in pieces:
        for lines, order in ((labels[::2], 1), (labels.T[::2], -1)):
            rows, ends = np.nonzero(lines[:, 1:] != lines[:, :-1])
            before, after = lines[rows, ends], lines[rows, ends + 1]
            bounded = (rows[1:] == rows[:-1]) & (before[:-1] >= 0) & (after[1:] >= 0)
            for class_id in np.unique(after[after >= 0]):
                runs[class_id].append(np.diff(ends)[bounded & (after[:-1] == class_id)])
                at = (after == class_id) & (before < 0)
                spots = np.stack([2 * rows[at], ends[at] + 1], 1)[:, ::order]
                places[class_id] += [(box, labels, *spot) for spot in spots[:: 1 + len(spots) // PROBES].tolist()]
    lengths = [np.concatenate(found) for found in runs.values()]
    widths = [float(np.percentile(found, 25)) for found in lengths if 2 * len(found) >= LONG]
    widths += [_ridge_width(image, found[:: 1 + len(found) // PROBES]) for found in places.values() if found]
    return min(widths, default=math.inf)


def _ridge_width(image: Sliceable, places: Sequence[tuple[Box, np.ndarray, int, int]]) -> float:
    """The width of what lies under strokes, if it stands out: half the size of the blur that halves its contrast."""
    blurs, contrasts = np.array([3, 5, 9, 17, 33, 65]), []
    for box, labels, row, column in places:
        near = Box(row, column, row, column).grown(PROBE).clipped(Box.whole(labels.shape))
        around = Box(*np.add(near, box[:2] * 2).tolist())
        seen = around.grown(PROBE).clipped(Box.whole(image.shape))
        if absent(pixels := image[seen.slices]) is None:
            pixels = np.atleast_3d(np.ma.getdata(pixels)).astype(np.float32)
            under = labels[near.slices] == labels[row, column]
            details = [pixels - np.atleast_3d(cv2.blur(pixels, (n, n))) for n in blurs.tolist()]
            contrasts.append(np.stack([detail[around.within(seen).slices][under] for detail in details], 1))
    if not contrasts:
        return math.inf
    values = np.concatenate(contrasts)
    lost, noise = np.linalg.norm(values.mean(0), axis=1), np.linalg.norm(values[:, -1].std(0))
    if lost[-1] <= noise / 2 or lost[-2] < 0.8 * lost[-1]:
        return math.inf
    return float(np.interp(lost[-1] / 2, np.maximum.accumulate(lost), blurs)) / 2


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
    growth[np.array(bends[1:]) < ROUNDING] = 2
    return float(2 ** np.interp(-0.8, -np.minimum.accumulate(growth), np.arange(4)))


def choose_scale(sizes: np.ndarray) -> float:
    """Backbone pixels for each image pixel, from each image's (long side, extent, width, blurriness, thinnest)."""
    if not len(sizes):
        return 1.0
    side, extent, width, blur = np.median(sizes[:, :4], 0)
    if extent < TINY and width < TINY:
        return 2.0
    wanted = min(max(extent / EXTENT, min(blur, width / STROKE)), max(width / STROKE, extent / EXTENT / 2), side / 300)
    allowed = SHRINKS[: np.searchsorted(SHRINKS, max(min(sizes[:, 4].min() / STROKE, extent / LEAST), 1), "right")]
    shrink = allowed[np.abs(np.log(allowed / max(wanted, 1))).argmin()]
    return 1.0 if shrink == 1 or side <= SMALL else BASE / float(shrink)
