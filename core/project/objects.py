"""Reads a project's objects, and stores predicted ones under lasting ids."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..annotations import Instance, Instances, link_planes, shared_pixels
from ..annotations.matching import follow, match
from ..arrays import UNLABELLED, Box, Progress, no_progress
from ..lru import LRUCache
from .annotation import Annotation
from .catalogue import Catalogue
from .classtable import ClassTable
from .history import History
from .label_maps import LabelMaps
from .layers import Layer, objects_place
from .object_cache import HeldObjects, ShownObjects
from .object_pages import PAGE, decode_objects, encode_objects, pages_in, parse_name, stored_ids
from .records import ImageRow, JsonRow, Provenance, State, meta_rows
from .store import Store

SAME_IOU = 0.5  # from which a new outline on the same plane is the same object
_CACHED = 8  # images
_counting = threading.Lock()  # a project and its snapshots draw ids from the same counters


class Parts(NamedTuple):
    """What a project's objects and editors are built on."""

    store: Store
    history: History
    catalogue: Catalogue
    maps: LabelMaps


class ObjectTable:
    """Each `Instances` is a snapshot of one plane. An id is unique in its file, and is never given out again."""

    def __init__(self, parts: Parts) -> None:
        self._store, self._history, self._catalogue, self._maps = self.parts = parts
        self._held: LRUCache[HeldObjects] = LRUCache(items=_CACHED)
        self._shown: LRUCache[tuple[object, ShownObjects]] = LRUCache(items=_CACHED)

    def shown(self, image: int) -> Instances:
        """What is counted and exported: a person's objects, and the predicted ones that they leave room for."""
        with self._history.mutex:
            if not self._history.table.counted.any():
                return Instances()
            objects = self.held(image)
            if self._maps.needs_prediction(image):
                objects = self._prediction(image).at(objects, self._maps.held(image))
            return self._counted(objects)

    def fixed(self, image: int) -> Instances:
        """Those that a person outlined or accepted by eye."""
        with self._history.mutex:
            objects = self._counted(self.held(image))
        return objects.where(np.array([each.state != State.UNREVIEWED for each in objects], bool))

    def taught(self, image: int) -> Instances:
        """`fixed` without mere boxes, and without those that were dropped as exemplars."""
        with self._history.mutex:
            objects, dropped = self.fixed(image), replace(self._maps.held(image), layers=[Layer.DROPPED])
        tiles = dropped.boxes(Layer.DROPPED)
        gone = [
            id for tile in tiles for id in np.unique(objects.numbers(tile)[dropped[tile.slices] != UNLABELLED]).tolist()
        ]
        return objects.where(~objects.box_only & ~np.isin(objects.ids, gone))

    def any_taught(self) -> bool:
        """Whether any object teaches. One does as a second class would: what lies around it is something else."""
        with self._history.mutex:
            counted, summaries = self._history.table.counted, map(self._history.summary, self._catalogue.usable())
            return any(each.has_objects and counted[list(each.labelled)].any() for each in summaries)

    def predicted(self, image: int) -> Instances:
        """As they were saved, whatever a person has said since."""
        with self._history.mutex:
            return self._prediction(image).predicted

    def held(
        self,
        image: int,
        annotation: Annotation | None = None,
        table: ClassTable | None = None,
        read: Callable[[str], bytes] | None = None,
    ) -> Instances:
        """Those that no prediction changes, even of a class that is an area for now. A draft gives the rest."""
        with self._history.mutex:
            tiles = (self._history.annotation(image) if annotation is None else annotation).tiles
            if not pages_in(tiles):
                return Instances()
            classes, plane = table or self._history.table, self._store.image(image).plane
            cached = self._held.get((image, classes.fingerprint), lambda: HeldObjects(plane, classes.lookup))
            return cached.at(tiles, read or self._store.tile)

    def pieces(self, image: int, ids: Collection[int]) -> dict[int, list[Instance]]:
        """The shown objects with these ids on each plane of the image's file, by image."""
        with self._history.mutex:
            planes = [other for other in self._catalogue.planes(image) if other == image or self._may_have(other, ids)]
            found = {other: list(filter(None, map(self.shown(other).get, ids))) for other in planes}
        return {other: objects for other, objects in found.items() if objects}

    def attributes(self, image: int) -> dict[str, Any]:
        """The image's own fields in the data set that it was imported from, by format."""
        return dict(self._history.annotation(image).attributes)

    @property
    def dataset_attributes(self) -> dict[str, Any]:
        """The fields of the imported data sets as a whole, by format."""
        return self._store.meta("attributes", {})

    def new_ids(self, image: int, count: int, after: int = 0) -> range:
        """Ids that the image's file has never had, all above `after`. Undo does not give them back."""
        key, counters = self._counter(image), self._store.next_object
        if key not in counters and not self._store.meta(key):
            stored = (stored_ids(data) for plane in self._catalogue.planes(image) for data in self._stored(plane))
            after = max([after, *(int(ids.max(initial=0)) for ids in stored)])
        with _counting:
            first = max(counters.get(key, 1), self._store.meta(key, 1), after + 1)
            counters[key] = first + count
        return range(first, first + count)

    def counter_rows(self, image: int) -> dict[str, JsonRow]:
        """What to commit with objects that have `new_ids`."""
        key, counters = self._counter(image), self._store.next_object
        return meta_rows(**{key: counters[key]}) if key in counters else {}

    def save_predicted(self, image: int, objects: Instances, source: Provenance, box: Box | None = None) -> None:
        """Store an image's predicted objects, whose labels are class ids of `source`. This is no undoable step.

        Each takes the id of what it continues on a neighbouring plane, or else of what it replaces. With `box` they
        come from that part of the image alone, and replace only those inside it.
        """
        row = self._catalogue.described(self._store.image(image), labelled=False)
        table, outside = self._history.table, Instances()
        if source.codes != table.own_codes:
            labels = table.lookup[list(source.codes)].tolist()
            objects = Instances(replace(o, label=labels[o.label]) for o in objects if labels[o.label] >= 0)
        with self._history.mutex:
            if box is not None and box.clipped(row.box) != row.box:
                outside = self.predicted(image).where(~_inside(self.predicted(image), box, row.box))
                objects = objects.where(_inside(objects, box, row.box))
                objects = objects.where(~np.isin(np.arange(len(objects)), shared_pixels(objects, outside)[0]))
        ids = self._lasting_ids(image, objects, set(outside.ids.tolist()))
        saved = [*outside, *(replace(each, id=ids[each.id]) for each in objects)]
        self._write(image, saved, table, row)

    def link_planes(self, image: int, progress: Progress = no_progress) -> None:
        """Give each predicted object of the image's stack one id through all its planes, in any order of arrival."""
        if len(planes := self._catalogue.planes(image)) < 2 or not self._history.table.counted.any():
            return
        earlier = self._catalogue.earlier_neighbours(image)

        @lru_cache(2)
        def read(plane: int) -> Instances:
            progress("Linking objects", self._store.image(plane).plane, len(planes))
            return self.shown(plane)

        saves = self._store.object_saves.copy()
        renumbered = link_planes(
            read, earlier, lambda plane: self.held(plane).ids.tolist(), self.new_ids(image, 0).start
        )
        with self._history.mutex:
            self.new_ids(image, 0, max((id for ids in renumbered.values() for id in ids.values()), default=0))
            for plane, ids in renumbered.items():
                place = objects_place(plane)
                if any(old != new for old, new in ids.items()) and saves[place] == self._store.object_saves[place]:
                    objects = [replace(each, id=ids[each.id]) for each in self.predicted(plane) if each.id in ids]
                    self._write(plane, objects, self._history.table, self._store.image(plane))

    def forget_predicted(self, images: Iterable[int]) -> None:
        """Have these images' files predicted again, lest an object pass for a part of one that came with its id."""
        with self._history.mutex:
            files = {self._store.image(image).path: image for image in images}
            images = (plane for image in files.values() for plane in self._catalogue.planes(image))
            gone = dict.fromkeys(image for image in images if self._store.predicted_tile(objects_place(image)))
            self._store.commit({"predictions": gone, "predicted_tiles": dict.fromkeys(map(objects_place, gone))})

    def _write(self, image: int, objects: Iterable[Instance], table: ClassTable, row: ImageRow) -> None:
        tiles = {objects_place(image): (objects_place(image), encode_objects(objects, table.own_codes))}
        with self._history.mutex:
            rows = {} if self._store.image(image).height else {image: row}
            self._store.commit({"predicted_tiles": tiles, "images": rows, "meta": self.counter_rows(image)})

    def _counter(self, image: int) -> str:
        row = self._store.image(image)
        return f"next_object/{self._catalogue.find(row.path)}/{row.planes}"

    def _lasting_ids(self, image: int, objects: Instances, taken: set[int]) -> dict[int, int]:
        """From the ids of `objects` to those that they are stored under, none of which is `taken`."""
        held, ids = self.held(image), {}

        def take(pairs: dict[int, int]) -> None:
            for own, id in pairs.items():
                if own not in ids and id not in taken:
                    ids[own] = id
                    taken.add(id)

        take(match(objects, held, SAME_IOU))
        taken.update(held.ids.tolist())
        for other in self._catalogue.neighbours(image):
            take(follow(objects, self.shown(other)))
        take(match(objects, self.predicted(image), SAME_IOU))
        rest = [id for id in objects.ids.tolist() if id not in ids]
        return ids | dict(zip(rest, self.new_ids(image, len(rest), held.next_id - 1), strict=True))

    def _prediction(self, image: int) -> ShownObjects:
        row, table = self._store.image(image), self._history.table

        version = self._store.object_saves[objects_place(image)], table.fingerprint
        if (cached := self._shown.peek(image)) is None or cached[0] != version:
            data = self._store.predicted_tile(objects_place(image))
            objects = decode_objects(data, table.lookup, row.plane, State.PREDICTED) if data else ()
            cached = version, ShownObjects(Instances(objects))
        return self._shown.put(image, cached)[1]

    def _counted(self, objects: Instances) -> Instances:
        counted = self._history.table.counted[objects.classes]
        return objects if counted.all() else objects.where(counted)

    def _may_have(self, image: int, ids: Collection[int]) -> bool:
        """Reads only ids, as a stack may have thousands of planes."""
        return any(
            np.isin(stored_ids(data), list(ids)).any() for data in self._stored(image, {id // PAGE for id in ids})
        )

    def _stored(self, image: int, pages: Collection[int] | None = None) -> list[bytes]:
        """The image's predicted objects and its pages of held ones, as they are stored."""
        held = pages_in(self._history.annotation(image).tiles)
        stored = [self._store.tile(key) for name, key in held.items() if pages is None or parse_name(name)[1] in pages]
        return [*stored, *filter(None, [self._store.predicted_tile(objects_place(image))])]


def _inside(objects: Instances, box: Box, whole: Box) -> np.ndarray:
    """Which objects are whole within `box`: they keep off its edges, except where those are the image's."""
    inner = np.where(np.equal(box.clipped(whole), whole), whole, box.grown(-1))
    return np.asarray(np.hstack([objects.boxes[:, :2] >= inner[:2], objects.boxes[:, 2:] <= inner[2:]]).all(1))
