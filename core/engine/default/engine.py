"""The `default` and `classic` engines: fitting a model, and predicting with it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import softmax

from ...features.filters import filter_bank
from ...features.view import View
from ...lru import LRUCache
from ...parallel import plain_blas
from ..base import Decoders, EncodedExample, EncodedSet, Engine, Estimate, Setup
from ..decoder.model import Decoder
from . import constants as c
from . import encoding, propagation
from .exemplars import pooled
from .graph import SuperpixelGraph, superpixel_graph
from .late_classes import without_outdated
from .learner import Learner
from .settings import DefaultSettings
from .smoothing import smooth
from .solver import Coefficients, solve
from .unaries import UNIT, Probabilities, best_classes, blended, pixel_unaries, superpixel_unaries, widened


@dataclass(frozen=True)
class Unaries:
    """A model's scores for a view, before the solver and before the view's own labels spread."""

    classes: np.ndarray  # the K class ids that the model knows
    values: np.ndarray  # int16 K×H×W log probabilities times `UNIT`, 0 for each pixel's best class
    sharpness: float
    embeddings: np.ndarray  # M×width, of the view's patches
    neighbours: np.ndarray  # M×J exemplars
    cosines: np.ndarray  # M×J
    novelty: np.ndarray  # M, over 1 where a patch is unlike all that was taught

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.embeddings.nbytes


class DefaultEngine(Engine):
    def __init__(self, setup: Setup, settings: DefaultSettings) -> None:
        self.setup, self.settings = setup, settings
        self._models = LRUCache["DefaultModel"](items=3)
        self.unaries = LRUCache[Unaries](megabytes=48, items=6)
        # Each view's last unaries, solver offsets and own labels, from which `preview` answers before any refit.
        self.latest = LRUCache[tuple[Unaries, np.ndarray, np.ndarray]](
            megabytes=48, items=8, size=lambda entry: entry[0].nbytes
        )

    @plain_blas()
    def encode(self, view: View, labels: np.ndarray) -> EncodedExample:
        return encoding.encode(view, self.setup.extractor.tokens(view), filter_bank(view), labels)

    def check(self, example: EncodedExample) -> bool:
        return encoding.is_sound(example)

    @plain_blas()
    def fit(self, examples: EncodedSet) -> DefaultModel:
        return self._models.get(frozenset(examples), partial(DefaultModel, self, examples))

    @plain_blas()
    def preview(self, examples: EncodedSet, view: View, fixed: np.ndarray | None) -> Estimate | None:
        if (latest := self.latest.peek(view.key)) is None:
            return None
        (unaries, offsets, before), points = latest, encoding.own_labels(examples, view, fixed)
        if (new := np.where(points == before, -1, points)).max() < 0:
            return None
        graph, pixels = superpixel_graph(view), encoding.own_pixels(examples, view, fixed)
        classes = np.union1d(unaries.classes, pixels[1])
        own = propagation.OwnLabels(graph, *pixels, classes)
        reach = propagation.geodesic(graph, own, unaries.embeddings)
        reach += own.alike * propagation.similar(graph, new, unaries.embeddings, classes)
        return _estimate(graph, unaries, offsets, reach, classes)


class DefaultModel:
    def __init__(self, engine: DefaultEngine, examples: EncodedSet) -> None:
        self._engine, self._given, self._settings = engine, examples, engine.settings
        self._examples = examples = without_outdated(examples, engine.setup.classes)
        self.learner = Learner(examples, engine.setup.classes, engine.setup.extractor.backbone, self._settings.guess)

    def predict(
        self, view: View, fixed: np.ndarray | None, *, live: bool, decoders: Decoders = ()
    ) -> Iterator[Estimate]:
        points = encoding.own_labels(self._examples, view, fixed)
        with plain_blas():
            unaries, graph = self.unaries(view), superpixel_graph(view)
            pixels = encoding.own_pixels(self._examples, view, fixed)
            classes = np.union1d(unaries.classes, pixels[1])
            reach, touched = np.zeros((1, len(classes)), np.float32), np.zeros(len(graph.areas), np.float32)
            if len(pixels[0]) and points.max() >= 0:
                own = propagation.OwnLabels(graph, *pixels, classes)
                reach = propagation.geodesic(graph, own, unaries.embeddings)
                similar = own.alike * propagation.similar(graph, points, unaries.embeddings, classes)
                touched = np.maximum(2 * reach, similar).max(1).clip(0, 1)
                unaries = self._localised(unaries, view, points, touched)
            for decoder in decoders:
                unaries = self._decoded(decoder, unaries, view, touched)
        anchor = softmax(superpixel_unaries(unaries.values, graph.segments, graph.areas), 1)
        steps = solve(graph, self.learner, unaries.neighbours, unaries.cosines, anchor, evolve=self._settings.evolve)
        for z, value, coefficients in steps if live else deque(steps, maxlen=1):
            offsets = c.SOLVER_WEIGHT * self._settings.solver * np.log(z + c.SOLVER_FLOOR)
            self._engine.latest.put(view.key, (unaries, offsets, points))
            yield _estimate(graph, unaries, offsets, reach, classes, value, coefficients)

    def unaries(self, view: View) -> Unaries:
        return self._engine.unaries.get((view.key, frozenset(self._examples)), partial(self._unaries, view))

    def _unaries(self, view: View) -> Unaries:
        learner, settings = self.learner, self._settings
        with ThreadPoolExecutor(1) as aside:  # in what time the backbone leaves idle
            plain = aside.submit(lambda: (filter_bank(view), superpixel_graph(view)))
            tokens = self._engine.setup.extractor.tokens(view)
        filters, graph = plain.result()
        embeddings = learner.exemplars.metric.embed(tokens.reshape(-1, tokens.shape[2]))
        neighbours, cosines = learner.exemplars.nearest(embeddings)
        votes = learner.votes(neighbours, cosines)
        if not view.windows:  # the tiles of a bigger image would each pool differently, and show seams
            votes = pooled(votes, embeddings)
        if settings.context:
            prior = self._context(tokens)[..., learner.classes].reshape(votes.shape)
            votes = softmax(np.log(votes + 1e-3) + c.CONTEXT_WEIGHT / learner.vote_weight * prior, 1)
        grids = embeddings.reshape(*view.grid, -1), votes.reshape(*view.grid, -1)
        weights = (c.JOINT_WEIGHT, learner.fine_weight, learner.vote_weight) if settings.learned else (0.0, 0.0, 1.0)
        values = pixel_unaries(learner.joint, learner.fine, *grids, filters, weights, learner.fine_floor)
        if settings.solver and view.fineness == 1:  # in a tiny image every pixel is on an edge
            smooth(values, graph.edges, graph.token)
        novelty = learner.familiarity.novelty(tokens, grids[1].argmax(2)).ravel()
        return Unaries(learner.classes, values, learner.sharpness, embeddings, neighbours, cosines, novelty)

    def _localised(self, now: Unaries, view: View, points: np.ndarray, touched: np.ndarray) -> Unaries:
        """A few corrections mend the superpixels `touched`. Elsewhere the model of the other images stands."""
        others = {key: example for key, example in self._given.items() if not encoding.is_of(example, view)}
        share = np.count_nonzero(points.max(1) >= 0) / min(c.FEW_PATCHES, self.learner.patches / 3)
        if share >= 1 or not view.whole or len(others) == len(self._examples):
            return now
        graph, before = superpixel_graph(view), self._engine.fit(others).unaries(view)
        is_new = ~np.isin(now.classes, before.classes)
        shares = touched + is_new[superpixel_unaries(now.values, graph.segments, graph.areas).argmax(1)]
        shares = np.clip(shares, float(share) ** 2, 1).astype(np.float32)[graph.segments]
        earlier = widened(before.values, before.classes, now.classes, c.UNTAUGHT * UNIT)
        return replace(now, values=blended(earlier, now.values, shares))

    def _decoded(self, decoder: Decoder, now: Unaries, view: View, touched: np.ndarray) -> Unaries:
        """With a decoder mixed in. It stands back from what labels that it has not seen touch or resemble."""
        graph, own = superpixel_graph(view), {key for key, e in self._examples.items() if encoding.is_of(e, view)}
        shares = np.full(len(graph.areas), decoder.share, np.float32)
        if not (own and own <= decoder.basis["tiles"].keys()):
            shares *= 1 - touched
        logits = decoder.logits(view, self._engine.setup.extractor.tokens(view))
        return replace(
            now, values=decoder.mixed(now.values, now.classes, logits, shares[graph.segments], 1 / now.sharpness)
        )

    @cached_property
    def _context(self) -> Callable[[np.ndarray], np.ndarray]:
        from ..hierarchy.context import ContextPrior

        setup, keys = self._engine.setup, list(self.learner.examples)
        grids = [encoding.tokens_and_shares(self._examples[k], setup.classes) for k in keys[:: 1 + len(keys) // 100]]
        return ContextPrior(grids, setup.classes, setup.groups, setup.progress).log_weights


def _estimate(
    graph: SuperpixelGraph,
    unaries: Unaries,
    offsets: np.ndarray,
    reach: np.ndarray,
    classes: np.ndarray,
    value: float | None = None,
    coefficients: Coefficients | None = None,
) -> Estimate:
    """From the unaries, the solver's S×K `offsets` to them, and the `reach` of the view's own labels of `classes`."""
    offsets = widened(offsets.T, unaries.classes, classes, c.SOLVER_WEIGHT * np.log(c.SOLVER_FLOOR)).T
    offsets = offsets + c.OWN_WEIGHT * reach - 100 * (~np.isin(classes, unaries.classes) & (reach == 0))
    values = widened(unaries.values, unaries.classes, classes, c.UNTAUGHT * UNIT)
    parts = values, graph.segments, (offsets.T * UNIT).astype(np.int32, order="C")
    novelty = unaries.novelty[graph.patches] * (1 - reach.max(1).clip(0, 1))
    sharpness = (unaries.sharpness * np.interp(novelty, *c.DOUBT)).astype(np.float32)
    planes, labels = partial(Probabilities, *parts, sharpness), partial(best_classes, *parts)
    unfamiliar = float(np.average(novelty > 1, weights=graph.areas))
    estimate = Estimate(planes, labels, graph.segments, value, classes=classes, unfamiliar=unfamiliar)
    if coefficients is None:
        return estimate
    extras = {} if coefficients.swapped is None else {"swapped": int(coefficients.swapped.sum())}
    return replace(estimate, candidates=coefficients.candidates, influence=coefficients.influence, extras=extras)
