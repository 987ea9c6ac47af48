"""The three things that a folder can be labelled from: examples, a project or a model file."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..annotations import Instances
from ..arrays import Box, Progress, bands, no_progress
from ..cache import digest
from ..classes import LabelClass, make_classes
from ..errors import LikewiseError, blaming
from ..formats import Entry, survey
from ..formats.tables import with_background
from ..images import ImageSource, is_image
from ..images.find import scene_names
from ..project import Project
from ..project.seed import model_classes
from ..stacks.order import Coverage
from .packed import PackedLabels, PackedObjects
from .predictor import KnownLabels
from .project_labeler import ProjectLabeler, fit_readable, known_labels, require_contrast

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

MODEL_NAME = "model.likewise"


@dataclass(frozen=True)
class Supervision:
    """A taught labeler, with what else labelling a folder needs to know of its examples."""

    labeler: Labeler
    classes: Sequence[LabelClass]
    known: Callable[[ImageSource], KnownLabels | None] = lambda _: None  # takes images with resolved folders
    not_images: Callable[[Path], bool] = lambda _: False  # true of masks that lie among images
    notes: list[str] = field(default_factory=list)  # for the user to read
    failed: list[str] = field(default_factory=list)  # a line for each example that can't be read


def from_examples(
    images: Path | str,
    labels: Path | str,
    classes: Sequence[str] | Path | None,
    engine: str = "default",
    *,
    unlabelled: int | None = None,
    objects: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> Supervision:
    """`images` is a folder or one file. `labels` may be in any format that can be imported.

    `classes` are names, or a file of them. With `objects` the labels are object masks, which need no `classes`.
    `options` go to `Labeler`.
    """
    from ..labeling.labeler import Labeler

    folder, names = Path(images).resolve(), None
    if is_image(Path(images)):
        folder, names = (parent := Path(images).parent.resolve()), scene_names(parent, Path(images).name)
    elif not folder.is_dir():
        raise LikewiseError(f"{images}: no such folder.")
    listed = classes if classes is None or isinstance(classes, Path) else make_classes(classes)
    format = "objects" if objects and Path(labels).suffix.lower() not in (".json", ".geojson") else None
    found = survey(
        Path(labels).absolute(), folder, names, format=format, classes=listed, unlabelled=unlabelled, progress=progress
    )
    kinds = found.classes if not all(entry.counted for entry in found.classes) else with_background(found.classes)
    counted = [entry.name for entry in kinds if entry.counted]
    labeler = Labeler([entry.name for entry in kinds], engine, counted=counted, progress=progress, **options)
    known: dict[Hashable, KnownLabels] = {}
    failed: list[str] = []
    for done, entry in enumerate(found.entries):
        progress("Reading masks", done, len(found.entries))
        try:
            place = _place(entry.image)
        except LikewiseError as error:
            failed.append(str(error))
            continue
        with blaming(entry.source):
            own = _known_labels(entry, len(kinds), bool(counted))
        if own.coverage:
            outlines = own.objects() if counted else None
            outlines = outlines and outlines.where(~outlines.box_only)
            labeler.teach((entry.name, entry.plane), entry.image, own.fixed, objects=outlines, stamp=own.stamp)
            known[entry.image.path, entry.plane] = known[place] = own
    if not known:
        blank = f"{labels}: no pixel of these masks is labelled, so there is nothing to learn from."
        raise LikewiseError(failed[0] if failed else blank)
    failed += fit_readable(labeler).values()
    require_contrast(labeler, labels)
    masks = {folder / name for name in found.not_images} | {entry.source.resolve() for entry in found.entries}
    has_stacks = any(isinstance(place, str) for place in known)

    def known_of(image: ImageSource) -> KnownLabels | None:
        return known.get((image.path, image.plane)) or (known.get(_place(image)) if has_stacks else None)

    return Supervision(labeler, kinds, known_of, masks.__contains__, found.summary(), failed)


def _place(image: ImageSource) -> Hashable:
    """A stack is known by its content, so that a copy of an example is filled in too."""
    return image.content_key if image.planes > 1 else (image.path, image.plane)


def _known_labels(entry: Entry, classes: int, has_objects: bool) -> KnownLabels:
    """They are held compressed, so that a thousand examples take little more memory than one."""
    source, labels, counts = entry.read(), PackedLabels(entry.image.shape), np.zeros(classes + 1, np.int64)
    for rows in bands(labels.shape):
        band = np.asarray(source[rows, :])
        if band.max() >= 0:
            labels.write(Box(rows.start, 0, rows.stop, labels.shape[1]), band)
            counts += np.bincount(band.ravel() + 1, minlength=len(counts))
    objects = PackedObjects.of((entry.objects() if has_objects and counts.any() else None) or Instances(), entry.plane)
    present = frozenset(np.flatnonzero(counts[1:]).tolist())
    coverage = Coverage(int(counts[1:].sum()) / math.prod(labels.shape), present) if present else None
    stamp = digest(entry.image.content_key, *labels.pieces.items(), objects.data) if coverage else ""
    return KnownLabels(labels, labels, objects, stamp, coverage)


def from_project(project: Project, **options: Any) -> Supervision:
    """`options` go to `ProjectLabeler`. Keep the project open while the answer is in use."""

    def name_of(path: Path) -> str:
        return path.relative_to(project.folder).as_posix() if path.is_relative_to(project.folder) else ""

    def known(file: ImageSource) -> KnownLabels | None:
        image = project.find(name_of(file.path), file.plane)
        return None if image is None or image in project.catalogue.problems else known_labels(project, image)

    project.catalogue.check_files(project.catalogue.ids())
    if any(info.problem for info in project.images()):
        project.refresh()
    labeler = ProjectLabeler(project, **options)
    notes = [info.trouble for info in project.images() if info.problem]
    fitted, failed = labeler.fit()[0], list(labeler.unreadable.values())
    return Supervision(
        fitted, project.classes, known, lambda path: name_of(path) in project.catalogue.excluded, notes, failed
    )


def from_model(path: Path | str, **options: Any) -> Supervision:
    """`options` go to `Labeler`."""
    from ..labeling.model_file import load_model

    labeler, colours = load_model(model_file(path), **options)
    return Supervision(labeler, model_classes(labeler, colours))


def model_file(path: Path | str) -> Path:
    """The file itself, given it or the folder that it was exported to."""
    return Path(path) / MODEL_NAME if Path(path).is_dir() else Path(path)
