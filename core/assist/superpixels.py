"""A view cut into small segments, each with its colour and its share of the tokens."""

from __future__ import annotations

import cv2
import numpy as np
from scipy import sparse

from ..engine.segments import oversegment, segment_means

FINE_PIXELS = 100_000  # a bigger picture gets bigger segments, so that their number stays bounded
DEPTH = 64


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-6)


def embeddings_of(tokens: np.ndarray) -> np.ndarray:
    """Unit vectors, a row for each of rows×columns×D tokens, along the few axes on which this picture varies most."""
    flat = tokens.reshape(-1, tokens.shape[2])
    spread = flat.std(0)
    flat = (flat - flat.mean(0)) / (np.maximum(spread, np.median(spread)) + 1e-4)
    axes = np.random.default_rng(0).standard_normal((flat.shape[1], DEPTH), np.float32)
    for _ in range(2):
        axes = np.linalg.qr(flat.T @ (flat @ axes))[0]
    # A constant axis makes the picture's mean a point like any other, and not one that is unlike everything.
    return unit(np.pad(flat @ axes, [(0, 0), (0, 1)], constant_values=0.3 * flat.shape[1] ** 0.5))


class Superpixels:
    """Places and areas are counted in tokens."""

    def __init__(self, rgb: np.ndarray, grid: tuple[int, ...]) -> None:
        rows, columns = grid[:2]
        height, width = rgb.shape[:2]
        # Finer than the engine's, since no click can mend a segment that lies across an object's edge.
        size = max(height * width / FINE_PIXELS, 1) ** 0.5
        self.segments = oversegment(rgb, 0.53 * size, block=round(11 * size))
        self.scale = np.array([rows / height, columns / width], np.float32)
        self.colours = cv2.cvtColor(segment_means(self.segments, np.ascontiguousarray(rgb))[None], cv2.COLOR_RGB2Lab)[0]
        middles = segment_means(self.segments, np.indices((height, width), np.float32).transpose(1, 2, 0).copy())
        self.places = (middles + 0.5) * self.scale
        self.areas = np.bincount(self.segments.ravel()).astype(np.float32) * self.scale.prod()
        last = np.array([rows - 1, columns - 1])
        between = np.clip(self.places - 0.5, 0, last)
        corners = np.floor(between)[:, None] + np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
        shares = (1 - np.abs(corners - between[:, None])).prod(2).astype(np.float32)
        indices = np.minimum(corners, last).astype(np.int32) @ (columns, 1)
        starts = 4 * np.arange(len(shares) + 1)
        self._blend = sparse.csr_array((shares.ravel(), indices.ravel(), starts), (len(shares), rows * columns))

    def sampled(self, values: np.ndarray) -> np.ndarray:
        """A row for each token, interpolated to a row for each segment."""
        return self._blend @ values
