"""Brings all of a project's predictions up to date."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from ..arrays import Progress, no_progress
from ..errors import FileError
from ..project import Project
from .project_labeler import ProjectLabeler


@dataclass
class Outcome:
    done: list[int] = field(default_factory=list)  # image ids
    conflicts: list[int] = field(default_factory=list)  # images whose own labels differ from imported ones
    failed: dict[int, str] = field(default_factory=dict)  # a line for each image that was left out, with the cause


def label_all(
    project: Project,
    labeler: ProjectLabeler | None = None,
    progress: Progress = no_progress,
    images: Iterable[int] | None = None,
) -> Outcome:
    """Predict every image, or those of `images`, whose prediction is missing or stale. Each is saved when it is done.

    Painted and accepted pixels never change. The project may be edited meanwhile: each image is predicted from the
    labels of its moment.
    """
    labeler = ProjectLabeler.of(project, labeler, progress)
    images = project.catalogue.ids() if images is None else list(images)
    project.catalogue.check_files([*images, *project.predictions.training_stamps()])
    infos = [project.info(image) for image in images]
    due = [info.id for info in infos if not info.problem and labeler.is_stale(info.id)]
    outcome = Outcome(failed={info.id: info.trouble for info in infos if info.problem})
    due = _outwards(labeler, due)
    for done, (image, after) in enumerate(zip_longest(due, due[1:])):
        progress("Labelling", done, len(due))
        labeler.fit()
        outcome.failed |= labeler.unreadable
        try:
            if labeler.is_stale(image):
                labeler.predict(image, progress, after)
            outcome.done.append(image)
        except FileError as error:
            outcome.failed[image] = str(error)
    return outcome


def _outwards(labeler: ProjectLabeler, images: list[int]) -> list[int]:
    """The images, with the planes of each stack together and in the order in which labels spread."""
    files: dict[str, dict[int, int]] = {}
    for row in map(labeler.project.store.image, images):
        files.setdefault(row.path, {}).setdefault(row.id, row.plane)
    ordered = []
    for planes in files.values():
        order = labeler.order(next(iter(planes))) if len(planes) > 1 else None
        ranks = {plane: rank for rank, plane in enumerate(chain.from_iterable(order.chains() if order else ()))}
        ordered += sorted(planes, key=lambda image: ranks.get(planes[image], 0))
    return ordered
