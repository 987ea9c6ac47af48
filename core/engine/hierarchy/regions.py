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
        """leaves×classes. Pixels need a real class, so a background leaf allows what its nearest other ancestor does."""
        labels = self.labels.copy()
        for region in np.flatnonzero(labels == BACKGROUND):
            labels[region] = labels[self.tree.parents[region]] if region else self.hierarchy.multiple
        return self.hierarchy.members[labels[self.tree.leaves]]
