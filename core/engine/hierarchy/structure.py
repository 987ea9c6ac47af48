"""The graphical model: a labelling's score is the weights' product with its joint feature vector.

The weights are one vector in three parts, each with a block for every level of the tree:

    node features   one set for each kind of label, so what is learnt of one class holds for all
    label biases    one for each label
    edges           one for each pair of a parent's kind of label and its child's

A region's terms are scaled by its share of the Hamming loss, in which every level counts alike. In training, a
region whose truth is unknown has no share: it and its edges score nothing, and only the hierarchy passes through it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...jit import kernel
from .labels import BACKGROUND, Kind, LabelHierarchy
from .maxsum import max_marginals, max_sum

KINDS = len(Kind)
DAMPING = 0.25  # of the biases and edges, which learn from fewer regions each and so need more regularisation


class Structure(NamedTuple):
    parents: np.ndarray  # of each node, -1 for the root
    levels: np.ndarray  # of each node
    shares: np.ndarray  # of each node, when all count
    kinds: np.ndarray  # of each label
    pairs: np.ndarray  # n×2: the parents' and children's labels that the hierarchy allows
    barred: np.ndarray  # for each label 0, or -inf if it never occurs
    depth: int
    features: int  # for each node and label


def loss_shares(levels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each node's share of the Hamming loss: equal for the levels that have `known` nodes, and for those in a level."""
    sizes = np.bincount(levels, known)
    return known / np.maximum(np.count_nonzero(sizes) * sizes[levels], 1)


def structure_of(
    parents: np.ndarray, levels: np.ndarray, hierarchy: LabelHierarchy, features: int, *, background: bool
) -> Structure:
    barred = np.zeros(len(hierarchy))
    barred[BACKGROUND] = 0 if background else -np.inf
    pairs = np.ascontiguousarray(np.argwhere(hierarchy.allowed))
    shares = loss_shares(levels, np.ones(len(levels), bool))
    return Structure(parents, levels, shares, hierarchy.kinds, pairs, barred, int(levels.max()) + 1, features)


@kernel()
def weight_count(structure: Structure) -> int:
    return structure.depth * (KINDS * structure.features + len(structure.kinds) + KINDS * KINDS)


@kernel()
def parts(structure: Structure, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Views of a weight or joint feature vector: levels×kinds×features, levels×labels and levels×kinds×kinds."""
    depth, labels = structure.depth, len(structure.kinds)
    first = depth * KINDS * structure.features
    second = first + depth * labels
    return (
        vector[:first].reshape(depth, KINDS, structure.features),
        vector[first:second].reshape(depth, labels),
        vector[second:].reshape(depth, KINDS, KINDS),
    )


def equal_weights(structure: Structure, features: slice = slice(None)) -> np.ndarray:
    """The same weight on each of these node features, and none on anything else."""
    weights = np.zeros(weight_count(structure))
    parts(structure, weights)[0][:, :, features] = 1
    return weights


@kernel()
def potentials(
    structure: Structure, weights: np.ndarray, features: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """nodes×labels and nodes×pairs scores, from float32 nodes×labels×features."""
    on_features, on_labels, on_edges = parts(structure, weights)
    kinds, pairs = structure.kinds, structure.pairs
    nodes, edges = np.empty(features.shape[:2]), np.zeros((len(features), len(pairs)))
    for node in range(len(nodes)):
        level = structure.levels[node]
        for label in range(len(kinds)):
            score = DAMPING * on_labels[level, label]
            for feature in range(structure.features):
                score += on_features[level, kinds[label], feature] * features[node, label, feature]
            nodes[node, label] = shares[node] * score + structure.barred[label]
        if node and shares[structure.parents[node]]:
            for pair in range(len(pairs)):
                above, below = kinds[pairs[pair, 0]], kinds[pairs[pair, 1]]
                edges[node, pair] = DAMPING * shares[node] * on_edges[level, above, below]
    return nodes, edges


@kernel()
def joint_features(structure: Structure, features: np.ndarray, shares: np.ndarray, labels: np.ndarray) -> np.ndarray:
    vector = np.zeros(weight_count(structure))
    of_features, of_labels, of_edges = parts(structure, vector)
    for node in range(len(labels)):
        level, label, parent = structure.levels[node], labels[node], structure.parents[node]
        kind = structure.kinds[label]
        for feature in range(structure.features):
            of_features[level, kind, feature] += shares[node] * features[node, label, feature]
        of_labels[level, label] += DAMPING * shares[node]
        if node and shares[parent]:
            of_edges[level, structure.kinds[labels[parent]], kind] += DAMPING * shares[node]
    return vector


@kernel()
def most_violating(
    structure: Structure, weights: np.ndarray, features: np.ndarray, shares: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """Loss-augmented inference: the labelling with the highest score plus Hamming loss."""
    nodes, edges = potentials(structure, weights, features, shares)
    for node in range(len(nodes)):
        nodes[node, truth[node]] -= shares[node]
    return max_sum(structure.parents, structure.pairs, nodes, edges)


def infer(
    structure: Structure, weights: np.ndarray, features: np.ndarray, admissible: np.ndarray | None = None
) -> np.ndarray:
    """The best labelling, among those that the nodes×labels `admissible` allows if it is given."""
    nodes, edges = potentials(structure, weights, features, structure.shares)
    if admissible is not None:
        nodes[~admissible] = -np.inf
    return max_sum(structure.parents, structure.pairs, nodes, edges)


def beliefs(structure: Structure, weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    """nodes×labels: what giving a node that label costs the best labelling, in that node's shares of the loss."""
    best = max_marginals(
        structure.parents, structure.pairs, *potentials(structure, weights, features, structure.shares)
    )
    return (best - best.max(1, keepdims=True)) / structure.shares[:, None]
