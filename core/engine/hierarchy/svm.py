"""A structured SVM with margin rescaling, solved in the dual by block-coordinate Frank-Wolfe.

It minimises  λ/2 ‖w‖² + mean over images of  max_y [loss(y) + w·ψ(y) − w·ψ(truth)].
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from ...arrays import Progress, no_progress
from .structure import Structure, hamming_loss, infer, joint_features, most_violating, weight_count

REGULARISATIONS = (1e-2, 1e-3, 1e-4, 1e-5)
TOLERANCE = 0.02  # of the duality gap, as a share of the objective
MAX_PASSES = 300
PASSES_PER_CHECK = 10


class Examples(NamedTuple):
    features: np.ndarray  # float32 images×nodes×labels×features
    admissible: np.ndarray  # images×nodes×labels: the labels that cost no loss

    def take(self, chosen: np.ndarray) -> Examples:
        return Examples(self.features[chosen], self.admissible[chosen])


@dataclass(frozen=True)
class Solution:
    weights: np.ndarray
    regularisation: float
    primal: float
    dual: float
    passes: int

    @property
    def gap(self) -> float:
        """The duality gap: no weights have an objective lower than these by more than this."""
        return self.primal - self.dual


@njit(nogil=True, cache=True)
def _sweep(
    structure: Structure,
    examples: Examples,
    targets: np.ndarray,
    regularisation: float,
    order: np.ndarray,
    blocks: np.ndarray,
    average: np.ndarray,
    steps: int,
) -> None:
    """Take an exact line-search step for each image in `order`, and keep up the weighted `average` of the iterates.

    A dual point is held as its weights with its expected loss appended, and `blocks` has each image's part of it.
    """
    count = len(targets)
    point = blocks.sum(0)
    move = np.empty_like(point)
    for image in order:
        features, admissible = examples.features[image], examples.admissible[image]
        labels = most_violating(structure, point[:-1], features, admissible)
        joint = joint_features(structure, features, labels)
        move[-1] = hamming_loss(structure, admissible, labels) / count - blocks[image, -1]
        slope, curvature = move[-1], 1e-30
        for i in range(len(joint)):
            move[i] = (targets[image, i] - joint[i]) / (regularisation * count) - blocks[image, i]
            slope -= regularisation * move[i] * point[i]
            curvature += regularisation * move[i] ** 2
        step = min(max(slope / curvature, 0.0), 1.0)
        for i in range(len(point)):
            blocks[image, i] += step * move[i]
            point[i] += step * move[i]
            average[i] += (point[i] - average[i]) * 2 / (steps + 2)
        steps += 1


@njit(nogil=True, cache=True)
def _mean_hinge(structure: Structure, examples: Examples, targets: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for image in range(len(targets)):
        features, admissible = examples.features[image], examples.admissible[image]
        labels = most_violating(structure, weights, features, admissible)
        margin = (weights * (targets[image] - joint_features(structure, features, labels))).sum()
        total += hamming_loss(structure, admissible, labels) - margin
    return total / len(targets)


def train(
    structure: Structure,
    examples: Examples,
    regularisation: float,
    guide: np.ndarray,
    *,
    tolerance: float = TOLERANCE,
    max_passes: int = MAX_PASSES,
    progress: Progress = no_progress,
) -> Solution:
    """Where several labels are admissible, the truth is the admissible labelling that the weights `guide` prefer."""
    targets = np.array(
        [
            joint_features(structure, features, infer(structure, guide, features, admissible))
            for features, admissible in zip(*examples, strict=True)
        ]
    )
    count = len(targets)
    blocks = np.zeros((count, weight_count(structure) + 1))
    average = np.zeros(blocks.shape[1])
    random = np.random.default_rng(0)
    passes = 0
    while True:
        progress("Learning the regions' weights", passes, max_passes)
        order = np.concatenate([random.permutation(count) for _ in range(PASSES_PER_CHECK)])
        _sweep(structure, examples, targets, regularisation, order, blocks, average, passes * count)
        passes += PASSES_PER_CHECK
        weights = average[:-1].copy()
        penalty = regularisation / 2 * float(weights @ weights)
        primal = penalty + _mean_hinge(structure, examples, targets, weights)
        solution = Solution(weights, regularisation, primal, float(average[-1]) - penalty, passes)
        if solution.gap <= tolerance * primal or passes >= max_passes:
            return solution


def mean_loss(structure: Structure, weights: np.ndarray, examples: Examples) -> float:
    losses = [
        hamming_loss(structure, admissible, infer(structure, weights, features))
        for features, admissible in zip(*examples, strict=True)
    ]
    return float(np.mean(losses))
