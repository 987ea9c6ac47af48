"""The node features: how well each label fits each region, by each first-order classifier."""

from __future__ import annotations

import numpy as np

from .classifiers import Outputs
from .labels import BACKGROUND, LabelHierarchy

FEATURES = 15  # seven probabilities, each as it is and as a logarithm, and a constant
PATCH_FEATURES = slice(0, 4)  # those of the patch classifier in the region itself that are enough to label it
FLOOR = 1e-3


def _support(hierarchy: LabelHierarchy, amounts: np.ndarray) -> np.ndarray:
    """n×labels from n×classes: a class's amount, and for background what they all lack of 1.

    A label above the classes needs two of them, so it gets the sum of all its classes but the largest.
    """
    support = np.zeros((len(amounts), len(hierarchy)), np.float32)
    support[:, 1 : hierarchy.classes + 1] = amounts
    support[:, BACKGROUND] = np.maximum(1 - amounts.sum(1), 0)
    for label in hierarchy.composites:
        inside = amounts[:, hierarchy.members[label]]
        support[:, label] = np.minimum(inside.sum(1) - inside.max(1), 1)
    return support


def label_probabilities(hierarchy: LabelHierarchy, presence: np.ndarray, *, background: bool) -> np.ndarray:
    """regions×labels from regions×classes. Without `background`, every region is known to hold some class."""
    probabilities = hierarchy.exactly(presence)
    probabilities[:, BACKGROUND] *= background
    return probabilities / np.maximum(probabilities.sum(1, keepdims=True), 1e-30)


def node_features(hierarchy: LabelHierarchy, outputs: Outputs, *, background: bool) -> np.ndarray:
    """float32 regions×labels×FEATURES, all from 0 to 1."""
    features = np.ones((FEATURES, len(outputs.share), len(hierarchy)), np.float32)
    probabilities = features[:-1:2]
    share, presence = _support(hierarchy, outputs.share), _support(hierarchy, outputs.presence)
    probabilities[0], probabilities[1] = label_probabilities(hierarchy, outputs.peak, background=background), share
    probabilities[2], probabilities[3] = _support(hierarchy, outputs.peak), share[0]
    probabilities[4], probabilities[5] = (
        label_probabilities(hierarchy, outputs.presence, background=background),
        presence,
    )
    probabilities[6] = presence[0]
    features[1::2] = 1 - np.log(np.maximum(probabilities, FLOOR)) / np.float32(np.log(FLOOR))
    return np.ascontiguousarray(features.transpose(1, 2, 0))
