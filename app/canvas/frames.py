"""Reads and composes what the canvas shows, off the GUI thread. Each stage is redone only if its inputs changed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from PySide6.QtGui import QImage

from likewise.core.arrays import UNLABELLED, Box
from likewise.core.images import intensity_range, to_rgb8
from likewise.core.project import Project, over

from ..ui.widgets import to_qimage
from . import look as looks
from .camera import Area
from .look import Look
from .shapes import Raster, part_of, resampled

if TYPE_CHECKING:
    from likewise.core import Result

    from ..state.session import OpenImage, Status

T = TypeVar("T")


@dataclass(frozen=True)
class Influence:
    """Labelled pixels of one image, whose weight on every place is to be shown."""

    image: int
    pixels: Raster


@dataclass(frozen=True)
class Scene:
    """All that a frame depends on."""

    project: Project
    image: OpenImage
    status: Status
    result: Result | None
    stored: float | None  # the confidence of the stored prediction, which tells when there is a new one
    look: Look
    current_class: int
    influence: Influence | None
    wants_segments: bool
    area: Area
    near: Box  # the part of the area that is on screen
    magnified: int  # screen pixels for each of the area's


@dataclass(frozen=True, eq=False)
class Frame:
    """The arrays have the shape of `scene.area`, and are never written to."""

    scene: Scene
    rgb: np.ndarray  # without brightness and contrast
    painted: np.ndarray
    held: np.ndarray  # painted over accepted
    predicted: np.ndarray
    shown: np.ndarray  # held over predicted
    segments: np.ndarray | None
    picture: QImage
    colours: QImage  # the labels, or a heat map
    lines: QImage
    lines_box: Box

    @property
    def area(self) -> Area:
        return self.scene.area

    def contains(self, row: float, column: float) -> bool:
        return self.area.box.contains(row, column)


def words_image(words: np.ndarray) -> QImage:
    """A picture that shares the memory of H×W premultiplied ARGB words."""
    height, width = words.shape
    return QImage(words.data, width, height, 4 * width, QImage.Format.Format_ARGB32_Premultiplied)


class Composer:
    def __init__(self) -> None:
        self._stages: dict[str, tuple[tuple[Any, ...], Any]] = {}
        self._earlier: tuple[tuple[Any, ...], Area, np.ndarray] | None = None

    def compose(self, scene: Scene) -> Frame:
        image, area, look, classes = scene.image, scene.area, scene.look, scene.status.classes
        pixels = (image, area, look.channels)
        rgb = self._stage("rgb", pixels, lambda: self._read(scene))
        picture = self._stage(
            "picture",
            (*pixels, look.brightness, look.contrast),
            lambda: to_qimage(looks.adjusted(rgb, look.brightness, look.contrast)),
        )
        marks = (image, area, scene.status.revision)
        painted, held = self._stage("marks", marks, lambda: _read_marks(scene))
        labels = (*marks, _Same(scene.result), scene.stored)
        predicted = self._stage("predicted", labels, lambda: self._predicted(scene))
        shown = self._stage("shown", labels, lambda: over(held, predicted))
        segments = self._segments(scene, rgb) if look.segments or scene.wants_segments else None

        def colour() -> QImage:
            if look.heat and scene.result is not None:
                return words_image(looks.heat(_heat(scene, scene.result), look.heat))
            return words_image(looks.fill(shown, painted != UNLABELLED, classes, look))

        inputs = (*labels, look, look.heat and (scene.current_class, scene.influence))
        index, near = part_of(area, scene.near)

        def on_screen(values: np.ndarray) -> np.ndarray:
            return values[index].repeat(scene.magnified, 0).repeat(scene.magnified, 1)

        lines = looks.lines(
            on_screen(shown),
            on_screen(painted != UNLABELLED),
            on_screen(held != UNLABELLED),
            on_screen(segments) if look.segments and segments is not None else None,
            classes,
            look,
        )
        colours = self._stage("colours", inputs, colour)
        return Frame(
            scene, rgb, painted, held, predicted, shown, segments, picture, colours, words_image(lines), near.box
        )

    def _stage(self, name: str, inputs: tuple[Any, ...], make: Callable[[], T]) -> T:
        if name not in self._stages or self._stages[name][0] != inputs:
            self._stages[name] = inputs, make()
        return self._stages[name][1]

    def _read(self, scene: Scene) -> np.ndarray:
        file, channels = scene.image.file, scene.look.channels
        if file is None:
            return np.full((*scene.area.shape, 3), 128, np.uint8)
        if channels and max(channels) >= (*file.shape, 1)[2]:
            channels = None
        limits = self._stage("limits", (scene.image,), lambda: intensity_range(file))
        area = scene.area
        if area.step == 1:
            return to_rgb8(file[area.slices], limits, channels)
        import cv2

        finer = to_rgb8(file[Area(area.box, area.step // 2).slices], limits, channels)  # averaged, against moiré
        return cv2.resize(finer, area.shape[::-1], interpolation=cv2.INTER_AREA)

    def _predicted(self, scene: Scene) -> np.ndarray:
        """The result where it reaches; elsewhere what was on screen before, and failing that the stored one."""
        area, result, about = scene.area, scene.result, (scene.image, scene.status.codes, scene.stored)
        labels = np.full(area.shape, UNLABELLED, np.int16)
        if not scene.status.can_label:
            self._earlier = None
            return labels
        if result is not None:
            labels = resampled(result.labels, Area(result.region, result.step), area, UNLABELLED)
        if self._earlier and self._earlier[0] == about and scene.image.large:
            labels = over(labels, resampled(self._earlier[2], self._earlier[1], area, UNLABELLED))
        if result is None or (scene.image.large and (labels == UNLABELLED).any()):
            labels = over(labels, scene.project.predicted(scene.image.id)[area.slices])
        self._earlier = about, area, labels
        return labels

    def _segments(self, scene: Scene, rgb: np.ndarray) -> np.ndarray:
        """The engine's own segments, or others when another granularity is wanted or it has none here."""
        result, coarseness = scene.result, scene.look.coarseness
        if coarseness == 1 and result is not None and Area(result.region, result.step) == scene.area:
            own = result.segments
            if own is not None and own.shape == scene.area.shape:
                return own

        def segment() -> np.ndarray:
            from likewise.core.engine.segments import oversegment

            return oversegment(rgb.astype(np.float32) / 255, coarseness)

        return self._stage("segments", (scene.image, scene.area, scene.look.channels, coarseness), segment)


@dataclass(frozen=True, eq=False)
class _Same:
    """Compares by identity, whatever the value's own idea of equality."""

    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def _read_marks(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    painted, held = scene.project.painted(scene.image.id), scene.project.held(scene.image.id)
    return painted[scene.area.slices], held[scene.area.slices]


def _heat(scene: Scene, result: Result) -> np.ndarray:
    if scene.look.heat == "probability":
        values = result.probability(scene.current_class)
    elif scene.look.heat == "uncertainty":
        # The likeliest of K classes has at least 1/K, so this runs from 0 to 1 however many there are.
        values = (1 - result.confidence) / (1 - 1 / max(len(scene.status.classes), 2))
    elif scene.influence:
        box = scene.influence.pixels.box
        values = result.influence(scene.influence.image, box, scene.influence.pixels.mask(Area(box)))
    else:
        values = np.zeros(result.labels.shape)
    values = np.where(result.labels == UNLABELLED, -1, np.clip(values, 0, 1)).astype(np.float32)
    return resampled(values, Area(result.region, result.step), scene.area, -1)
