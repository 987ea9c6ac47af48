"""A backbone of classic descriptors, which needs no weights."""

from __future__ import annotations

import cv2
import numpy as np

from .hog import Hog
from .view import View


class ClassicBackbone:
    stride, preferred_size = 14, 672
    weights_id, id = "classic", "classic-1"

    def load(self) -> str:
        return "CPU"

    def layers(self, depth: int) -> None:
        return None

    def embed(self, view: View) -> np.ndarray:
        """Each token's filter responses, their spread and their surroundings, and a HOG descriptor."""
        from .filters import filter_bank  # it loads numba, which naming the backbone should not wait for

        rows, columns = view.grid

        def pooled(planes: np.ndarray) -> np.ndarray:
            return np.stack([cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA) for plane in planes], -1)

        filters = filter_bank(view)
        means = pooled(filters)
        spread = np.sqrt(np.maximum(pooled(filters[:24] ** 2) - means[..., :24] ** 2, 0))
        local = np.concatenate([means[..., :24], spread], -1)
        around = [cv2.GaussianBlur(local, (0, 0), sigma).reshape(local.shape) for sigma in (1.5, 5)]
        hog = Hog(cells=3, stride=8, bins=6)
        tops, lefts = (
            ((np.arange(count) + 0.5) * side / count - hog.patch / 2).astype(np.intp)
            for count, side in zip(view.grid, view.shape, strict=True)
        )
        return np.concatenate([means, spread, *around, hog.describe(view.rgb.mean(2, keepdims=True), tops, lefts)], -1)
