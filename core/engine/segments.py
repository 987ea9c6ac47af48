"""Over-segmentation, and the graph of an image's segments."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from scipy import sparse

from ..jit import kernel

LEVELS = 1024  # colour differences are sorted by counting, in steps of half a grey level


def oversegment(rgb: np.ndarray, coarseness: float = 1.0, *, block: int | None = None) -> np.ndarray:
    """int32 H×W segment numbers from 0, for float32 H×W×3 from 0 to 1.

    Felzenszwalb and Huttenlocher's merging, within the blocks of a grid. The blocks bound a segment's size, and make
    a tile's segments the same as the whole image's. scikit-image's version takes ten times as long.
    """
    smooth = cv2.GaussianBlur(np.asarray(rgb, np.float32) * 255, (0, 0), 0.5)
    return _merge(smooth, block or max(round(20 * coarseness), 2), 8.0 * coarseness**2, round(12 * coarseness**2))


@kernel(inline="always")
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel(fastmath=True)
def _sorted_edges(image: np.ndarray) -> np.ndarray:
    """Rows of (pixel, its right or lower neighbour, colour difference in levels), the most alike first."""
    height, width = image.shape[:2]
    edges = np.empty((2 * height * width, 3), np.int32)
    starts = np.zeros(LEVELS + 1, np.int32)
    count = 0
    for y in range(height):
        for x in range(width):
            for v, u in ((y, x + 1), (y + 1, x)):
                if v < height and u < width:
                    square = 0.0
                    for channel in range(3):
                        square += (image[y, x, channel] - image[v, u, channel]) ** 2
                    level = min(int(2 * np.sqrt(square)), LEVELS - 1)
                    edges[count, 0], edges[count, 1], edges[count, 2] = y * width + x, v * width + u, level
                    starts[level + 1] += 1
                    count += 1
    starts = np.cumsum(starts)
    ordered = np.empty((count, 3), np.int32)
    for index in range(count):
        level = edges[index, 2]
        for column in range(3):
            ordered[starts[level], column] = edges[index, column]
        starts[level] += 1
    return ordered


@kernel()
def _merge(image: np.ndarray, block: int, tolerance: float, least: int) -> np.ndarray:
    segments = np.empty(image.shape[:2], np.int32)
    count = 0
    for top in range(0, image.shape[0], block):
        for left in range(0, image.shape[1], block):
            part = image[top : top + block, left : left + block]
            height, width = part.shape[:2]
            edges = _sorted_edges(part)
            parent, size = np.arange(height * width), np.ones(height * width, np.int32)
            limit = np.full(height * width, tolerance)
            for absorbing in (False, True):
                for index in range(len(edges)):
                    s, t, weight = _root(parent, edges[index, 0]), _root(parent, edges[index, 1]), edges[index, 2] / 2
                    if s != t and (min(size[s], size[t]) < least if absorbing else weight <= min(limit[s], limit[t])):
                        s, t = min(s, t), max(s, t)
                        parent[t] = s
                        size[s] += size[t]
                        limit[s] = weight + tolerance / size[s]
            for pixel in range(height * width):  # a root is the first pixel of its segment
                root = _root(parent, pixel)
                if root == pixel:
                    size[pixel] = count
                    count += 1
                segments[top + pixel // width, left + pixel % width] = size[root]
    return segments


@kernel()
def segment_means(segments: np.ndarray, values: np.ndarray) -> np.ndarray:
    """float32 S×C: the mean of H×W×C `values` in each segment."""
    sums = np.zeros((segments.max() + 1, values.shape[2]), np.float32)
    areas = np.zeros((len(sums), 1), np.float32)
    for y in range(segments.shape[0]):
        for x in range(segments.shape[1]):
            areas[segments[y, x], 0] += 1
            for channel in range(values.shape[2]):
                sums[segments[y, x], channel] += values[y, x, channel]
    return sums / np.maximum(areas, np.float32(1))


@kernel()
def segment_centres(segments: np.ndarray) -> np.ndarray:
    """S×2: each segment's mean row and column, counted to the middles of pixels."""
    sums = np.zeros((segments.max() + 1, 3))
    for y in range(segments.shape[0]):
        for x in range(segments.shape[1]):
            row = sums[segments[y, x]]
            row[0], row[1], row[2] = row[0] + y + 0.5, row[1] + x + 0.5, row[2] + 1
    return sums[:, :2] / sums[:, 2:]


def neighbours(segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The E×2 pairs of segments that touch, each once, and the length of each pair's border."""
    first, second = _borders(segments)
    count = int(segments.max()) + 1
    lengths = sparse.csr_array((np.ones(len(first), np.float32), (first, second)), (count, count)).tocoo()
    return np.stack([lengths.row, lengths.col], 1), lengths.data


@kernel()
def _borders(segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    height, width = segments.shape
    ends = np.empty((2, 2 * segments.size), np.int32)
    count = 0
    for y in range(height):
        for x in range(width):
            here = segments[y, x]
            for there in (segments[y, min(x + 1, width - 1)], segments[min(y + 1, height - 1), x]):
                if here != there:
                    ends[0, count], ends[1, count] = min(here, there), max(here, there)
                    count += 1
    return ends[0, :count], ends[1, :count]


def averaging(samples: np.ndarray, count: int) -> Any:
    """The sparse C×`count` matrix whose row c averages the segments that row c of the C×N `samples` names."""
    cells, size = samples.shape
    shares, starts = np.full(samples.size, 1 / size, np.float32), np.arange(cells + 1, dtype=np.int32) * size
    matrix = sparse.csr_array((shares, samples.flatten(), starts), (cells, count))
    matrix.sum_duplicates()
    return matrix
