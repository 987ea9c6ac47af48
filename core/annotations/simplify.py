"""Polygons with few corners, checked against the pixels that their reader will draw."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from .instances import Instance
from .polygons import fill_polygons, outline, rings
from .runs import Runs

LEAST_IOU = 0.975  # between an object and its simplified polygon; thin and tiny ones keep more corners to meet it
TOLERANCES = (1.0, 0.7, 0.5, 0.3)  # pixels by which an outline may move, in the order in which they are tried
_SHARP = 3  # pixels: a turn between two straight sides this long is a true corner, and not a step of a slope

Rasteriser = Callable[[np.ndarray], Runs]
"""The pixels that a program draws for one N×2 polygon."""


def polygons_of(instance: Instance, *readers: Rasteriser, inset: bool = False, exact: bool = False) -> list[np.ndarray]:
    """An N×2 polygon for each part of the object: its own if all `readers` fill them well, else the leanest such.

    `inset` is as for `outline`. With `exact`, they give back every pixel.
    """

    def fits(polygons: list[np.ndarray], runs: Runs) -> bool:
        return all(iou(Runs.union(map(draw, polygons)), runs) >= (1 if exact else LEAST_IOU) for draw in readers)

    own = [np.array(polygon, float) for polygon in instance.polygons]
    if own and fits(own, instance.runs):
        return own
    found = []
    for part in instance.runs.parts():
        path = outline(part, inset=inset)
        leaner = () if exact else _through_centres(path, part.area) if inset else simplified(path)
        found.append(next((each for each in leaner if each is path or fits([each], part)), path))
    return found


def _through_centres(path: np.ndarray, area: int) -> Iterator[np.ndarray]:
    """An inset path simplified through the centres of its pixels, unless it then encloses under half of `area`."""
    centres = np.floor(path) + 0.5
    if len(centres := centres[(centres != np.roll(centres, 1, axis=0)).any(1)]) > 4:
        for each in simplified(centres, smooth=False):
            if abs(each[:, 0] @ (np.roll(each[:, 1], 1) - np.roll(each[:, 1], -1))) >= area:  # twice what it encloses
                yield each


def rings_of(part: Runs, *, exact: bool = False) -> list[np.ndarray]:
    """The outer boundary of a 4-connected mask and then its holes, for readers that go by the centres of pixels."""
    traced, shape = rings(part), (part.box.bottom + 1, part.box.right + 1)
    leaner = () if exact or len(traced[0]) <= 4 else zip(*map(simplified, traced), strict=True)
    return next((list(each) for each in leaner if iou(fill_polygons(each, shape), part) >= LEAST_IOU), traced)


def iou(first: Runs, second: Runs) -> float:
    shared = (first & second).area
    return shared / max(first.area + second.area - shared, 1)


def simplified(path: np.ndarray, *, smooth: bool = True) -> Iterator[np.ndarray]:
    """A closed path by Douglas-Peucker, for each of the `TOLERANCES`; the path itself if none is saved.

    With `smooth`, a staircase along pixel edges is first replaced by the middles of its steps, so that the result lies
    neither inside nor outside it. Corners that the path meets twice stay, so that a cut to a hole stays closed.
    """
    import shapely

    if len(path) <= 4:
        yield from [path] * len(TOLERANCES)
        return
    _, which, visits = np.unique(path @ np.array([1, 1j]), return_inverse=True, return_counts=True)
    points, fixed = path.astype(float), visits[which] > 1
    if smooth:
        following = np.roll(points, -1, axis=0)
        long = np.abs(following - points).max(1) >= _SHARP
        kept = np.column_stack([fixed | long & np.roll(long, 1), np.ones(len(path), bool)]).ravel()
        points = np.stack([points, (points + following) / 2], 1).reshape(-1, 2)[kept]
        fixed = np.column_stack([fixed, np.zeros(len(path), bool)]).ravel()[kept]
    fixed[np.square(points - points.mean(0)).sum(1).argmax()] = True
    starts = np.flatnonzero(fixed)
    points, starts = np.roll(points, -starts[0], axis=0), starts - starts[0]
    order = np.insert(np.arange(len(points) + 1), starts[1:], starts[1:]) % len(points)
    numbers = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(points)) + 1)
    pieces = np.asarray(shapely.linestrings(points[order], indices=numbers))
    for tolerance in TOLERANCES:
        lean = shapely.simplify(pieces, tolerance, preserve_topology=False)
        lean = np.where(shapely.is_closed(pieces) & (shapely.get_num_coordinates(lean) < 4), pieces, lean)
        corners = shapely.get_coordinates(lean)
        corners = corners[(corners != np.roll(corners, 1, axis=0)).any(1)]
        yield corners if 3 <= len(corners) < len(path) else path


def bridged(polygons: list[np.ndarray]) -> np.ndarray:
    """Several polygons as one, each joined to the next by a line of no width between their nearest corners."""
    from scipy.spatial import KDTree

    onward, back, entry = [], [], 0
    for number, polygon in enumerate(polygons):
        ring, exit = np.roll(polygon, -entry, axis=0), 0
        if number + 1 < len(polygons):
            distances, nearest = map(np.asarray, KDTree(polygons[number + 1]).query(ring))
            exit = int(distances.argmin())
            entry = int(nearest[exit])
        onward.append(ring[: exit + 1])
        back.append(np.concatenate([ring[exit:], ring[:1]]))
    path = np.concatenate([*onward, *back[::-1]])
    return path[(path != np.roll(path, 1, axis=0)).any(1)] if len(polygons) > 1 else polygons[0]
