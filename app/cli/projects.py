"""The commands on a project: `import`, `export`, `status`, `undo` and `restore`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option

from likewise.core.errors import LikewiseError, plural
from likewise.core.formats import FORMATS, IMPORT_FORMATS

from . import options
from .console import finish, finish_files, progress_shown, say, show, show_table, unfamiliar_line
from .opening import existing, opened, require_saved, working_on

IMPORTED = ", ".join((*IMPORT_FORMATS, "model"))


def import_labels(
    folder: options.Folder,
    source: Annotated[Path, Argument(metavar="SOURCE", help="A folder or file of labels, or a model file.")],
    format: Annotated[str | None, Option(metavar="F", help=f"One of {IMPORTED}. Default: recognised.")] = None,
    classes: Annotated[Path | None, Option(metavar="FILE", help=options.CLASSES_HELP)] = None,
    unlabelled: options.Unlabelled = None,
    complete: Annotated[
        bool, Option("--complete", help="Let predictions fill what the masks leave unlabelled, as for strokes.")
    ] = False,
    replace: Annotated[bool, Option("--replace", help="Replace the labels that the same images have.")] = False,
    mapping: Annotated[
        list[str] | None,
        Option("--map", metavar="THEIRS=OURS", help="Import a class under another name, or with none as unlabelled."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what was found, and change nothing.")] = False,
) -> None:
    """Import labels as one undoable step.

    Makes the project if there is none. What was painted, imported or accepted before is kept, and the rest filled.
    """
    from likewise.core import batch
    from likewise.core.project import Project, seed_from

    if format is not None and format not in (*IMPORT_FORMATS, "model"):
        raise BadParameter(f"--format takes one of {IMPORTED}, not {format!r}")
    model = batch.model_file(source)
    if format == "model" or (format is None and _is_model(source, model)):
        show(f"Found a model of {plural(len(batch.from_model(model).classes), 'class', 'classes')}.")
        if not dry_run:
            with opened(folder) as project:
                project.refresh()
                seed_from(project, model)
                require_saved(project)
            show(f"It now teaches {folder} too, which has its own copy.")
        return

    with progress_shown() as progress:
        with Project(folder, read_only=True) as preview:  # so that a refused source leaves no project behind
            preview.refresh()
            chosen: dict[str, Any] = {"format": format, "classes": classes, "unlabelled": unlabelled}
            chosen["mapping"] = options.class_mapping(mapping)
            found = batch.survey_for(preview, source, **chosen, progress=progress)
            differing = batch.conflicts(preview, found, progress) if dry_run else []
        for line in found.summary():
            show(line)
        if dry_run:
            if differing:
                fate = "would be replaced" if replace else "would be kept; --replace takes the imported ones"
                show(f"The project's labels differ in {plural(len(differing), 'image')}, and {fate}.")
            return
        with opened(folder) as project:
            project.refresh()
            outcome = batch.import_into(project, found, progress, complete=complete, replace=replace)
            require_saved(project)
            sparse = len(set(outcome.done) - project.layers.true_masks().keys())
    if sparse and not complete:
        say(f"Mostly unlabelled: {plural(sparse, 'mask')}. If those are strokes, --complete has the rest predicted.")
    differ = f"project's labels differed in {plural(len(outcome.conflicts), 'image')}"
    if outcome.conflicts and replace:
        say(f"The {differ}, and were replaced. `likewise undo` takes the import back.")
    elif outcome.conflicts:
        say(f"Error: the {differ}, and were kept. --replace takes the imported ones.")
    finish(f"Imported {plural(len(outcome.done), 'mask')} into {folder}.", outcome.failed.values())
    if outcome.conflicts and not replace:
        raise Exit(1)


def _is_model(source: Path, model: Path) -> bool:
    """A folder counts only if the model is all that it holds."""
    beside = (path for path in source.glob("[!.]*") if path != model)
    return model.suffix == ".likewise" and model.is_file() and not any(beside)


def export(
    folder: options.Folder,
    out: options.Out,
    format: Annotated[str, Option(metavar="F", help=f"One of {', '.join(FORMATS)}.")] = "masks",
    reviewed: options.Reviewed = False,
    only: Annotated[
        list[str] | None,
        Option(
            metavar="IMAGES", help="Only the images that are reviewed, bulk (accepted unseen) or predicted. Repeatable."
        ),
    ] = None,
    classes: Annotated[
        list[str] | None,
        Option("--class", metavar="NAME", help="Only this class; others become background. Repeatable."),
    ] = None,
    rejected: options.Rejected = False,
    frames: options.Frames = False,
    grey: options.Grey = False,
    images: Annotated[bool, Option("--images", help="Add upright copies of the images.")] = False,
    validation: Annotated[
        float | None,
        Option(metavar="SHARE", help="Set this share aside for validation. Default: 0.2 for yolo, else 0."),
    ] = None,
    coco: Annotated[
        str | None,
        Option(metavar="KIND", help="COCO's masks: rle, counts or polygons. By default as imported, or rle."),
    ] = None,
    exact: Annotated[bool, Option("--exact", help="Polygons follow every pixel, and are not simplified.")] = False,
    boxes: Annotated[bool, Option("--boxes", help="Only each object's box, in coco and yolo.")] = False,
    train: Annotated[bool, Option("--train", help="First train the decoder, which the project then keeps.")] = False,
    engine: options.Engine = None,
    weights: options.Weights = None,
) -> None:
    """Export a project's labels, or its model.

    Predictions that are missing, or older than the last correction, are made first.
    """
    from likewise.core import batch
    from likewise.core.formats import Options

    kind: Any = coco
    chosen = Options(grey, images, validation, kind, exact, boxes, frames, tuple(classes) if classes else None)
    groups = [group.strip() for given in only for group in given.split(",")] if only else None
    batch.check_format(format)
    with working_on(folder, engine, weights, always=format in ("model", "probabilities"), reviewed=reviewed) as work:
        if train:
            work.labeler.train()
        report = batch.export_project(
            work.project,
            format,
            out,
            chosen,
            reviewed_only=reviewed,
            only=groups,
            rejected=rejected,
            labeler=work.labeler,
            progress=work.progress,
        )
    finish_files(report, out, work.failed)


def outline(folder: options.Folder, weights: options.Weights = None) -> None:
    """Turn boxes without outlines into objects.

    Smart click outlines every imported box. It is one step, which `likewise undo` takes back.
    """
    from likewise.core.assist import outline_boxes
    from likewise.core.batch import ProjectLabeler

    with existing(folder) as project, progress_shown() as progress:
        project.refresh()
        found = outline_boxes(project, ProjectLabeler(project, weights=weights, progress=progress), progress)
        project.object_editor.outline_boxes(found.masks)
        require_saved(project)
    finish(f"Boxes outlined: {found.total:,}.", found.failed)


def status(
    folder: options.Folder,
    keep_changed: Annotated[bool, Option("--keep-changed", help="Changed images still fit their labels.")] = False,
    forget_missing: Annotated[bool, Option("--forget-missing", help="Clear missing images' labels, undoably.")] = False,
) -> None:
    """Show a project's progress, classes and flagged images."""
    from ..state.progress import state_name

    failed = []
    with existing(folder, read_only=not (keep_changed or forget_missing)) as project:
        project.refresh()
        if forget_missing:
            project.editor.clear(*project.catalogue.missing())
        for info in project.images() if keep_changed else ():
            try:
                if info.problem == "changed":
                    project.catalogue.keep_labels(info.id)
            except LikewiseError as error:
                failed.append(str(error))
        require_saved(project)
        infos, pixels = project.images(), project.class_pixels()
        states = Counter(state_name(info).lower() for info in infos)
        show_table(["state", "images"], [[state, f"{n:,}"] for state, n in states.items()])
        show("")
        shares = (f"{count / max(sum(pixels), 1):.1%}" for count in pixels)
        show_table(["class", "share of labels"], zip(project.class_names, shares, strict=True))
        show("")
        for info in infos:
            if info.problem:
                show(info.trouble)
            elif info.unfamiliar:
                show(unfamiliar_line(info.name))
        finish(f"Engine {project.settings.engine}. Last step: {project.history.undo_text or 'none'}.", failed)


