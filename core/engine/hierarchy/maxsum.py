"""Exact max-sum belief propagation on a tree.

Nodes are numbered so that a parent comes before its children, and node 0 is the root. Only the listed `pairs` of
(parent's label, child's label) may occur, so the time is nodes × pairs: a hierarchy has about three pairs a label.
Scores are float64, and -inf bars a label. `edges[node]` scores the pairs on the edge from its parent.
"""

from __future__ import annotations

import numpy as np

from ...jit import kernel


@kernel()
def _upward(
    parents: np.ndarray, pairs: np.ndarray, nodes: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each subtree's best score by its own label, then that score and the label giving it by the parent's label."""
    subtree = nodes.copy()
    messages = np.full(nodes.shape, -np.inf)
    choices = np.zeros(nodes.shape, np.int64)
    for node in range(len(parents) - 1, 0, -1):
        for pair in range(len(pairs)):
            above, below = pairs[pair, 0], pairs[pair, 1]
            score = subtree[node, below] + edges[node, pair]
            if score > messages[node, above]:
                messages[node, above] = score
                choices[node, above] = below
        for label in range(nodes.shape[1]):
            subtree[parents[node], label] += messages[node, label]
    return subtree, messages, choices


@kernel()
def max_sum(parents: np.ndarray, pairs: np.ndarray, nodes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The labelling with the highest score, given nodes×labels and nodes×pairs scores."""
    subtree, _, choices = _upward(parents, pairs, nodes, edges)
    labels = np.empty(len(parents), np.int64)
    labels[0] = subtree[0].argmax()
    for node in range(1, len(parents)):
        labels[node] = choices[node, labels[parents[node]]]
    return labels


@kernel()
def max_marginals(parents: np.ndarray, pairs: np.ndarray, nodes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """nodes×labels beliefs: the highest score of any labelling that gives the node that label."""
    subtree, messages, _ = _upward(parents, pairs, nodes, edges)
    beliefs = np.full(nodes.shape, -np.inf)
    beliefs[0] = subtree[0]
    for node in range(1, len(parents)):
        for pair in range(len(pairs)):
            above, below = pairs[pair, 0], pairs[pair, 1]
            if beliefs[parents[node], above] > -np.inf:
                rest = beliefs[parents[node], above] - messages[node, above]
                beliefs[node, below] = max(beliefs[node, below], rest + edges[node, pair] + subtree[node, below])
    return beliefs
