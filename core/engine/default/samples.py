"""The pixels that the classifier is trained on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...parallel import each, spans
from ..base import EncodedExample
from .encoding import CLASSES, tokens_at
from .exemplars import Metric
from .sampling import class_totals, draw


class Samples:
    """Up to `budget` of the examples' "pixels", "margins" or "rest", drawn from those that `among` marks, or from all.

    `areas` and `example_weights` are examples×K.
    """

    def __init__(
        self, examples: Sequence[EncodedExample], kind: str, classes: int, budget: int, among: np.ndarray | None = None
    ) -> None:
        self._kind, self._classes = kind, classes
        self._chosen = list(zip(examples, draw(examples, CLASSES[kind], classes, budget, among), strict=True))
        self.examples = np.repeat(np.arange(len(examples)), [len(picks) for _, picks in self._chosen])
        self.labels = self.gathered(CLASSES[kind])
        self.filters = self.gathered(f"filters_{kind}").astype(np.float32)
        self.areas = np.array(
            [class_totals(example[CLASSES[kind]], example[f"areas_{kind}"], classes) for example in examples]
        )
        # An example counts by the root of its area, so that a stroke counts beside a mask.
        self.example_weights = np.sqrt(self.areas) / np.maximum(np.sqrt(self.areas).sum(0), 1e-9)

    def gathered(self, name: str) -> np.ndarray:
        return np.concatenate([example[name].take(picks, 0) for example, picks in self._chosen])

    def one_hot(self) -> np.ndarray:
        """N×K: the labels as probabilities."""
        return np.eye(self._classes, dtype=np.float32)[self.labels]

    def sample_weights(self, weights: np.ndarray) -> np.ndarray:
        """Each sample's even part of examples×K `weights`."""
        places = self.examples * self._classes + self.labels
        return weights.ravel()[places] / np.bincount(places)[places]

    def sample_areas(self) -> np.ndarray:
        """The pixels that each sample stands for."""
        areas, places = self.gathered(f"areas_{self._kind}"), self.examples * self._classes + self.labels
        return areas * self.areas.ravel()[places] / np.bincount(places, areas)[places]

    def places(self) -> np.ndarray:
        """N×2, in tokens."""
        return self.gathered(f"places_{self._kind}")

    def embeddings(self, metric: Metric) -> np.ndarray:
        """N×width: the embedding of the token at each sample."""
        places = self.places()
        starts = np.searchsorted(self.examples, np.arange(len(self._chosen) + 1))
        embeddings = np.empty((len(places), metric.width), np.float32)

        def fill(span: slice) -> None:
            tokens = np.empty((span.stop - span.start, len(self._chosen[0][0]["steps"])), np.float32)
            for index in np.unique(self.examples[span]):
                example = self._chosen[index][0]
                start, stop = max(starts[index], span.start), min(starts[index + 1], span.stop)
                tokens_at(example["tokens"], example["steps"], places[start:stop], tokens[start - span.start :])
            embeddings[span] = metric.embed(tokens)

        each(fill, spans(len(places), 1024))
        return embeddings
