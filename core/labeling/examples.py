"""One taught image: its labels in pieces, and what the scales need to know of it."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property

import numpy as np

from ..annotations import Instances
from ..arrays import UNLABELLED, Box, Sliceable
from ..cache import Arrays, DiskCache, digest
from ..errors import LikewiseError
from .channel_choice import MANY, channel_moments
from .channels import ChosenChannels
from .exposure import IntensitySample, cached_sample
from .intensity import coarse_scale, crops, has_fixed_range, measured_range
from .scale import SMALL, blurriness, label_sizes, thinnest_width
from .tiling import working_labels

PIECE = 1536  # a multiple of every usual shrink

Pieces = list[tuple[Box, np.ndarray]]


def channels_of(image: Sliceable, name: str) -> int:
    """The number of channels, once the array is known to be an image."""
    if len(image.shape) not in (2, 3) or 0 in image.shape or np.dtype(image.dtype).kind not in "biuf":
        raise LikewiseError(f"{name} must be H×W or H×W×C numbers, not {image.dtype} of shape {tuple(image.shape)}.")
    return image.shape[2] if len(image.shape) == 3 else 1


def check_label_map(labels: Sliceable, image: Sliceable, name: str) -> None:
    if tuple(labels.shape) != tuple(image.shape[:2]):
        raise LikewiseError(f"{name} have shape {tuple(labels.shape)}, but the image has {tuple(image.shape[:2])}.")
    if np.dtype(labels.dtype).kind not in "biu":
        raise LikewiseError(f"{name} must be integers, not {labels.dtype}.")


def labelled_pieces(labels: Sliceable, region: Box, classes: int, name: str) -> Pieces:
    """int16 copies of the parts of `region` that hold labels. A lazy map's `boxes()` says where to look."""
    boxes = getattr(labels, "boxes", lambda: [region])()
    pieces = []
    for box in (part for whole in boxes if not (near := whole.clipped(region)).empty for part in near.tiles(PIECE)):
        values = np.asarray(labels[box.slices])
        least, most = int(values.min()), int(values.max())
        if least < UNLABELLED or most >= classes:
            wrong = most if most >= classes else least
            raise LikewiseError(f"{name} hold {wrong}, but class ids go from 0 to {classes - 1}, and -1 is unlabelled.")
        if most >= 0:
            pieces.append((box, values.astype(np.int16)))
    return pieces


class Example:
    """With a `stamp` that names their content, neither image nor labels is read while the cache has the answers."""

    def __init__(
        self,
        name: str,
        image: Sliceable,
        labels: Sliceable,
        classes: int,
        stamp: str | None,
        objects: Callable[[], Instances] = Instances,
        later: Sequence[int] = (),
        strokes: Sliceable | None = None,
    ) -> None:
        self.name, self.image, self._classes, self._read_objects = name, image, classes, objects
        self._labels: Sliceable | Pieces = labels
        self.later = sorted(later)
        if not all(0 <= class_id < classes for class_id in later):
            raise LikewiseError(f"The later classes of {name} must be ids from 0 to {classes - 1}, not {self.later}.")
        self.strokes: Pieces = []
        if strokes is not None and self.later:
            check_label_map(strokes, image, f"The strokes of {name}")
            self.strokes = labelled_pieces(strokes, Box.whole(image.shape), classes, f"The strokes of {name}")
        if stamp is None or isinstance(labels, np.ndarray):  # the caller may go on painting in it
            self._labels = self.pieces()
        self.stamp = stamp or digest(
            self._content,
            *(part for piece in self.pieces() for part in piece),
            *(each.runs.array for each in self.objects),
            *self.later,
            *(part for piece in self.strokes for part in piece),
        )
        self._survey: Arrays | None = None
        self._sample: IntensitySample | None = None
        self._narrowed: dict[tuple[int, ...], Example] = {}

    def narrowed(self, picked: tuple[int, ...]) -> Example:
        """With only these channels, numbered from 1; or with none named, itself."""
        twin = self._narrowed.get(picked) if picked else self
        if twin is None:
            twin = copy(self)
            twin.image, twin.stamp = ChosenChannels(self.image, picked), digest(self.stamp, picked)
            twin._content, twin._survey, twin._sample = digest(self._content, picked), None, None
            self._narrowed = {picked: twin}
        return twin

    @cached_property
    def _content(self) -> str:
        if key := getattr(self.image, "content_key", None):
            return key
        # Reading all of a lazy array to name it could take hours, so it is taken to be new. Its tiles are still known.
        return digest(self.image) if isinstance(self.image, np.ndarray) else uuid.uuid4().hex

    @cached_property
    def objects(self) -> Instances:
        return self._read_objects()

    def pieces(self) -> Pieces:
        """Its labels, and then those of its objects, which lie on top."""
        if isinstance(self._labels, list):
            return self._labels
        channels_of(self.image, self.name)
        check_label_map(self._labels, self.image, f"The labels of {self.name}")
        whole = Box.whole(self.image.shape)
        pieces = labelled_pieces(self._labels, whole, self._classes, f"The labels of {self.name}")
        for cell in whole.tiles(PIECE) if len(self.objects) else ():
            if boxes := [each.box for each in self.objects.in_box(cell)]:
                box = Box(*np.min(boxes, 0)[:2].tolist(), *np.max(boxes, 0)[2:].tolist()).clipped(cell)
                if (values := self.objects.labels(box)).max() >= 0:
                    pieces.append((box, values))
        return pieces

    @property
    def surveyed(self) -> bool:
        return self._survey is not None

    def survey(self, cache: DiskCache) -> Arrays:
        """`channels`; `range`, empty if the dtype fixes it; and `sizes` for `choose_scale`, empty without labels.

        An image with many channels also has its `channel_moments`.
        """
        if self._survey is None:
            self._survey = cache.fetch(digest("labels' survey", self.stamp), lambda: self._surveyed(cache))
        return self._survey

    def intensity_sample(self, cache: DiskCache) -> IntensitySample:
        if self._sample is None:
            self._sample = cached_sample(self._content, self.image, cache)
        return self._sample

    def _surveyed(self, cache: DiskCache) -> Arrays:
        pieces, side = self.pieces(), max(self.image.shape[:2])
        sizes = np.zeros((0, 5))
        looks = cache.fetch(digest("looks", self._content), self._looks)
        if pieces:
            thinnest = thinnest_width(self.image, pieces) if side > SMALL else math.inf
            sizes = np.array([[side, *self._label_sizes(pieces), looks["blur"].item(), thinnest]])
        channels = channels_of(self.image, self.name)
        moments = channel_moments(self.image, pieces) if pieces and channels >= MANY else {}
        return {"channels": np.array([channels]), "range": looks["range"], "sizes": sizes} | moments

    def _looks(self) -> Arrays:
        fixed, big = has_fixed_range(self.image.dtype), max(self.image.shape[:2]) > SMALL
        samples = crops(self.image) if big or not fixed else []
        measured = np.zeros((0, 2)) if fixed else measured_range(samples)
        blur = blurriness(samples, coarse_scale([measured]) if len(measured) else ((0, 255),)) if big else 1.0
        return {"range": measured, "blur": np.array([blur])}

    def _label_sizes(self, pieces: Pieces) -> tuple[float, float]:
        side = max(self.image.shape[:2])
        if side <= SMALL:
            return side / 8, side / 8
        corners = np.array([box for box, _ in pieces])
        around = Box(*corners[:, :2].min(0).tolist(), *corners[:, 2:].max(0).tolist())
        shrink = math.ceil(max(around.shape) / 2000)
        return label_sizes(working_labels(pieces, around, shrink), shrink)
