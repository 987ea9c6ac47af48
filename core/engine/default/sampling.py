"""Drawing a bounded, balanced share of many examples, so that cost stays flat as they grow."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ...jit import kernel
from ..base import EncodedExample


@lru_cache(4)
def _permutation(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(np.arange(count, dtype=np.int32))


def shuffled(count: int, view: str) -> np.ndarray:
    """A view's own fixed order: one more stroke leaves its other samples alone, and views sample different places."""
    return np.roll(_permutation(count), zlib.crc32(view.encode()))


def fair_shares(available: np.ndarray, budget: int) -> np.ndarray:
    """As equal as can be: those with little give all of it, and the others share the rest of the budget."""
    ordered = np.sort(available)
    levels = (budget - (np.cumsum(ordered) - ordered)) / np.arange(len(ordered), 0, -1)
    return np.minimum(available, np.ceil(levels.max(initial=0))).astype(np.int64)


@kernel()
def first_of_each(classes: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """The indices of each class's first `quotas[class]` entries."""
    left, chosen, count = quotas.copy(), np.empty(quotas.sum(), np.int64), 0
    for index in range(len(classes)):
        if count == len(chosen):
            break
        if classes[index] >= 0 and left[classes[index]] > 0:
            left[classes[index]] -= 1
            chosen[count] = index
            count += 1
    return chosen[:count]


@kernel()
def class_totals(classes: np.ndarray, weights: np.ndarray | None, count: int) -> np.ndarray:
    """Each class's number of entries, or the sum of their weights."""
    totals = np.zeros(count)
    for index in range(len(classes)):
        if classes[index] >= 0:
            totals[classes[index]] += 1 if weights is None else weights[index]
    return totals


def draw(
    examples: Sequence[EncodedExample], name: str, classes: int, budget: int, among: np.ndarray | None = None
) -> list[np.ndarray]:
    """Indices into each example's array `name`: the budget shared fairly among classes, then among examples."""
    available = np.array([class_totals(example[name], None, classes) for example in examples])
    available = available if among is None else available * among[:, None]
    of_classes = fair_shares(available.sum(0), budget)
    quotas = np.stack([fair_shares(column, share) for column, share in zip(available.T, of_classes, strict=True)], 1)
    return [first_of_each(example[name], quota) for example, quota in zip(examples, quotas, strict=True)]
