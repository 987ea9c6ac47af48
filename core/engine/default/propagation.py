"""How far the labels that a view was given reach within that view."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from . import constants as c
from .exemplars import search_embeddings
from .graph import SuperpixelGraph


class OwnLabels:
    """The labels of `classes` in one view, which are at these flat `pixels` and stand for these `areas`."""

    def __init__(
        self, graph: SuperpixelGraph, pixels: np.ndarray, labels: np.ndarray, areas: np.ndarray, classes: np.ndarray
    ) -> None:
        segments, columns = graph.segments.ravel()[pixels], np.searchsorted(classes, labels)
        self.covered = np.zeros((len(graph.areas), len(classes)), np.float32)  # S×K shares
        np.add.at(self.covered, (segments, columns), (areas / graph.areas[segments]).astype(np.float32))
        self.alike = np.zeros_like(self.covered)  # S×K from 0 to 1: whether the labels have much of that colour
        colours = graph.colours / (c.COLOUR_WIDTH * max(graph.mean_contrast, 0.02))

        def density(among: np.ndarray) -> np.ndarray:
            return np.exp(-cdist(colours, colours[among[:: 1 + len(among) // 64]], "sqeuclidean") / 2).mean(1) + 1e-6

        for column in np.unique(columns):
            drawn, inside = segments[columns == column], self.covered[:, column] > 0
            usual = np.median((own := density(drawn))[drawn])
            # Around a filled object lies another colour, even if the object has a little of that too.
            rim = graph.pairs[inside[graph.pairs].sum(1) == 1].ravel()
            usual = np.maximum(usual, density(around)) if len(around := rim[~inside[rim]]) else usual
            self.alike[:, column] = np.minimum(own / usual * c.ALIKE, 1) ** 2


def geodesic(graph: SuperpixelGraph, own: OwnLabels, embeddings: np.ndarray) -> np.ndarray:
    """S×K from 0 to 1: how closely each superpixel is joined to the labels of each class.

    Paths run over the graph of superpixels, and cost more across a change of colour or of the patches' `embeddings`.
    A label neither starts from a superpixel of another colour that it only grazes, nor spreads far into one.
    """
    count, alike = len(graph.areas), np.maximum(own.alike, np.minimum(2 * own.covered, 1))
    reach = own.covered * (alike > 0.5)
    if not reach.any():
        return reach
    first, second = graph.pairs.T
    queries = search_embeddings(embeddings)
    crossings, which = np.unique(graph.patches[graph.pairs] @ (len(queries), 1), return_inverse=True)
    unlike = 1 - np.einsum("nd,nd->n", *(queries[patches] for patches in np.divmod(crossings, len(queries))))
    lengths = np.linalg.norm(graph.centres[first] - graph.centres[second], axis=1)
    per_length, per_contrast, per_distance = c.PATH_COSTS
    costs = per_length * lengths + per_contrast * graph.contrast + per_distance * np.maximum(unlike[which], 0) + 1e-3
    paths = sparse.csr_array((costs / c.PATH_REACH, (first, second)), (count, count))
    distances, _, sources = dijkstra(paths, False, np.flatnonzero(reach.any(1)), True, limit=5, min_only=True)
    near = sources >= 0
    shares = reach[sources[near]]
    reach[near] = shares / shares.sum(1, keepdims=True) * np.exp(-distances[near, None])
    return reach * alike


def similar(graph: SuperpixelGraph, points: np.ndarray, embeddings: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """S×K from 0 to 1: how much each superpixel's patch is like the nearest labelled one, under that one's class."""
    labelled = np.flatnonzero(points.max(1) >= 0)
    labelled = labelled[:: 1 + len(labelled) // c.MOST_COMPARED]
    queries = search_embeddings(embeddings)
    cosines = queries @ queries[labelled].T
    nearest = points[labelled].max(1)[cosines.argmax(1)]
    similarity = np.interp(cosines.max(1), c.SIMILAR, (0, 1)).astype(np.float32)
    return ((nearest[:, None] == classes) * similarity[:, None])[graph.patches]
