"""A classifier with one hidden layer, and its training."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..jit import kernel

BATCH = 256


@dataclass(frozen=True)
class Network:
    first: np.ndarray  # inputs×hidden
    first_bias: np.ndarray
    second: np.ndarray  # hidden×K
    second_bias: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x @ self.first + self.first_bias, 0) @ self.second + self.second_bias


def averaged(members: Sequence[Network]) -> Network:
    """The one network whose outputs are the mean of the members'."""
    return Network(
        np.concatenate([net.first for net in members], 1),
        np.concatenate([net.first_bias for net in members]),
        np.concatenate([net.second for net in members]) / len(members),
        np.mean([net.second_bias for net in members], 0),
    )


@cache
def _normal() -> np.ndarray:
    """Noise to take slices of, since drawing it anew would cost more than the training."""
    return np.random.default_rng(1).standard_normal(1 << 16, np.float32)


def train(
    x: np.ndarray,
    targets: np.ndarray,
    sample_weights: np.ndarray,
    noise: np.ndarray,
    *,
    hidden: int,
    steps: int,
    rate: float,
    decay: float,
    seed: int = 0,
) -> Network:
    """Adam with weight decay on the cross-entropy to N×K `targets`.

    Rows of `x` are drawn in proportion to `sample_weights`, and each column gets normal noise of the given size.
    """
    random, classes = np.random.default_rng(seed), targets.shape[1]
    shapes = [(x.shape[1], hidden), (hidden,), (hidden, classes), (classes,)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    state = np.zeros((4, ends[-1]), np.float32)  # the weights, their gradient, and its first and second moments
    net, gradients = (
        Network(*(part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)))
        for flat in state[:2]
    )
    net.first[:] = random.standard_normal(shapes[0]) * 0.5 / np.sqrt(x.shape[1])
    net.second[:] = random.standard_normal(shapes[2]) * 0.5 / np.sqrt(hidden)
    picks = np.searchsorted(
        np.cumsum(sample_weights / sample_weights.sum())[:-1], (np.arange(steps * BATCH) + 0.5) / (steps * BATCH)
    )
    offsets = random.integers(len(_normal()) - x.shape[1], size=(steps, BATCH))
    inputs = np.empty((BATCH, x.shape[1]), np.float32)
    for step, rows in enumerate(random.permutation(picks).reshape(steps, BATCH)):
        _add_noise(x, rows, noise, _normal(), offsets[step], inputs)
        active = inputs @ net.first
        _relu(active, net.first_bias)
        errors = active @ net.second
        _softmax_gradient(errors, net.second_bias, targets, rows, gradients.second_bias)
        back = errors @ net.second.T
        _relu_gradient(back, active, gradients.first_bias)
        np.matmul(inputs.T, back, out=gradients.first)
        np.matmul(active.T, errors, out=gradients.second)
        _adam(state, step + 1, rate * min((step + 1) / 10, 1 - step / steps), decay)
    return net


@kernel(fastmath=True)
def _add_noise(
    x: np.ndarray, rows: np.ndarray, noise: np.ndarray, normal: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    for n in range(len(rows)):
        row, draws, noisy = x[rows[n]], normal[offsets[n] :], out[n]
        for d in range(len(row)):
            noisy[d] = row[d] + noise[d] * draws[d]


@kernel(fastmath=True)
def _relu(active: np.ndarray, bias: np.ndarray) -> None:
    for n in range(len(active)):
        for h in range(len(bias)):
            active[n, h] = max(active[n, h] + bias[h], np.float32(0))


@kernel(fastmath=True)
def _relu_gradient(back: np.ndarray, active: np.ndarray, sums: np.ndarray) -> None:
    sums[:] = 0
    for n in range(len(back)):
        for h in range(len(sums)):
            back[n, h] *= np.float32(active[n, h] > 0)
            sums[h] += back[n, h]


@kernel(fastmath=True, error_model="numpy")
def _softmax_gradient(
    logits: np.ndarray, bias: np.ndarray, targets: np.ndarray, rows: np.ndarray, sums: np.ndarray
) -> None:
    sums[:] = 0
    for n in range(len(rows)):
        row, top, total = logits[n], np.float32(-1e30), np.float32(0)
        for k in range(len(row)):
            row[k] += bias[k]
            top = max(top, row[k])
        for k in range(len(row)):
            row[k] = np.exp(max(row[k] - top, np.float32(-30)))
            total += row[k]
        for k in range(len(row)):
            row[k] = row[k] / total - targets[rows[n], k]
            sums[k] += row[k]


@kernel(fastmath=True, error_model="numpy")
def _adam(state: np.ndarray, step: int, rate: float, decay: float) -> None:
    weights, gradient, first_moment, second_moment = state[0], state[1], state[2], state[3]
    step_size, kept = np.float32(rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)), np.float32(1 - rate * decay)
    for i in range(len(weights)):
        first_moment[i] += np.float32(0.1) * (gradient[i] - first_moment[i])
        second_moment[i] += np.float32(0.01) * (gradient[i] * gradient[i] - second_moment[i])
        weights[i] = kept * weights[i] - step_size * first_moment[i] / (np.sqrt(second_moment[i]) + np.float32(1e-6))
