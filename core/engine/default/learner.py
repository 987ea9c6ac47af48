"""The instant learner: all that is fitted to the training set. Its cost is bounded, however big that is."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.special import softmax

from ...features.backbone import Backbone
from ...parallel import together
from ..base import EncodedSet
from ..network import Network
from . import constants as c
from . import pseudo_labels
from .classifier import Batch, fit_fine, fit_joint
from .encoding import compacted
from .exemplars import Exemplars, pooled
from .samples import Samples


class Learner:
    """The exemplars, and two networks: `joint` on a token's embedding and the filters, `fine` on the filters alone.

    Of the `listed` classes it knows only the K `classes` that have labels, each by its index among them.
    """

    def __init__(self, examples: EncodedSet, listed: int, backbone: Backbone, use_pseudo_labels: bool) -> None:
        self.classes, examples = compacted(examples, listed)
        self.listed, count = listed, len(self.classes)
        # By view first, so that one more stroke leaves the order as it was.
        self.examples = dict(sorted(examples.items(), key=lambda item: (item[1]["view"].tobytes(), repr(item[0]))))
        taught = list(self.examples.values())
        self.patches = sum(len(example["patches"]) for example in taught)
        budget, steps, self.vote_weight, self.sharpness = (
            float(np.interp(np.log(self.patches), np.log(c.PATCHES), values))
            for values in (c.SAMPLES, c.STEPS, c.VOTE_WEIGHT, c.SHARPNESS)
        )
        layers = backbone.layers(len(taught[0]["steps"]))
        self.vote_weight *= c.CLASSIC_VOTES if layers is None else 1
        pixels = Samples(taught, "pixels", count, int(budget))
        exemplars, fine = together(partial(Exemplars, self.examples, count, layers), partial(fit_fine, pixels))
        self.exemplars: Exemplars = exemplars
        self.fine: Network = fine
        self._contents = np.eye(count, dtype=np.float32)

        margins = Samples(taught, "margins", count, c.PSEUDO_SAMPLES if use_pseudo_labels else 0)
        ratios = margins.areas / np.maximum(pixels.areas, 1)
        stroked, thin = np.minimum(ratios, 1), np.interp(ratios, c.THIN, (0, 1))
        extents = (pixels.areas * (1 + c.STROKE_EXTENT * thin)).sum(0)
        self._class_weights = ((extents + 1) / (pixels.areas.sum(0) + 1)).astype(np.float32)
        weights = pixels.example_weights * extents**c.PRIOR
        embeddings = pixels.embeddings(exemplars.metric)
        batches = [Batch(embeddings, pixels.filters, pixels.one_hot(), pixels.sample_weights(weights))]
        share = (weights * stroked).sum() / weights.sum()
        if len(margins.labels):
            embeddings = margins.embeddings(exemplars.metric)
            votes = exemplars.votes(*exemplars.nearest(embeddings), temperature=0.15)
            targets = pseudo_labels.for_margins(pixels, margins, fine, votes)
            sample_weights = margins.sample_weights(weights * stroked) * targets.max(1)
            batches.append(Batch(embeddings, margins.filters, targets, sample_weights))
            as_strokes = (pixels.example_weights * stroked).sum(0)
            self._contents[:] = pseudo_labels.patch_contents(margins, targets, as_strokes)
        worth = max(share, 10 * (weights * thin).sum() / weights.sum()) > c.WORTH_PSEUDO_LABELS
        if use_pseudo_labels and worth and len((rest := Samples(taught, "rest", count, c.PSEUDO_SAMPLES)).labels):
            batches.append(self._self_labelled(rest, fit_joint(batches, 100), 2 * share * weights.sum(0)))
        self.joint = fit_joint(batches, round(steps / 50) * 50)

    def votes(self, neighbours: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        """M×K class probabilities by the M×J nearest exemplars."""
        votes = self.exemplars.votes(neighbours, cosines) * self._class_weights
        return votes / votes.sum(1, keepdims=True) @ self._contents

    def _self_labelled(self, rest: Samples, joint: Network, class_weights: np.ndarray) -> Batch:
        """Pixels far from any stroke, labelled by a first, short fit."""
        embeddings = rest.embeddings(self.exemplars.metric)
        votes = self.votes(*self.exemplars.nearest(embeddings))
        for example in np.unique(rest.examples):
            same = rest.examples == example
            votes[same] = pooled(votes[same], embeddings[same])
        unaries = c.JOINT_WEIGHT * joint(np.concatenate([embeddings, rest.filters], 1))
        unaries += 1.2 * self.vote_weight * np.log(votes + c.VOTE_FLOOR)
        unaries += 1.5 * c.FINE_WEIGHT * np.log(softmax(self.fine(rest.filters), 1) + c.FINE_FLOOR)
        return Batch(embeddings, rest.filters, *pseudo_labels.for_rest(rest, unaries, class_weights))
