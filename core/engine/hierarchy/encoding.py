"""What the hierarchy keeps of a labelled image.

tokens          float16 rows×columns×D
descriptors     float16 regions×2D
counts_patches  float16 rows×columns×classes: each class's share of each patch
counts_leaves   leaves×classes: each class's area in each leaf
areas           of each leaf
"""

from __future__ import annotations

import numpy as np

from ..base import EncodedExample
from .pooling import describe
from .quadtree import QuadTree, span_of
from .truth import count_labels, leaf_counts


def encode_labels(tree: QuadTree, tokens: np.ndarray, labels: np.ndarray, classes: int) -> EncodedExample:
    """`tokens` evenly cover the H×W `labels`."""
    rows, columns = tokens.shape[:2]
    patches = span_of(labels.shape[0], rows)[:, None] * columns + span_of(labels.shape[1], columns)
    counts, areas = count_labels(patches, rows * columns, labels, classes)
    shares = (counts / np.maximum(areas, 1)[:, None]).reshape(rows, columns, classes)
    return _encoded(tree, tokens, shares, *leaf_counts(tree, labels, classes))


def encode_shares(tree: QuadTree, tokens: np.ndarray, shares: np.ndarray) -> EncodedExample:
    """For labels that are known only as each class's share of each patch, rows×columns×classes."""
    leaves = tree.leaf_map(shares.shape).ravel()
    inside = (np.arange(tree.side**2)[:, None] == leaves).astype(np.float32)
    return _encoded(tree, tokens, shares, inside @ shares.reshape(len(leaves), -1).astype(np.float32), inside.sum(1))


def _encoded(
    tree: QuadTree, tokens: np.ndarray, shares: np.ndarray, counts: np.ndarray, areas: np.ndarray
) -> EncodedExample:
    return {
        "tokens": tokens.astype(np.float16, copy=False),
        "descriptors": describe(tree, tokens).astype(np.float16),
        "counts_patches": shares.astype(np.float16, copy=False),
        "counts_leaves": counts,
        "areas": areas,
    }
