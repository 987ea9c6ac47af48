"""Tools for the objects of counted classes: selecting and reshaping, deleting, cutting and merging."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPolygonF

from likewise.core.annotations import Instance, outline

from ..canvas.decor import draw_mark, draw_outline
from ..canvas.frames import CanvasFrame
from ..canvas.shapes import Polygon, Stroke
from ..state.camera import Place
from .base import Tool, ToolHost
from .outlines import SNAP, Lasso

GRIP = 5  # screen pixels within which a corner or an edge is taken hold of
LEAST_SIDE = 28  # screen pixels that an object must span for its corners to be told apart
TOLERANCE = 0.75  # image pixels by which the polygon of an object that has only a mask may leave its outline


@dataclass(frozen=True)
class Corners:
    """The polygons of one object, as N×2 arrays of (x, y)."""

    instance: Instance
    parts: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, instance: Instance) -> Corners:
        import cv2

        if instance.polygons:
            return cls(instance, tuple(np.array(polygon, float) for polygon in instance.polygons))
        exact = [outline(part).astype(np.float32) for part in instance.runs.parts()]
        lean = [cv2.approxPolyDP(ring, TOLERANCE, True)[:, 0] for ring in exact]
        return cls(
            instance, tuple((new if len(new) > 3 else old).astype(float) for new, old in zip(lean, exact, strict=True))
        )

    def corner_at(self, place: Place, reach: float) -> tuple[int, int] | None:
        """The part and number of the nearest corner within reach."""
        return _nearest([np.hypot(*(part - place[::-1]).T) for part in self.parts], reach)

    def edge_at(self, place: Place, reach: float) -> tuple[int, int] | None:
        """The part, and the number of the corner at which the nearest edge within reach starts."""

        def distances(part: np.ndarray) -> np.ndarray:
            edge, offset = np.roll(part, -1, 0) - part, place[::-1] - part
            along = ((offset * edge).sum(1) / np.maximum((edge**2).sum(1), 1e-9)).clip(0, 1)
            return np.hypot(*(offset - along[:, None] * edge).T)

        return _nearest([distances(part) for part in self.parts], reach)

    def spliced(self, part: int, start: int, stop: int, *places: Place) -> Corners:
        """With `places` in place of a run of one part's corners."""
        old, new = self.parts[part], np.reshape(places, (-1, 2))[:, ::-1]
        changed = np.concatenate([old[:start], new, old[stop:]])
        return replace(self, parts=(*self.parts[:part], changed, *self.parts[part + 1 :]))


def _nearest(distances: list[np.ndarray], reach: float) -> tuple[int, int] | None:
    distance, part, number = min((each.min(), part, int(each.argmin())) for part, each in enumerate(distances))
    return (part, number) if distance <= reach else None


