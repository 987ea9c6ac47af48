"""Imports into a project, and exports from one."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..arrays import Progress, Sliceable, no_progress
from ..errors import LikewiseError
from ..formats import EXPORT_FORMATS, Entry, Item, Options, Output, Report, Survey, export, survey
from ..project import ImageInfo, Project
from .overlap import ahead
from .predictor import KnownLabels, LocalPredictor, lazy_item
from .project_labeler import Outcome, ProjectLabeler, label_all
from .supervision import MODEL_NAME

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

PROJECT_FORMATS = (*EXPORT_FORMATS, "model")


def survey_for(project: Project, source: Path | str, **options: Any) -> Survey:
    """What importing `source` would bring. Nothing changes. `options` go to `formats.survey`."""
    names = {info.path for info in project.images()} | project.catalogue.excluded
    return survey(source, project.folder, names, known=project.classes, **options)


def conflicts(project: Project, found: Survey, progress: Progress = no_progress) -> list[int]:
    """The images in which an import would differ from a person's labels. Nothing changes."""
    differing = []
    for done, entry in enumerate(found.entries):
        progress("Comparing labels", done, len(found.entries))
        image = project.find(entry.name, entry.plane)
        with suppress(LikewiseError):  # the import itself names a mask that can't be read
            if (
                image
                and project.layers.held(image).keys
                and project.editor.would_replace(image, found.classes, entry.read())
            ):
                differing.append(image)
    return differing


def import_into(
    project: Project, found: Survey, progress: Progress = no_progress, *, complete: bool = False, replace: bool = False
) -> Outcome:
    """Import as one undoable step. A mask that can't be read is reported, and the rest go on.

    What a mask leaves unlabelled stays so, unless `complete` lets predictions fill it. A person's labels are kept,
    unless `replace`. Either way the outcome's `conflicts` are the images where they differ from the imported ones.
    """
    project.add_images(entry.name for entry in found.entries)
    pairs = [(image, entry) for entry in found.entries if (image := project.find(entry.name, entry.plane)) is not None]
    project.catalogue.check_files(image for image, _ in pairs)
    changed = {info.id: info.trouble for info in project.images() if info.problem}
    outcome = Outcome()

    def read(image: int, entry: Entry) -> tuple[int, Sliceable | str]:
        try:
            return image, changed.get(image) or entry.read()
        except LikewiseError as error:
            return image, str(error)

    def masks() -> Iterator[tuple[int, Sliceable]]:
        for done, (image, labels) in enumerate(ahead(lambda pair: read(*pair), pairs)):
            progress("Importing", done, len(pairs))
            if isinstance(labels, str):
                outcome.failed[image] = labels
            else:
                outcome.done.append(image)
                if project.editor.would_replace(image, found.classes, labels):
                    outcome.conflicts.append(image)
                yield image, labels
        if not outcome.done:
            raise LikewiseError(next(iter(outcome.failed.values()), "No image of the project has labels there."))

    project.editor.import_labels(
        found.classes, masks(), complete=complete, measured=True, replace=replace, not_images=found.not_images
    )
    return outcome


def export_project(
    project: Project,
    format: str,
    out: Path | str,
    options: Options | None = None,
    *,
    reviewed_only: bool = False,
    labeler: ProjectLabeler | None = None,
    progress: Progress = no_progress,
) -> Report:
    """Export in one of `PROJECT_FORMATS`, first redoing the predictions that are missing or stale."""
    check_format(format)
    labeler = ProjectLabeler.of(project, labeler, progress)
    with ExitStack() as stack:
        if format in ("model", "probabilities"):
            project.catalogue.check_files(project.catalogue.ids())
            fitted, failed = labeler.fit()[0], list(labeler.unreadable.values())
            if format == "model":
                _export_model(project, Path(out), fitted)
                return Report([MODEL_NAME], failed=failed)
            items = _with_probabilities(project, stack.enter_context(LocalPredictor(fitted)), reviewed_only, failed)
        else:
            items, failed = fresh_items(project, labeler, progress, reviewed_only=reviewed_only)
        infos = project.images()
        names = {info.path for info in infos}
        withheld = names - {info.path for info in infos if info.reviewed} if reviewed_only else ()
        # COCO calls `progress` as it writes, which only the caller's thread may do. Probabilities are big.
        threads = {} if format in ("coco", "probabilities") else {"run": partial(ahead, operator.call, threads=2)}
        chosen: dict[str, Any] = {
            "all_names": names,
            "withheld": withheld,
            "current": names,
            "progress": progress,
            **threads,
        }
        report = export(format, project.classes, items, out, options, **chosen)
    report.failed = list(dict.fromkeys(failed + report.failed))
    return report


def check_format(format: str) -> None:
    if format not in PROJECT_FORMATS:
        raise LikewiseError(f"There is no export format {format!r}. Choose from {', '.join(PROJECT_FORMATS)}.")


def fresh_items(
    project: Project, labeler: ProjectLabeler | None, progress: Progress, *, reviewed_only: bool = False
) -> tuple[list[Item], list[str]]:
    """The images with their labels, none predicted before the last correction, and why any image is left out."""
    failed: dict[int, str] = {}
    while True:
        chosen = [info.id for info in chosen_images(project, reviewed_only) if info.id not in failed]
        before = project.predictions.source()
        if reviewed_only:  # what a person approved is exported as it is
            project.catalogue.check_files(chosen)
            failed |= {info.id: info.trouble for info in map(project.info, chosen) if info.problem}
        else:
            failed |= label_all(project, labeler, progress, chosen).failed
        with project.steady():
            if project.predictions.source() == before:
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
    labels = project.layers.fixed(info.id) if reviewed_only else project.layers.final(info.id)
    stamp = project.layers.stamp(info.id, predicted=not reviewed_only)
    return Item(info.path, project.open(info.id), labels, stamp=stamp)


def _export_model(project: Project, out: Path, labeler: Labeler) -> None:
    from ..labeling.model_file import model_bytes

    output = Output(out, [MODEL_NAME])
    content = model_bytes(labeler, [entry.colour for entry in project.classes])
    with output:
        output.write(MODEL_NAME, lambda path: path.write_bytes(content))


def _with_probabilities(
    project: Project, predictor: LocalPredictor, reviewed_only: bool, failed: list[str]
) -> list[Item]:
    """Probabilities are too big to store, so they are worked out as they are written."""
    items, count = [], len(predictor.labeler.classes)
    for info in chosen_images(project, reviewed_only):
        try:
            if info.problem:
                raise LikewiseError(info.trouble)
            known = KnownLabels(project.layers.fixed(info.id), project.layers.held(info.id))
            items.append(lazy_item(info.path, project.open(info.id), predictor, known, "", count))
        except LikewiseError as error:
            failed.append(str(error))
    return items
