"""The stages of the `default` and `classic` presets, put together."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import softmax

from ...features.filters import filter_bank
from ...features.view import View
from ...parallel import plain_blas
from ...recent import Recent
from ..base import Estimate, Lesson, Setup
from . import lessons, strokes
from .evidence import FINE, JOINT, UNIT, Probabilities, blended, decided, pixel_evidence, segment_evidence, widened
from .exemplars import pooled
from .fit import Fit
from .scene import Scene
from .settings import DefaultSettings
from .smoothing import smooth
from .solving import Choice, solve

SOLVER, SOLVER_FLOOR = 0.25, 0.02  # the weight of a segment's solved value beside a pixel's own evidence
OWN = 3.0  # the evidence for a class in a segment that holds its label
UNTAUGHT = -4 * UNIT  # the evidence for a class that the fit has not met
CONTEXT = 0.2
FEW = 150  # a view with this many labelled patches follows the refitted engine everywhere


@dataclass(frozen=True)
class Opinion:
    """What one fit makes of a view."""

    fit: Fit
    directions: np.ndarray
    found: np.ndarray
    cosines: np.ndarray
    evidence: np.ndarray


@dataclass(frozen=True)
class Answer:
    """A view's last answer, from which the next stroke's first result is made before any refit."""

    opinion: Opinion
    bonus: np.ndarray
    dots: np.ndarray


class DefaultEngine:
    def __init__(self, setup: Setup, settings: DefaultSettings) -> None:
        self._setup, self._settings, self._extractor = setup, settings, setup.extractor
        self._lessons: dict[Hashable, Lesson] = {}
        self._of_view: dict[bytes, set[Hashable]] = {}
        self._fits = Recent[Fit](3, lambda _: 1)
        self._contexts = Recent[Callable[[np.ndarray], np.ndarray]](2, lambda _: 1)
        self._scenes = Recent[Scene](24 << 20, lambda scene: 5 * scene.segments.nbytes)
        self._opinions = Recent[Opinion](48 << 20, _bytes)
        self._answers = Recent[Answer](80 << 20, lambda answer: _bytes(answer.opinion))

    @plain_blas()
    def study(self, view: View, labels: np.ndarray) -> Lesson:
        return lessons.study(view, self._extractor.tokens(view), filter_bank(view), labels)

    def check(self, lesson: Lesson) -> bool:
        return lessons.is_sound(lesson)

    def learn(self, key: Hashable, lesson: Lesson) -> None:
        self._lessons[key] = lesson
        self._of_view.setdefault(lesson["view"].tobytes(), set()).add(key)

    def forget(self, key: Hashable) -> None:
        self._of_view[self._lessons.pop(key)["view"].tobytes()].discard(key)

    def steps(self, view: View, fixed: np.ndarray | None, *, live: bool) -> Iterator[Estimate]:
        keys, own = frozenset(self._lessons), self._of_view.get(view.key.encode(), set())
        dots = self._dots(view, own, fixed)
        if (
            live
            and (last := self._answers.peek(view.key))
            and (new := np.where(dots == last.dots, -1, dots)).max() >= 0
        ):
            with plain_blas():
                scene, directions = self._scene(view), last.opinion.directions
                classes = np.union1d(last.opinion.fit.classes, dots[dots >= 0])
                reach = strokes.joined(scene, _indices(dots, classes), directions, len(classes))
                reach += strokes.alike(scene, _indices(new, classes), directions, len(classes))
            yield _estimate(scene, last.opinion, last.bonus, reach, classes)
        with plain_blas():
            opinion, scene = self._opinion(view, keys), self._scene(view)
            classes = np.union1d(opinion.fit.classes, dots[dots >= 0])
            reach = np.zeros((1, len(classes)), np.float32)
            if dots.max() >= 0:
                reach = strokes.joined(scene, _indices(dots, classes), opinion.directions, len(classes))
                count = int(np.count_nonzero(dots.max(1) >= 0))
                if own and view.whole and count < min(FEW, opinion.fit.patches / 3):
                    alike = strokes.alike(scene, _indices(dots, classes), opinion.directions, len(classes))
                    heeded = np.maximum(2 * reach, alike).max(1)
                    opinion = self._steadied(opinion, self._opinion(view, keys - own), scene, heeded, count)
        anchor = softmax(segment_evidence(opinion.evidence, scene.segments, scene.areas), 1)
        solved = solve(scene, opinion.fit, opinion.found, opinion.cosines, anchor, evolve=self._settings.evolve)
        for z, value, choice in solved if live else deque(solved, maxlen=1):
            bonus = SOLVER * self._settings.solver * np.log(z + SOLVER_FLOOR)
            self._answers.put(view.key, Answer(opinion, bonus, dots))
            yield _estimate(scene, opinion, bonus, reach, classes, value, choice)

    def _steadied(self, now: Opinion, before: Opinion, scene: Scene, heeded: np.ndarray, count: int) -> Opinion:
        """A few corrections mend what they touch or resemble. Elsewhere the other images' verdict stands."""
        novel = ~np.isin(now.fit.classes, before.fit.classes)
        heeded = heeded + novel[segment_evidence(now.evidence, scene.segments, scene.areas).argmax(1)]
        heeded = np.clip(heeded, (count / min(FEW, now.fit.patches / 3)) ** 2, 1).astype(np.float32)
        earlier = widened(before.evidence, before.fit.classes, now.fit.classes, UNTAUGHT)
        return replace(now, evidence=blended(earlier, now.evidence, heeded[scene.segments]))

    def _dots(self, view: View, own: set[Hashable], fixed: np.ndarray | None) -> np.ndarray:
        """The labels that this very view was given, as `lessons.label_dots`."""
        dots = np.full((view.grid[0] * view.grid[1], lessons.DOTS**2), -1, np.int16)
        for key in sorted(own, key=repr):
            dots[self._lessons[key]["patches"]] = self._lessons[key]["labels_dots"]
        if fixed is not None:
            given = lessons.label_dots(fixed, view.grid)
            np.copyto(dots, given, where=given >= 0)
        return dots

    def _scene(self, view: View) -> Scene:
        return self._scenes.get(view.key, partial(Scene, view))

    def _fit(self, keys: frozenset[Hashable]) -> Fit:
        def fitted() -> Fit:
            taught = {key: self._lessons[key] for key in keys}
            return Fit(taught, self._setup.classes, self._extractor.backbone, self._settings.guess)

        return self._fits.get(keys, fitted)

    def _opinion(self, view: View, keys: frozenset[Hashable]) -> Opinion:
        def formed() -> Opinion:
            with ThreadPoolExecutor(1) as aside:  # in what time the backbone leaves idle
                plain = aside.submit(lambda: (filter_bank(view), self._scene(view)))
                tokens, fit = self._extractor.tokens(view), self._fit(keys)
            filters, scene = plain.result()
            directions = fit.exemplars.metric.directions(tokens.reshape(-1, tokens.shape[2]))
            found, cosines = fit.exemplars.nearest(directions)
            votes = fit.votes(found, cosines)
            if not view.windows:  # the tiles of a bigger image would each pool differently, and show seams
                votes = pooled(votes, directions)
            if self._settings.context:
                belongs = self._contexts.get(keys, partial(self._context, fit))(tokens)[..., fit.classes].reshape(
                    votes.shape
                )
                votes = softmax(np.log(votes + 1e-3) + CONTEXT / fit.trust * belongs, 1)
            grids = directions.reshape(*view.grid, -1), votes.reshape(*view.grid, -1)
            weights = (JOINT, FINE, fit.trust) if self._settings.learned else (0.0, 0.0, 1.0)
            evidence = pixel_evidence(fit.learned, *grids, filters, weights)
            if self._settings.solver:
                smooth(evidence, scene.edges, scene.token)
            return Opinion(fit, directions, found, cosines, evidence)

        return self._opinions.get((view.key, keys), formed)

    def _context(self, fit: Fit) -> Callable[[np.ndarray], np.ndarray]:
        from ..hierarchy.context import Context

        classes, taught = self._setup.classes, [self._lessons[key] for key in fit.lessons]
        examples = [lessons.tokens_and_shares(lesson, classes) for lesson in taught[:: 1 + len(taught) // 100]]
        return Context(examples, classes, self._setup.groups, self._setup.progress).log_weights


def _bytes(opinion: Opinion) -> int:
    return opinion.evidence.nbytes + opinion.directions.nbytes + (8 << 20)  # the last for the fit that it keeps alive


def _indices(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return np.where(labels >= 0, np.searchsorted(classes, labels), -1)


def _estimate(
    scene: Scene,
    opinion: Opinion,
    bonus: np.ndarray,
    reach: np.ndarray,
    classes: np.ndarray,
    value: float | None = None,
    choice: Choice | None = None,
) -> Estimate:
    """From the pixels' evidence, the solver's S×K `bonus`, and the `reach` of the view's own labels of `classes`."""
    known = opinion.fit.classes
    bonus = widened(bonus.T, known, classes, SOLVER * np.log(SOLVER_FLOOR)).T
    bonus = bonus + OWN * reach - 100 * (~np.isin(classes, known) & (reach == 0))
    evidence = widened(opinion.evidence, known, classes, UNTAUGHT)
    parts = evidence, scene.segments, (bonus.T * UNIT).astype(np.int32, order="C")
    planes, labels = partial(Probabilities, *parts, opinion.fit.sharpness), partial(decided, *parts)
    if choice is None:
        return Estimate(planes, labels, scene.segments, classes=classes)
    extras = {} if choice.swapped is None else {"swapped": int(choice.swapped.sum())}
    return Estimate(planes, labels, scene.segments, value, choice.candidates, choice.influence, extras, classes)
