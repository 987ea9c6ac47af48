"""The cases of window.py. Each makes its input, works a real window with mouse and key events, and returns figures."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import tifffile
from PIL import Image
from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication

from likewise.app import launch
from likewise.app.canvas.frames import RenderRequest
from likewise.core.annotations import from_numbers
from likewise.core.arrays import Box
from likewise.core.classes import make_classes
from likewise.core.project import Project

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/app"))
from driver import User

Figures = dict[str, float]
NONE = Qt.MouseButton.NoButton
MOVE_SECONDS = 0.01
STREET = {"sky": ((0.08, 0.4), (0.12, 0.6)), "building": ((0.3, 0.03), (0.4, 0.2)), "road": ((0.9, 0.3), (0.8, 0.7))}


class Timed(User):
    """A window as the program starts it, with a heartbeat that notes stalls of its thread and the memory in use."""

    def __init__(self, scratch: Path) -> None:
        self.application, window = launch.start(scratch / "preferences.ini")
        sys.excepthook = sys.__excepthook__
        super().__init__(window)
        window.setWindowState(Qt.WindowState.WindowNoState)
        window.resize(1440, 900)
        window.show()
        window.activateWindow()
        self.wait(window.isActiveWindow)
        self.painted = self.starting = self.stall = self.gigabytes = self.peak = 0.0
        self._beat, self._process = time.perf_counter(), psutil.Process()
        self._heart = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
        self._heart.timeout.connect(self._note_beat)
        self._heart.start()
        self._watcher = _OnPaint(lambda: setattr(self, "painted", time.perf_counter()))
        self.canvas.installEventFilter(self._watcher)

    def _note_beat(self) -> None:
        now = time.perf_counter()
        self.stall, self._beat = max(self.stall, now - self._beat), now
        self.gigabytes = self._process.memory_info().rss / 1e9
        self.peak = max(self.peak, self.gigabytes)

    def until_drawn(self, condition: Callable[[], object], start: float | None = None) -> float:
        """Seconds until the canvas has been painted with a frame of which `condition` holds."""
        start = start or time.perf_counter()
        self.wait(lambda: self.frame and condition())
        QApplication.processEvents()
        return time.perf_counter() - start

    def pause(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        self.wait(lambda: time.perf_counter() > end)

    def at(self, down: float, across: float) -> tuple[float, float]:
        """A place, by shares of what is in view."""
        seen = self.canvas.camera.visible()
        return seen.top + down * seen.shape[0], seen.left + across * seen.shape[1]

    def teach(self) -> None:
        self.wait(lambda: self.frame)
        self.add_classes(*STREET)
        self.starting, self.stall = self.stall, 0.0
        for number, places in enumerate(STREET.values()):
            self.key(str(number + 1), settle=False)
            self.drag(*(self.at(*place) for place in places), settle=False)
        self.until_drawn(lambda: self.session.status.can_label)

    def brush_moves(self, strokes: int = 6, moves: int = 80) -> float:
        """The 95th percentile of the seconds from when a move is due, at 100 a second, until it is on screen."""
        delays = []
        for stroke in range(strokes):
            path = [self.at(0.92 - 0.02 * stroke + 0.01 * np.sin(n / 5), 0.3 + 0.4 * n / moves) for n in range(moves)]
            self.mouse(QEvent.Type.MouseButtonPress, path[0])
            due = time.perf_counter()
            for place in path[1:]:
                due = max(due + MOVE_SECONDS, time.perf_counter())
                self.pause(due - time.perf_counter())
                sent = time.perf_counter()
                self.mouse(QEvent.Type.MouseMove, place, NONE)
                while self.painted < sent:
                    QApplication.processEvents()
                delays.append(time.perf_counter() - due)
            self.mouse(QEvent.Type.MouseButtonRelease, path[-1], held=NONE)
            self.pause(0.15)
        return float(np.percentile(delays, 95))

    def correction(self, down: float) -> float:
        """Seconds from the end of a stroke until labels that know of it are on screen."""
        self.mouse(QEvent.Type.MouseButtonPress, self.at(down, 0.4))
        self.pause(0.5)
        start, revision = time.perf_counter(), self.session.status.revision
        self.mouse(QEvent.Type.MouseButtonRelease, self.at(down, 0.6), held=NONE)
        self.wait(lambda: self.session.status.revision > revision)
        earlier = self.session.result
        return self.until_drawn(lambda: self.frame.request.result not in (earlier, None), start)


class _OnPaint(QObject):
    def __init__(self, note: Callable[[], object]) -> None:
        super().__init__()
        self._note = note

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint:
            self._note()
        return False


def _streets(data: Path, count: int) -> list[Path]:
    return sorted((data / "camvid/train/images").glob("0006R0*"))[:count]


def small(data: Path, folder: Path, size: float) -> Figures:
    for file in _streets(data, 100):
        shutil.copy(file, folder)
    user = Timed(folder)
    user.window.opener.open_paths([folder])
    user.teach()
    user.settle()
    steps = []
    for _ in range(5):
        start, image = time.perf_counter(), user.session.neighbour(1)
        user.key("D", settle=False)
        steps.append(
            user.until_drawn(lambda i=image: user.frame.request.image.id == i and user.frame.shown.min() >= 0, start)
        )
        user.wait(lambda: not user.session.infos[user.session.neighbour(1)].stale and user.session.result)
    user.key("Ctrl+R", settle=False)
    return {"next": max(steps), "brush": user.brush_moves(), "stall": user.stall, "starting": user.starting}


def photo(data: Path, folder: Path, size: float) -> Figures:
    """Street scenes enlarged to 6000×4000, with grain."""
    grain = np.tile(np.random.default_rng(0).integers(0, 8, (500, 500, 3), np.uint8), (8, 12, 1))
    for number, file in enumerate(_streets(data, 2)):
        pixels = np.asarray(Image.open(file).resize((6000, 4000), Image.Resampling.BICUBIC))
        Image.fromarray(np.minimum(pixels, 247) + grain).save(folder / f"{number}.{'new' if number else 'jpg'}", "JPEG")
    user = Timed(folder)
    user.window.opener.open_paths([folder])
    user.teach()
    user.settle()
    corrections = []
    for number in range(5):
        corrections.append(user.correction(0.95 - 0.03 * number))
        user.settle()
    (folder / "1.new").rename(folder / "1.jpg")
    user.key("F5")
    start, image = time.perf_counter(), user.session.neighbour(1)
    user.key("D", settle=False)
    overlay = user.until_drawn(lambda: user.frame.request.image.id == image and user.frame.predicted.max() >= 0, start)
    user.key("Ctrl+R", settle=False)
    figures = {"overlay": overlay, "correction": float(np.median(corrections)), "brush": user.brush_moves()}
    return figures | {"stall": user.stall}


def huge(data: Path, folder: Path, size: float) -> Figures:
    """A tiled mosaic of the aerial images."""
    side = round(20_000 * size**0.5)
    files = sorted((data / "aerial/train/images").iterdir())
    tiles = [np.asarray(Image.open(file).convert("RGB").resize((512, 512))) for file in files]
    stream = (tiles[number % len(tiles)] for number in range((-(-side // 512)) ** 2))
    tifffile.imwrite(folder / "map.tif", stream, shape=(side, side, 3), dtype=np.uint8, tile=(512, 512))
    user = Timed(folder)
    user.window.opener.open_paths([folder])
    figures = {"view": user.until_drawn(lambda: True)}
    user.key("Ctrl+1")
    user.canvas.set_brush(12)
    user.teach()
    user.settle()
    user.canvas.move_camera(user.canvas.camera.panned(side / 4, side / 4))
    start, seen = time.perf_counter(), user.canvas.camera.visible()
    figures["labelled"] = user.until_drawn(
        lambda: (r := user.frame.request.result) and r.settled and seen.clipped(r.region) == seen, start
    )
    for name, act in (
        ("stroke", lambda: user.drag(user.at(0.5, 0.3), user.at(0.6, 0.7), settle=False)),
        ("undo", lambda: user.key("Ctrl+Z", settle=False)),
        ("accept", lambda: user.key("Return", settle=False)),
    ):
        start, revision = time.perf_counter(), user.session.status.revision
        act()
        figures[name] = user.until_drawn(lambda r=revision: user.frame.request.status.revision > r, start)
        user.settle()
    user.key("Ctrl+F", settle=False)
    user.pause(60 * size)
    return figures | {"peak": user.peak, "stall": user.stall}


def crowd(data: Path, folder: Path, size: float) -> Figures:
    """The folder is left for the caller, which times the program's start on it."""
    count, files = round(100_000 * size), [Path(shutil.copy(file, folder)) for file in _streets(data, 10)]
    for number in range(len(files), count):
        os.link(files[number % len(files)], folder / f"frame {number}.jpg")
    user = Timed(folder)
    user.window.opener.open_paths([folder])
    user.wait(lambda: len(user.session.order) == count)
    user.settle()
    panel, scrolls, filters = user.bench.images, [], []
    for number in range(200):
        start = time.perf_counter()
        panel.view.verticalScrollBar().setValue(number * (60 if number < 100 else count // 5))
        QApplication.processEvents()
        scrolls.append(time.perf_counter() - start)
        user.pause(0.01)
    for text in ("frame 7", "frame 77", "e 9", ""):
        start, order = time.perf_counter(), user.session.order
        user.bench.listing.choose(search=text)
        user.wait(lambda o=order: user.session.order is not o)
        QApplication.processEvents()
        filters.append(time.perf_counter() - start)
    user.pause(6)
    figures = {"scroll": float(np.percentile(scrolls, 95)), "filter": max(filters), "stall": user.stall}
    user.close()
    return figures


def classes(data: Path, folder: Path, size: float) -> Figures:
    """A dab of each of 150 classes on a megapixel."""
    for file in sorted((data / "aerial/train/images").iterdir())[:2]:
        Image.open(file).resize((1000, 1000)).save(folder / file.name)
    with Project(folder) as project:
        project.refresh()
        project.class_editor.add_all(make_classes(f"class {number}" for number in range(150)))
        for number in range(150):
            top, left = 30 + number // 13 * 80, 30 + number % 13 * 74
            project.paint(project.catalogue.ids()[0], Box(top, left, top + 20, left + 40), None, number)
    user = Timed(folder)
    user.open(folder)
    correction = user.correction(0.5)
    user.key("P", "U", "S", "D", "Return")
    return {"correction": correction, "peak": user.peak, "stall": user.stall}


def marathon(data: Path, folder: Path, size: float) -> Figures:
    """Strokes and image changes in turn. The second quarter is compared with the last, as caches fill in the first."""
    for file in _streets(data, 10):
        shutil.copy(file, folder)
    user, random, count = Timed(folder), np.random.default_rng(0), round(2000 * size)
    user.window.opener.open_paths([folder])
    user.teach()
    user.settle()
    delays, memory = [], []
    for number in range(count):
        start = time.perf_counter()
        user.key(str(number % 3 + 1), "E" if number % 5 == 4 else "B", settle=False)
        places = np.array(list(STREET.values())[number % 3]) + random.uniform(-0.03, 0.07, (2, 2))
        user.drag(*(user.at(*place) for place in places), settle=False)
        user.until_drawn(lambda: not user.session.editor.jobs and user.frame.request.status == user.session.status)
        user.key("A" if number // 9 % 2 else "D", settle=False)
        delays.append(user.until_drawn(lambda: user.frame.request.image.id == user.session.image_id, start))
        if number % 200 == 199:
            user.settle()
        memory.append(user.gigabytes)
    (_, early, _, late), (_, before, _, after) = np.array_split(delays, 4), np.array_split(memory, 4)
    return dict(zip(("early", "late", "before", "after"), map(np.median, (early, late, before, after)), strict=True))


def objects(data: Path, folder: Path, size: float) -> Figures:
    """A grid of discs of many sizes, each a predicted object, edited with no engine running."""
    across, pitch = round(317 * size**0.5), 24
    radii = np.random.default_rng(0).uniform(6, 11, (across, 1, across, 1))
    offsets = np.hypot(*np.indices((pitch, pitch)) - pitch // 2)[None, :, None]
    numbers = ((offsets <= radii) * np.arange(1, across**2 + 1, dtype=np.int32).reshape(radii.shape)).reshape(
        across * pitch, -1
    )
    tifffile.imwrite(folder / "discs.tif", (numbers > 0) * np.uint8(200), tile=(512, 512))
    with Project(folder) as project:
        project.refresh()
        cell, [image] = project.add_class("cell", counted=True), project.catalogue.ids()
        project.objects.save_predicted(image, from_numbers(numbers, cell), project.predictions.source())
    del numbers
    user = Timed(folder)
    user.bench.labelling.worker.submit = lambda job: job
    user.window.opener.open_paths([folder])
    figures = {"open": user.until_drawn(lambda: len(user.frame.objects.all) == across**2)}

    def timed(act: Callable[[], object], key: Callable[[RenderRequest], object]) -> float:
        user.settle()
        before, start = key(user.frame.request), time.perf_counter()
        act()
        return user.until_drawn(lambda: key(user.frame.request) != before, start)

    for view, key in (("whole", "Ctrl+F"), ("close", "Ctrl+1")):
        user.key(key)
        times: dict[str, list[float]] = {"pan": [], "select": [], "delete": [], "cut": []}
        for turn in range(5):
            times["pan"].append(
                timed(lambda: user.canvas.move_camera(user.canvas.camera.panned(150, 0)), lambda r: r.near)
            )
            row, column = (np.array(user.at(0.3 + 0.1 * turn, 0.6)) // pitch + 0.5) * pitch
            user.key("Q")
            times["select"].append(timed(partial(user.click, (row, column), settle=False), lambda r: r.selection))
            times["delete"].append(timed(partial(user.key, "Del", settle=False), lambda r: r.status.revision))
            user.key("K")
            line = (row - 12, column + pitch), (row + 12, column + pitch)
            times["cut"].append(timed(partial(user.drag, *line, settle=False), lambda r: r.status.revision))
            if view == "whole":
                user.key(key)
        figures |= {f"{name} {view}": float(np.median(seconds)) for name, seconds in times.items()}
    bar = user.bench.object_bar
    bar.measure.setCurrentText("Size")
    figures["range"] = timed(lambda: bar.measure.activated.emit(1), lambda r: r.selection)
    figures["bulk"] = timed(partial(user.key, "Del", settle=False), lambda r: r.status.revision)
    return figures | {"peak": user.peak}


CASES = {case.__name__: case for case in (small, photo, huge, crowd, classes, marathon, objects)}
