"""Gestures on labels. Each is one undoable step, costs what it covers, and returns None if it changed nothing.

A gesture takes a `box` in the image (None: all of it), which may reach past the edges, and a boolean `mask` of the
box's shape (None: all of the box), which may be lazy.
"""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..annotations import Instances
from ..arrays import UNLABELLED, Box, Progress, Sliceable, no_progress
from ..classes import LabelClass
from ..errors import LikewiseError, plural
from .annotation import Annotation
from .class_edits import ClassEditor
from .classtable import encoder
from .draft import Draft, TilePatch
from .imports import ImportedLabels, differing, take_in
from .layers import BLANK, HELD, IGNORED, Layer, check_labels, over, place_name
from .object_pages import LAYERS, decode_objects, encode_objects
from .object_sync import count_new_classes, follow_pixels, nearest_areas, number_regions, whole_objects
from .objects import ObjectTable
from .records import Change, State, meta_rows
from .tiles import TILE, LayerValues, TileRuns, count_values

_Mask = Sliceable | None
_Gesture = Callable[[Draft, int, Box, _Mask], Box]  # takes an image, a box and a mask; gives what it covered


class LabelEditor:
    def __init__(self, objects: ObjectTable, classes: ClassEditor) -> None:
        self._store, self._history, self._catalogue, self._maps = objects.parts
        self._objects, self._classes, self._mutex = objects, classes, self._history.mutex

    def paint(self, image: int, box: Box | None, mask: _Mask, value: int) -> Change | None:
        """Paint a class id or IGNORED; UNLABELLED erases paint. Labels of locked classes stay.

        An object loses the pixels that become another class, and gains those of its own class that touch it.
        """
        return self.paint_planes(box, {image: mask}, value)

    def paint_planes(self, box: Box | None, masks: Mapping[int, _Mask], value: int) -> Change | None:
        """`paint` on the same box of several images, each with its mask, as one step."""
        with self._mutex:
            table, draft = self._history.table, Draft(self._objects)
            text = {UNLABELLED: "Erase", IGNORED: "Ignore"}.get(value) or f"Paint {table.entry(value).name}"

            def change(patch: TilePatch) -> None:
                if table.locked.any():
                    patch.mask = patch.mask & ~table.locked[patch.ids(*HELD)]
                patch.write(Layer.PAINTED, patch.codes(value))
                if value != UNLABELLED:
                    patch.clear(Layer.DROPPED)

            covered = None
            for image, mask in masks.items():
                keep = self._history.annotation(image).verdict == "accepted" and value != UNLABELLED
                covered = _apply(draft, image, box, mask, _pixels(change), verdict="accepted" if keep else "")
            return draft.commit(text, covered)

    def accept(
        self, image: int, box: Box | None = None, labels: np.ndarray | None = None, mask: _Mask = None
    ) -> Change | None:
        """Approve what is shown, so that it teaches and no prediction changes it.

        `labels` are the predicted class ids of the box; without them the stored prediction is taken. An object is
        accepted whole if most of it is under the mask, and otherwise not at all.
        """
        with self._mutex:
            whole = Box.whole(self._catalogue.shape(image))
            box = box or whole
            if labels is not None:
                check_labels(labels, box.shape, len(self._history.table.classes), self._store.image(image).path)
            elif image not in self._store.predictions and not self._history.summary(image).covered:
                raise LikewiseError(f"{self._store.image(image).path}: there is no prediction to accept yet.")
            change = self._accepting(State.ACCEPTED, labels)
            if mask is None and box.clipped(whole) == whole:
                return self._edit("Accept image", image, box, None, change, verdict="accepted", always=True)
            verdict = "accepted" if self._history.annotation(image).verdict == "accepted" else ""
            return self._edit("Accept region", image, box, mask, change, verdict=verdict)

    def withdraw(self, image: int, box: Box | None = None, mask: _Mask = None) -> Change | None:
        """Take back an acceptance, made in bulk or not."""
        with self._mutex:
            everything = box is None and mask is None and self._history.annotation(image).verdict == "accepted"
            return self._edit("Withdraw acceptance", image, box, mask, _withdraw, verdict="", always=everything)

    def reject(self, image: int) -> Change | None:
        """Mark an image as needing work: its acceptances are withdrawn, and bulk acceptance passes it by."""
        return self._edit("Reject image", image, None, None, _withdraw, verdict="rejected", always=True)

    def drop_exemplar(self, image: int, box: Box, mask: _Mask = None) -> Change | None:
        """Keep the labels here from teaching. They are still shown and exported, and painting over them teaches."""

        def change(patch: TilePatch) -> None:
            patch.write(Layer.DROPPED, IGNORED, patch.ids(Layer.PAINTED, Layer.ACCEPTED) >= 0)

        return self._edit("Drop exemplar", image, box, mask, _pixels(change))

    def restore_exemplars(self, image: int) -> Change | None:
        """Let all of an image's dropped labels teach again."""
        return self._edit("Restore exemplars", image, None, None, _pixels(lambda patch: patch.clear(Layer.DROPPED)))

    def complete(self, image: int) -> Change | None:
        """Let predictions fill what an imported mask left unlabelled."""

        def change(patch: TilePatch) -> None:
            patch.clear(Layer.PAINTED, where=patch.ids(Layer.PAINTED) == BLANK)

        return self._edit("Complete image", image, None, None, _pixels(change), verdict="")

    def clear(self, *images: int) -> Change | None:
        """Remove all that was painted and accepted in these images. A missing one then leaves the list."""
        with self._mutex:
            kept = {image: self._history.annotation(image) for image in images if image not in self._catalogue.problems}
            cleared = {image: Annotation(versions=old.versions, merged=old.merged) for image, old in kept.items()}
            return self._history.record("Clear labels", dict.fromkeys(images, Annotation()) | cleared)

    def accept_unseen(self, images: Iterable[int], progress: Progress = no_progress) -> Change | None:
        """Accept stored predictions in bulk. They are marked unreviewed and teach nothing.

        Images that are unfamiliar, rejected, reviewed already or without a prediction are passed by.
        """
        images, draft = list(images), Draft(self._objects)
        for done, image in enumerate(images):
            progress("Accepting", done, len(images))
            with self._mutex:
                draft.table, verdict = self._history.table, self._history.annotation(image).verdict
                prediction = self._store.predictions.get(image)
                if prediction and not (prediction.unfamiliar or verdict) and self._maps.needs_prediction(image):
                    self._accepting(State.UNREVIEWED, None)(draft, image, draft.row(image).box, None)
        with self._mutex:
            draft.table = self._history.table
            draft.drop_outdated()
            return draft.commit(f"Accept {plural(len(draft.before), 'image')} unseen")

    def import_labels(
        self,
        classes: Sequence[LabelClass],
        masks: Iterable[ImportedLabels | tuple[int, Sliceable]],
        *,
        complete: bool = False,
        measured: bool = False,
        replace: bool = False,
        not_images: Sequence[str] = (),
        attributes: Mapping[str, Any] | None = None,
    ) -> Change | None:
        """Import the labels of many images, and add the classes that are new by name, in one step.

        `masks` gives (image id, ids into `classes`), and is read one at a time. If it raises, nothing changes. What
        a mask leaves unlabelled stays so, unless `complete` lets predictions fill it. `measured` says that each mask
        is known to have its image's size, which saves opening the images. `not_images` are excluded, undoably.
        `attributes` are the data set's own fields, by format.

        Painted, ignored and accepted pixels are kept, and the mask fills the rest: see `would_replace`. With
        `replace`, all that the image had goes, in locked classes too.
        """
        with self._mutex:
            draft, start = Draft(self._objects), self._history.table
            draft.table = self._classes.table_with(classes)
        ids = [draft.table.ids[entry.name] for entry in classes]
        lookup = encoder(tuple(draft.table.own_codes[index] for index in ids))
        gap = lookup[UNLABELLED] = UNLABELLED if complete else BLANK
        imported: dict[int, tuple[Annotation, bytes]] = {}
        for mask in masks:
            image, labels, objects, fields = mask if isinstance(mask, ImportedLabels) else ImportedLabels(*mask)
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
            annotation = Annotation(keys, dict(counts), attributes=fields or {})
            own = Instances(dataclasses.replace(o, label=ids[o.label], state=State.PAINTED) for o in objects or ())
            take_in(draft, image, annotation, own, keep=not replace, gap=gap)
            imported[image] = annotation, encode_objects(own, draft.table.own_codes) if own else b""
        with self._mutex:
            if self._history.table != start:
                raise LikewiseError("The classes were changed during the import, so nothing was imported.")
            for image in draft.drop_outdated():  # edited while the masks were being read
                (annotation, data), plane = imported[image], draft.row(image).plane
                own = Instances(decode_objects(data, draft.table.lookup, plane, State.PAINTED) if data else ())
                take_in(draft, image, annotation, own, keep=not replace, gap=gap)
            count_new_classes(draft, start)
            if attributes:
                draft.meta = meta_rows(attributes={**self._objects.dataset_attributes, **attributes})
            change = draft.commit(f"Import {plural(len(imported), 'mask')}", excluding=not_images)
            self._catalogue.exclude(not_images)
            self._objects.forget_predicted(image for image, (_, data) in imported.items() if data)
            return change

    def would_replace(
        self, image: int, classes: Sequence[LabelClass], labels: Sliceable, objects: Instances | None = None
    ) -> bool:
        """Whether `labels`, H×W ids into `classes`, give another class to any painted, ignored or accepted pixel,
        or `objects` another outline to a person's object.
        """
        if image not in self._store.labels or tuple(labels.shape) != self._catalogue.shape(image):
            return False
        with self._mutex:
            held, known = dataclasses.replace(self._maps.fixed(image), plain=False), self._history.table.ids
        ids = encoder(tuple(known.get(entry.name, len(known)) for entry in classes))
        for box in held.boxes():
            mine, theirs = held[box.slices], np.asarray(labels[box.slices])
            check_labels(theirs, box.shape, len(classes), self._store.image(image).path)
            if (((mine >= 0) | (mine == IGNORED)) & (theirs >= 0) & (ids[theirs] != mine)).any():
                return True
        return bool(objects) and differing(objects, self._objects.fixed(image))

    def _accepting(self, state: State, labels: np.ndarray | None) -> _Gesture:
        """Puts what is shown in the layer of `state`, wherever nothing above it is labelled."""

        def gesture(draft: Draft, image: int, box: Box, mask: _Mask) -> Box:
            stored, shown = self._maps.predicted(image), self._objects.shown(image)
            predicted = self._objects.predicted(image) if draft.table.counted.any() else Instances()
            pending = shown.where(np.array([each.state in (State.PREDICTED, State.UNREVIEWED) for each in shown], bool))
            chosen, grown, mask_of = whole_objects(pending, box, mask)

            def change(patch: TilePatch) -> None:
                patch.mask = mask_of(patch.box)
                if not patch.mask.any():
                    return
                offered, given = stored[patch.box.slices], patch.box.clipped(box)
                if labels is not None and not given.empty:
                    offered[given.within(patch.box).slices] = np.maximum(labels[given.within(box).slices], np.int16(-1))
                if len(predicted):  # what is left of an object that a person's labels have displaced is no object
                    left = (predicted.numbers(patch.box) > 0) & (shown.numbers(patch.box) == 0)
                    if (left := left & draft.table.counted[offered]).any():
                        offered = np.where(left, nearest_areas(offered, draft.table), offered)
                offered = over(patch.ids(Layer.UNREVIEWED), over(chosen.labels(patch.box), offered))
                patch.write(LAYERS[state], patch.codes(offered), patch.ids(Layer.PAINTED, Layer.ACCEPTED) == UNLABELLED)
                if state == State.ACCEPTED:
                    patch.clear(Layer.UNREVIEWED)

            draft.edit(image, grown, None, change)
            draft.put_objects(image, [dataclasses.replace(each, state=state) for each in chosen])
            if draft.is_covered(image):
                number_regions(draft, image)
            return grown

        return gesture

    def _edit(
        self, text: str, image: int, box: Box | None, mask: _Mask, gesture: _Gesture, **how: Any
    ) -> Change | None:
        """Record a gesture on one image. `how` is as for `_apply`."""
        with self._mutex:
            draft = Draft(self._objects)
            return draft.commit(text, _apply(draft, image, box, mask, gesture, **how))


