"""The whole method on arrays: from encoded examples to a model, and from a grid of features to region labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import expit, logit

from ...arrays import Progress, no_progress
from ..base import EncodedExample
from . import svm
from .classifiers import (
    Classifiers,
    Outputs,
    PatchClassifier,
    PatchSamples,
    fit_classifiers,
    presence_weights,
)
from .labels import LabelHierarchy
from .linear import fit_logistic
from .nodes import FEATURES, FLOOR, PATCH_FEATURES, label_probabilities, node_features
from .pooling import describe
from .quadtree import QuadTree
from .regions import Regions
from .settings import HierarchySettings
from .structure import equal_weights, infer, loss_shares, structure_of
from .truth import RegionTruth, region_truth

FEWEST_TO_LEARN = 3  # images: two folds, and one image more to validate on
VALIDATION_STRIDE = 3  # coprime with the number of folds, so that the validation split draws on all of them
MAX_PATCHES, MAX_STEPS = 60_000, 1000
FULL_SHARE = 0.25  # an image labelled less than this has strokes, not a mask
PRIOR_WEIGHT = 0.3  # on every node feature; regularisation pulls towards this
LEAST_REGULARISATION = 0.015  # times the images; less than that overfits, by more than so few can validate
PRESENCE_PRIOR = np.array([0.0, 1.0, 0.0, -1.0])  # until it is calibrated, presence is one confident patch


@dataclass(frozen=True)
class Effort:
    patches: int = 8000  # that the patch classifier is fitted to, with more for each image
    patches_per_image: int = 200
    steps: int = 100  # of its training, again with more for each image
    steps_per_image: int = 3
    regularisations: Sequence[float] = svm.REGULARISATIONS  # to choose from; with none, no weights are learnt


def _presence_inputs(outputs: Outputs) -> np.ndarray:
    """classes×3 log-odds of occurring in the image, by the image classifier and by the patches' peak and share."""
    return logit(
        np.clip(np.column_stack([outputs.presence[0], outputs.peak[0], outputs.share[0]]), FLOOR**2, 1 - FLOOR)
    )


