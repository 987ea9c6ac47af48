"""Measurements across the planes of a stack: volumes and surfaces along Z, and paths and sizes along T."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .annotations import Runs
from .classes import LabelClass
from .images import ImageSource
from .measure import NO_SIZE, Measurements, ObjectRow
from .morphometry import surface_between


class VolumeRow(NamedTuple):
    image: str
    frame: int | None  # from 1, in a film of volumes
    name: str
    object: int | None  # None for all of a class that is not counted
    voxels: int
    volume: float
    surface: float
    unit: str  # of lengths; the surface is in its square and the volume in its cube
    position_x: float  # the centroid, from the top left corner of the first plane
    position_y: float
    position_z: float
    first_plane: int  # along Z, from 1
    last_plane: int
    touches_edge: bool
    intensity: Mapping[str, float]


class TrackRow(NamedTuple):
    image: str
    name: str
    object: int
    frame: int  # from 1
    time: float | None  # in seconds, if the file says
    size: float  # the area, or in a film of volumes the volume
    unit: str  # of lengths
    position_x: float
    position_y: float
    position_z: float | None
    step: float | None  # the distance from where it was last seen
    speed: float | None  # that distance for each second, or for each frame if the file gives no times
    path: float  # the distance so far


@dataclass
class _Body:
    """Sums over one object's planes in one frame."""

    first: int
    last: int
    runs: Runs = field(default_factory=Runs)  # on the last plane
    voxels: int = 0
    moments: np.ndarray = field(default_factory=lambda: np.zeros(3))  # voxels times x, y and z
    surface: float = 0.0
    touches_edge: bool = False
    columns: Sequence[str] = ()
    powers: np.ndarray | float = 0.0  # C×2: each channel's sum, and its sum of squares


class _Stack:
    """One frame of one scene."""

    def __init__(self, image: ImageSource) -> None:
        header, size = image.header, image.pixel_size
        self.depth, self.interval = dict(header.stack).get("Z", 1), header.frame_interval
        self.frame = image.position.get("T")
        if size is None or (self.depth > 1 and header.plane_spacing is None):  # a volume needs all three
            size = NO_SIZE
        self.unit, self.spacing = size.unit, (header.plane_spacing or 1.0, size.height, size.width)
        self.bodies: dict[tuple[str, int | None], _Body] = {}
        self.planes = 0

    def add(self, z: int, key: tuple[str, int | None], rows: Sequence[ObjectRow], runs: Runs) -> None:
        body = self.bodies.setdefault(key, _Body(z, z))
        if self.depth > 1:
            if body.runs and z != body.last + 1:
                self.close(body)
            body.surface += surface_between(body.runs, runs, self.spacing)
            body.runs = runs
        body.last, body.columns = z, list(rows[0].intensity)
        for row in rows:
            body.voxels += row.pixels
            body.moments += np.array([row.x, row.y, z + 0.5]) * row.pixels
            body.touches_edge |= row.touches_edge or z in (0, self.depth - 1)
            mean, total, std = np.reshape(list(row.intensity.values()), (-1, 3)).T
            body.powers += np.column_stack([total, row.pixels * (mean**2 + std**2)])

    def close(self, body: _Body) -> None:
        if body.runs:
            body.surface += surface_between(body.runs, Runs(), self.spacing)
            body.runs = Runs()

    def rows(self, image: str) -> Iterator[VolumeRow]:
        frame, size = None if self.frame is None else self.frame + 1, self.spacing[self.depth == 1 :]
        for (name, id), body in self.bodies.items():
            self.close(body)
            x, y, z = (body.moments / body.voxels * self.spacing[::-1]).tolist()
            total, squares = np.reshape(body.powers, (-1, 2)).T
            mean = total / body.voxels
            values = np.column_stack([mean, total, np.sqrt((squares / body.voxels - mean**2).clip(0))])
            intensity = dict(zip(body.columns, values.ravel().tolist(), strict=True))
            sizes = body.voxels, body.voxels * math.prod(size), body.surface, self.unit
            yield VolumeRow(
                image, frame, name, id, *sizes, x, y, z, body.first + 1, body.last + 1, body.touches_edge, intensity
            )


def stack_title(name: str, image: ImageSource) -> str:
    """The file's name, and for a later scene of the file the plane at which that starts."""
    first = image.at(image.along("Z")[0]).along("T")[0]
    return f"{name} [from plane {first + 1}]" if first else name


class StackMeasurements:
    """Gathers the measurements of planes, given in order along Z. It keeps one plane's mask of each object.

    An object of a counted class is followed by its id. Each other class is one body. A volume that lacks any of its
    planes is left out, and named in `incomplete`.
    """

    def __init__(self, classes: Sequence[LabelClass]) -> None:
        self._counted = {entry.name for entry in classes if entry.counted}
        self._open: dict[tuple[str, int], _Stack] = {}  # by file, and first plane of the frame
        self._volumes: list[VolumeRow] = []
        self._seen: dict[tuple[str, int], list[tuple[VolumeRow, _Stack]]] = defaultdict(list)

    def add(self, name: str, image: ImageSource, measured: Measurements) -> None:
        """`name` is the file's, and `image` the plane that was measured."""
        if not {"Z", "T"} & set(image.position):
            return
        first = image.along("Z")[0]
        stack = self._open.get((name, first)) or self._open.setdefault((name, first), _Stack(image))
        parts: dict[tuple[str, int | None], list[tuple[ObjectRow, Runs]]] = defaultdict(list)
        for row, runs in zip(measured.objects, measured.masks, strict=True):
            if row.kind == "class" and (row.name in self._counted or stack.depth > 1):
                parts[row.name, row.object if row.name in self._counted else None].append((row, runs))
        for key, found in parts.items():
            stack.add(image.position.get("Z", 0), key, [row for row, _ in found], Runs.union(runs for _, runs in found))
        stack.planes += 1
        if stack.planes == stack.depth:
            title = stack_title(name, image)
            rows = list(self._open.pop((name, first)).rows(title))
            stack.bodies.clear()
            self._volumes += rows if stack.depth > 1 else []
            for row in rows:
                if row.frame is not None and row.object is not None:
                    self._seen[title, row.object].append((row, stack))

    @property
    def incomplete(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self._open))

    def volumes(self) -> list[VolumeRow]:
        return self._volumes

    def tracks(self) -> Iterator[TrackRow]:
        """Each object's frames in turn."""
        for (_, id), sightings in self._seen.items():
            path, before = 0.0, None
            for row, stack in sorted(sightings, key=lambda each: each[0].frame or 0):
                frame, place = row.frame or 1, (row.position_x, row.position_y, row.position_z)
                step = before and math.dist(before[1], place)
                speed = step / (frame - before[0]) / (stack.interval or 1) if before and step is not None else None
                path, before = path + (step or 0), (frame, place)
                time, z = stack.interval and (frame - 1) * stack.interval, place[2] if stack.depth > 1 else None
                yield TrackRow(
                    row.image, row.name, id, frame, time, row.volume, row.unit, *place[:2], z, step, speed, path
                )
