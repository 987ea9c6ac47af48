"""Distillation: for a big job, a decoder that needs no backbone learns the full engine's answers on a sample of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ..arrays import UNLABELLED, Progress
from ..engine.base import Estimate
from ..engine.decoder import process
from ..engine.decoder.model import UNIT, Decoder
from ..engine.decoder.samples import Sample, channels
from ..features.view import View
from .resample import likeliest
from .result import UNFAMILIAR_SHARE

TILES, CHECKED = 48, 3  # sampled from the job; one in so many is kept out of the training, to check on
LEAST_CHECKED = 8
LOSS = 0.01  # of IoU, that the student may be expected to lose on average, and twice that on any class
SLACK = 1.25  # times the greatest doubt and strangeness that passed the check are still accepted
CONTEXT = (1.0, 3.0)  # in tokens: the scales at which the student sees its surroundings
EVERY = 2  # rows and columns are compared


@dataclass(frozen=True, eq=False)
class Student:
    """It answers for a tile that is like those it was checked on, and about which it is as sure."""

    decoder: Decoder
    units: list[float]  # each summary feature's spread
    summaries: list[list[float]]  # of the tiles that it learnt from
    most_doubt: float
    most_strangeness: float
    loss: float  # the mean IoU that it lost in the check, by the teacher's probabilities

    def estimate(self, view: View) -> Estimate | None:
        """None if the full engine should answer."""
        logits, doubt, strangeness = self.judged(view)
        if doubt > self.most_doubt or strangeness > self.most_strangeness:
            return None
        return Estimate(partial(_probabilities, logits), partial(likeliest, logits), classes=self.decoder.classes)

    def judged(self, view: View) -> tuple[np.ndarray, float, float]:
        """Its int16 K×H×W logits, its mean doubt, and the distance to the most similar tile that it learnt from."""
        logits = self.decoder.logits(view, context := _context(view))
        doubt = 1 - _probabilities(logits[:, ::4, ::4]).max(0).mean()
        distances = cdist([_summary(context) / self.units], np.divide(self.summaries, self.units), "chebyshev")
        return logits, float(doubt), float(distances.min())

    def to_bytes(self) -> bytes:
        return replace(self.decoder, basis=vars(self) | {"decoder": None}).to_bytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Student:
        decoder = Decoder.from_bytes(content)
        return replace(cls(**decoder.basis), decoder=decoder)


class _Verdict(NamedTuple):
    """On a checked tile. `overlaps` is 2×2×K: the teacher's and the student's expected intersection and union."""

    doubt: float
    strangeness: float
    overlaps: np.ndarray


def distil(
    views: Iterable[View], teacher: Callable[[View], Estimate], classes: np.ndarray, steps: int, progress: Progress
) -> Student | None:
    """A student for the taught `classes`, or None if none can be trusted with any of these views."""
    samples, checked = [], []
    for index, view in enumerate(views):
        progress("Sampling the job", index, TILES)
        estimate = teacher(view)
        assert estimate.labels and estimate.classes is not None
        if estimate.unfamiliar > UNFAMILIAR_SHARE:  # such tiles stay strange to the student, and so get marked
            continue
        if index % CHECKED == 0:
            planes = estimate.probabilities()[:, ::EVERY, ::EVERY]
            present = True if view.absent is None else ~view.absent[::EVERY, ::EVERY]
            checked.append((view, (planes * present).astype(np.float16)))
        else:
            labels = estimate.classes[estimate.labels()].astype(np.int16)
            labels[False if view.absent is None else view.absent] = UNLABELLED
            samples.append(Sample.of(view, _context(view), labels))
    # A class that the sample lacks could be lost from the whole job unnoticed.
    shown = {k for _, planes in checked for k in np.unique(planes.argmax(0)).tolist()}
    if min(len(checked), len(samples)) < LEAST_CHECKED or len(shown) < len(classes):
        return None
    weights = process.train(samples, len(samples), classes, steps, progress, background=False)[-1]
    summaries = np.array([_summary(sample.tokens * sample.steps) for sample in samples])
    student = Student(Decoder(weights, classes), (summaries.std(0) + 0.005).tolist(), summaries.tolist(), 0, 0, 0)
    verdicts = sorted((_verdict(student, *pair) for pair in checked), key=lambda verdict: verdict.doubt)
    for count in range(len(verdicts), LEAST_CHECKED - 1, -1):
        doubts, strangeness, overlaps = zip(*verdicts[:count], strict=True)
        hits, unions = np.sum(overlaps, 0).swapaxes(0, 1)
        taught, learnt = hits / np.maximum(unions, 1)
        losses = taught - learnt
        if losses.mean() <= LOSS and losses.max() <= 2 * LOSS and hits[0].min() >= 1:
            most_doubt = max(doubts) * (SLACK if count == len(verdicts) else 1)
            return replace(
                student, most_doubt=most_doubt, most_strangeness=SLACK * max(strangeness), loss=float(losses.mean())
            )
    return None


def _verdict(student: Student, view: View, planes: np.ndarray) -> _Verdict:
    """The teacher's probabilities stand for the truth, so a difference costs only as much as the teacher is sure."""
    logits, doubt, strangeness = student.judged(view)
    present, overlaps = planes.any(0), []
    for labels in (planes.argmax(0), logits[:, ::EVERY, ::EVERY].argmax(0)):
        chosen = (labels == np.arange(len(planes))[:, None, None]) & present
        hits = (planes * chosen).sum((1, 2), dtype=float)
        overlaps.append([hits, planes.sum((1, 2), dtype=float) + chosen.sum((1, 2)) - hits])
    return _Verdict(doubt, strangeness, np.array(overlaps))


def _probabilities(logits: np.ndarray) -> np.ndarray:
    return softmax(logits * np.float32(1 / UNIT), 0)


def _context(view: View) -> np.ndarray:
    """What stands in for tokens: each patch's mean and spread of each channel, and those of its surroundings."""
    planes = []
    for channel in cv2.split(channels(view)):
        mean, square = (cv2.resize(p, view.grid[::-1], interpolation=cv2.INTER_AREA) for p in (channel, channel**2))
        planes += [mean, np.sqrt(np.maximum(square - mean**2, 0))]
    return np.stack([*planes, *(cv2.GaussianBlur(p, (0, 0), sigma) for sigma in CONTEXT for p in planes)], -1)


def _summary(context: np.ndarray) -> np.ndarray:
    """A tile's darkest, typical and brightest patches, and its flattest, typical and roughest."""
    own = context[..., : context.shape[2] // (1 + len(CONTEXT))]
    return np.percentile(own, (1, 50, 99), (0, 1)).ravel()
