"""The pixels that the learned term is trained on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...parallel import each, spans
from ..base import Lesson
from .drawing import draw, tally
from .exemplars import Metric
from .lessons import CLASSES, tokens_at


class Samples:
    """Up to `budget` of the lessons' "pixels", "flanks" or "rest". `areas` and `voices` are lessons×K."""

    def __init__(self, lessons: Sequence[Lesson], kind: str, classes: int, budget: int) -> None:
        self._kind, self._classes = kind, classes
        self._chosen = list(zip(lessons, draw(lessons, CLASSES[kind], classes, budget), strict=True))
        self.lessons = np.repeat(np.arange(len(lessons)), [len(picks) for _, picks in self._chosen])
        self.labels = self.gathered(CLASSES[kind])
        self.filters = self.gathered(f"filters_{kind}").astype(np.float32)
        self.areas = np.array([tally(le[CLASSES[kind]], le[f"areas_{kind}"], classes) for le in lessons])
        # A lesson counts by the root of its area, so that a stroke is heard beside a mask.
        self.voices = np.sqrt(self.areas) / np.maximum(np.sqrt(self.areas).sum(0), 1e-9)

    def gathered(self, name: str) -> np.ndarray:
        return np.concatenate([lesson[name].take(picks, 0) for lesson, picks in self._chosen])

    def certain(self) -> np.ndarray:
        """N×K: the labels as probabilities."""
        return np.eye(self._classes, dtype=np.float32)[self.labels]

    def chances(self, weights: np.ndarray) -> np.ndarray:
        """Each sample's even part of lessons×K `weights`."""
        places = self.lessons * self._classes + self.labels
        return weights.ravel()[places] / np.bincount(places)[places]

    def directions(self, metric: Metric) -> np.ndarray:
        """N×width: the metric's direction of the token at each sample."""
        places = self.gathered(f"places_{self._kind}")
        starts = np.searchsorted(self.lessons, np.arange(len(self._chosen) + 1))
        directions = np.empty((len(places), metric.width), np.float32)

        def fill(span: slice) -> None:
            tokens = np.empty((span.stop - span.start, len(self._chosen[0][0]["steps"])), np.float32)
            for index in np.unique(self.lessons[span]):
                lesson = self._chosen[index][0]
                start, stop = max(starts[index], span.start), min(starts[index + 1], span.stop)
                tokens_at(lesson["tokens"], lesson["steps"], places[start:stop], tokens[start - span.start :])
            directions[span] = metric.directions(tokens)

        each(fill, spans(len(places), 1024))
        return directions
