"""The `hierarchy` preset: region labels from the tree, and pixel labels from the patch classifier within them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import cv2
import numpy as np

from ...features.view import View
from ..base import Estimate, Lesson, Setup
from .labels import LabelHierarchy
from .lessons import lesson_from_labels
from .model import Model
from .quadtree import QuadTree
from .regions import Regions
from .settings import HierarchySettings
from .truth import leaf_counts

MAX_PROBABILITIES = 2**25  # values; beyond it they are given at a lower resolution than the labels


class HierarchyEngine:
    def __init__(self, setup: Setup, settings: HierarchySettings) -> None:
        self._setup, self._settings = setup, settings
        self._tree = QuadTree(settings.depth)
        self._hierarchy = LabelHierarchy(setup.classes, setup.groups)
        self._lessons: dict[Hashable, Lesson] = {}
        self._model: Model | None = None

    def study(self, view: View, labels: np.ndarray) -> Lesson:
        return lesson_from_labels(self._tree, self._tokens(view), labels, self._setup.classes)

    def check(self, lesson: Lesson) -> bool:
        (rows, columns, depth), leaves, classes = lesson["tokens"].shape, self._tree.side**2, self._setup.classes
        shapes = [lesson[name].shape for name in ("counts_patches", "counts_leaves", "areas")]
        fitting = shapes == [(rows, columns, classes), (leaves, classes), (leaves,)]
        return fitting and lesson["descriptors"].shape[1:] == (2 * depth,) and bool(lesson["tokens"].any(2).all())

    def learn(self, key: Hashable, lesson: Lesson) -> None:
        self._lessons[key] = lesson
        self._model = None

    def forget(self, key: Hashable) -> None:
        if self._lessons.pop(key, None) is not None:
            self._model = None

    def steps(self, view: View, fixed: np.ndarray | None, *, live: bool) -> Iterator[Estimate]:
        """When live, the patch classifier answers alone first if the rest of the model has yet to be refitted."""
        refitting = self._model is None
        if self._model is None:
            lessons = [self._lessons[key] for key in sorted(self._lessons, key=repr)]
            self._model = Model(self._hierarchy, self._settings, lessons, progress=self._setup.progress)
        model, tokens = self._model, self._tokens(view)
        chances = model.patch(tokens)
        if live and refitting:
            yield self._estimate(view, chances, model.taught, None)

        painted = (
            None if fixed is None else self._tree.summed(leaf_counts(self._tree, fixed, self._setup.classes)[0]) > 0
        )
        regions = model.regions(model.outputs(tokens), self._settings.variant, painted)
        yield self._estimate(view, chances, model.taught, regions)

    def _tokens(self, view: View) -> np.ndarray:
        return self._setup.extractor.tokens(view)

    def _estimate(self, view: View, chances: np.ndarray, taught: np.ndarray, regions: Regions | None) -> Estimate:
        allowed = np.tile(taught, (self._tree.side**2, 1))
        if regions is not None:
            in_leaves = regions.allowed_in_leaves() & taught
            allowed = np.where(in_leaves.any(1, keepdims=True), in_leaves, allowed)
        pixels = PixelChances(self._tree, chances, allowed, view.shape)
        return Estimate(pixels.probabilities, pixels.labels, extras={} if regions is None else {"regions": regions})


class PixelChances:
    """The patches' rows×columns×classes chances, enlarged to the pixels and kept to the leaves×classes `allowed`."""

    def __init__(self, tree: QuadTree, chances: np.ndarray, allowed: np.ndarray, shape: tuple[int, int]) -> None:
        self._tree, self._chances, self._allowed, self._shape = tree, chances, allowed, shape

    def labels(self) -> np.ndarray:
        labels, best = np.zeros(self._shape, np.int16), np.zeros(self._shape, np.float32)
        for class_id, plane in self._planes(self._shape):
            labels[plane > best] = class_id
            np.maximum(best, plane, out=best)
        return labels

    def probabilities(self) -> np.ndarray:
        classes, (height, width) = self._allowed.shape[1], self._shape
        shrink = min(1, (MAX_PROBABILITIES / (classes * height * width)) ** 0.5)
        shape = max(round(height * shrink), 1), max(round(width * shrink), 1)
        probabilities = np.zeros((classes, *shape), np.float32)
        for class_id, plane in self._planes(shape):
            probabilities[class_id] = plane
        probabilities /= probabilities.sum(0)
        return probabilities

    def _planes(self, shape: tuple[int, int]) -> Iterator[tuple[int, np.ndarray]]:
        """One class at a time, so that memory doesn't grow with their number. Allowed pixels are above 0."""
        leaves = self._tree.leaf_map(shape)
        for class_id in np.flatnonzero(self._allowed.any(0)).tolist():
            plane = cv2.resize(self._chances[:, :, class_id], shape[::-1], interpolation=cv2.INTER_LINEAR)
            yield class_id, plane * self._allowed[:, class_id].take(leaves)
