"""Orthogonal views of a volume: XZ under the canvas and YZ beside it, at its zoom and in true proportions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF, QTransform, QWheelEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from likewise.core.arrays import Box
from likewise.core.images.volume import plane_depth
from likewise.core.project import Project

from ..canvas.decor import draw_brush, draw_message
from ..canvas.sections import Section, SectionRenderer, SectionRequest
from ..canvas.shapes import Stroke
from ..jobs.worker import Job
from ..state.camera import Area, Place
from ..state.stack import StackPlace
from ..tools.brushes import Brush
from ..tools.gestures import check_classes
from ..ui.actions import Command
from ..ui.theme import colours
from ..ui.widgets import action_button
from .base import PanelHost
from .stack_bar import StackBar

CROSSHAIR = QColor(255, 214, 10, 170)
NAMES = "XZ", "YZ"


@dataclass
class _SideStroke:
    value: int
    colour: QColor
    places: list[Place]  # (depth, along), both in pixels of the plane


class SideView(QWidget):
    """The cut through a row (`axis` 0) or a column (1). Its own places are (depth, along), as a Z×W image's are."""

    pointed = Signal(int, int)  # the crosshair should go to this plane, and this far along
    stepped = Signal(int)

    def __init__(self, bench: PanelHost, axis: int) -> None:
        super().__init__()
        self._bench, self.axis = bench, axis
        self.section: Section | None = None
        self.cross, self.plane, self.planes, self.spacing = (0, 0), 0, 1, 1.0
        self._centre = 0.0  # the depth in the middle of the view
        self._stroke: _SideStroke | None = None
        self._cursor: QPointF | None = None
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setAccessibleName(f"{NAMES[axis]} view")
        self.setMinimumSize(60, 60)

    @property
    def transform(self) -> QTransform:
        """From (x, y) = (along, depth) to the widget. The view scrolls only when the plane would leave it."""
        camera = self._bench.canvas.camera
        room, here, whole = (
            self.size().toTuple()[1 - self.axis] / camera.zoom,
            (self.plane + 0.5) * self.spacing,
            self.planes * self.spacing,
        )
        self._centre = self._centre if abs(here - self._centre) <= room / 2 else here
        self._centre = min(max(self._centre, room / 2), whole - room / 2) if whole > room else whole / 2
        start, top = camera.to_widget(0, 0)[self.axis], (room / 2 - self._centre) * camera.zoom
        if self.axis:
            return QTransform(0, camera.zoom, camera.zoom, 0, top, start)
        return QTransform(camera.zoom, 0, 0, camera.zoom, start, top)

    def paintEvent(self, event: QPaintEvent) -> None:
        canvas = self._bench.canvas
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours().canvas))
            if (section := self.section) is None:
                draw_message(painter, self.rect(), "Reading…")
                return
            length, deep = canvas.camera.shape[1 - self.axis], self.planes * self.spacing
            painter.setTransform(self.transform)
            painter.setClipRect(QRectF(0, 0, length, deep))
            for picture, step in ((section.picture, section.step), (section.colours, section.label_step)):
                is_picture = picture is section.picture
                painter.setRenderHint(
                    QPainter.RenderHint.SmoothPixmapTransform, is_picture and canvas.camera.zoom < 2.5
                )
                if is_picture or not canvas.labels_hidden:
                    painter.drawImage(QRectF(0, 0, picture.width() * step, deep), picture)
            if stroke := self._stroke:
                pen = QPen(stroke.colour, canvas.brush, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin)
                painter.setPen(pen)
                painter.drawPolyline(QPolygonF([QPointF(x, y) for y, x in (stroke.places[0], *stroke.places)]))
            x, y = self.cross[1 - self.axis] + 0.5, (self.plane + 0.5) * self.spacing
            painter.setPen(QPen(CROSSHAIR, 0))
            painter.drawLines([QLineF(x, 0, x, deep), QLineF(0, y, length, y)])
            painter.resetTransform()
            painter.setClipping(False)
            painter.setPen(QColor(colours().muted))
            painter.drawText(QPointF(4, 14), NAMES[self.axis])
            if self._cursor is not None and (tool := self._brush()):
                draw_brush(painter, self._cursor, canvas.brush * canvas.camera.zoom / 2, tool.brush_colour())

    def _brush(self) -> Brush | None:
        tool = self._bench.canvas.tool
        return tool if isinstance(tool, Brush) and not tool.wants_segments else None

    def _place(self, event: QMouseEvent) -> Place:
        point = self.transform.inverted()[0].map(event.position())
        return point.y(), point.x()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        tool = self._brush()
        painting = event.button() == Qt.MouseButton.LeftButton and self.section
        if painting and tool and (value := tool.value()) is not None:
            colour = QColor(tool.brush_colour() or QColor(235, 235, 240))
            colour.setAlpha(170)
            self._stroke = _SideStroke(value, colour, [self._place(event)])
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._cursor, (depth, along) = event.position(), self._place(event)
        painting = event.buttons() & Qt.MouseButton.LeftButton and self._brush()
        if self._stroke:
            self._stroke.places.append((depth, along))
        elif event.buttons() and not painting:
            self.pointed.emit(min(max(int(depth / self.spacing), 0), self.planes - 1), int(along))
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        stroke, self._stroke = self._stroke, None
        if stroke and (section := self.section):
            self._bench.session.edit(partial(self._paint, section, stroke, self._bench.canvas.brush, self.spacing))
        self.update()

    def _paint(self, section: Section, stroke: _SideStroke, width: int, depth: float, project: Project) -> object:
        """Each plane gets the line where the stroke crosses its middle. Thin strokes are drawn through the middles."""
        request = section.request
        middles = np.floor((np.arange(len(request.images)) + 0.5) * depth).astype(int).tolist()
        places = [(middles[int(y / depth)] if 0 <= y / depth < len(middles) else y, x) for y, x in stroke.places]
        shape, index = Stroke(tuple(places), width), request.cross[self.axis]
        top, left, bottom, right = shape.box
        box = Box(left, index, right, index + 1) if self.axis else Box(index, left, index + 1, right)
        lines = {
            image: shape.mask(Area(Box(middle, left, middle + 1, right))).reshape(box.shape)
            for image, middle in zip(request.images, middles, strict=True)
            if top <= middle < bottom
        }
        check_classes(project, request.status.codes)
        return project.editor.paint_planes(box, lines, stroke.value)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if turn := event.angleDelta().y():
            self.stepped.emit(-int(math.copysign(1, turn)))

    def leaveEvent(self, event: QEvent) -> None:
        self._cursor = None
        self.update()


