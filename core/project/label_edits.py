"""Gestures on labels. Each is one undoable step, costs what it covers, and returns None if it changed nothing.

A gesture takes a `box` in the image (None: all of it), which may reach past the edges, and a boolean `mask` of the
box's shape (None: all of the box), which may be lazy.
"""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ..arrays import UNLABELLED, Box, Progress, Sliceable, no_progress
from ..classes import LabelClass
from ..errors import LikewiseError
from .annotation import Annotation
from .catalogue import Catalogue
from .class_edits import ClassEditor
from .classtable import ClassTable, encoder
from .history import History
from .label_maps import LabelMaps
from .layers import BLANK, HELD, IGNORED, Layer, check_labels, over, place_name
from .records import Change, ImageRow
from .schema import Row
from .store import Store
from .tiles import TILE, LayerValues, TileRuns, count_values, tile_box, tile_key

_STORED = (Layer.PAINTED, Layer.ACCEPTED, Layer.UNREVIEWED, Layer.DROPPED)
_TILES_PER_COMMIT = 1024


class TilePatch:
    """The part of one tile that a gesture covers. Layers are decoded when asked for."""

    def __init__(self, runs: list[TileRuns | None], tile: Box, box: Box, mask: np.ndarray, table: ClassTable) -> None:
        self.runs, self.box, self.mask = runs, box, mask
        self.written: set[Layer] = set()
        self._tile, self._table = tile, table
        self._inside = box.within(tile).slices
        self._pixels: dict[Layer, np.ndarray] = {}

    def pixels(self, layer: Layer) -> np.ndarray:
        """The whole tile's codes."""
        if layer not in self._pixels:
            runs, shape = self.runs[layer], self._tile.shape
            self._pixels[layer] = runs.pixels(shape) if runs else np.full(shape, UNLABELLED, np.int16)
        return self._pixels[layer]

    def ids(self, *layers: Layer) -> np.ndarray:
        """Class ids in the box, the first layer over the next."""
        ids = np.full(self.box.shape, UNLABELLED, np.int16)
        for layer in layers:
            if self.runs[layer]:
                ids = over(ids, self._table.lookup[self.pixels(layer)[self._inside]])
        return ids

    def spare_locked(self) -> None:
        if self._table.locked.any():
            self.mask = self.mask & ~self._table.locked[self.ids(*HELD)]

    def write(self, layer: Layer, codes: np.ndarray | int, where: np.ndarray | bool = True) -> None:
        np.copyto(self.pixels(layer)[self._inside], codes, where=self.mask & where)
        self.written.add(layer)

    def clear(self, *layers: Layer, where: np.ndarray | bool = True) -> None:
        for layer in layers:
            if self.runs[layer]:
                self.write(layer, UNLABELLED, where)


