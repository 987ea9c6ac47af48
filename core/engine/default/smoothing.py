"""Smoothing the unaries between the image's edges, by Gastal and Oliveira's recursive filter."""

from __future__ import annotations

import cv2
import numpy as np

from ...jit import kernel
from ...parallel import each
from . import constants as c

STRIP = 16  # rows filtered across at once, which the processor does side by side


def edges(rgb: np.ndarray, token: float) -> tuple[np.ndarray, np.ndarray]:
    """How much of a value passes to the next pixel: (H−1)×W down, and (W−1)×H across."""
    colours = cv2.split(cv2.GaussianBlur(rgb, (5, 5), 0.8))
    down, across = (np.sum([np.abs(np.diff(plane, axis=axis)) for plane in colours], 0) for axis in (0, 1))
    rate = np.float32(c.EDGE_STOP / (across.sum() / max(across.size, 1) + 3e-3))
    down, across = (
        np.exp(np.maximum(np.float32(-1 / (c.SMOOTHING_REACH * token)) - rate * step, -20)) for step in (down, across)
    )
    return down, np.ascontiguousarray(across.T)


def smooth(unaries: np.ndarray, passing: tuple[np.ndarray, np.ndarray], token: float) -> None:
    """Change int16 K×H×W in place. It holds back where labels are finely divided, or thin things would vanish."""
    sampled = unaries[:, ::8].argmax(0)
    share = np.float32(np.interp(2 * token * np.count_nonzero(np.diff(sampled)) / sampled.size, c.GRAIN, (1, 0)))
    if share:
        each(lambda plane: _filter(plane, *passing, share), unaries)


@kernel(fastmath=True)
def _filter(plane: np.ndarray, down: np.ndarray, across: np.ndarray, share: np.float32) -> None:
    height, width = plane.shape
    smoothed, strip = np.empty((height, width), np.float32), np.empty((width, STRIP), np.float32)
    for top in range(0, height, STRIP):
        rows = min(STRIP, height - top)
        for y in range(rows):
            for x in range(width):
                strip[x, y] = plane[top + y, x]
        _there_and_back(strip, across, top, rows)
        for y in range(rows):
            for x in range(width):
                smoothed[top + y, x] = strip[x, y]
    _there_and_back(smoothed, down, 0, width)
    for y in range(height):
        row, wanted = plane[y], smoothed[y]
        for x in range(width):
            row[x] = np.int32(np.float32(row[x]) + share * (wanted[x] - np.float32(row[x])))


@kernel(fastmath=True)
def _there_and_back(values: np.ndarray, passing: np.ndarray, start: int, count: int) -> None:
    for step in range(2 * len(passing)):
        gap = step if step < len(passing) else 2 * len(passing) - 1 - step
        source, target = (values[gap], values[gap + 1]) if step == gap else (values[gap + 1], values[gap])
        shares = passing[gap, start:]
        for n in range(count):
            target[n] += shares[n] * (source[n] - target[n])