def undo(
    folder: options.Folder,
    redo: Annotated[bool, Option("--redo", help="Make again the step that was last undone.")] = False,
) -> None:
    """Take back a project's last step, such as an import."""
    with existing(folder) as project:
        change = project.redo() if redo else project.undo()
        require_saved(project)
    if change is None:
        raise LikewiseError(f"{folder}: there is nothing to {'redo' if redo else 'undo'}.")
    show(f"{'Redone' if redo else 'Undone'}: {change.text}.")


def restore(
    folder: options.Folder,
    listing: Annotated[bool, Option("--list", help="Show the backups, and change nothing.")] = False,
    backup: Annotated[int | None, Option(metavar="N", min=1, help="Take the one with this number in --list.")] = None,
    dismiss: Annotated[bool, Option("--dismiss", help="Restore nothing, and stop offering a backup.")] = False,
) -> None:
    """Put back an automatic backup: one with work that the project lacks, or else the latest.

    The file that was there is kept beside it.
    """
    from likewise.core.project import Project, backup_to_restore, list_backups, restore_backup

    if dismiss:
        with Project(folder) as project:
            if offered := project.store.other_work():
                project.store.dismiss_backup(offered)
        show(f"The {offered} is kept, but no longer offered." if offered else "No backup is being offered.")
        return
    backups = list_backups(folder)
    if listing and backups:
        for number, each in enumerate(backups, 1):
            show(f"{number}: {each}{', with work that the project lacks' if each.aside else ''}")
        return
    if backup and backup > len(backups):
        raise LikewiseError(f"{folder}: there is no backup number {backup}. See --list.")
    chosen = backups[backup - 1] if backup else backup_to_restore(folder)
    aside = restore_backup(folder, chosen.path)
    show(f"Restored {folder} from the {chosen}." + (f" The file that was there is now {aside.name}." if aside else ""))
