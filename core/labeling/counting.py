"""Counted classes: what a `Labeler` does with objects, when it is taught them and when it finds them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..annotations import Instance, Instances, from_numbers
from ..arrays import UNLABELLED, Box, Sliceable
from ..engine.base import EncodedExample
from ..engine.decoder.model import Decoder
from ..engine.objects.classifier import describe_objects, encode_classes
from ..engine.objects.depth import DEEP, depth_targets
from ..engine.objects.finder import ObjectFinder, encode_objects, nearest_number
from ..engine.objects.surroundings import NEAR, completed
from ..engine.objects.watershed import distance_inside
from ..errors import LikewiseError
from ..features.extractor import Extractor
from ..features.filters import filter_bank
from ..features.view import View
from ..parallel import plain_blas
from .objects import SEAM, TileObjects, masks_of
from .result import TileResult

NO_OBJECT = 65535  # what a 16-bit object mask has where nothing is said


class Counting:
    """`counted` are the ids of the counted classes."""

    def __init__(self, classes: Sequence[str], counted: Sequence[str], extractor: Extractor) -> None:
        if unknown := [name for name in counted if name not in classes]:
            raise LikewiseError(f"{unknown[0]!r} can't be counted, since it is not among the classes.")
        self.counted = [index for index, name in enumerate(classes) if name in counted]
        self._others = [index for index, name in enumerate(classes) if name not in counted]
        if self.counted and not self._others:
            raise LikewiseError('Objects lie on something: add a class that is not counted, such as "background".')
        named = [index for index in self._others if classes[index].lower() == "background"]
        self._background = (self._others if len(self._others) == 1 else named)[:1]
        self._extractor = extractor

    def instances(self, objects: Sliceable | Instances, labels: Sliceable | None, name: str) -> Instances:
        """The outlined objects of counted classes. An object number has the class of most of its `labels`."""
        if isinstance(objects, Instances):
            return objects.where(np.isin(objects.classes, self.counted) & ~objects.box_only)
        if not self.counted:
            raise LikewiseError(f"{name} need a counted class: make the Labeler with counted=[…].")
        found, classed = from_numbers(objects, 0), Instances() if labels is None else from_numbers(objects, labels)
        result = []
        for each in found:
            if labelled := classed.get(each.id):
                if labelled.label not in self.counted:
                    wrong = f"number {each.id} lies on class {labelled.label}, which is not counted"
                    raise LikewiseError(f"{name} don't fit the labels: {wrong}.")
                result.append(labelled)
            elif each.id != NO_OBJECT or NO_OBJECT - 1 in found.ids:
                if len(self.counted) > 1:
                    raise LikewiseError(f"{name} need labels that give their classes, and number {each.id} has none.")
                result.append(replace(each, label=self.counted[0]))
        return Instances(result)

    @plain_blas()
    def completed(self, view: View, labels: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """A view's labels, with the background that its outlined objects imply, if there is such a class."""
        if not self._background or not numbers.any():
            return labels
        # Further objects get the commonest class, only so that they are found. Classes are learnt from outlines.
        label = self.counted[np.argmax([len(np.unique(numbers[labels == k])) for k in self.counted])]
        result = completed(self._extractor.tokens(view), filter_bank(view), labels, numbers, self._background[0], label)
        if len(self._others) == 1:
            return result
        # What is no object may then be another area: the background is only what is much nearer to an object.
        areas = np.isin(labels, self._others) & (labels != self._background[0])
        to_object, to_area = distance_inside(~np.isin(result, self.counted)), distance_inside(~areas)
        return np.where((result == self._background[0]) & (to_object > np.minimum(to_area / 4, NEAR)), labels, result)

    def maps(self, labels: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """float32 H×W×1 for the decoder to learn: each pixel's depth within its object, and -1 where it is unknown."""
        known = (numbers > 0) | np.isin(labels, self._others)
        return np.where(known, depth_targets(numbers)[..., DEEP], np.float32(-1))[..., None]

    @plain_blas()
    def encode(self, view: View, labels: np.ndarray, numbers: np.ndarray) -> EncodedExample:
        if not numbers.any():
            return {}
        tokens, classes = self._extractor.tokens(view), np.where(np.isin(labels, self.counted), labels, UNLABELLED)
        outlines = encode_objects(tokens, filter_bank(view), numbers, np.isin(labels, self._others))
        return outlines | encode_classes(numbers, classes, view.rgb, tokens)

    @plain_blas()
    def find(
        self,
        finder: ObjectFinder,
        view: View,
        piece: TileResult,
        labels: np.ndarray,
        kept: np.ndarray,
        held: np.ndarray | None,
        given: Instances,
        region: Box,
        decoders: Sequence[Decoder],
    ) -> TileObjects:
        """A tile's objects. `labels` are the piece's, and are made to agree with them except where `kept`.

        `held` has the fixed labels at the working scale. The found objects keep clear of the `given` ones.
        """
        tile, shrink, working = piece.tile, piece.shrink, piece.at_working_scale()
        held = np.full(view.shape, UNLABELLED, np.int16) if held is None else held
        classes, own = np.where(held >= 0, held, working.labels()), working_numbers(given, tile.extent, shrink) > 0
        if finder.classifier:  # its classes are one thing until each object is found, and must not split their vote
            alike = finder.classifier.classes
            rivals = np.max([np.broadcast_to(working.probability(k), view.shape) for k in self._others], 0)
            found = (sum(working.probability(k) for k in alike) > rivals) & ~np.isin(classes, self.counted) & (held < 0)
            classes = np.where(found | np.isin(classes, alike), alike[0], classes)
        barred = np.isin(held, self._others) | (False if view.absent is None else view.absent)
        mask = np.isin(classes, self.counted) & ~barred
        depth = finder.depth(self._extractor.tokens(view), filter_bank(view), mask) if finder.needs_features else None
        if depth is not None and (decoder := next((each for each in decoders[::-1] if each.maps), None)):
            depth = (depth + decoder.predict_maps(view, self._extractor.tokens(view))[0]) / 2
        seen = Box(*(edge // shrink for edge in tile.extent))
        cut = np.zeros(view.shape, bool)  # where the tile's margin ends, an object may go on
        cut[0], cut[:, 0] = seen.top > 0, seen.left > 0
        cut[-1] |= tile.extent.bottom >= tile.core.bottom + SEAM * shrink
        cut[:, -1] |= tile.extent.right >= tile.core.right + SEAM * shrink
        anchored = mask & (cut | ((held >= 0) & ~own))
        sizes = {
            k: size / shrink**2 for k, size in enumerate(piece.least_sizes) if k in self.counted and size is not None
        }
        numbers = finder.find(
            mask, classes, depth, anchored, min(sizes.values()) if len(sizes) == len(self.counted) else None
        )
        if own.any():  # what is left of the prediction of a given object is no further object
            covered = np.bincount(numbers.ravel(), own.ravel()) > np.bincount(numbers.ravel()) / 3
            numbers[covered[numbers]] = 0
        numbers[barred] = 0

        areas = np.bincount(numbers.ravel()).clip(1)
        planes = (np.where(held >= 0, held == k, working.probability(k)) for k in self.counted)
        shares = np.array([np.bincount(numbers.ravel(), plane.ravel()) / areas for plane in planes])
        if numbers.any():
            present = np.flatnonzero(np.bincount(numbers.ravel())[1:]) + 1
            doubtful = present[finder.doubtful(areas[present], shares.sum(0)[present])]
            numbers[np.isin(numbers, np.setdiff1d(doubtful, numbers[anchored]))] = 0
        if finder.classifier and numbers.any():  # the whole object says more of its class than its pixels do
            rows, tokens = np.searchsorted(self.counted, finder.classifier.classes), self._extractor.tokens(view)
            chances = finder.classifier.predict_proba(describe_objects(numbers, view.rgb, tokens))
            shares[rows, 1:] = shares[rows, 1:].sum(0) * chances.T
        painted = np.array([np.bincount(numbers[held == k], minlength=len(areas)) for k in self.counted])
        best = (shares + painted).argmax(0)
        of_number, confidence = np.array(self.counted, np.int16)[best], shares[best, np.arange(len(areas))].clip(0, 1)
        if sizes:
            small = areas < np.array([sizes.get(k, 0) for k in self.counted])[best]
            small[numbers[anchored]] = False
            numbers[small[numbers]] = 0

        counted, shown = np.isin(labels, self.counted), piece.nearest(numbers)
        if piece.step < shrink:  # the labels' outlines are finer than the working scale
            dropped, holes = piece.nearest(mask & (numbers == 0)), piece.nearest(~mask & (numbers > 0))
            near = distance_inside(numbers == 0) < 2
            shown = piece.nearest(nearest_number(numbers) * near) * ((counted & ~dropped) | holes)
        sampled = piece.sampled_box
        theirs = given.numbers(sampled, piece.step)
        shown[(kept & ~counted) | (theirs > 0)] = 0
        if (specks := counted & ~kept & (shown == 0)).any():
            odds = [np.broadcast_to(piece.probability(k), labels.shape)[specks] for k in self._others]
            labels[specks] = np.array(self._others)[np.argmax(odds, 0)]
        np.copyto(labels, of_number[shown], where=(shown > 0) & ~kept)
        labels[...] = given.labels(sampled, piece.step, under=labels)

        found = [
            Instance(n, int(of_number[n]), runs.clipped(region), confidence=float(confidence[n]))
            for n, runs in masks_of(shown, sampled[:2], piece.step).items()
        ]
        parts = [
            Instance(n, given[n].label, runs.clipped(region))
            for n, runs in masks_of(theirs, sampled[:2], piece.step).items()
        ]
        inner = Box(*(edge // shrink for edge in tile.core)).grown(-SEAM).within(seen)
        if not inner.empty:
            numbers[inner.slices] = 0
        seam = masks_of(numbers, seen[:2]) if cut.any() else {}
        return TileObjects(tile, shrink, found, parts, Instances(Instance(n, 0, runs) for n, runs in seam.items()))


def working_numbers(objects: Instances, extent: Box, shrink: int) -> np.ndarray:
    """int32: the objects at the middles of a tile's working pixels, numbered from 1 in reading order."""
    numbers = objects.numbers(Box(extent.top + shrink // 2, extent.left + shrink // 2, *extent[2:]), shrink)
    if not numbers.any():
        return numbers
    _, firsts, ranks = np.unique(np.append(0, numbers), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts)).astype(np.int32)[ranks[1:]].reshape(numbers.shape)
