"""The objects of the image on screen: which of them lie where, and their colours."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from likewise.core.annotations import Instance, Instances
from likewise.core.arrays import UNLABELLED, Box
from likewise.core.classes import LabelClass
from likewise.core.formats.tables import background_of

from ..state.camera import Area, Place
from .shapes import Shape, part_of

MOST_BOXES = 2000  # that are drawn at once
HUES = 89  # of the palette. Steps of the golden ratio keep objects with near ids, which often touch, far apart in hue.


@dataclass(frozen=True, eq=False)
class ObjectView:
    all: Instances
    visible: Instances  # those of classes that are not hidden
    area: Area
    numbers: np.ndarray  # int32, of `area.shape`: the id of the topmost visible object, or 0

    @classmethod
    def of(
        cls, objects: Instances, classes: Sequence[LabelClass], area: Area, earlier: ObjectView | None = None
    ) -> ObjectView:
        """Given an `earlier` view of the same area, only the part where their objects differ is drawn again."""
        shown = np.isin(objects.classes, [number for number, entry in enumerate(classes) if not entry.hidden])
        visible = objects if shown.all() else objects.where(shown)
        if earlier is None or earlier.area != area or not len(visible) or not len(earlier.visible):
            return cls(objects, visible, area, visible.numbers(area.box, area.step))
        view = cls(objects, visible, area, earlier.numbers.copy())
        boxes = np.concatenate([view._boxes_not_in(earlier), earlier._boxes_not_in(view)])
        if len(boxes):
            index, part = part_of(area, Box(*boxes[:, :2].min(0).tolist(), *boxes[:, 2:].max(0).tolist()))
            if not part.box.empty:
                view.numbers[index] = visible.numbers(part.box, area.step)
        return view

    def _boxes_not_in(self, other: ObjectView) -> np.ndarray:
        places = np.searchsorted(other.visible.ids, self.visible.ids)
        return self.visible.boxes[other._addresses.take(places, mode="clip") != self._addresses]

    @cached_property
    def _addresses(self) -> np.ndarray:
        """Objects are immutable, so one that is the same Python object has not changed."""
        return np.fromiter(map(id, self.visible), np.int64, len(self.visible))

    def at(self, place: Place) -> Instance | None:
        return self.visible.at(int(place[0] // 1), int(place[1] // 1))

    def under(self, shape: Shape) -> list[int]:
        """The ids of the objects that are seen within a shape, the most covered first."""
        index, part = part_of(self.area, shape.box)
        ids, counts = np.unique(self.numbers[index][shape.mask(part)], return_counts=True)
        return [id for id in ids[np.argsort(-counts, kind="stable")].tolist() if id]

    def boxes_in(self, box: Box) -> list[Instance]:
        """The objects there that are mere boxes, and so have no pixels to show."""
        return self._boxes.in_box(box)[:MOST_BOXES]

    @cached_property
    def _boxes(self) -> Instances:
        return self.visible.where(self.visible.box_only) if self.visible.box_only.any() else Instances()

    def centred_in(self, box: Box) -> list[int]:
        """The ids of the objects whose boxes have their middles in `box`."""
        middles = (self.visible.boxes[:, :2] + self.visible.boxes[:, 2:]) / 2
        return self.visible.ids[((middles >= box[:2]) & (middles <= box[2:])).all(1)].tolist()

    def imposed_on(self, predicted: np.ndarray, classes: Sequence[LabelClass]) -> np.ndarray:
        """Predicted class ids in which a counted class is exactly its objects."""
        counted = np.array([entry.counted and not entry.hidden for entry in classes] + [False] * 3)
        if not counted.any():
            return predicted
        background, inside = background_of(classes), self.numbers > 0
        labels = np.where(counted[predicted], UNLABELLED if background is None else background, predicted)
        if counted.sum() == 1:
            np.copyto(labels, counted.argmax(), where=inside, casting="unsafe")
        else:
            labels[inside] = self.visible.classes[np.searchsorted(self.visible.ids, self.numbers[inside])]
        return labels


@cache
def palette() -> np.ndarray:
    """HUES×3 bytes: bright colours, to be taken by object id modulo HUES."""
    steps = np.arange(HUES)
    hues, saturations = steps * 0.6180339887 % 1, np.where(steps % 3, 0.9, 0.55)
    return np.rint([colorsys.hsv_to_rgb(*each, 255) for each in zip(hues, saturations, strict=True)])
