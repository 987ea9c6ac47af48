"""A model file that teaches a project, beside the project's own labels."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..classes import Colour, LabelClass
from .project import Project

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

SEED_NAME = "likewise.seed"


def seed_from(project: Project, model: Path) -> None:
    """Let a model file teach too. The project takes its engine and settings, and the classes that it lacks.

    It keeps a copy beside its own file, so that it can be moved and the original can be deleted.
    """
    from ..formats import write_file
    from ..labeling.model_file import load_model

    labeler, colours = load_model(model)
    copy = project.store.file.with_name(SEED_NAME)
    write_file(copy, partial(shutil.copyfile, model))
    project.class_editor.add_all(model_classes(labeler, colours))
    if not project.groups:
        ids = [project.class_names.index(name) for name in labeler.classes]
        project.class_editor.set_groups(
            {name: [ids[index] for index in members] for name, members in labeler.groups.items()}
        )
    codes = dict(zip(project.class_names, project.history.table.own_codes, strict=True))
    project.store.remember("model classes", {name: codes[name] for name in labeler.classes})
    place = SEED_NAME if copy.parent == project.folder else copy.as_posix()
    project.configure(model=place, engine=labeler.engine, options=labeler.settings)


def model_classes(labeler: Labeler, colours: Sequence[Colour]) -> list[LabelClass]:
    """The classes of a model. Where just one is not counted, it is the background of the others."""
    rest = [name for name in labeler.classes if labeler.counted and name not in labeler.counted]
    return [
        LabelClass(name, colour, background=rest == [name], counted=name in labeler.counted)
        for name, colour in zip(labeler.classes, colours, strict=True)
    ]