class LabelEditor:
    def __init__(
        self, store: Store, history: History, catalogue: Catalogue, maps: LabelMaps, classes: ClassEditor
    ) -> None:
        self._store, self._history, self._catalogue, self._maps, self._classes = (
            store,
            history,
            catalogue,
            maps,
            classes,
        )
        self._mutex = history.mutex

    def paint(self, image: int, box: Box | None, mask: Sliceable | None, value: int) -> Change | None:
        """Paint a class id or IGNORED; UNLABELLED erases paint. Labels of locked classes stay."""
        with self._mutex:
            text = {UNLABELLED: "Erase", IGNORED: "Ignore"}.get(
                value
            ) or f"Paint {self._history.table.entry(value).name}"
            code = encoder(self._history.table.own_codes)[value]

            def change(patch: TilePatch) -> None:
                patch.spare_locked()
                patch.write(Layer.PAINTED, code)
                if value != UNLABELLED:
                    patch.clear(Layer.DROPPED)

            keep = self._history.annotation(image).verdict == "accepted" and value != UNLABELLED
            return self._edit(text, image, box, mask, change, verdict="accepted" if keep else "")

    def accept(
        self, image: int, box: Box | None = None, labels: np.ndarray | None = None, mask: Sliceable | None = None
    ) -> Change | None:
        """Approve what is shown, so that it teaches and no prediction changes it.

        `labels` are the predicted class ids of the box; without them the stored prediction is taken.
        """
        with self._mutex:
            whole = Box.whole(self._catalogue.shape(image))
            box = box or whole
            if labels is not None:
                check_labels(labels, box.shape, len(self._history.table.classes), self._store.image(image).path)
            elif image not in self._store.predictions and not self._history.summary(image).covered:
                raise LikewiseError(f"{self._store.image(image).path}: there is no prediction to accept yet.")
            change = self._accepting(image, Layer.ACCEPTED, box, labels)
            if mask is None and box.clipped(whole) == whole:
                return self._edit("Accept image", image, box, None, change, verdict="accepted", always=True)
            verdict = "accepted" if self._history.annotation(image).verdict == "accepted" else ""
            return self._edit("Accept region", image, box, mask, change, verdict=verdict)

    def withdraw(self, image: int, box: Box | None = None, mask: Sliceable | None = None) -> Change | None:
        """Take back an acceptance, made in bulk or not."""
        with self._mutex:
            everything = box is None and mask is None and self._history.annotation(image).verdict == "accepted"
            return self._edit("Withdraw acceptance", image, box, mask, _withdraw, verdict="", always=everything)

    def reject(self, image: int) -> Change | None:
        """Mark an image as needing work: its acceptances are withdrawn, and bulk acceptance passes it by."""
        return self._edit("Reject image", image, None, None, _withdraw, verdict="rejected", always=True)

    def drop_exemplar(self, image: int, box: Box, mask: Sliceable | None = None) -> Change | None:
        """Keep the labels here from teaching. They are still shown and exported, and painting over them teaches."""

        def change(patch: TilePatch) -> None:
            patch.write(Layer.DROPPED, IGNORED, patch.ids(Layer.PAINTED, Layer.ACCEPTED) >= 0)

        return self._edit("Drop exemplar", image, box, mask, change)

    def restore_exemplars(self, image: int) -> Change | None:
        """Let all of an image's dropped labels teach again."""
        return self._edit("Restore exemplars", image, None, None, lambda patch: patch.clear(Layer.DROPPED))

    def complete(self, image: int) -> Change | None:
        """Let predictions fill what an imported mask left unlabelled."""

        def change(patch: TilePatch) -> None:
            patch.clear(Layer.PAINTED, where=patch.ids(Layer.PAINTED) == BLANK)

        return self._edit("Complete image", image, None, None, change, verdict="")

    def clear(self, *images: int) -> Change | None:
        """Remove all that was painted and accepted in these images. A missing one then leaves the list."""
        return self._history.record("Clear labels", dict.fromkeys(images, Annotation()))

    def accept_unseen(self, images: Iterable[int], progress: Progress = no_progress) -> Change | None:
        """Accept stored predictions in bulk. They are marked unreviewed and teach nothing.

        Images that are rejected, reviewed already or without a prediction are passed by.
        """
        images = list(images)
        tiles: dict[str, Row] = {}
        edits: dict[int, tuple[Annotation, Annotation, ImageRow]] = {}
        for done, image in enumerate(images):
            progress("Accepting", done, len(images))
            with self._mutex:
                old = self._history.annotation(image)
                if image in self._store.predictions and not old.verdict and not self._history.summary(image).covered:
                    row = self._catalogue.described(self._store.image(image), labelled=True)
                    change = self._accepting(image, Layer.UNREVIEWED, row.box, None)
                    edits[image] = old, self._edited(old, row, row.box, None, change, tiles), row
            self._stage(tiles)
        with self._mutex:
            kept = {image: edit for image, edit in edits.items() if self._history.annotation(image) == edit[0]}
            also = {"tiles": tiles, "images": {image: row for image, (_, _, row) in kept.items()}}
            annotation = {image: new for image, (_, new, _) in kept.items()}
            return self._history.record(f"Accept {len(kept)} images unseen", annotation, also=also)

    def import_labels(
        self,
        classes: Sequence[LabelClass],
        masks: Iterable[tuple[int, Sliceable]],
        *,
        complete: bool = False,
        measured: bool = False,
        replace: bool = False,
        not_images: Iterable[str] = (),
    ) -> Change | None:
        """Import the labels of many images, and add the classes that are new by name, in one step.

        `masks` gives (image id, ids into `classes`), and is read one at a time. If it raises, nothing changes. What
        a mask leaves unlabelled stays so, unless `complete` lets predictions fill it. `measured` says that each mask
        is known to have its image's size, which saves opening the images. `not_images` are excluded, undoably.

        Painted, ignored and accepted pixels are kept, and the mask fills the rest: see `would_replace`. With
        `replace`, all that the image had goes, in locked classes too.
        """
        with self._mutex:
            start = self._history.table
            known = dict(zip(self._history.table.names, start.own_codes, strict=True))
            spare = iter(self._classes.new_codes(sum(entry.name not in known for entry in classes)))
            codes = tuple(known[entry.name] if entry.name in known else next(spare) for entry in classes)
            self._classes.table_with(classes, codes)  # refuses too many classes before any mask is read
        lookup = encoder(codes)
        lookup[UNLABELLED] = UNLABELLED if complete else BLANK
        tiles: dict[str, Row] = {}
        annotation: dict[int, Annotation] = {}
        rows: dict[int, ImageRow] = {}
        merged: dict[int, tuple[Annotation, Annotation]] = {}
        for image, labels in masks:
            row = rows[image] = self._catalogue.described(
                self._store.image(image), labelled=True, shape=labels.shape if measured else None
            )
            if tuple(labels.shape) != row.box.shape:
                raise LikewiseError(f"{row.path}: {row.width}×{row.height}, but its mask is another size.")
            keys: dict[str, str] = {}
            counts: Counter[LayerValues] = Counter()
            for box in Box.whole(labels.shape).tiles(TILE):
                runs = TileRuns.of(np.asarray(labels[box.slices]))
                check_labels(runs.values, runs.values.shape, len(classes), row.path)
                if not (runs := runs.mapped(lookup)).empty:
                    keys[place_name(Layer.PAINTED, box)] = _keep(runs, tiles)
                    counts.update(count_values([runs, None, None, None]))
                self._stage(tiles)
            annotation[image] = Annotation(keys, dict(counts))
            if not replace:
                merged[image] = (
                    (old := self._history.annotation(image)),
                    self._filled(old, annotation[image], row, tiles),
                )
        with self._mutex:
            if self._history.table != start:
                raise LikewiseError("The classes were changed during the import, so nothing was imported.")
            table = self._classes.table_with(classes, codes)
            for image, (old, new) in merged.items():
                edited = (now := self._history.annotation(image)) != old  # while the masks were being read
                annotation[image] = self._filled(now, annotation[image], rows[image], tiles) if edited else new
            also, not_images = {"tiles": tiles, "images": rows}, list(not_images)
            change = self._history.record(
                f"Import {len(annotation)} masks", annotation, table=table, also=also, excluding=not_images
            )
            self._catalogue.exclude(not_images)
            return change

    def would_replace(self, image: int, classes: Sequence[LabelClass], labels: Sliceable) -> bool:
        """Whether `labels`, H×W ids into `classes`, give another class to any painted, ignored or accepted pixel."""
        if image not in self._store.labels or tuple(labels.shape) != self._catalogue.shape(image):
            return False
        with self._mutex:
            held = dataclasses.replace(self._maps.fixed(image), plain=False)
            known = {name: index for index, name in enumerate(self._history.table.names)}
        ids = encoder(tuple(known.get(entry.name, len(known)) for entry in classes))
        for box in held.boxes():
            mine, theirs = held[box.slices], np.asarray(labels[box.slices])
            check_labels(theirs, box.shape, len(classes), self._store.image(image).path)
            if (((mine >= 0) | (mine == IGNORED)) & (theirs >= 0) & (ids[theirs] != mine)).any():
                return True
        return False

    def _filled(self, old: Annotation, imported: Annotation, row: ImageRow, tiles: dict[str, Row]) -> Annotation:
        """`old`, with the painted layer of `imported` wherever a person has said nothing."""

        def change(patch: TilePatch) -> None:
            codes: np.ndarray | int = UNLABELLED
            if key := imported.tiles.get(place_name(Layer.PAINTED, patch.box)):
                codes = TileRuns.decode(tiles[key][1] if key in tiles else self._store.tile(key)).pixels(
                    patch.box.shape
                )
            free = np.isin(patch.ids(Layer.PAINTED, Layer.ACCEPTED), (UNLABELLED, BLANK))
            patch.write(Layer.PAINTED, codes, free)
            patch.clear(Layer.UNREVIEWED, where=free & (codes != UNLABELLED))

        if not old.tiles:
            return imported
        new = self._edited(old, row, row.box, None, change, tiles)
        return new if new == old else dataclasses.replace(new, verdict="")

    def _stage(self, tiles: dict[str, Row]) -> None:
        """Write a long gesture's tiles ahead, to keep memory flat. Nothing names them until its step is recorded."""
        if len(tiles) >= _TILES_PER_COMMIT:
            self._store.commit({"tiles": tiles})
            self._store.has_orphans = True
            tiles.clear()

    def _accepting(self, image: int, layer: Layer, box: Box, labels: np.ndarray | None) -> Callable[[TilePatch], None]:
        """The change that puts what is shown in `layer`, wherever nothing above it is labelled."""
        codes = encoder(self._history.table.own_codes)
        predicted = self._maps.predicted(image)

        def change(patch: TilePatch) -> None:
            offered = predicted[patch.box.slices] if labels is None else labels[patch.box.within(box).slices]
            shown = over(patch.ids(Layer.UNREVIEWED), np.maximum(offered.astype(np.int16), UNLABELLED))
            patch.write(layer, codes[shown], patch.ids(Layer.PAINTED, Layer.ACCEPTED) == UNLABELLED)
            if layer == Layer.ACCEPTED:
                patch.clear(Layer.UNREVIEWED)

        return change

    def _edit(
        self,
        text: str,
        image: int,
        box: Box | None,
        mask: Sliceable | None,
        change: Callable[[TilePatch], None],
        *,
        verdict: str | None = None,
        always: bool = False,
    ) -> Change | None:
        """Record a gesture. The image gets `verdict` if any pixel changed, or `always`."""
        with self._mutex:
            row = self._catalogue.described(self._store.image(image), labelled=True)
            box = Box(*map(int, box or row.box))
            if mask is not None and tuple(mask.shape) != box.shape:
                raise ValueError(f"The mask is {mask.shape}, but its box is {box.shape}.")
            tiles: dict[str, Row] = {}
            old = self._history.annotation(image)
            new = self._edited(old, row, box, mask, change, tiles)
            if verdict is not None and (always or new != old):
                new = dataclasses.replace(new, verdict=verdict)
            also = {"tiles": tiles, "images": {image: row} if row != self._store.image(image) else {}}
            return self._history.record(text, {image: new}, box=box.clipped(row.box), also=also)

    def _edited(
        self,
        annotation: Annotation,
        row: ImageRow,
        box: Box,
        mask: Sliceable | None,
        change: Callable[[TilePatch], None],
        tiles: dict[str, Row],
    ) -> Annotation:
        """`annotation` after `change`. New tiles are added to `tiles`."""
        keys, counts = dict(annotation.tiles), Counter(annotation.counts)
        covered = box.clipped(row.box)
        for part in [] if covered.empty else covered.tiles(TILE):
            inside = np.ones(part.shape, bool) if mask is None else mask[part.within(box).slices].astype(bool)
            if not inside.any():
                continue
            place = part.top // TILE, part.left // TILE
            names = [place_name(layer, part) for layer in _STORED]
            before = [TileRuns.decode(self._store.tile(keys[name])) if name in keys else None for name in names]
            patch = TilePatch(before, tile_box(*place, row.box.shape), part, inside, self._history.table)
            change(patch)
            after = list(before)
            for layer in patch.written:
                runs = TileRuns.of(patch.pixels(layer))
                after[layer] = None if runs.empty else runs
                if runs.empty:
                    keys.pop(names[layer], None)
                else:
                    keys[names[layer]] = _keep(runs, tiles)
            if patch.written:
                counts.subtract(count_values(before))
                counts.update(count_values(after))
        return dataclasses.replace(annotation, tiles=keys, counts=dict(+counts))


def _withdraw(patch: TilePatch) -> None:
    patch.clear(Layer.ACCEPTED, Layer.UNREVIEWED)
    patch.clear(Layer.DROPPED, where=patch.ids(Layer.PAINTED) == UNLABELLED)


def _keep(runs: TileRuns, tiles: dict[str, Row]) -> str:
    data = runs.encode()
    key = tile_key(data)
    tiles[key] = (key, data)
    return key