class StackViewer(QWidget):
    """The canvas, with the side views of a volume round it and the sliders under it."""

    def __init__(self, bench: PanelHost) -> None:
        super().__init__()
        self._bench, self._session, canvas = bench, bench.session, bench.canvas
        self.cross = 0, 0
        """The crosshair's row and column."""
        self.views = SideView(bench, 0), SideView(bench, 1)
        self._renderer, self._shown, self._outdated = SectionRenderer(), "", False
        self._volume: StackPlace | None = None
        self._worker = self._session.new_worker("side views")
        self._grid = grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        grid.setColumnStretch(0, 1)
        grid.setRowStretch(0, 1)
        grid.addWidget(canvas, 0, 0)
        for axis, view in enumerate(self.views):
            grid.addWidget(view, 1 - axis, axis)
            view.hide()
            view.pointed.connect(partial(self._point, axis))
            canvas.camera_changed.connect(view.update)
            canvas.brush_changed.connect(view.update)

    def plug_in(self) -> None:
        session, canvas, command = self._session, self._bench.canvas, partial(Command, section="volume")
        self.bar = StackBar(self._bench)
        self._grid.addWidget(self.bar, 2, 0, 1, 2)
        tip = "XZ and YZ cuts through the crosshair. Right-click in any view to move it."
        self.toggle = self._bench.commands.add(
            command("stack.sides", "View", "Side views", self.refresh, ("Ctrl+Shift+H",), "cube-outline", tip, False)
        )
        self._button = action_button(self.toggle)
        self._button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.bar.buttons.addWidget(self._button)
        for view in self.views:
            view.stepped.connect(self.bar.step)
        for signal in (session.image_changed, session.infos_changed, session.status_changed, session.display_changed):
            signal.connect(self.refresh)
        canvas.place_held.connect(lambda place: self._volume and self.move_crosshair(place))
        canvas.overlays.append(self._draw_crosshair)

    def move_crosshair(self, place: Sequence[float]) -> None:
        row, column = (
            min(max(int(at), 0), side - 1) for at, side in zip(place, self._bench.canvas.camera.shape, strict=True)
        )
        self.cross = row, column
        self._bench.canvas.update()
        self.refresh()

    def refresh(self, *_: object) -> None:
        session, place = self._session, StackPlace.of(self._session)
        file = session.image.file if session.image and place and "Z" in place.axes else None
        self._button.setVisible(file is not None)
        self.toggle.setEnabled(file is not None)
        old, self._volume = self._volume, place if file and self.toggle.isChecked() else None
        if not (file and place and self._volume):
            if old:
                self._worker.cancel()
                self._renderer, self._shown = SectionRenderer(), ""
                self._lay_out((0, 0))
            return
        depths, planes = [plane_depth(file, axis) for axis in (0, 1)], place.sizes[place.depth]
        if self._shown != (name := str(file.path)):
            self._worker.cancel()
            self._shown, self.cross = name, (file.shape[0] // 2, file.shape[1] // 2)
            self._lay_out([planes * depth / side for depth, side in zip(depths, file.shape, strict=False)])
        for view, depth in zip(self.views, depths, strict=True):
            view.cross, view.plane, view.planes, view.spacing = self.cross, place.position[place.depth], planes, depth
            view.update()
        self._compose(place)

    def _lay_out(self, shares: Sequence[float]) -> None:
        """`shares` are the volume's depth over its height and over its width."""
        for view, share, stretch in zip(
            self.views, shares, (self._grid.setRowStretch, self._grid.setColumnStretch), strict=True
        ):
            view.section = None
            view.setVisible(share > 0)
            stretch(0, 100)
            stretch(1, round(100 * min(max(share, 0.2), 1)) if share else 0)
        self._bench.canvas.update()

    def _compose(self, place: StackPlace) -> None:
        session = self._session
        self._outdated = bool(self._worker.jobs)
        if self._outdated or not (session.project and session.image and session.image.file):
            return
        images = tuple(session.project.find(place.path, plane) or 0 for plane in place.along(place.depth))
        request = SectionRequest(
            session.project, session.image.file, images, session.status, session.display, self.cross
        )
        work = partial(self._renderer.compose, request, self._worker.progress)
        title = "" if self._renderer.holds(request) else "Reading the volume"
        job = Job(work, self._take, title=title)
        job.ended = lambda: self._end(job.cancelled or not self._renderer.holds(request), str(request.file.path))
        self._worker.submit(job)

    def _end(self, given_up: bool, name: str) -> None:
        if given_up and name == self._shown:
            self.toggle.setChecked(False)
        if self._outdated or given_up:
            self.refresh()

    def _take(self, sections: Sequence[Section]) -> None:
        for view, section in zip(self.views, sections, strict=True):
            if str(section.request.file.path) == self._shown:
                view.section = section
                view.update()

    def _point(self, axis: int, index: int, along: int) -> None:
        if self._volume:
            self.bar.go_to(self._volume.depth, index)
            self.move_crosshair((along, self.cross[1]) if axis else (self.cross[0], along))

    def _draw_crosshair(self, painter: QPainter) -> None:
        if self._volume:
            canvas = self._bench.canvas
            whole, at = (
                canvas.rect_of(Box.whole(canvas.camera.shape)),
                canvas.point_of((self.cross[0] + 0.5, self.cross[1] + 0.5)),
            )
            painter.setPen(QPen(CROSSHAIR, 0))
            painter.drawLine(QLineF(whole.left(), at.y(), whole.right(), at.y()))
            painter.drawLine(QLineF(at.x(), whole.top(), at.x(), whole.bottom()))
