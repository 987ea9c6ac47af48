"""Exports a project as it was at one moment."""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Box, Progress, Sliceable, no_progress
from ..errors import FileError, LikewiseError, plural
from ..formats import EXPORT_FORMATS, Item, Options, Output, Report, export
from ..project import ImageInfo, Project, State
from .overlap import ahead
from .predictions import label_all
from .predictor import Predictor, lazy_probabilities
from .project_labeler import ProjectLabeler
from .supervision import MODEL_NAME
from .training import model_note

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

PROJECT_FORMATS = (*EXPORT_FORMATS, "model")
REVIEW_GROUPS = ("reviewed", "bulk", "predicted")  # the values of `ImageInfo.review_group`


def export_project(
    project: Project,
    format: str,
    out: Path | str,
    options: Options | None = None,
    *,
    reviewed_only: bool = False,
    only: Collection[str] | None = None,
    rejected: bool = False,
    labeler: ProjectLabeler | None = None,
    progress: Progress = no_progress,
) -> Report:
    """Export in one of `PROJECT_FORMATS`, first redoing the predictions that are missing or stale.

    Edits that are made meanwhile don't reach the export. Rejected images are left out, unless `rejected`.
    `only` chooses images by `REVIEW_GROUPS`, and `reviewed_only` is short for the first of them.
    """
    check_format(format)
    only = {"reviewed", *(only or ())} if reviewed_only else only
    if unknown := sorted(set(only or ()) - set(REVIEW_GROUPS)):
        raise LikewiseError(f"Images are chosen as {', '.join(REVIEW_GROUPS)}, not as {unknown[0]!r}.")
    reviewed_only = set(only or ()) == {"reviewed"}
    with ExitStack() as stack:
        labeler = stack.enter_context(frozen(project, labeler, progress))
        project, notes = labeler.project, []
        if format == "model":
            _export_model(project, Path(out), labeler.fit()[0])
            return Report([MODEL_NAME], failed=list(labeler.unreadable.values()), notes=[model_note(labeler.fit()[0])])
        chosen = chosen_images(project, reviewed_only, rejected, notes)
        if only is not None and not (chosen := [info for info in chosen if info.review_group in only]):
            raise LikewiseError(f"{project.folder}: none of its images is among those chosen ({', '.join(only)}).")
        if format == "probabilities":  # only the planes of stacks need stored predictions, for others to lean on
            label_all(project, labeler, progress, (info.id for info in chosen if info.planes > 1))
        items, failed = fresh_items(labeler, chosen, progress, reviewed_only, predict=format != "probabilities")
        predicted = not reviewed_only and any(project.layers.needs_prediction(info.id) for info in chosen)
        if predicted or format == "probabilities":
            fitted = labeler.fit()[0]
            notes.append(model_note(fitted))
            failed += labeler.unreadable.values()
            if format in ("probabilities", "geojson"):
                items = _with_probabilities(labeler, items, stack.enter_context(Predictor(fitted)))
        names, current = ({info.path for info in infos} for infos in (project.images(), chosen))
        withheld = names - current if reviewed_only else ()
        # COCO calls `progress` as it writes, which only the caller's thread may do. Probabilities are big.
        threads = (
            {} if format in ("coco", "probabilities", "geojson") else {"run": partial(ahead, operator.call, threads=2)}
        )
        more: dict[str, Any] = {
            "all_names": names,
            "withheld": withheld,
            "current": current,
            "attributes": project.objects.dataset_attributes,
            "progress": progress,
            **threads,
        }
        report = export(format, project.classes, items, out, options, **more)
        report.unfamiliar = unfamiliar_among(project, chosen)
    report.failed, report.notes = list(dict.fromkeys(failed + report.failed)), notes + report.notes
    return report


def check_format(format: str) -> None:
    if format not in PROJECT_FORMATS:
        raise LikewiseError(f"There is no export format {format!r}. Choose from {', '.join(PROJECT_FORMATS)}.")


