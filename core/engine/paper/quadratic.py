"""Eq. 4 multiplied out into the H and b of Eq. 6, which is the form that §4.1 and the greedy search need.

It is the same function as `objective.Objective`. That one keeps every candidate's descriptor, which at 13×13
cells a patch is several times the size of the products kept here, and as much slower to evaluate.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from ...jit import kernel
from ..objective import Point
from .descriptors import Windows, box_sums, classes_in, read_window, response_map


@dataclass(frozen=True)
class Quadratic:
    """Φ = zᵀ·overlap·z − 2·aᵀ·votes·z + aᵀ·gram·a + linear·(z, a), where (z, a) is the paper's x."""

    overlap: Any  # sparse S×S: Σ (A_m·S)ᵀ(A_m·S), plus λ times the Laplacian of u
    votes: Any  # sparse (M·J)×(S·K): row m·J + j is q_jᵀ·A_m·S
    gram: np.ndarray  # M×J×J: q_i·q_j within each candidate set
    linear: Point  # b: for a it is η·w, and for z it is 0 unless the user has fixed some pixels

    def times(self, point: Point) -> Point:
        """H·x."""
        z, a = point
        of_z = self.overlap @ z - (self.votes.T @ a.ravel()).reshape(z.shape)
        of_a = np.einsum("mij,mj->mi", self.gram, a) - (self.votes @ z.ravel()).reshape(a.shape)
        return Point(2 * of_z, 2 * of_a)

    def evaluate(self, point: Point) -> tuple[float, Point]:
        """The value and the gradient."""
        slope = Point(*(product + b for product, b in zip(self.times(point), self.linear, strict=True)))
        parts = zip(point, slope, self.linear, strict=True)
        return sum(float(np.sum(x * (g + b), dtype=np.float64)) for x, g, b in parts) / 2, slope

    def diagonal(self) -> Point:
        """Of H: S×1, since it is the same for every class, and M×J."""
        return Point(2 * self.overlap.diagonal()[:, None], 2 * np.einsum("mjj->mj", self.gram))

    def bends(self, a: np.ndarray) -> np.ndarray:
        """M×J: the second derivative of Φ as a patch's coefficients move from `a` towards each candidate."""
        mixed = np.einsum("mij,mj->mi", self.gram, a)
        return 2 * np.maximum(np.einsum("mjj->mj", self.gram) - 2 * mixed + (mixed * a).sum(1, keepdims=True), 0)


def segment_overlap(segments: np.ndarray, stride: int, cells: int, cell: int) -> Any:
    """Σ (A_m·S)ᵀ(A_m·S) for the h×w `segments`, which windows `stride` apart cover exactly."""
    height, width = segments.shape
    membership = sparse.csr_array((np.ones(segments.size, np.float32), segments.ravel(), np.arange(segments.size + 1)))
    down, across = _cell_means(height, stride, cells, cell), _cell_means(width, stride, cells, cell)
    means = sparse.kron(np.eye(height, dtype=np.float32), across, "csr") @ membership
    means = sparse.kron(down, np.eye(across.shape[0], dtype=np.float32), "csr") @ means
    return sparse.csr_array(means.T @ means)


@lru_cache(maxsize=2)
def pixel_overlap(shape: tuple[int, int], stride: int, cells: int, cell: int) -> Any:
    """Σ A_mᵀ·A_m. A cell is a box filter, so this is a product of one factor for each axis."""
    down, across = (_cell_means(length, stride, cells, cell) for length in shape)
    return sparse.kron(down.T @ down, across.T @ across, "csr")


def _cell_means(length: int, stride: int, cells: int, cell: int) -> Any:
    """Along one axis, a row for each cell that averages its pixels, scaled by the root of how many patches use it."""
    count = length - cell + 1
    uses = np.bincount((np.arange(0, count - cells + 1, stride)[:, None] + np.arange(cells)).ravel())
    boxes = sum(np.eye(count, length, offset) for offset in range(cell)) / cell
    return sparse.csr_array((np.sqrt(uses)[:, None] * boxes).astype(np.float32))


def candidate_products(
    segments: np.ndarray, stride: int, candidates: np.ndarray, windows: Windows, classes: int
) -> tuple[Any, np.ndarray]:
    """The `votes` and `gram` of a `Quadratic`, for the M×J exemplars `candidates`."""
    count = int(segments.max()) + 1
    values, columns, starts, gram = _products(segments, count, stride, candidates, windows, classes)
    return sparse.csr_array((values, columns, starts), (candidates.size, count * classes)), gram


