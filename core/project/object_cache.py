"""One image's objects in memory. After an edit, only the pages and tiles that changed are read again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ..annotations import Instance, Instances, Runs
from ..annotations.runs import encode, grouped
from ..arrays import UNLABELLED, Box
from .layers import LayerView
from .object_pages import PAGE, decode_objects, pages_in, parse_name
from .tiles import TILE, tile_box


class HeldObjects:
    """The objects that are painted, accepted, or accepted in bulk."""

    def __init__(self, plane: int, lookup: np.ndarray) -> None:
        self._plane, self._lookup = plane, lookup
        self._pages: dict[str, str] = {}
        self._objects = Instances()

    def at(self, tiles: Mapping[str, str], read: Callable[[str], bytes]) -> Instances:
        """Those of the annotation with these `tiles`."""
        pages = pages_in(tiles)
        if changed := changed_pages(self._pages, pages):
            put = []
            for name, key in pages.items():
                state, page = parse_name(name)
                if page in changed:
                    put += decode_objects(read(key), self._lookup, self._plane, state)
            self._objects, self._pages = self._objects.updated(put, ids_on(self._objects, changed)), pages
        return self._objects


class ShownObjects:
    """A prediction's objects with a person's on top.

    A predicted object gives way to a held one of its id. It loses the pixels that are held as another class or object,
    and is not shown if those are half of it.
    """

    def __init__(self, predicted: Instances) -> None:
        self.predicted = self._shown = predicted
        self._held = Instances()
        self._tiles: Mapping[str, str] = {}
        self._lost: dict[Box, dict[int, Runs]] = {}  # by tile and predicted id

    def at(self, held: Instances, labels: LayerView) -> Instances:
        """`labels` are the held layers, with IGNORED and BLANK."""
        if not len(self.predicted):
            return held
        if labels.keys == self._tiles:
            return self._shown
        pages = changed_pages(pages_in(self._tiles), pages_in(labels.keys))
        edited = {
            id
            for id in {*ids_on(self._held, pages), *ids_on(held, pages)}
            if not same(self._held.get(id), held.get(id))
        }
        tiles = changed_tiles(self._tiles, labels.keys, labels.shape)
        tiles |= tiles_under(
            (each for id in edited for each in (self._held.get(id), held.get(id)) if each), labels.shape
        )
        for tile in tiles:
            before, self._lost[tile] = self._lost.get(tile, {}), self._lost_in(tile, held, labels)
            edited.update(id for id, _ in before.items() ^ self._lost[tile].items())
        now = {id: held.get(id) or self._remains(id, labels.shape) for id in edited}
        if now:
            self._shown = self._shown.updated(filter(None, now.values()), now)
        self._held, self._tiles = held, labels.keys
        return self._shown

    def _lost_in(self, tile: Box, held: Instances, labels: LayerView) -> dict[int, Runs]:
        numbers, said = self.predicted.numbers(tile), labels[tile.slices]
        taken = ((said != UNLABELLED) & (said != self.predicted.labels(tile))) | (held.numbers(tile) > 0)
        array, ids = encode(numbers * taken, tile.top)
        firsts, masks = grouped(array[ids > 0] + np.array([0, tile.left, tile.left], np.int32), ids[ids > 0])
        return dict(zip(ids[ids > 0][firsts].tolist(), masks, strict=True))

    def _remains(self, id: int, shape: tuple[int, ...]) -> Instance | None:
        if (whole := self.predicted.get(id)) is None:
            return None
        lost = [runs for tile in tiles_under([whole], shape) if (runs := self._lost.get(tile, {}).get(id))]
        if 2 * sum(runs.area for runs in lost) >= whole.area:
            return None
        return whole.reshaped(whole.runs - Runs.union(lost)) if lost else whole


def same(one: Instance | None, other: Instance | None) -> bool:
    return one == other and (one is None or other is None or one.state == other.state)


def changed_pages(old: Mapping[str, str], new: Mapping[str, str]) -> set[int]:
    return {parse_name(name)[1] for name, _ in old.items() ^ new.items()}


def changed_tiles(old: Mapping[str, str], new: Mapping[str, str], shape: tuple[int, ...]) -> set[Box]:
    """Where the pixels of two `Annotation.tiles` may differ."""
    places = (name.split("/")[1:] for name, _ in old.items() ^ new.items())
    return {tile_box(int(row), int(column), shape) for row, column in places if row != "objects"}


def ids_on(objects: Instances, pages: Iterable[int]) -> list[int]:
    return objects.ids[np.isin(objects.ids // PAGE, list(pages))].tolist()


def tiles_under(objects: Iterable[Instance], shape: tuple[int, ...]) -> set[Box]:
    places = {(part.top // TILE, part.left // TILE) for each in objects for part in each.box.tiles(TILE)}
    return {tile_box(row, column, shape) for row, column in places}
