"""The learned per-pixel term."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from ..base import Lesson
from .exemplars import Metric
from .lessons import draw, tokens_at
from .network import train


class Learned:
    def __init__(self, lessons: Sequence[Lesson], metric: Metric, classes: int) -> None:
        chosen = list(zip(lessons, draw(lessons, "labels_pixels", classes, 20_000), strict=True))
        tokens = np.concatenate([tokens_at(le["tokens"], le["steps"], le["places"][p]) for le, p in chosen])
        filters, y = (np.concatenate([le[name][p] for le, p in chosen]) for name in ("filters", "labels_pixels"))
        filters = filters.astype(np.float32)
        self._metric, self._mean, self._units = metric, filters.mean(0), filters.std(0) + 1e-3
        x = np.concatenate([(tokens - metric.mean) @ metric.matrix * 0.3, (filters - self._mean) / self._units], 1)
        self._net = train(x, y, np.ones(len(y)), classes)

    def logits(self, tokens: np.ndarray, filters: np.ndarray) -> np.ndarray:
        net, depth = self._net, tokens.shape[2]
        coarse = (tokens - self._metric.mean) @ (self._metric.matrix @ net.first[:depth] * 0.3) + net.first_bias
        hidden = cv2.resize(coarse, filters.shape[:0:-1]).reshape(-1, coarse.shape[2])
        hidden += (filters.reshape(len(filters), -1).T - self._mean) @ (net.first[depth:] / self._units[:, None])
        return (net.second.T @ np.maximum(hidden, 0).T + net.second_bias[:, None]).reshape(-1, *filters.shape[1:])
