"""How far the labels that a view was given reach within that view."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from . import constants as c
from .exemplars import search_embeddings
from .graph import SuperpixelGraph


def geodesic(graph: SuperpixelGraph, points: np.ndarray, embeddings: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """S×K from 0 to 1: how closely each superpixel is joined to the labels of each of `classes`, which `points` holds.

    Paths run over the graph of superpixels, and cost more across a change of colour or of the patches' `embeddings`.
    """
    count, painted = len(graph.areas), points >= 0
    reach = np.zeros((count, len(classes)), np.float32)
    np.add.at(reach, (graph.points[painted], np.searchsorted(classes, points[painted])), 1)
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
    return reach


def similar(graph: SuperpixelGraph, points: np.ndarray, embeddings: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """S×K from 0 to 1: how much each superpixel's patch is like the nearest labelled one, under that one's class."""
    labelled = np.flatnonzero(points.max(1) >= 0)
    labelled = labelled[:: 1 + len(labelled) // c.MOST_COMPARED]
    queries = search_embeddings(embeddings)
    cosines = queries @ queries[labelled].T
    nearest = points[labelled].max(1)[cosines.argmax(1)]
    similarity = np.interp(cosines.max(1), c.SIMILAR, (0, 1)).astype(np.float32)
    return ((nearest[:, None] == classes) * similarity[:, None])[graph.patches]
