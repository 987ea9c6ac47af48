"""Fitting the per-pixel classifier: networks on tokens and filters together, and one on the fine filters alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ...features.filters import PER_SCALE, SIGMAS, filter_units, with_gain
from ...parallel import each
from ..network import Network, averaged, train
from . import constants as c
from .sampling import class_totals


class Batch(NamedTuple):
    embeddings: np.ndarray  # N×width
    filters: np.ndarray  # N×F
    targets: np.ndarray  # N×K class probabilities
    sample_weights: np.ndarray  # N: how often each is drawn

    def weighted(self, factors: float | np.ndarray) -> Batch:
        return self._replace(sample_weights=self.sample_weights * factors)

    def balanced(self, totals: np.ndarray) -> Batch:
        """With each class's samples weighing its one of K `totals` together."""
        labels = self.targets.argmax(1)
        return self.weighted((totals / class_totals(labels, self.sample_weights, len(totals)).clip(1e-9))[labels])

    def with_varied_gain(self) -> Batch:
        """Some samples dimmed or brightened, so that a class also claims the brightness that no other has."""
        random, count = np.random.default_rng(0), len(self.filters)
        varied = random.random(count) < c.GAIN_SHARE
        low, high = np.log(c.GAINS)
        return self._replace(filters=with_gain(self.filters, np.exp(varied * random.uniform(low, high, count))))


def concatenated(batches: Sequence[Batch]) -> Batch:
    return Batch(*(np.concatenate(part) for part in zip(*batches, strict=True)))


def fit_fine(batch: Batch) -> Network:
    """On the filters alone. With classes of equal weight, its outputs say how much a pixel looks like each."""
    _, filters, targets, sample_weights = batch
    mean, gains = filters.mean(0), 1 / filter_units(filters)
    gains[PER_SCALE * (len(SIGMAS) - 1) : PER_SCALE * len(SIGMAS)] = 0  # the widest scale is as coarse as a token
    x, noise = (filters - mean) * gains, np.float32(c.FINE_NOISE) * (gains > 0)
    net = train(x, targets, sample_weights, noise, hidden=32, steps=150, rate=0.02, decay=0.05)
    return _on_raw(net, mean, np.diag(gains))


def fit_joint(batch: Batch, steps: int) -> Network:
    embeddings, filters, targets, sample_weights = batch
    width, mean, whitening = embeddings.shape[1], filters.mean(0), _whitening(filters[:: 1 + len(filters) // 8000])
    x = np.empty((len(filters), width + len(mean)), np.float32)
    np.multiply(embeddings, c.TOKEN_GAIN, out=x[:, :width])
    x[:, width:] = (filters - mean) @ whitening
    targets = targets * np.float32(1 - c.LABEL_SMOOTHING) + np.float32(c.LABEL_SMOOTHING / targets.shape[1])
    noise = np.float32(c.TOKEN_NOISE * c.TOKEN_GAIN / np.sqrt(width)) * (np.arange(x.shape[1]) < width)
    members = each(
        lambda seed: train(x, targets, sample_weights, noise, hidden=48, steps=steps, rate=0.01, decay=0.5, seed=seed),
        range(c.ENSEMBLE),
    )
    gains = block_diag(np.eye(width, dtype=np.float32) * c.TOKEN_GAIN, whitening)
    return _on_raw(averaged(members), np.pad(mean, (width, 0)), np.asarray(gains))


def _whitening(filters: np.ndarray) -> np.ndarray:
    """F×F. Many filters repeat a pixel's colour, which would else drown both their fine differences and the token."""
    units = filter_units(filters)
    standard = (filters - filters.mean(0)) / units
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    return (c.FILTER_GAIN * (axes / np.sqrt(variances + 0.3)) @ axes.T / units[:, None]).astype(np.float32)


def _on_raw(net: Network, mean: np.ndarray, gains: np.ndarray) -> Network:
    """The network that does to x what `net` does to (x − mean)·gains."""
    first = gains @ net.first
    return Network(first, net.first_bias - mean @ first, net.second, net.second_bias)
