"""Each test patch's candidate set J_m: the first retrieval, and its evolution (§4.2)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...jit import kernel
from .descriptors import box_sums
from .library import Library
from .patches import FEATURE_STEPS, corners, describe, resized, working_shape
from .search import Targets, best_by_response, nearest_exemplars
from .settings import PaperSettings

ZERO_COEFFICIENT = 0.01  # multiplicative updates never reach 0, so a coefficient under this counts as 0
_ZERO_RESPONSE = 0.1  # and so does a response map that stays under this


@dataclass(frozen=True, eq=False)
class Query:
    """A test image with its first candidate sets. None of the four switches changes it."""

    shape: tuple[int, ...]  # of the image as given
    rgb: np.ndarray  # within the 320×240 box
    tops: np.ndarray
    lefts: np.ndarray
    features: np.ndarray  # uint8 M×D: f_m
    candidates: np.ndarray  # M×J exemplars


def retrieve(library: Library, rgb: np.ndarray) -> Query:
    """Each tree gives every patch the nearest exemplars that no earlier tree gave it."""
    settings = library.settings
    small = resized(rgb, working_shape(rgb.shape, settings))
    tops, lefts = (corners(length, settings.hog.patch, settings.strides[0]) for length in small.shape[:2])
    features = describe(small, tops, lefts, settings)
    size = min(settings.trees * settings.per_tree, settings.visits, len(library.features))
    if len(library.features) <= settings.visits:  # every tree would visit them all
        chosen = nearest_exemplars(library.trees[0], library.features, features, settings.visits, size)
    else:
        chosen = np.zeros((len(features), 0), np.int64)
        for tree in library.trees:
            count = min(chosen.shape[1] + settings.per_tree, size)
            found = nearest_exemplars(tree, library.features, features, settings.visits, count)
            repeated = (found[:, :, None] == chosen[:, None]).any(2)
            fresh = np.argsort(repeated, axis=1, kind="stable")[:, : count - chosen.shape[1]]
            chosen = np.hstack([chosen, np.take_along_axis(found, fresh, 1)])
    return Query(rgb.shape[:2], small, tops, lefts, features, chosen)


def feature_distances(library: Library, query: Query, candidates: np.ndarray, settings: PaperSettings) -> np.ndarray:
    """w of Eq. 1: float32 M×J."""
    gaps = library.features[candidates].astype(np.float32)
    gaps -= query.features[:, None]
    return np.sqrt(np.einsum("mjd,mjd->mj", gaps, gaps)) * (settings.feature_norm / FEATURE_STEPS)


def evolved(
    library: Library,
    query: Query,
    candidates: np.ndarray,
    coefficients: np.ndarray,
    probabilities: np.ndarray,
    settings: PaperSettings,
    rng: np.random.Generator,
) -> np.ndarray:
    """The candidate sets with their unused exemplars replaced by the best under Eq. 8, from one random tree.

    `probabilities` is p over the pixels that the label descriptors cover, K×h×w. A patch's free places are shared
    evenly among the classes whose response map is not zero.
    """
    free = (coefficients < ZERO_COEFFICIENT) & (coefficients < coefficients.max(1, keepdims=True))
    cell = settings.label_cell
    targets = response_targets(probabilities, settings.strides[0], settings.label_cells, cell, free.sum(1))
    if not len(targets.labels):
        return candidates
    tree = library.trees[rng.integers(len(library.trees))]
    weight = settings.sparsity * settings.feature_norm / FEATURE_STEPS
    windows, sketches = library.windows(cell), library.sketches(cell)
    found = best_by_response(
        tree, library.features, query.features, settings.visits, targets, windows, sketches, candidates, weight
    )
    return _swap_in(candidates, free, targets.starts, found)


def response_targets(probabilities: np.ndarray, stride: int, cells: int, cell: int, free: np.ndarray) -> Targets:
    """Slice(A_m·p, k) over its maximum, for every patch that has `free` places and its strongest classes."""
    return Targets(*_response_targets(probabilities, stride, cells, cell, free))


@kernel()
def _response_targets(
    probabilities: np.ndarray, stride: int, cells: int, cell: int, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    classes, side = len(probabilities), cells + cell - 1
    across = (probabilities.shape[2] - side) // stride + 1
    starts, labels = np.zeros(len(free) + 1, np.int64), np.empty(free.sum(), np.int64)
    wanted, responses = np.empty_like(labels), np.empty((free.sum(), cells, cells), np.float32)
    slices, peaks = np.empty((classes, side, side), np.float32), np.empty(classes, np.float32)
    for patch in range(len(free)):
        top, left = patch // across * stride, patch % across * stride
        for label in range(classes):
            window = probabilities[label, top : top + side, left : left + side]
            peaks[label] = 0
            if window.max() > _ZERO_RESPONSE:
                slices[label] = window
                box_sums(slices[label].ravel(), side, cell)
                peaks[label] = slices[label, :cells, :cells].max()
        count = min((peaks > _ZERO_RESPONSE * cell * cell).sum(), free[patch])
        for rank, label in enumerate(np.argsort(-peaks)[:count]):
            target = starts[patch] + rank
            labels[target], wanted[target] = label, (free[patch] + count - 1 - rank) // count
            responses[target] = slices[label, :cells, :cells] / peaks[label]
        starts[patch + 1] = starts[patch] + count
    return starts, labels[: starts[-1]], responses[: starts[-1]], wanted[: starts[-1]]


@kernel()
def _swap_in(candidates: np.ndarray, free: np.ndarray, starts: np.ndarray, found: np.ndarray) -> np.ndarray:
    result = candidates.copy()
    for patch in range(len(result)):
        place = 0
        for exemplar in found[starts[patch] : starts[patch + 1]].ravel():
            if exemplar >= 0 and exemplar not in result[patch]:
                while not free[patch, place]:
                    place += 1
                result[patch, place] = exemplar
                place += 1
    return result
