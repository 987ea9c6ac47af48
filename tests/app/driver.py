"""Works the real window, for the tests, the window's benchmark and the guide's screenshots."""

import time

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QKeySequence, QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class User:
    """Works the window with mouse and key events. Places are (row, column) of the image."""

    def __init__(self, window):
        self.window, self.bench, self.session = window, window.bench, window.session
        self.canvas = window.bench.canvas

    @property
    def project(self):
        return self.session.project

    @property
    def frame(self):
        return self.canvas.current

    @property
    def banners(self):
        return self.window.banners.texts

    @property
    def remark(self):
        return self.window.status.remark.text()

    def wait(self, condition, seconds=180):
        end = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < end, f"timed out, with the banners {self.window.banners.texts}"
            QApplication.processEvents()
            time.sleep(0.002)

    def settle(self):
        """Wait until no thread has anything left to do, apart from training the decoder."""
        workers = [
            worker for worker in self.session.workers if worker is not self.window.status.decoder.training.worker
        ]
        for _ in range(2):
            QApplication.processEvents()
            self.wait(lambda: not any(worker.jobs for worker in workers))

    def open(self, *paths):
        self.window.opener.open_paths(paths)
        self.settle()

    def mouse(self, kind, place, button=LEFT, held=LEFT, modifiers=PLAIN):
        point = self.canvas.point_of((place[0] + 0.5, place[1] + 0.5))
        event = QMouseEvent(kind, point, QPointF(self.canvas.mapToGlobal(point)), button, held, modifiers)
        QApplication.sendEvent(self.canvas, event)

    def drag(self, *places, button=LEFT, modifiers=PLAIN, settle=True):
        self.canvas.setFocus()
        self.mouse(QEvent.Type.MouseButtonPress, places[0], button, button, modifiers)
        for place in places[1:]:
            self.mouse(QEvent.Type.MouseMove, place, Qt.MouseButton.NoButton, button, modifiers)
        self.mouse(QEvent.Type.MouseButtonRelease, places[-1], button, Qt.MouseButton.NoButton, modifiers)
        if settle:
            self.settle()

    click = drag

    def point(self, place):
        self.mouse(QEvent.Type.MouseMove, place, Qt.MouseButton.NoButton, Qt.MouseButton.NoButton)
        self.settle()

    def wheel(self, place, notches, modifiers=PLAIN, pixels=None):
        """Turn the wheel, or with `pixels` scroll with two fingers."""
        point = self.canvas.point_of(place)
        phase = Qt.ScrollPhase.ScrollUpdate if pixels else Qt.ScrollPhase.NoScrollPhase
        moves = QPoint(*pixels or (0, 0)), QPoint(0, round(120 * notches))
        event = QWheelEvent(point, point, *moves, Qt.MouseButton.NoButton, modifiers, phase, False)
        QApplication.sendEvent(self.canvas, event)
        self.settle()

    def key(self, *keys, settle=True):
        """Press keys such as "B" or "Ctrl+Z", with the focus on the canvas."""
        for key in keys:
            self.canvas.setFocus()
            combination = QKeySequence(key)[0]
            QTest.keyClick(self.canvas, combination.key(), combination.keyboardModifiers())
            if settle:
                self.settle()

    def press(self, widget, at=None):
        QTest.mouseClick(widget, LEFT, pos=widget.rect().center() if at is None else at)
        self.settle()

    def press_named(self, start, within=None):
        """Click the one button on show whose text starts so."""
        buttons = (within or self.window).findChildren(QAbstractButton)
        [button] = [each for each in buttons if each.isVisible() and each.text().startswith(start)]
        self.press(button)

    def command(self, name):
        self.bench.commands[name].trigger()
        self.settle()

    def add_classes(self, *names):
        field = self.bench.classes.field
        for name in names:
            field.setFocus()
            QTest.keyClicks(field, name)
            QTest.keyClick(field, Qt.Key.Key_Return)
            self.settle()

    def panel(self, title):
        panel = self.bench.panels[title]
        self.bench.show_panel(panel)
        self.settle()
        return panel

    def colour_at(self, place):
        """What the screen shows at a place."""
        point = self.canvas.point_of((place[0] + 0.5, place[1] + 0.5)).toPoint()
        return np.array(QColor(self.canvas.grab().toImage().pixel(point)).getRgb()[:3])

    def close(self):
        self.window.close()
        for worker in self.session.workers:
            assert worker.join(60), "a thread outlived its window"
