"""The stages of the `default` and `classic` presets, put together."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from scipy.special import softmax

from ...arrays import Box
from ..base import Candidate, Estimate, Lesson, Setup
from ..objective import Objective, Point, accelerated_descent, laplacian
from ..segments import averaging, neighbours, oversegment, segment_means
from ..view import View
from . import lessons
from .exemplars import Exemplars, Metric, descriptor_matrix, nearest
from .learned import Learned


@dataclass(frozen=True)
class DefaultSettings:
    features: str = "dinov2"


class DefaultEngine:
    def __init__(self, setup: Setup, settings: DefaultSettings) -> None:
        self._setup, self._settings, self._extractor = setup, settings, setup.extractor(settings.features)
        self._lessons: dict[Hashable, Lesson] = {}
        self._fitted: tuple[Exemplars, Metric, np.ndarray, Learned] | None = None

    def study(self, view: View, labels: np.ndarray) -> Lesson:
        return lessons.study(self._extractor.tokens(view), self._extractor.filters(view), labels)

    def learn(self, key: Hashable, lesson: Lesson) -> None:
        self._lessons[key], self._fitted = lesson, None

    def forget(self, key: Hashable) -> None:
        del self._lessons[key]
        self._fitted = None

    def steps(self, view: View, fixed: np.ndarray | None, *, live: bool) -> Iterator[Estimate]:
        classes, taught = self._setup.classes, dict(sorted(self._lessons.items(), key=lambda item: repr(item[0])))
        if self._fitted is None:
            bank = Exemplars.drawn(taught, classes)
            metric = Metric.fitted(bank, self._settings.features == "classic")
            self._fitted = bank, metric, metric.directions(bank.tokens), Learned(list(taught.values()), metric, classes)
        bank, metric, directions, learned = self._fitted
        tokens = self._extractor.tokens(view)
        found, cosines = nearest(metric.directions(tokens.reshape(-1, tokens.shape[2])), directions)
        logits = learned.logits(tokens, self._extractor.filters(view))
        segments = oversegment(view.rgb)
        cells = averaging(lessons.patch_dots(segments, view.grid).reshape(-1, 4), int(segments.max()) + 1)
        pairs, lengths = neighbours(segments)
        anchor = softmax(segment_means(segments, logits.transpose(1, 2, 0)), 1)
        pull = np.asarray(cells.sum(0)).reshape(-1, 1) + np.float32(0.1)
        smoothness = laplacian(pairs, lengths / 20, len(anchor))
        objective = Objective(
            cells, descriptor_matrix(bank.dots, found, classes), 40 * (1 - cosines), smoothness, pull, anchor
        )

        def box(patch: int, grid: tuple[int, ...], shape: np.ndarray) -> Box:
            corner = np.array(divmod(patch, grid[1]))
            return Box(*np.concatenate([corner * shape // grid[:2], (corner + 1) * shape // grid[:2]]).tolist())

        def candidates(a: np.ndarray, row: int, column: int) -> tuple[Box, list[Candidate]]:
            m = row * view.grid[0] // view.shape[0] * view.grid[1] + column * view.grid[1] // view.shape[1]
            listed = []
            for n, weight, cosine in zip(found[m], a[m], cosines[m], strict=True):
                lesson = taught[key := bank.keys[bank.lessons[n]]]
                shares = (bank.dots[n].reshape(4, 4, 4, 1) == np.arange(classes)).mean(2)
                place = box(bank.patches[n], lesson["tokens"].shape, lesson["shape"])
                listed.append(Candidate(key, place, shares, float(weight), float(1 - cosine)))
            return box(m, view.grid, np.array(view.shape)), sorted(listed, key=lambda c: -c.weight)

        def influence(a: np.ndarray, key: Hashable, mask: np.ndarray) -> np.ndarray:
            if key not in taught:
                return np.zeros(view.grid, np.float32)
            touched = lessons.patch_dots(mask, taught[key]["tokens"].shape[:2]).any(1)
            marked = (bank.lessons == bank.keys.index(key)) & touched.take(bank.patches, mode="clip")
            return (a * marked[found]).sum(1).reshape(view.grid)

        def probabilities(z: np.ndarray) -> np.ndarray:
            return softmax(0.6 * logits + 0.4 * np.log(z.T + 0.02)[:, segments], 0)

        descent = accelerated_descent(objective, Point(anchor, softmax(cosines / 0.05, 1)))
        for (z, a), value in islice(descent, 0 if live else 5, 6):
            yield Estimate(
                partial(probabilities, z), None, segments, value, partial(candidates, a), partial(influence, a)
            )
