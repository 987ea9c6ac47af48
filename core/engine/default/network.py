"""A classifier with one hidden layer, and its training."""

from __future__ import annotations

from dataclasses import dataclass

import numba
import numpy as np


@dataclass(frozen=True)
class Network:
    first: np.ndarray  # inputs×hidden
    first_bias: np.ndarray
    second: np.ndarray  # hidden×K
    second_bias: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x @ self.first + self.first_bias, 0) @ self.second + self.second_bias


def train(
    x: np.ndarray,
    y: np.ndarray,
    chances: np.ndarray,
    classes: int,
    *,
    hidden: int = 64,
    steps: int = 300,
    batch: int = 256,
    rate: float = 0.01,
    decay: float = 0.05,
    smoothing: float = 0.02,
) -> Network:
    """Adam with weight decay on the cross-entropy, drawing rows of `x` with the given chances."""
    random = np.random.default_rng(0)
    shapes = [(x.shape[1], hidden), (hidden,), (hidden, classes), (classes,)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    weights, slope, moment, power = np.zeros((4, ends[-1]), np.float32)
    net, slopes = (
        Network(*(part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)))
        for flat in (weights, slope)
    )
    net.first[:] = random.standard_normal(shapes[0]) * 0.5 / np.sqrt(x.shape[1])
    net.second[:] = random.standard_normal(shapes[2]) * 0.5 / np.sqrt(hidden)
    picks = np.searchsorted(np.cumsum(chances / chances.sum())[:-1], (np.arange(steps * batch) + 0.5) / (steps * batch))
    for step, rows in enumerate(random.permutation(picks).reshape(steps, batch)):
        inputs = x[rows]
        active = np.maximum(inputs @ net.first + net.first_bias, 0)
        errors = _errors(active @ net.second + net.second_bias, y[rows], smoothing)
        back = (errors @ net.second.T) * (active > 0)
        np.matmul(inputs.T, back, out=slopes.first)
        np.matmul(active.T, errors, out=slopes.second)
        back.sum(0, out=slopes.first_bias)
        errors.sum(0, out=slopes.second_bias)
        _adam(weights, slope, moment, power, step + 1, rate * min((step + 1) / 10, 1 - step / steps), decay)
    return net


@numba.njit(nogil=True, cache=True, fastmath=True)
def _errors(logits: np.ndarray, y: np.ndarray, smoothing: float) -> np.ndarray:
    for n in range(len(y)):
        row, top, total = logits[n], logits[n].max(), 0.0
        for k in range(len(row)):
            row[k] = np.exp(row[k] - top)
            total += row[k]
        for k in range(len(row)):
            row[k] = row[k] / total - smoothing / len(row)
        row[y[n]] -= 1 - smoothing
    return logits


@numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _adam(
    weights: np.ndarray, slope: np.ndarray, moment: np.ndarray, power: np.ndarray, step: int, rate: float, decay: float
) -> None:
    pace, kept = np.float32(rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)), np.float32(1 - rate * decay)
    for i in range(len(weights)):
        moment[i] += np.float32(0.1) * (slope[i] - moment[i])
        power[i] += np.float32(0.01) * (slope[i] * slope[i] - power[i])
        weights[i] = kept * weights[i] - pace * moment[i] / (np.sqrt(power[i]) + np.float32(1e-6))
