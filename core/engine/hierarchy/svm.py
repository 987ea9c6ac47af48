"""A structured SVM with margin rescaling, solved by cutting planes, one image at a time.

It minimises  λ/2 ‖w − prior‖² + mean over images of  max_y [loss(y) + w·ψ(y) − w·ψ(truth)].

Each image keeps a working set of labellings that violated its margin, and the dual is a distribution over each set.
A labelling is held as a plane, ψ(truth) − ψ(y) with its loss appended. The weights are the prior plus the images'
mean expected plane, divided by λ.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Progress, no_progress
from ...jit import kernel
from .structure import Structure, infer, joint_features, most_violating

REGULARISATIONS = (10, 1, 1e-1, 1e-2, 1e-3, 1e-4)
TOLERANCE = 0.02  # of the duality gap, as a share of the objective
MAX_PASSES = 300
PASSES_PER_CHECK = 10
WORKING_SET = 16
EXCHANGES = 4  # of dual weight within a working set, for each new plane


class Examples(NamedTuple):
    features: np.ndarray  # float32 images×nodes×labels×features
    shares: np.ndarray  # images×nodes, from `loss_shares`
    truth: np.ndarray  # images×nodes; it keeps to the hierarchy even where it has no share

    def take(self, chosen: np.ndarray) -> Examples:
        return Examples(*(part[chosen] for part in self))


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


@kernel()
def _plane(structure: Structure, examples: Examples, image: int, weights: np.ndarray) -> np.ndarray:
    """The plane that these weights violate most."""
    features, shares, truth = examples.features[image], examples.shares[image], examples.truth[image]
    labels = most_violating(structure, weights, features, shares, truth)
    difference = joint_features(structure, features, shares, truth) - joint_features(
        structure, features, shares, labels
    )
    return np.append(difference, (shares * (labels != truth)).sum())


@kernel(fastmath=True)
def _exchange(planes: np.ndarray, duals: np.ndarray, weights: np.ndarray, scale: float) -> None:
    """Move the best amount of dual weight from the least violated plane that has some to the most violated."""
    violations = planes[:, -1].copy()
    for plane in range(len(planes)):
        margin = 0.0
        for i in range(len(weights)):
            margin += planes[plane, i] * weights[i]
        violations[plane] -= margin
    to = source = violations.argmax()
    for plane in range(len(planes)):
        if duals[plane] > 0 and violations[plane] < violations[source]:
            source = plane
    curvature = 1e-30
    for i in range(len(weights)):
        curvature += scale * (planes[to, i] - planes[source, i]) ** 2
    step = min((violations[to] - violations[source]) / curvature, duals[source])
    duals[to] += step
    duals[source] -= step
    for i in range(len(weights)):
        weights[i] += step * scale * (planes[to, i] - planes[source, i])


@kernel()
def _free_slot(planes: np.ndarray, duals: np.ndarray) -> int:
    """A place for a new plane. In a full set the two lightest become their mean, which leaves the dual as it is."""
    lightest, second = np.argsort(duals)[:2]
    if duals[lightest] > 0:
        total = duals[lightest] + duals[second]
        planes[second] += (planes[lightest] - planes[second]) * (duals[lightest] / total)
        duals[lightest], duals[second] = 0, total
    return lightest


@kernel()
def _sweep(
    structure: Structure,
    examples: Examples,
    order: np.ndarray,
    planes: np.ndarray,
    duals: np.ndarray,
    weights: np.ndarray,
    scale: float,
) -> np.ndarray:
    """Add each image's most violated plane in turn, and raise the dual. Returns the mean of the weights on the way."""
    mean = np.zeros_like(weights)
    for image in order:
        planes[image, _free_slot(planes[image], duals[image])] = _plane(structure, examples, image, weights)
        for _ in range(EXCHANGES):
            _exchange(planes[image], duals[image], weights, scale)
        mean += weights
    return mean / len(order)


def _mean_hinge(structure: Structure, examples: Examples, weights: np.ndarray) -> float:
    mean = np.mean([_plane(structure, examples, image, weights) for image in range(len(examples.truth))], axis=0)
    return mean[-1] - mean[:-1] @ weights


def train(
    structure: Structure,
    examples: Examples,
    regularisation: float,
    prior: np.ndarray,
    *,
    tolerance: float = TOLERANCE,
    max_passes: int = MAX_PASSES,
    progress: Progress = no_progress,
) -> Solution:
    """Stops when the duality gap is within `tolerance` of the objective, or after `max_passes` over the images."""
    count = len(examples.truth)
    weights = prior.copy()
    planes = np.zeros((count, WORKING_SET, len(weights) + 1))  # the truth's own plane is 0
    duals = np.tile(np.eye(1, WORKING_SET), (count, 1))
    random = np.random.default_rng(0)
    passes = 0
    while True:
        progress("Learning the regions' weights", passes, max_passes)
        order = np.concatenate([random.permutation(count) for _ in range(PASSES_PER_CHECK)])
        mean = _sweep(structure, examples, order, planes, duals, weights, 1 / (regularisation * count))
        passes += PASSES_PER_CHECK
        primal = regularisation / 2 * np.square(mean - prior).sum() + _mean_hinge(structure, examples, mean)
        moved = weights - prior
        dual = (duals * planes[:, :, -1]).sum() / count - regularisation * moved @ (prior + moved / 2)
        solution = Solution(mean, regularisation, float(primal), float(dual), passes)
        if solution.gap <= tolerance * primal or passes >= max_passes:
            return solution


def mean_loss(structure: Structure, weights: np.ndarray, examples: Examples) -> float:
    labels = np.array([infer(structure, weights, features) for features in examples.features])
    return float((examples.shares * (labels != examples.truth)).sum(1).mean())
