"""How the commands open a project."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from likewise.core.errors import LikewiseError

from .console import progress_shown, say, say_engine

if TYPE_CHECKING:
    from likewise.core.arrays import Progress
    from likewise.core.batch import ProjectLabeler
    from likewise.core.project import Project


class Work(NamedTuple):
    project: Project
    labeler: ProjectLabeler
    progress: Progress
    failed: list[str]  # labelled images that can't be read


@contextmanager
def opened(folder: Path, *, read_only: bool = False) -> Iterator[Project]:
    """The project, new if need be, with a word on backups that need attention and on files that can't be read."""
    from likewise.core.images import skipped_note
    from likewise.core.project import Project

    with Project(folder, read_only=read_only) as project:
        if backup := project.store.other_work():
            say(f"The {backup} has work that this project lacks. See `likewise restore --help`.")
        yield project
    for note in filter(None, (skipped_note(project.catalogue.skipped), project.store.backup_failed)):
        say(note)


@contextmanager
def existing(folder: Path, *, read_only: bool = False) -> Iterator[Project]:
    from likewise.core.project import Project

    if folder.is_dir() and not Project.exists(folder):
        raise LikewiseError(f"{folder}: no project here. Start one with `likewise FOLDER` or `likewise import`.")
    with opened(folder, read_only=read_only) as project:
        yield project


@contextmanager
def working_on(
    folder: Path, engine: str | None, weights: Path | None, *, always: bool = False, reviewed: bool = False
) -> Iterator[Work]:
    """For commands that change no labels. If a window has the project, their predictions are simply not kept.

    The labeler is taught `always`, or if a prediction is due, so that exporting finished work loads no engine.
    """
    from likewise.core.batch import ProjectLabeler
    from likewise.core.project import ProjectLocked

    with ExitStack() as stack:
        progress = stack.enter_context(progress_shown())
        try:
            project = stack.enter_context(existing(folder))
        except ProjectLocked:
            project = stack.enter_context(existing(folder, read_only=True))
        project.refresh()
        labeler = ProjectLabeler(project, engine=engine, weights=weights, progress=progress)
        due = not reviewed and any(info.stale and not info.problem for info in project.images(engine=engine))
        if always or due:
            say_engine(labeler.fit()[0])
        yield Work(project, labeler, progress, list(labeler.unreadable.values()))


def require_saved(project: Project) -> None:
    if project.unsaved:
        raise LikewiseError(project.unsaved)
