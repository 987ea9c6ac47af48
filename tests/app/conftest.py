"""Fixtures that drive the real window. `user` has a folder open, and `taught` has also painted on its first image."""

import time

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QPointF, QSettings, Qt
from PySide6.QtGui import QColor, QKeySequence, QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from likewise.app.window import Window
from likewise.core.project import Project

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def picture(number, shape=(96, 128)):
    """Blue above row 48 and green below, with a red square over rows 60 to 84 that lies further right in each."""
    pixels = np.empty((*shape, 3), float)
    pixels[:48], pixels[48:] = (70, 120, 220), (60, 160, 70)
    pixels[60:84, 70 + 6 * number : 94 + 6 * number] = (215, 50, 40)
    return (pixels + np.random.default_rng(number).normal(0, 4, pixels.shape)).clip(0, 255).astype(np.uint8)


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

    def wait(self, condition, seconds=120):
        end = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < end, f"timed out, with the banners {self.window.banners.texts}"
            QApplication.processEvents()
            time.sleep(0.002)

    def settle(self):
        """Wait until no thread has anything left to do."""
        for _ in range(2):
            QApplication.processEvents()
            self.wait(lambda: not any(worker.jobs for worker in self.session.workers))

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

    def key(self, *keys):
        """Press keys such as "B" or "Ctrl+Z", with the focus on the canvas."""
        for key in keys:
            self.canvas.setFocus()
            combination = QKeySequence(key)[0]
            QTest.keyClick(self.canvas, combination.key(), combination.keyboardModifiers())
            self.settle()

    def press(self, widget, at=None):
        QTest.mouseClick(widget, LEFT, pos=widget.rect().center() if at is None else at)
        self.settle()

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


@pytest.fixture
def new_user(qtbot, tmp_path):
    """Makes windows that share their preferences. An unexpected error in one fails the test."""
    users = []

    def make():
        window = Window(QSettings(str(tmp_path / "preferences.ini"), QSettings.Format.IniFormat))
        window.setWindowState(Qt.WindowState.WindowNoState)
        window.resize(1366, 740)
        with qtbot.waitActive(window):
            window.show()
            window.activateWindow()
        users.append(User(window))
        return users[-1]

    yield make
    errors = [user.window.banners.texts.get("error", "") for user in users]
    for user, error in zip(users, errors, strict=True):
        log = user.window.banners.log
        user.window.opener.may_leave = lambda: True
        user.close()
        user.window.deleteLater()
        assert not error.startswith("Something went wrong"), log
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def images(tmp_path):
    """A folder with 0.png to 3.png, whose project uses the `classic` engine."""
    folder = tmp_path / "images"
    folder.mkdir()
    for number in range(4):
        Image.fromarray(picture(number)).save(folder / f"{number}.png")
    with Project(folder) as project:
        project.configure(engine="classic")
    return folder


@pytest.fixture
def user(new_user, images):
    user = new_user()
    user.open(images)
    user.canvas.set_brush(6)
    return user


@pytest.fixture
def taught(user):
    """With the classes sky, grass and box, and a stroke of sky and of grass. The chosen class is grass."""
    user.add_classes("sky", "grass", "box")
    user.key("1")
    user.drag((20, 10), (24, 115))
    user.key("2")
    user.drag((56, 8), (88, 50))
    return user
