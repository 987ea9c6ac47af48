"""The graphical model: a labelling's score is the weights' product with its joint feature vector.

The weights are one vector in three parts, each with a block for every level of the tree:

    node features   one set for each kind of label, so what is learnt of one class holds for all
    label biases    one for each label
    edges           one for each pair of a parent's kind of label and its child's

A region's terms are scaled by its share of the Hamming loss, in which every level counts alike.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import njit

from .labels import BACKGROUND, Kind, LabelHierarchy
from .maxsum import max_marginals, max_sum

KINDS = len(Kind)


class Structure(NamedTuple):
    parents: np.ndarray  # of each node, -1 for the root
    levels: np.ndarray  # of each node
    shares: np.ndarray  # for each level, one node's share of the loss
    kinds: np.ndarray  # of each label
    pairs: np.ndarray  # n×2: the parents' and children's labels that the hierarchy allows
    barred: np.ndarray  # for each label 0, or -inf if it never occurs
    features: int  # for each node and label


def structure_of(
    parents: np.ndarray, levels: np.ndarray, hierarchy: LabelHierarchy, features: int, *, background: bool
) -> Structure:
    sizes = np.bincount(levels)
    barred = np.zeros(len(hierarchy))
    barred[BACKGROUND] = 0 if background else -np.inf
    pairs = np.ascontiguousarray(np.argwhere(hierarchy.allowed))
    return Structure(parents, levels, 1 / (len(sizes) * sizes), hierarchy.kinds, pairs, barred, features)


@njit(nogil=True, cache=True)
def weight_count(structure: Structure) -> int:
    return len(structure.shares) * (KINDS * structure.features + len(structure.kinds) + KINDS * KINDS)


@njit(nogil=True, cache=True)
def parts(structure: Structure, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Views of a weight or joint feature vector: levels×kinds×features, levels×labels and levels×kinds×kinds."""
    depth, labels = len(structure.shares), len(structure.kinds)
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


@njit(nogil=True, cache=True)
def potentials(structure: Structure, weights: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """nodes×labels and levels×pairs scores, from float32 nodes×labels×features."""
    on_features, on_labels, on_edges = parts(structure, weights)
    kinds, pairs = structure.kinds, structure.pairs
    nodes = np.empty(features.shape[:2])
    for node in range(len(nodes)):
        level = structure.levels[node]
        for label in range(len(kinds)):
            score = on_labels[level, label] + structure.barred[label]
            for feature in range(structure.features):
                score += on_features[level, kinds[label], feature] * features[node, label, feature]
            nodes[node, label] = structure.shares[level] * score
    edges = np.empty((len(structure.shares), len(pairs)))
    for level in range(len(edges)):
        for pair in range(len(pairs)):
            edges[level, pair] = structure.shares[level] * on_edges[level, kinds[pairs[pair, 0]], kinds[pairs[pair, 1]]]
    return nodes, edges


@njit(nogil=True, cache=True)
def joint_features(structure: Structure, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    vector = np.zeros(weight_count(structure))
    of_features, of_labels, of_edges = parts(structure, vector)
    for node in range(len(labels)):
        level, label = structure.levels[node], labels[node]
        share, kind = structure.shares[level], structure.kinds[label]
        for feature in range(structure.features):
            of_features[level, kind, feature] += share * features[node, label, feature]
        of_labels[level, label] += share
        if node:
            of_edges[level, structure.kinds[labels[structure.parents[node]]], kind] += share
    return vector


@njit(nogil=True, cache=True)
def hamming_loss(structure: Structure, admissible: np.ndarray, labels: np.ndarray) -> float:
    """The share of nodes with a label that `admissible`, nodes×labels, rules out, averaged over the levels."""
    loss = 0.0
    for node in range(len(labels)):
        if not admissible[node, labels[node]]:
            loss += structure.shares[structure.levels[node]]
    return loss


@njit(nogil=True, cache=True)
def most_violating(
    structure: Structure, weights: np.ndarray, features: np.ndarray, admissible: np.ndarray
) -> np.ndarray:
    """Loss-augmented inference: the labelling with the highest score plus Hamming loss."""
    nodes, edges = potentials(structure, weights, features)
    for node in range(len(nodes)):
        for label in range(nodes.shape[1]):
            if not admissible[node, label]:
                nodes[node, label] += structure.shares[structure.levels[node]]
    return max_sum(structure.parents, structure.levels, structure.pairs, nodes, edges)


def infer(
    structure: Structure, weights: np.ndarray, features: np.ndarray, admissible: np.ndarray | None = None
) -> np.ndarray:
    """The best labelling, among those that `admissible` allows if it is given."""
    nodes, edges = potentials(structure, weights, features)
    if admissible is not None:
        nodes[~admissible] = -np.inf
    return max_sum(structure.parents, structure.levels, structure.pairs, nodes, edges)


def beliefs(structure: Structure, weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    """nodes×labels: what giving a node that label costs the best labelling, in that node's shares of the loss."""
    best = max_marginals(
        structure.parents, structure.levels, structure.pairs, *potentials(structure, weights, features)
    )
    return (best - best.max(1, keepdims=True)) / structure.shares[structure.levels, None]