@kernel(fastmath=True)
def _products(
    segments: np.ndarray, count: int, stride: int, candidates: np.ndarray, windows: Windows, classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    (patches, size), cells = candidates.shape, windows.cells
    side = cells + windows.cell - 1
    across = (segments.shape[1] - side) // stride + 1
    window, found = np.empty((side, side), np.int16), np.empty(side * side, np.int16)
    work, padded = np.empty(side * side, np.float32), np.empty((2 * side - cells, 2 * side - cells), np.float32)
    most = size * min(classes, side * side)
    responses, owners, labels = np.empty((most, cells, cells), np.float32), np.empty(most, np.int64), np.empty(most)
    flat = responses.reshape(most, -1)
    slots, members, local = np.full(count, -1), np.empty(side * side, np.int64), np.empty((side, side), np.uint32)
    sums, whole = np.empty(side * side, np.float32), np.empty(side * side, np.float32)
    full = np.ones((cells, cells), np.float32)

    gram, starts = np.zeros((patches, size, size), np.float32), np.zeros(patches * size + 1, np.int32)
    capacity = patches * size * min(count * side * side // segments.size + 32, side * side)
    values, columns, used = np.empty(capacity, np.float32), np.empty(capacity, np.int32), 0
    for patch in range(patches):
        top, left = patch // across * stride, patch % across * stride
        present = _number_locally(segments[top : top + side, left : left + side], slots, members, local)
        _spread(full, local, padded, whole[:present])
        maps = 0
        for candidate in range(size):
            read_window(windows, candidates[patch, candidate], window)
            own = classes_in(window, found, 0)
            if used + own * present > len(values):
                values = np.concatenate((values, np.empty(len(values) + own * present, np.float32)))
                columns = np.concatenate((columns, np.empty(len(columns) + own * present, np.int32)))
            for label in found[:own]:
                if own == 1:
                    flat[maps] = 1
                else:
                    response_map(window, label, work, responses[maps])
                    _spread(responses[maps], local, padded, sums[:present])
                shares = whole if own == 1 else sums
                for slot in range(present):
                    values[used], columns[used] = shares[slot], members[slot] * classes + label
                    used += shares[slot] > 0
                owners[maps], labels[maps] = candidate, label
                maps += 1
            starts[patch * size + candidate + 1] = used
        _gram(flat[:maps], owners, labels, gram[patch])
    return values[:used], columns[:used], starts, gram


@kernel()
def _number_locally(segments: np.ndarray, slots: np.ndarray, members: np.ndarray, local: np.ndarray) -> int:
    """Number a window's segments from 0 in `local`, and list them in `members`. `slots` is -1 before and after."""
    present = 0
    for row in range(len(segments)):
        for column in range(len(segments)):
            segment = segments[row, column]
            if slots[segment] < 0:
                slots[segment], members[present] = present, segment
                present += 1
            local[row, column] = slots[segment]
    for segment in members[:present]:
        slots[segment] = -1
    return present


@kernel(fastmath=True)
def _spread(response: np.ndarray, local: np.ndarray, padded: np.ndarray, out: np.ndarray) -> None:
    """(A_m·S)ᵀ times a response map: share each cell's value among its pixels, and add those up by segment."""
    cells, side = len(response), len(local)
    reach = side - cells
    share = np.float32(1 / (reach + 1) ** 2)
    padded[:] = 0
    for row in range(cells):
        source, target = response[row], padded[reach + row, reach:]
        for column in range(cells):
            target[column] = source[column] * share
    box_sums(padded.ravel(), len(padded), reach + 1)
    out[:] = 0
    for row in range(side):
        for column in range(side):
            out[local[row, column]] += padded[row, column]


@kernel(fastmath=True)
def _gram(responses: np.ndarray, owners: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    for first in range(len(responses)):
        for second in range(first + 1):
            if labels[first] == labels[second]:
                total = np.float32(0)
                for place in range(responses.shape[1]):
                    total += responses[first, place] * responses[second, place]
                out[owners[first], owners[second]] += total
                out[owners[second], owners[first]] = out[owners[first], owners[second]]
