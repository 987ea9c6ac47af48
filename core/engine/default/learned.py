"""Fitting the learned per-pixel term: one network on tokens and filters together, and one on the fine filters alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..base import Lesson
from ..filters import PER_SCALE, SIGMAS
from ..network import Network, train
from ..parallel import each, spans, together
from .drawing import draw, tally
from .exemplars import Exemplars
from .knobs import P
from .lessons import tokens_at

GAP_STEPS = (0.25, 0.5, 0.8, 1.2)  # flanks are judged in bands of distance from their strokes, in tokens


@dataclass(frozen=True)
class Learned:
    """Both networks take raw inputs: `joint` the metric's directions and then the filters, `fine` the filters."""

    joint: Network
    fine: Network


class _Samples:
    """Pixels or flanks drawn from the lessons."""

    def __init__(self, lessons: Sequence[Lesson], kind: str, classes: int, budget: int) -> None:
        self._kind, self._classes = kind, classes
        self._chosen = list(zip(lessons, draw(lessons, f"labels_{kind}", classes, budget), strict=True))
        self.labels, self.filters = self.gathered(f"labels_{kind}"), self.gathered(f"filters_{kind}").astype(np.float32)
        self.lessons = np.repeat(np.arange(len(lessons)), [len(picks) for _, picks in self._chosen])
        self.areas = np.array([tally(le[f"labels_{kind}"], le[f"areas_{kind}"], classes) for le in lessons])

    def gathered(self, name: str) -> np.ndarray:
        return np.concatenate([lesson[name][picks] for lesson, picks in self._chosen])

    def chances(self, weights: np.ndarray) -> np.ndarray:
        """Each sample's even part of `weights`, which has one for each lesson and class."""
        places = self.lessons * self._classes + self.labels
        return weights.ravel()[places] / np.bincount(places)[places]

    def directions(self, exemplars: Exemplars, out: np.ndarray) -> None:
        places = self.gathered(f"places_{self._kind}")
        starts = np.searchsorted(self.lessons, np.arange(len(self._chosen) + 1))

        def fill(span: slice) -> None:
            tokens = np.empty((span.stop - span.start, len(self._chosen[0][0]["steps"])), np.float32)
            for index in np.unique(self.lessons[span]):
                lesson, start, stop = (
                    self._chosen[index][0],
                    max(starts[index], span.start),
                    min(starts[index + 1], span.stop),
                )
                tokens_at(lesson["tokens"], lesson["steps"], places[start:stop], tokens[start - span.start :])
            out[span] = exemplars.metric.directions(tokens)

        each(fill, spans(len(places), 1024))


def fit(lessons: Sequence[Lesson], classes: int, families: np.ndarray, named: dict) -> tuple[Exemplars, Learned]:
    pixels, flanks = _Samples(lessons, "pixels", classes, P.samples), _Samples(lessons, "flanks", classes, P.flanks)
    mean, units = pixels.filters.mean(0), pixels.filters.std(0) + np.float32(1e-3)
    # A lesson counts by the root of its area, so that a stroke is heard beside a mask.
    among_lessons = pixels.areas**P.img / np.maximum((pixels.areas**P.img).sum(0), 1e-9)
    certain = np.eye(classes, dtype=np.float32)[pixels.labels]
    exemplars, fine = together(
        lambda: Exemplars(named, classes, families),
        lambda: _fine(pixels.filters, certain, pixels.chances(among_lessons), mean, units),
    )

    width, count = exemplars.metric.width, len(pixels.labels)
    x = np.empty((count + len(flanks.labels), width + len(mean)), np.float32)
    pixels.directions(exemplars, x[:count, :width])
    flanks.directions(exemplars, x[count:, :width])
    x[:, width:] = (np.concatenate([pixels.filters, flanks.filters]) - mean) * (P.fg / P.tg / units)
    weights = among_lessons * pixels.areas.sum(0) ** (1 - P.bal)
    targets, chances = certain, pixels.chances(weights)
    if len(flanks.labels):
        guesses = _guesses(pixels, flanks, fine, exemplars, x[count:, :width])
        targets = np.concatenate([certain, guesses])
        weights = weights * np.minimum(flanks.areas / np.maximum(pixels.areas, 1), 1) * P.share
        chances = np.concatenate([chances, flanks.chances(weights) * guesses.max(1)])
    x *= P.tg
    targets = targets * np.float32(1 - P.sm) + np.float32(P.sm / classes)
    noise = np.where(np.arange(x.shape[1]) < width, P.tn * P.tg / np.sqrt(width), 0).astype(np.float32)
    joint = train(x, targets, chances, noise, hidden=P.hidden, steps=P.steps, rate=0.01, decay=P.decay)
    gains = np.concatenate([np.full(width, P.tg, np.float32), P.fg / units])
    return exemplars, Learned(_on_raw(joint, np.pad(mean, (width, 0)), gains), fine)


def _fine(
    filters: np.ndarray, targets: np.ndarray, chances: np.ndarray, mean: np.ndarray, units: np.ndarray
) -> Network:
    gains = 1 / units
    gains[PER_SCALE * (len(SIGMAS) - 1) : PER_SCALE * len(SIGMAS)] = 0  # the widest scale is as coarse as a token
    noise = (P.fn * (gains > 0)).astype(np.float32)
    net = train((filters - mean) * gains, targets, chances, noise, hidden=32, steps=150, rate=0.02, decay=0.05)
    return _on_raw(net, mean, gains)


def _on_raw(net: Network, mean: np.ndarray, gains: np.ndarray) -> Network:
    first = net.first * gains[:, None]
    return Network(first, net.first_bias - mean @ first, net.second, net.second_bias)


def _guesses(
    pixels: _Samples, flanks: _Samples, fine: Network, exemplars: Exemplars, directions: np.ndarray
) -> np.ndarray:
    """N×K probabilities for the flanks. They show the joint network the edges that strokes keep away from.

    Beside a stroke in a wide region, pixels look as the stroke does. Beside a thin thing they don't. So the fine
    network's belief in the stroke's class, at each distance and relative to the stroke itself, tells how likely a
    flank is to be of that class. The exemplars say what else it might be, and its own looks then decide.
    """
    classes, own = exemplars.classes, np.eye(exemplars.classes, dtype=bool)[flanks.labels]
    on_strokes = softmax(fine(pixels.filters), 1)[np.arange(len(pixels.labels)), pixels.labels]
    on_strokes = tally(pixels.labels, on_strokes, classes) / np.maximum(tally(pixels.labels, None, classes), 1)
    looks = softmax(fine(flanks.filters), 1)
    bands = np.digitize(flanks.gathered("gaps"), GAP_STEPS) * classes + flanks.labels
    beside = np.bincount(bands, looks[own])[bands] / np.bincount(bands)[bands]
    stays = np.clip((beside / (on_strokes[flanks.labels] + 1e-6)) ** P.pw, 0.01, 0.98)[:, None]
    found, cosines = exemplars.nearest(directions, P.J)
    others = (exemplars.votes(found, softmax(cosines / 0.15, 1)) + 0.02) * (pixels.areas.sum(0) > 0) * ~own
    guesses = np.where(own, stays, (1 - stays) * others / (others.sum(1, keepdims=True) + 1e-9)) * (looks + 0.1) ** P.fa
    return (guesses / guesses.sum(1, keepdims=True)).astype(np.float32)
