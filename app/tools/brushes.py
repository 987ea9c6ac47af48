"""Tools that are drawn along a path."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor

from likewise.core.arrays import UNLABELLED
from likewise.core.project import IGNORED

from ..canvas.frames import CanvasFrame
from ..canvas.shapes import Raster, Shape, Stroke, part_of
from ..canvas.widget import Ink
from ..state.camera import Place
from .base import Tool


@dataclass
class _Gesture:
    frame: CanvasFrame
    value: int
    width: int
    ink: Ink
    places: list[Place]


class Brush(Tool):
    name, text, icon, key_name = "brush", "Brush", "brush", "B"
    tip = "Paint the chosen class. [ and ], or Shift+wheel, change the size."
    sized = paints_class = True
    _gesture: _Gesture | None = None

    def value(self) -> int | None:
        return self.class_to_paint()

    def brush_colour(self) -> QColor | None:
        classes = self.session.status.classes
        return QColor(*classes[self.session.current_class].colour) if self.paints_class and classes else None

    def press(self, frame: CanvasFrame, place: Place, modifiers: Qt.KeyboardModifier) -> None:
        if (value := self.value()) is not None:
            self.bench.labelling.make_way()
            ink = self.canvas.new_ink(frame.area, self.ink_colour(value))
            self._gesture = _Gesture(frame, value, self.canvas.brush, ink, [place])
            self._extend(self._gesture, Stroke((place,), self.canvas.brush))

    def drag(self, place: Place) -> None:
        if (gesture := self._gesture) and place != gesture.places[-1]:
            gesture.places.append(place)
            self._extend(gesture, Stroke(tuple(gesture.places[-2:]), gesture.width))

    def release(self, place: Place) -> None:
        self.drag(place)
        if gesture := self._gesture:
            self._gesture = None
            self.bench.gestures.paint(gesture.frame, self._shape(gesture), gesture.value, gesture.ink)

    def cancel(self) -> None:
        if self._gesture:
            self.canvas.dry_ink(self._gesture.ink)
        self._gesture = None

    def _extend(self, gesture: _Gesture, piece: Stroke) -> None:
        self.canvas.add_ink(gesture.ink, piece)

    def _shape(self, gesture: _Gesture) -> Shape:
        return Stroke(tuple(gesture.places), gesture.width)


class Eraser(Brush):
    name, text, icon, key_name = "eraser", "Eraser", "eraser", "E"
    tip = "Remove paint and ignore marks, so that the prediction shows there again."
    paints_class = False

    def value(self) -> int:
        return UNLABELLED


class Ignore(Brush):
    name, text, icon, key_name, group = "ignore", "Mark as ignored", "texture-box", "N", "review"
    short_text = "Ignore"
    tip = "Paint what should be neither taught nor exported as a class."
    paints_class = False

    def value(self) -> int:
        return IGNORED


class SegmentBrush(Brush):
    name, text, icon, key_name = "segments", "Segment brush", "puzzle-outline", "G"
    tip = "Paint every segment that the stroke touches. Their size is set in the View panel."
    wants_segments = True

    def press(self, frame: CanvasFrame, place: Place, modifiers: Qt.KeyboardModifier) -> None:
        if frame.segments is None:
            self.bench.say("The segments are on their way.")
        else:
            self._taken = np.zeros(frame.segments.max() + 1, bool)
            super().press(frame, place, modifiers)

    def _extend(self, gesture: _Gesture, piece: Stroke) -> None:
        segments, area = gesture.frame.segments, gesture.frame.area
        assert segments is not None
        index, part = part_of(area, piece.box)
        touched = segments[index][piece.mask(part)]
        if self._taken[touched].all():
            return
        self._taken[touched] = True
        # Look ever farther around the piece until the new segments end, so that a move costs what it covers.
        new = np.zeros_like(self._taken)
        new[touched] = True
        margin, count = 16 * area.step, -1
        while True:
            index, part = part_of(area, piece.box.grown(margin))
            chosen = new[segments[index]]
            if count == (count := int(chosen.sum())):
                break
            margin *= 2
        self.canvas.add_ink(gesture.ink, Raster(part, chosen))

    def _shape(self, gesture: _Gesture) -> Shape:
        return Raster(gesture.frame.area, self._taken[gesture.frame.segments])
