"""An object, and the objects of one plane."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from ..arrays import UNLABELLED, Box
from .polygons import fill_polygons
from .runs import Runs, paint

Polygon = Sequence[Sequence[float]]
"""Corners as [x, y]. The pixel in row r and column c covers x from c to c + 1, and y from r to r + 1."""


@dataclass(frozen=True, slots=True)
class Instance:
    """One object on one plane. It may have holes and several parts, and overlap others.

    `polygons`, `geometry` and `attributes` hold only what JSON can. The last two are keyed by the name of the format
    that they came in, and let an export in that format give the object back as it came.
    """

    id: int  # from 1, and unique in its plane; the same id on several planes of a file is one object
    label: int  # the index of its class
    runs: Runs
    plane: int = 0
    confidence: float | None = None  # 0 to 1, if it was predicted
    polygons: Sequence[Polygon] = ()  # its parts, if it was drawn or imported as polygons
    geometry: dict[str, Any] | None = None  # its shape in the source's own terms; dropped when the shape changes
    attributes: dict[str, Any] | None = None  # outside ids and other fields; these outlast edits
    box_only: bool = False  # `runs` is a box that the object lies in: it labels no pixel, and is no background either
    state: str = field(default="", compare=False)  # in a project: painted, accepted, unreviewed or predicted

    @property
    def box(self) -> Box:
        return self.runs.box

    @property
    def area(self) -> int:
        return self.runs.area

    @property
    def mask(self) -> np.ndarray:
        """bool, with the shape of `box`. It is decoded each time."""
        return self.runs.to_mask()

    def reshaped(self, runs: Runs) -> Instance:
        """The same object with other pixels. What described its old shape is dropped."""
        if runs == self.runs and not self.box_only:
            return self
        return replace(self, runs=runs, polygons=(), geometry=None, box_only=False)

    def with_polygons(self, polygons: Iterable[Polygon | np.ndarray], shape: tuple[int, ...]) -> Instance:
        """The same object with these outlines, filled within an image of this shape."""
        parts = [np.asarray(polygon, float).tolist() for polygon in polygons]
        runs = Runs.union(fill_polygons([part], shape) for part in parts)
        return replace(self, runs=runs, polygons=parts, geometry=None, box_only=False)

    def extras(self) -> str | None:
        """`polygons`, `geometry`, `attributes` and `box_only` as JSON for storage. None if it has none of them."""
        names = ("polygons", "geometry", "attributes", "box_only")
        given = {name: value for name in names if (value := getattr(self, name))}
        return json.dumps(given, separators=(",", ":")) if given else None


class Instances:
    """The objects of one plane, in order of id. It is immutable, so threads may share it.

    `ids`, `classes`, `areas` and `box_only` are arrays of N values, and `boxes` is N×4 in the order of `Box`.
    Where objects overlap the smaller is on top, and of equal ones the later.
    """

    def __init__(self, objects: Iterable[Instance] = ()) -> None:
        self._objects = sorted((each for each in objects if each.runs), key=lambda each: each.id)
        self._table = table = np.zeros((len(self._objects), 8), np.int64)
        if not self._objects:
            return
        table[:, :3] = [(each.id, each.label, each.box_only) for each in self._objects]
        if (np.diff(self.ids, prepend=0) <= 0).any():
            raise ValueError("The ids of a plane's objects must be distinct, and 1 or more.")
        array, counts = all_runs(self._objects)
        ends = counts.cumsum()
        firsts, (rows, starts, stops) = ends - counts, array.T
        table[:, 3] = np.add.reduceat(stops - starts, firsts, dtype=np.int64)
        table[:, 4], table[:, 5] = rows[firsts], np.minimum.reduceat(starts, firsts)
        table[:, 6], table[:, 7] = rows[ends - 1] + 1, np.maximum.reduceat(stops, firsts)

    @property
    def ids(self) -> np.ndarray:
        return self._table[:, 0]

    @property
    def classes(self) -> np.ndarray:
        return self._table[:, 1]

    @property
    def box_only(self) -> np.ndarray:
        return self._table[:, 2] > 0

    @property
    def areas(self) -> np.ndarray:
        return self._table[:, 3]

    @property
    def boxes(self) -> np.ndarray:
        return self._table[:, 4:]

    @property
    def next_id(self) -> int:
        return int(self.ids.max(initial=0)) + 1

    def __len__(self) -> int:
        return len(self._objects)

    def __iter__(self) -> Iterator[Instance]:
        return iter(self._objects)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Instances) and self._objects == other._objects

    def __repr__(self) -> str:
        return f"Instances({len(self)} objects)"

    def __getitem__(self, id: int) -> Instance:
        """By id, not by position."""
        if (found := self.get(id)) is None:
            raise KeyError(id)
        return found

    def get(self, id: int) -> Instance | None:
        place = int(np.searchsorted(self.ids, id))
        return self._objects[place] if place < len(self) and self.ids[place] == id else None

    def at(self, row: int, column: int) -> Instance | None:
        """The topmost object that has this pixel."""
        near = self._stacked(self._meeting(Box(row, column, row + 1, column + 1)))[::-1]
        return next((each for each in self._taken(near) if each.runs.contains(row, column)), None)

    def in_box(self, box: Box, *, wholly: bool = False) -> list[Instance]:
        """The objects whose boxes meet `box`, or with `wholly` lie within it."""
        chosen = self._meeting(box)
        if wholly:
            chosen &= (self.boxes[:, :2] >= box[:2]).all(1) & (self.boxes[:, 2:] <= box[2:]).all(1)
        return self._taken(np.flatnonzero(chosen))

    def where(self, chosen: np.ndarray) -> Instances:
        """Those for which the N bools are true, as in `objects.where(objects.areas > 50)`."""
        some = Instances()
        some._objects, some._table = list(compress(self._objects, chosen.tolist())), self._table[chosen]
        return some

    def updated(self, put: Iterable[Instance] = (), remove: Iterable[int] = ()) -> Instances:
        """A copy in which `put` are added or replace those of their ids. One with no pixels is removed."""
        put = list(put)
        kept, added = self.where(~np.isin(self.ids, [*remove, *(each.id for each in put)])), Instances(put)
        objects, table = kept._objects + added._objects, np.concatenate([kept._table, added._table])
        order = np.argsort(table[:, 0], kind="stable")
        kept._objects, kept._table = [objects[place] for place in order.tolist()], table[order]
        return kept

    def numbers(self, box: Box, step: int = 1) -> np.ndarray:
        """int32: the id of the topmost object at every `step`th pixel of `box`, or 0. Mere boxes are not drawn."""
        return self._drawn(np.zeros(_sampled(box, step), np.int32), box, step, self.ids, ~self.box_only)

    def labels(self, box: Box, step: int = 1, *, under: np.ndarray | int = UNLABELLED) -> np.ndarray:
        """int16: the class of the topmost object at every `step`th pixel of `box`, and elsewhere `under`."""
        return self._drawn(np.full(_sampled(box, step), under, np.int16), box, step, self.classes, ~self.box_only)

    def overlap(self) -> bool:
        """Whether any pixel belongs to two objects."""
        outlined = self.where(~self.box_only)
        return Runs.union(each.runs for each in outlined).area < outlined.areas.sum()

    def _drawn(self, out: np.ndarray, box: Box, step: int, values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        tops, bottoms = self.boxes[:, 0], self.boxes[:, 2]
        sampled = tops + (box.top - tops) % step < bottoms
        if len(places := self._stacked(chosen & sampled & self._meeting(box))):
            array, counts = all_runs(self._taken(places))
            paint(out, box, array, np.repeat(values[places].astype(out.dtype), counts), step)
        return out

    def _meeting(self, box: Box) -> np.ndarray:
        top, left, bottom, right = self.boxes.T
        return (top < box.bottom) & (bottom > box.top) & (left < box.right) & (right > box.left)

    def _stacked(self, chosen: np.ndarray) -> np.ndarray:
        """The places of the chosen objects, from the bottom of the pile to the top."""
        places = np.flatnonzero(chosen)
        return places[np.argsort(-self.areas[places], kind="stable")]

    def _taken(self, places: np.ndarray) -> list[Instance]:
        return [self._objects[place] for place in places.tolist()]


def all_runs(objects: Sequence[Instance]) -> tuple[np.ndarray, np.ndarray]:
    """The objects' runs as one N×3 array, and how many each object has."""
    arrays = [each.runs.array for each in objects]
    return np.concatenate([Runs().array, *arrays]), np.fromiter(map(len, arrays), np.int64, len(arrays))


def _sampled(box: Box, step: int) -> tuple[int, int]:
    return -(-box.shape[0] // step), -(-box.shape[1] // step)
