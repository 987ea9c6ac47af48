"""The canvas. It draws frames that were composed elsewhere, and turns the pointer into places for a tool."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QEnterEvent,
    QFocusEvent,
    QImage,
    QInputDevice,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)  # fmt: skip
from PySide6.QtWidgets import QApplication, QLineEdit, QWidget

from likewise.core.arrays import Box
from likewise.core.errors import LikewiseError

from ..jobs.worker import Job
from ..state.camera import Area, Camera, Place
from ..state.session import Session
from ..ui.keys import shortcut_key
from ..ui.theme import colours
from .colouring import SELECTED
from .decor import draw_brush, draw_colour_bar, draw_mark, draw_message
from .frames import CanvasFrame, Influence, Renderer, RenderRequest, argb_image
from .pointer import PointerHandler
from .shapes import Shape, part_of

Overlay = Callable[[QPainter], object]
"""Draws over the labels, in the canvas's coordinates. See `Canvas.rect_of` and `Canvas.point_of`."""

MOST_BRUSH = 2000
NO_IMAGES = "No images here so far.\nPictures, microscopes' files and videos in this folder and below it will appear."


class Ink:
    """A gesture as it is being made. It stays until a frame arrives that has it."""

    def __init__(self, area: Area, colour: np.uint32) -> None:
        self.area, self.colour = area, colour
        self.pixels = np.zeros(area.shape, np.uint32)
        self.image = argb_image(self.pixels)
        self.revision: int | None = None  # of the project, once the gesture is in it


