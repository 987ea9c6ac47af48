"""Export items whose labels are worked out while their file is written, a region at a time."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ..arrays import UNLABELLED, Box
from ..errors import BackboneUnavailable, LikewiseError
from ..formats import Item, Pieces
from ..images import ImageSource
from .overlap import following, steady_blas, warm
from .teachers import Given

if TYPE_CHECKING:
    from ..arrays import Sliceable
    from ..labeling.labeler import Labeler
    from ..labeling.result import Result


class Oracle(Protocol):
    """A taught labeler, here or on the worker that an item is sent to."""

    def regions(self, image: ImageSource) -> list[Box]: ...
    def label(self, image: ImageSource, region: Box, fixed: Sliceable | None) -> Result: ...


class SharedLabeler:
    """Lets many threads use one labeler that has studied, so that reading, features, labelling and writing overlap.

    Features and labelling each have one thread of their own. That keeps their big arrays in two of the allocator's
    pools, and not in one for each caller.
    """

    def __init__(self, labeler: Labeler) -> None:
        self.labeler = labeler
        self._held = ExitStack()
        self._held.enter_context(steady_blas(labeler))
        self._features = ThreadPoolExecutor(1, "likewise-features")
        self._labelling = ThreadPoolExecutor(1, "likewise-labelling")

    def stop(self) -> None:
        """Finish what has begun. Callers then give up at their next region."""
        for stage in (self._features, self._labelling):
            stage.shutdown(cancel_futures=True)
        self._held.close()

    def regions(self, image: ImageSource) -> list[Box]:
        warm(image)
        return self.labeler.regions(image.shape)

    def label(self, image: ImageSource, region: Box, fixed: Sliceable | None) -> Result:
        try:
            self._features.submit(self.labeler.prefetch, image, region).result()
            if after := following(region, image.shape):
                self._features.submit(self.labeler.prefetch, image, after)
            return self._labelling.submit(self.labeler.label, image, region, fixed).result()
        except BackboneUnavailable:
            raise
        except LikewiseError as error:
            raise LikewiseError(naming(str(image.path), error)) from error


def naming(path: str, error: LikewiseError) -> str:
    """The error's line with the image named in it, which the engine's own errors can't do."""
    return str(error) if str(Path(path)) in str(error) else f"{path}: {error}"


def item_on_demand(
    name: str, image: ImageSource, oracle: Oracle, given: Given | None, stamp: str, *, probabilities: int = 0
) -> Item:
    """`probabilities` is the number of classes, if they are wanted too."""
    shape, boxes = image.shape[:2], partial(oracle.regions, image)
    labels = Pieces(shape, np.int16, boxes, partial(_labels, oracle, image, given))
    if not probabilities:
        return Item(name, image, labels, stamp=stamp)
    chances = Pieces((*shape, probabilities), np.float32, boxes, partial(_probabilities, oracle, image, given))
    return Item(name, image, labels, chances, stamp)


def _labels(oracle: Oracle, image: ImageSource, given: Given | None, box: Box) -> np.ndarray:
    if given is None:
        return oracle.label(image, box, None).labels
    labels = np.array(given.held[box.slices])
    if (free := labels == UNLABELLED).any():
        np.copyto(labels, oracle.label(image, box, given.fixed).labels, where=free)
    return np.maximum(labels, UNLABELLED)


def _probabilities(oracle: Oracle, image: ImageSource, given: Given | None, box: Box) -> np.ndarray:
    chances = oracle.label(image, box, given.fixed if given else None).probabilities
    if given is None:
        return chances
    held = given.held[box.slices][..., None]
    return np.where(held == UNLABELLED, chances, held == np.arange(chances.shape[2]))
