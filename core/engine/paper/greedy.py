"""The discrete greedy search of §5, which also refines the continuous solution (§6)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...jit import kernel
from ..objective import Point
from .quadratic import Quadratic


def vote_shares(quadratic: Quadratic, coefficients: np.ndarray) -> np.ndarray:
    """S×K: how the candidates that cover each segment vote, weighted by their coefficients."""
    votes = (quadratic.votes.T @ coefficients.ravel()).reshape(quadratic.linear.z.shape)
    return votes / np.einsum("sk->s", votes)[:, None]


def simple_fusion(quadratic: Quadratic) -> np.ndarray:
    """The label of each segment when every candidate of every patch has one vote."""
    return vote_shares(quadratic, np.ones_like(quadratic.linear.a)).argmax(1)


def greedy_descent(quadratic: Quadratic, labels: np.ndarray) -> Iterator[tuple[Point, float]]:
    """From these labels of the segments, alternate two exact steps until no label changes. Φ never rises.

    Each patch takes its best candidate. Then each segment in turn takes its best label, which with raw label
    patches and λ = 0 is the one with most votes.
    """
    overlap, votes, linear = quadratic.overlap, quadratic.votes, quadratic.linear
    alone = quadratic.diagonal().a / 2 + linear.a
    labels = labels.copy()
    z = _one_hot(labels, linear.z)
    field, agreement = overlap @ z, (votes @ z.ravel()).reshape(alone.shape)
    changed = True
    while changed:
        chosen = (alone - 2 * agreement).argmin(1)
        a = _one_hot(chosen, linear.a)
        drawn = (votes[np.flatnonzero(a)].T @ np.ones(len(a), a.dtype)).reshape(z.shape) - linear.z / 2
        changed = _relabel(overlap.indptr, overlap.indices, overlap.data, drawn, field, labels)
        z = _one_hot(labels, linear.z)
        agreement = (votes @ z.ravel()).reshape(alone.shape)
        of_z, of_a = (field + linear.z)[np.arange(len(z)), labels], (alone - 2 * agreement)[np.arange(len(a)), chosen]
        yield Point(z, a), float(of_z.sum(dtype=np.float64) + of_a.sum(dtype=np.float64))


def _one_hot(choices: np.ndarray, like: np.ndarray) -> np.ndarray:
    rows = np.zeros_like(like)
    rows[np.arange(len(rows)), choices] = 1
    return rows


@kernel()
def _relabel(
    starts: np.ndarray,
    others: np.ndarray,
    overlaps: np.ndarray,
    drawn: np.ndarray,
    field: np.ndarray,
    labels: np.ndarray,
) -> bool:
    """One sweep over the segments. `field` is overlap·z, and is kept so. Returns whether any label changed."""
    changed = False
    for segment in range(len(labels)):
        old = best = labels[segment]
        held, gain = field[segment, old] - drawn[segment, old], 0.0
        for label in range(field.shape[1]):
            if held - (field[segment, label] - drawn[segment, label]) > gain:
                best, gain = label, held - (field[segment, label] - drawn[segment, label])
        if best == old:
            continue
        own = 0.0  # the segment's overlap with itself moves with it, so it is no reason to leave
        for entry in range(starts[segment], starts[segment + 1]):
            if others[entry] == segment:
                own += overlaps[entry]
        if gain > own * (1 + 1e-4):
            for entry in range(starts[segment], starts[segment + 1]):
                field[others[entry], old] -= overlaps[entry]
                field[others[entry], best] += overlaps[entry]
            labels[segment], changed = best, True
    return changed
