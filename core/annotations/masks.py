"""Between objects and arrays. Arrays may be lazy and huge: they are read once, in bands from top to bottom."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np

from ..arrays import UNLABELLED, Box, LazyArray, Sliceable, bands
from .instances import Instance, Instances, all_runs
from .runs import Runs, components, encode, grouped, ranges

_VALUES_AT_ONCE = 2**22


def connected_regions(
    labels: Sliceable, skip: Collection[int] = (UNLABELLED,), *, plane: int = 0, first_id: int = 1
) -> Instances:
    """Each 8-connected set of pixels of one class in the H×W `labels`, numbered from the top.

    Classes in `skip` make none.
    """
    arrays, classes = [], []
    for rows in bands(labels.shape):
        array, values = encode(np.asarray(labels[rows, :]), rows.start)
        kept = ~np.isin(values, list(skip))
        arrays.append(array[kept])
        classes.append(values[kept])
    array, values = np.concatenate(arrays), np.concatenate(classes)
    firsts, regions = grouped(array, components(array, values))
    found = zip(values[firsts].tolist(), regions, strict=True)
    return Instances(Instance(id, int(label), runs, plane) for id, (label, runs) in enumerate(found, first_id))


def uncovered_regions(objects: Instances, labels: Sliceable, background: int | None) -> Instances:
    """The connected regions of `labels` outside the objects, with ids after theirs. The background makes none."""
    skip = [UNLABELLED] if background is None else [UNLABELLED, background]
    return connected_regions(_Uncovered(objects, labels) if objects else labels, skip, first_id=objects.next_id)


class _Uncovered(LazyArray):
    def __init__(self, objects: Instances, labels: Sliceable) -> None:
        self.shape, self.dtype = labels.shape, np.dtype(np.int16)
        self._numbers, self._labels = number_mask(objects, labels.shape), labels

    def _read(self, rows: range, columns: range) -> np.ndarray:
        at = tuple(slice(span.start, span.stop, span.step) for span in (rows, columns))
        return np.where(self._numbers[at] > 0, np.int16(UNLABELLED), self._labels[at])


def from_numbers(numbers: Sliceable, classes: int | Mapping[int, int] | Sliceable, *, plane: int = 0) -> Instances:
    """An object for each positive value of the H×W integers `numbers`, with that value as its id.

    `classes` is the class of all, or each number's class, or H×W labels. Given labels, an object has the class of most
    of its labelled pixels. An object with no class is left out.
    """
    arrays, ids, votes = [], [], []
    for rows in bands(numbers.shape):
        band = np.asarray(numbers[rows, :])
        array, values = encode(band, rows.start)
        arrays.append(array[values > 0])
        ids.append(values[values > 0].astype(np.int64))
        if not isinstance(classes, int | np.integer | Mapping):
            votes.append(_votes(band, np.asarray(classes[rows, :])))
    values = np.concatenate(ids)
    firsts, masks = grouped(np.concatenate(arrays), values)
    found: dict[int, Runs] = dict(zip(values[firsts].tolist(), masks, strict=True))
    if isinstance(classes, int | np.integer):
        classes = dict.fromkeys(found, int(classes))
    elif not isinstance(classes, Mapping):
        pairs, which = np.unique(np.concatenate([pairs for pairs, _ in votes]), return_inverse=True)
        pairs = pairs[np.argsort(np.bincount(which, np.concatenate([pixels for _, pixels in votes])), kind="stable")]
        classes = dict(zip((pairs >> 16).tolist(), (pairs & 0xFFFF).tolist(), strict=True))  # the last one stays
    return Instances(Instance(id, classes[id], runs, plane) for id, runs in found.items() if id in classes)


def _votes(numbers: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Runs of one number and one class, as `number << 16 | class`, and their lengths."""
    array, pairs = encode(np.where((numbers > 0) & (labels >= 0), numbers.astype(np.int64) << 16 | labels, 0))
    return pairs[pairs > 0], (array[:, 2] - array[:, 1])[pairs > 0]


def pixel_values(objects: Instances, array: Sliceable) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """In batches, for each pixel of each object: the object's place in `objects`, and the H×W(×C) array's value."""
    runs, counts = all_runs(list(objects))
    owners = np.repeat(np.arange(len(objects)), counts)
    for rows in bands((array.shape[0], math.prod(array.shape[1:]))):
        chosen = np.flatnonzero((runs[:, 0] >= rows.start) & (runs[:, 0] < rows.stop))
        if not len(chosen):
            continue
        band = np.asarray(array[rows, :]).reshape(-1, *array.shape[2:])
        batches = 1 + int((runs[chosen, 2] - runs[chosen, 1]).sum()) * band[0].size // _VALUES_AT_ONCE
        for some in np.array_split(chosen, min(batches, len(chosen))):
            row, starts, stops = runs[some].T.astype(np.int64)
            places = ranges((row - rows.start) * array.shape[1] + starts, stops - starts)
            yield np.repeat(owners[some], stops - starts), band[places]


def number_mask(objects: Iterable[Instance], shape: tuple[int, ...]) -> LazyArray:
    """Lazy int32 H×W: the id of the topmost object, which is the smallest, or 0."""
    return _NumberMask(objects if isinstance(objects, Instances) else Instances(objects), shape)


class _NumberMask(LazyArray):
    def __init__(self, objects: Instances, shape: tuple[int, ...]) -> None:
        self.shape, self.dtype, self._objects = tuple(shape[:2]), np.dtype(np.int32), objects

    def _read(self, rows: range, columns: range) -> np.ndarray:
        box, step = Box(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1), math.gcd(rows.step, columns.step)
        return self._objects.numbers(box, step)[:: rows.step // step, :: columns.step // step]
