"""Imports into a project."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..arrays import Progress, no_progress
from ..errors import LikewiseError, blaming
from ..formats import Entry, Survey, survey
from ..formats.lazy import in_bands
from ..project import ImportedLabels, Project
from .overlap import ahead
from .predictions import Outcome


def survey_for(
    project: Project, source: Path | str, *, mapping: Mapping[str, str | None] | None = None, **options: Any
) -> Survey:
    """What importing `source` would bring. Nothing changes. `options` go to `formats.survey`.

    Classes match the project's by name, ignoring case. `mapping` gives ours for the others, as in `Survey.mapped`.
    """
    names = {info.path for info in project.images()} | project.catalogue.excluded
    return survey(source, project.folder, names, known=project.classes, **options).mapped(project.classes, mapping)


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
                and project.editor.would_replace(image, found.classes, entry.read(), entry.objects())
            ):
                differing.append(image)
    return differing


def import_into(
    project: Project, found: Survey, progress: Progress = no_progress, *, complete: bool = False, replace: bool = False
) -> Outcome:
    """Import as one undoable step. A mask that can't be read is reported, and the rest go on.

    What a mask leaves unlabelled stays so, unless `complete` lets predictions fill it. The wholly blank planes
    of a stack are left for labels to spread to. A person's labels are kept,
    unless `replace`. Either way the outcome's `conflicts` are the images where they differ from the imported ones.
    """
    project.add_images(entry.name for entry in found.entries)
    pairs = [(image, entry) for entry in found.entries if (image := project.find(entry.name, entry.plane)) is not None]
    project.catalogue.check_files(image for image, _ in pairs)
    changed = {info.id: info.trouble for info in project.images() if info.problem}
    outcome = Outcome()

    def read(image: int, entry: Entry) -> tuple[int, ImportedLabels | str]:
        try:
            with blaming(entry.source):
                return image, changed.get(image) or ImportedLabels(
                    image, entry.read(), entry.objects(), entry.attributes
                )
        except LikewiseError as error:
            return image, str(error)

    def masks() -> Iterator[ImportedLabels]:
        for done, (image, given) in enumerate(ahead(lambda pair: read(*pair), pairs)):
            progress("Importing", done, len(pairs))
            if isinstance(given, str):
                outcome.failed[image] = given
            elif (replace and image in project.store.labels) or not _is_blank_plane(project, given):
                outcome.done.append(image)
                if project.editor.would_replace(image, found.classes, given.labels, given.objects):
                    outcome.conflicts.append(image)
                yield given
        if not outcome.done:
            raise LikewiseError(next(iter(outcome.failed.values()), "No image of the project has labels there."))

    project.editor.import_labels(
        found.classes,
        masks(),
        complete=complete,
        measured=True,
        replace=replace,
        not_images=found.not_images,
        attributes=found.attributes,
    )
    return outcome


def _is_blank_plane(project: Project, given: ImportedLabels) -> bool:
    is_plane = project.store.image(given.image).planes > 1
    return is_plane and not given.objects and all(band.max() < 0 for band in in_bands(given.labels))
