"""A watershed whose basins merge unless a deep valley parts them, at any size of object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ...jit import kernel

CLASS_SPLIT = 0.9  # peaks of two classes stay apart unless the pass between them is next to level


def distance_inside(mask: np.ndarray) -> np.ndarray:
    """float32 H×W: each pixel's distance to the nearest one outside the mask. The array's border is no outline."""
    return np.minimum(cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5), max(mask.shape))


def smoothed(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(plane.astype(np.float32, copy=False), (0, 0), sigma)


def connected(mask: np.ndarray, connectivity: int = 4) -> np.ndarray:
    """int32 H×W: the mask's connected components from 1, and 0 outside it."""
    return np.asarray(cv2.connectedComponents(mask.astype(np.uint8), connectivity=connectivity)[1], np.int32)


def filled(mask: np.ndarray, area: float) -> np.ndarray:
    """The bool mask without its holes of under `area` pixels."""
    holes = connected(~mask)
    small = np.bincount(holes.ravel()) < area
    small[holes[[0, -1]]] = small[holes[:, [0, -1]]] = False
    return mask | small[holes]


def solidity(mask: np.ndarray) -> float:
    """A bool mask's area as a share of its convex hull's."""
    hull = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))
    return np.count_nonzero(mask) / (cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1)


def basins(
    height: np.ndarray, mask: np.ndarray, splits: Sequence[float], classes: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """For each split, int32 H×W: a number from 1 for each peak of `height` in the mask, on the pixels that climb to it.

    Two peaks stay apart if the pass between them is below `split` times the lower one. So a split of 0 gives the
    mask's connected components, and one near 1 parts it at every dip. `classes` has an int16 for each pixel.
    """
    height = np.ascontiguousarray(height, np.float32)
    inside = np.flatnonzero(mask)
    order = inside[np.argsort(-height.ravel()[inside], kind="stable")]
    kinds = np.zeros(height.size, np.int16) if classes is None else classes.astype(np.int16).ravel()
    for split in splits:
        yield _flooded(height.ravel(), kinds, order, height.shape[1], float(split)).reshape(height.shape)


@kernel(inline="always")
def _peak(parent: np.ndarray, pixel: int) -> int:
    while parent[pixel] != pixel:
        parent[pixel] = parent[parent[pixel]]
        pixel = parent[pixel]
    return pixel


@kernel()
def _flooded(height: np.ndarray, classes: np.ndarray, order: np.ndarray, width: int, split: float) -> np.ndarray:
    """Pixels come from the highest down, and each joins its highest neighbour's basin."""
    parent, rows = np.full(len(height), -1, np.int32), len(height) // width
    around = np.empty(8, np.int64)
    for pixel in order:
        y, x, count, highest = pixel // width, pixel % width, 0, pixel
        for v in range(max(y - 1, 0), min(y + 2, rows)):
            for u in range(max(x - 1, 0), min(x + 2, width)):
                if parent[v * width + u] >= 0:
                    around[count], count = v * width + u, count + 1
                    if height[v * width + u] >= height[highest]:
                        highest = v * width + u
        own = parent[pixel] = _peak(parent, highest) if count else pixel
        for index in range(count):
            other = _peak(parent, around[index])
            least = split if classes[own] == classes[other] else max(split, CLASS_SPLIT)
            if other != own and height[pixel] >= least * min(height[own], height[other]):
                own, other = (own, other) if height[own] >= height[other] else (other, own)
                parent[other] = own
    numbers, count = np.zeros(len(height), np.int32), 0
    for pixel in range(len(height)):
        if parent[pixel] >= 0:
            peak = _peak(parent, pixel)
            if not numbers[peak]:
                count += 1
                numbers[peak] = count
            numbers[pixel] = numbers[peak]
    return numbers
