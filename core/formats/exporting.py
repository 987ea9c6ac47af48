"""Runs an export: plans its files, refuses if any is in the way, and writes those that are not there yet."""

from __future__ import annotations

import hashlib
import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..arrays import Progress, no_progress
from ..classes import LabelClass
from ..errors import FileError, LikewiseError, blaming, plural
from ..images.manifest import Written
from .names import stem
from .output import Output, Staged, Writer, stage
from .plan import Item, Options, OutputFile, Plan, write_text
from .registry import FORMATS, function_of
from .relabel import chosen_classes
from .tables import TABLE_FILES, read_text

Outcome = tuple[int, Staged | str]  # a file's number, and its file or why there is none


@dataclass(frozen=True)
class WriteTask:
    """Writes one file in the scratch folder. Only a full disk or a lost backbone stops the others too."""

    number: int
    subject: str  # the image that it is made from, or else its own name
    write: Writer
    scratch: Path

    def __call__(self) -> Outcome:
        try:
            with blaming(self.subject):
                return self.number, stage(self.scratch, self.write)
        except FileError as error:
            if isinstance(cause := error.__cause__, OSError) and error.path is self.subject:
                raise LikewiseError(f"{self.scratch.parent}: can't be written ({cause.strerror or cause})") from cause
            return self.number, str(error)


Runner = Callable[[list[WriteTask]], Iterable[Outcome]]
_WITHOUT_IDS = ("overlay", "coco", "labelme", "geojson", "rois")  # their files need no class table
_IN_TURN: Runner = partial(map, operator.call)


@dataclass
class Report:
    written: list[str] = field(default_factory=list)  # paths from the output folder
    kept: list[str] = field(default_factory=list)  # up to date already
    failed: list[str] = field(default_factory=list)  # a line for each image that was left out, with the cause
    notes: list[str] = field(default_factory=list)  # for the user to read; nothing went wrong
    unfamiliar: list[str] = field(default_factory=list)  # predicted images that are unlike all that was taught


