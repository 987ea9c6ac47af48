"""The multiplicative-weights solver of §4.1."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...jit import kernel
from ..objective import Point
from .quadratic import Quadratic

_GRADIENT_STEPS = 4  # of conjugate gradients, for each Δy
_HALVINGS = 6  # of a step that would raise Φ
_MOST_GROWTH, _MOST_DECAY = 2.0, 6.0  # bounds on Δy, beyond which the linear model of Eq. 7 says nothing
_FLOOR = 1e-7  # a weight of exactly 0 could never grow again
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 0.2, 1e-6, 1e6


def multiplicative_descent(quadratic: Quadratic, start: Point) -> Iterator[tuple[Point, float]]:
    """x ← x ⊙ exp(−Δy), normalised row by row, without end. Φ never rises. `start` must be positive."""
    point, damping, diagonal = start, _FIRST_DAMPING, quadratic.diagonal()
    value, slope = quadratic.evaluate(point)
    while True:
        step = log_step(quadratic, diagonal, point, slope, damping)
        for halvings in range(_HALVINGS):
            trial = Point(*(_reweighted(x, dy / 2**halvings) for x, dy in zip(point, step, strict=True)))
            trial_value, trial_slope = quadratic.evaluate(trial)
            if trial_value <= value:
                point, value, slope = trial, trial_value, trial_slope
                break
            damping *= 4
        damping = min(max(damping / 2, _LEAST_DAMPING), _MOST_DAMPING)
        yield point, value


def log_step(
    quadratic: Quadratic, diagonal: Point, point: Point, slope: Point, damping: float, steps: int = _GRADIENT_STEPS
) -> Point:
    """The Δy that minimises Φ(x + (∂x/∂y)·Δy), plus `damping`·Σ H_ii·x_i·Δy_i² / 2 since H is singular.

    The Jacobian of Eq. 7, x·xᵀ − diag(x), reaches just the moves Δx that sum to 0 in every row, and it maps
    Δy = −Δx / x to Δx. So conjugate gradients run on Δx within that subspace.
    """
    drag = [damping * h / x for h, x in zip(diagonal, point, strict=True)]
    # The preconditioner. Candidates are often nearly alike, so Φ bends far less between them than H_ii suggests.
    ease = [1 / (diagonal.z + drag[0]), 1 / (quadratic.bends(point.a) + drag[1])]
    residual, move = [-g for g in slope], [np.zeros_like(x) for x in point]
    direction, last = [np.zeros_like(x) for x in point], np.inf
    for _ in range(steps):
        size = sum(_centre(r, w) for r, w in zip(residual, ease, strict=True))
        if size < 1e-20:
            break
        for d, r, w in zip(direction, residual, ease, strict=True):
            d *= size / last
            d += r * w
        bent = quadratic.times(Point(*direction))
        for b, extra, d in zip(bent, drag, direction, strict=True):
            b += extra * d
        bend = sum(float(np.vdot(d, b)) for d, b in zip(direction, bent, strict=True))
        if bend <= 0:  # only by rounding, at the optimum
            break
        for dx, r, d, b in zip(move, residual, direction, bent, strict=True):
            dx += size / bend * d
            r -= size / bend * b
        last = size
    return Point(*(-dx / x for dx, x in zip(move, point, strict=True)))


@kernel(fastmath=True)
def _centre(residual: np.ndarray, ease: np.ndarray) -> float:
    """Shift each row so that `residual`·`ease` sums to 0 over it. Returns Σ ease·residual²."""
    size = 0.0
    for row in range(len(residual)):
        weighted = total = 0.0
        for column in range(residual.shape[1]):
            weighted += ease[row, column] * residual[row, column]
            total += ease[row, column]
        mean = weighted / total
        for column in range(residual.shape[1]):
            residual[row, column] -= mean
            size += ease[row, column] * residual[row, column] ** 2
    return size


def _reweighted(rows: np.ndarray, step: np.ndarray) -> np.ndarray:
    weights = np.maximum(rows * np.exp(-np.clip(step, -_MOST_GROWTH, _MOST_DECAY)), _FLOOR)
    weights /= np.einsum("ij->i", weights)[:, None]
    return weights
