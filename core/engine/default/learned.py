"""Fitting the learned per-pixel term: networks on tokens and filters together, and one on the fine filters alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ...features.filters import PER_SCALE, SIGMAS, filter_units
from ...parallel import each
from ..network import Network, averaged, train
from .samples import Samples

TOKEN_GAIN = 8.0  # the length of a token's direction among the inputs
TOKEN_NOISE = 0.7  # the length of the noise added to it in training, as a share of that
FILTER_GAIN = 0.3
FINE_NOISE = 0.3
SMOOTHING = 0.1  # of each target, spread over all classes
MEMBERS = 2  # networks trained side by side and averaged


@dataclass(frozen=True)
class Learned:
    """Both networks take raw inputs: `joint` the metric's directions and then the filters, `fine` the filters."""

    joint: Network
    fine: Network


class Batch(NamedTuple):
    directions: np.ndarray  # N×width
    filters: np.ndarray  # N×F
    targets: np.ndarray  # N×K class probabilities
    chances: np.ndarray  # N: how often each is drawn


def fit_fine(pixels: Samples) -> Network:
    """With every class equally likely, so that its outputs say how much a pixel looks like each."""
    mean, gains = pixels.filters.mean(0), 1 / filter_units(pixels.filters)
    gains[PER_SCALE * (len(SIGMAS) - 1) : PER_SCALE * len(SIGMAS)] = 0  # the widest scale is as coarse as a token
    x, noise = (pixels.filters - mean) * gains, np.float32(FINE_NOISE) * (gains > 0)
    net = train(x, pixels.certain(), pixels.chances(pixels.voices), noise, hidden=32, steps=150, rate=0.02, decay=0.05)
    return _on_raw(net, mean, np.diag(gains))


def fit_joint(batches: Sequence[Batch], steps: int) -> Network:
    directions, filters, targets, chances = (np.concatenate(part) for part in zip(*batches, strict=True))
    width, mean, whitening = directions.shape[1], filters.mean(0), _whitening(filters[:: 1 + len(filters) // 8000])
    x = np.empty((len(filters), width + len(mean)), np.float32)
    np.multiply(directions, TOKEN_GAIN, out=x[:, :width])
    x[:, width:] = (filters - mean) @ whitening
    targets = targets * np.float32(1 - SMOOTHING) + np.float32(SMOOTHING / targets.shape[1])
    noise = np.float32(TOKEN_NOISE * TOKEN_GAIN / np.sqrt(width)) * (np.arange(x.shape[1]) < width)
    members = each(
        lambda seed: train(x, targets, chances, noise, hidden=48, steps=steps, rate=0.01, decay=0.5, seed=seed),
        range(MEMBERS),
    )
    gains = block_diag(np.eye(width, dtype=np.float32) * TOKEN_GAIN, whitening)
    return _on_raw(averaged(members), np.pad(mean, (width, 0)), np.asarray(gains))


def _whitening(filters: np.ndarray) -> np.ndarray:
    """F×F. Many filters repeat a pixel's colour, which would else drown both their fine differences and the token."""
    units = filter_units(filters)
    standard = (filters - filters.mean(0)) / units
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    return (FILTER_GAIN * (axes / np.sqrt(variances + 0.3)) @ axes.T / units[:, None]).astype(np.float32)


def _on_raw(net: Network, mean: np.ndarray, gains: np.ndarray) -> Network:
    """The network that does to x what `net` does to (x − mean)·gains."""
    first = gains @ net.first
    return Network(first, net.first_bias - mean @ first, net.second, net.second_bias)
