"""Summaries of a grid of patches over every region of the quad-tree."""

from __future__ import annotations

import numpy as np

from ...jit import kernel
from .quadtree import QuadTree, cuts


@kernel(fastmath=True)
def _pool(grid: np.ndarray, rows: np.ndarray, columns: np.ndarray, parents: np.ndarray) -> np.ndarray:
    height, width, channels = grid.shape
    side = len(rows) - 1
    pooled = np.zeros((len(parents), 2, channels), np.float32)
    pooled[:, 1] = np.finfo(np.float32).min
    for leaf in range(side * side):
        mean, peak = pooled[leaf - side * side, 0], pooled[leaf - side * side, 1]
        top, left = min(rows[leaf // side], height - 1), min(columns[leaf % side], width - 1)
        bottom, right = max(rows[leaf // side + 1], top + 1), max(columns[leaf % side + 1], left + 1)
        share = np.float32(1 / ((bottom - top) * (right - left)))
        for row in range(top, bottom):
            for column in range(left, right):
                values = grid[row, column]
                for channel in range(channels):
                    mean[channel] += share * values[channel]
                    peak[channel] = max(peak[channel], values[channel])
    for region in range(len(parents) - 1, 0, -1):
        child, parent = pooled[region], pooled[parents[region]]
        for channel in range(channels):
            parent[0, channel] += child[0, channel] / 4
            parent[1, channel] = max(parent[1, channel], child[1, channel])
    return pooled


def pool(tree: QuadTree, grid: np.ndarray) -> np.ndarray:
    """regions×2×D means and maxima of a rows×columns×D grid. A leaf smaller than a patch takes one beside it."""
    rows, columns = (cuts(length, tree.side) for length in grid.shape[:2])
    return _pool(np.ascontiguousarray(grid, np.float32), rows, columns, tree.parents)


def describe(tree: QuadTree, tokens: np.ndarray) -> np.ndarray:
    """What the image and region classifiers see, regions×2D. The maxima keep small objects from averaging away."""
    return pool(tree, tokens).reshape(len(tree), -1)
