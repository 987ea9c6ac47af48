"""A structured SVM with margin rescaling, solved by cutting planes, one image at a time.

It minimises  λ/2 ‖w‖² + mean over images of  max_y [loss(y) + w·ψ(y) − w·ψ(truth)].

Each image keeps a working set of labellings that violated its margin, and the dual is a distribution over each set.
A labelling is held as a plane, ψ(truth) − ψ(y) with its loss appended. The weights are the images' mean expected
plane, divided by λ.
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
WORKING_SET = 16
EXCHANGES = 4  # of dual weight within a working set, for each new plane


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


@njit(nogil=True, cache=True, fastmath=True)
def _exchange(planes: np.ndarray, shares: np.ndarray, weights: np.ndarray, scale: float) -> None:
    """Move the best amount of dual weight from the least violated plane that has some to the most violated."""
    violations = planes[:, -1].copy()
    for plane in range(len(planes)):
        margin = 0.0
        for i in range(len(weights)):
            margin += planes[plane, i] * weights[i]
        violations[plane] -= margin
    to = source = violations.argmax()
    for plane in range(len(planes)):
        if shares[plane] > 0 and violations[plane] < violations[source]:
            source = plane
    curvature = 1e-30
    for i in range(len(weights)):
        curvature += scale * (planes[to, i] - planes[source, i]) ** 2
    step = min((violations[to] - violations[source]) / curvature, shares[source])
    shares[to] += step
    shares[source] -= step
    for i in range(len(weights)):
        weights[i] += step * scale * (planes[to, i] - planes[source, i])


@njit(nogil=True, cache=True)
def _free_slot(planes: np.ndarray, shares: np.ndarray) -> int:
    """A place for a new plane. In a full set the two lightest become their mean, which leaves the dual as it is."""
    lightest, second = np.argsort(shares)[:2]
    if shares[lightest] > 0:
        total = shares[lightest] + shares[second]
        planes[second] += (planes[lightest] - planes[second]) * (shares[lightest] / total)
        shares[lightest], shares[second] = 0, total
    return lightest


@njit(nogil=True, cache=True)
def _sweep(
    structure: Structure,
    examples: Examples,
    targets: np.ndarray,
    order: np.ndarray,
    planes: np.ndarray,
    shares: np.ndarray,
    weights: np.ndarray,
    scale: float,
) -> np.ndarray:
    """Add each image's most violated plane in turn, and raise the dual. Returns the mean of the weights on the way."""
    mean = np.zeros_like(weights)
    for image in order:
        features, admissible = examples.features[image], examples.admissible[image]
        labels = most_violating(structure, weights, features, admissible)
        plane = planes[image, _free_slot(planes[image], shares[image])]
        plane[:-1] = targets[image] - joint_features(structure, features, labels)
        plane[-1] = hamming_loss(structure, admissible, labels)
        for _ in range(EXCHANGES):
            _exchange(planes[image], shares[image], weights, scale)
        mean += weights
    return mean / len(order)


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
    weights = np.zeros(weight_count(structure))
    planes = np.zeros((count, WORKING_SET, len(weights) + 1))  # the truth's own plane is 0
    shares = np.tile(np.eye(1, WORKING_SET), (count, 1))
    random = np.random.default_rng(0)
    passes = 0
    while True:
        progress("Learning the regions' weights", passes, max_passes)
        order = np.concatenate([random.permutation(count) for _ in range(PASSES_PER_CHECK)])
        mean = _sweep(structure, examples, targets, order, planes, shares, weights, 1 / (regularisation * count))
        passes += PASSES_PER_CHECK
        primal = regularisation / 2 * mean @ mean + _mean_hinge(structure, examples, targets, mean)
        dual = (shares * planes[:, :, -1]).sum() / count - regularisation / 2 * weights @ weights
        solution = Solution(mean, regularisation, float(primal), float(dual), passes)
        if solution.gap <= tolerance * primal or passes >= max_passes:
            return solution


def mean_loss(structure: Structure, weights: np.ndarray, examples: Examples) -> float:
    losses = [
        hamming_loss(structure, admissible, infer(structure, weights, features))
        for features, admissible in zip(*examples, strict=True)
    ]
    return float(np.mean(losses))
