"""What the formats that list shapes have in common."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ..annotations import Instance, Instances, Runs
from ..arrays import BAND_PIXELS, UNLABELLED, Box, Sliceable
from ..classes import LabelClass, make_classes
from ..errors import LikewiseError, plural
from ..images import ImageSource
from .dataset import ImageLabels, LabelSource, ObjectReader
from .lazy import Lazy
from .names import pair
from .tables import background_of, find_names, mark_background, with_background

Json = dict[str, Any]
Shape = tuple[int, int]

_IDS_A_PLANE = 100_000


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
    fill: int | Sequence[int],
    attributes: Json | None = None,
) -> ImageLabels:
    """An image's labels and objects, from a reader of all the shapes of each plane.

    Shapes of counted classes are the objects, and lie over the others. Pixels that no shape covers get `fill`,
    which may be given for each plane.
    """
    fills = [fill] * len(planes) if isinstance(fill, int) else fill
    labels = [partial(_labels, read, classes, fill) for read, fill in zip(planes, fills, strict=True)]
    return ImageLabels(reference, file, labels, [partial(_objects, read, classes) for read in planes], attributes)


def refused(reference: str, file: Path, cause: object) -> ImageLabels:
    """Labels whose reading fails, so that the import names the file and goes on with the rest."""

    def fail(_: Shape) -> NoReturn:
        raise LikewiseError(str(cause))

    return ImageLabels(reference, file, [fail])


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


def object_ids(wanted: Sequence[tuple[int, Any]]) -> list[int]:
    """Ids for a file's shapes, from each one's plane and the id that it gives, which counts once in each plane."""
    given = [int(id) if str(id).isdecimal() and 0 < int(id) < 2**30 else 0 for _, id in wanted]
    spare, seen = count(max(given, default=0) + 1), set()
    for place, (plane, _) in enumerate(wanted):
        if not given[place] or (plane, given[place]) in seen:
            given[place] = next(spare)
        seen.add((plane, given[place]))
    return given


def on_plane(read: ObjectReader, plane: int, shape: Shape) -> Instances:
    """The objects of a file that covers one plane of a stack, and so numbers them by itself.

    COCO's `track_id` and labelme's `group_id` say which are one object across planes. The rest get ids of their own.
    """
    objects = read(shape)
    fields = [came_as(each.attributes, "coco") or came_as(each.attributes, "labelme") or {} for each in objects]
    tracks = [str(each.get("track_id", each.get("group_id"))) for each in fields]
    wanted = [int(id) if id.isdecimal() and int(id) < _IDS_A_PLANE else None for id in tracks]
    ids = own_ids([_IDS_A_PLANE if id == 0 else id for id in wanted], first=(plane + 1) * _IDS_A_PLANE + 1)
    return Instances(replace(each, id=id) for each, id in zip(objects, ids, strict=True))


def classes_for(source: LabelSource, used: Collection[str], with_ids: Collection[str]) -> list[LabelClass]:
    """The classes of shapes that name their own: the user's, or else those listed beside them and those `used`.

    Likewise's own export has a background only if it lists one, and counts only the classes whose shapes have ids.
    """
    table = None if source.classes else find_names(source.folder)
    names = [entry.name for entry in table.classes] if table else []
    classes = source.classes or make_classes([*names, *sorted(set(used) - set(names))])
    if source.exported:
        return as_counted(mark_background(classes), with_ids)
    return as_counted(with_background(classes))


def sole_class(source: LabelSource, otherwise: str) -> str:
    """The class of shapes that name none: the only one that the user or the project has besides the background."""
    classes = source.classes or source.known
    names = [entry.name for k, entry in enumerate(classes) if k != background_of(classes)]
    return names[0] if len(names) == 1 else otherwise


def paired_images(source: LabelSource, references: Sequence[str]) -> list[str | None]:
    """The image that each file is named after. A lone file goes with a lone image, whatever its name."""
    if len(references) == len(source.images) == 1:
        return list(source.images)
    return [match and match[0] for match in pair(references, source.images)]


class PlaneIndex:
    """Finds a plane of a file from its Z and T indices, which count from 0."""

    def __init__(self, image: ImageSource) -> None:
        self._planes: dict[tuple[int, int], list[int]] = defaultdict(list)
        for plane in range(image.planes):
            self._planes[self.place(image.at(plane))].append(plane)

    @staticmethod
    def place(image: ImageSource) -> tuple[int, int]:
        return image.position.get("Z", 0), image.position.get("T", 0)

    def find(self, z: int, t: int, hint: Any = None) -> int:
        """`hint` is a plane's number, which chooses among scenes. Z and T may be swapped in a stack with one axis."""
        one_axis = 0 in next(reversed(self._planes))
        planes = self._planes.get((z, t)) or (self._planes.get((t, z)) if one_axis else None)
        if not planes:
            raise ValueError(f"a shape is on slice {z + 1} of frame {t + 1}, which the image lacks")
        return next((plane for plane in planes if str(plane) == str(hint)), planes[0])


def plane_fills(classes: Sequence[LabelClass], planes: int, used: Collection[int]) -> list[int]:
    """The label of uncovered pixels on each plane. In a stack, a plane with no shape may just not have been done."""
    background = background_of(classes)
    return [background if background is not None and (planes == 1 or n in used) else UNLABELLED for n in range(planes)]


def boxes_note(number: int) -> str:
    return f"{plural(number, 'box', 'boxes')} with no outline: kept as such, and those pixels stay unlabelled."
