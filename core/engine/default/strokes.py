"""How far the labels that a view was given reach within that view."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from .exemplars import search_directions
from .scene import Scene

REACH = 1.6  # the cost of a path over which a label fades to 1/e
LIKE = (0.5, 0.9)  # the cosines between which a patch goes from unlike a labelled one to alike
LIKENESSES = 400  # the most labelled patches that the others are compared with


def joined(scene: Scene, dots: np.ndarray, directions: np.ndarray, classes: int) -> np.ndarray:
    """S×K from 0 to 1: how closely each segment is joined to each class's labels, which `dots` holds.

    Paths run over the graph of segments, and cost more across a change of colour or of the patches' `directions`.
    """
    count, painted = len(scene.areas), dots >= 0
    reach = np.zeros((count, classes), np.float32)
    np.add.at(reach, (scene.dots[painted], dots[painted]), 1)
    first, second = scene.pairs.T
    queries = search_directions(directions)
    crossings, which = np.unique(scene.patches[scene.pairs] @ (len(queries), 1), return_inverse=True)
    unlike = 1 - np.einsum("nd,nd->n", *(queries[patches] for patches in np.divmod(crossings, len(queries))))
    lengths = np.linalg.norm(scene.centres[first] - scene.centres[second], axis=1)
    costs = 0.15 * lengths + 0.5 * scene.contrast + 3 * np.maximum(unlike[which], 0) + 1e-3
    graph = sparse.csr_array((costs / REACH, (first, second)), (count, count))
    distances, _, sources = dijkstra(graph, False, np.flatnonzero(reach.any(1)), True, limit=5, min_only=True)
    near = sources >= 0
    shares = reach[sources[near]]
    reach[near] = shares / shares.sum(1, keepdims=True) * np.exp(-distances[near, None])
    return reach


def alike(scene: Scene, dots: np.ndarray, directions: np.ndarray, classes: int) -> np.ndarray:
    """S×K from 0 to 1: how much each segment's patch is like the nearest labelled one, under that one's class."""
    labelled = np.flatnonzero(dots.max(1) >= 0)
    labelled = labelled[:: 1 + len(labelled) // LIKENESSES]
    queries = search_directions(directions)
    cosines = queries @ queries[labelled].T
    likeness = np.zeros((len(queries), classes), np.float32)
    likeness[np.arange(len(queries)), dots[labelled].max(1)[cosines.argmax(1)]] = np.interp(
        cosines.max(1), LIKE, (0, 1)
    )
    return likeness[scene.patches]
