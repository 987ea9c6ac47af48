"""Snapshots of the project and of the open image, which the GUI thread reads in their place."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from likewise.core.arrays import Box
from likewise.core.classes import LabelClass
from likewise.core.errors import LikewiseError
from likewise.core.images import ImageSource
from likewise.core.project import Project, Settings

from .camera import WHOLE_PIXELS, Area


@dataclass(frozen=True)
class Status:
    """The project at one moment. The GUI thread reads this, and so never waits for the project's lock."""

    revision: int = -1
    classes: tuple[LabelClass, ...] = ()
    codes: tuple[int, ...] = ()  # class ids keep their meaning for as long as these stay the same
    groups: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    class_pixels: tuple[int, ...] = ()
    settings: Settings = field(default_factory=Settings)
    fingerprint: str = ""  # changes when predictions could
    undo_text: str | None = None
    redo_text: str | None = None
    unsaved: str | None = None
    backup_failed: str | None = None
    objects_taught: bool = False

    @classmethod
    def of(cls, project: Project) -> Status:
        with project.steady():
            source = project.predictions.source()
            return cls(
                project.store.revision, project.classes, source.codes, project.groups, tuple(project.class_pixels()),
                project.settings, source.fingerprint, project.history.undo_text, project.history.redo_text,
                project.unsaved, project.store.backup_failed, project.objects.any_taught(),
            )  # fmt: skip

    @property
    def has_objects(self) -> bool:
        return any(entry.counted for entry in self.classes)

    @property
    def can_label(self) -> bool:
        """With one class taught, a prediction would be that class everywhere. An object also teaches what it is not."""
        return bool(self.settings.model) or self.objects_taught or sum(pixels > 0 for pixels in self.class_pixels) >= 2


@dataclass(frozen=True, eq=False)
class OpenImage:
    id: int
    shape: tuple[int, int]  # of its labels
    file: ImageSource | None  # None when it can't be shown, and `error` says why
    error: str = ""

    @property
    def large(self) -> bool:
        """Too big to draw and label whole at every stroke."""
        return self.shape[0] * self.shape[1] > WHOLE_PIXELS

    @property
    def huge(self) -> bool:
        """Too big to label or accept whole unless the user asks for it."""
        return Area(Box.whole(self.shape)).huge

    @classmethod
    def of(cls, project: Project, image: int) -> OpenImage:
        project.catalogue.check_files([image])
        shape, file = (0, 0), project.open(image)
        try:
            shape = project.catalogue.shape(image)
            if file.shape[:2] != shape:
                raise LikewiseError(f"{file.path}: its size is no longer that of its labels.")
        except LikewiseError as error:
            return cls(image, shape, None, str(error))
        return cls(image, shape, file)
