"""Lazy label maps over an image's tiled layers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from ..arrays import UNLABELLED, Box, LazyArray
from ..errors import LikewiseError
from .tiles import TILE, TileRuns, tile_box

IGNORED = -2
"""Marked by the user as no class: neither taught nor predicted."""

BLANK = -3
"""Left unlabelled by an imported mask. It stays so until the user asks to complete the image."""


class Layer(IntEnum):
    PAINTED = 0
    ACCEPTED = 1
    UNREVIEWED = 2  # accepted in bulk
    DROPPED = 3  # IGNORED where labels are kept from teaching
    PREDICTED = 4


HELD = (Layer.PAINTED, Layer.ACCEPTED, Layer.UNREVIEWED)
"""The layers that no prediction changes, topmost first."""


def check_labels(labels: np.ndarray, shape: tuple[int, ...], classes: int, name: str) -> None:
    if labels.shape != shape or labels.dtype.kind not in "iu":
        raise LikewiseError(f"{name}: labels must be integers of shape {shape}, not {labels.dtype} of {labels.shape}.")
    if labels.size and not BLANK <= labels.min() <= labels.max() < classes:
        raise LikewiseError(f"{name}: labels run from {labels.min()} to {labels.max()}, with {classes} classes.")


def over(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """`upper`, with `lower` showing where it is unlabelled."""
    return np.where(upper == UNLABELLED, lower, upper)


def place_name(owner: int, box: Box) -> str:
    """Names the tile at the corner of `box`, within a layer or, if it is predicted, within an image."""
    return f"{owner:d}/{box.top // TILE}/{box.left // TILE}"


def objects_place(image: int) -> str:
    """Names an image's predicted objects among the predicted tiles."""
    return f"{image}/objects"


@dataclass(eq=False)
class LayerView(LazyArray):
    """An int16 H×W map of class ids that reads only the tiles which `[rows, columns]` covers.

    Its painted and accepted labels are those of the moment it was made, whatever is edited later. Any thread may
    read it.
    """

    shape: tuple[int, ...]
    layers: Sequence[Layer]  # topmost first
    lookup: np.ndarray  # from stored codes to class ids
    keys: Mapping[str, str]  # from places to tile keys
    read: Callable[[str], bytes | None]  # a tile by key
    image: int
    read_predicted: Callable[[str], bytes | None] | None = None  # a predicted tile by place
    plain: bool = False  # IGNORED and BLANK read as UNLABELLED

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.int16)

    def _read(self, rows: range, columns: range) -> np.ndarray:
        labels = np.full((len(rows), len(columns)), UNLABELLED, np.int16)
        across = _split(columns)
        for row, out_rows, tile_rows in _split(rows):
            for column, out_columns, tile_columns in across:
                part = self._sample(row, column, tile_rows, tile_columns)
                if part is not None:
                    labels[out_rows, out_columns] = part
        return labels

    def boxes(self, *layers: Layer) -> list[Box]:
        """The tiles in which a person's labels may lie, or those that these `layers` have."""
        wanted = set(layers) or set(self.layers) - {Layer.DROPPED}
        places = (tuple(map(int, name.split("/"))) for name in self.keys if "/objects/" not in name)
        found = {(row, column) for layer, row, column in places if layer in wanted}
        return [tile_box(row, column, self.shape) for row, column in sorted(found)]

    def __getstate__(self) -> dict[str, Any]:
        """Carry the compressed tiles along, so that a process without the project can read them."""
        state = dict(vars(self))
        state["read"] = {key: self.read(key) for key in self.keys.values()}.get
        if self.read_predicted:
            names = [place_name(self.image, box) for box in Box.whole(self.shape).tiles(TILE)]
            state["read_predicted"] = {name: self.read_predicted(name) for name in names}.get
        return state

    def _sample(self, row: int, column: int, rows: range, columns: range) -> np.ndarray | None:
        box = tile_box(row, column, self.shape)
        tiles, shape = [TileRuns.decode(data) for layer in self.layers if (data := self._data(layer, box))], box.shape
        if len(tiles) == 1 and self.plain:
            runs = tiles[0].mapped(self.lookup)
            return runs._replace(values=np.maximum(runs.values, UNLABELLED)).sample(shape, rows, columns)
        labels = None
        for runs in tiles:
            part = runs.mapped(self.lookup).sample(shape, rows, columns)
            labels = part if labels is None else over(labels, part)
        return np.maximum(labels, UNLABELLED) if self.plain and labels is not None else labels

    def _data(self, layer: Layer, box: Box) -> bytes | None:
        if layer == Layer.PREDICTED:
            return self.read_predicted(place_name(self.image, box)) if self.read_predicted else None
        key = self.keys.get(place_name(layer, box))
        return self.read(key) if key else None


def _split(picks: range) -> list[tuple[int, slice, range]]:
    """For each tile that `picks` meets along an axis: its number, which picks fall in it, and where in it they do."""
    parts = []
    done = 0
    while done < len(picks):
        tile, first = divmod(picks[done], TILE)
        inside = range(first, min(TILE, picks.stop - tile * TILE), picks.step)
        parts.append((tile, slice(done, done + len(inside)), inside))
        done += len(inside)
    return parts