@contextmanager
def frozen(project: Project, labeler: ProjectLabeler | None, progress: Progress) -> Iterator[ProjectLabeler]:
    """The labeler of a snapshot of the project, whose files have been checked. One that is given as such is used."""
    project = labeler.project if labeler else project
    project.catalogue.check_files(project.catalogue.ids())
    with ExitStack() as stack:
        if labeler is None or not project.store.origin:
            labeler = ProjectLabeler.of(project, labeler, progress).snapshot(progress)
            stack.enter_context(labeler.project)
        yield labeler


def chosen_images(project: Project, reviewed_only: bool, rejected: bool, notes: list[str]) -> list[ImageInfo]:
    """`notes` is told how many were rejected. An entry that was set aside for a new file is never chosen."""
    current = [info for info in project.images() if project.find(info.path, info.plane) == info.id]
    wanted = [info for info in current if info.reviewed or not reviewed_only]
    if not wanted:
        cause = "no image is reviewed yet. Accept some first" if current else "it has no images"
        raise LikewiseError(f"{project.folder}: {cause}.")
    if not (chosen := [info for info in wanted if rejected or info.state != State.REJECTED]):
        raise LikewiseError(f"{project.folder}: every image was rejected. Correct or accept some first.")
    if len(chosen) < len(wanted):
        notes.append(f"Left out {plural(len(wanted) - len(chosen), 'rejected image')}.")
    return chosen


def fresh_items(
    labeler: ProjectLabeler, chosen: list[ImageInfo], progress: Progress, reviewed_only: bool, *, predict: bool = True
) -> tuple[list[Item], list[str]]:
    """The images of a `frozen` project with up-to-date labels and objects, and why any is left out."""
    project, failed = labeler.project, {info.id: info.trouble for info in chosen if info.problem}
    if predict and not reviewed_only:  # what a person approved is exported as it is
        failed |= label_all(project, labeler, progress, (info.id for info in chosen)).failed
        for image in {info.path: info.id for info in chosen if info.planes > 1 and info.id not in failed}.values():
            project.objects.link_planes(image, progress)
    layers, objects, items = project.layers, project.objects, []
    read_labels, read_objects = (layers.fixed, objects.fixed) if reviewed_only else (layers.final, objects.shown)
    has_objects = any(entry.counted for entry in project.classes)
    for info in (info for info in chosen if info.id not in failed):
        try:
            stamp = layers.stamp(info.id, predicted=not reviewed_only) if predict else ""
            found = partial(read_objects, info.id) if has_objects else None
            file, attributes = project.open(info.id), objects.attributes(info.id)
            items.append(Item(info.path, file, read_labels(info.id), None, stamp, found, attributes))
        except FileError as error:
            failed[info.id] = str(error)
    return items, list(failed.values())


def unfamiliar_among(project: Project, chosen: list[ImageInfo]) -> list[str]:
    """The names of those whose present predictions found them unlike all that was taught."""
    return [info.name for info in (project.info(each.id) for each in chosen) if info.unfamiliar]


def _export_model(project: Project, out: Path, labeler: Labeler) -> None:
    from ..labeling.model_file import model_bytes

    output = Output(out, [MODEL_NAME])
    content = model_bytes(labeler, [entry.colour for entry in project.classes])
    with output:
        output.write(MODEL_NAME, lambda path: path.write_bytes(content))


def _with_probabilities(labeler: ProjectLabeler, items: list[Item], predictor: Predictor) -> list[Item]:
    """Probabilities are too big to store, so they are worked out as they are written."""

    def probabilities(item: Item) -> Sliceable:
        image = labeler.project.find(item.name, item.image.plane) or 0

        def predict(box: Box) -> np.ndarray:
            return (query := labeler.query(image)).probabilities(predictor.label(query, box))

        return lazy_probabilities(item.image, len(predictor.labeler.classes), lambda: predictor, predict)

    return [replace(item, probabilities=probabilities(item)) for item in items]
