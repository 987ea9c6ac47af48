"""Reads and composes what the canvas shows, off the GUI thread. Each stage is redone only if its inputs changed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from PySide6.QtGui import QImage

from likewise.core.arrays import UNLABELLED, Box
from likewise.core.images.channels import Composite
from likewise.core.project import Project, over

from ..state.camera import Area
from ..state.display import DisplaySettings
from ..state.status import OpenImage, Status
from ..ui.widgets import to_qimage
from . import colouring
from .objects import ObjectView
from .shapes import Raster, part_of, resampled

if TYPE_CHECKING:
    from likewise.core import Result

T = TypeVar("T")


@dataclass(frozen=True)
class Influence:
    """Labelled pixels of one image, whose weight on every place is to be shown."""

    image: int
    pixels: Raster


@dataclass(frozen=True)
class RenderRequest:
    """All that a frame depends on."""

    project: Project
    image: OpenImage
    status: Status
    result: Result | None
    stored: float | None  # the confidence of the stored prediction, which tells when there is a new one
    display: DisplaySettings
    current_class: int
    selection: frozenset[int]
    influence: Influence | None
    wants_segments: bool
    area: Area
    near: Box  # the part of the area that is on screen
    magnified: float  # screen pixels for each of the area's


@dataclass(frozen=True, eq=False)
class CanvasFrame:
    """The arrays have the shape of `request.area`, and are never written to."""

    request: RenderRequest
    rgb: np.ndarray  # without brightness and contrast
    painted: np.ndarray
    held: np.ndarray  # painted over accepted
    predicted: np.ndarray
    shown: np.ndarray  # held over predicted
    objects: ObjectView
    selected: np.ndarray  # the ids of the request's selection that still exist
    pinned: bool  # the prediction is the stored one, which edits of objects have left as it is
    segments: np.ndarray | None
    picture: QImage
    colours: QImage  # the labels, or a heat map
    lines: QImage
    lines_box: Box

    @property
    def area(self) -> Area:
        return self.request.area

    def contains(self, row: float, column: float) -> bool:
        return self.area.box.contains(row, column)


def argb_image(pixels: np.ndarray) -> QImage:
    """A picture that shares the memory of H×W premultiplied ARGB pixels."""
    height, width = pixels.shape
    return QImage(pixels.data, width, height, 4 * width, QImage.Format.Format_ARGB32_Premultiplied)


class Renderer:
    def __init__(self) -> None:
        self._stages: dict[str, tuple[tuple[Any, ...], Any]] = {}
        self._objects: ObjectView | None = None
        self._earlier: tuple[tuple[Any, ...], Area, np.ndarray] | None = None

    def compose(self, request: RenderRequest) -> CanvasFrame:
        image, area, display, classes = request.image, request.area, request.display, request.status.classes
        pixels = (image, area, display.channels)
        rgb = self._stage("rgb", pixels, lambda: self._read(request))
        picture = self._stage(
            "picture",
            (*pixels, display.brightness, display.contrast),
            lambda: to_qimage(colouring.adjusted(rgb, display.brightness, display.contrast)),
        )
        layers = (image, area, request.status.revision)
        painted, held = self._stage("layers", layers, lambda: _read_layers(request))
        instances = request.project.objects.shown(image.id)
        found = (image, area, classes, len(instances) and _Same(instances))
        objects = self._stage("objects", found, lambda: ObjectView.of(instances, classes, area, self._objects))
        self._objects = objects
        selected = self._stage("selected", (*found, _Same(request.selection)), lambda: _existing(request, objects))
        pinned = request.project.predictions.is_pinned(image.id)
        labels = (*layers, *found, pinned, _Same(request.result), request.stored)
        predicted = self._stage(
            "predicted", labels, lambda: objects.imposed_on(self._predicted(request, pinned), classes)
        )
        shown = self._stage("shown", labels, lambda: over(held, predicted))
        segments = self._segments(request, rgb) if display.segments or request.wants_segments else None

        def colour() -> QImage:
            if display.heat and request.result is not None:
                return argb_image(colouring.heat(_heat(request, request.result), display.heat))
            return argb_image(colouring.fill(shown, painted != UNLABELLED, classes, display, objects.numbers))

        inputs = (*labels, display, display.heat and (request.current_class, request.influence))
        index, near = part_of(area, request.near)
        rows, columns = (_nearest(side, request.magnified) for side in near.shape)

        def on_screen(values: np.ndarray) -> np.ndarray:
            return values[index].take(rows, 0).take(columns, 1)

        lines = colouring.lines(
            on_screen(shown),
            on_screen(painted != UNLABELLED),
            on_screen(held != UNLABELLED),
            on_screen(segments) if display.segments and segments is not None else None,
            on_screen(objects.numbers) if len(objects.visible) else None,
            classes,
            display,
        )
        if len(selected):
            colouring.highlight(lines, on_screen(np.isin(objects.numbers, selected)))
        colours = self._stage("colours", inputs, colour)
        return CanvasFrame(
            request, rgb, painted, held, predicted, shown, objects, selected, pinned, segments, picture, colours,
            argb_image(lines), near.box,
        )  # fmt: skip

    def _stage(self, name: str, inputs: tuple[Any, ...], make: Callable[[], T]) -> T:
        if name not in self._stages or self._stages[name][0] != inputs:
            self._stages[name] = inputs, make()
        return self._stages[name][1]

    def _read(self, request: RenderRequest) -> np.ndarray:
        file = request.image.file
        if file is None:
            return np.full((*request.area.shape, 3), 128, np.uint8)
        area, colour = request.area, Composite(file, request.display.channels)
        if area.step == 1:
            return colour(file[area.slices])
        import cv2

        finer = colour(file[Area(area.box, area.step // 2).slices])  # averaged, against moiré
        return cv2.resize(finer, area.shape[::-1], interpolation=cv2.INTER_AREA)

    def _predicted(self, request: RenderRequest, pinned: bool) -> np.ndarray:
        """The result where it reaches; elsewhere what was on screen before, and failing that the stored one."""
        area, result, about = request.area, request.result, (request.image, request.status.codes, request.stored)
        labels = np.full(area.shape, UNLABELLED, np.int16)
        if pinned:
            self._earlier = None
            return request.project.layers.predicted(request.image.id)[area.slices]
        if not request.status.can_label:
            self._earlier = None
            return labels
        if result is not None:
            labels = resampled(result.labels, Area(result.region, result.step), area, UNLABELLED)
        if self._earlier and self._earlier[0] == about and request.image.large:
            labels = over(labels, resampled(self._earlier[2], self._earlier[1], area, UNLABELLED))
        if result is None or (request.image.large and (labels == UNLABELLED).any()):
            labels = over(labels, request.project.layers.predicted(request.image.id)[area.slices])
        self._earlier = about, area, labels
        return labels

    def _segments(self, request: RenderRequest, rgb: np.ndarray) -> np.ndarray:
        """The engine's own segments, or others when another granularity is wanted or it has none here."""
        result, coarseness = request.result, request.display.coarseness
        if coarseness == 1 and result is not None and Area(result.region, result.step) == request.area:
            own = result.segments
            if own is not None and own.shape == request.area.shape:
                return own

        def segment() -> np.ndarray:
            from likewise.core.engine.segments import oversegment

            return oversegment(rgb.astype(np.float32) / 255, coarseness)

        return self._stage("segments", (request.image, request.area, request.display.channels, coarseness), segment)


