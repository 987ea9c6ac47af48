"""Starts the window. Importing this loads no Qt, so the command line can ask `has_display` for nothing."""

from __future__ import annotations

import ctypes
import gc
import os
import signal
import sys
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from likewise.core.errors import LikewiseError

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

    from .shell.window import MainWindow

# What Qt loads and a bare Linux may lack, with the Debian and Ubuntu package of each.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
X11_LIBRARIES = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
LEAVING_SECONDS = 1.0


def has_display() -> bool:
    """Whether there is a screen to open a window on."""
    if sys.platform in ("win32", "darwin"):
        return True
    return any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))


def check_system() -> None:
    """Raise `LikewiseError` for the causes for which Qt would abort the process."""
    if not has_display():
        raise LikewiseError("There is no display to open a window on. `likewise label` works without one.")
    if sys.platform != "linux":
        return
    platform = os.environ.get("QT_QPA_PLATFORM") or ("wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb")
    needed = QT_LIBRARIES | (X11_LIBRARIES if platform == "xcb" else {})
    if missing := {library: package for library, package in needed.items() if not _loads(library)}:
        raise LikewiseError(
            f"The window needs system libraries that are missing: {', '.join(missing)}. "
            f"On Debian or Ubuntu: sudo apt install {' '.join(missing.values())}"
        )


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def start(preferences: Path | None = None) -> tuple[QApplication, MainWindow]:
    """The application and its window, not yet shown. `preferences` is a file to use in place of the user's own."""
    check_system()
    from PySide6.QtCore import QSettings, Qt, QTimer, QtMsgType, qInstallMessageHandler
    from PySide6.QtWidgets import QApplication

    def leave_if_fatal(kind: QtMsgType, _: object, text: str) -> None:
        if kind == QtMsgType.QtFatalMsg:
            display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
            print(f"Error: Qt can't open a window on the display {display}.", file=sys.stderr, flush=True)
            os._exit(1)
        print(text, file=sys.stderr)

    gc.disable()
    # The engine's thread must hand the interpreter over well within one frame of a brush stroke.
    sys.setswitchinterval(0.0005)
    qInstallMessageHandler(leave_if_fatal)
    application = QApplication(["likewise"])
    qInstallMessageHandler(None)
    application.setApplicationName("Likewise")
    # Or Qt would drop the mouse moves that wait during a busy moment, and a curved stroke would cut its corner.
    application.setAttribute(Qt.ApplicationAttribute.AA_CompressHighFrequencyEvents, False)

    from .shell.window import MainWindow

    window = MainWindow(preferences and QSettings(str(preferences), QSettings.Format.IniFormat))
    sys.excepthook = lambda _kind, error, _trace: window.banners.report(error)
    ticks, modules = count(1), 0

    def collect() -> None:
        """Collect garbage here, because on another thread it could destroy a widget. What imports made is spared."""
        nonlocal modules
        if modules != (modules := len(sys.modules)):
            gc.freeze()
        gc.collect(1 if next(ticks) % 20 else 2)

    timer = QTimer(application, interval=250)  # it also lets Python notice Ctrl+C
    timer.timeout.connect(collect)
    timer.start()
    return application, window


def run(folder: Path | None) -> int:
    """Show the window on a folder of images, or empty, until it is closed. Returns the exit status."""
    application, window = start()
    from PySide6.QtCore import QTimer

    from .jobs.worker import Job

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: QTimer.singleShot(0, window.close))
    if folder is not None:
        window.opener.open_paths([folder])
    window.show()
    QTimer.singleShot(1500, lambda: window.session.chores.submit(Job(lambda: import_module("pyqtgraph"))))
    status = application.exec()
    window.preferences.sync()
    if not all(worker.join(LEAVING_SECONDS) for worker in window.session.workers):
        # The project is closed. A thread that is still compiling or downloading would crash the interpreter's exit.
        os._exit(status)
    return status
