"""The node features: how well each label fits each region, by each first-order classifier."""

from __future__ import annotations

import numpy as np

from .classifiers import Outputs
from .labels import BACKGROUND, LabelHierarchy

FEATURES = 8  # four chances, each as it is and as a logarithm
PATCH_FEATURES = slice(4, 8)
FLOOR = 1e-3


def _support(hierarchy: LabelHierarchy, amounts: np.ndarray) -> np.ndarray:
    """n×labels from n×classes: a class's amount, and for a label above them that of all its classes but the largest."""
    support = np.zeros((len(amounts), len(hierarchy)), np.float32)
    support[:, 1 : hierarchy.classes + 1] = amounts
    for label in hierarchy.composites:
        inside = amounts[:, hierarchy.members[label]]
        support[:, label] = np.minimum(inside.sum(1) - inside.max(1), 1)
    return support


def label_chances(hierarchy: LabelHierarchy, presence: np.ndarray, *, background: bool) -> np.ndarray:
    """regions×labels from regions×classes. Without `background`, every region is known to hold some class."""
    chances = hierarchy.exactly(presence)
    chances[:, BACKGROUND] *= background
    return chances / np.maximum(chances.sum(1, keepdims=True), 1e-30)


def node_features(hierarchy: LabelHierarchy, outputs: Outputs, *, background: bool) -> np.ndarray:
    """float32 regions×labels×FEATURES, all from 0 to 1."""
    features = np.empty((FEATURES, len(outputs.share), len(hierarchy)), np.float32)
    image, region, peak, share = chances = features[::2]
    image[:] = _support(hierarchy, outputs.presence[:1])
    image[:, BACKGROUND] = 1 - outputs.presence[0].max()
    region[:] = label_chances(hierarchy, outputs.presence, background=background)
    peak[:] = label_chances(hierarchy, outputs.peak, background=background)
    share[:] = _support(hierarchy, outputs.share)
    share[:, BACKGROUND] = 1 - outputs.share.sum(1)
    features[1::2] = 1 - np.log(np.maximum(chances, FLOOR)) / np.float32(np.log(FLOOR))
    return np.ascontiguousarray(features.transpose(1, 2, 0))
