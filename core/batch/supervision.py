"""The three things that a folder can be labelled from: examples, a project or a model file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Progress, Sliceable, no_progress
from ..cache import digest
from ..classes import LabelClass, make_classes
from ..errors import LikewiseError
from ..formats import Entry, Lazy, survey
from ..formats.lazy import in_bands
from ..images import ImageSource
from ..project import Project, State
from .predictor import KnownLabels
from .project_labeler import ProjectLabeler, fit_readable, require_contrast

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
    classes: Sequence[str] | Path,
    engine: str = "default",
    *,
    unlabelled: int | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Supervision:
    """`labels` may be in any format that can be imported. `classes` are names, or a file of them.

    `options` go to `Labeler`.
    """
    from ..labeling.labeler import Labeler

    if not Path(images).is_dir():
        raise LikewiseError(f"{images}: no such folder.")
    folder = Path(images).resolve()
    listed = classes if isinstance(classes, Path) else make_classes(classes)
    found = survey(Path(labels).absolute(), folder, classes=listed, unlabelled=unlabelled, progress=progress)
    labeler = Labeler([entry.name for entry in found.classes], engine, progress=progress, **options)
    known: dict[tuple[Path, int], KnownLabels] = {}
    failed: list[str] = []
    labelled = False
    for done, entry in enumerate(found.entries):
        progress("Reading masks", done, len(found.entries))
        try:
            _ = entry.image.header
        except LikewiseError as error:
            failed.append(str(error))
            continue
        parts = [(digest(band), band.max() >= 0) for band in in_bands(_labels_of(entry))]
        stamp = digest(entry.image.content_key, [name for name, _ in parts])
        labelled |= any(any_label for _, any_label in parts)
        mask = Lazy(entry.image.shape[:2], np.int16, partial(_read_mask, entry))
        labeler.teach((entry.name, entry.plane), entry.image, mask, stamp=stamp)
        known[entry.image.path, entry.plane] = KnownLabels(mask, mask, stamp)
    if not labelled:
        blank = f"{labels}: no pixel of these masks is labelled, so there is nothing to learn from."
        raise LikewiseError(failed[0] if failed else blank)
    failed += fit_readable(labeler).values()
    require_contrast(labeler, labels)
    masks = {folder / name for name in found.not_images} | {entry.source.resolve() for entry in found.entries}

    def known_of(image: ImageSource) -> KnownLabels | None:
        return known.get((image.path, image.plane))

    return Supervision(labeler, found.classes, known_of, masks.__contains__, found.summary(), failed)


def from_project(project: Project, **options: Any) -> Supervision:
    """`options` go to `ProjectLabeler`. Keep the project open while the answer is in use."""

    def name_of(path: Path) -> str:
        return path.relative_to(project.folder).as_posix() if path.is_relative_to(project.folder) else ""

    def known(file: ImageSource) -> KnownLabels | None:
        image = project.find(name_of(file.path), file.plane)
        if image is None or (info := project.info(image)).problem or info.state in (State.UNTOUCHED, State.PREDICTED):
            return None
        return KnownLabels(
            project.layers.fixed(image), project.layers.held(image), project.layers.stamp(image, predicted=False)
        )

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
    return Supervision(labeler, [LabelClass(*entry) for entry in zip(labeler.classes, colours, strict=True)])


def model_file(path: Path | str) -> Path:
    """The file itself, given it or the folder that it was exported to."""
    return Path(path) / MODEL_NAME if Path(path).is_dir() else Path(path)


@lru_cache(maxsize=1)
def _labels_of(entry: Entry) -> Sliceable:
    """Masks are read again when they are needed, so that a thousand examples hold no more memory than one."""
    return entry.read()


def _read_mask(entry: Entry, rows: slice, columns: slice) -> np.ndarray:
    return _labels_of(entry)[rows, columns]
