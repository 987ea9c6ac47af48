"""A project's state, and the one way in which labels and classes change: an undoable step."""

from __future__ import annotations

import json
import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ..arrays import Box
from ..errors import LikewiseError
from .classtable import ClassTable
from .marks import Marks, Summary, summarise
from .records import Change, ImageRow, to_json
from .schema import Row
from .store import Store, Writes

UNDO_STEPS = 2000


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._mutex = threading.RLock()
        stored = self._meta("classes")
        self._table = ClassTable().patched(stored) if stored else ClassTable()
        self._position: int = self._meta("position", 0)  # the number of the last step that is not undone
        self._summaries: dict[int, Summary] = {}
        self._totals: Counter[int] | None = None
        self._forgot_steps = False
        self._aside: set[int] = set()  # images whose place another has taken
        self.excluded: set[str] = set(self._meta("excluded", ()))
        """Picture files in the folder that are not images to label."""
        self.revision = 0
        """Rises with every change to labels, classes, settings or files. Cheap to poll."""

    @property
    def undo_text(self) -> str | None:
        """What `undo` would take back, or None."""
        return self._store.rows["history"].get(self._position, (None, None))[1]

    @property
    def redo_text(self) -> str | None:
        return self._store.rows["history"].get(self._position + 1, (None, None))[1]

    def undo(self) -> Change | None:
        with self._mutex:
            return self._replay(self._position, forwards=False)

    def redo(self) -> Change | None:
        with self._mutex:
            return self._replay(self._position + 1, forwards=True)

    def class_pixels(self) -> list[int]:
        """How many painted or accepted pixels each class has. Those accepted in bulk don't count."""
        with self._mutex:
            if self._totals is None:
                totals: Counter[int] = Counter()
                for image in self._store.rows["labels"].keys() - self._aside:
                    totals.update(self._summary(image).labelled)
                self._totals = totals
            return [self._totals[index] for index in range(len(self._table.classes))]

    def _meta(self, key: str, default: Any = None) -> Any:
        row = self._store.rows["meta"].get(key)
        return json.loads(row[1]) if row else default

    def _row(self, image: int) -> ImageRow:
        if (row := self._store.rows["images"].get(image)) is None:
            raise LikewiseError(f"The project has no image number {image}.")
        return ImageRow._make(row)

    def _marks(self, image: int) -> Marks:
        row = self._store.rows["labels"].get(image)
        return Marks.parse(row[1]) if row else Marks()

    def _summary(self, image: int) -> Summary:
        with self._mutex:
            if image not in self._summaries:
                row = self._row(image)
                self._summaries[image] = summarise(self._marks(image), self._table.lookup, row.height * row.width)
            return self._summaries[image]

    def _record(
        self,
        text: str,
        marks: Mapping[int, Marks],
        *,
        table: ClassTable | None = None,
        box: Box | None = None,
        also: Writes | None = None,
        excluding: Iterable[str] = (),
    ) -> Change | None:
        """Commit a gesture with its undo record, and `also` with it. One that changes nothing leaves no step."""
        with self._mutex:
            patches = {
                image: [old.patch_from(new), new.patch_from(old)]
                for image, new in marks.items()
                if (old := self._marks(image)) != new
            }
            tables = None
            if table and table != self._table:
                tables = [self._table.patch_from(table), table.patch_from(self._table)]
            if not patches and not tables:
                return None
            number = self._position + 1
            history = self._store.rows["history"]
            undone = range(number + 1, number + len(history) + 1) if number in history else ()
            steps: dict[int, Row | None] = {old: None for old in (number - UNDO_STEPS, *undone) if old in history}
            self._forgot_steps |= bool(steps) or number in history
            step = {
                "images": patches,
                "classes": tables,
                "box": box,
                "excluded": sorted(set(excluding) - self.excluded),
            }
            steps[number] = (number, text, to_json(step))
            changed = {image: marks[image] for image in patches}
            self._apply(
                changed,
                table if tables else None,
                number,
                {**(also or {}), "history": steps},
                self.excluded.union(step["excluded"]),
            )
            return Change(text, tuple(changed), box, bool(tables))

    def _replay(self, number: int, *, forwards: bool) -> Change | None:
        if number not in self._store.rows["history"]:
            return None
        _, text, value = self._store.rows["history"][number]
        step = json.loads(value)
        marks = {int(image): self._marks(int(image)).patched(pair[forwards]) for image, pair in step["images"].items()}
        table = self._table.patched(step["classes"][forwards]) if step["classes"] else None
        excluded = (self.excluded.union if forwards else self.excluded.difference)(step.get("excluded", ()))
        self._apply(marks, table, number if forwards else number - 1, {"history": {}}, excluded)
        return Change(text, tuple(marks), Box(*step["box"]) if step["box"] else None, table is not None)

    def _apply(
        self, marks: Mapping[int, Marks], table: ClassTable | None, position: int, also: Writes, excluded: set[str]
    ) -> None:
        if self._store.read_only:
            raise LikewiseError(f"{self._store.file.parent}: the project was opened for reading only.")
        meta = meta_rows(position=position)
        if excluded != self.excluded:
            meta |= meta_rows(excluded=sorted(excluded))
        if table:
            meta |= meta_rows(classes=table.dump())
        labels = {image: (image, new.text()) if new else None for image, new in marks.items()}
        before = [self._summary(image).labelled for image in marks] if self._totals is not None else []
        self._store.commit({**also, "meta": {**also.get("meta", {}), **meta}, "labels": labels})
        self._position, self.excluded = position, excluded
        if (table and table.codes != self._table.codes) or self._aside.intersection(marks):
            self._summaries, self._totals = {}, None
        self._table = table or self._table
        for image in marks:
            self._summaries.pop(image, None)
        if self._totals is not None:
            for image, old in zip(marks, before, strict=True):
                self._totals.subtract(old)
                self._totals.update(self._summary(image).labelled)
        self.revision += 1


def meta_rows(**values: Any) -> dict[str, Row]:
    return {key: (key, to_json(value)) for key, value in values.items()}
