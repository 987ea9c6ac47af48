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
from .catalogue import Catalogue
from .class_edits import ClassEdits
from .classtable import ClassTable, encoder
from .layers import BLANK, IGNORED, Layer, over, place_name
from .marks import Marks
from .records import Change, ImageRow
from .schema import Row
from .tiles import TILE, Runs, Stack, count_stacks, tile_box, tile_key

_STORED = (Layer.PAINTED, Layer.ACCEPTED, Layer.UNREVIEWED, Layer.DROPPED)
_TILES_PER_COMMIT = 1024


class Patch:
    """The part of one tile that a gesture covers. Layers are decoded when asked for."""

    def __init__(self, runs: list[Runs | None], tile: Box, box: Box, mask: np.ndarray, table: ClassTable) -> None:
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
            self.mask = self.mask & ~self._table.locked[self.ids(Layer.PAINTED, Layer.ACCEPTED, Layer.UNREVIEWED)]

    def write(self, layer: Layer, codes: np.ndarray | int, where: np.ndarray | bool = True) -> None:
        np.copyto(self.pixels(layer)[self._inside], codes, where=self.mask & where)
        self.written.add(layer)

    def clear(self, *layers: Layer, where: np.ndarray | bool = True) -> None:
        for layer in layers:
            if self.runs[layer]:
                self.write(layer, UNLABELLED, where)


