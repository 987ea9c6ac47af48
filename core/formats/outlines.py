"""Between pixels and polygons, without loss.

Coordinates are (x, y), and the pixel in row r and column c covers c to c + 1 and r to r + 1.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ..objects import Blob


def outline(blob: Blob, *, inset: bool = False) -> np.ndarray:
    """N×2: one polygon along the edges of the blob's pixels. It reaches each hole by a cut of no width.

    With `inset` it runs a quarter of a pixel inside, for readers that also fill every pixel that the line touches.
    """
    import cv2

    # OpenCV traces through the centres of border pixels. At twice the size those lie a quarter inside the edges.
    doubled = np.pad(blob.mask.view(np.uint8).repeat(2, axis=0).repeat(2, axis=1), 1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    rings = sorted((contour[:, 0] for contour in contours), key=lambda ring: ring[:, 1].min())
    path = _joined(rings, doubled) - 1
    return _corners(path / 2 + 0.25 if inset else (path + 1) // 2) + np.array([blob.box.left, blob.box.top])


def _joined(rings: list[np.ndarray], mask: np.ndarray) -> np.ndarray:
    """The outer ring with each hole spliced in, by a cut straight up from its top to the ring above."""
    if len(rings) == 1:
        return rings[0]
    owners: dict[tuple[int, int], tuple[int, int]] = {}
    cuts: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for number, ring in enumerate(rings):
        if number:
            ring = rings[number] = np.roll(ring, -int(ring[:, 1].argmin()), axis=0)
            x, y = ring[0].tolist()
            parent, place = owners[x, y + 1 - int(mask[y::-1, x].argmin())]
            cuts[parent].append((place, number))
        for place in np.flatnonzero(mask[ring[:, 1] - 1, ring[:, 0]] == 0).tolist():
            owners.setdefault((int(ring[place, 0]), int(ring[place, 1])), (number, place))
    parts: list[np.ndarray] = []
    pending: list[int | np.ndarray] = [0]
    while pending:
        step = pending.pop()
        if isinstance(step, np.ndarray):
            parts.append(step)
            continue
        ring, start, steps = rings[step], 0, []
        for place, hole in sorted(cuts[step]):
            steps += [ring[start : place + 1], hole]
            start = place
        pending += reversed([*steps, ring[start:], ring[:1]])
    return np.concatenate(parts)


def _corners(points: np.ndarray) -> np.ndarray:
    """Only the points at which a closed path turns."""
    points = points[(points != np.roll(points, 1, axis=0)).any(axis=1)]
    heading = np.sign(np.roll(points, -1, axis=0) - points)
    return points[(heading != np.roll(heading, 1, axis=0)).any(axis=1)]


def fill_polygon(labels: np.ndarray, points: np.ndarray, label: int) -> None:
    """Labels the pixels whose centres lie inside the N×2 polygon, by the even-odd rule."""
    height, width = labels.shape
    start, end = points, np.roll(points, -1, axis=0)
    first, last = np.ceil(np.sort([start[:, 1], end[:, 1]], axis=0) - 0.5).clip(0, height).astype(np.intp)
    counts = last - first
    edges = np.repeat(np.arange(len(points)), counts)
    if not len(edges):
        return
    rows = np.arange(len(edges)) - np.repeat(counts.cumsum() - counts - first, counts)
    (x0, y0), (x1, y1) = start[edges].T, end[edges].T
    columns = np.ceil(x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5).clip(0, width).astype(np.intp)
    top, left, right = rows.min(), columns.min(), columns.max()
    crossings = np.zeros((rows.max() + 1 - top, right + 1 - left), bool)
    np.logical_xor.at(crossings, (rows - top, columns - left), True)
    inside = np.logical_xor.accumulate(crossings, axis=1)[:, :-1]
    labels[top : top + len(inside), left:right][inside] = label
