"""Linear models that fit in closed form or in a few steps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

SHRINKAGE = 1.0  # whitening leaves alone the directions with much less variance than this


class Linear(NamedTuple):
    matrix: np.ndarray  # float32 inputs×outputs
    offset: np.ndarray

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.matrix + self.offset

    def then(self, other: Linear) -> Linear:
        return Linear(self.matrix @ other.matrix, other(self.offset))


def softmax(scores: np.ndarray) -> np.ndarray:
    """Over the last axis. Scores are floored, because denormal numbers would slow every product that follows."""
    scores = np.exp(np.maximum(scores - scores.max(-1, keepdims=True), -30))
    return scores / scores.sum(-1, keepdims=True)


def _spread(centred: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, floored so that a constant column's rounding noise is not blown up."""
    deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    return np.maximum(deviation, 0.01 * deviation.mean() + 1e-5)


def whitening(inputs: np.ndarray, targets: np.ndarray) -> Linear:
    """Standardises, then flattens the directions that vary much within a class, so that few samples go further."""
    mean = inputs.mean(0)
    centred = inputs - mean
    spread = _spread(centred)
    shares = (targets / np.maximum(targets.sum(1, keepdims=True), 1e-9)).astype(np.float32)
    centred -= shares @ (shares.T @ centred / np.maximum(shares.sum(0), 1e-9)[:, None])
    variances, directions = np.linalg.eigh(centred.T @ centred / (len(inputs) * np.outer(spread, spread)))
    matrix = (directions / np.sqrt(np.maximum(variances, 0) + SHRINKAGE) / spread[:, None]).astype(np.float32)
    return Linear(matrix, -mean @ matrix)


def fit_ridge(inputs: np.ndarray, targets: np.ndarray, penalty: float) -> Linear:
    """Least squares on standardised inputs, in whichever of the primal and the dual is smaller."""
    count, width = inputs.shape
    if not count:
        return Linear(np.zeros((width, targets.shape[1]), np.float32), np.zeros(targets.shape[1], np.float32))
    mean, level = inputs.mean(0), targets.mean(0)
    scaled = inputs - mean
    spread = _spread(scaled)
    scaled /= spread
    gram = scaled @ scaled.T if count < width else scaled.T @ scaled
    gram[np.diag_indices_from(gram)] += penalty * width
    factor = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    if count < width:
        slopes = scaled.T @ linalg.cho_solve(factor, targets - level)
    else:
        slopes = linalg.cho_solve(factor, scaled.T @ (targets - level))
    matrix = (slopes / spread[:, None]).astype(np.float32)
    return Linear(matrix, level - mean @ matrix)


def fit_logistic(inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Coefficients for a few inputs and, last, the intercept. Little data leaves them near `prior`."""
    design = np.column_stack([inputs, np.ones(len(inputs))])

    def objective(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        scores, drift = design @ coefficients, coefficients - prior
        loss = weights @ (np.logaddexp(0, scores) - targets * scores) + drift @ drift / 2
        return float(loss), (weights * (special.expit(scores) - targets)) @ design + drift

    return optimize.minimize(objective, prior, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
