"""The project as its users see it: a facade over its parts. Images are named by id; any thread may call anything."""

from __future__ import annotations

import json
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, Self

from ..arrays import Progress, no_progress
from ..classes import LabelClass
from ..errors import LikewiseError
from .backups import newest_backup
from .catalogue import Catalogue
from .class_edits import ClassEditor
from .errors import ProjectDamaged
from .history import History
from .label_edits import LabelEditor
from .label_maps import LabelMaps
from .object_edits import ObjectEditor
from .objects import ObjectTable, Parts
from .predictions import Predictions
from .records import Change, ImageInfo, Settings, State, meta_rows
from .schema import FILE_NAME
from .store import Store, Writes


class Project:
    """Opens the project in `folder`, or starts one. It does not look for images: see `refresh`.

    Raises ProjectLocked, ProjectDamaged or ProjectTooNew. With `read_only` it takes no lock and writes nothing.
    """

    def __init__(self, folder: Path | str, *, read_only: bool = False, file_name: str = FILE_NAME) -> None:
        folder = Path(folder)
        if not folder.is_dir():
            raise LikewiseError(f"{folder}: no such folder.")
        store = Store(folder.resolve() / file_name, read_only=read_only)
        try:
            self._compose(store)
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            store.read_only = True
            store.close()
            raise ProjectDamaged(store.file, f"damaged ({error})", newest_backup(store.file)) from error

    def _compose(self, store: Store) -> None:
        self.store, self.history = store, History(store)
        self.catalogue = catalogue = Catalogue(store, self.history)
        self.layers = LabelMaps(store, self.history, catalogue)
        self.predictions = Predictions(store, self.history, catalogue)
        self.objects = ObjectTable(Parts(store, self.history, catalogue, self.layers))
        self.class_editor = classes = ClassEditor(self.objects)
        self.editor, self.object_editor = LabelEditor(self.objects, classes), ObjectEditor(self.objects)
        catalogue.on_joined = lambda image: store.read_only or self.object_editor.relink(image)
        # The everyday members of the parts.
        self.folder, self.refresh, self.add_images = catalogue.folder, catalogue.refresh, catalogue.add_images
        self.find, self.open, self.start_again = catalogue.find, catalogue.open, catalogue.start_again
        self.labels, self.class_pixels = self.layers.shown, self.layers.class_pixels
        self.paint, self.accept, self.reject = self.editor.paint, self.editor.accept, self.editor.reject
        self.add_class, self.rename_class, self.move_class = classes.add, classes.rename, classes.move
        self.merge_classes, self.lock_class = classes.merge, classes.lock
        self.undo, self.redo, self.configure = self.history.undo, self.history.redo, self.predictions.configure

    @staticmethod
    def exists(folder: Path | str) -> bool:
        return (Path(folder) / FILE_NAME).exists()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Back up and let go of the lock. Work that is `unsaved` survives only in that backup."""
        with self.steady():
            self.store.close()

    def snapshot(self) -> Project:
        """A read-only copy that later edits leave alone. Close it after use.

        Predictions that are saved in it are saved here too, for as long as nothing changes here.
        """

        def share(writes: Writes) -> None:
            with self.steady(), suppress(LikewiseError):  # this one may be closed by now
                if self.store.revision == revision:
                    self.store.commit(writes)

        twin = Project.__new__(Project)
        with self.steady():
            revision = self.store.revision
            twin._compose(self.store.snapshot(share))
            twin.catalogue.problems, twin.predictions.weights = dict(self.catalogue.problems), self.predictions.weights
        return twin

    def steady(self) -> AbstractContextManager[Any]:
        """Within `with project.steady():`, no other thread changes labels, classes or settings. Keep it short."""
        return self.history.mutex

    @property
    def unsaved(self) -> str | None:
        """Why the latest work is only in memory, or None when it is all in the file."""
        return self.store.unsaved

    def save_as(self, folder: Path | str) -> None:
        """Save to another folder and carry on there. The images stay where they are; predictions are made again."""
        with self.steady():
            self.store.move_to(Path(folder).resolve() / FILE_NAME, meta_rows(images_folder=str(self.folder)))

    @property
    def settings(self) -> Settings:
        return self.predictions.settings

    @property
    def classes(self) -> tuple[LabelClass, ...]:
        """A class's id is its place here."""
        return self.history.table.classes

    @property
    def class_names(self) -> list[str]:
        return self.history.table.names

    @property
    def groups(self) -> dict[str, tuple[int, ...]]:
        """The class ids in each group."""
        return dict(self.history.table.groups)

    def images(self, *, engine: str | None = None) -> list[ImageInfo]:
        """All images. Their `stale` is judged for `engine`, by default that of the settings."""
        with self.steady():
            fingerprint = self.predictions.source(engine).fingerprint
            return [self._info(image, fingerprint) for image in self.catalogue.ids()]

    def info(self, image: int, *, engine: str | None = None) -> ImageInfo:
        with self.steady():
            return self._info(image, self.predictions.source(engine).fingerprint)

    def accept_above(
        self, confidence: float, progress: Progress = no_progress, *, engine: str | None = None
    ) -> Change | None:
        """`accept_unseen` for every image whose prediction is up to date for `engine` and at least this confident."""
        fresh = (info for info in self.images(engine=engine) if not info.stale and not info.problem)
        chosen = [info.id for info in fresh if info.confidence is not None and info.confidence >= confidence]
        return self.editor.accept_unseen(chosen, progress)

    def _info(self, image: int, fingerprint: str) -> ImageInfo:
        row, prediction = self.store.image(image), self.store.predictions.get(image)
        state, confidence = (State.PREDICTED, prediction.confidence) if prediction else (State.UNTOUCHED, None)
        reviewed, stale = False, not prediction or prediction.source != fingerprint
        if image in self.store.labels:
            summary = self.history.summary(image)
            state, reviewed, stale = summary.state or state, summary.reviewed, stale and not summary.covered
            stale = stale and not self.predictions.is_pinned(image)
        problem = self.catalogue.problems.get(image)
        unfamiliar = bool(prediction and prediction.unfamiliar) and not reviewed
        return ImageInfo(
            image, row.path, row.plane, row.planes, state, reviewed, confidence, stale, problem, unfamiliar
        )