@dataclass(frozen=True, eq=False)
class _Same:
    """Compares by identity, whatever the value's own idea of equality."""

    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def _nearest(count: int, magnified: float) -> np.ndarray:
    """Which of `count` pixels lies under each screen pixel. Lines drawn at this size keep their width at any zoom."""
    shown = max(round(count * magnified), 1) if count else 0
    return ((np.arange(shown) + 0.5) * count / max(shown, 1)).astype(np.intp)


def _existing(request: RenderRequest, objects: ObjectView) -> np.ndarray:
    ids = np.fromiter(request.selection, np.int64, len(request.selection))
    return ids[np.isin(ids, objects.visible.ids)]


def _read_layers(request: RenderRequest) -> tuple[np.ndarray, np.ndarray]:
    painted, held = request.project.layers.painted(request.image.id), request.project.layers.held(request.image.id)
    return painted[request.area.slices], held[request.area.slices]


def _heat(request: RenderRequest, result: Result) -> np.ndarray:
    if request.display.heat == "probability":
        values = result.probability(request.current_class)
    elif request.display.heat == "uncertainty":
        # The likeliest of K classes has at least 1/K, so this runs from 0 to 1 however many there are.
        values = (1 - result.confidence) / (1 - 1 / max(len(request.status.classes), 2))
    elif request.influence:
        box = request.influence.pixels.box
        values = result.influence(request.influence.image, box, request.influence.pixels.mask(Area(box)))
    else:
        values = np.zeros(result.labels.shape)
    values = np.where(result.labels == UNLABELLED, -1, np.clip(values, 0, 1)).astype(np.float32)
    return resampled(values, Area(result.region, result.step), request.area, -1)
