"""Predicts images a region at a time, while the features that are needed next are computed."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..annotations import Instances
from ..arrays import UNLABELLED, Box, Progress, Sliceable, no_progress
from ..engine.default.constants import UNFAMILIAR_SHARE
from ..engine.presets import TILED
from ..errors import blaming
from ..formats import TiledArray
from ..images import ImageSource
from ..stacks.order import Coverage, Neighbour

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler
    from ..labeling.result import Result


@dataclass(frozen=True)
class KnownLabels:
    """The labels that an image has already, which predicting it must keep."""

    fixed: Sliceable  # int16 H×W: what the engine is told
    held: Sliceable  # int16 H×W: what covers its answer, which is all that is not -1
    objects: Callable[[], Instances] = Instances
    stamp: str = ""
    coverage: Coverage | None = None  # of `fixed`, if it has any label


@dataclass(frozen=True)
class ImageQuery:
    """An image to predict, with all that bears on it besides the model."""

    image: ImageSource
    known: KnownLabels | None = None
    neighbours: Sequence[Neighbour] = ()  # other planes of its stack
    key_classes: frozenset[int] = frozenset()  # those that the stack's key planes show

    def options(self, labeler: Labeler) -> dict[str, Any]:
        """The keyword arguments of `Labeler.label` and `steps`."""
        options: dict[str, Any] = {}
        if self.known:
            options |= {"fixed": self.known.fixed, "objects": self.known.objects() if labeler.counted else None}
        if self.neighbours:
            from ..stacks.spreading import Spreading

            options["adjust"] = Spreading(labeler, self.image, self.neighbours, self.key_classes, options.get("fixed"))
        return options

    def labels(self, result: Result | None, box: Box) -> np.ndarray:
        """int16: the known labels of a box, over its result if it needed one."""
        held = self.known.held[box.slices] if self.known else UNLABELLED
        predicted = result.labels if result else UNLABELLED
        return np.where(held == UNLABELLED, predicted, np.maximum(held, UNLABELLED)).astype(np.int16, copy=False)

    def probabilities(self, result: Result) -> np.ndarray:
        """float32 H×W×K: the result's, and 0 or 1 where labels are known."""
        if self.known is None:
            return result.probabilities
        held = self.known.held[result.region.slices][..., None]
        return np.where(held == UNLABELLED, result.probabilities, held == np.arange(result.probabilities.shape[2]))

    def is_open(self, box: Box) -> bool:
        """Whether any pixel of the box is left to predict."""
        return not self.known or bool((self.known.held[box.slices] == UNLABELLED).any())


class Novelty:
    """Whether an image is unfamiliar, from the results for its regions. One that comes again counts once."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._limit, self._areas = UNFAMILIAR_SHARE * shape[0] * shape[1], dict[Box, float]()

    def add(self, result: Result) -> None:
        self._areas[result.region] = result.unfamiliar_share * math.prod(result.region.shape)

    @property
    def unfamiliar(self) -> bool:
        return sum(self._areas.values()) > self._limit


class Totals:
    """What the results for an image's regions add up to."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        from ..labeling.objects import ObjectJoiner

        self._joiner, self._confidence, self._pixels = ObjectJoiner(), 0.0, 0
        self.novelty = Novelty(shape)

    def add(self, result: Result) -> Self:
        self._joiner.add(result)
        self.novelty.add(result)
        self._confidence += float(result.confidence.sum(dtype=np.float64))
        self._pixels += int(np.count_nonzero(result.labels >= 0))
        return self

    @property
    def confidence(self) -> float:
        """The mean probability of the likeliest class, over the pixels that are present."""
        return self._confidence / max(self._pixels, 1)

    def objects(self) -> Instances:
        return self._joiner.instances()


class Predictor:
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

    def label(self, query: ImageQuery, region: Box, then: ImageSource | None = None) -> Result:
        """Meanwhile the next region's features are computed, or after the last one those of the image `then`."""
        with blaming((image := query.image).path):
            self._features.submit(self.labeler.prefetch, image, region).result()
            row, column = (region.top, region.right) if region.right < image.shape[1] else (region.bottom, 0)
            if row < image.shape[0]:
                self._features.submit(self.labeler.prefetch, image, Box(row, column, row + 1, column + 1))
            elif then is not None:
                self._features.submit(self.labeler.prefetch, then, Box(0, 0, 1, 1))
            with self._turn:
                return self.labeler.label(image, region, **query.options(self.labeler))

    def results(
        self, query: ImageQuery, progress: Progress = no_progress, then: ImageSource | None = None
    ) -> Iterator[tuple[Box, Result | None]]:
        """Each region of the image with its result, or with None if the known labels cover it."""
        regions = self.regions(query.image)
        for done, region in enumerate(regions):
            if len(regions) > 1:
                progress("Labelling tiles", done, len(regions))
            yield region, self.label(query, region, then) if query.is_open(region) else None


PredictorOf = Callable[[], Predictor]
"""Gives the predictor of the process that calls it: this one, or the worker that a task was sent to."""


def lazy_labels(image: ImageSource, predictor: PredictorOf, predict: Callable[[Box], np.ndarray]) -> Sliceable:
    """int16 H×W, of which each region is predicted as it is read from top to bottom."""
    return TiledArray(image.shape[:2], np.int16, partial(_regions, predictor, image), predict)


def lazy_probabilities(
    image: ImageSource, classes: int, predictor: PredictorOf, predict: Callable[[Box], np.ndarray]
) -> Sliceable:
    """float32 H×W×K, likewise."""
    return TiledArray((*image.shape[:2], classes), np.float32, partial(_regions, predictor, image), predict)


def _regions(predictor: PredictorOf, image: ImageSource) -> list[Box]:
    return predictor().regions(image)
