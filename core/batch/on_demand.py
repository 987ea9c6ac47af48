"""Export items whose labels are worked out while their file is written, a region at a time."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ..arrays import UNLABELLED, Box
from ..errors import BackboneUnavailable, Cancelled, LikewiseError
from ..formats import Item, Pieces
from ..images import ImageFile
from .overlap import warm
from .teachers import Given

if TYPE_CHECKING:
    from ..arrays import Sliceable
    from ..labeling.labeler import Labeler
    from ..labeling.result import Result


class Oracle(Protocol):
    """A taught labeler, here or on the worker that an item is sent to."""

    def regions(self, image: ImageFile) -> list[Box]: ...
    def label(self, image: ImageFile, region: Box, fixed: Sliceable | None) -> Result: ...


class SharedLabeler:
    """Gives threads turns at one labeler, so that one reads or writes while another labels."""

    def __init__(self, labeler: Labeler) -> None:
        self.labeler = labeler
        self._stopped = False
        self._turn = threading.Lock()

    def stop(self) -> None:
        """Make the threads give up at their next region."""
        self._stopped = True

    def regions(self, image: ImageFile) -> list[Box]:
        warm(image)
        with self._turn_for(image):
            return self.labeler.regions(image.shape)

    def label(self, image: ImageFile, region: Box, fixed: Sliceable | None) -> Result:
        with self._turn_for(image):
            return self.labeler.label(image, region, fixed)

    @contextmanager
    def _turn_for(self, image: ImageFile) -> Iterator[None]:
        with self._turn:
            if self._stopped:
                raise Cancelled
            try:
                yield
            except BackboneUnavailable:
                raise
            except LikewiseError as error:
                raise LikewiseError(naming(str(image.path), error)) from error


def naming(path: str, error: LikewiseError) -> str:
    """The error's line with the image named in it, which the engine's own errors can't do."""
    return str(error) if str(Path(path)) in str(error) else f"{path}: {error}"


def item_on_demand(
    name: str, image: ImageFile, oracle: Oracle, given: Given | None, stamp: str, *, probabilities: int = 0
) -> Item:
    """`probabilities` is the number of classes, if they are wanted too."""
    shape, boxes = image.shape[:2], partial(oracle.regions, image)
    labels = Pieces(shape, np.int16, boxes, partial(_labels, oracle, image, given))
    if not probabilities:
        return Item(name, image, labels, stamp=stamp)
    chances = Pieces((*shape, probabilities), np.float32, boxes, partial(_probabilities, oracle, image, given))
    return Item(name, image, labels, chances, stamp)


def _labels(oracle: Oracle, image: ImageFile, given: Given | None, box: Box) -> np.ndarray:
    if given is None:
        return oracle.label(image, box, None).labels
    labels = np.array(given.held[box.slices])
    if (free := labels == UNLABELLED).any():
        np.copyto(labels, oracle.label(image, box, given.fixed).labels, where=free)
    return np.maximum(labels, UNLABELLED)


def _probabilities(oracle: Oracle, image: ImageFile, given: Given | None, box: Box) -> np.ndarray:
    chances = oracle.label(image, box, given.fixed if given else None).probabilities
    if given is None:
        return chances
    held = given.held[box.slices][..., None]
    return np.where(held == UNLABELLED, chances, held == np.arange(chances.shape[2]))
