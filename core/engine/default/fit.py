"""All that follows from the lessons alone. Its cost is bounded, however many they are."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial

import numpy as np
from scipy.special import softmax

from ...features.backbone import Backbone
from ...parallel import together
from ..base import Lesson
from ..network import Network
from . import guessing
from .evidence import FINE, FINE_FLOOR, JOINT, VOTE_FLOOR
from .exemplars import Exemplars, pooled
from .learned import Batch, Learned, fit_fine, fit_joint
from .lessons import compacted
from .samples import Samples

# As the labelled patches grow, training takes more of them and goes on longer, and comes to outweigh the exemplars.
PATCHES = (1000, 10_000, 40_000, 600_000)
SAMPLES = (12_000, 20_000, 32_000, 60_000)
STEPS = (300, 500, 700, 1500)
TRUST = (0.62, 0.5, 0.35, 0.2)
SHARPNESS = (1.0, 1.25, 1.36, 1.36)  # what the evidence is multiplied by, to be read as probabilities
CLASSIC_TRUST = 0.3
FLANKS = REST = 5000
PRIOR = 0.85  # a class counts by its area to this power
REGION = 100  # a stroke stands for so many times its area, or a class with only strokes would drown among masks
THIN = (2, 4)  # flank area over labelled area, between the mask of a small thing and a stroke
WORTH_GUESSING = 0.2  # the least share of the training that strokes need, for the rest of their images to join


class Fit:
    """It knows only the `classes` that have labels, by their index in that list."""

    def __init__(self, lessons: Mapping[Hashable, Lesson], listed: int, backbone: Backbone, guess: bool) -> None:
        self.classes, lessons = compacted(lessons, listed)
        self.listed, classes = listed, len(self.classes)
        # By view first, so that one more stroke leaves the order as it was.
        self.lessons = dict(sorted(lessons.items(), key=lambda item: (item[1]["view"].tobytes(), repr(item[0]))))
        taught = list(self.lessons.values())
        self.patches = sum(len(lesson["patches"]) for lesson in taught)
        budget, steps, self.trust, self.sharpness = (
            float(np.interp(np.log(self.patches), np.log(PATCHES), values))
            for values in (SAMPLES, STEPS, TRUST, SHARPNESS)
        )
        layers = backbone.layers(len(taught[0]["steps"]))
        self.trust *= CLASSIC_TRUST if layers is None else 1
        pixels = Samples(taught, "pixels", classes, int(budget))
        exemplars, fine = together(partial(Exemplars, self.lessons, classes, layers), partial(fit_fine, pixels))
        self.exemplars: Exemplars = exemplars
        self._contents = np.eye(classes, dtype=np.float32)

        flanks = Samples(taught, "flanks", classes, FLANKS if guess else 0)
        ratios = flanks.areas / np.maximum(pixels.areas, 1)
        stroked, thin = np.minimum(ratios, 1), np.interp(ratios, THIN, (0, 1))
        extents = (pixels.areas * (1 + REGION * thin)).sum(0)
        self._loudness = ((extents + 1) / (pixels.areas.sum(0) + 1)).astype(np.float32)
        weights = pixels.voices * extents**PRIOR
        directions = pixels.directions(exemplars.metric)
        batches = [Batch(directions, pixels.filters, pixels.certain(), pixels.chances(weights))]
        share = (weights * stroked).sum() / weights.sum()
        if len(flanks.labels):
            directions = flanks.directions(exemplars.metric)
            votes = exemplars.votes(*exemplars.nearest(directions), temperature=0.15)
            labels = guessing.flank_labels(pixels, flanks, fine, votes)
            batches.append(Batch(directions, flanks.filters, labels, flanks.chances(weights * stroked) * labels.max(1)))
            self._contents[:] = guessing.patch_contents(flanks, labels, (pixels.voices * stroked).sum(0))
        worth = max(share, 10 * (weights * thin).sum() / weights.sum()) > WORTH_GUESSING
        if guess and worth and len((rest := Samples(taught, "rest", classes, REST)).labels):
            batches.append(self._guessed(rest, fit_joint(batches, 100), fine, 2 * share * weights.sum(0)))
        self.learned = Learned(fit_joint(batches, round(steps / 50) * 50), fine)

    def votes(self, found: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        """M×K: the classes that the exemplars `found` speak for."""
        votes = self.exemplars.votes(found, cosines) * self._loudness
        return votes / votes.sum(1, keepdims=True) @ self._contents

    def _guessed(self, rest: Samples, joint: Network, fine: Network, weights: np.ndarray) -> Batch:
        directions = rest.directions(self.exemplars.metric)
        votes = self.votes(*self.exemplars.nearest(directions))
        for lesson in np.unique(rest.lessons):
            same = rest.lessons == lesson
            votes[same] = pooled(votes[same], directions[same])
        evidence = JOINT * joint(np.concatenate([directions, rest.filters], 1))
        evidence += 1.2 * self.trust * np.log(votes + VOTE_FLOOR)
        evidence += 1.5 * FINE * np.log(softmax(fine(rest.filters), 1) + FINE_FLOOR)
        return Batch(directions, rest.filters, *guessing.rest_labels(rest, evidence, weights))
