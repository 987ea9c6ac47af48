"""Tools that enclose an area."""

from __future__ import annotations

import math
from collections.abc import Collection

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPolygonF

from likewise.core.arrays import UNLABELLED

from ..canvas.decor import draw_outline
from ..canvas.frames import CanvasFrame
from ..canvas.shapes import Polygon, Shape
from ..state.camera import Place
from .base import Tool, connected

SNAP = 8  # screen pixels within which two places count as one


class Lasso(Tool):
    name, text, icon, key_name = "lasso", "Lasso", "lasso", "L"
    tip = "Drag around an area to fill it with the chosen class, or around an object to add it."
    _frame: CanvasFrame | None = None
    _corners: tuple[Place, ...] = ()
    _value = UNLABELLED

    def value(self) -> int | None:
        return self.class_to_paint()

    def press(self, frame: CanvasFrame, place: Place, modifiers: Qt.KeyboardModifier) -> None:
        if (value := self.value()) is not None:
            self._frame, self._corners, self._value = frame, (place,), value

    def drag(self, place: Place) -> None:
        if self._frame and place != self._corners[-1]:
            self._corners += (place,)
            self.canvas.update()

    def release(self, place: Place) -> None:
        self.drag(place)
        self._finish()

    def cancel(self) -> None:
        self._frame, self._corners = None, ()
        self.canvas.update()

    def draw(self, painter: QPainter) -> None:
        self._draw_through(painter, self._corners)

    def enclose(self, frame: CanvasFrame, shape: Shape) -> None:
        self.bench.gestures.paint(frame, shape, self._value)

    def click(self, frame: CanvasFrame, place: Place) -> None:
        """A gesture that went nowhere."""

    def _finish(self) -> None:
        frame, corners = self._frame, self._corners
        self.cancel()
        if frame and not all(self._near(corners[0], corner) for corner in corners):
            self.enclose(frame, Polygon(corners))
        elif frame and frame.contains(*corners[0]):
            self.click(frame, corners[0])

    def _near(self, one: Place, other: Place) -> bool:
        return math.dist(one, other) * self.canvas.camera.zoom < SNAP

    def _draw_through(self, painter: QPainter, corners: tuple[Place, ...]) -> None:
        if corners:
            path = QPainterPath()
            path.setFillRule(Qt.FillRule.WindingFill)
            path.addPolygon(QPolygonF([self.canvas.point_of(corner) for corner in corners]))
            classes = self.session.status.classes
            painter.fillPath(
                path,
                QColor(*classes[self._value].colour, 110)
                if 0 <= self._value < len(classes)
                else QColor(255, 255, 255, 60),
            )
            draw_outline(painter, path)


class PolygonTool(Lasso):
    name, text, icon, key_name = "polygon", "Polygon", "vector-polygon", "O"
    tip = "Click each corner. Close it with Enter, a double click or the first corner. Backspace takes one back."
    _next: Place | None = None

    def press(self, frame: CanvasFrame, place: Place, modifiers: Qt.KeyboardModifier) -> None:
        if self._frame is None:
            super().press(frame, place, modifiers)
        elif len(self._corners) > 2 and self._near(self._corners[0], place):
            self._finish()
        else:
            self._frame, self._corners = frame, (*self._corners, place)
        self.hover(place)

    def drag(self, place: Place) -> None:
        self.hover(place)

    def release(self, place: Place) -> None:
        """A polygon outlasts its clicks."""

    def hover(self, place: Place) -> None:
        self._next = place
        if self._frame:
            self.canvas.update()

    def double_click(self) -> bool:
        closing = len(self._corners) > 2
        if closing:
            self._finish()
        return closing

    def keys_wanted(self) -> Collection[int]:
        return (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Backspace) if self._frame else ()

    def key(self, key: int) -> None:
        if key != Qt.Key.Key_Backspace:
            self._finish()
        elif len(self._corners) == 1:
            self.cancel()
        else:
            self._corners = self._corners[:-1]
            self.canvas.update()

    def draw(self, painter: QPainter) -> None:
        if self._frame and self._next:
            self._draw_through(painter, (*self._corners, self._next))
            painter.setPen(QColor("black"))
            painter.setBrush(QColor("white"))
            for number, corner in enumerate(self._corners):
                radius = 3 if number else 5
                painter.drawEllipse(self.canvas.point_of(corner), radius, radius)


class AcceptRegion(Lasso):
    name, text, icon, key_name, group = "accept", "Accept a region", "check-circle-outline", "R", "review"
    short_text = "Accept"
    tip = "Click a predicted region, or drag around an area, to keep it as it is and teach it."

    def value(self) -> int:
        return UNLABELLED

    def enclose(self, frame: CanvasFrame, shape: Shape) -> None:
        self.bench.gestures.accept_region(frame, shape)

    def click(self, frame: CanvasFrame, place: Place) -> None:
        if clicked := frame.objects.at(place):
            self.bench.gestures.objects.accept([clicked.id])
        else:
            self.enclose(frame, connected(frame, frame.shown, place))


class Withdraw(AcceptRegion):
    name, text, icon, key_name = "withdraw", "Withdraw an acceptance", "backup-restore", "W"
    short_text = "Withdraw"
    tip = "Click an accepted region, or drag around an area, to leave it to the engine again."

    def enclose(self, frame: CanvasFrame, shape: Shape) -> None:
        self.bench.gestures.withdraw(frame, shape)

    def click(self, frame: CanvasFrame, place: Place) -> None:
        self.enclose(frame, connected(frame, frame.objects.numbers if frame.objects.at(place) else frame.held, place))
