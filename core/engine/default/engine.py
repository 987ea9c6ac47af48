"""The stages of the `default` and `classic` presets, put together."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax

from ...recent import Recent
from ..base import Estimate, Lesson, Setup
from ..parallel import plain_blas, together
from ..view import View
from . import lessons
from .evidence import UNIT, decided, pixel_evidence, probabilities, segment_evidence
from .exemplars import pooled
from .fit import Fit
from .knobs import P
from .scene import Scene
from .solving import Choice, solve

LAST_LAYER = 384  # a DINOv2 token's first channels


@dataclass(frozen=True)
class DefaultSettings:
    features: str = "dinov2"
    evolve: bool = False  # swap candidates midway, as in §4.2 of Yang et al.
    context: bool = False  # add the hierarchy's beliefs about which classes belong


@dataclass(frozen=True)
class Answer:
    """A view's last answer without its own labels, from which the next stroke's first result is made at once."""

    fit: Fit
    directions: np.ndarray
    evidence: np.ndarray
    z: np.ndarray


class DefaultEngine:
    def __init__(self, setup: Setup, settings: DefaultSettings) -> None:
        self._setup, self._settings, self._extractor = setup, settings, setup.extractor(settings.features)
        self._lessons: dict[Hashable, Lesson] = {}
        self._of_view: dict[bytes, set[Hashable]] = {}
        self._fit: Fit | None = None
        self._beliefs: tuple[Fit, Callable[[np.ndarray], np.ndarray]] | None = None
        self._scenes = Recent[Scene](48 << 20, lambda scene: 2 * scene.segments.nbytes)
        self._answers = Recent[Answer](128 << 20, lambda answer: answer.evidence.nbytes + answer.directions.nbytes)

    def study(self, view: View, labels: np.ndarray) -> Lesson:
        return lessons.study(view, *self._features(view), labels)

    def learn(self, key: Hashable, lesson: Lesson) -> None:
        self._lessons[key], self._fit = lesson, None
        self._of_view.setdefault(lesson["view"].tobytes(), set()).add(key)

    def forget(self, key: Hashable) -> None:
        self._of_view[self._lessons.pop(key)["view"].tobytes()].discard(key)
        self._fit = None

    def _features(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        return self._extractor.tokens(view), self._extractor.filters(view)

    def _scene(self, view: View) -> Scene:
        return self._scenes.get(view.key, partial(Scene, view))

    def steps(self, view: View, fixed: np.ndarray | None, *, live: bool) -> Iterator[Estimate]:
        classes, dots = self._setup.classes, self._own_dots(view, fixed)
        last = self._answers.peek(view.key)
        if live and last is not None and last.fit is not self._fit and dots.max() >= 0:
            scene = self._scene(view)
            yield self._estimate(scene, last, scene.spread(dots, last.directions, classes))
        with plain_blas():
            tokens = self._extractor.tokens(view)
            fit = self._fitted()
            filters, scene = together(partial(self._extractor.filters, view), partial(self._scene, view))
            directions = fit.exemplars.metric.directions(tokens.reshape(-1, tokens.shape[2]))
            found, cosines = fit.exemplars.nearest(directions, P.J)
            votes = fit.exemplars.votes(found, cosines, P.temp) @ fit.contents
            if not view.windows:  # the tiles of a bigger image would each pool differently, and show seams
                votes = pooled(votes, directions)
            if self._settings.context:
                belongs = self._context(fit)(tokens).reshape(votes.shape)
                votes = softmax(np.log(votes + 1e-3) + P.wc / fit.trust * belongs, 1)
            grids = (array.reshape(*view.grid, -1) for array in (directions, votes))
            evidence = pixel_evidence(fit.learned, *grids, fit.trust, filters)
        own = scene.spread(dots, directions, classes)
        anchor = softmax(segment_evidence(evidence, scene.segments, scene.areas), 1)
        solved = solve(scene, fit.exemplars, fit.lessons, found, cosines, anchor, evolve=self._settings.evolve)
        for z, value, choice in solved if live else deque(solved, maxlen=1):
            self._answers.put(view.key, answer := Answer(fit, directions, evidence, z))
            yield self._estimate(scene, answer, own, value, choice)

    def _estimate(
        self, scene: Scene, answer: Answer, own: np.ndarray, value: float | None = None, choice: Choice | None = None
    ) -> Estimate:
        bonus = P.wz * np.log(answer.z + P.zfloor) + P.own * own - 100 * (answer.fit.untaught & (own == 0))
        parts = answer.evidence, scene.segments, (bonus.T * UNIT).astype(np.int32, order="C")
        candidates, influence = (choice.candidates, choice.influence) if choice else (None, None)
        extras = {"swapped": int(choice.swapped.sum())} if choice and choice.swapped is not None else {}
        planes, labels = partial(probabilities, *parts), partial(decided, *parts)
        return Estimate(planes, labels, scene.segments, value, candidates, influence, extras)

    def _own_dots(self, view: View, fixed: np.ndarray | None) -> np.ndarray:
        """The labels that this very view was given, as `lessons.label_dots`."""
        dots = np.full((view.grid[0] * view.grid[1], lessons.DOTS**2), -1, np.int16)
        for key in sorted(self._of_view.get(view.key.encode(), ()), key=repr):
            dots[self._lessons[key]["patches"]] = self._lessons[key]["labels_dots"]
        if fixed is not None:
            given = lessons.label_dots(fixed, view.grid)
            np.copyto(dots, given, where=given >= 0)
        return dots

    def _fitted(self) -> Fit:
        if self._fit is None:
            channels = np.arange(len(next(iter(self._lessons.values()))["steps"]))
            families = channels if self._settings.features == "classic" else (channels >= LAST_LAYER).astype(np.intp)
            self._fit = Fit(self._lessons, self._setup.classes, families)
        return self._fit

    def _context(self, fit: Fit) -> Callable[[np.ndarray], np.ndarray]:
        if self._beliefs is None or self._beliefs[0] is not fit:
            from ..hierarchy.context import Context

            classes, taught = self._setup.classes, list(fit.lessons.values())
            examples = [lessons.tokens_and_shares(lesson, classes) for lesson in taught[:: 1 + len(taught) // 100]]
            self._beliefs = fit, Context(examples, classes, self._setup.groups, self._setup.progress).log_weights
        return self._beliefs[1]
