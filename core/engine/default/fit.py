"""All that follows from the lessons alone. Its cost is bounded, however many they are."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial

import numpy as np

from ..base import Lesson
from ..parallel import together
from .exemplars import Exemplars
from .flanks import guess, patch_contents
from .knobs import P
from .learned import Learned, fit_fine, fit_joint
from .samples import Samples

# As the labelled patches grow, training takes more of them and goes on longer, and comes to outweigh the exemplars.
PATCHES = (1000, 10_000, 40_000, 600_000)
SAMPLES = (12_000, 20_000, 32_000, 60_000)
STEPS = (300, 500, 700, 1500)
TRUST = (0.75, 0.5, 0.35, 0.2)
FLANKS = 6000
SEARCH_FLANKS = 16


class Fit:
    """`families` numbers the tokens' channels, those in one unit alike."""

    def __init__(self, lessons: Mapping[Hashable, Lesson], classes: int, families: np.ndarray) -> None:
        # By view first, so that one more stroke leaves the order as it was.
        self.lessons = dict(sorted(lessons.items(), key=lambda item: (item[1]["view"].tobytes(), repr(item[0]))))
        taught = list(self.lessons.values())
        plenty = np.log(sum(len(lesson["patches"]) for lesson in taught) + 1)
        budget, steps, self.trust = (float(np.interp(plenty, np.log(PATCHES), y)) for y in (SAMPLES, STEPS, TRUST))
        pixels, flanks = Samples(taught, "pixels", classes, int(budget)), Samples(taught, "flanks", classes, FLANKS)
        exemplars, fine = together(partial(Exemplars, self.lessons, classes, families), partial(fit_fine, pixels))
        self.exemplars: Exemplars = exemplars
        self.untaught = pixels.areas.sum(0) == 0
        self.contents = np.eye(classes, dtype=np.float32)

        weights = pixels.voices * pixels.areas.sum(0) ** P.prior
        parts = [(pixels.directions(exemplars.metric), pixels.filters, pixels.certain(), pixels.chances(weights))]
        if len(flanks.labels):
            directions = flanks.directions(exemplars.metric)
            guesses = guess(pixels, flanks, fine, exemplars.votes(*exemplars.nearest(directions, SEARCH_FLANKS), 0.15))
            stroked = np.minimum(flanks.areas / np.maximum(pixels.areas, 1), 1)
            parts.append(
                (directions, flanks.filters, guesses, flanks.chances(weights * stroked) * guesses.max(1) * P.share)
            )
            self.contents[:] = patch_contents(flanks, guesses, (pixels.voices * stroked).sum(0))
        directions, filters, targets, chances = (np.concatenate(part) for part in zip(*parts, strict=True))
        self.learned = Learned(fit_joint(directions, filters, targets, chances, round(steps / 50) * 50), fine)
