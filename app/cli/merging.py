"""The `merge` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option

from likewise.core.errors import plural

from . import options
from .console import finish, progress_shown, say, show
from .opening import existing, require_saved


def merge(
    folder: options.Folder,
    other: Annotated[Path, Argument(metavar="OTHER", help="Another copy's folder, or only its project file.")],
    mapping: Annotated[
        list[str] | None,
        Option("--map", metavar="THEIRS=OURS", help="Take a class under another name, or with none as unlabelled."),
    ] = None,
    conflicts: Annotated[
        str | None, Option(metavar="WHOSE", help="Where both changed an image, show: mine, theirs or both.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would be taken, and change nothing.")] = False,
) -> None:
    """Take in the work of another copy of the project, as one undoable step.

    Images match by content, and classes by name. Where both changed an image, both versions are kept.
    """
    from likewise.core.project.merging import merge_projects, open_other
    from likewise.core.project.versions import CHOICES, images_with_versions, resolve

    if conflicts is not None and conflicts not in CHOICES:
        raise BadParameter(f"--conflicts takes one of {', '.join(CHOICES)}, not {conflicts!r}")
    names = options.class_mapping(mapping)
    with progress_shown() as progress, open_other(other) as theirs, existing(folder, read_only=dry_run) as project:
        project.refresh()
        report = merge_projects(project, theirs, names, dry_run=dry_run, progress=progress)
        if conflicts and not dry_run:
            resolve(project, images_with_versions(project), conflicts)
        pending = [
            project.info(image).name for image in (report.conflicts if dry_run else images_with_versions(project))
        ]
        require_saved(project)
    for line in report.summary():
        show(line)
    if pending and not dry_run:
        listed = ", ".join(pending[:5]) + (", …" if len(pending) > 5 else "")
        advice = "Compare them in the window, or run this again with --conflicts mine, theirs or both."
        say(f"Error: both copies changed {plural(len(pending), 'image')} ({listed}). Both versions are kept. {advice}")
    finish("Nothing was changed." if dry_run else f"Merged {other} into {folder}.", report.unmatched)
    if pending and not dry_run:
        raise Exit(1)
