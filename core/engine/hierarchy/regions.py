"""What the hierarchy concluded about one image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .labels import BACKGROUND, LabelHierarchy
from .quadtree import QuadTree, span_of


@dataclass(frozen=True, eq=False)
class Regions:
    """The `hierarchy` engine's results hold one as `extras["regions"]`."""

    tree: QuadTree
    hierarchy: LabelHierarchy
    labels: np.ndarray  # of each region
    presence: np.ndarray  # the probability of each class occurring anywhere in the image

    @property
    def _quarters(self) -> slice:
        return self.tree.level(min(1, self.tree.depth - 1))

    def allowed_in_leaves(self) -> np.ndarray:
        """leaves×classes. Pixels need a class, so a background leaf allows what its nearest other ancestor does."""
        labels = self.labels.copy()
        for region in np.flatnonzero(labels == BACKGROUND):
            labels[region] = labels[self.tree.parents[region]] if region else self.hierarchy.multiple
        return self.hierarchy.members[labels[self.tree.leaves]]

    def contained(self) -> np.ndarray:
        """Marks the classes that the image holds, by the top two levels.

        A class is there if such a region is labelled with it, or if it is likely and one of the quarters allows it.
        """
        named = np.isin(np.arange(self.hierarchy.classes) + 1, self.labels[: self._quarters.stop])
        return named | (self.hierarchy.members[self.labels[self._quarters]].any(0) & (self.presence > 0.5))

    def tags(self) -> list[int]:
        """The labels of the `contained` classes, and of the groups above one of those or above a top region's label."""
        hierarchy, contained = self.hierarchy, self.contained()
        top = self.labels[: self._quarters.stop]
        held = (hierarchy.members & contained).any(1) | hierarchy.allowed[:, top[top != BACKGROUND]].any(1)
        return [label for label in np.flatnonzero(held).tolist() if label != hierarchy.multiple]

    def path(self, shape: tuple[int, ...], row: float, column: float) -> list[int]:
        """The labels from the root to the leaf at a place in an image of this shape; none if it lies outside."""
        if not (0 <= row < shape[0] and 0 <= column < shape[1]):
            return []
        down, across = (
            span_of(length, self.tree.side)[int(at)] for length, at in ((shape[0], row), (shape[1], column))
        )
        regions = [self.tree.leaves.start + down * self.tree.side + across]
        while regions[0]:
            regions.insert(0, self.tree.parents[regions[0]])
        return self.labels[regions].tolist()
