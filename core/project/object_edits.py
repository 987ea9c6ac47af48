"""Gestures on objects. Each is one undoable step, and returns None if it changed nothing.

A gesture changes only the objects that it names, on every plane that they are on. A predicted object that is edited
becomes a painted one with the same id. Points are (x, y), with a pixel's corner at whole numbers.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..annotations import Instance, Instances, Runs, link_planes
from ..annotations.cutting import cut, line_pixels, seams, share_out
from ..annotations.matching import LINKED_IOU, match
from ..arrays import UNLABELLED, Box
from ..errors import LikewiseError, plural
from .draft import Draft
from .object_cache import same
from .object_sync import draw
from .objects import SAME_IOU, ObjectTable
from .records import Change, State
from .tiles import TILE

Selection = Mapping[int, Iterable[int]]
"""Object ids by image."""

_Edits = Mapping[int, tuple[Sequence[Instance], Sequence[Instance]]]  # by image: the new objects, and the old


class ObjectEditor:
    def __init__(self, objects: ObjectTable) -> None:
        _, self._history, self._catalogue, self._maps = objects.parts
        self._objects, self._mutex = objects, self._history.mutex

    def add(self, image: int, runs: Runs | None, label: int, *, polygons: Iterable[Any] = ()) -> Change | None:
        """Outline an object of a counted class, by its pixels or its polygons. `Change.objects` has its id.

        It takes the place and id of a predicted object that it mostly is, or the id of one that it continues from a
        neighbouring plane. Held objects that it overlaps stay whole.
        """
        with self._mutex:
            new, shown = Instance(1, label, runs or Runs()), self._objects.shown(image)
            new = new.with_polygons(polygons, self._catalogue.shape(image)) if runs is None else new
            near = Instances(each for each in shown.in_box(new.box) if each.state == State.PREDICTED)
            id = match(Instances([new]), near, SAME_IOU).get(1, 0)
            for other in () if id else self._catalogue.neighbours(image):
                beside = (each for each in self._objects.shown(other).in_box(new.box) if not shown.get(each.id))
                id = id or match(Instances([new]), Instances(beside), LINKED_IOU, same_class=True).get(1, 0)
            return self.edit(image, f"Add {self._history.table.entry(label).name}", [replace(new, id=id)])

    def reshape(self, image: int, id: int, *, add: Runs | None = None, remove: Runs | None = None) -> Change | None:
        """Give pixels to an object on this plane, or take some away."""
        with self._mutex:
            old = self._one(image, id)
            own = Runs() if old.box_only and add else old.runs
            new = old.reshaped((own | (add or Runs())) - (remove or Runs())) if add or not old.box_only else old
            return self.edit(image, "Reshape object", [new]) if new != old else None

    def set_polygons(self, image: int, id: int, polygons: Iterable[Any]) -> Change | None:
        """Give an object new outlines on this plane, each N×2."""
        with self._mutex:
            new = self._one(image, id).with_polygons(polygons, self._catalogue.shape(image))
            return self.edit(image, "Reshape object", [new])

    def outline_boxes(self, masks: Mapping[int, Mapping[int, Runs]]) -> Change | None:
        """Give objects that are mere boxes their pixels, by image and id. They keep their classes and fields."""
        with self._mutex:
            edits = {}
            for image, found in masks.items():
                old = [each for each in map(self._objects.shown(image).get, found) if each and each.box_only]
                new = [self._allowed(image, each.reshaped(found[each.id])) for each in old]
                edits[image] = [each for each in new if each.runs], []
            return self._commit("Outline boxes", edits)

    def edit(self, image: int, text: str, put: Iterable[Instance] = (), remove: Iterable[int] = ()) -> Change | None:
        """Add or replace objects, and remove others, on this plane alone. An id of 0 stands for a new one."""
        with self._mutex:
            shown, new = self._objects.shown(image), [self._allowed(image, each) for each in put]
            after = max([shown.next_id - 1, *(each.id for each in new)])
            ids = iter(self._objects.new_ids(image, sum(not each.id for each in new), after))
            new = [replace(each, id=each.id or next(ids)) for each in new]
            old = list(filter(None, map(shown.get, {*remove, *(each.id for each in new)})))
            return self._commit(text, {image: (new, old)})

    def delete(self, selection: Selection) -> Change | None:
        """Remove objects. Their pixels are painted as the area around them, which teaches."""
        with self._mutex:
            pieces = self._pieces(selection)
            return self._commit(f"Delete {self._named(pieces)}", {image: ([], old) for image, old in pieces.items()})

    def set_class(self, selection: Selection, label: int) -> Change | None:
        """Move objects to another counted class. Their shapes and fields stay."""
        with self._mutex:
            self._check_counted(label)
            pieces = self._pieces(selection)
            edits = {image: ([replace(each, label=label) for each in old], old) for image, old in pieces.items()}
            return self._commit(f"Make {self._named(pieces)} {self._history.table.entry(label).name}", edits)

    def accept(self, selection: Selection) -> Change | None:
        """Approve predicted objects as they are, so that they teach and no prediction changes them."""
        with self._mutex:
            pieces = self._pieces(selection, (State.PREDICTED, State.UNREVIEWED))
            edits = {image: (old, old) for image, old in pieces.items()}
            return self._commit(f"Accept {self._named(pieces)}", edits, State.ACCEPTED)

    def extend(self, found: Mapping[int, Sequence[Instance]]) -> Change | None:
        """Accept objects on further planes, by image, under the ids that they have. A person's labels there stay."""
        with self._mutex:
            edits = {}
            for image, objects in found.items():
                said, held, new = self._maps.held(image), self._objects.held(image), []
                for each in (each for each in objects if not held.get(each.id)):
                    under = said[each.box.slices]
                    taken = Runs.from_mask((under != UNLABELLED) & (under != each.label), *each.box[:2])
                    new.append(self._allowed(image, each.reshaped(each.runs - taken)))
                edits[image] = new, []
            return self._commit(f"Carry objects to {plural(len(edits), 'plane')}", edits, State.ACCEPTED)

    def merge(self, image: int, ids: Iterable[int]) -> Change | None:
        """Make one object of several, which may be on different planes. It has the first's id, class and fields."""
        with self._mutex:
            ids = list(dict.fromkeys(ids))
            pieces = self._objects.pieces(image, ids)
            found = {each.id: each for objects in pieces.values() for each in objects if not each.box_only}
            if len(found) < 2:
                return None
            first, edits = next(found[id] for id in ids if id in found), {}
            for plane, objects in pieces.items():
                masks = [each.runs for each in objects if not each.box_only]
                gaps = seams(masks) if masks else Runs()
                gaps -= Runs.union(each.runs for each in self._objects.shown(plane).in_box(gaps.box))
                joined = replace(first, runs=Runs.union([*masks, gaps]), polygons=(), geometry=None)
                edits[plane] = [joined], [each for each in objects if not each.box_only]
            return self._commit(f"Merge {len(found)} objects", edits)

    def cut(self, image: int, line: Any) -> Change | None:
        """Part each object that a path of N×2 points crosses from side to side. The biggest piece keeps its id.

        On the object's other planes, each pixel goes with the nearest piece on the plane before.
        """
        points = np.asarray(line, float).reshape(-1, 2)
        with self._mutex:
            edits: dict[int, tuple[list[Instance], list[Instance]]] = {}
            for each in self._objects.shown(image).in_box(line_pixels(points).box) if len(points) else ():
                if each.box_only or len(parts := cut(each.runs, points)) < 2:
                    continue
                ids, pieces = (
                    [each.id, *self._objects.new_ids(image, len(parts) - 1)],
                    self._objects.pieces(image, [each.id]),
                )
                done = {each.plane: parts}
                for plane, [old] in sorted(pieces.items(), key=lambda item: abs(item[1][0].plane - each.plane)):
                    if old.plane not in done:
                        done[old.plane] = share_out(old.runs, done[min(done, key=lambda other: abs(other - old.plane))])
                    new, gone = edits.setdefault(plane, ([], []))
                    gone.append(old)
                    new.append(old.reshaped(done[old.plane][0]))
                    new += [
                        Instance(id, old.label, runs) for id, runs in zip(ids[1:], done[old.plane][1:], strict=True)
                    ]
            return self._commit("Cut object", edits)

    def relink(self, image: int) -> Change | None:
        """Number by overlap the held objects of a stack whose planes were labelled as separate images.

        Ids that already follow the objects, as those of tracked masks do, stay.
        """
        with self._mutex:
            earlier, read = self._catalogue.earlier_neighbours(image), lru_cache(2)(self._objects.held)
            adjacent = ((other, plane) for plane, others in earlier.items() for other in others)
            pairs = [pair for a, b in adjacent for pair in match(read(a), read(b), LINKED_IOU).items()]
            if 2 * sum(one == two for one, two in pairs) > len(pairs):
                return None
            draft = Draft(self._objects)
            for plane, ids in link_planes(read, earlier).items():
                if any(old != new for old, new in ids.items()):
                    draft.put_objects(plane, [replace(each, id=ids[each.id]) for each in read(plane)], ids)
                    draft.new_ids(plane, 0)
            return draft.commit("Link objects across planes")

    def _commit(self, text: str, edits: _Edits, state: State = State.PAINTED) -> Change | None:
        draft, box, ids = Draft(self._objects), None, {}
        for image, (new, old) in edits.items():
            for each in old:
                if each.state != State.PREDICTED and (entry := draft.table.entry(each.label)).locked:
                    raise LikewiseError(f"The class {entry.name} is locked. Unlock it to change its objects.")
            plane, shown = draft.row(image).plane, self._objects.shown(image)
            new = [replace(each, plane=plane, state=state) for each in new if each.runs]
            unchanged = {each.id for each in new if same(each, shown.get(each.id))}
            new = [replace(o, confidence=None) if state == State.PAINTED else o for o in new if o.id not in unchanged]
            if (old := [each for each in old if each.id not in unchanged]) or new:
                box = draw(draft, image, new, old, self._maps.shown(image))
                draft.update(image, verdict="accepted" if draft[image].verdict == "accepted" else "")
                ids |= dict.fromkeys(each.id for each in new)
        change = draft.commit(text, box if len(draft.before) == 1 else None)
        return change and replace(change, objects=tuple(ids))

    def _one(self, image: int, id: int) -> Instance:
        if (found := self._objects.shown(image).get(id)) is None:
            raise LikewiseError(f"{self._catalogue.open(image).path.name}: it has no object number {id}.")
        return found

    def _pieces(self, selection: Selection, states: Sequence[State] = tuple(State)) -> dict[int, list[Instance]]:
        by_file: dict[int, set[int]] = {}
        for image, ids in selection.items():
            by_file.setdefault(self._catalogue.planes(image)[0], set()).update(map(int, ids))
        found = (item for image, ids in by_file.items() for item in self._objects.pieces(image, ids).items())
        return {image: [each for each in objects if each.state in states] for image, objects in found}

    def _named(self, pieces: Mapping[int, Sequence[Instance]]) -> str:
        paths = {image: self._catalogue.open(image).path for image in pieces}
        count = len({(paths[image], each.id) for image, objects in pieces.items() for each in objects})
        return "object" if count == 1 else f"{count:,} objects"

    def _check_counted(self, label: int) -> None:
        if not (entry := self._history.table.entry(label)).counted:
            raise LikewiseError(f"The class {entry.name} is an area. Make it counted to give it objects.")

    def _allowed(self, image: int, new: Instance) -> Instance:
        """The object within its image, without the pixels that are held in a locked class. A held one's own stay."""
        self._check_counted(new.label)
        locked, held = self._history.table.locked, self._maps.held(image)
        own = old.runs if (old := self._objects.held(image).get(new.id)) else Runs()
        runs = new.runs.clipped(Box.whole(held.shape))
        for part in runs.box.tiles(TILE) if locked.any() else ():
            runs -= Runs.from_mask(locked[held[part.slices]], part.top, part.left) - own
        return new if runs == new.runs else new.reshaped(runs)
