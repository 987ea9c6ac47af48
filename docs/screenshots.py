"""Remakes the guide's pictures in docs/images from the demo, in a real window that is drawn off screen.

python docs/screenshots.py
"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication, QWidget

from likewise.app import launch
from likewise.core.demo import make_demo

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/app"))
from driver import User

IMAGES = Path(__file__).parent / "images"


def save(widget: QWidget, name: str) -> None:
    """A PNG of 256 colours, or for other names a lossy picture."""
    image = widget.grab().toImage()
    picture = Image.frombytes("RGB", image.size().toTuple(), bytes(image.constBits()), "raw", "BGRX")
    if name.endswith(".png"):
        picture.quantize(256, Image.Quantize.MEDIANCUT, kmeans=2).save(IMAGES / name, optimize=True)
    else:
        picture.save(IMAGES / name, quality=80)


def main(scratch: Path) -> None:
    os.environ |= {"QT_QPA_PLATFORM": "offscreen", "LIKEWISE_BACKUPS": str(scratch / "backups")}
    IMAGES.mkdir(exist_ok=True)
    make_demo(scratch / "demo")
    _, window = launch.start(scratch / "preferences.ini")
    user = User(window)
    window.set_appearance("light")
    window.setWindowState(Qt.WindowState.WindowNoState)
    window.resize(1366, 748)
    window.show()
    window.activateWindow()
    user.open(scratch / "demo")
    if user.banners:
        raise SystemExit(next(iter(user.banners.values())))
    exemplars = user.panel("Exemplars")

    def look_at(place: tuple[int, int]) -> None:
        user.click(place, button=Qt.MouseButton.RightButton)
        QApplication.sendEvent(user.canvas, QEvent(QEvent.Type.Leave))
        user.wait(lambda: exemplars.exemplars and window.bench.images.done.text())
        window.grab()  # asks for the thumbnails
        user.settle()

    look_at((165, 540))
    save(window, "window.png")

    user.key("D", "D")
    look_at((205, 330))
    user.press(exemplars.cards[0])
    save(window, "exemplar.webp")

    window.set_appearance("dark")
    user.key("Backspace", "5", "P")
    user.panel("View")
    save(window, "probability.webp")
    user.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
