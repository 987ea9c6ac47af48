"""The `paper` and `greedy` presets as an `Engine`."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Box
from ...errors import LikewiseError
from ...features.view import View
from ..base import Candidate, Decoders, EncodedExample, EncodedSet, Engine, Estimate, Setup
from .candidates import Query, retrieve
from .descriptors import label_descriptor
from .inference import Iterate, Problem, infer
from .library import ExemplarImage, Library, first_exemplars
from .patches import extract, feature_length, nearest_patch, window_margin
from .settings import PaperSettings


class PaperEngine(Engine):
    """New examples join the last forest under its old splits, so answers can depend on the order of teaching."""

    def __init__(self, setup: Setup, settings: PaperSettings) -> None:
        self.setup, self.settings, self._library = setup, settings, Library.empty(settings)

    def encode(self, view: View, labels: np.ndarray) -> EncodedExample:
        return extract(view.rgb, labels, self.settings)

    def check(self, example: EncodedExample) -> bool:
        places, shapes = example["places"], example["map_shapes"]
        return (
            example["features"].shape == (len(places), feature_length(self.settings))
            and example["labels"].shape == (shapes.prod(1).sum(),)
            and places.min() >= 0
            and bool((places[:, 1:] + self.settings.hog.patch <= shapes[places[:, 0]]).all())
        )

    def fit(self, examples: EncodedSet) -> PaperModel:
        library = self._library
        changed = examples.keys() ^ {source.key for source in library.sources}
        self._library = library = library.updated({key: examples.get(key) for key in changed}, self.setup.progress)
        return PaperModel(library, self.setup, self.settings)


class PaperModel(NamedTuple):
    library: Library
    setup: Setup
    settings: PaperSettings

    def predict(
        self, view: View, fixed: np.ndarray | None, *, live: bool, decoders: Decoders = ()
    ) -> Iterator[Estimate]:
        library = self.library
        if not library.sources:
            raise LikewiseError("Nothing has been taught yet: label some pixels first.")
        query = retrieve(library, view.rgb)
        iterates = infer(Problem(library, query, self.setup.classes, self.settings, fixed))
        for iterate in iterates if live else deque(iterates, maxlen=1):
            explanation = _Explanation(library.sources, query, iterate, self.setup.classes, self.settings)
            yield Estimate(
                iterate.probability_map,
                segments=iterate.segments if self.settings.segments else None,
                objective=iterate.value,
                candidates=explanation.candidates,
                influence=explanation.influence,
                extras={"stage": iterate.stage, "swapped": int(iterate.swapped.sum())},
            )


@dataclass(frozen=True, eq=False)
class _Explanation:
    """Where an iteration's answer came from. It holds no features, so that old results keep little alive."""

    sources: tuple[ExemplarImage, ...]
    query: Query
    iterate: Iterate
    classes: int
    settings: PaperSettings

    def candidates(self, row: int, column: int) -> tuple[Box, list[Candidate]]:
        """The patch whose centre is nearest, and its candidates, heaviest first."""
        query, state, side = self.query, self.iterate, self.settings.hog.patch
        down, across = self._patches(np.array(row), np.array(column))
        patch, starts = down * len(query.lefts) + across, first_exemplars(self.sources)
        found = []
        for place in np.lexsort((state.distances[patch], -state.coefficients[patch])):
            number = np.searchsorted(starts, state.candidates[patch, place], "right") - 1
            source, exemplar = self.sources[number], int(state.candidates[patch, place] - starts[number])
            windows = source.windows(self.settings, self.settings.label_cell)
            found.append(
                Candidate(
                    source.key,
                    Box(*source.boxes(np.array([exemplar]), 0, side)[0].tolist()),
                    label_descriptor(windows, exemplar, self.classes),
                    float(state.coefficients[patch, place]),
                    float(state.distances[patch, place]),
                    bool(state.swapped[patch, place]),
                )
            )
        corner, scale = np.array([query.tops[down], query.lefts[across]]), np.divide(query.shape, query.rgb.shape[:2])
        return Box(*(round(edge) for edge in (*(corner * scale), *((corner + side) * scale)))), found

    def influence(self, key: Hashable, mask: np.ndarray) -> np.ndarray:
        """For each pixel's patch, the coefficients of the candidates whose label descriptors touch `mask`."""
        starts, settings = first_exemplars(self.sources), self.settings
        candidates, weights = self.iterate.candidates, np.zeros_like(self.iterate.coefficients)
        for number, source in enumerate(self.sources):
            if source.key == key:
                own = (candidates >= starts[number]) & (candidates < starts[number + 1])
                margin = window_margin(settings, settings.label_cell)
                top, left, bottom, right = source.boxes(candidates[own] - starts[number], margin, settings.window).T
                sums = np.pad(mask, ((1, 0), (1, 0))).cumsum(0).cumsum(1)
                touches = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left] > 0
                weights[own] = self.iterate.coefficients[own] * touches
        down, across = self._patches(*(np.arange(length) for length in self.query.shape))
        return weights.sum(1).reshape(len(self.query.tops), -1)[down[:, None], across]

    def _patches(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        query, half = self.query, self.settings.hog.patch / 2
        return (
            nearest_patch(rows, query.rgb.shape[0] / query.shape[0], query.tops + half),
            nearest_patch(columns, query.rgb.shape[1] / query.shape[1], query.lefts + half),
        )
