"""A view's superpixels and their graph, which no label affects."""

from __future__ import annotations

import numpy as np

from ...features.view import View
from ...lru import LRUCache
from ..objective import laplacian
from ..segments import averaging, neighbours, oversegment, segment_centres, segment_means
from .encoding import patch_points
from .smoothing import edges


class SuperpixelGraph:
    def __init__(self, view: View) -> None:
        self.grid, self.shape = view.grid, view.shape
        self.token = view.stride / view.zoom  # a token's side in pixels
        self.segments = oversegment(view.rgb, view.fineness**2, block=2 * round(self.token))
        self.areas = np.bincount(self.segments.ravel()).astype(np.float32)
        self.centres = segment_centres(self.segments) * self.grid / self.shape  # in tokens
        self.patches = self.centres.astype(np.intp) @ (self.grid[1], 1)  # the one under each centre
        self.edges = edges(view.rgb, self.token)
        self.points = patch_points(self.segments, view.grid)
        self.cells = averaging(self.points.reshape(-1, 4), len(self.areas))
        self.pairs, lengths = neighbours(self.segments)
        self.colours = colours = segment_means(self.segments, view.rgb)
        contrast = np.linalg.norm(colours[self.pairs[:, 0]] - colours[self.pairs[:, 1]], axis=1)
        self.mean_contrast = contrast.sum() / max(len(contrast), 1) + np.float32(1e-3)
        self.contrast = contrast / self.mean_contrast
        weights = lengths / np.float32(self.token) * np.exp(-self.contrast)
        self.smoothness = laplacian(self.pairs, weights, len(self.areas))


_graphs = LRUCache[SuperpixelGraph](megabytes=24, size=lambda graph: 5 * graph.segments.nbytes)


def superpixel_graph(view: View) -> SuperpixelGraph:
    return _graphs.get(view.key, lambda: SuperpixelGraph(view))
