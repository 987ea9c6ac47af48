"""The two feature sets: a grid of tokens from DINOv2 or from classic descriptors, and the per-pixel filters."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from ..arrays import Box
from ..cache import DiskCache
from ..recent import Recent
from .filters import PER_SCALE, SIGMAS, filter_bank
from .hog import Hog
from .view import View

FEATHER = 8  # tokens over which one window fades into the next


class Extractor:
    """Features of views, each computed once. `name` tells one kind of token from another in the cache."""

    def __init__(self, name: str, describe: Callable[[Extractor, View], np.ndarray], cache: DiskCache) -> None:
        self._name, self._describe, self._cache = name, describe, cache
        self._tokens = Recent[np.ndarray](40 << 20, lambda array: array.nbytes)
        self._filters = Recent[np.ndarray](60 << 20, lambda array: array.nbytes)

    def filters(self, view: View) -> np.ndarray:
        """float32 F×H×W."""
        if self._filters.peek(view.key) is None:
            self._filters.make_room(4 * PER_SCALE * len(SIGMAS) * view.shape[0] * view.shape[1])
        return self._filters.get(view.key, lambda: filter_bank(view))

    def tokens(self, view: View) -> np.ndarray:
        """float32 rows×columns×D, evenly covering the view."""
        return self._tokens.get(view.key, lambda: self._blended(view) if view.windows else self._stored(view))

    def _stored(self, view: View) -> np.ndarray:
        stored = self._cache.fetch(
            f"{self._name}-{view.key}", lambda: {"tokens": self._describe(self, view).astype(np.float16)}
        )
        return stored["tokens"].astype(np.float32)

    def _blended(self, view: View) -> np.ndarray:
        """Every tile that holds a token blends it from the same windows, so tiles agree where they meet."""
        grid = Box.whole(view.grid)
        total, weights = np.zeros(0, np.float32), np.zeros((*view.grid, 1), np.float32)
        for window in view.windows:
            tokens = self._stored(window.read())
            down, across = (np.minimum(np.arange(n) + 0.5, np.arange(n)[::-1] + 0.5) for n in window.tokens.shape)
            fade = np.outer(np.minimum(down, FEATHER), np.minimum(across, FEATHER)).astype(np.float32)[..., None] ** 2
            shared = window.tokens.clipped(grid)
            inside = shared.within(window.tokens).slices
            total = total if total.size else np.zeros((*view.grid, tokens.shape[2]), np.float32)
            total[shared.slices] += tokens[inside] * fade[inside]
            weights[shared.slices] += fade[inside]
        return total / weights


def classic_tokens(extractor: Extractor, view: View) -> np.ndarray:
    """Each token's filter responses, their spread and their surroundings, and a HOG descriptor."""
    rows, columns = view.grid

    def pooled(planes: np.ndarray) -> np.ndarray:
        return np.stack([cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA) for plane in planes], -1)

    filters = extractor.filters(view)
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
