"""The instant learner: all that is fitted to the training set. Its cost is bounded, however big that is."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.special import softmax

from ...features.backbone import Backbone
from ...features.filters import COLOUR
from ...parallel import together
from ..base import EncodedSet
from ..network import Network
from . import constants as c
from . import pseudo_labels
from .classifier import Batch, concatenated, fit_fine, fit_joint
from .encoding import compacted
from .exemplars import Exemplars, pooled
from .familiarity import Familiarity
from .outlines import refine
from .samples import Samples
from .sampling import class_totals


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
        no_tokens, evenly = np.zeros((len(pixels.labels), 0)), pixels.sample_weights(pixels.example_weights)
        balanced = Batch(no_tokens, pixels.filters, pixels.one_hot(), evenly)
        exemplars, fine = together(partial(Exemplars, self.examples, count, layers), partial(fit_fine, balanced))
        self.exemplars: Exemplars = exemplars
        self.fine: Network = fine
        self.familiarity = Familiarity(taught, layers)
        self._contents = np.eye(count, dtype=np.float32)  # what a patch with each label really holds

        # How much margin each class has in each example tells masks from strokes, which stand for more than they cover.
        beside = Samples(taught, "margins", count, 0).areas
        ratios = beside / np.maximum(pixels.areas, 1)
        stroked, thin = np.minimum(ratios, 1), np.interp(ratios, c.THIN, (0, 1))
        extents = (pixels.areas * (1 + c.STROKE_EXTENT * thin)).sum(0)
        self._class_weights = ((extents + 1) / (pixels.areas.sum(0) + 1)).astype(np.float32)
        weights = pixels.example_weights * extents**c.PRIOR
        batch = Batch(pixels.embeddings(exemplars.metric), *balanced[1:3], pixels.sample_weights(weights))

        if use_pseudo_labels and beside.any():
            among = pseudo_labels.covering(beside)
            margins, rest = (Samples(taught, kind, count, n, among) for kind, n in c.PSEUDO_SAMPLES.items())
            batches = [batch, self._beside_strokes(pixels, margins, stroked, weights)]
            as_strokes, share = (pixels.example_weights * stroked).sum(0), (weights * stroked).sum() / weights.sum()
            if max(share, 10 * (weights * thin).sum() / weights.sum()) > c.WORTH_PSEUDO_LABELS:
                found = self._self_labelled(batches, pixels, margins, rest, share * weights.sum(0), as_strokes)
                batches = [batch, batches[1].weighted(c.MARGIN_WEIGHT), found]
                more = found._replace(embeddings=found.embeddings[:, :0])
                balanced = concatenated([balanced, more.balanced(c.PSEUDO_WEIGHT * as_strokes)])
                self.fine = fit_fine(balanced.with_varied_gain())
            batch = concatenated(batches)
        self.fine_weight, self.fine_floor = _fine_weighting(self.fine, balanced)
        self.joint = fit_joint(batch.with_varied_gain(), round(steps / 50) * 50)

    def votes(self, neighbours: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        """M×K class probabilities by the M×J nearest exemplars."""
        votes = self.exemplars.votes(neighbours, cosines) * self._class_weights
        return votes / votes.sum(1, keepdims=True) @ self._contents

    def _beside_strokes(self, pixels: Samples, margins: Samples, stroked: np.ndarray, weights: np.ndarray) -> Batch:
        """The margins, labelled by how much they look like their strokes. The votes learn what a patch holds."""
        embeddings = margins.embeddings(self.exemplars.metric)
        votes = self.exemplars.votes(*self.exemplars.nearest(embeddings), temperature=0.15)
        targets = pseudo_labels.for_margins(pixels, margins, self.fine, votes)
        self._contents[:] = pseudo_labels.patch_contents(margins, targets, (pixels.example_weights * stroked).sum(0))
        return Batch(embeddings, margins.filters, targets, margins.sample_weights(weights * stroked) * targets.max(1))

    def _self_labelled(
        self,
        batches: list[Batch],
        pixels: Samples,
        margins: Samples,
        rest: Samples,
        class_weights: np.ndarray,
        stroked: np.ndarray,
    ) -> Batch:
        """The unlabelled pixels of stroked images, labelled by a first, short fit whose outlines are then refined.

        The K classes have these total weights among the strokes, and `stroked` shares of their labels are strokes.
        """
        embeddings = np.concatenate([batches[1].embeddings, rest.embeddings(self.exemplars.metric)])
        parts = [(s.filters, s.examples, s.places(), s.sample_areas()) for s in (margins, rest)]
        filters, examples, places, areas = (np.concatenate(both) for both in zip(*parts, strict=True))
        votes = self.votes(*self.exemplars.nearest(embeddings))
        unaries = c.JOINT_WEIGHT * fit_joint(concatenated(batches), 100)(np.concatenate([embeddings, filters], 1))
        unaries += 1.5 * c.FINE_WEIGHT * np.log(softmax(self.fine(filters), 1) + c.FINE_FLOOR)
        first, refined = np.empty_like(votes), np.empty_like(votes)
        for example in np.unique(examples):
            same, own = np.flatnonzero(examples == example), pixels.examples == example
            voted = pooled(votes[same], embeddings[same], np.s_[-600:])
            first[same] = softmax(unaries[same] + 1.2 * self.vote_weight * np.log(voted + c.VOTE_FLOOR), 1)
            strokes = pixels.filters[own, COLOUR], pixels.labels[own]
            refined[same] = refine(first[same], filters[same, COLOUR], places[same], areas[same], *strokes)
        count, labels, reach = len(class_weights), refined.argmax(1), np.sqrt(areas)
        # The votes err as the first fit did, so they are corrected as it was, as far as they come from strokes.
        moves = np.eye(count)[first.argmax(1)].T @ (refined * reach[:, None]) + 1e-3 * np.eye(count)
        moves = stroked[:, None] * moves / moves.sum(1, keepdims=True) + np.diag(1 - stroked)
        self._contents[:] = self._contents @ moves
        # A class counts by both what was drawn of it and what was found.
        found = (class_totals(labels, areas, count) + pixels.areas.sum(0)) ** c.PRIOR
        totals = c.PSEUDO_WEIGHT * np.sqrt(class_weights * found * class_weights.sum() / found.sum())
        return Batch(embeddings, filters, refined, pseudo_labels.certainty(first, refined, examples) * reach).balanced(
            totals
        )


def _fine_weighting(fine: Network, batch: Batch) -> tuple[float, float]:
    """The fine network's weight and floor, by how seldom it errs on the batch that it was trained on."""
    error = np.average(fine(batch.filters).argmax(1) != batch.targets.argmax(1), weights=batch.sample_weights)
    weight, floor = (
        np.interp(error, c.FINE_ERRORS, ends) for ends in zip(c.DECISIVE, (c.FINE_WEIGHT, c.FINE_FLOOR), strict=True)
    )
    return float(weight), float(floor)
