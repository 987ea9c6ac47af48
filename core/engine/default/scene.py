"""What the engine works out about a view before any label matters: its segments and their graph."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ..objective import laplacian
from ..segments import averaging, neighbours, oversegment, segment_means
from ..view import PATCH, View
from .knobs import P
from .lessons import patch_dots


class Scene:
    def __init__(self, view: View) -> None:
        self.grid, self.shape = view.grid, view.shape
        self.token = PATCH / view.zoom  # a token's side in pixels
        self.segments = oversegment(view.rgb, block=2 * round(self.token))
        self.areas = np.bincount(self.segments.ravel()).astype(np.float32)
        self.dots = patch_dots(self.segments, view.grid)
        self.cells = averaging(self.dots.reshape(-1, 4), len(self.areas))
        self.pairs, lengths = neighbours(self.segments)
        colours = segment_means(self.segments, view.rgb)
        self.contrast = np.linalg.norm(colours[self.pairs[:, 0]] - colours[self.pairs[:, 1]], axis=1)
        self.contrast /= self.contrast.mean() + 1e-3 if len(self.pairs) else 1
        weights = P.lam * lengths / np.float32(self.token) * np.exp(-self.contrast * P.colour)
        self.smoothness = laplacian(self.pairs, weights.astype(np.float32), len(self.areas))

    def spread(self, dots: np.ndarray, directions: np.ndarray, classes: int) -> np.ndarray:
        """S×K from 0 to 1: how closely each segment is joined to the view's own labels, which `dots` holds.

        Paths run over the graph of segments, and cost more across changes of colour or of the M×width `directions`.
        """
        count, painted = len(self.areas), dots >= 0
        reach = np.zeros((count, classes), np.float32)
        if not painted.any():
            return reach
        np.add.at(reach, (self.dots[painted], dots[painted]), 1)
        seeds = np.flatnonzero(reach.any(1))
        rows, columns = np.indices(self.shape, np.float32) + 0.5
        centres = segment_means(
            self.segments, np.dstack([rows * self.grid[0] / self.shape[0], columns * self.grid[1] / self.shape[1]])
        )
        patches = centres.astype(np.intp) @ (self.grid[1], 1)
        first, second = self.pairs.T
        unlike = 1 - np.einsum("nd,nd->n", directions[patches[first], :64], directions[patches[second], :64]) / (
            np.linalg.norm(directions[:, :64], axis=1)[patches[self.pairs]].prod(1) + 1e-9
        )
        costs = (
            P.gsp * np.linalg.norm(centres[first] - centres[second], axis=1)
            + P.gcol / 30 * self.contrast
            + P.gtok * np.maximum(unlike, 0)
            + 1e-3
        )
        graph = sparse.csr_array((costs, (first, second)), (count, count))
        distances, _, sources = dijkstra(graph, False, seeds, True, limit=4 * P.reach, min_only=True)
        near = sources >= 0
        shares = reach[sources[near]]
        reach[near] = shares / shares.sum(1, keepdims=True) * np.exp(-distances[near, None] / P.reach)
        return reach
