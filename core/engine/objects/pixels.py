"""The inputs of the small per-pixel networks: a token's main components, and the filter bank."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ...parallel import spans
from ..default.encoding import tokens_at
from ..network import Network


def principal_axes(tokens: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For N×D tokens: their mean, and D×`count` axes along which the standardised tokens vary most, half whitened."""
    mean, units = tokens.mean(0), tokens.std(0) + 1e-3
    standard = (tokens - mean) / units
    axes = np.random.default_rng(0).standard_normal((len(mean), count), np.float32)
    for _ in range(3):
        axes = np.linalg.qr(standard.T @ (standard @ axes))[0]
    variances, turned = np.linalg.eigh((standard @ axes).T @ (standard @ axes) / len(tokens))
    spreads = np.sqrt(np.maximum(variances, 1e-3))
    return mean, axes @ turned / np.sqrt(spreads * spreads.mean()) / units[:, None]


def token_places(pixels: np.ndarray, shape: tuple[int, ...], grid: tuple[int, ...]) -> np.ndarray:
    """float32 N×2: where the pixels with these flat indices lie on a grid of tokens."""
    return ((np.stack(np.divmod(pixels, shape[1]), 1) + 0.5) * grid[:2] / shape[:2] - 0.5).astype(np.float32)


def interpolated(components: np.ndarray, places: np.ndarray) -> np.ndarray:
    """float32 N×C, from rows×columns×C."""
    result = np.empty((len(places), components.shape[2]), np.float32)
    tokens_at(np.ascontiguousarray(components, np.float32), np.ones(result.shape[1], np.float32), places, result)
    return result


@dataclass(frozen=True)
class PixelInputs:
    """One view's rows×columns×C token components and F×H×W filters. The filters are taken as (x − mean)·gains."""

    components: np.ndarray
    filters: np.ndarray
    mean: np.ndarray
    gains: np.ndarray  # F×F

    def at(self, pixels: np.ndarray) -> np.ndarray:
        """float32 N×(C+F), for flat indices."""
        places = token_places(pixels, self.filters.shape[1:], self.components.shape)
        filters = self.filters.reshape(len(self.filters), -1).take(pixels, 1).T
        return np.hstack([interpolated(self.components, places), (filters - self.mean) @ self.gains], dtype=np.float32)

    def predict(self, network: Network, mask: np.ndarray) -> np.ndarray:
        """float32 K×H×W: the network's probabilities in a bool mask, and 0 elsewhere."""
        planes, pixels = np.zeros((len(network.second_bias), mask.size), np.float32), np.flatnonzero(mask)
        for part in spans(len(pixels), 1 << 13):
            planes[:, pixels[part]] = softmax(np.ascontiguousarray(network(self.at(pixels[part])).T), 0)
        return planes.reshape(-1, *mask.shape)
