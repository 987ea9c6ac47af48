"""Mixes appearance, token matching and shape interpolation, each as far as this plane bears it out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..features.view import View
from ..lru import LRUCache
from .interpolation import Registration, hardened, interpolate_shapes, register
from .matching import RADIUS, TokenMatches, nearest_tokens, transfer_labels
from .order import STROKE_REACH, Role

APPEARANCE = 0.75  # the IoU that the engine is taken to reach by appearance, until the other cues say otherwise
SELECTIVITY = 8  # a cue's weight is its rating to this power, since fixed mixes lose to the best cue alone
UNSUPPORTED = 0.05  # the agreement left to a cue that no other agrees with, so that their own ratings then decide
GOOD_AGREEMENT = 0.5  # IoU with the mix from which appearance is fully trusted to widen a correction
STROKE_SIGMA = 3  # tokens over which it does
OUTLINE_FLOOR = 0.02  # added to its probabilities, so that it can move an outline but not veto a region
NO_EVIDENCE = 0.5  # the IoU that stands in where two labellings show nothing but one class
SHAPE_REACH = 64  # planes, beyond which a key plane's shapes say nothing

# These don't depend on the labels, so they outlast a stroke.
_matches = LRUCache[TokenMatches](megabytes=16)
_registrations = LRUCache[Registration](megabytes=32)


class LabelledPlane(NamedTuple):
    """The same tile of another plane."""

    offset: int
    role: Role
    view: View
    tokens: np.ndarray
    labels: np.ndarray  # int16 H×W indices of classes, -1 unlabelled


class Cues:
    """What other planes say about one view. `others` begins with the nearest key plane.

    `shown` has a bool for each of the K classes: whether any key plane of the stack has it.
    """

    def __init__(self, view: View, tokens: np.ndarray, others: Sequence[LabelledPlane], shown: np.ndarray) -> None:
        self._shown, self._classes, self.shape = shown, len(shown), view.shape
        self._reach = STROKE_SIGMA * view.shape[0] / view.grid[0]

        def matches(other: LabelledPlane) -> TokenMatches:
            radius = RADIUS * (min(abs(other.offset), 2) if other.role == Role.KEY else 1)
            key = view.key, other.view.key, radius, tokens[0, 0].tobytes()
            return _matches.get(key, lambda: nearest_tokens(tokens, other.tokens, radius))

        def registered(other: LabelledPlane) -> Registration:
            return _registrations.get((view.key, other.view.key), lambda: register(view.rgb, other.view.rgb))

        finished = [(matches(o), o.view.rgb, self._one_hot(o.labels)) for o in others if o.role != Role.STROKES]
        self._matched = transfer_labels(view.rgb, view.grid, finished)

        keys = [other for other in others if other.role == Role.KEY and abs(other.offset) <= SHAPE_REACH]
        self._registration = registered(keys[0]) if keys else None
        shapes = [registered(key).carry(self._one_hot(key.labels)) for key in keys] or [np.zeros_like(self._matched)]
        self._constancy = 0.0  # the IoU to expect halfway, from how well one key plane's shapes fit the next
        if len(keys) > 1:
            # A key plane is the further the less it looks like this one, as far as looks say anything.
            alike = np.array([registered(key).correlation(*(each.labels for each in keys)) for key in keys])
            near, far = (1.01 - alike) * np.abs([key.offset for key in keys]) ** (1 - alike.mean() / 2)
            self._constancy = self._agreement(keys[0].labels, keys[1].labels) ** 0.5
            shapes[0] = interpolate_shapes(shapes[0], shapes[1], float(near / (near + far)))
        self._interpolated = shapes[0]

        self._strokes = []
        for other in sorted((o for o in others if o.role == Role.STROKES), key=lambda o: -abs(o.offset)):
            if not other.offset:
                self._strokes.append(self._one_hot(other.labels).astype(np.float32))
                continue
            strokes = (registration := registered(other)).carry(self._one_hot(other.labels))
            weight = registration.correlation(hardened(strokes)) * (1 - (abs(other.offset) / STROKE_REACH) ** 2)
            self._strokes.append(weight * strokes)

    def fuse(self, appearance: np.ndarray) -> np.ndarray:
        """float32 K×H×W probabilities, from the engine's."""
        new = np.where(self._shown[:, None, None], 0, appearance)
        usual, fused = appearance - new, appearance - new
        own, *weights = self.weights(appearance)
        for weight, cue in zip(weights, (self._matched, self._interpolated), strict=True):
            fused += np.float32(weight) * (cue * usual.sum(0) - cue.sum(0) * usual)  # where it is silent, no change
        fused += new
        # Where they agree on what is there, appearance has the finer outlines.
        sharpness = (1 - own) * self._agreement(hardened(appearance), hardened(fused)) ** 3 / 2
        fused *= (appearance + OUTLINE_FLOOR) ** np.float32(sharpness)
        fused /= fused.sum(0) + 1e-12
        for strokes in self._strokes:
            claimed = np.maximum(strokes, self._widened(strokes, appearance, fused))
            claimed /= np.maximum(claimed.sum(0), 1)
            fused += claimed - claimed.sum(0) * fused
        return fused.clip(0, 1)

    def _widened(self, strokes: np.ndarray, appearance: np.ndarray, fused: np.ndarray) -> np.ndarray:
        """Around strokes that contradict the other planes, what appearance gives their class, if it is any good."""
        widened, labels = np.zeros_like(strokes), hardened(fused)
        trust = min(self._agreement(hardened(appearance), labels) / GOOD_AGREEMENT, 1) ** 2
        for index, plane in enumerate(strokes):
            if (against := (plane > 0.5) & (labels != index)).any():
                distances = cv2.distanceTransform((~against).astype(np.uint8), cv2.DIST_L2, 3) / self._reach
                widened[index] = trust * plane.max() * np.exp(-(distances**2) / 2) * (appearance[index] - fused[index])
        return widened.clip(0, 1)

    def weights(self, appearance: np.ndarray) -> np.ndarray:
        """Of appearance, matching and interpolation. They sum to 1.

        Each cue rates itself with an estimate of its IoU, which counts as far as the closer of the other two agrees.
        """
        labels = [hardened(cue) for cue in (appearance, self._matched, self._interpolated)]
        likeness = self._registration.correlation(*labels) if self._registration else 0.0
        ratings = [APPEARANCE, self._expected_iou(self._matched, labels[1]), max(likeness**2, self._constancy)]
        between = [self._agreement(labels[index - 1], labels[index - 2]) for index in range(3)]  # of the other two
        support = [max(between[index - 1], between[index - 2]) + UNSUPPORTED for index in range(3)]
        # Planes that are all but the same vouch for it too, and so do a person's labels on either side.
        support[2] = max(support[2], likeness**SELECTIVITY, self._constancy)
        weights = np.multiply(ratings, support) ** SELECTIVITY
        return weights / weights.sum()

    def _one_hot(self, labels: np.ndarray) -> np.ndarray:
        return labels == np.arange(self._classes)[:, None, None]

    def _agreement(self, first: np.ndarray, second: np.ndarray) -> float:
        count, known = self._classes, (first >= 0) & (second >= 0)
        table = np.bincount(first[known].astype(np.intp) * count + second[known], minlength=count**2).reshape(count, -1)
        return _mean_iou(table.diagonal(), table.sum(0) + table.sum(1), alone=NO_EVIDENCE * known.any())

    def _expected_iou(self, votes: np.ndarray, labels: np.ndarray) -> float:
        """What the likeliest `labels` would score if the truth were drawn from the K×H×W `votes`."""
        known = labels >= 0
        shared, areas = (np.bincount(labels[known], each, self._classes) for each in (votes.max(0)[known], None))
        return _mean_iou(shared, np.where(areas > 0, areas + votes.sum((1, 2)), 0), alone=NO_EVIDENCE)


def _mean_iou(shared: np.ndarray, summed: np.ndarray, alone: float) -> float:
    """Over the classes that occur, but for the commonest, which any cue gets right. `alone` if there is no other."""
    others = np.setdiff1d(np.flatnonzero(summed), summed.argmax())
    return float(np.mean(shared[others] / (summed - shared)[others])) if len(others) else alone
