"""What `Labeler` answers: the engine's estimates for tiles, put back on the image's own pixels."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from ..annotations import Instances
from ..arrays import UNLABELLED, Box
from ..engine.base import Candidate, Estimate, Planes
from ..engine.default.constants import UNFAMILIAR_SHARE
from .objects import ObjectJoiner, TileObjects
from .resample import enlarged_labels, likeliest
from .tiling import EncodedTile, Tile, working_labels


def to_image(box: Box, tile: Tile, shrink: int) -> Box:
    """A box of a tile's working pixels, in the image's pixels."""
    return Box(*(int(edge) * shrink + start for edge, start in zip(box, tile.extent[:2] * 2, strict=True)))


class TileResult:
    """One tile's estimate. It fills `box` of a result, with its values at the image pixels that `sampled` slices."""

    def __init__(self, estimate: Estimate, tile: Tile, shrink: int, box: Box, sampled: tuple[slice, slice]) -> None:
        self.estimate, self.tile, self.shrink, self.box, self._sampled = estimate, tile, shrink, box, sampled
        self._rows, self._columns = np.r_[sampled[0]] - tile.extent.top, np.r_[sampled[1]] - tile.extent.left
        self.objects: Callable[[], TileObjects] | None = None  # if a class is counted
        self.cleaned: Callable[[TileResult], np.ndarray] | None = None  # gives its labels, if they are to be cleaned
        self.least_sizes: Sequence[int | None] = ()  # of each class in image pixels, where one is set

    def of(self, estimate: Estimate, sampled: tuple[slice, slice] | None = None) -> TileResult:
        """The same place with another estimate or other samples, not cleaned."""
        other = TileResult(estimate, self.tile, self.shrink, self.box, sampled or self._sampled)
        if estimate is self.estimate:
            other.planes = self.planes
        return other

    @property
    def step(self) -> int:
        return self._sampled[0].step

    @property
    def sampled_box(self) -> Box:
        rows, columns = self._sampled
        return Box(rows.start, columns.start, rows.stop, columns.stop)

    def at_working_scale(self) -> TileResult:
        """The same estimate, sampled at each working pixel of all that the tile sees."""
        (top, left, bottom, right), n = self.tile.extent, self.shrink
        sampled = np.s_[top + n // 2 : bottom : n, left + n // 2 : right : n]
        working = self.of(self.estimate, sampled)
        working.cleaned = self.cleaned
        return working

    @cached_property
    def planes(self) -> Planes:
        return self.estimate.probabilities()

    @cached_property
    def classes(self) -> np.ndarray:
        """The class id of each plane."""
        ids = self.estimate.classes
        return (np.arange(self.planes.shape[0]) if ids is None else ids).astype(np.int16)

    def probability(self, class_id: int) -> np.ndarray | float:
        return self.smooth(self.planes[self.classes.tolist().index(class_id)]) if class_id in self.classes else 0.0

    def lightened(self) -> TileResult:
        """With probabilities in half the bytes and no finer than they are sampled, for results of many tiles."""
        every = max(self._sampled[0].step * self.planes.shape[1] // self.tile.extent.shape[0], 1)
        planes = self.planes[:, ::every, ::every].astype(np.float16)
        estimate = dataclasses.replace(self.estimate, probabilities=lambda: planes, labels=None)
        if every >= 4:  # from so far away, no segment or patch can be made out
            estimate = dataclasses.replace(estimate, segments=None, candidates=None, influence=None, extras={})
        light = TileResult(estimate, self.tile, self.shrink, self.box, self._sampled)
        light.objects = self.objects
        return light

    def _places(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Where the sampled rows and columns lie on a grid of `shape` that covers the tile."""
        down, across = (count / length for count, length in zip(shape, self.tile.extent.shape, strict=True))
        return (self._rows + 0.5) * down - 0.5, (self._columns + 0.5) * across - 0.5

    def nearest(self, plane: np.ndarray) -> np.ndarray:
        rows, columns = (np.floor(places + 0.5).astype(np.intp) for places in self._places(plane.shape))
        return plane.take(rows, 0, mode="clip").take(columns, 1, mode="clip")

    def smooth(self, plane: np.ndarray) -> np.ndarray:
        if plane.shape == self.tile.extent.shape:
            return self.nearest(plane)
        rows, columns = self._places(plane.shape)
        affine = [[np.diff(columns[:2]).sum(), 0, columns[0]], [0, np.diff(rows[:2]).sum(), rows[0]]]
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (len(columns), len(rows))
        plane = plane.astype(np.float32, copy=False)
        return cv2.warpAffine(plane, np.array(affine), size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def labels(self) -> np.ndarray:
        if self.cleaned:
            return self.cleaned(self)
        labels = likeliest(self.planes[:]) if self.estimate.labels is None else self.estimate.labels()
        finer = labels.shape[0] * self._sampled[0].step < self.tile.extent.shape[0]
        if not finer or labels.shape != self.planes.shape[1:]:
            return self.nearest(labels) if self.estimate.classes is None else self.classes[self.nearest(labels)]
        present = np.flatnonzero(np.bincount(labels.ravel())).astype(np.int16)
        ranks = np.searchsorted(present, labels).astype(np.int16)
        return self.classes[present][enlarged_labels(ranks, self.planes[present], *self._places(labels.shape))]

    def working(self, row: int, column: int) -> tuple[int, int]:
        return (row - self.tile.extent.top) // self.shrink, (column - self.tile.extent.left) // self.shrink


@dataclass(frozen=True, eq=False)
class Result:
    """Labels for `image[region][::step, ::step]`. It never changes, and any thread may read it."""

    labels: np.ndarray  # int16; -1 where pixels are absent, nothing is taught, or a tile is still to come
    region: Box
    step: int
    iteration: int
    settled: bool
    _classes: int
    _pieces: Sequence[TileResult]
    _given: np.ndarray  # where `labels` holds a fixed class, or an absent pixel's -1
    _taught: Mapping[Any, EncodedTile]

    @property
    def objective(self) -> float | None:
        """The value that the solver has reached, summed over tiles."""
        values = [piece.estimate.objective for piece in self._pieces if piece.estimate.objective is not None]
        return sum(values) if values else None

    @property
    def unfamiliar_share(self) -> float:
        """How much of it, from 0 to 1, is unlike all that was taught. The confidence is lowered there."""
        areas = [np.prod(piece.box.shape) for piece in self._pieces]
        return float(np.average([piece.estimate.unfamiliar for piece in self._pieces], weights=areas)) if areas else 0.0

    @property
    def unfamiliar(self) -> bool:
        """Whether so much of it is that a person should look at it."""
        return self.unfamiliar_share > UNFAMILIAR_SHARE

    @property
    def extras(self) -> Mapping[str, Any]:
        """What only this engine gives."""
        return self._pieces[0].estimate.extras if self._pieces else {}

    def _assembled(self, sample: Callable[[TileResult], np.ndarray | float], given: np.ndarray) -> np.ndarray:
        plane = np.zeros(self.labels.shape, np.float32)
        for piece in self._pieces:
            plane[piece.box.slices] = sample(piece)
        np.copyto(plane, given, where=self._given)
        return plane

    def probability(self, class_id: int) -> np.ndarray:
        """float32 H×W: one class's probability. It is 0 for every class where `labels` is -1."""
        return self._assembled(lambda piece: piece.probability(class_id), self.labels == class_id)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """float32 H×W×K."""
        planes = np.empty((self._classes, *self.labels.shape), np.float32)
        for class_id in range(self._classes):
            planes[class_id] = self.probability(class_id)
        return planes.transpose(1, 2, 0)

    @cached_property
    def confidence(self) -> np.ndarray:
        """float32 H×W: the likeliest class's probability."""
        return self._assembled(lambda piece: piece.smooth(piece.planes.max(0)), self.labels >= 0)

    @cached_property
    def segments(self) -> np.ndarray | None:
        """int32 H×W segment numbers, if the engine has any."""
        numbers, start = np.zeros(self.labels.shape, np.int32), 0
        for piece in self._pieces:
            if piece.estimate.segments is not None:
                numbers[piece.box.slices] = start + piece.nearest(piece.estimate.segments)
                start += int(piece.estimate.segments.max()) + 1
        return numbers if start else None

    @property
    def tile_objects(self) -> list[TileObjects]:
        """What `ObjectJoiner` takes from it."""
        return [piece.objects() for piece in self._pieces if piece.objects]

    @cached_property
    def instances(self) -> Instances:
        """The objects of the counted classes, in the image's coordinates, each with its class and confidence."""
        joiner = ObjectJoiner()
        joiner.add(self)
        return joiner.instances()

    @cached_property
    def objects(self) -> np.ndarray:
        """int32 H×W: the ids of `instances`, from 1, and 0 where there is no object."""
        return self.instances.numbers(self.region, self.step)

    def _piece_at(self, row: int, column: int) -> TileResult | None:
        inside = self.region.contains(row, column)
        return next((piece for piece in self._pieces if inside and piece.tile.core.contains(row, column)), None)

    def probabilities_at(self, row: int, column: int) -> np.ndarray:
        """The K probabilities at a pixel of the image; all 0 where there is no label."""
        if (piece := self._piece_at(row, column)) is None:
            return np.zeros(self._classes, np.float32)
        here = (row - self.region.top) // self.step, (column - self.region.left) // self.step
        if self._given[here]:
            return (np.arange(self._classes) == self.labels[here]).astype(np.float32)
        extent, (_, height, width) = piece.tile.extent, piece.planes.shape
        y, x = (row - extent.top) * height // extent.shape[0], (column - extent.left) * width // extent.shape[1]
        return np.bincount(piece.classes, piece.planes[:, y, x], self._classes).astype(np.float32)

    def candidates(self, row: int, column: int) -> tuple[Box, list[Candidate]]:
        """The patch at a pixel of the image, and its exemplars with their places in the taught images."""
        piece = self._piece_at(row, column)
        if piece is None or piece.estimate.candidates is None:
            return Box(row, column, row, column), []
        patch, found = piece.estimate.candidates(*piece.working(row, column))
        placed = []
        for candidate in found:
            source = self._taught[candidate.key]
            box = to_image(candidate.box, source.tile, source.shrink).clipped(source.bounds)
            placed.append(dataclasses.replace(candidate, key=source.key, box=box))
        return to_image(patch, piece.tile, piece.shrink), placed

    def influence(self, key: Hashable, box: Box, mask: np.ndarray) -> np.ndarray:
        """float32 H×W from 0 to 1: the weight, at each place, of the exemplars on `mask`, a `box` of a taught image."""
        total = np.zeros(self.labels.shape, np.float32)
        marked = [(box, np.where(mask, 0, UNLABELLED).astype(np.int16))]
        for name, source in self._taught.items():
            if source.key == key and not box.clipped(source.tile.core).empty:
                chosen = working_labels(marked, source.tile.extent, source.shrink) >= 0
                for piece in self._pieces:
                    if piece.estimate.influence is not None:
                        total[piece.box.slices] += piece.smooth(piece.estimate.influence(name, chosen))
        return np.minimum(total, 1)
