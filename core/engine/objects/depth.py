"""A pixel's depth within its own object, from 0 at the outline to 1 at the middle, and a network that predicts it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...features.filters import filter_units
from ..network import Network, train
from .pixels import PixelInputs, interpolated, principal_axes
from .watershed import distance_inside

COMPONENTS = 32
OUTSIDE, RIM, SHALLOW, DEEP = range(4)  # the network's outputs, which sum to 1


def depth_targets(numbers: np.ndarray) -> np.ndarray:
    """float32 H×W×4 for objects numbered from 1: shares of OUTSIDE, RIM, SHALLOW and DEEP. The last is the depth."""
    depth, rim = np.zeros(numbers.shape, np.float32), np.zeros(numbers.shape, np.float32)
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        if box:
            box = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in box)
            mask = numbers[box] == number
            distances = distance_inside(mask)[mask]
            depth[box][mask] = distances / distances.max()
            rim[box][mask] = distances <= np.clip(0.15 * distances.max(), 1.1, 3)
    return np.stack([numbers == 0, rim, (numbers > 0) * (1 - rim) * (1 - depth), (1 - rim) * depth], -1)


@dataclass(frozen=True)
class DepthSamples:
    """N pixels of one view."""

    tokens: np.ndarray  # the view's, rows×columns×D
    places: np.ndarray  # N×2, among the tokens
    filters: np.ndarray  # N×F
    targets: np.ndarray  # N×4


@dataclass(frozen=True)
class DepthNetwork:
    network: Network
    token_mean: np.ndarray
    axes: np.ndarray
    filter_mean: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, views: list[DepthSamples], steps: int) -> DepthNetwork:
        tokens = np.concatenate([view.tokens.reshape(-1, view.tokens.shape[2])[:: len(views)] for view in views])
        token_mean, axes = principal_axes(tokens, COMPONENTS)
        axes = axes * 4 / np.sqrt(axes.shape[1])
        filters = np.concatenate([view.filters for view in views], dtype=np.float32)
        mean, units = filters.mean(0), filter_units(filters)
        standard = (filters - mean) / units
        variances, turned = np.linalg.eigh(standard.T @ standard / len(standard))
        whitening = (0.6 * (turned / np.sqrt(variances + 0.1)) @ turned.T / units[:, None]).astype(np.float32)
        components = np.concatenate([interpolated((view.tokens - token_mean) @ axes, view.places) for view in views])
        x = np.hstack([components, (filters - mean) @ whitening], dtype=np.float32)
        noise = np.repeat(np.array([0.5, 0.05], np.float32), [axes.shape[1], len(mean)])
        targets = np.concatenate([view.targets for view in views], dtype=np.float32)
        network = train(x, targets, np.ones(len(x)), noise, hidden=48, steps=steps, rate=0.015, decay=0.1)
        return cls(network, token_mean, axes, mean, whitening)

    def predict(self, tokens: np.ndarray, filters: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """float32 4×H×W in a bool mask, as `depth_targets`."""
        inputs = PixelInputs((tokens - self.token_mean) @ self.axes, filters, self.filter_mean, self.whitening)
        return inputs.predict(self.network, mask)
