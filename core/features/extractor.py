"""A backbone's tokens, cached, and blended over the windows of a big image."""

from __future__ import annotations

import numpy as np

from ..arrays import Box
from ..cache import DiskCache, digest
from ..lru import LRUCache
from .backbone import Backbone
from .view import View

FEATHER = 8  # tokens over which one window fades into the next


class Extractor:
    """Computes each view's tokens once."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone, self._cache = backbone, DiskCache()
        self._tokens = LRUCache[np.ndarray](megabytes=40)

    def tokens(self, view: View) -> np.ndarray:
        """float32 rows×columns×D, evenly covering the view."""
        return self._tokens.get(view.key, lambda: self._blended(view) if view.windows else self._stored(view))

    def _stored(self, view: View) -> np.ndarray:
        stored = self._cache.fetch(
            digest(self.backbone.id, view.key), lambda: {"tokens": self.backbone.embed(view).astype(np.float16)}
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
