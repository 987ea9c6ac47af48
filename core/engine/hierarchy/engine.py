"""The `hierarchy` preset: region labels from the tree, and pixel labels from the patch classifier within them."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from ...features.view import View
from ..base import Decoders, EncodedExample, EncodedSet, Engine, Estimate, Setup
from .encoding import encode_labels
from .labels import LabelHierarchy
from .model import RegionModel
from .quadtree import QuadTree
from .regions import Regions
from .settings import HierarchySettings
from .truth import leaf_counts

MAX_PROBABILITIES = 2**25  # values; beyond it they are given at a lower resolution than the labels


class HierarchyEngine(Engine):
    def __init__(self, setup: Setup, settings: HierarchySettings) -> None:
        self._setup, self._settings = setup, settings
        self._tree = QuadTree(settings.depth)
        self._hierarchy = LabelHierarchy(setup.classes, setup.groups)

    def encode(self, view: View, labels: np.ndarray) -> EncodedExample:
        return encode_labels(self._tree, self._setup.extractor.tokens(view), labels, self._setup.classes)

    def check(self, example: EncodedExample) -> bool:
        (rows, columns, depth), leaves, classes = example["tokens"].shape, self._tree.side**2, self._setup.classes
        shapes = [example[name].shape for name in ("counts_patches", "counts_leaves", "areas")]
        fitting = shapes == [(rows, columns, classes), (leaves, classes), (leaves,)]
        return fitting and example["descriptors"].shape[1:] == (2 * depth,) and bool(example["tokens"].any(2).all())

    def fit(self, examples: EncodedSet) -> HierarchyModel:
        ordered = [examples[key] for key in sorted(examples, key=repr)]
        model = RegionModel(self._hierarchy, self._settings, ordered, progress=self._setup.progress)
        return HierarchyModel(model, self._setup, self._settings.variant)


class HierarchyModel:
    def __init__(self, model: RegionModel, setup: Setup, variant: str) -> None:
        self._model, self._setup, self._variant, self._tree, self._used = model, setup, variant, model.tree, False

    def predict(
        self, view: View, fixed: np.ndarray | None, *, live: bool, decoders: Decoders = ()
    ) -> Iterator[Estimate]:
        """When live, the patch classifier answers alone first if the other stages have yet to be fitted."""
        model, tokens, used, self._used = self._model, self._setup.extractor.tokens(view), self._used, True
        scores = model.patch(tokens)
        if live and not used:
            yield self._estimate(view, scores, model.taught, None)
        counts = None if fixed is None else leaf_counts(self._tree, fixed, self._setup.classes)[0]
        painted = None if counts is None else self._tree.summed(counts) > 0
        yield self._estimate(view, scores, model.taught, model.regions(model.outputs(tokens), self._variant, painted))

    def _estimate(self, view: View, scores: np.ndarray, taught: np.ndarray, regions: Regions | None) -> Estimate:
        allowed = np.tile(taught, (self._tree.side**2, 1))
        if regions is not None:
            in_leaves = regions.allowed_in_leaves() & taught
            allowed = np.where(in_leaves.any(1, keepdims=True), in_leaves, allowed)
        pixels = PixelProbabilities(self._tree, scores, allowed, view.shape)
        return Estimate(pixels.probabilities, pixels.labels, extras={} if regions is None else {"regions": regions})


class PixelProbabilities:
    """The patches' rows×columns×classes `scores`, enlarged to the pixels and kept to the leaves×classes `allowed`."""

    def __init__(self, tree: QuadTree, scores: np.ndarray, allowed: np.ndarray, shape: tuple[int, int]) -> None:
        self._tree, self._scores, self._allowed, self._shape = tree, scores, allowed, shape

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
            plane = cv2.resize(self._scores[:, :, class_id], shape[::-1], interpolation=cv2.INTER_LINEAR)
            yield class_id, plane * self._allowed[:, class_id].take(leaves)
