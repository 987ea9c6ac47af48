"""The default smart click: a vote among outlines that are proposed round a click, and the region grown from it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Box, Sliceable
from ..lru import LRUCache
from .proposals import REGION, TOKENS, Proposal, Proposer, parts_at, round_part, tight, voted
from .regions import RegionGrower
from .selection import Click, Selector, checked_region, thinned
from .superpixels import embeddings_of

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

SIDE = 900  # pixels to which a part of an image is thinned
SMALL = 50 * 50  # pixels; on a bigger thing, the superpixels are fine enough to follow further clicks
SECOND_BEST = 2.0  # how far below the best score a proposal may be that further clicks leave


class SmartSelector(Selector):
    """A whole image that the engine takes in one piece needs no new features. Else `region` is seen as a picture."""

    def __init__(self, labeler: Labeler, image: Sliceable, region: Sequence[int] | None = None) -> None:
        self.region = checked_region(image, region)
        picture, step, side = image, 1, SIDE
        while len(labeler.regions(picture.shape)) > 1 or (picture is image and self.region != Box.whole(image.shape)):
            (picture, step), side = thinned(image, self.region, side), side * 3 // 4
        [(tile, view, tokens)] = labeler.features(picture)
        self.step, self._bounds = step * (tile.extent.shape[0] // view.shape[0]), Box.whole(view.shape)
        embeddings = embeddings_of(tokens).reshape(*tokens.shape[:2], -1)
        self.proposer, self._grower = Proposer(view.rgb, embeddings), RegionGrower(view.rgb, embeddings)
        self._scored = LRUCache[tuple[list[Proposal], np.ndarray]](items=24)

    def proposals(self, row: int, column: int, box: Box | None) -> list[Proposal]:
        """All for one click, or for a box with that middle, in the selector's own pixels."""
        if box is not None:
            grown = self._grower.grow([], box)[box.slices]
            return [*self.proposer.in_box(box), *tight(box, grown, REGION)]
        grown = self._grower.grow([Click(row, column)], None)
        parts = [each for part in [*parts_at(grown, row, column)][1:] for each in tight(self._bounds, part, TOKENS)]
        return [*self.proposer.round_click(row, column), *parts, *tight(self._bounds, grown, REGION)]

    def _choose(self, clicks: list[Click], box: Box | None) -> np.ndarray:
        clicks = list({click[:2]: click for click in clicks}.values())  # of two at one place, the later counts
        mask = self._proposed(clicks, box)
        mask = self._grower.grow(clicks, box) if mask is None else mask
        for row, column, add in clicks:
            mask[row, column] = add
        return mask

    def _proposed(self, clicks: list[Click], box: Box | None) -> np.ndarray | None:
        """None where the clicks ask for something that no proposal is, such as several parts of one big thing."""
        if box is not None:
            middle = (box.top + box.bottom) // 2, (box.left + box.right) // 2
            mask = self._vote(*middle, box, clicks)
            return None if clicks and (self._is_region(*middle, box) or np.prod(box.shape) > SMALL) else mask
        mask, removing = np.zeros(self._bounds.shape, bool), [click for click in clicks if not click.add]
        adding = [click for click in clicks if click.add]
        for click in adding:
            if mask[click[:2]]:
                continue
            if (own := self._vote(click.row, click.column, None, [click, *removing])) is None:
                return None
            own = round_part(own, click.row, click.column) if own[click[:2]] else own
            big = np.count_nonzero(own) > SMALL or self._is_region(*click[:2], None)
            if (big and len(clicks) > 1) or (own & mask).any():
                return None
            mask |= own
        return mask

    def _is_region(self, row: int, column: int, box: Box | None) -> bool:
        proposals, scores = self._with_scores(row, column, box)
        return proposals[int(scores.argmax())].kind == REGION

    def _with_scores(self, row: int, column: int, box: Box | None) -> tuple[list[Proposal], np.ndarray]:
        def scored() -> tuple[list[Proposal], np.ndarray]:
            proposals = self.proposals(row, column, box)
            return proposals, self.proposer.scores(proposals, row, column, box)

        return self._scored.get((row, column, box), scored)

    def _vote(self, row: int, column: int, box: Box | None, clicks: list[Click]) -> np.ndarray | None:
        """Among the proposals that agree with the clicks, if a good one does."""
        proposals, scores = self._with_scores(row, column, box)
        fitting = [n for n, each in enumerate(proposals) if all(each.contains(*c[:2]) == c.add for c in clicks)]
        if not fitting or (len(clicks) > (box is None) and scores[fitting].max() < scores.max() - SECOND_BEST):
            return None
        return voted([proposals[n] for n in fitting], scores[fitting], self._bounds.shape)
