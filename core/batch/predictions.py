"""Brings a project's predictions up to date."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import UNLABELLED, Progress, no_progress
from ..errors import BackboneUnavailable, LikewiseError
from ..formats import Item
from ..images import ImageSource
from ..project import ImageInfo, Project, Source, keep_up, labeler_for
from .on_demand import naming
from .overlap import following, prefetching
from .teachers import require_lessons, study_readable

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler
    from ..labeling.result import Result


@dataclass
class Outcome:
    done: list[int] = field(default_factory=list)  # image ids
    failed: dict[int, str] = field(default_factory=dict)  # a line for each image that was left out, with the cause


def label_all(
    project: Project,
    labeler: Labeler | None = None,
    progress: Progress = no_progress,
    images: Iterable[int] | None = None,
) -> Outcome:
    """Predict every image, or those of `images`, whose prediction is missing or stale. Each is saved when it is done.

    Painted and accepted pixels never change. The project may be edited meanwhile: each image is labelled from the
    lessons of its moment.
    """
    engine = labeler.engine if labeler else None
    images = project.image_ids() if images is None else list(images)
    project.check_files([*images, *project.syllabus().stamps])
    infos = [project.info(image, engine=engine) for image in images]
    due = [info for info in infos if info.stale and not info.problem]
    outcome = Outcome(failed={info.id: info.trouble for info in infos if info.problem})
    if not due:
        return outcome
    require_lessons(project)
    labeler = labeler or labeler_for(project, progress=progress)
    for done, (info, after) in enumerate(zip_longest(due, due[1:])):
        progress("Labelling", done, len(due))
        labeler, source = keep_up(project, labeler)
        outcome.failed |= study_readable(labeler, project.open)
        try:
            if project.info(info.id, engine=engine).stale:
                with prefetching(labeler, after and ImageSource(project.folder / after.path, after.plane)):
                    label_image(project, labeler, source, info.id, progress)
            outcome.done.append(info.id)
        except BackboneUnavailable:
            raise
        except LikewiseError as error:
            outcome.failed[info.id] = naming(info.path, error)
    return outcome


def fresh_items(
    project: Project, labeler: Labeler | None = None, progress: Progress = no_progress, *, reviewed_only: bool = False
) -> tuple[list[Item], list[str]]:
    """The images with their labels, none predicted before the last correction, and why any image is left out."""
    failed: dict[int, str] = {}
    while True:
        chosen = [info.id for info in chosen_images(project, reviewed_only) if info.id not in failed]
        before = project.source()
        if reviewed_only:  # what a person approved is exported as it is
            project.check_files(chosen)
            failed |= {info.id: info.trouble for info in map(project.info, chosen) if info.problem}
        else:
            failed |= label_all(project, labeler, progress, chosen).failed
        with project.steady():
            if project.source() == before:
                kept = (project.info(image) for image in chosen if image not in failed)
                return [_item(project, info, reviewed_only) for info in kept], list(failed.values())


def chosen_images(project: Project, reviewed_only: bool) -> list[ImageInfo]:
    """An entry that was set aside for a new file of the same name is never chosen."""
    current = (info for info in project.images() if project.find(info.path, info.plane) == info.id)
    if not (chosen := [info for info in current if info.reviewed or not reviewed_only]):
        cause = "no image is reviewed yet. Accept some first" if reviewed_only else "it has no images"
        raise LikewiseError(f"{project.folder}: {cause}.")
    return chosen


def _item(project: Project, info: ImageInfo, reviewed_only: bool) -> Item:
    labels = project.fixed(info.id) if reviewed_only else project.final_labels(info.id)
    stamp = project.labels_stamp(info.id, predicted=not reviewed_only)
    return Item(info.path, project.open(info.id), labels, stamp=stamp)


def label_image(
    project: Project, labeler: Labeler, source: Source, image: int, progress: Progress = no_progress
) -> None:
    """Predict one image and save it, a region at a time. `source` is what `teach_from` returned."""
    file, fixed, held = project.open(image), project.fixed(image), project.held(image)
    regions = labeler.regions(file.shape)
    if len(regions) == 1:
        result = labeler.label(file, fixed=fixed)
        project.save_prediction(image, result.labels, source, confidence=confidence_of(result))
        return
    total, pixels = 0.0, 0
    for done, region in enumerate(regions):
        progress("Labelling tiles", done, len(regions))
        if (held[region.slices] == UNLABELLED).any():
            with prefetching(labeler, file, following(region, file.shape) or region):
                result = labeler.label(file, region, fixed)
            project.save_prediction(image, result.labels, source, box=region)
            present = int(np.count_nonzero(result.labels >= 0))
            total, pixels = total + present * confidence_of(result), pixels + present
    project.finish_prediction(image, source, total / max(pixels, 1))


def confidence_of(result: Result) -> float:
    """The mean probability of the likeliest class, over the pixels that are present."""
    return float(result.confidence.sum(dtype=np.float64) / max(np.count_nonzero(result.labels >= 0), 1))