def _apply(
    draft: Draft,
    image: int,
    box: Box | None,
    mask: _Mask,
    gesture: _Gesture,
    verdict: str | None = None,
    always: bool = False,
) -> Box:
    """The image gets `verdict` if any pixel changed, or `always`. Returns the part of the box that is inside it."""
    box = Box(*map(int, box or draft.row(image).box))
    if mask is not None and tuple(mask.shape) != box.shape:
        raise ValueError(f"The mask is {mask.shape}, but its box is {box.shape}.")
    box = gesture(draft, image, box, mask)
    if verdict is not None and (always or draft.changes(image)):
        draft.update(image, verdict=verdict)
    if always and verdict == "accepted":  # a person has looked at all of it, with today's classes in mind
        draft.update(image, code_limit=draft.table.code_limit)
    return box.clipped(draft.row(image).box)


def _pixels(change: Callable[[TilePatch], None]) -> _Gesture:
    def gesture(draft: Draft, image: int, box: Box, mask: _Mask) -> Box:
        draft.edit(image, box, mask, change)
        follow_pixels(draft, image)
        return box

    return gesture


def _withdraw(draft: Draft, image: int, box: Box, mask: _Mask) -> Box:
    held = draft.objects(image)
    accepted = held.where(np.array([each.state != State.PAINTED for each in held], bool))
    chosen, grown, mask_of = whole_objects(accepted, box, mask)

    def change(patch: TilePatch) -> None:
        patch.mask = mask_of(patch.box)
        patch.clear(Layer.ACCEPTED, Layer.UNREVIEWED)
        patch.clear(Layer.DROPPED, where=patch.ids(Layer.PAINTED) == UNLABELLED)
        if len(rest) and len(chosen):  # objects that the withdrawn ones lay over show again
            labels = rest.labels(patch.box)
            patch.mask = (labels >= 0) & (chosen.numbers(patch.box) > 0) & (labels != patch.ids(*HELD))
            patch.write(Layer.PAINTED, patch.codes(labels))

    draft.put_objects(image, remove=chosen.ids.tolist())
    rest = draft.objects(image)
    draft.edit(image, grown, None, change)
    follow_pixels(draft, image)
    return grown
