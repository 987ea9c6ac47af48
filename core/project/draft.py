"""A step in the making. Nothing of it shows in the project until it is committed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..annotations import Instance, Instances
from ..arrays import UNLABELLED, Box, Sliceable
from .annotation import Annotation, Summary, summarise
from .classtable import ClassTable, encoder
from .layers import HELD, Layer, LayerView, over, place_name
from .object_cache import ids_on
from .object_pages import LAYERS, PAGE, encode_objects, page_name, paginated
from .objects import ObjectTable
from .records import Change, ImageRow, JsonRow
from .schema import Row
from .tiles import TILE, TileRuns, count_values, tile_box, tile_key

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

    def codes(self, ids: np.ndarray | int) -> np.ndarray:
        """What is stored for these class ids."""
        return encoder(self._table.own_codes)[ids]

    def write(self, layer: Layer, codes: np.ndarray | int, where: np.ndarray | bool = True) -> None:
        np.copyto(self.pixels(layer)[self._inside], codes, where=self.mask & where)
        self.written.add(layer)

    def clear(self, *layers: Layer, where: np.ndarray | bool = True) -> None:
        for layer in layers:
            if self.runs[layer]:
                self.write(layer, UNLABELLED, where)


class Draft:
    """`draft[image]` is an image's annotation as the step would leave it, and `table` the classes."""

    def __init__(self, objects: ObjectTable) -> None:
        self._store, self._history, self._catalogue, _ = objects.parts
        self._objects, self.table = objects, self._history.table
        self.before: dict[int, Annotation] = {}
        self.meta: dict[str, JsonRow] = {}
        """Rows to commit with the step, which undo leaves."""
        self._after: dict[int, Annotation] = {}
        self._rows: dict[int, ImageRow] = {}
        self._tiles: dict[str, Row] = {}

    def __getitem__(self, image: int) -> Annotation:
        if image not in self._after:
            self.before[image] = self._after[image] = self._history.annotation(image)
        return self._after[image]

    def update(self, image: int, **fields: Any) -> None:
        self._after[image] = replace(self[image], **fields)

    def replace_labels(self, image: int, labels: Annotation) -> None:
        """The image's other versions stay, and what it knows of merges."""
        self._after[image] = replace(labels, versions=self[image].versions, merged=self[image].merged)

    def changes(self, image: int) -> bool:
        return self[image] != self.before[image]

    def drop_outdated(self) -> list[int]:
        """Leave out the images that another step has changed since they were read, and return them."""
        outdated = [image for image, old in self.before.items() if self._history.annotation(image) != old]
        for image in outdated:
            del self.before[image], self._after[image]
        return outdated

    def row(self, image: int, shape: tuple[int, ...] | None = None) -> ImageRow:
        """The image's row, as that of a labelled file. Given its `shape`, the file's header is not read."""
        if image not in self._rows:
            self._rows[image] = self._catalogue.described(self._store.image(image), labelled=True, shape=shape)
        return self._rows[image]

    def read(self, key: str) -> bytes:
        return self._tiles[key][1] if key in self._tiles else self._store.tile(key)

    def keep(self, data: bytes) -> str:
        """Returns the tile's key. A long step's tiles are written ahead, to keep memory flat."""
        if len(self._tiles) >= _TILES_PER_COMMIT:
            self._store.commit({"tiles": self._tiles})
            self._tiles, self._store.has_orphans = {}, True
        key = tile_key(data)
        self._tiles[key] = (key, data)
        return key

    def edit(self, image: int, box: Box, mask: Sliceable | None, change: Callable[[TilePatch], None]) -> None:
        """Call `change` for each tile that `box` and its boolean `mask` cover."""
        keys, counts, whole = dict(self[image].tiles), Counter(self[image].counts), self.row(image).box
        covered = box.clipped(whole)
        for part in [] if covered.empty else covered.tiles(TILE):
            inside = np.ones(part.shape, bool) if mask is None else mask[part.within(box).slices].astype(bool)
            if not inside.any():
                continue
            names = [place_name(layer, part) for layer in _STORED]
            before = [TileRuns.decode(self.read(keys[name])) if name in keys else None for name in names]
            tile = tile_box(part.top // TILE, part.left // TILE, whole.shape)
            change(patch := TilePatch(before, tile, part, inside, self.table))
            after = list(before)
            for layer in patch.written:
                runs = TileRuns.of(patch.pixels(layer))
                after[layer] = None if runs.empty else runs
                if runs.empty:
                    keys.pop(names[layer], None)
                else:
                    keys[names[layer]] = self.keep(runs.encode())
            if patch.written:
                counts.subtract(count_values(before))
                counts.update(count_values(after))
        self.update(image, tiles=keys, counts=dict(+counts))

    def labelled_images(self) -> list[int]:
        return list({**self._store.labels, **self._after})

    def is_covered(self, image: int, *, before: bool = False) -> bool:
        """Whether no pixel is left for a prediction."""
        return self._summary(image, self.before[image] if before else self[image]).covered

    def held(self, image: int) -> LayerView:
        """As `LabelMaps.held`."""
        return LayerView(self.row(image).box.shape, HELD, self.table.lookup, self[image].tiles, self.read, image)

    def objects(self, image: int) -> Instances:
        return self._objects.held(image, self[image], self.table, self.read)

    def new_ids(self, image: int, count: int, after: int = 0) -> range:
        return self._objects.new_ids(image, count, max(after, self.objects(image).next_id - 1))

    def put_objects(self, image: int, put: Iterable[Instance] = (), remove: Iterable[int] = ()) -> None:
        """Add, replace and remove held objects, and draw nothing. One with no pixels is removed."""
        if not (changed := dict.fromkeys(remove) | {each.id: each for each in put}):
            return
        held, pages = self.objects(image), {id // PAGE for id in changed}
        members = paginated(filter(None, ({id: held[id] for id in ids_on(held, pages)} | changed).values()))
        old = {page_name(state, page) for state in LAYERS for page in pages}
        keys = {name: key for name, key in self[image].tiles.items() if name not in old}
        keys |= {name: self.keep(encode_objects(page, self.table.own_codes)) for name, page in members.items()}
        self.update(image, tiles=keys)

    def commit(self, text: str, box: Box | None = None, excluding: Iterable[str] = ()) -> Change | None:
        for image in [image for image in self._after if self.changes(image)]:
            before = self.before[image]
            if not self._summary(image, self[image]).finished:
                self.update(image, code_limit=0)
            elif not self[image].code_limit and not self._summary(image, before).finished:
                self.update(image, code_limit=self.table.code_limit)
        rows = {image: row for image, row in self._rows.items() if not self._store.image(image).checksum}
        counters = {key: row for image in self._after for key, row in self._objects.counter_rows(image).items()}
        also = {"tiles": self._tiles, "images": rows, "meta": self.meta | counters}
        return self._history.record(text, self._after, table=self.table, box=box, also=also, excluding=excluding)

    def _summary(self, image: int, annotation: Annotation) -> Summary:
        """Without a stamp."""
        row = self.row(image)
        return summarise(replace(annotation, tiles={}), self.table.lookup, row.height * row.width)
