"""Turning boxes without outlines into objects, by smart click."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..annotations import Instance, Runs
from ..arrays import Box, Progress, Sliceable, no_progress
from ..batch import ProjectLabeler
from ..errors import FileError, blaming
from ..project import Project
from .smart import SIDE, SmartSelector

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

CELL = 400  # pixels; in a big image, the boxes that start in one such square, and are no bigger, share a selector


class BoxOutlines(NamedTuple):
    masks: dict[int, dict[int, Runs]]  # by image and object id, as `project.object_editor.outline_boxes` takes them
    failed: list[str]  # a message for each image that can't be read

    @property
    def total(self) -> int:
        return sum(map(len, self.masks.values()))


def outline_boxes(
    project: Project, labeler: ProjectLabeler | Labeler | None = None, progress: Progress = no_progress
) -> BoxOutlines:
    """An outline for each of the project's objects that is a mere box. The project is not changed."""
    labeler, _ = ProjectLabeler.of(project, labeler, progress).sync()
    images, found = project.images(), BoxOutlines({}, [])
    for done, info in enumerate(images):
        progress("Outlining boxes", done, len(images))
        objects = project.objects.fixed(info.id)
        if not len(boxes := objects.where(objects.box_only)):
            continue
        masks = {}
        try:
            with blaming(project.folder / info.path):
                image = project.open(info.id)
                for group in _groups(boxes, image.shape):
                    progress("Outlining boxes", done, len(images))
                    masks |= _outlined(labeler, image, group)
        except FileError as error:
            found.failed.append(str(error))
        else:
            found.masks[info.id] = masks
    return found


def _groups(boxes: Iterable[Instance], shape: tuple[int, ...]) -> Iterable[list[Instance]]:
    if max(shape[:2]) <= SIDE:
        return [list(boxes)]
    groups = defaultdict(list)
    for each in boxes:
        groups[each.id if max(each.box.shape) > CELL else (each.box.top // CELL, each.box.left // CELL)].append(each)
    return groups.values()


def _outlined(labeler: Labeler, image: Sliceable, group: list[Instance]) -> dict[int, Runs]:
    corners, masks = np.array([each.box for each in group]), {}
    around = Box(*corners[:, :2].min(0).tolist(), *corners[:, 2:].max(0).tolist())
    whole = max(image.shape[:2]) <= SIDE
    selector = SmartSelector(labeler, image, None if whole else around.grown(max(around.shape) // 8 + 48))
    for each in group:
        masks[each.id] = selector.select(box=each.box).runs & each.runs or each.runs
    return masks