class RegionModel:
    """Each stage is fitted when it is first needed, so a variant pays for what it uses, and a cancelled fit resumes.

    Every example must hold a labelled pixel. Without `validation`, some examples choose the regularisation and
    then rejoin the rest.
    """

    def __init__(
        self,
        hierarchy: LabelHierarchy,
        settings: HierarchySettings,
        training_set: Sequence[EncodedExample],
        *,
        validation: Sequence[EncodedExample] = (),
        effort: Effort | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self.hierarchy, self.tree = hierarchy, QuadTree(settings.depth)
        self.structure = structure_of(
            self.tree.parents, self.tree.levels, hierarchy, FEATURES, background=settings.background
        )
        self._background = settings.background
        self._training_set, self._validation = training_set, validation
        self._effort, self._progress = effort or Effort(), progress
        self._steps = min(self._effort.steps + self._effort.steps_per_image * len(training_set), MAX_STEPS)

    def truth(self, encoded: EncodedExample) -> RegionTruth:
        return region_truth(
            self.tree, self.hierarchy, encoded["counts_leaves"], encoded["areas"], background=self._background
        )

    def outputs(self, tokens: np.ndarray) -> Outputs:
        """The first-order outputs for a float32 rows×columns×D grid."""
        return self._first_order[0].outputs(describe(self.tree, tokens), self.patch(tokens))

    def features(self, outputs: Outputs) -> np.ndarray:
        return node_features(self.hierarchy, outputs, background=self._background)

    def label(self, outputs: Outputs, variant: str, admissible: np.ndarray | None = None) -> np.ndarray:
        """Each region's label, within the regions×labels `admissible` if given. Only `baseline` ignores the tree."""
        if variant == "baseline":
            scores = label_probabilities(self.hierarchy, outputs.presence, background=self._background)
            scores += self.structure.barred
            return (scores if admissible is None else np.where(admissible, scores, -np.inf)).argmax(1)
        weights = self.weights if variant == "learning" else equal_weights(self.structure)
        return infer(self.structure, weights, self.features(outputs), admissible)

    def regions(self, outputs: Outputs, variant: str, painted: np.ndarray | None = None) -> Regions:
        """`painted` marks, regions×classes, what is known to be there. The labels then allow it."""
        presence, admissible = self.presence(outputs), None
        if painted is not None:
            presence, admissible = np.maximum(presence, painted[0]), self.hierarchy.covering(painted)
        return Regions(self.tree, self.hierarchy, self.label(outputs, variant, admissible), presence)

    def presence(self, outputs: Outputs) -> np.ndarray:
        """The probability of each class occurring in the image."""
        return expit(_presence_inputs(outputs) @ self._presence_link[:-1] + self._presence_link[-1]) * self.taught

    @cached_property
    def taught(self) -> np.ndarray:
        """Marks the classes that some example holds."""
        return np.any([encoded["counts_leaves"].any(0) for encoded in self._training_set], axis=0)

    @cached_property
    def patch(self) -> PatchClassifier:
        return self._patches.fit(self._steps)

    @property
    def out_of_fold(self) -> list[Outputs]:
        return self._first_order[1]

    @property
    def weights(self) -> np.ndarray:
        """The learnt weights. With too few masks to learn from, the patch classifier alone is trusted."""
        return self.solution.weights if self.solution else equal_weights(self.structure, PATCH_FEATURES)

    @cached_property
    def solution(self) -> svm.Solution | None:
        """Strokes can show that a region holds several classes, never that it holds one. They teach no weights."""
        full = [index for index, truth in enumerate(self._truths) if truth.coverage[0] >= FULL_SHARE]
        if len(full) < FEWEST_TO_LEARN or not self._effort.regularisations:
            return None
        prior = PRIOR_WEIGHT * equal_weights(self.structure)
        train = partial(svm.train, self.structure, prior=prior, progress=self._progress)
        examples = self._examples([self.out_of_fold[index] for index in full], [self._truths[index] for index in full])
        choices = sorted({max(choice, LEAST_REGULARISATION / len(full)) for choice in self._effort.regularisations})[
            ::-1
        ]

        def best(training: svm.Examples, validation: svm.Examples) -> svm.Solution:
            solutions = [train(training, regularisation) for regularisation in choices]
            return min(solutions, key=lambda solution: svm.mean_loss(self.structure, solution.weights, validation))

        if self._validation:
            outputs = [self.outputs(encoded["tokens"].astype(np.float32)) for encoded in self._validation]
            truths = [self.truth(encoded) for encoded in self._validation]
            return best(examples, self._examples(outputs, truths))
        if len(choices) == 1:
            return train(examples, choices[0])
        held = np.arange(len(full)) % VALIDATION_STRIDE == 1
        return train(examples, best(examples.take(~held), examples.take(held)).regularisation)

    def _examples(self, outputs: Sequence[Outputs], truths: Sequence[RegionTruth]) -> svm.Examples:
        features = np.array([self.features(image) for image in outputs])
        shares = np.array([loss_shares(self.tree.levels, truth.certain) for truth in truths])
        return svm.Examples(features, shares, np.array([truth.labels for truth in truths]))

    @cached_property
    def _truths(self) -> list[RegionTruth]:
        return [self.truth(encoded) for encoded in self._training_set]

    @cached_property
    def _patches(self) -> PatchSamples:
        limit = min(self._effort.patches + self._effort.patches_per_image * len(self._training_set), MAX_PATCHES)
        return PatchSamples(self._training_set, limit, background=self._background)

    @cached_property
    def _first_order(self) -> tuple[Classifiers, list[Outputs]]:
        return fit_classifiers(
            self.tree, self._training_set, self._truths, self._patches, self.patch, self._steps, self._progress
        )

    @cached_property
    def _presence_link(self) -> np.ndarray:
        """Calibrated on the classes that another image holds too: no fold could have known the others."""
        if len(self._training_set) < FEWEST_TO_LEARN:
            return PRESENCE_PRIOR
        present = np.array([truth.present[0] for truth in self._truths])
        weights = presence_weights(present, np.array([truth.coverage[0] for truth in self._truths]))
        fair = present.sum(0) > present
        inputs = np.array([_presence_inputs(outputs) for outputs in self.out_of_fold])
        return fit_logistic(inputs[fair], present[fair], weights[fair], PRESENCE_PRIOR)
