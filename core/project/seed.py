"""A model file that teaches a project, beside the project's own labels."""

from __future__ import annotations

import shutil
from functools import partial
from pathlib import Path

from ..classes import LabelClass
from .project import Project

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
    project.class_editor.add_all([LabelClass(*entry) for entry in zip(labeler.classes, colours, strict=True)])
    if not project.groups:
        ids = [project.class_names.index(name) for name in labeler.classes]
        project.class_editor.set_groups(
            {name: [ids[index] for index in members] for name, members in labeler.groups.items()}
        )
    codes = dict(zip(project.class_names, project.history.table.own_codes, strict=True))
    project.store.remember("model classes", {name: codes[name] for name in labeler.classes})
    place = SEED_NAME if copy.parent == project.folder else copy.as_posix()
    project.configure(model=place, engine=labeler.engine, options=labeler.settings)