class Canvas(QWidget):
    frame_changed = Signal()
    camera_changed = Signal()
    brush_changed = Signal()
    unreadable = Signal()  # `message` now says why the image can't be shown
    place_held = Signal(object)  # a right click

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.camera = Camera()
        self.frame: CanvasFrame | None = None
        """What is on screen. Tools should use `current`."""
        self.tool: PointerHandler | None = None
        self.overlays: list[Overlay] = []
        self.brush = 12
        """Its width in image pixels."""
        self.influence: Influence | None = None
        self._put_away = self._peeking = False
        self.message = ""
        self._fitted = True
        self._backdrop: CanvasFrame | None = None
        self._before: Camera | None = None  # the view of the previous image, until the next has a frame
        self._inks: list[Ink] = []
        self._renderer = Renderer()
        self._outdated = self.drawing = self._space = False
        self._grip: QPointF | None = None
        self._cursor: QPointF | None = None
        self._worker = session.new_worker("canvas")
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.WheelFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(320, 200)
        self.setAccessibleName("Canvas")
        session.image_changed.connect(self._show_image)
        session.place_wanted.connect(lambda box: self.move_camera(self.camera.showing(box)))
        for signal in (session.images_listed, session.infos_changed, session.selection_changed):
            signal.connect(self.compose)
        for signal in (session.status_changed, session.result_changed, session.display_changed, session.class_chosen):
            signal.connect(self.compose)

    @property
    def current(self) -> CanvasFrame | None:
        """The frame, if it is of the open image and the present classes."""
        frame, session = self.frame, self.session
        fits = frame and frame.request.image is session.image and frame.request.status.codes == session.status.codes
        return frame if fits else None

    @property
    def labels_hidden(self) -> bool:
        return self._put_away or self._peeking

    def point_of(self, place: Place) -> QPointF:
        return QPointF(*(self._before or self.camera).to_widget(*place))

    def rect_of(self, box: Box) -> QRectF:
        return QRectF(self.point_of((box.top, box.left)), self.point_of((box.bottom, box.right)))

    def set_tool(self, tool: PointerHandler) -> None:
        self.drop_gesture()
        self.tool = tool
        self._show_cursor()
        self.compose()
        self.update()

    def drop_gesture(self) -> None:
        self.drawing = False
        if self.tool:
            self.tool.cancel()
        self.update()

    def set_brush(self, width: float) -> None:
        self.brush = min(max(round(width), 1), MOST_BRUSH)
        self.brush_changed.emit()
        self.update()

    def grow_brush(self, notches: float) -> None:
        self.set_brush(self.brush + math.copysign(max(abs(self.brush * (1.25**notches - 1)), 1), notches))

    def hide_labels(self, hidden: bool) -> None:
        """Hide them until further notice. Holding H does so for a moment."""
        self._put_away = hidden
        self.update()

    def fit(self) -> None:
        self.move_camera(self.camera.fitted())

    def zoom_by(self, factor: float, at: QPointF | None = None) -> None:
        at = QRectF(self.rect()).center() if at is None else at
        self.move_camera(self.camera.zoomed(factor, at.x(), at.y()))

    def move_camera(self, camera: Camera) -> None:
        self.camera = replace(camera, size=(self.height(), self.width()))
        self._fitted = self.camera == self.camera.fitted()
        self.compose()
        self.update()
        self.camera_changed.emit()

    def new_ink(self, area: Area, colour: np.uint32) -> Ink:
        self._inks.append(Ink(area, colour))
        return self._inks[-1]

    def add_ink(self, ink: Ink, shape: Shape) -> None:
        index, part = part_of(ink.area, shape.box)
        ink.pixels[index][shape.mask(part)] = ink.colour
        self.update(self.rect_of(part.box).toAlignedRect().adjusted(-2, -2, 2, 2))

    def dry_ink(self, ink: Ink, revision: int = -1) -> None:
        """Remove the ink as soon as the frame is of this revision of the project."""
        ink.revision = revision
        self._drop_dry_inks()

    def compose(self) -> None:
        """Have the frame brought up to date. One is made at a time, so a burst of changes costs two."""
        self._outdated = bool(self._worker.jobs)
        if self._outdated or (request := self._request()) is None:
            return
        job = Job(lambda: self._renderer.compose(request), self._take, lambda error: self._fail(request, error))
        job.ended = lambda: self._outdated and self.compose()
        self._worker.submit(job)

    def _request(self) -> RenderRequest | None:
        session, density = self.session, self.devicePixelRatioF()
        if not session.project or not session.image or 0 in session.image.shape or self.message:
            return None
        area = self.camera.area(density)
        magnified = self.camera.zoom * min(density, 1.5) * area.step
        near = self.camera.visible().grown(math.ceil(48 / self.camera.zoom))
        info, segmenting = session.infos.get(session.image.id), bool(self.tool and self.tool.wants_segments)
        return RenderRequest(
            session.project, session.image, session.status, session.result, info and info.confidence, session.display,
            session.current_class, session.selection, self.influence, segmenting, area, near, magnified,
        )  # fmt: skip

    def _take(self, frame: CanvasFrame) -> None:
        if frame.request.image is self.session.image:
            if frame.area.box == Box.whole(frame.request.image.shape):
                self._backdrop = frame
            first, self.frame, self._before = self.current is None, frame, None
            if first and self._cursor is not None:
                self._move_cursor(self._cursor)
            self._drop_dry_inks()
            if frame.request.selection is self.session.selection and len(frame.selected) < len(self.session.selection):
                self.session.select(frame.selected.tolist())
            self.frame_changed.emit()

    def _fail(self, request: RenderRequest, error: Exception) -> None:
        if request.image is not self.session.image:
            return
        if isinstance(error, LikewiseError) and self.current is None:
            self.frame, self._before, self.message = None, None, str(error)
            self.unreadable.emit()
            self.update()
        else:
            self.session.failed.emit(error)

    def _drop_dry_inks(self) -> None:
        shown = self.frame.request.status.revision if self.frame else -1
        self._inks = [ink for ink in self._inks if ink.revision is None or ink.revision > shown]
        self.update()

    def _show_image(self) -> None:
        """The old picture stays until the new one is ready, so that stepping through a folder doesn't flash."""
        image, old = self.session.image, self.camera
        self.drop_gesture()
        self._inks, self._backdrop = [], None
        self.message = image.error if image and 0 in image.shape else ""
        if image is None or self.message:
            self.frame = self._before = None
            self.update()
            return
        self._before = (self._before or old) if self.frame else None
        camera = replace(old, shape=image.shape, size=(self.height(), self.width()))
        self.move_camera(camera if image.shape == old.shape and not self._fitted else camera.fitted())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), QColor(colours().canvas))
            frame = self.frame
            if frame is None:
                draw_message(painter, self.rect(), self.message or ("" if self.session.infos else NO_IMAGES))
                return
            painter.setClipRect(self.rect_of(Box.whole(frame.request.image.shape)))
            seen = Area(self.camera.visible(), frame.area.step)
            if self._backdrop and not frame.area.covers(seen):
                self._draw(painter, self._backdrop.picture, self._backdrop.area)
            self._draw(painter, frame.picture, frame.area)
            if not self.labels_hidden:
                self._draw(painter, frame.colours, frame.area)
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.drawImage(self.rect_of(frame.lines_box), frame.lines)
            for ink in self._inks:
                self._draw(painter, ink.image, ink.area)
            painter.setClipping(False)
            if self._before is None:
                self._decorate(painter, frame)

    def _draw(self, painter: QPainter, image: QImage, area: Area) -> None:
        box, step = area.box, area.step
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.camera.zoom * step < 2.5)
        covered = Box(box.top, box.left, box.top + image.height() * step, box.left + image.width() * step)
        painter.drawImage(self.rect_of(covered), image)

    def _decorate(self, painter: QPainter, frame: CanvasFrame) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for each in () if self.labels_hidden else frame.objects.boxes_in(self.camera.visible()):
            colour = SELECTED if each.id in self.session.selection else frame.request.status.classes[each.label].colour
            draw_mark(painter, self.rect_of(each.box), QColor(*colour))
        for overlay in (*([] if self.labels_hidden else self.overlays), *([self.tool.draw] if self.tool else [])):
            painter.save()
            overlay(painter)
            painter.restore()
        request = frame.request
        if request.display.heat and request.result is not None and not self.labels_hidden:
            title = request.display.heat.capitalize()
            if request.display.heat == "probability":
                title += f" of {request.status.classes[request.current_class].name}"
            draw_colour_bar(painter, self.rect(), request.display.heat, title)
        if self._cursor is not None and self.tool and self.tool.sized and not self._space:
            draw_brush(painter, self._cursor, self.brush * self.camera.zoom / 2, self.tool.brush_colour())

    def _place(self, point: QPointF) -> Place:
        return self.camera.to_image(point.x(), point.y())

    def _move_cursor(self, point: QPointF | None) -> None:
        reach = self.brush * self.camera.zoom / 2 + 4
        for each in (self._cursor, point):
            if each is not None:
                self.update(QRectF(each.x() - reach, each.y() - reach, 2 * reach, 2 * reach).toAlignedRect())
        self._cursor = point
        place = None if point is None else self._place(point)
        self.session.point_at(place if place and Box.whole(self.camera.shape).contains(*place) else None)

    def _show_cursor(self) -> None:
        shapes = Qt.CursorShape
        holding = shapes.OpenHandCursor if self._space else shapes.CrossCursor
        self.setCursor(holding if self._grip is None else shapes.ClosedHandCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        buttons, place = Qt.MouseButton, self._place(event.position())
        if event.button() == buttons.MiddleButton or (event.button() == buttons.LeftButton and self._space):
            self._grip = event.position()
            self._show_cursor()
        elif self.tool and (frame := self.current):
            if event.button() == buttons.LeftButton:
                self.drawing = True
                self.tool.press(frame, place, event.modifiers())
            elif event.button() == buttons.RightButton and not self.tool.right_click(frame, place):
                self.place_held.emit(place)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not (event.button() == Qt.MouseButton.LeftButton and self.tool and self.tool.double_click()):
            self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grip is not None:
            shift, self._grip = event.position() - self._grip, event.position()
            self.move_camera(self.camera.panned(shift.x(), shift.y()))
        elif self.tool and self._before is None:
            (self.tool.drag if self.drawing else self.tool.hover)(self._place(event.position()))
        self._move_cursor(event.position())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.drawing and self.tool and event.button() == Qt.MouseButton.LeftButton:
            self.drawing = False
            self.tool.release(self._place(event.position()))
        self._grip = None
        self._show_cursor()

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn, held = event.angleDelta(), event.modifiers()
        notches = (turn.y() or turn.x()) / 120  # some systems turn Shift+wheel sideways
        # X11 and Wayland also report many plain mice as touchpads, but those never scroll by pixels.
        fingers = event.phase() != Qt.ScrollPhase.NoScrollPhase or (
            event.deviceType() == QInputDevice.DeviceType.TouchPad and not event.pixelDelta().isNull() and notches % 1
        )
        if held & Qt.KeyboardModifier.ShiftModifier:
            if notches:
                self.grow_brush(notches)
        elif (fingers or not turn.y()) and not held & Qt.KeyboardModifier.ControlModifier:
            shift = turn / 2 if event.pixelDelta().isNull() else event.pixelDelta()
            self.move_camera(self.camera.panned(shift.x(), shift.y()))
        else:
            self.zoom_by(1.25**notches, event.position())
        self._move_cursor(event.position())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self.zoom_by(1 + event.value(), event.position())
            return True
        overriding = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride
        if overriding and self.tool and event.key() in self.tool.keys_wanted():  # type: ignore[attr-defined]
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.tool and event.key() in self.tool.keys_wanted():
            self.tool.key(event.key())
        elif not self.hold_key(event, True):
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if not self.hold_key(event, False):
            event.ignore()

    def hold_key(self, event: QKeyEvent, down: bool) -> bool:
        """Space and H act for as long as they are held. Returns whether the key was one of them."""
        if (key := shortcut_key(event)) not in (Qt.Key.Key_Space, Qt.Key.Key_H):
            return False
        if not event.isAutoRepeat():
            if key == Qt.Key.Key_H:
                self._peeking = down
            else:
                self._space = down
            self._show_cursor()
            self.update()
        return True

    def focusOutEvent(self, event: QFocusEvent) -> None:
        """The release of a held key would go elsewhere."""
        self._space = self._peeking = False
        self._show_cursor()
        self.update()

    def enterEvent(self, event: QEnterEvent) -> None:
        focused = QApplication.focusWidget()
        if not (isinstance(focused, QLineEdit) and focused.text()):
            self.setFocus()

    def leaveEvent(self, event: QEvent) -> None:
        self._move_cursor(None)

    def resizeEvent(self, event: QResizeEvent) -> None:
        camera = replace(self.camera, size=(self.height(), self.width()))
        self.move_camera(camera.fitted() if self._fitted else camera)
