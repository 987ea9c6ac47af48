"""Gestures on labels. Each is one undoable step, costs what it covers, and returns None if it changed nothing.

A gesture takes a `box` in the image (None: all of it), which may reach past the edges, and a boolean `mask` of the
box's shape (None: all of the box), which may be lazy.
"""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from ..arrays import UNLABELLED, Box, Progress, Sliceable, no_progress
from ..classes import LabelClass
from ..errors import LikewiseError
from .annotation import Annotation
from .catalogue import Catalogue
from .class_edits import ClassEditor
from .classtable import encoder
from .draft import Draft, TilePatch
from .history import History
from .label_maps import LabelMaps
from .layers import BLANK, HELD, IGNORED, Layer, check_labels, over, place_name
from .records import Change
from .store import Store
from .tiles import TILE, LayerValues, TileRuns, count_values


class LabelEditor:
    def __init__(
        self, store: Store, history: History, catalogue: Catalogue, maps: LabelMaps, classes: ClassEditor
    ) -> None:
        self._store, self._history, self._catalogue, self._mutex = store, history, catalogue, history.mutex
        self._maps, self._classes, self._begin = maps, classes, partial(Draft, store, history, catalogue)

    def paint(self, image: int, box: Box | None, mask: Sliceable | None, value: int) -> Change | None:
        """Paint a class id or IGNORED; UNLABELLED erases paint. Labels of locked classes stay."""
        return self.paint_planes(box, {image: mask}, value)

    def paint_planes(self, box: Box | None, masks: Mapping[int, Sliceable | None], value: int) -> Change | None:
        """`paint` on the same box of several images, each with its mask, as one step."""
        with self._mutex:
            table, draft = self._history.table, self._begin()
            text = {UNLABELLED: "Erase", IGNORED: "Ignore"}.get(value) or f"Paint {table.entry(value).name}"
            code = encoder(table.own_codes)[value]

            def change(patch: TilePatch) -> None:
                if table.locked.any():
                    patch.mask = patch.mask & ~table.locked[patch.ids(*HELD)]
                patch.write(Layer.PAINTED, code)
                if value != UNLABELLED:
                    patch.clear(Layer.DROPPED)

            covered = None
            for image, mask in masks.items():
                keep = self._history.annotation(image).verdict == "accepted" and value != UNLABELLED
                covered = _apply(draft, image, box, mask, change, verdict="accepted" if keep else "")
            return draft.commit(text, covered)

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
        images, draft = list(images), self._begin()
        for done, image in enumerate(images):
            progress("Accepting", done, len(images))
            with self._mutex:
                draft.table, verdict = self._history.table, self._history.annotation(image).verdict
                if image in self._store.predictions and not verdict and self._maps.needs_prediction(image):
                    box = draft.row(image).box
                    draft.edit(image, box, None, self._accepting(image, Layer.UNREVIEWED, box, None))
        with self._mutex:
            draft.table = self._history.table
            draft.drop_outdated()
            return draft.commit(f"Accept {len(draft.before)} images unseen")

    def import_labels(
        self,
        classes: Sequence[LabelClass],
        masks: Iterable[tuple[int, Sliceable]],
        *,
        complete: bool = False,
        measured: bool = False,
        replace: bool = False,
        not_images: Sequence[str] = (),
    ) -> Change | None:
        """Import the labels of many images, and add the classes that are new by name, in one step.

        `masks` gives (image id, ids into `classes`), and is read one at a time. If it raises, nothing changes. What
        a mask leaves unlabelled stays so, unless `complete` lets predictions fill it. `measured` says that each mask
        is known to have its image's size, which saves opening the images. `not_images` are excluded, undoably.

        Painted, ignored and accepted pixels are kept, and the mask fills the rest: see `would_replace`. With
        `replace`, all that the image had goes, in locked classes too.
        """
        with self._mutex:
            draft = self._begin()
            start, known = draft.table, dict(zip(draft.table.names, draft.table.own_codes, strict=True))
            spare = iter(self._classes.new_codes(sum(entry.name not in known for entry in classes)))
            codes = tuple(known[entry.name] if entry.name in known else next(spare) for entry in classes)
            draft.table = self._classes.table_with(classes, codes)
        lookup = encoder(codes)
        lookup[UNLABELLED] = UNLABELLED if complete else BLANK
        imported: dict[int, Annotation] = {}
        for image, labels in masks:
            row = draft.row(image, labels.shape if measured else None)
            if tuple(labels.shape) != row.box.shape:
                raise LikewiseError(f"{row.path}: {row.width}×{row.height}, but its mask is another size.")
            keys: dict[str, str] = {}
            counts: Counter[LayerValues] = Counter()
            for box in row.box.tiles(TILE):
                runs = TileRuns.of(np.asarray(labels[box.slices]))
                check_labels(runs.values, runs.values.shape, len(classes), row.path)
                if not (runs := runs.mapped(lookup)).empty:
                    keys[place_name(Layer.PAINTED, box)] = draft.keep(runs.encode())
                    counts.update(count_values([runs, None, None, None]))
            imported[image] = Annotation(keys, dict(counts))
            _take_in(draft, image, imported[image], replace)
        with self._mutex:
            if self._history.table != start:
                raise LikewiseError("The classes were changed during the import, so nothing was imported.")
            for image in draft.drop_outdated():
                _take_in(draft, image, imported[image], replace)
            change = draft.commit(f"Import {len(imported)} masks", excluding=not_images)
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
        """Record a gesture on one image."""
        with self._mutex:
            draft = self._begin()
            return draft.commit(text, _apply(draft, image, box, mask, change, verdict, always))


def _apply(
    draft: Draft,
    image: int,
    box: Box | None,
    mask: Sliceable | None,
    change: Callable[[TilePatch], None],
    verdict: str | None,
    always: bool = False,
) -> Box:
    """The image gets `verdict` if any pixel changed, or `always`. Returns the part of the box that is inside it."""
    box = Box(*map(int, box or draft.row(image).box))
    if mask is not None and tuple(mask.shape) != box.shape:
        raise ValueError(f"The mask is {mask.shape}, but its box is {box.shape}.")
    draft.edit(image, box, mask, change)
    if verdict is not None and (always or draft.changes(image)):
        draft.update(image, verdict=verdict)
    return box.clipped(draft.row(image).box)


def _withdraw(patch: TilePatch) -> None:
    patch.clear(Layer.ACCEPTED, Layer.UNREVIEWED)
    patch.clear(Layer.DROPPED, where=patch.ids(Layer.PAINTED) == UNLABELLED)


def _take_in(draft: Draft, image: int, imported: Annotation, replace: bool) -> None:
    """Put the painted layer of `imported` wherever a person has said nothing, or with `replace` everywhere."""

    def change(patch: TilePatch) -> None:
        key = imported.tiles.get(place_name(Layer.PAINTED, patch.box))
        codes = TileRuns.decode(draft.read(key)).pixels(patch.box.shape) if key else UNLABELLED
        free = np.isin(patch.ids(Layer.PAINTED, Layer.ACCEPTED), (UNLABELLED, BLANK))
        patch.write(Layer.PAINTED, codes, free)
        patch.clear(Layer.UNREVIEWED, where=free & (codes != UNLABELLED))

    if replace or not draft[image].tiles:
        draft.update(image, **vars(imported))
        return
    draft.edit(image, draft.row(image).box, None, change)
    if draft.changes(image):
        draft.update(image, verdict="")
