"""What the formats that list shapes have in common."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..annotations import Instance, Instances, Runs
from ..arrays import BAND_PIXELS, UNLABELLED, Box, Sliceable
from ..classes import LabelClass
from .found import ImageLabels, ObjectReader, counted
from .lazy import Lazy

Json = dict[str, Any]
Shape = tuple[int, int]


def as_counted(classes: Sequence[LabelClass], names: Collection[str] | None = None) -> list[LabelClass]:
    """The classes with those of these `names`, by default all, marked as counted. The background never is."""
    return [
        replace(entry, counted=not entry.background and (entry.counted or names is None or entry.name in names))
        for entry in classes
    ]


def image_labels(
    reference: str,
    file: Path,
    planes: Sequence[ObjectReader],
    classes: Sequence[LabelClass],
    fill: int,
    attributes: Json | None = None,
) -> ImageLabels:
    """An image's labels and objects, from a reader of all the shapes of each plane.

    Shapes of counted classes are the objects, and lie over the others. Pixels that no shape covers get `fill`.
    """
    labels = [partial(_labels, read, classes, fill) for read in planes]
    return ImageLabels(reference, file, labels, [partial(_objects, read, classes) for read in planes], attributes)


@lru_cache(2)
def _shapes(read: ObjectReader, shape: Shape) -> Instances:
    """An import asks for an image's labels and then for its objects."""
    return read(shape)


def _is_counted(shapes: Instances, classes: Sequence[LabelClass]) -> np.ndarray:
    return np.array([*(entry.counted for entry in classes), False])[shapes.classes]


def _objects(read: ObjectReader, classes: Sequence[LabelClass], shape: Shape) -> Instances:
    shapes = _shapes(read, shape)
    return shapes.where(_is_counted(shapes, classes))


def _labels(read: ObjectReader, classes: Sequence[LabelClass], fill: int, shape: Shape) -> Sliceable:
    shapes = _shapes(read, shape)
    things = _is_counted(shapes, classes)
    # An object is somewhere in each box, so it would be wrong to teach that as background.
    boxes = Instances(Instance(each.id, UNLABELLED, each.runs) for each in shapes.where(shapes.box_only))
    layers = boxes, shapes.where(~things), shapes.where(things)

    def draw(rows: slice, columns: slice) -> np.ndarray:
        box, labels = Box(rows.start, columns.start, rows.stop, columns.stop), np.array(fill)
        for layer in layers:
            labels = layer.labels(box, under=labels)
        return labels[:: rows.step, :: columns.step]

    lazy = Lazy(shape, np.int16, draw)
    return lazy if shape[0] * shape[1] > BAND_PIXELS else lazy[:, :]


def box_runs(left: float, top: float, width: float, height: float, shape: Shape) -> Runs:
    """The image's pixels whose centres lie in the box, or at least the one at its corner."""
    row, column = round(top), round(left)
    box = Box(row, column, max(round(top + height), row + 1), max(round(left + width), column + 1))
    return Runs.from_box(box.clipped(Box.whole(shape)))


def fill_touched(points: np.ndarray, shape: Shape) -> Runs:
    """A polygon as OpenCV fills it once its corners are cut down to whole pixels: with the pixels of its outline."""
    import cv2

    corners = points.astype(np.int32)
    (left, top), (right, bottom) = corners.min(0).tolist(), (corners.max(0) + 1).tolist()
    box = Box(top, left, bottom, right).clipped(Box.whole(shape))
    if box.empty:
        return Runs()
    mask = cv2.fillPoly(np.zeros(box.shape, np.uint8), [corners], 1, offset=(-box.left, -box.top))
    return Runs.from_mask(mask, box.top, box.left)


def came_as(given: Json | None, format: str) -> Any:
    """What an object's `geometry` or any `attributes` hold for this format, or None."""
    return given.get(format) if given else None


def own_ids(wanted: Sequence[Any], first: int = 1) -> list[Any]:
    """Each wanted id, or for None and for repeats a new whole number past the highest."""
    free = max([first - 1, *(int(id) for id in wanted if str(id).isdecimal())]) + 1
    ids: dict[str, Any] = {}
    for id in wanted:
        if id is None or str(id) in ids:
            ids[str(free)], free = free, free + 1
        else:
            ids[str(id)] = id
    return list(ids.values())


def boxes_note(number: int) -> str:
    return f"{counted(number, 'box', 'boxes')} with no outline: kept as such, and those pixels stay unlabelled."
