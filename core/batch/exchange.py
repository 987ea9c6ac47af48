"""Imports into a project, and exports from one."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..arrays import Progress, Sliceable, no_progress
from ..errors import LikewiseError
from ..formats import EXPORT_FORMATS, Entry, Item, Options, Output, Report, Survey, export, survey
from ..project import Project, keep_up, labeler_for
from .on_demand import SharedLabeler, item_on_demand
from .overlap import ahead
from .predictions import Outcome, chosen_images, fresh_items
from .teachers import MODEL_NAME, Given, require_lessons, study_readable

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

PROJECT_FORMATS = (*EXPORT_FORMATS, "model")


def survey_for(project: Project, source: Path | str, **options: Any) -> Survey:
    """What importing `source` would bring. Nothing changes. `options` go to `formats.survey`."""
    names = {info.path for info in project.images()} | project.excluded
    return survey(source, project.folder, names, known=project.classes, **options)


def import_into(
    project: Project, found: Survey, progress: Progress = no_progress, *, complete: bool = False
) -> Outcome:
    """Import as one undoable step. A mask that can't be read is reported, and the rest go on.

    What a mask leaves unlabelled stays so, unless `complete` lets predictions fill it.
    """
    project.add_images(entry.name for entry in found.entries)
    pairs = [(image, entry) for entry in found.entries if (image := project.find(entry.name, entry.plane)) is not None]
    project.check_files(image for image, _ in pairs)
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
                yield image, labels
        if not outcome.done:
            raise LikewiseError(next(iter(outcome.failed.values()), "No image of the project has labels there."))

    project.import_labels(found.classes, masks(), complete=complete, measured=True)
    project.exclude(found.not_images)
    return outcome


def export_project(
    project: Project,
    format: str,
    out: Path | str,
    options: Options | None = None,
    *,
    reviewed_only: bool = False,
    labeler: Labeler | None = None,
    progress: Progress = no_progress,
) -> Report:
    """Export in one of `PROJECT_FORMATS`, first redoing the predictions that are missing or stale."""
    check_format(format)
    with ExitStack() as stack:
        if format in ("model", "probabilities"):
            labeler, failed = taught(project, labeler, progress)
            if format == "model":
                _export_model(project, Path(out), labeler)
                return Report([MODEL_NAME], failed=failed)
            oracle = SharedLabeler(labeler)
            stack.callback(oracle.stop)
            items = _with_probabilities(project, oracle, reviewed_only, failed)
        else:
            items, failed = fresh_items(project, labeler, progress, reviewed_only=reviewed_only)
        infos = project.images()
        names = {info.path for info in infos}
        withheld = names - {info.path for info in infos if info.reviewed} if reviewed_only else ()
        # COCO calls `progress` as it writes, which only the caller's thread may do. Probabilities are big.
        threads = {} if format in ("coco", "probabilities") else {"run": partial(ahead, operator.call, threads=2)}
        chosen: dict[str, Any] = {"all_names": names, "withheld": withheld, "progress": progress, **threads}
        report = export(format, project.classes, items, out, options, **chosen)
    report.failed = list(dict.fromkeys(failed + report.failed))
    return report


def check_format(format: str) -> None:
    if format not in PROJECT_FORMATS:
        raise LikewiseError(f"There is no export format {format!r}. Choose from {', '.join(PROJECT_FORMATS)}.")


def taught(project: Project, labeler: Labeler | None, progress: Progress) -> tuple[Labeler, list[str]]:
    """A labeler that has studied the project's labels, and why any labelled image could not be read."""
    project.check_files(project.syllabus().stamps)
    require_lessons(project)
    labeler, _ = keep_up(project, labeler or labeler_for(project, progress=progress))
    return labeler, list(study_readable(labeler, project.open).values())


def _export_model(project: Project, out: Path, labeler: Labeler) -> None:
    from ..model import model_bytes

    output = Output(out, [MODEL_NAME])
    content = model_bytes(labeler, [entry.colour for entry in project.classes])
    with output:
        output.write(MODEL_NAME, lambda path: path.write_bytes(content))


def _with_probabilities(project: Project, oracle: SharedLabeler, reviewed_only: bool, failed: list[str]) -> list[Item]:
    """Probabilities are too big to store, so they are worked out as they are written."""
    items, count = [], len(oracle.labeler.classes)
    project.check_files(project.image_ids())
    for info in chosen_images(project, reviewed_only):
        try:
            if info.problem:
                raise LikewiseError(info.trouble)
            given = Given(project.fixed(info.id), project.held(info.id), "")
            file = project.open(info.id)
            items.append(item_on_demand(info.path, file, oracle, given, "", probabilities=count))
        except LikewiseError as error:
            failed.append(str(error))
    return items
