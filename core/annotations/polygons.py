"""Between run-length masks and polygons, without loss.

A polygon is N×2 corners (x, y). The pixel in row r and column c covers x from c to c + 1, and y from r to r + 1.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from .runs import Runs, merged, ranges


def fill_polygons(polygons: Iterable[Any], shape: tuple[int, ...]) -> Runs:
    """The pixels of an H×W image whose centres lie inside an odd number of the polygons, so that holes may be given."""
    closed = [np.asarray(polygon, float).reshape(-1, 2) for polygon in polygons]
    start = np.concatenate([np.zeros((0, 2)), *closed])
    end = np.concatenate([np.zeros((0, 2)), *(np.roll(polygon, -1, axis=0) for polygon in closed)])
    first, last = np.ceil(np.sort([start[:, 1], end[:, 1]], axis=0) - 0.5).clip(0, shape[0]).astype(np.intp)
    rows, edges = ranges(first, last - first), np.repeat(np.arange(len(start)), last - first)
    (x0, y0), (x1, y1) = start[edges].T, end[edges].T
    columns = np.ceil(x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5).clip(0, shape[1]).astype(np.intp)
    order = np.lexsort((columns, rows))
    return merged(np.column_stack([rows[order][::2], columns[order].reshape(-1, 2)]))


def rings(runs: Runs) -> list[np.ndarray]:
    """The int corners of each closed boundary of the mask, from the top. No array of the mask's size is made.

    On screen, outer boundaries go clockwise and holes anticlockwise. Pixels that touch only at a corner are apart.
    """
    # Side 2n goes up the start of run n and side 2n + 1 down its end. Along a line between rows, their ends pair off.
    rows, x = runs.array[:, 0].repeat(2), runs.array[:, 1:].ravel()
    down = np.arange(len(x)) % 2
    ends = np.stack([np.column_stack([x, rows + 1 - down]), np.column_stack([x, rows + down])], 1)
    pairs = np.lexsort((1 - down.repeat(2), x.repeat(2), ends[..., 1].ravel())).reshape(-1, 2)
    pairs = np.where(pairs[:, :1] % 2, pairs, pairs[:, ::-1]) // 2
    following, found = dict(pairs[pairs[:, 0].argsort()].tolist()), []
    for side in range(len(x)):
        cycle = []
        while side in following:
            cycle.append(side)
            side = following.pop(side)
        if cycle:
            found.append(_corners(ends[cycle].reshape(-1, 2)))
    return found


def outline(runs: Runs, *, inset: bool = False) -> np.ndarray:
    """N×2: one polygon along the edges of a connected mask's pixels. It reaches each hole by a cut of no width.

    With `inset` it runs a quarter of a pixel inside, for readers that also fill every pixel that the line touches.
    """
    import cv2

    # OpenCV traces through the centres of border pixels. At twice the size those lie a quarter inside the edges.
    doubled = np.pad(runs.to_mask().view(np.uint8).repeat(2, axis=0).repeat(2, axis=1), 1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    rings = sorted((contour[:, 0] for contour in contours), key=lambda ring: ring[:, 1].min())
    path = _joined(rings, doubled) - 1
    return _corners(path / 2 + 0.25 if inset else (path + 1) // 2) + np.array([runs.box.left, runs.box.top])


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
