"""Changes to classes and groups. Each is one undoable step, and returns None if it changed nothing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..classes import Cleanup, Colour, LabelClass, check_names, clean_name, default_colours
from ..errors import LikewiseError
from .classtable import MAX_CODE, ClassTable
from .draft import Draft
from .object_sync import count_new_classes
from .objects import ObjectTable
from .records import Change, meta_rows


class ClassEditor:
    def __init__(self, objects: ObjectTable) -> None:
        self._store, self._history, *_ = objects.parts
        self._objects, self._mutex = objects, self._history.mutex

    @property
    def _table(self) -> ClassTable:
        return self._history.table

    def add(self, name: str, colour: Colour | None = None, *, counted: bool = False) -> int:
        """Returns the new class's id. If it is `counted` and no class is an area, a background is added before it."""
        with self._mutex:
            colour = colour or default_colours(1, [entry.colour for entry in self._table.classes])[0]
            entry = LabelClass(clean_name(name), colour, counted=counted)
            check_names([*self._table.names, entry.name])
            self._set_table(f"Add class {entry.name}", self.table_with([entry]))
            return len(self._table.classes) - 1

    def add_all(self, classes: Sequence[LabelClass]) -> Change | None:
        """Add those whose names are new."""
        with self._mutex:
            return self._set_table("Add classes", self.table_with(classes))

    def rename(self, index: int, name: str) -> Change | None:
        return self._change_class(index, "Rename", name=clean_name(name))

    def recolour(self, index: int, colour: Colour) -> Change | None:
        return self._change_class(index, "Recolour", colour=tuple(colour))

    def hide(self, index: int, hidden: bool = True) -> Change | None:
        return self._change_class(index, "Hide" if hidden else "Show", hidden=hidden)

    def lock(self, index: int, locked: bool = True) -> Change | None:
        return self._change_class(index, "Lock" if locked else "Unlock", locked=locked)

    def set_background(self, index: int, background: bool = True) -> Change | None:
        """Say whether formats that outline objects leave this class out."""
        return self._change_class(index, "Change", background=background, **{"counted": False} if background else {})

    def set_counted(self, index: int, counted: bool = True) -> Change | None:
        """Say whether a class consists of objects. In a finished image, each connected region of it becomes one.

        A class that is made an area keeps its objects, unseen. If no area is left, a background is added as class 0.
        """
        return self._change_class(index, "Change", counted=counted, **{"background": False} if counted else {})

    def set_cleanup(self, index: int, cleanup: Cleanup) -> Change | None:
        """Say how the class's predictions are tidied."""
        return self._change_class(index, "Clean", cleanup=cleanup.checked())

    def move(self, index: int, to: int) -> Change | None:
        """Give a class the id `to`. Those between shift by one."""
        with self._mutex:
            self._table.entry(to)
            order = [other for other in range(len(self._table.classes)) if other != index]
            order.insert(to, index)
            return self._set_table(f"Move class {self._table.entry(index).name}", _picked(self._table, order))

    def merge(self, index: int, into: int) -> Change | None:
        """Give all of one class's pixels to another, and remove it."""
        with self._mutex:
            text = f"Merge {self._table.entry(index).name} into {self._table.entry(into).name}"
            if index == into:
                return None
            codes = list(self._table.codes)
            codes[into] += codes[index]
            rest = (other for other in range(len(codes)) if other != index)
            return self._set_table(text, _picked(replace(self._table, codes=tuple(codes)), rest))

    def delete(self, index: int) -> Change | None:
        """Remove a class. Its pixels become unlabelled."""
        with self._mutex:
            rest = (other for other in range(len(self._table.classes)) if other != index)
            return self._set_table(f"Delete class {self._table.entry(index).name}", _picked(self._table, rest))

    def set_groups(self, groups: Mapping[str, Iterable[int]]) -> Change | None:
        """Replace all the groups. Two groups either share no class, or one holds the other."""
        with self._mutex:
            sets = dict(zip(check_names(groups), map(set, groups.values()), strict=True))
            for name, members in sets.items():
                for index in members:
                    self._table.entry(index)
                for other, others in sets.items():
                    if members & others and not (members <= others or others <= members):
                        raise LikewiseError(f"The groups {name!r} and {other!r} overlap, and neither holds the other.")
            codes = self._table.own_codes
            stored = {name: tuple(codes[index] for index in sorted(ids)) for name, ids in sets.items() if ids}
            return self._set_table("Change groups", replace(self._table, members=stored))

    def _change_class(self, index: int, verb: str, **fields: Any) -> Change | None:
        with self._mutex:
            text = f"{verb} class {self._table.entry(index).name}"
            classes = list(self._table.classes)
            classes[index] = replace(classes[index], **fields)
            return self._set_table(text, self._with_background(replace(self._table, classes=tuple(classes))))

    def _set_table(self, text: str, table: ClassTable) -> Change | None:
        check_names(entry.name for entry in table.classes)
        if table.classes and table.background < 0:
            raise LikewiseError("Counted classes need one class that is an area, for what lies between the objects.")
        draft = Draft(self._objects)
        draft.table = table
        count_new_classes(draft, self._table)
        return draft.commit(text)

    def _with_background(self, table: ClassTable) -> ClassTable:
        if not table.classes or table.background >= 0:
            return table
        taken = [entry.colour for entry in table.classes]
        colour = default_colours(1, taken)[0] if (0, 0, 0) in taken else (0, 0, 0)
        classes = (LabelClass("background", colour, background=True), *table.classes)
        return replace(table, classes=classes, codes=(tuple(self._new_codes(1)), *table.codes))

    def _new_codes(self, count: int) -> range:
        """Codes that were never used. Undo does not give them back, as predictions may hold them."""
        with self._mutex:
            first = self._store.meta("next_code", 0)
            if first + count > MAX_CODE:
                raise LikewiseError(f"This project has had {MAX_CODE} classes. Export it and import into a new one.")
            self._store.commit({"meta": meta_rows(next_code=first + count)})
            return range(first, first + count)

    def table_with(self, classes: Sequence[LabelClass]) -> ClassTable:
        """The table with those of `classes` added whose names are new. A colour that is taken gives way.

        A known class with no category id takes that of its namesake, and is counted if that is.
        """
        given, kept = {entry.name: entry for entry in classes}, []
        for old in self._table.classes:
            if other := given.get(old.name):
                category = other.category if old.category is None else old.category
                old = replace(old, category=category, counted=old.counted or (other.counted and not old.background))
            kept.append(old)
        known, taken = set(self._table.names), {entry.colour for entry in kept}
        new = [entry for entry in classes if entry.name not in known]
        check_names(entry.name for entry in (*kept, *new))
        spare = iter(default_colours(sum(e.colour in taken for e in new), [e.colour for e in (*kept, *new)]))
        added = (replace(entry, colour=next(spare)) if entry.colour in taken else entry for entry in new)
        codes = self._table.codes + tuple((code,) for code in self._new_codes(len(new)))
        return self._with_background(replace(self._table, classes=(*kept, *added), codes=codes))


def _picked(table: ClassTable, order: Iterable[int]) -> ClassTable:
    order = list(order)
    return replace(table, classes=tuple(table.classes[i] for i in order), codes=tuple(table.codes[i] for i in order))
