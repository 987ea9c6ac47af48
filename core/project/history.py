"""The labels and classes as they are now, and the one way in which they change: an undoable step."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..arrays import Box
from ..errors import LikewiseError
from .annotation import Annotation, Summary, summarise
from .classtable import MAX_CODE, ClassTable
from .records import Change, JsonRow, StepRow, meta_rows, to_json
from .store import Store, Writes

UNDO_STEPS = 2000


class History:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.mutex = threading.RLock()
        """Held by whoever changes labels, classes, settings or the list of images."""
        self.table = ClassTable().patched(store.meta("classes", {"classes": ()}))
        self._position: int = store.meta("position", 0)  # the number of the last step that is not undone
        self._summaries: dict[int, tuple[JsonRow | None, str, Summary]] = {}
        self._limits: dict[int, int] | None = None
        self._former: tuple[ClassTable | None, dict[str, int]] = None, {}

    @property
    def undo_text(self) -> str | None:
        """What `undo` would take back, or None."""
        step = self._store.steps.get(self._position)
        return step.text if step else None

    @property
    def redo_text(self) -> str | None:
        step = self._store.steps.get(self._position + 1)
        return step.text if step else None

    def undo(self) -> Change | None:
        return self._replay(forwards=False)

    def redo(self) -> Change | None:
        return self._replay(forwards=True)

    def annotation(self, image: int) -> Annotation:
        row = self._store.labels.get(image)
        return Annotation.parse(row.value) if row else Annotation()

    def summary(self, image: int) -> Summary:
        with self.mutex:
            key = self._store.labels.get(image), self.table.fingerprint
            if (known := self._summaries.get(image)) is None or known[:2] != key:
                row = self._store.image(image)
                known = (*key, summarise(self.annotation(image), self.table.lookup, row.height * row.width))
                self._summaries[image] = known
            return known[2]

    def later_classes(self, image: int) -> list[int]:
        """The ids of the classes that were added after the image was finished, which it may show under other names."""
        with self.mutex:
            if image not in self._store.labels or not self.summary(image).finished:
                return []
            limit = self.summary(image).code_limit or self._replayed_limits().get(image, MAX_CODE)
            if limit >= self.table.code_limit:
                return []
            entries = zip(self.table.classes, self.table.codes, strict=True)
            return [
                index for index, (entry, codes) in enumerate(entries) if min(codes) >= limit and not entry.background
            ]

    def _replayed_limits(self) -> dict[int, int]:
        """Format 1 kept no `code_limit`, so the history must tell at which step each image was finished."""
        if self._limits is None:
            self._limits, table = {}, self.table
            pending = {image for image in self._store.labels if self.summary(image).finished}
            for step in self._steps_back():
                for image in pending.intersection(map(int, step["images"])):
                    row, before = self._store.image(image), Annotation().patched(step["images"][str(image)][False])
                    if not summarise(before, table.lookup, row.height * row.width).finished:
                        self._limits[image] = table.code_limit
                        pending.remove(image)
                table = table.patched(step["classes"][False]) if step["classes"] else table
            self._limits |= dict.fromkeys(pending, table.code_limit)
        return self._limits

    def past_states(self) -> dict[int, set[str]]:
        """For each image, the `Annotation.state`s that led to its present one: here, or in the copies merged in."""
        with self.mutex:
            annotations = {image: self.annotation(image) for image in self._store.labels}
            states = {image: {each.state, *each.merged} for image, each in annotations.items()}
            for step in self._steps_back():
                for image, (before, _) in ((int(key), pair) for key, pair in step["images"].items()):
                    annotations[image] = annotations.get(image, Annotation()).patched(before)
                    states.setdefault(image, set()).update([annotations[image].state, *annotations[image].merged])
            return states

    def _steps_back(self) -> Iterator[dict[str, Any]]:
        """The steps that are not undone, the latest first."""
        numbers = sorted((number for number in self._store.steps if number <= self._position), reverse=True)
        return (json.loads(self._store.steps[number].value) for number in numbers)

    def images(self) -> set[int]:
        """The images that have labels, or that undo or redo could give some."""
        with self.mutex:
            steps = (json.loads(step.value) for step in self._store.steps.values())
            return {*self._store.labels, *(int(image) for step in steps for image in step["images"])}

    def former_codes(self) -> dict[str, int]:
        """The code that each class name had last, among those that undo could bring back."""
        with self.mutex:
            if self._former[0] is not (table := self.table):
                codes = dict(zip(table.names, table.own_codes, strict=True))
                for step in self._steps_back():
                    if patches := step["classes"]:
                        table = table.patched(patches[False])
                        codes = dict(zip(table.names, table.own_codes, strict=True)) | codes
                self._former = self.table, codes
            return self._former[1]

    def record(
        self,
        text: str,
        annotations: Mapping[int, Annotation],
        *,
        table: ClassTable | None = None,
        box: Box | None = None,
        also: Writes | None = None,
        excluding: Iterable[str] = (),
    ) -> Change | None:
        """Commit a gesture with its undo record, and `also` with it. One that changes nothing leaves no step."""
        with self.mutex:
            patches = {
                image: [old.patch_from(new), new.patch_from(old)]
                for image, new in annotations.items()
                if (old := self.annotation(image)) != new
            }
            tables = None
            if table and table != self.table:
                tables = [self.table.patch_from(table), table.patch_from(self.table)]
            if not patches and not tables:
                return None
            excluded = sorted(set(excluding).difference(self._store.meta("excluded", ()))) if excluding else []
            step = {"images": patches, "classes": tables, "box": box, "excluded": excluded}
            number, known = self._position + 1, self._store.steps
            undone = range(number, number + len(known)) if number in known else ()
            forgotten = dict.fromkeys(old for old in (number - UNDO_STEPS, *undone) if old in known)
            self._store.has_orphans |= bool(forgotten)
            steps = {**forgotten, number: StepRow(number, text, to_json(step))}
            return self._apply(text, step, {**(also or {}), "history": steps}, forwards=True)

    def _replay(self, *, forwards: bool) -> Change | None:
        with self.mutex:
            row = self._store.steps.get(self._position + forwards)
            return self._apply(row.text, json.loads(row.value), {"history": {}}, forwards=forwards) if row else None

    def _apply(self, text: str, step: Mapping[str, Any], also: Writes, *, forwards: bool) -> Change:
        store, position = self._store, self._position + (1 if forwards else -1)
        if store.read_only:
            raise LikewiseError(f"{store.file.parent}: the project was opened for reading only.")
        table, meta = self.table, meta_rows(position=position)
        if step["classes"]:
            table = table.patched(step["classes"][forwards])
            meta |= meta_rows(classes=table.dump())
        if paths := set(step.get("excluded", ())):
            excluded = set(store.meta("excluded", ()))
            meta |= meta_rows(excluded=sorted(excluded | paths if forwards else excluded - paths))
        patched = {int(key): self.annotation(int(key)).patched(pair[forwards]) for key, pair in step["images"].items()}
        labels = {image: JsonRow(image, new.text()) if new else None for image, new in patched.items()}
        store.commit({**also, "meta": {**also.get("meta", {}), **meta}, "labels": labels})
        self.table, self._position = table, position
        store.revision += 1
        return Change(text, tuple(patched), Box(*step["box"]) if step["box"] else None, bool(step["classes"]))
