"""Lets a `Labeler`'s answer for one plane lean on other planes."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ..arrays import UNLABELLED, Box, Sliceable
from ..errors import FileError
from ..labeling.examples import labelled_pieces
from ..labeling.tiling import Tile, working_labels
from ..parallel import plain_blas
from .fusion import Cues, LabelledPlane
from .order import Neighbour, Role

if TYPE_CHECKING:
    from ..engine.base import Estimate
    from ..labeling.labeler import Labeler


class Spreading:
    """The `adjust` of `Labeler.label` for one plane, whose own labels are `fixed`.

    `neighbours` are in the order of `StackOrder.references`. Classes other than `key_classes` go by appearance alone.
    """

    def __init__(
        self,
        labeler: Labeler,
        image: Sliceable,
        neighbours: Sequence[Neighbour],
        key_classes: Collection[int],
        fixed: Sliceable | None = None,
    ) -> None:
        self._labeler, self._image, self._key_classes = labeler, image, list(key_classes)
        self._neighbours = [*neighbours, *([] if fixed is None else [Neighbour(0, Role.STROKES, image, fixed)])]
        self._last: tuple[Tile, Cues | None] | None = None  # for the solver's iterations on one tile

    def __call__(self, tile: Tile, estimate: Estimate) -> Estimate:
        count = len(self._labeler.classes)
        classes = np.arange(count) if estimate.classes is None else estimate.classes
        if self._last is None or self._last[0] != tile:
            self._last = tile, self._cues(tile, classes)
        if (cues := self._last[1]) is None:
            return estimate

        @cache
        def probabilities() -> np.ndarray:
            planes = (plane.astype(np.float32, copy=False) for plane in estimate.probabilities()[:])
            return cues.fuse(np.stack([cv2.resize(plane, cues.shape[::-1]) for plane in planes]))

        return dataclasses.replace(estimate, probabilities=probabilities, labels=None)

    def _cues(self, tile: Tile, classes: np.ndarray) -> Cues | None:
        labeler, others = self._labeler, []
        places = np.full(len(labeler.classes) + 1, UNLABELLED, np.int16)
        places[classes] = np.arange(len(classes))
        [(_, view, tokens)] = labeler.features(self._image, tile.core)
        seen, shrink = tile.extent.clipped(Box.whole(self._image.shape)), tile.extent.shape[0] // view.shape[0]
        for offset, role, image, labels in self._neighbours:
            with suppress(FileError):  # a damaged plane is named when its own turn comes
                if pieces := labelled_pieces(labels, seen, len(labeler.classes), "The labels"):
                    [(_, other, other_tokens)] = labeler.features(image, tile.core)
                    working = places[working_labels(pieces, tile.extent, shrink)]
                    others.append(LabelledPlane(offset, role, other, other_tokens, working))
        if all(other.role == Role.STROKES for other in others):
            return None
        with plain_blas():
            return Cues(view, tokens, others, np.isin(classes, self._key_classes))
