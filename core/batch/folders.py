"""Labels a folder straight into files, here or on a cluster."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from ..arrays import Progress, no_progress
from ..errors import LikewiseError
from ..formats import Item, Options, Report, export
from ..formats.exporting import Outcome, Runner
from ..images import ImageSource, find_images, open_image
from .on_demand import Oracle, SharedLabeler, item_on_demand
from .overlap import ahead
from .teachers import Teacher

if TYPE_CHECKING:
    from .cluster import Cluster


def label_folder(
    teacher: Teacher,
    images: Path | str,
    out: Path | str,
    format: str = "masks",
    options: Options | None = None,
    *,
    cluster: Cluster | None = None,
    progress: Progress = no_progress,
) -> Report:
    """Label a folder of images, or one file, into `out`. An image that can't be read is reported and the rest go on.

    Files that are already there, from the same image, labels and settings, are kept: so a second run resumes.
    """
    if cluster and format == "coco":
        raise LikewiseError("COCO is one file, which workers can't share. Write masks, then import and export them.")
    folder, names = _listed(Path(images), teacher)
    recipe = f"{version('likewise')} {teacher.labeler.fingerprint}"
    wanted = len(teacher.classes) if format == "probabilities" else 0
    items: list[Item] = []
    failed = list(teacher.failed)

    def items_of(name: str, oracle: Oracle) -> Iterator[Item]:
        first = open_image(folder / name)
        status = first.path.stat()
        for image in (first, *(ImageSource(first.path, plane) for plane in range(1, first.planes))):
            given = teacher.given(image)
            stamp = f"{recipe} {status.st_size} {status.st_mtime_ns} {given and given.stamp}"
            yield item_on_demand(name, image, oracle, given, stamp, probabilities=wanted)

    teacher.labeler.study()
    with cluster.working_for(teacher, progress) if cluster else _working_here(teacher) as (oracle, run):
        for done, name in enumerate(names):
            progress("Opening images", done, len(names))
            try:
                items += list(items_of(name, oracle))
            except LikewiseError as error:
                failed.append(str(error))

        def writing(what: str, done: int, total: int) -> None:
            progress("Labelling" if what == "Writing" else what, done, total)

        report = export(format, teacher.classes, items, out, options, all_names=names, progress=writing, run=run)
    report.failed = list(dict.fromkeys(failed + report.failed))
    return report


def require_images(images: Path) -> None:
    """Raises unless at least one of the images opens, so that a hopeless run stops before anything is learnt."""
    refusal = None
    for path in [images] if images.is_file() else (images / name for name in find_images(images)):
        try:
            open_image(path)
            return
        except LikewiseError as error:
            refusal = refusal or error
    raise refusal or _none_in(images)


def _none_in(images: Path) -> LikewiseError:
    return LikewiseError(f"{images}: no PNG, JPEG, TIFF, WebP or BMP images in it.")


def _listed(images: Path, teacher: Teacher) -> tuple[Path, list[str]]:
    if images.is_file():
        return images.parent.resolve(), [images.name]
    if not images.is_dir():
        raise LikewiseError(f"{images}: no such folder.")
    folder = images.resolve()
    names = [name for name in find_images(folder) if not teacher.not_images(folder / name)]
    if not names:
        raise _none_in(images)
    return folder, names


@contextmanager
def _working_here(teacher: Teacher) -> Iterator[tuple[Oracle, Runner]]:
    """Three images at once: one is read or written, one has its features computed, and one is labelled."""
    shared = SharedLabeler(teacher.labeler)

    def run(tasks: list[Callable[[], Outcome]]) -> Iterator[Outcome]:
        return ahead(operator.call, tasks, threads=3, on_stop=shared.stop)

    try:
        yield shared, run
    finally:
        shared.stop()