def export(
    format: str,
    classes: Sequence[LabelClass],
    items: Iterable[Item],
    out: Path | str,
    options: Options | None = None,
    *,
    all_names: Iterable[str] = (),
    withheld: Collection[str] = (),
    current: Collection[str] | None = None,
    attributes: dict[str, Any] | None = None,
    progress: Progress = no_progress,
    run: Runner = _IN_TURN,
) -> Report:
    """Writes the items in one of `EXPORT_FORMATS`. An image that can't be read is reported, and the rest go on.

    `all_names` are the folder's images when the items are only some of them, so that files are named the same either
    way. `withheld` are those whose labels must not be in `out`. If `current` is given, an earlier export's files of
    this folder's other images are removed. `run` may carry out the tasks that it is given in any order, in any process
    that sees `out`. `attributes` are those of the `Survey` that the labels came from.
    """
    make_files, options = function_of(format, importing=False), options or Options()
    if options.classes is not None:
        classes, items = chosen_classes(classes, items, options.classes)
    options = replace(options, frames=options.frames and "frames" in FORMATS[format].options)
    plan = Plan(classes, items, Path(out), options, all_names, progress, attributes, FORMATS[format].validation)
    files = make_files(plan)
    report = Report(failed=plan.failed, notes=plan.notes)
    recipe = repr((format, plan.options, [(c.name, c.colour, c.category, c.background, c.counted) for c in classes]))
    stamps = [_stamp(recipe, file) for file in files]
    output = Output(out, (name for file in files for name in file.names), plan.inputs)
    changed = {file.name for file in files if _changes_meaning(file, output.folder)}
    stale = _stale(output, format, plan, files, set(withheld), current, classes_changed=bool(changed))
    output.claim([record.name for record in stale])
    unfinished: set[str] = set()
    last: list[tuple[int, Staged]] = []  # new class tables wait, so that a run that is cut short still sees the change

    noted: dict[str, list[str]] = defaultdict(list)

    def commit(number: int, staged: Staged) -> None:
        file, (suffix, sidecar, note) = files[number], staged.result
        name = stem(file.name) + suffix if suffix else file.name
        if name != file.name:
            output.admit(name)
            output.remove(file.name)
        about = {"is_image": file.is_image, "format": format, "image": file.image, "origin": plan.origin}
        beside = [(file.sidecar, stage(output.scratch, partial(write_text, text=sidecar)))] if file.sidecar else []
        for each, content in (*beside, (name, staged)):
            output.commit(each, content, stamps[number], **about)
            report.written.append(each)
        if note:
            noted[note].append(file.image)

    with output:
        tasks, scratch = [], output.scratch.absolute()
        for number, file in enumerate(files):
            if all(output.is_current(name, stamps[number]) for name in file.names):
                report.kept += file.names
            elif not file.last:
                tasks.append(WriteTask(number, file.image or file.name, file.write, scratch))
        progress("Writing", len(files) - len(tasks), len(files))
        for done, (number, outcome) in enumerate(run(tasks), len(files) - len(tasks) + 1):
            file = files[number]
            if not isinstance(outcome, Staged):
                report.failed.append(outcome)
                unfinished.add(file.image)
                for name in file.names if changed else ():
                    output.remove(name)
            elif file.name in changed:
                last.append((number, outcome))
            else:
                commit(number, outcome)
            progress("Writing", done, len(files))
        gone = {record.name for record in stale if changed or record.image not in unfinished}
        removed = sorted(gone.difference(report.written))
        for name in removed:
            output.remove(name)
        for number, staged in last:
            commit(number, staged)
        for file in files:
            if file.last:
                output.write(file.name, file.write, format=format, origin=plan.origin)
                report.written.append(file.name)
    report.notes += [f"{note} ({plural(len(names), 'image')}, such as {min(names)})." for note, names in noted.items()]
    if removed:
        report.notes.append(f"Removed {plural(len(removed), 'outdated file')}, such as {removed[0]}.")
    report.failed = list(dict.fromkeys(report.failed))
    return report


def _changes_meaning(file: OutputFile, folder: Path) -> bool:
    """Whether the file is a class table that does more than add classes to the one that is there."""
    if file.text is None or file.name not in (*TABLE_FILES, "labels.json") or file.name == "data.yaml":
        return False
    return (folder / file.name).is_file() and not file.text.startswith(read_text(folder / file.name))


def _stale(
    output: Output,
    format: str,
    plan: Plan,
    files: Sequence[OutputFile],
    withheld: set[str],
    current: Collection[str] | None,
    *,
    classes_changed: bool,
) -> list[Written]:
    """An earlier export's files that must go: those that this one puts elsewhere, or that are no longer true.

    If left, an image could be in both `train` and `val`, or have ids that now mean other classes. Files that this
    folder of images can't make again are never removed: then the export is refused.
    """
    made = {(file.image, file.is_image) for file in files}
    stale = []
    for record in output.earlier():
        ours = record.format == format and record.origin in ("", plan.origin)
        outdated = classes_changed and not record.is_image
        problem = ""
        if record.format == format and record.image in withheld and not record.is_image:
            problem = "would be mixed with the images chosen now"
        elif (record.format == format and (record.image, record.is_image) in made) or (
            ours and current is not None and (outdated or record.image not in current)
        ):
            stale.append(record)
        elif outdated and record.format not in _WITHOUT_IDS:
            problem = "its classes differ from those of this one"
        if problem:
            raise LikewiseError(
                f"{output.folder / record.name} is from an earlier export, and {problem}. "
                "Nothing was written: choose another folder."
            )
    return stale


def _stamp(recipe: str, file: OutputFile) -> str:
    stamps = [item.stamp for item in file.items]
    return hashlib.sha256(repr((recipe, stamps)).encode()).hexdigest()[:32] if stamps and all(stamps) else ""
