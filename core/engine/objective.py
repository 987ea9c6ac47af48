"""The convex objective of Yang et al. (Eq. 4), which every exemplar preset minimises, and the default's solver.

The unknowns are `z` (S×K, each segment's class probabilities) and `a` (M×J, each patch's coefficients for its J
candidates). Every row of both lies on the simplex (Eq. 5). Over pixels (Eq. 2), each pixel is a segment.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..jit import kernel


class Point(NamedTuple):
    z: np.ndarray
    a: np.ndarray


@dataclass(frozen=True)
class Objective:
    """‖cells·z − descriptors·a‖² + costs·a + zᵀ·smoothness·z + Σ pull·‖z − anchor‖², in the arrays' own dtype."""

    cells: Any  # sparse C×S, the A·S of the paper: a row for each cell of each patch, averaging its segments
    descriptors: Any  # sparse (C·K)×(M·J): column m·J + j is the label descriptor of candidate j of patch m
    costs: np.ndarray  # M×J, η·w
    smoothness: Any  # sparse S×S, λ times the `laplacian` of the weights u
    pull: np.ndarray | None = None  # S×1: how hard each segment is drawn to the anchor; not in the paper
    anchor: np.ndarray | None = None  # S×K
    spread: float = 0.0  # times ‖a‖², so that equally good candidates share a patch; not in the paper

    def evaluate(self, point: Point) -> tuple[float, Point]:
        """The value and the gradient."""
        z, a = point
        residual = self.cells @ z
        residual -= (self.descriptors @ a.ravel()).reshape(residual.shape)
        rough = self.smoothness @ z
        value = _dot(residual, residual) + _dot(self.costs, a) + _dot(z, rough)
        half = self.cells.T @ residual + rough
        if self.pull is not None and self.anchor is not None:
            drawn = self.pull * (z - self.anchor)
            value += _dot(drawn, z - self.anchor)
            half += drawn
        of_a = self.costs - 2 * (self.descriptors.T @ residual.ravel()).reshape(a.shape)
        if self.spread:
            value += self.spread * _dot(a, a)
            of_a += 2 * self.spread * a
        return value, Point(2 * half, of_a)

    def curvature(self) -> Point:
        """For each row of z and of a, a bound on the second derivative along the simplex, all moving at once."""
        patches, count = self.costs.shape
        of_z = 4 * (np.asarray(self.cells.sum(0)).ravel() + self.smoothness.diagonal())[:, None]
        of_z = of_z if self.pull is None else of_z + 2 * self.pull
        # The scatter of a patch's candidates about their mean bounds the largest eigenvalue of their Gram matrix.
        columns = self.descriptors.tocsc()
        mean = columns @ np.full(patches * count, 1 / count, self.costs.dtype)
        squares = sparse.csc_array((columns.data**2, columns.indices, columns.indptr), columns.shape)
        scatter = (squares.T @ np.ones_like(mean) - columns.T @ mean).reshape(patches, count).sum(1, keepdims=True)
        return Point(
            *(np.maximum(bound, 1e-2).astype(self.costs.dtype) for bound in (of_z, 4 * scatter + 2 * self.spread))
        )


def laplacian(pairs: np.ndarray, weights: np.ndarray, count: int) -> Any:
    """The matrix L with zᵀ·L·z = Σ weight·‖z[s] − z[t]‖² over the E×2 `pairs` (s, t)."""
    first, second = pairs.T
    rows, columns = np.concatenate([first, second] * 2), np.concatenate([first, second, second, first])
    return sparse.csr_array((np.concatenate([weights, weights, -weights, -weights]), (rows, columns)), (count, count))


def accelerated_descent(objective: Objective, start: Point) -> Iterator[tuple[Point, float]]:
    """Projected accelerated gradient, without end. A step that would raise the value restarts the momentum."""
    bounds = objective.curvature()
    point = start
    value, gradient = objective.evaluate(point)
    ahead, gradient_ahead, run = point, gradient, 0
    while True:
        trial = Point(*(onto_simplex(x - g / b) for x, g, b in zip(ahead, gradient_ahead, bounds, strict=True)))
        trial_value, trial_gradient = objective.evaluate(trial)
        if trial_value <= value:
            run += 1
            # The gradient of a quadratic is affine, so it extrapolates just as the point does.
            ahead, gradient_ahead = _beyond(point, trial, run), _beyond(gradient, trial_gradient, run)
            point, value, gradient = trial, trial_value, trial_gradient
        else:
            ahead, gradient_ahead, run = point, gradient, 0
        yield point, value


def _beyond(old: Point, new: Point, run: int) -> Point:
    return Point(*(now + run / (run + 3) * (now - before) for before, now in zip(old, new, strict=True)))


@kernel(fastmath=True)
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    x, y = first.ravel(), second.ravel()
    for index in range(x.size):
        total += x[index] * y[index]
    return total


@kernel()
def onto_simplex(rows: np.ndarray) -> np.ndarray:
    """The nearest point of the probability simplex to each row (Michelot's method)."""
    result = np.empty_like(rows)
    for index in range(len(rows)):
        row = rows[index]
        level, kept = row.max() - 1.0, -1
        while True:
            total, count = 0.0, 0
            for x in row:
                if x >= level:
                    total += x
                    count += 1
            if count == kept:
                break
            level, kept = max(level, (total - 1) / count), count
        for k in range(row.size):
            result[index, k] = max(row[k] - level, 0)
    return result
