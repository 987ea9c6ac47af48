"""Run-length masks, whose size follows the length of the outline and not the area."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ..arrays import Box

_PAINTED_AT_ONCE = 2**22  # pixels: each needs an 8-byte index
_LONG_RUN = 100  # pixels: from this mean length on, a slice for each run is quicker than an index for each pixel


class Runs:
    """An immutable set of pixels in image coordinates. `|`, `&` and `-` are the set operations.

    `array` is int32 N×3: row, first column and end column (excluded), in reading order. No two runs in a row touch.
    """

    def __init__(self, array: np.ndarray | None = None) -> None:
        self.array = np.zeros((0, 3), np.int32) if array is None else np.asarray(array, np.int32)

    @classmethod
    def from_mask(cls, mask: np.ndarray, top: int = 0, left: int = 0) -> Runs:
        """The nonzero pixels of an H×W array whose corner lies at (`top`, `left`)."""
        padded = np.zeros((mask.shape[0], mask.shape[1] + 2), bool)
        padded[:, 1:-1] = mask
        rows, columns = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), mask.shape[1] + 1)
        return cls(np.column_stack([rows[::2] + top, columns[::2] + left, columns[1::2] + left]))

    @classmethod
    def from_box(cls, box: Box) -> Runs:
        rows = np.arange(box.top, box.top if box.empty else box.bottom)
        return cls(np.column_stack(np.broadcast_arrays(rows, box.left, box.right)))

    @classmethod
    def union(cls, parts: Iterable[Runs]) -> Runs:
        arrays = [part.array for part in parts]
        return cls(arrays[0]) if len(arrays) == 1 else merged(np.concatenate([cls().array, *arrays]))

    @cached_property
    def box(self) -> Box:
        if not self:
            return Box(0, 0, 0, 0)
        rows, starts, stops = self.array.T
        return Box(int(rows[0]), int(starts.min()), int(rows[-1]) + 1, int(stops.max()))

    @cached_property
    def area(self) -> int:
        return int((self.array[:, 2] - self.array[:, 1]).sum(dtype=np.int64))

    def to_mask(self, box: Box | None = None) -> np.ndarray:
        """bool, with the shape of `box`, which by default is the mask's own."""
        box = self.box if box is None else box
        mask = np.zeros(box.shape, bool)
        paint(mask, box, self.array, np.ones(len(self.array), bool))
        return mask

    def contains(self, row: int, column: int) -> bool:
        rows, starts, stops = self.array.T
        return bool(((rows == row) & (starts <= column) & (column < stops)).any())

    def clipped(self, box: Box) -> Runs:
        array = self.array[(self.array[:, 0] >= box.top) & (self.array[:, 0] < box.bottom)]
        array[:, 1:] = array[:, 1:].clip(box.left, box.right)
        return Runs(array[array[:, 1] < array[:, 2]])

    def moved(self, down: int, right: int) -> Runs:
        return Runs(self.array + np.array([down, right, right], np.int32))

    def parts(self, *, corners: bool = True) -> list[Runs]:
        """The connected components from the top. Pixels connect at sides, and with `corners` at those too."""
        above, below = self.array[:-1], self.array[1:]
        if (
            self
            and ((below[:, 0] == above[:, 0] + 1) & (below[:, 1] < above[:, 2]) & (below[:, 2] > above[:, 1])).all()
        ):
            return [self]
        return grouped(self.array, components(self.array, corners=corners))[1]

    def __or__(self, other: Runs) -> Runs:
        return Runs.union([self, other])

    def __and__(self, other: Runs) -> Runs:
        return merged(np.concatenate([self.array, other.array]), least=2)

    def __sub__(self, other: Runs) -> Runs:
        return merged(np.concatenate([self.array, other.array[:, [0, 2, 1]]]))  # a run from end to start counts -1

    def __bool__(self) -> bool:
        return len(self.array) > 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Runs) and np.array_equal(self.array, other.array)

    def __hash__(self) -> int:
        return hash(self.array.tobytes())

    def __repr__(self) -> str:
        return f"Runs({self.area} pixels in {self.box})"


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`arange(start, start + count)` for each pair, concatenated."""
    ends = counts.cumsum(dtype=np.int64)
    return np.repeat(starts - (ends - counts), counts) + np.arange(ends[-1] if len(ends) else 0)


def reading_order(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """int64 keys that sort places by row and then column."""
    return (rows.astype(np.int64) << 32) + columns + np.int64(2**31)


def merged(array: np.ndarray, least: int = 1) -> Runs:
    """The pixels that lie in at least `least` of the N×3 runs, which may overlap and be in any order."""
    places, which = np.unique(reading_order(array[:, :1], array[:, 1:]).ravel(), return_inverse=True)
    depth = np.bincount(which, np.tile([1, -1], len(array)), len(places)).cumsum()
    changes = places[np.diff(depth >= least, prepend=False)]
    return Runs(np.column_stack([changes[::2] >> 32, (changes.reshape(-1, 2) & 0xFFFFFFFF) - 2**31]))


def encode(values: np.ndarray, top: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """An H×W array as N×3 runs of one value each that cover it, and their N values. Its first row is `top`."""
    starts = np.ones(values.shape, bool)
    np.not_equal(values[:, 1:], values[:, :-1], out=starts[:, 1:])
    places = np.flatnonzero(starts)
    rows, columns = np.divmod(places, values.shape[1])
    array = np.empty((len(places), 3), np.int32)
    array[:, 0], array[:, 1], array[:, 2] = rows + top, columns, columns + np.diff(places, append=values.size)
    return array, values[rows, columns]


def components(array: np.ndarray, values: np.ndarray | None = None, *, corners: bool = True) -> np.ndarray:
    """Each run's connected component, numbered from 0 in reading order. Runs of different `values` don't connect."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows, starts, stops = array.T
    first = np.searchsorted(reading_order(rows, stops), reading_order(rows + 1, starts + (not corners)))
    counts = (
        np.searchsorted(reading_order(rows, starts), reading_order(rows + 1, stops - (not corners)), "right") - first
    )
    upper, lower = np.repeat(np.arange(len(array)), counts), ranges(first, counts)
    if values is not None:
        alike = values[upper] == values[lower]
        upper, lower = upper[alike], lower[alike]
    graph = coo_array((np.ones(len(upper), bool), (upper, lower)), (len(array), len(array)))
    return connected_components(graph, directed=False)[1]


