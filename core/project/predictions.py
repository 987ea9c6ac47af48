"""Stored predictions, and the settings and labels that they come from."""

from __future__ import annotations

import zlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..arrays import UNLABELLED, Box
from ..engine.presets import ENGINES, engine_id
from ..errors import LikewiseError
from ..formats.tables import background_of
from .catalogue import Catalogue
from .checksums import checksum
from .classtable import encoder
from .history import History
from .layers import check_labels, place_name
from .records import PredictionRow, Provenance, Settings, digest, meta_rows
from .store import Store
from .tiles import TILE, TileRuns, tile_box

_PINS = 100  # earlier edits of an image to which undo can go back and find it pinned
_DECODER = "0/decoder"  # its place among the predicted tiles; no image has the id 0


class _Training(NamedTuple):
    revision: int
    stamps: dict[int, str]
    fingerprint: str  # names the stamps, the classes, the groups and the settings other than the engine


class Predictions:
    def __init__(self, store: Store, history: History, catalogue: Catalogue) -> None:
        self._store, self._history, self._catalogue = store, history, catalogue
        self.settings = Settings(**store.meta("settings", {}))
        self.weights: Path | None = None
        """The backbone's weights that predictions are made with, if not the usual ones."""
        self._known = _Training(-1, {}, "")
        self._engine_ids: dict[str, str] = {}

    @property
    def model_checksum(self) -> str | None:
        """Names the content of `settings.model`."""
        return self._store.meta("model_checksum")

    def model_classes(self) -> dict[str, str | None]:
        """What has become of the classes of `settings.model`: each one's present name, or None if it was deleted.

        Format 1 kept no record of them, so there the names that classes have had must serve.
        """
        with self._history.mutex:
            table = self._history.table
            codes, names = self._store.recall("model classes") or self._history.former_codes(), [*table.names, None]
            return {
                name: names[table.lookup[code]] or (name if name in names else None) for name, code in codes.items()
            }

    def configure(self, **changes: Any) -> None:
        """Change fields of `settings`. A new engine starts without the old one's options, but for `channels`."""
        with self._history.mutex:
            if changes.get("engine", self.settings.engine) != self.settings.engine:
                changes.setdefault("options", self.settings.options_for(changes["engine"]))
            if changes.get("engine", ENGINES[0]) not in ENGINES:
                raise LikewiseError(f"There is no engine {changes['engine']!r}. Choose from {', '.join(ENGINES)}.")
            rows = meta_rows(settings=asdict(replace(self.settings, **changes)))
            if changes.get("model"):
                rows |= meta_rows(model_checksum=checksum([self._catalogue.folder / changes["model"]]))
            self._store.commit({"meta": rows})
            self.settings = Settings(**self._store.meta("settings"))
            self._store.revision += 1

    @property
    def decoder_id(self) -> str | None:
        return self._store.meta("decoder")

    def decoder(self) -> bytes | None:
        """What `set_decoder` was given. None also if it is lost: like a prediction, it can be made again."""
        data = self._store.predicted_tile(_DECODER) if self.decoder_id else None
        return data and zlib.decompress(data)

    def set_decoder(self, id: str | None, data: bytes = b"") -> None:
        """Keep the weights of a trained decoder, or with None drop them. Predictions then go stale."""
        with self._history.mutex:
            if id != self.decoder_id or (id and not self.decoder()):
                row = (_DECODER, zlib.compress(data, 1)) if id else None
                self._store.commit({"meta": meta_rows(decoder=id), "predicted_tiles": {_DECODER: row}})
                self._store.revision += 1

    def training_stamps(self) -> dict[int, str]:
        """The images that teach, each with a name for its pixels and labels."""
        return self._training().stamps

    def source(self, engine: str | None = None) -> Provenance:
        """What a prediction made now would come from: labels, settings, and the engine's revision and weights."""
        with self._history.mutex:
            fingerprint = f"{self._training().fingerprint}-{self._engine_id(engine or self.settings.engine)}"
            return Provenance(fingerprint, self._history.table.own_codes)

    def save(
        self,
        image: int,
        labels: np.ndarray,
        source: Provenance,
        *,
        box: Box | None = None,
        confidence: float | None = None,
        unfamiliar: bool = False,
    ) -> None:
        """Store predicted class ids for a `box` of an image, by default all of it. This is no undoable step.

        A prediction that is saved in parts is stale until `finish`.
        """
        row = self._catalogue.described(self._store.image(image), labelled=False)
        box = box or row.box
        check_labels(labels, box.clipped(row.box).shape, len(source.codes), row.path)
        codes, tiles = encoder(source.codes), {}
        for part in box.tiles(TILE):
            name, tile = place_name(image, part), tile_box(part.top // TILE, part.left // TILE, row.box.shape)
            piece = labels[part.within(box).slices]
            if part == tile:
                runs = TileRuns.of(piece).mapped(codes)
            else:
                old = self._store.predicted_tile(name)
                pixels = TileRuns.decode(old).pixels(tile.shape) if old else np.full(tile.shape, UNLABELLED, np.int16)
                pixels[part.within(tile).slices] = codes[piece]
                runs = TileRuns.of(pixels)
            tiles[name] = (name, runs.encode())
        confidence = None if confidence is None else float(confidence)
        prediction = PredictionRow(image, source.fingerprint if box == row.box else "", confidence, unfamiliar)
        with self._history.mutex:
            rows = {} if self._store.image(image).height else {image: row}
            self._store.commit({"predicted_tiles": tiles, "predictions": {image: prediction}, "images": rows})

    def finish(self, image: int, source: Provenance, confidence: float, unfamiliar: bool = False) -> None:
        """Say that the parts saved from `source` now cover the image."""
        self._store.commit(
            {"predictions": {image: PredictionRow(image, source.fingerprint, float(confidence), unfamiliar)}}
        )

    def pin(self, image: int) -> None:
        """Keep an image's whole prediction from going stale until its own labels or the settings change.

        Pin it after each edit that should leave the rest of the image alone. Undo then finds it pinned, too.
        """
        with self._history.mutex:
            if (prediction := self._store.predictions.get(image)) and prediction.source:
                earlier = self._store.recall(f"pins/{image}") or []
                self._store.remember(f"pins/{image}", [*earlier[-_PINS:], self._pin_name(image)])

    def unpin(self, image: int) -> None:
        self._store.remember(f"pins/{image}", None)

    def is_pinned(self, image: int) -> bool:
        with self._history.mutex:
            pins = self._store.recall(f"pins/{image}")
            return bool(pins) and image in self._store.predictions and self._pin_name(image) in pins

    def _pin_name(self, image: int) -> str:
        cleaning = [entry.cleanup for entry in self._history.table.classes]
        content, stamp = self._store.image(image).content, self._history.summary(image).stamp
        return digest([content, stamp, asdict(self.settings), cleaning])

    def _engine_id(self, engine: str) -> str:
        options = self.settings.options_for(engine)
        if (key := repr((engine, options, self.weights))) not in self._engine_ids:
            try:
                self._engine_ids[key] = engine_id(engine, options, self.weights)
            except LikewiseError:  # settings that the engine refuses, as it will say when it is asked to predict
                self._engine_ids[key] = engine
        return self._engine_ids[key]

    def _training(self) -> _Training:
        with self._history.mutex:
            if self._known.revision != self._store.revision:
                table, settings = self._history.table, self.settings
                summaries = {image: self._history.summary(image) for image in self._catalogue.usable()}
                stamps = {key: f"{self._store.image(key).content}-{s.stamp}" for key, s in summaries.items() if s.stamp}
                for image in stamps:
                    if later := self._history.later_classes(image):
                        stamps[image] += f"-{digest(later)}"
                model = [settings.model and [self.model_checksum, table.names], self.decoder_id]
                cleaning = [entry.cleanup for entry in table.classes], background_of(table.classes)
                fingerprint = digest(
                    [stamps, [table.fingerprint, table.groups, settings.options, settings.scale, model, cleaning]]
                )
                teaching = {image: stamp for image, stamp in stamps.items() if summaries[image].teaches}
                self._known = _Training(self._store.revision, teaching, fingerprint)
            return self._known