class SelectObjects(Tool):
    name, text, icon, key_name, group = "select", "Select objects", "cursor-default-outline", "Q", "objects"
    short_text = "Select"
    tip = (
        "Click objects, or drag a box. Del deletes them, a class's key changes them, and corners can be dragged.\n"
        "Shift adds to the selection. Dragging an edge adds a corner, and a right click removes one."
    )

    def __init__(self, bench: ToolHost) -> None:
        super().__init__(bench)
        self._corners: Corners | None = None
        self._pressed: tuple[CanvasFrame, Place, bool] | None = None
        self._at: Place | None = None  # the pointer, once it has left where it was pressed
        self._held: tuple[Corners, int, int, int] | None = None  # the arguments of `Corners.spliced`
        self.session.class_picked.connect(self._reclassify)

    @property
    def corners(self) -> Corners | None:
        """Of the selected object, if there is just one and it is big enough on screen."""
        frame, selection = self.canvas.current, self.session.selection
        instance = frame.objects.all.get(*selection) if frame and len(selection) == 1 else None
        if instance is None or max(instance.box.shape) * self.canvas.camera.zoom < LEAST_SIDE:
            return None
        if self._corners is None or self._corners.instance is not instance:
            self._corners = Corners.of(instance)
        return self._corners

    def press(self, frame: CanvasFrame, place: Place, modifiers: Qt.KeyboardModifier) -> None:
        adding, reach = bool(modifiers & Qt.KeyboardModifier.ShiftModifier), GRIP / self.canvas.camera.zoom
        self._pressed = frame, place, adding
        if adding or (corners := self.corners) is None:
            return
        if corner := corners.corner_at(place, reach):
            self._held = corners, *corner, corner[1] + 1
        elif edge := corners.edge_at(place, reach):
            self._held = corners, edge[0], edge[1] + 1, edge[1] + 1

    def drag(self, place: Place) -> None:
        least = (2 if self._held else SNAP / 2) / self.canvas.camera.zoom
        if self._pressed and (self._at or math.dist(self._pressed[1], place) >= least):
            self._at = place
            self.canvas.update()

    def release(self, place: Place) -> None:
        self.drag(place)
        pressed, moved, end = self._pressed, self._moved(), self._at
        self.cancel()
        if pressed is None:
            return
        frame, start, adding = pressed
        before = self.session.selection if adding else frozenset()
        if moved:
            self._corners = moved
            self.bench.gestures.objects.set_polygons(moved.instance.id, moved.parts)
        elif end:
            self.session.select(before.union(frame.objects.centred_in(Polygon((start, end)).box)))
        else:
            clicked = frame.objects.at(start)
            self.session.select(before ^ ({clicked.id} if clicked else set()))

    def right_click(self, frame: CanvasFrame, place: Place) -> bool:
        corners = self.corners
        corner = corners and corners.corner_at(place, GRIP / self.canvas.camera.zoom)
        if corners and corner and len(corners.parts[corner[0]]) > 3:
            fewer = corners.spliced(*corner, corner[1] + 1)
            self.bench.gestures.objects.set_polygons(corners.instance.id, fewer.parts)
        return corner is not None

    def cancel(self) -> None:
        self._pressed = self._at = self._held = None
        self.canvas.update()

    def draw(self, painter: QPainter) -> None:
        if self._pressed and self._at and not self._held:
            draw_mark(painter, self.canvas.rect_of(Polygon((self._pressed[1], self._at)).box))
        elif corners := self._moved() or self.corners:
            for part in corners.parts:
                points = [self.canvas.point_of((y, x)) for x, y in part.tolist()]
                path = QPainterPath()
                path.addPolygon(QPolygonF([*points, points[0]]))
                draw_outline(painter, path, width=1)
                painter.setPen(QColor("black"))
                painter.setBrush(QColor("white"))
                for point in points:
                    painter.drawEllipse(point, 3, 3)

    def _moved(self) -> Corners | None:
        return Corners.spliced(*self._held, self._at) if self._held and self._at else None

    def _reclassify(self) -> None:
        if self.canvas.tool is self and self.session.selection:
            self.bench.gestures.objects.set_class(self.session.selection, self.session.current_class)


class _LineTool(Lasso):
    """Acts on the objects along a line that is drawn by hand."""

    group = "objects"

    def value(self) -> int:
        return 0

    def along(self, frame: CanvasFrame, line: tuple[Place, ...]) -> None: ...

    def _finish(self) -> None:
        frame, line = self._frame, self._corners
        self.cancel()
        if frame:
            self.along(frame, line)

    def draw(self, painter: QPainter) -> None:
        path = QPainterPath()
        path.addPolygon(QPolygonF([self.canvas.point_of(place) for place in self._corners]))
        draw_outline(painter, path)


class DeleteObjects(_LineTool):
    name, text, icon, key_name, short_text = "delete", "Delete objects", "close-circle-outline", "Z", "Delete"
    tip = "Click an object, or drag across several, to delete them. The engine learns that they are none."

    def along(self, frame: CanvasFrame, line: tuple[Place, ...]) -> None:
        clicked = frame.objects.at(line[0])
        self.bench.gestures.objects.delete({*frame.objects.under(Stroke(line, 1)), *([clicked.id] if clicked else [])})


class CutObjects(_LineTool):
    name, text, icon, key_name, short_text = "cut", "Cut an object", "content-cut", "K", "Cut"
    tip = "Drag a line right across an object to part it in two."

    def along(self, frame: CanvasFrame, line: tuple[Place, ...]) -> None:
        self.bench.gestures.objects.cut(line)


class MergeObjects(_LineTool):
    name, text, icon, key_name, short_text = "merge", "Merge objects", "set-merge", "Y", "Merge"
    tip = "Drag from one object into others to make them one."

    def along(self, frame: CanvasFrame, line: tuple[Place, ...]) -> None:
        self.bench.gestures.objects.merge(frame.objects.under(Stroke(line, 1)))
