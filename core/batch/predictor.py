"""Predicts images a region at a time, while the features that are needed next are computed."""

from __future__ import annotations

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

import numpy as np

from ..arrays import UNLABELLED, Box, Sliceable
from ..engine.presets import TILED
from ..errors import blaming
from ..formats import Item, Pieces
from ..images import ImageSource

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler
    from ..labeling.result import Result


class KnownLabels(NamedTuple):
    """The labels that an image has already, which predicting it must keep. Both are int16 H×W."""

    fixed: Sliceable  # what the engine is told
    held: Sliceable  # what covers its answer: all that is not -1
    stamp: str = ""


class Predictor(Protocol):
    """A fitted labeler, here or on the worker that a task is sent to."""

    def regions(self, image: ImageSource) -> list[Box]: ...
    def label(self, image: ImageSource, region: Box, fixed: Sliceable | None) -> Result: ...


class LocalPredictor:
    """Lets many threads share a labeler, which must be taught nothing until `close`."""

    def __init__(self, labeler: Labeler) -> None:
        from ..parallel import plain_blas

        labeler.study()
        self.labeler, self._turn, self._held = labeler, threading.Lock(), ExitStack()
        self._features = ThreadPoolExecutor(1, "likewise-features")
        if labeler.engine in TILED:  # they switch the process's BLAS threads, whose number changes the rounding
            self._held.enter_context(plain_blas())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Finish the features that have begun. Callers then give up at their next region."""
        self._features.shutdown(cancel_futures=True)
        self._held.close()

    def regions(self, image: ImageSource) -> list[Box]:
        with blaming(image.path):
            _ = image[:1, :1], image.content_key  # decoded and hashed on the caller's thread, beside other work
            return self.labeler.regions(image.shape)

    def label(
        self, image: ImageSource, region: Box, fixed: Sliceable | None, then: ImageSource | None = None
    ) -> Result:
        """Meanwhile the next region's features are computed, or after the last one those of the image `then`."""
        with blaming(image.path):
            self._features.submit(self.labeler.prefetch, image, region).result()
            row, column = (region.top, region.right) if region.right < image.shape[1] else (region.bottom, 0)
            if row < image.shape[0]:
                self._features.submit(self.labeler.prefetch, image, Box(row, column, row + 1, column + 1))
            elif then is not None:
                self._features.submit(self.labeler.prefetch, then, Box(0, 0, 1, 1))
            with self._turn:
                return self.labeler.label(image, region, fixed)


def lazy_item(
    name: str, image: ImageSource, predictor: Predictor, known: KnownLabels | None, stamp: str, classes: int
) -> Item:
    """An export item whose labels and probabilities are predicted as its file is written."""
    shape, boxes = image.shape[:2], partial(predictor.regions, image)
    labels = Pieces(shape, np.int16, boxes, partial(_labels, predictor, image, known))
    probabilities = Pieces((*shape, classes), np.float32, boxes, partial(_probabilities, predictor, image, known))
    return Item(name, image, labels, probabilities, stamp)


def _labels(predictor: Predictor, image: ImageSource, known: KnownLabels | None, box: Box) -> np.ndarray:
    if known is None:
        return predictor.label(image, box, None).labels
    labels = np.array(known.held[box.slices])
    if (free := labels == UNLABELLED).any():
        np.copyto(labels, predictor.label(image, box, known.fixed).labels, where=free)
    return np.maximum(labels, UNLABELLED)


def _probabilities(predictor: Predictor, image: ImageSource, known: KnownLabels | None, box: Box) -> np.ndarray:
    probabilities = predictor.label(image, box, known.fixed if known else None).probabilities
    if known is None:
        return probabilities
    held = known.held[box.slices][..., None]
    return np.where(held == UNLABELLED, probabilities, held == np.arange(probabilities.shape[2]))