class LabelEdits(Catalogue, ClassEdits):
    def paint(self, image: int, box: Box | None, mask: Sliceable | None, value: int) -> Change | None:
        """Paint a class id or IGNORED; UNLABELLED erases paint. Labels of locked classes stay."""
        with self._mutex:
            text = {UNLABELLED: "Erase", IGNORED: "Ignore"}.get(value) or f"Paint {self._class(value).name}"
            code = encoder(self._table.own_codes)[value]

            def change(patch: Patch) -> None:
                patch.spare_locked()
                patch.write(Layer.PAINTED, code)
                if value != UNLABELLED:
                    patch.clear(Layer.DROPPED)

            keep = self._marks(image).verdict == "accepted" and value != UNLABELLED
            return self._edit(text, image, box, mask, change, verdict="accepted" if keep else "")

    def accept(
        self, image: int, box: Box | None = None, labels: np.ndarray | None = None, mask: Sliceable | None = None
    ) -> Change | None:
        """Approve what is shown, so that it teaches and no prediction changes it.

        `labels` are the predicted class ids of the box; without them the stored prediction is taken.
        """
        with self._mutex:
            whole = Box.whole(self.shape(image))
            box = box or whole
            if labels is not None:
                check_labels(labels, box.shape, len(self.classes), self._row(image).path)
            elif image not in self._store.rows["predictions"] and not self._summary(image).covered:
                raise LikewiseError(f"{self._row(image).path}: there is no prediction to accept yet.")
            change = self._accepting(image, Layer.ACCEPTED, box, labels)
            if mask is None and box.clipped(whole) == whole:
                return self._edit("Accept image", image, box, None, change, verdict="accepted", always=True)
            verdict = "accepted" if self._marks(image).verdict == "accepted" else ""
            return self._edit("Accept region", image, box, mask, change, verdict=verdict)

    def withdraw(self, image: int, box: Box | None = None, mask: Sliceable | None = None) -> Change | None:
        """Take back an acceptance, made in bulk or not."""
        with self._mutex:
            everything = box is None and mask is None and self._marks(image).verdict == "accepted"
            return self._edit("Withdraw acceptance", image, box, mask, _withdraw, verdict="", always=everything)

    def reject(self, image: int) -> Change | None:
        """Mark an image as needing work: its acceptances are withdrawn, and bulk acceptance passes it by."""
        return self._edit("Reject image", image, None, None, _withdraw, verdict="rejected", always=True)

    def drop_exemplar(self, image: int, box: Box, mask: Sliceable | None = None) -> Change | None:
        """Keep the labels here from teaching. They are still shown and exported, and painting over them teaches."""

        def change(patch: Patch) -> None:
            patch.write(Layer.DROPPED, IGNORED, patch.ids(Layer.PAINTED, Layer.ACCEPTED) >= 0)

        return self._edit("Drop exemplar", image, box, mask, change)

    def restore_exemplars(self, image: int) -> Change | None:
        """Let all of an image's dropped labels teach again."""
        return self._edit("Restore exemplars", image, None, None, lambda patch: patch.clear(Layer.DROPPED))

    def complete(self, image: int) -> Change | None:
        """Let predictions fill what an imported mask left unlabelled."""

        def change(patch: Patch) -> None:
            patch.clear(Layer.PAINTED, where=patch.ids(Layer.PAINTED) == BLANK)

        return self._edit("Complete image", image, None, None, change, verdict="")

    def clear(self, *images: int) -> Change | None:
        """Remove all that was painted and accepted in these images. A missing one then leaves the list."""
        return self._record("Clear labels", dict.fromkeys(images, Marks()))

    def accept_unseen(self, images: Iterable[int], progress: Progress = no_progress) -> Change | None:
        """Accept stored predictions in bulk. They are marked unreviewed and teach nothing.

        Images that are rejected, reviewed already or without a prediction are passed by.
        """
        images = list(images)
        tiles: dict[str, Row] = {}
        edits: dict[int, tuple[Marks, Marks, ImageRow]] = {}
        for done, image in enumerate(images):
            progress("Accepting", done, len(images))
            with self._mutex:
                old = self._marks(image)
                if image in self._store.rows["predictions"] and not old.verdict and not self._summary(image).covered:
                    row = self._described(self._row(image), labelled=True)
                    box = Box(0, 0, row.height, row.width)
                    change = self._accepting(image, Layer.UNREVIEWED, box, None)
                    edits[image] = old, self._edited(old, row, box, None, change, tiles), row
            self._stage(tiles)
        with self._mutex:
            kept = {image: edit for image, edit in edits.items() if self._marks(image) == edit[0]}
            also = {"tiles": tiles, "images": {image: row for image, (_, _, row) in kept.items()}}
            marks = {image: new for image, (_, new, _) in kept.items()}
            return self._record(f"Accept {len(kept)} images unseen", marks, also=also)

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
            start = self._table
            known = dict(zip(self.class_names, start.own_codes, strict=True))
            spare = iter(self._new_codes(sum(entry.name not in known for entry in classes)))
            codes = tuple(known[entry.name] if entry.name in known else next(spare) for entry in classes)
            self._with_classes(classes, codes)  # refuses too many classes before any mask is read
        lookup = encoder(codes)
        lookup[UNLABELLED] = UNLABELLED if complete else BLANK
        tiles: dict[str, Row] = {}
        marks: dict[int, Marks] = {}
        rows: dict[int, ImageRow] = {}
        merged: dict[int, tuple[Marks, Marks]] = {}
        for image, labels in masks:
            row = rows[image] = self._described(
                self._row(image), labelled=True, shape=labels.shape if measured else None
            )
            if tuple(labels.shape) != (row.height, row.width):
                raise LikewiseError(f"{row.path}: {row.width}×{row.height}, but its mask is another size.")
            keys: dict[str, str] = {}
            counts: Counter[Stack] = Counter()
            for box in Box.whole(labels.shape).tiles(TILE):
                runs = Runs.of(np.asarray(labels[box.slices]))
                check_labels(runs.values, runs.values.shape, len(classes), row.path)
                if not (runs := runs.mapped(lookup)).empty:
                    keys[place_name(Layer.PAINTED, box.top // TILE, box.left // TILE)] = _keep(runs, tiles)
                    counts.update(count_stacks([runs, None, None, None]))
                self._stage(tiles)
            marks[image] = Marks(keys, dict(counts))
            if not replace:
                merged[image] = (old := self._marks(image)), self._filled(old, marks[image], row, tiles)
        with self._mutex:
            if self._table != start:
                raise LikewiseError("The classes were changed during the import, so nothing was imported.")
            table = self._with_classes(classes, codes)
            for image, (old, new) in merged.items():
                edited = (now := self._marks(image)) != old  # while the masks were being read
                marks[image] = self._filled(now, marks[image], rows[image], tiles) if edited else new
            also, not_images = {"tiles": tiles, "images": rows}, list(not_images)
            change = self._record(f"Import {len(marks)} masks", marks, table=table, also=also, excluding=not_images)
            self.exclude(not_images)
            return change

    def would_replace(self, image: int, classes: Sequence[LabelClass], labels: Sliceable) -> bool:
        """Whether `labels`, H×W ids into `classes`, give another class to any painted, ignored or accepted pixel."""
        if image not in self._store.rows["labels"] or tuple(labels.shape) != self.shape(image):
            return False
        with self._mutex:
            held = self._view(image, [Layer.PAINTED, Layer.ACCEPTED], plain=False)
            known = {name: index for index, name in enumerate(self.class_names)}
        ids = encoder(tuple(known.get(entry.name, len(known)) for entry in classes))
        for box in held.boxes():
            mine, theirs = held[box.slices], np.asarray(labels[box.slices])
            check_labels(theirs, box.shape, len(classes), self._row(image).path)
            if (((mine >= 0) | (mine == IGNORED)) & (theirs >= 0) & (ids[theirs] != mine)).any():
                return True
        return False

    def _filled(self, old: Marks, imported: Marks, row: ImageRow, tiles: dict[str, Row]) -> Marks:
        """`old`, with the painted layer of `imported` wherever a person has said nothing."""

        def change(patch: Patch) -> None:
            codes: np.ndarray | int = UNLABELLED
            if key := imported.tiles.get(place_name(Layer.PAINTED, patch.box.top // TILE, patch.box.left // TILE)):
                codes = Runs.decode(tiles[key][1] if key in tiles else self._store.tile(key)).pixels(patch.box.shape)
            free = np.isin(patch.ids(Layer.PAINTED, Layer.ACCEPTED), (UNLABELLED, BLANK))
            patch.write(Layer.PAINTED, codes, free)
            patch.clear(Layer.UNREVIEWED, where=free & (codes != UNLABELLED))

        if not old.tiles:
            return imported
        new = self._edited(old, row, Box(0, 0, row.height, row.width), None, change, tiles)
        return new if new == old else dataclasses.replace(new, verdict="")

    def _stage(self, tiles: dict[str, Row]) -> None:
        """Write a long gesture's tiles ahead, to keep memory flat. Nothing names them until its step is recorded."""
        if len(tiles) >= _TILES_PER_COMMIT:
            self._store.commit({"tiles": tiles})
            self._forgot_steps = True
            tiles.clear()

    def _accepting(self, image: int, layer: Layer, box: Box, labels: np.ndarray | None) -> Callable[[Patch], None]:
        """The change that puts what is shown in `layer`, wherever nothing above it is labelled."""
        codes = encoder(self._table.own_codes)
        predicted = self._view(image, [Layer.PREDICTED], plain=True)

        def change(patch: Patch) -> None:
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
        change: Callable[[Patch], None],
        *,
        verdict: str | None = None,
        always: bool = False,
    ) -> Change | None:
        """Record a gesture. The image gets `verdict` if any pixel changed, or `always`."""
        with self._mutex:
            row = self._described(self._row(image), labelled=True)
            whole = Box(0, 0, row.height, row.width)
            box = Box(*map(int, box or whole))
            if mask is not None and tuple(mask.shape) != box.shape:
                raise ValueError(f"The mask is {mask.shape}, but its box is {box.shape}.")
            tiles: dict[str, Row] = {}
            old = self._marks(image)
            new = self._edited(old, row, box, mask, change, tiles)
            if verdict is not None and (always or new != old):
                new = dataclasses.replace(new, verdict=verdict)
            also = {"tiles": tiles, "images": {image: row} if row != self._row(image) else {}}
            return self._record(text, {image: new}, box=box.clipped(whole), also=also)

    def _edited(
        self,
        marks: Marks,
        row: ImageRow,
        box: Box,
        mask: Sliceable | None,
        change: Callable[[Patch], None],
        tiles: dict[str, Row],
    ) -> Marks:
        """`marks` after `change`. New tiles are added to `tiles`."""
        keys, counts = dict(marks.tiles), Counter(marks.counts)
        covered = box.clipped(Box(0, 0, row.height, row.width))
        for part in [] if covered.empty else covered.tiles(TILE):
            inside = np.ones(part.shape, bool) if mask is None else mask[part.within(box).slices].astype(bool)
            if not inside.any():
                continue
            place = part.top // TILE, part.left // TILE
            names = [place_name(layer, *place) for layer in _STORED]
            before = [Runs.decode(self._store.tile(keys[name])) if name in keys else None for name in names]
            patch = Patch(before, tile_box(*place, (row.height, row.width)), part, inside, self._table)
            change(patch)
            after = list(before)
            for layer in patch.written:
                runs = Runs.of(patch.pixels(layer))
                after[layer] = None if runs.empty else runs
                if runs.empty:
                    keys.pop(names[layer], None)
                else:
                    keys[names[layer]] = _keep(runs, tiles)
            if patch.written:
                counts.subtract(count_stacks(before))
                counts.update(count_stacks(after))
        return dataclasses.replace(marks, tiles=keys, counts=dict(+counts))


def check_labels(labels: np.ndarray, shape: tuple[int, ...], classes: int, name: str) -> None:
    if labels.shape != shape or labels.dtype.kind not in "iu":
        raise LikewiseError(f"{name}: labels must be integers of shape {shape}, not {labels.dtype} of {labels.shape}.")
    if labels.size and not BLANK <= labels.min() <= labels.max() < classes:
        raise LikewiseError(f"{name}: labels run from {labels.min()} to {labels.max()}, with {classes} classes.")


def _withdraw(patch: Patch) -> None:
    patch.clear(Layer.ACCEPTED, Layer.UNREVIEWED)
    patch.clear(Layer.DROPPED, where=patch.ids(Layer.PAINTED) == UNLABELLED)


def _keep(runs: Runs, tiles: dict[str, Row]) -> str:
    data = runs.encode()
    key = tile_key(data)
    tiles[key] = (key, data)
    return key
