"""The hierarchy's beliefs as a term for another engine's objective, against classes that don't belong."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ...arrays import Progress, no_progress
from .encoding import encode_shares
from .labels import LabelHierarchy
from .model import FEWEST_TO_LEARN, Effort, RegionModel
from .quadtree import QuadTree
from .settings import HierarchySettings
from .structure import beliefs

# Learnt weights add nothing measurable to this term, and would cost a fit and the compiling of its kernels.
EFFORT = Effort(patches=4000, patches_per_image=25, steps=50, steps_per_image=1, regularisations=())
LIMIT = 4.0  # the most that either part takes from a class, so that strong local evidence still wins


class ContextPrior:
    """Fitted to each taught image's rows×columns×D tokens and rows×columns×K labelled shares of each token."""

    def __init__(
        self,
        examples: Sequence[tuple[np.ndarray, np.ndarray]],
        classes: int,
        groups: Mapping[str, Sequence[int]] | None = None,
        progress: Progress = no_progress,
    ) -> None:
        settings = HierarchySettings()
        tree = QuadTree(settings.depth)
        training_set = [encode_shares(tree, tokens, shares) for tokens, shares in examples if shares.any()]
        self._enough = len(training_set) >= FEWEST_TO_LEARN
        self._model = RegionModel(
            LabelHierarchy(classes, groups), settings, training_set, effort=EFFORT, progress=progress
        )

    def log_weights(self, tokens: np.ndarray) -> np.ndarray:
        """float32 rows×columns×K: near 0 for classes that belong there, and negative for the others.

        One part is what it costs the best labelling to allow the class in that leaf, and the other is the class's
        chance of being in the image at all. Too few taught images say nothing of context, and give 0.
        """
        model = self._model
        if not self._enough:
            return np.zeros((*tokens.shape[:2], model.hierarchy.classes), np.float32)
        outputs = model.outputs(tokens.astype(np.float32, copy=False))
        leaves = beliefs(model.structure, model.weights, model.features(outputs))[model.tree.leaves]
        in_leaf = leaves[:, 1 : model.hierarchy.classes + 1]
        for label in model.hierarchy.composites:
            np.maximum(in_leaf, leaves[:, label, None], out=in_leaf, where=model.hierarchy.members[label])
        in_image = np.log(np.clip(2 * model.presence(outputs), np.exp(-LIMIT), 1))
        return (np.maximum(in_leaf, -LIMIT) + in_image).astype(np.float32)[model.tree.leaf_map(tokens.shape)]
