"""A tile of one layer as runs of equal values, row by row. Counting and renumbering classes work on the runs."""

from __future__ import annotations

import hashlib
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import UNLABELLED, Box

TILE = 512

LayerValues = tuple[int, ...]
"""The values that one pixel has in each layer."""


class TileRuns(NamedTuple):
    values: np.ndarray  # int16
    lengths: np.ndarray

    @classmethod
    def of(cls, tile: np.ndarray) -> TileRuns:
        flat = tile.ravel()
        edges = np.empty(flat.size + 1, bool)
        edges[0] = edges[-1] = True
        np.not_equal(flat[1:], flat[:-1], out=edges[1:-1])
        starts = edges.nonzero()[0]
        return cls(flat[starts[:-1]], starts[1:] - starts[:-1])

    @classmethod
    def decode(cls, data: bytes) -> TileRuns:
        plain = zlib.decompressobj().decompress(data, 6 * TILE * TILE)
        count = len(plain) // 6
        return cls(np.frombuffer(plain, "<i2", count), np.frombuffer(plain, "<u4", count, 2 * count))

    def encode(self) -> bytes:
        from imagecodecs import deflate_encode  # zlib's format, in half of its time

        return bytes(deflate_encode(self.values.astype("<i2").tobytes() + self.lengths.astype("<u4").tobytes(), 1))

    @property
    def empty(self) -> bool:
        return bool((self.values == UNLABELLED).all())

    def mapped(self, lookup: np.ndarray) -> TileRuns:
        return TileRuns(lookup[self.values], self.lengths)

    def pixels(self, shape: tuple[int, int]) -> np.ndarray:
        return np.repeat(self.values, self.lengths).reshape(shape)

    def sample(self, shape: tuple[int, int], rows: range, columns: range) -> np.ndarray:
        """The tile at those rows and columns. A sparse sample, as in a zoomed-out view, skips the other pixels."""
        if rows.step * columns.step < 64:
            return self.pixels(shape)[rows.start : rows.stop : rows.step, columns.start : columns.stop : columns.step]
        places = np.add.outer(np.asarray(rows) * shape[1], np.asarray(columns))
        return self.values[np.searchsorted(np.cumsum(self.lengths, dtype=np.int64), places, "right")]


def tile_key(data: bytes) -> str:
    """Tiles are stored under a hash of their content, so an undo record need only name them."""
    return hashlib.blake2b(data, digest_size=16).hexdigest()


def tile_box(row: int, column: int, shape: tuple[int, ...]) -> Box:
    return Box(row * TILE, column * TILE, min((row + 1) * TILE, shape[0]), min((column + 1) * TILE, shape[1]))


def count_values(layers: Sequence[TileRuns | None]) -> Counter[LayerValues]:
    """How many pixels of a tile have each combination of values. Those unlabelled in every layer are left out."""
    present = {index: runs for index, runs in enumerate(layers) if runs is not None}
    if not present:
        return Counter()
    if len(present) == 1:
        [(index, runs)] = present.items()
        lowest = int(runs.values.min())
        totals = np.bincount(runs.values - np.int64(lowest), runs.lengths)
        before, after = (UNLABELLED,) * index, (UNLABELLED,) * (len(layers) - index - 1)
        found = totals.nonzero()[0]
        combinations = [(*before, lowest + value, *after) for value in found.tolist()]
        totals = totals[found]
    else:
        ends = {index: np.cumsum(runs.lengths, dtype=np.int64) for index, runs in present.items()}
        cuts = np.sort(np.concatenate(list(ends.values())))
        values = np.full((len(cuts), 4), UNLABELLED, np.int16)
        for index, runs in present.items():
            values[:, index] = runs.values[np.searchsorted(ends[index], cuts)]
        kinds, kind = np.unique(values.view(np.int64).ravel(), return_inverse=True)
        combinations = [tuple(each) for each in kinds.view(np.int16).reshape(-1, 4).tolist()]
        totals = np.bincount(kind, np.diff(cuts, prepend=0))
    counts = Counter(dict(zip(combinations, totals.astype(np.int64).tolist(), strict=True)))
    del counts[(UNLABELLED,) * len(layers)]
    return counts
