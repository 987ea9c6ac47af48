"""What the engine works out about a view before any label matters: its segments and their graph."""

from __future__ import annotations

import numpy as np

from ...features.view import PATCH, View
from ..objective import laplacian
from ..segments import averaging, neighbours, oversegment, segment_centres, segment_means
from .lessons import patch_dots
from .smoothing import edges


class Scene:
    def __init__(self, view: View) -> None:
        self.grid, self.shape = view.grid, view.shape
        self.token = PATCH / view.zoom  # a token's side in pixels
        self.segments = oversegment(view.rgb, block=2 * round(self.token))
        self.areas = np.bincount(self.segments.ravel()).astype(np.float32)
        self.centres = segment_centres(self.segments) * self.grid / self.shape  # in tokens
        self.patches = self.centres.astype(np.intp) @ (self.grid[1], 1)  # the one under each centre
        self.edges = edges(view.rgb, self.token)
        self.dots = patch_dots(self.segments, view.grid)
        self.cells = averaging(self.dots.reshape(-1, 4), len(self.areas))
        self.pairs, lengths = neighbours(self.segments)
        colours = segment_means(self.segments, view.rgb)
        contrast = np.linalg.norm(colours[self.pairs[:, 0]] - colours[self.pairs[:, 1]], axis=1)
        self.contrast = contrast / (contrast.sum() / max(len(contrast), 1) + np.float32(1e-3))
        weights = lengths / np.float32(self.token) * np.exp(-self.contrast)
        self.smoothness = laplacian(self.pairs, weights, len(self.areas))
