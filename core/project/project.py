"""The project as its users see it. Images are named by id; any thread may call anything."""

from __future__ import annotations

import json
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import UNLABELLED, Box, Progress, no_progress
from ..engine.presets import ENGINES
from ..errors import LikewiseError
from .backups import Backup, list_backups, newest_backup
from .checksums import checksum
from .classtable import encoder
from .errors import ProjectDamaged
from .label_edits import LabelEdits, check_labels
from .layers import Layer, LayerView, place_name
from .ledger import meta_rows
from .records import Change, ImageInfo, Settings, Source, State, digest
from .schema import FILE_NAME
from .store import Store
from .tiles import TILE, Runs, tile_box

_HELD = [Layer.PAINTED, Layer.ACCEPTED, Layer.UNREVIEWED]


class Syllabus(NamedTuple):
    """What a project teaches at one moment."""

    stamps: dict[int, str]  # names each teaching image's pixels and labels
    fingerprint: str  # names all of them, with the classes, the groups and the settings other than the engine


class Project(LabelEdits):
    """Opens the project in `folder`, or starts one. It does not look for images: see `scan` and `refresh`.

    Raises ProjectLocked, ProjectDamaged or ProjectTooNew. With `read_only` it takes no lock and writes nothing.
    """

    def __init__(self, folder: Path | str, *, read_only: bool = False) -> None:
        folder = Path(folder)
        if not folder.is_dir():
            raise LikewiseError(f"{folder}: no such folder.")
        store = Store(folder.resolve() / FILE_NAME, read_only=read_only)
        try:
            super().__init__(store)
            self._settings = Settings(**self._meta("settings", {}))
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            store.read_only = True
            store.close(sweep=False)
            raise ProjectDamaged(store.file, f"damaged ({error})", newest_backup(store.file)) from error
        self._syllabus: tuple[int, Syllabus] | None = None

    @staticmethod
    def exists(folder: Path | str) -> bool:
        return (Path(folder) / FILE_NAME).exists()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Back up and let go of the lock. Work that is `unsaved` survives only in that backup."""
        with self._mutex:
            self._store.close(sweep=self._forgot_steps)

    def steady(self) -> AbstractContextManager[Any]:
        """Within `with project.steady():`, no other thread changes labels, classes or settings. Keep it short."""
        return self._mutex

    # Saving

    @property
    def file(self) -> Path:
        return self._store.file

    @property
    def unsaved(self) -> str | None:
        """Why the latest work is only in memory, or None when it is all in the file."""
        return self._store.unsaved

    @property
    def backup_failed(self) -> str | None:
        """Why the latest automatic backup could not be made, or None."""
        return self._store.backup_failed

    def other_work(self) -> Backup | None:
        """The newest backup with labels that this project lacks, unless `dismiss_backup` was called for it."""
        backup = next((backup for backup in list_backups(self.file.parent) if backup.aside), None)
        return None if backup and backup.edition == self.recall("dismissed backup") else backup

    def dismiss_backup(self, backup: Backup) -> None:
        """Stop offering a backup. It is kept all the same."""
        self.remember("dismissed backup", backup.edition)

    def retry_save(self) -> bool:
        """Try the file again, as every gesture does. Returns whether all is saved."""
        return self._store.flush()

    def save_as(self, folder: Path | str) -> None:
        """Save to another folder and carry on there. The images stay where they are; predictions are made again."""
        with self._mutex:
            self._store.move_to(Path(folder).resolve() / FILE_NAME, meta_rows(images_folder=str(self.folder)))
            self.revision += 1

    # Settings

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def model_checksum(self) -> str | None:
        """Names the content of `settings.model`."""
        return self._meta("model_checksum")

    def configure(self, **changes: Any) -> None:
        """Change fields of `settings`. A new engine starts without the old one's options."""
        with self._mutex:
            if changes.get("engine", self._settings.engine) != self._settings.engine:
                changes.setdefault("options", {})
            if changes.get("engine", ENGINES[0]) not in ENGINES:
                raise LikewiseError(f"There is no engine {changes['engine']!r}. Choose from {', '.join(ENGINES)}.")
            rows = meta_rows(settings=asdict(replace(self._settings, **changes)))
            if changes.get("model"):
                rows |= meta_rows(model_checksum=checksum(self.folder / changes["model"]))
            self._store.commit({"meta": rows})
            self._settings = Settings(**self._meta("settings"))
            self.revision += 1

    def remember(self, key: str, value: Any) -> None:
        """Keep a small JSON value with the project, such as the image that was open."""
        if self.recall(key) != value:
            self._store.commit({"meta": meta_rows(**{f"note/{key}": value})})

    def recall(self, key: str, default: Any = None) -> Any:
        return self._meta(f"note/{key}", default)

    # Images

    def image_ids(self) -> list[int]:
        """In the order in which they were added."""
        with self._mutex:
            gone = (set(self.missing()) - self._store.rows["labels"].keys()) | self._aside
            return [image for image in self._store.rows["images"] if image not in gone]

    def images(self, *, engine: str | None = None) -> list[ImageInfo]:
        """All images. Their `stale` is judged for `engine`, by default that of the settings."""
        with self._mutex:
            fingerprint = self.source(engine).fingerprint
            return [self._info(image, fingerprint) for image in self.image_ids()]

    def info(self, image: int, *, engine: str | None = None) -> ImageInfo:
        with self._mutex:
            self._row(image)
            return self._info(image, self.source(engine).fingerprint)

    def true_masks(self) -> dict[int, str]:
        """The images that an estimate of accuracy may be scored against, each "made" or "corrected".

        Made: painted or imported over at least half of the image, or a tenth if all the rest is marked as no class.
        Corrected: accepted, and then painted over with other classes on at least 1% of it. Strokes, and output that
        was only accepted, are neither.
        """
        with self._mutex:
            return {image: truth for image in self._usable() if (truth := self._summary(image).truth)}

    def image_class_pixels(self, image: int) -> dict[int, int]:
        """How many painted or accepted pixels each class has in one image."""
        return dict(self._summary(image).labelled)

    def needs_prediction(self, image: int) -> bool:
        """Whether any pixel is left for the engine."""
        return image not in self._store.rows["labels"] or not self._summary(image).covered

    # Label maps

    def labels(self, image: int) -> LayerView:
        """What is exported: painted over accepted over predicted. Ignored pixels are unlabelled."""
        return self._view(image, [*_HELD, Layer.PREDICTED] if self.needs_prediction(image) else _HELD, plain=True)

    def final_labels(self, image: int) -> LayerView:
        """`labels`, for results: reading raises where a part of the prediction is lost, and never leaves a hole."""
        view, name = self.labels(image), self._row(image).path

        def read(place: str) -> bytes:
            if (data := self._store.predicted_tile(place)) is None and image not in self._store.rows["predictions"]:
                raise LikewiseError(f"{name}: its prediction can't be read from the project. Try again.")
            return data or b""

        return replace(view, read_predicted=view.read_predicted and read)

    def held(self, image: int) -> LayerView:
        """Painted over accepted, with IGNORED and BLANK. A prediction shows only where this is UNLABELLED."""
        return self._view(image, _HELD, plain=False)

    def painted(self, image: int) -> LayerView:
        """With IGNORED and BLANK."""
        return self._view(image, [Layer.PAINTED], plain=False)

    def accepted(self, image: int) -> LayerView:
        """Accepted in bulk or not."""
        return self._view(image, [Layer.ACCEPTED, Layer.UNREVIEWED], plain=True)

    def predicted(self, image: int) -> LayerView:
        return self._view(image, [Layer.PREDICTED], plain=True)

    def fixed(self, image: int) -> LayerView:
        """What a person painted or accepted by eye: the `fixed` of `Labeler.label`."""
        return self._view(image, [Layer.PAINTED, Layer.ACCEPTED], plain=True)

    def taught(self, image: int) -> LayerView:
        """`fixed` without the dropped exemplars."""
        return self._view(image, [Layer.DROPPED, Layer.PAINTED, Layer.ACCEPTED], plain=True)

    def labels_stamp(self, image: int, *, predicted: bool = True) -> str:
        """Changes whenever `labels(image)` could; without `predicted`, whenever `held(image)` could."""
        with self._mutex:
            rows = self._store.rows
            source = rows["predictions"].get(image) if predicted and self.needs_prediction(image) else None
            return digest([self._row(image).content, rows["labels"].get(image), source, self._table.fingerprint])

    # Predictions

    def syllabus(self) -> Syllabus:
        with self._mutex:
            if self._syllabus is None or self._syllabus[0] != self.revision:
                summaries = {image: summary for image in self._usable() if (summary := self._summary(image)).stamp}
                stamps = {image: f"{self._row(image).content}-{s.stamp}" for image, s in summaries.items()}
                model = self._settings.model and [self.model_checksum, self.class_names]
                settings = [
                    self._table.fingerprint,
                    self._table.groups,
                    self._settings.options,
                    self._settings.scale,
                    model,
                ]
                teaching = {image: stamp for image, stamp in stamps.items() if summaries[image].teaches}
                self._syllabus = self.revision, Syllabus(teaching, digest([stamps, settings]))
            return self._syllabus[1]

    def source(self, engine: str | None = None) -> Source:
        """What a prediction made now would come from."""
        with self._mutex:
            return Source(f"{self.syllabus().fingerprint}-{engine or self._settings.engine}", self._table.own_codes)

    def save_prediction(
        self, image: int, labels: np.ndarray, source: Source, *, box: Box | None = None, confidence: float | None = None
    ) -> None:
        """Store predicted class ids for a `box` of an image, by default all of it. This is no undoable step.

        A prediction that is saved in parts is stale until `finish_prediction`.
        """
        row = self._described(self._row(image), labelled=False)
        whole = Box(0, 0, row.height, row.width)
        box = box or whole
        check_labels(labels, box.clipped(whole).shape, len(source.codes), row.path)
        codes, tiles = encoder(source.codes), {}
        for part in box.tiles(TILE):
            place = part.top // TILE, part.left // TILE
            name, tile = place_name(image, *place), tile_box(*place, whole.shape)
            piece = labels[part.within(box).slices]
            if part == tile:
                runs = Runs.of(piece).mapped(codes)
            else:
                old = self._store.predicted_tile(name)
                pixels = Runs.decode(old).pixels(tile.shape) if old else np.full(tile.shape, UNLABELLED, np.int16)
                pixels[part.within(tile).slices] = codes[piece]
                runs = Runs.of(pixels)
            tiles[name] = (name, runs.encode())
        confidence = None if confidence is None else float(confidence)
        prediction = (image, source.fingerprint if box == whole else "", confidence)
        with self._mutex:
            rows = {} if self._row(image).height else {image: row}
            self._store.commit({"predicted_tiles": tiles, "predictions": {image: prediction}, "images": rows})

    def finish_prediction(self, image: int, source: Source, confidence: float) -> None:
        """Say that the parts saved from `source` now cover the image."""
        self._store.commit({"predictions": {image: (image, source.fingerprint, float(confidence))}})

    def accept_above(
        self, confidence: float, progress: Progress = no_progress, *, engine: str | None = None
    ) -> Change | None:
        """`accept_unseen` for every image whose prediction is up to date for `engine` and at least this confident."""
        fresh = (info for info in self.images(engine=engine) if not info.stale and not info.problem)
        chosen = [info.id for info in fresh if info.confidence is not None and info.confidence >= confidence]
        return self.accept_unseen(chosen, progress)

    def _usable(self) -> list[int]:
        return [
            image for image in self._store.rows["labels"] if image not in self._problems and image not in self._aside
        ]

    def _info(self, image: int, fingerprint: str) -> ImageInfo:
        rows = self._store.rows
        _, source, confidence = rows["predictions"].get(image, (image, None, None))
        state = State.UNTOUCHED if source is None else State.PREDICTED
        reviewed, stale = False, source != fingerprint
        if image in rows["labels"]:
            summary = self._summary(image)
            state, reviewed, stale = summary.state or state, summary.reviewed, stale and not summary.covered
        _, path, plane, planes = rows["images"][image][:4]
        return ImageInfo(image, path, plane, planes, state, reviewed, confidence, stale, self._problems.get(image))
