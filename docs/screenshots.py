"""Remakes the pictures in docs/images from the samples, in a real window that is drawn off screen.

python docs/screenshots.py
"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication

from likewise.app import launch
from likewise.core.demo import make_demo, samples

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/app"))
from driver import User

IMAGES = Path(__file__).parent / "images"


def grab(user: User) -> Image.Image:
    user.window.grab()  # asks for the thumbnails
    user.settle()
    image = user.window.grab().toImage()
    return Image.frombytes("RGB", image.size().toTuple(), bytes(image.constBits()), "raw", "BGRX")


def save(user: User, name: str) -> None:
    QApplication.sendEvent(user.canvas, QEvent(QEvent.Type.Leave))
    grab(user).save(IMAGES / name, quality=85)


def open_sample(user: User, scratch: Path, sample: str) -> None:
    make_demo(scratch / sample, sample)
    user.open(scratch / sample)
    user.window.banners.remove("steps")
    if user.banners:
        raise SystemExit(next(iter(user.banners.values())))
    user.wait(user.bench.images.done.text)


def animate(user: User) -> None:
    """Paint the sample's strokes afresh, and then go through the fields that they label."""
    recipe, frames = samples()["regions"], []

    def show(milliseconds: int) -> None:
        frames.append((grab(user).resize((1024, 561), Image.Resampling.LANCZOS), milliseconds))

    user.command("clear")
    user.canvas.set_brush(recipe["brush"])
    show(700)
    for stroke in recipe["strokes"]:
        user.session.choose_class(user.project.class_names.index(stroke["class"]))
        places = [(y, x) for x, y in stroke["points"]]
        user.mouse(QEvent.Type.MouseButtonPress, places[0])
        for place in places[1:]:
            user.mouse(QEvent.Type.MouseMove, place, Qt.MouseButton.NoButton)
            show(80)
        user.mouse(QEvent.Type.MouseButtonRelease, places[-1], held=Qt.MouseButton.NoButton)
        user.settle()
        show(1100)
    QApplication.sendEvent(user.canvas, QEvent(QEvent.Type.Leave))
    for _ in user.session.order[1:]:
        user.key("D")
        show(1300)
    pictures, durations = zip(*frames, strict=True)
    pictures[0].save(IMAGES / "strokes.webp", save_all=True, append_images=pictures[1:], duration=durations, quality=75)


def main(scratch: Path) -> None:
    os.environ |= {"QT_QPA_PLATFORM": "offscreen", "LIKEWISE_BACKUPS": str(scratch / "backups")}
    _, window = launch.start(scratch / "preferences.ini")
    user, sys.excepthook = User(window), sys.__excepthook__
    user.command("appearance.light")
    window.status.decoder.training.enable(False)  # so that every run gives the same pictures
    window.setWindowState(Qt.WindowState.WindowNoState)
    window.resize(1366, 748)
    window.show()
    window.activateWindow()

    open_sample(user, scratch, "regions")
    animate(user)
    user.key("A", "A")
    user.click((140, 60), button=Qt.MouseButton.RightButton)
    save(user, "exemplar.webp")

    open_sample(user, scratch, "objects")
    results = user.panel("Results")
    user.press(results.go)
    user.key("Q")
    user.click((125, 100))
    save(user, "objects.webp")
    user.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
