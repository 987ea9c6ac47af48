"""Labels a folder straight into files, here or on a cluster."""

from __future__ import annotations

import operator
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ..arrays import Progress, no_progress
from ..cache import digest
from ..errors import FileError, LikewiseError, blaming
from ..formats import Item, Options, Report, export
from ..formats.exporting import Outcome, Runner, WriteTask
from ..images import find_images, is_image, open_image, skipped_note
from ..images.find import scene_names
from ..images.header import reading
from ..images.paths import files_of
from ..images.reader import version_of
from ..project.records import image_name
from .file_prediction import FilePrediction, unfamiliar_items
from .overlap import ahead
from .predictor import Predictor, PredictorOf
from .project_labeler import require_contrast
from .supervision import Supervision
from .training import keep_decoder, student_for, student_note

if TYPE_CHECKING:
    from .cluster import Cluster

WORK_FOLDER = ".likewise-planes"  # in the output folder, while a run is unfinished


def label_folder(
    supervision: Supervision,
    images: Path | str,
    out: Path | str,
    format: str = "masks",
    options: Options | None = None,
    *,
    cluster: Cluster | None = None,
    distil: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """Label a folder of images, or one file, into `out`. An image that can't be read is reported and the rest go on.

    Files that are already there, from the same image, labels and settings, are kept: so a second run resumes.
    With `distil`, a big job is shared with a quicker network, if one can be made to agree with the model.
    """
    if cluster and format == "coco":
        raise LikewiseError("COCO is one file, which workers can't share. Write masks, then import and export them.")
    require_contrast(supervision.labeler, "The model")
    skipped: list[FileError] = []
    folder, names = _listed(Path(images), skipped)
    names = [name for name in names if not supervision.not_images(folder / name)]
    if not names:
        raise _none_in(Path(images), skipped)
    recipe = f"{version('likewise')} {supervision.labeler.fingerprint}"
    items: list[Item] = []
    failed, notes, unlabelled = list(supervision.failed), list[str](), set[str]()

    work, stacks = Path(out).absolute() / WORK_FOLDER, dict[str, FilePrediction]()
    classes, has_objects = supervision.classes, bool(supervision.labeler.counted)

    def items_of(name: str, predictor: PredictorOf) -> Iterator[Item]:
        first = open_image(folder / name)
        with reading(first.path):
            files = digest(*(version_of(file)[1:] for file in files_of(first.path)))
        known = {plane: own for plane in range(first.planes) if (own := supervision.known(first.at(plane)))}
        if not known:
            unlabelled.add(name)
        stamp = digest(recipe, name, files, *((plane, own.stamp) for plane, own in known.items()))
        prediction = FilePrediction(first, known, predictor, len(classes), has_objects, work / stamp)
        if first.planes > 1:
            stacks[name] = prediction
        return prediction.items(name, stamp)

    def planes_first(tasks: list[WriteTask]) -> Iterable[Outcome]:
        """The planes of the stacks that are due are predicted outwards from their labels, and only then written."""
        keep_decoder(supervision.labeler, out)
        plain = [folder / name for name in dict.fromkeys(task.subject for task in tasks) if name in unlabelled]
        if distil and (student := student_for(supervision.labeler, plain)):
            supervision.labeler.student = student
            notes.append(student_note(student))
            if cluster:
                cluster.share_student(student)
        due = [stacks[name] for name in dict.fromkeys(task.subject for task in tasks) if name in stacks]
        if cluster:
            cluster.predict_planes(due, progress)
        for stack in () if cluster else due:
            stack.predict(list(chain.from_iterable(stack.order.chains())), progress)
        return run(tasks)

    def writing(what: str, done: int, total: int) -> None:
        progress("Labelling" if what == "Writing" else what, done, total)

    with cluster.working_for(supervision, progress) if cluster else _working_here(supervision) as (predictor, run):
        for done, name in enumerate(names):
            progress("Opening images", done, len(names))
            try:
                with blaming(folder / name):
                    items += list(items_of(name, predictor))
            except LikewiseError as error:
                failed.append(str(error))
        try:
            report = export(format, classes, items, out, options, all_names=names, progress=writing, run=planes_first)
        finally:
            supervision.labeler.student = None
    report.notes += notes
    for name, stack in stacks.items():
        if (plane := stack.neediest()) is not None:
            report.notes.append(f"{name}: plane {plane + 1:,} of {stack.image.planes:,} most needs a label.")
    marked = unfamiliar_items(work, items)
    report.unfamiliar = [image_name(item.name, item.image.plane, item.image.planes) for item in marked]
    unfinished = {stack.folder for stack in stacks.values() if stack.is_unfinished()}
    for path in set(work.glob("*")) - unfinished if unfinished else [work]:
        shutil.rmtree(path, ignore_errors=True)
    report.failed = list(dict.fromkeys(failed + report.failed))
    report.notes += filter(None, [skipped_note(skipped)])
    return report


def require_images(images: Path) -> None:
    """Raises unless at least one of the images opens, so that a hopeless run stops before anything is learnt."""
    refusal, skipped = None, []
    folder, names = _listed(images, skipped)
    for name in names:
        try:
            open_image(folder / name)
            return
        except LikewiseError as error:
            refusal = refusal or error
    raise refusal or _none_in(images, skipped)


def _none_in(images: Path, skipped: list[FileError]) -> LikewiseError:
    return LikewiseError(f"{images}: no PNG, JPEG, TIFF or other images in it. {skipped_note(skipped)}".strip())


def _listed(images: Path, skipped: list[FileError]) -> tuple[Path, Iterable[str]]:
    if is_image(images):
        return images.parent.resolve(), scene_names(images.parent, images.name)
    if not images.is_dir():
        raise LikewiseError(f"{images}: no such folder.")
    return images.resolve(), find_images(images, skipped)


@contextmanager
def _working_here(supervision: Supervision) -> Iterator[tuple[PredictorOf, Runner]]:
    """Three images at once: one is read or written, one has its features computed, and one is labelled."""
    with Predictor(supervision.labeler) as predictor:
        yield lambda: predictor, partial(ahead, operator.call, threads=3, on_stop=predictor.close)