def grouped(array: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, list[Runs]]:
    """For each distinct key, ascending: the index of its first run, and all its runs."""
    order = np.argsort(keys, kind="stable")
    array, bounds = array[order], np.unique(keys[order], return_index=True)[1]
    edges = [*bounds.tolist(), len(array)]
    return order[bounds], [Runs(array[edges[n] : edges[n + 1]]) for n in range(len(bounds))]


def paint(out: np.ndarray, box: Box, array: np.ndarray, values: np.ndarray, step: int = 1) -> None:
    """Gives each run its value in the contiguous `out`, which holds every `step`th pixel of `box`. Later runs win."""
    rows = array[:, 0] - box.top
    shown = np.flatnonzero((rows >= 0) & (rows < box.shape[0]) & (rows % step == 0))
    starts, stops = (-((box.left - array[shown, 1:]) // step)).clip(0, out.shape[1]).T
    starts, counts, values = rows[shown].astype(np.int64) // step * out.shape[1] + starts, stops - starts, values[shown]
    flat, total = out.reshape(-1), int(counts.sum(dtype=np.int64))
    if total >= _LONG_RUN * len(counts):
        for start, count, value in zip(starts.tolist(), counts.tolist(), values.tolist(), strict=True):
            flat[start : start + count] = value
        return
    size = max(len(counts) * _PAINTED_AT_ONCE // max(total, 1), 1)
    for first in range(0, len(counts), size):
        some = slice(first, first + size)
        flat[ranges(starts[some], counts[some])] = np.repeat(values[some], counts[some])
