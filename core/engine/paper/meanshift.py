"""Mean-shift over-segmentation (§6), in the joint space of position and CIE Luv colour."""

from __future__ import annotations

import cv2
import numpy as np

from ...jit import kernel

_MOST_SHIFTS = 10
_SETTLED = 0.01  # a squared shift, in bandwidths, that counts as none


def luv(rgb: np.ndarray) -> np.ndarray:
    """float32 H×W×3, with L from 0 to 100."""
    return cv2.cvtColor(np.clip(rgb, 0, 1).astype(np.float32), cv2.COLOR_RGB2Luv)


def mean_shift_segments(colours: np.ndarray, spatial: int, range_: float, least_area: int) -> np.ndarray:
    """H×W connected segments, numbered from 0, of a float32 H×W×3 image.

    Each pixel climbs to its mode. Neighbours whose modes are within half the range bandwidth join, and a segment
    under `least_area` joins the neighbour nearest in colour.
    """
    modes = _modes(colours, spatial, np.float32(range_))
    pixels = np.arange(modes[..., 0].size).reshape(modes.shape[:2])
    first, second = np.append(pixels[:, :-1], pixels[:-1]), np.append(pixels[:, 1:], pixels[1:])
    roots = _fuse(modes.reshape(-1, 3), first, second, range_ / 2, least_area)
    return np.unique(roots, return_inverse=True)[1].reshape(colours.shape[:2])


@kernel(fastmath=True)
def _modes(colours: np.ndarray, spatial: int, range_: np.float32) -> np.ndarray:
    height, width = colours.shape[:2]
    modes = np.empty_like(colours)
    for row in range(height):
        for column in range(width):
            y, x = float(row), float(column)
            light, u, v = colours[row, column, 0], colours[row, column, 1], colours[row, column, 2]
            for _ in range(_MOST_SHIFTS):
                count = dy = dx = dl = du = dv = 0.0
                for i in range(max(int(y + 0.5) - spatial, 0), min(int(y + 0.5) + spatial + 1, height)):
                    for j in range(max(int(x + 0.5) - spatial, 0), min(int(x + 0.5) + spatial + 1, width)):
                        a, b, c = colours[i, j, 0] - light, colours[i, j, 1] - u, colours[i, j, 2] - v
                        near = ((i - y) ** 2 + (j - x) ** 2 <= spatial**2) & (a * a + b * b + c * c <= range_**2)
                        count += near
                        dy, dx = dy + near * (i - y), dx + near * (j - x)
                        dl, du, dv = dl + near * a, du + near * b, dv + near * c
                if count == 0:
                    break
                y, x, light, u, v = y + dy / count, x + dx / count, light + dl / count, u + du / count, v + dv / count
                if (dy * dy + dx * dx) / spatial**2 + (dl * dl + du * du + dv * dv) / range_**2 < _SETTLED * count**2:
                    break
            modes[row, column, 0], modes[row, column, 1], modes[row, column, 2] = light, u, v
    return modes


@kernel(inline="always")
def _root(parents: np.ndarray, pixel: int) -> int:
    while parents[pixel] != pixel:
        parents[pixel] = parents[parents[pixel]]
        pixel = parents[pixel]
    return pixel


@kernel(inline="always")
def _gap(sums: np.ndarray, areas: np.ndarray, one: int, other: int) -> float:
    """The squared distance between two segments' mean colours."""
    total = 0.0
    for channel in range(3):
        total += (sums[one, channel] / areas[one] - sums[other, channel] / areas[other]) ** 2
    return total


@kernel(inline="always")
def _join(parents: np.ndarray, sums: np.ndarray, areas: np.ndarray, one: int, other: int) -> None:
    if one != other:
        parents[other] = one
        areas[one] += areas[other]
        for channel in range(3):
            sums[one, channel] += sums[other, channel]


@kernel()
def _fuse(modes: np.ndarray, first: np.ndarray, second: np.ndarray, reach: float, least_area: int) -> np.ndarray:
    """The pixel that stands for each pixel's segment. `first` and `second` list the pairs of adjacent pixels."""
    parents, sums, areas = np.arange(len(modes)), modes.astype(np.float64), np.ones(len(modes))
    single = areas.copy()
    for pair in range(len(first)):
        if _gap(modes, single, first[pair], second[pair]) < reach * reach:
            _join(parents, sums, areas, _root(parents, first[pair]), _root(parents, second[pair]))
    joined = True
    while joined:
        partners, gaps = np.full(len(modes), -1), np.full(len(modes), np.inf)
        for pair in range(len(first)):
            one, other = _root(parents, first[pair]), _root(parents, second[pair])
            if one != other and min(areas[one], areas[other]) < least_area:
                gap = _gap(sums, areas, one, other)
                if gap < gaps[one]:
                    partners[one], gaps[one] = other, gap
                if gap < gaps[other]:
                    partners[other], gaps[other] = one, gap
        joined = False
        for pixel in range(len(modes)):
            if partners[pixel] >= 0 and areas[_root(parents, pixel)] < least_area:
                _join(parents, sums, areas, _root(parents, partners[pixel]), _root(parents, pixel))
                joined = True
    for pixel in range(len(modes)):
        parents[pixel] = _root(parents, pixel)
    return parents
