"""Fixtures that drive the real window. `user` has a folder open, and `taught` has also painted on its first image."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QSettings, Qt
from PySide6.QtWidgets import QApplication

from likewise.app.shell.window import MainWindow
from likewise.core.project import Project

from .driver import User


def picture(number, shape=(96, 128)):
    """Blue above row 48 and green below, with a red square over rows 60 to 84 that lies further right in each."""
    pixels = np.empty((*shape, 3), float)
    pixels[:48], pixels[48:] = (70, 120, 220), (60, 160, 70)
    pixels[60:84, 70 + 6 * number : 94 + 6 * number] = (215, 50, 40)
    return (pixels + np.random.default_rng(number).normal(0, 4, pixels.shape)).clip(0, 255).astype(np.uint8)


@pytest.fixture
def new_user(qtbot, tmp_path):
    """Makes windows that share their preferences. An unexpected error in one fails the test."""
    users = []

    def make():
        preferences = QSettings(str(tmp_path / "preferences.ini"), QSettings.Format.IniFormat)
        preferences.setValue("train decoder", False)
        window = MainWindow(preferences)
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
def picture_of():
    return picture


@pytest.fixture
def taught(user):
    """With the classes sky, grass and box, and a stroke of sky and of grass. The chosen class is grass."""
    user.add_classes("sky", "grass", "box")
    user.key("1")
    user.drag((20, 10), (24, 115))
    user.key("2")
    user.drag((56, 8), (88, 50))
    return user
