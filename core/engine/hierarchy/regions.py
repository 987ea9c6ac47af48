"""What the hierarchy concluded about one image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .labels import BACKGROUND, LabelHierarchy
from .quadtree import QuadTree


@dataclass(frozen=True, eq=False)
class Regions:
    """The `hierarchy` engine's results hold one as `extras["regions"]`."""

    tree: QuadTree
    hierarchy: LabelHierarchy
    labels: np.ndarray  # of each region
    presence: np.ndarray  # the chance of each class occurring anywhere in the image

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
        quarters = self.tree.level(min(1, self.tree.depth - 1))
        named = np.isin(np.arange(self.hierarchy.classes) + 1, self.labels[: quarters.stop])
        return named | (self.hierarchy.members[self.labels[quarters]].any(0) & (self.presence > 0.5))
