"""The regions' true labels, from a label map that may be only partly labelled."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .labels import LabelHierarchy
from .quadtree import QuadTree

STRAY_SHARE = 0.02  # a class with less of a leaf's labelled pixels is a stray along an outline
KNOWN_SHARE = 0.5  # a region labelled this far is taken to hold no further class


def count_labels(cells: np.ndarray, count: int, labels: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The count×classes pixels of each class in each cell, and each cell's area. `cells` and `labels` are H×W."""
    bins = cells * (classes + 1) + labels + 1
    counts = np.bincount(bins.ravel(), minlength=count * (classes + 1)).reshape(count, classes + 1)
    return counts[:, 1:], counts.sum(1)


def leaf_counts(tree: QuadTree, labels: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    return count_labels(tree.leaf_map(labels.shape), tree.side**2, labels, classes)


@dataclass(frozen=True)
class RegionTruth:
    present: np.ndarray  # regions×classes: seen there
    coverage: np.ndarray  # the share of each region whose content is known
    labels: np.ndarray  # the lowest labels that fit what was seen; they keep to the hierarchy
    certain: np.ndarray  # where the unlabelled rest could not, or is not expected to, raise the label


def region_truth(
    tree: QuadTree, hierarchy: LabelHierarchy, counts: np.ndarray, areas: np.ndarray, *, background: bool = False
) -> RegionTruth:
    """`counts` and `areas` are from `leaf_counts`. With `background`, unlabelled pixels are known to hold no class."""
    labelled = counts.sum(1)
    in_leaf = counts > STRAY_SHARE * labelled[:, None]
    known, area = tree.summed(np.column_stack([areas if background else labelled, areas])).T
    coverage = known / np.maximum(area, 1)

    # A parent is placed above its children's labels, not merely above their classes: groups may overlap.
    levels = [hierarchy.covering(in_leaf).argmax(1)]
    while len(levels[0]) > 1:
        levels.insert(0, tree.children(hierarchy.allowed.T[levels[0]]).all(1).argmax(1))
    labels = np.concatenate(levels)

    certain = (coverage >= KNOWN_SHARE) | (labels == hierarchy.multiple)
    return RegionTruth(tree.summed(in_leaf) > 0, coverage, labels, certain)


def level_scores(tree: QuadTree, truth: RegionTruth, labels: np.ndarray) -> np.ndarray:
    """1 − Hamming loss at each level, over the regions whose truth is certain; NaN for a level that has none."""
    right = np.bincount(tree.levels, truth.certain & (labels == truth.labels))
    scored = np.bincount(tree.levels, truth.certain)
    return np.divide(right, scored, out=np.full(tree.depth, np.nan), where=scored > 0)
