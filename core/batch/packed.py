"""Label maps and objects held compressed, so that thousands fit in memory and can be sent to workers."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np

from ..annotations import Instances
from ..arrays import UNLABELLED, Box, LazyArray
from ..project import State
from ..project.object_pages import decode_objects, encode_objects

PIECE = 1024  # pixels a side that are compressed together
_CLASS_IDS = np.arange(np.iinfo(np.int16).max)


class PackedLabels(LazyArray):
    """An int16 H×W label map, -1 until it is written. `pieces` maps boxes to their deflated labels."""

    def __init__(self, shape: tuple[int, ...], pieces: dict[Box, bytes] | None = None) -> None:
        self.shape, self.dtype, self.pieces = tuple(shape[:2]), np.dtype(np.int16), pieces or {}

    def write(self, box: Box, labels: np.ndarray) -> None:
        """Each place is written at most once."""
        for part in box.tiles(PIECE):
            if (piece := labels[part.within(box).slices]).max() >= 0:
                self.pieces[part] = zlib.compress(piece.astype("<i2").tobytes(), 1)

    def boxes(self) -> list[Box]:
        """Where there are labels."""
        return list(self.pieces)

    def _read(self, rows: range, columns: range) -> np.ndarray:
        wanted = Box(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1)
        labels = np.full(wanted.shape, UNLABELLED, np.int16)
        for box, data in self.pieces.items():
            if not (part := box.clipped(wanted)).empty:
                piece = np.frombuffer(zlib.decompress(data), "<i2").reshape(box.shape)
                labels[part.within(wanted).slices] = piece[part.within(box).slices]
        return labels[:: rows.step, :: columns.step]


@dataclass(frozen=True)
class PackedObjects:
    """Call it for the objects."""

    data: bytes
    plane: int

    @classmethod
    def of(cls, objects: Instances, plane: int) -> PackedObjects:
        return cls(encode_objects(objects, range(len(_CLASS_IDS))), plane)

    def __call__(self) -> Instances:
        return Instances(decode_objects(self.data, _CLASS_IDS, self.plane, State.PREDICTED))
