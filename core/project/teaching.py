"""Keeps a `Labeler` in step with a project. Its keys are the project's image ids."""

from __future__ import annotations

import shutil
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ..arrays import Progress, no_progress
from ..classes import LabelClass
from ..errors import LikewiseError
from .project import Project
from .records import Settings, Source

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

SEED_NAME = "likewise.seed"


@dataclass
class _Pupil:
    recipe: tuple[Any, ...] | None = None  # what `labeler_for` made it from
    weights: Path | None = None
    stamps: dict[int, str] = field(default_factory=dict)


_pupils: WeakKeyDictionary[Labeler, _Pupil] = WeakKeyDictionary()


def labeler_for(
    project: Project,
    current: Labeler | None = None,
    *,
    engine: str | None = None,
    weights: Path | None = None,
    progress: Progress = no_progress,
) -> Labeler:
    """A `Labeler` with the project's classes, groups, settings and model: `current` if it still has them.

    `engine` stands in for the project's own, whose options then don't apply. Follow this with `teach_from`.
    """
    from ..labeling.labeler import Labeler

    names, groups, settings, _ = recipe = _recipe(project)
    engine = engine or settings.engine
    if current is not None and current.engine == engine and _pupils.get(current, _Pupil()).recipe == recipe:
        return current
    stored = settings.options if engine == settings.engine else {}
    options = {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
    labeler = Labeler(
        names, engine, settings=options, groups=groups, weights=weights, scale=settings.scale, progress=progress
    )
    if settings.model:
        from ..model import load_model

        labeler.seed(load_model(project.folder / settings.model, weights=weights)[0])
    _pupils[labeler] = _Pupil(recipe, weights)
    return labeler


def teach_from(project: Project, labeler: Labeler) -> Source:
    """Teach what has changed since the last call, and forget what is gone. No pixels are read here.

    Returns what to save the labeler's predictions under. Missing and changed images teach nothing.
    """
    pupil = _pupils.setdefault(labeler, _Pupil())
    project.check_files([*project.missing(), *project.syllabus().stamps.keys() - pupil.stamps.keys()])
    with project.steady():
        source, stamps = project.source(labeler.engine), project.syllabus().stamps
        if list(labeler.classes) != project.class_names or pupil.recipe not in (None, _recipe(project)):
            raise LabelerOutdated("The project's classes or settings have changed since this labeler was made.")
        lessons = {image: project.taught(image) for image, stamp in stamps.items() if pupil.stamps.get(image) != stamp}
    for image in pupil.stamps.keys() - stamps.keys():
        labeler.forget(image)
        del pupil.stamps[image]
    for image, labels in lessons.items():
        labeler.teach(image, project.open(image), labels, stamp=stamps[image])
        pupil.stamps[image] = stamps[image]
    return source


def keep_up(project: Project, labeler: Labeler) -> tuple[Labeler, Source]:
    """`teach_from` for long work during which the classes may change. The labeler is then replaced by its like."""
    while True:
        try:
            return labeler, teach_from(project, labeler)
        except LabelerOutdated:
            weights = _pupils[labeler].weights
            labeler = labeler_for(project, engine=labeler.engine, weights=weights, progress=labeler.progress)


def seed_from(project: Project, model: Path) -> None:
    """Let a model file teach too. The project takes its engine and settings, and the classes that it lacks.

    It keeps a copy beside its own file, so that it can be moved and the original can be deleted.
    """
    from ..formats import write_file
    from ..model import load_model

    labeler, colours = load_model(model)
    copy = project.file.with_name(SEED_NAME)
    write_file(copy, partial(shutil.copyfile, model))
    project.add_classes([LabelClass(*entry) for entry in zip(labeler.classes, colours, strict=True)])
    if not project.groups:
        ids = [project.class_names.index(name) for name in labeler.classes]
        project.set_groups({name: [ids[index] for index in members] for name, members in labeler.groups.items()})
    place = SEED_NAME if copy.parent == project.folder else copy.as_posix()
    project.configure(model=place, engine=labeler.engine, options=labeler.settings)


class LabelerOutdated(LikewiseError):
    """The classes or settings changed after `labeler_for`. Call it again."""


def _recipe(project: Project) -> tuple[list[str], dict[str, tuple[int, ...]], Settings, str | None]:
    with project.steady():
        return project.class_names, project.groups, project.settings, project.model_checksum
