import os
import subprocess
import sys

import pytest

from likewise.app import launch
from likewise.core.errors import LikewiseError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")


@pytest.fixture
def no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)


def test_without_a_display_the_command_that_needs_none_is_named(no_display):
    with pytest.raises(LikewiseError, match="likewise label"):
        launch.run(None)


def test_a_missing_library_is_named_with_its_package(no_display, monkeypatch):
    monkeypatch.setenv("DISPLAY", "unused")
    monkeypatch.setattr(launch, "_loads", lambda library: "cursor" not in library and "icccm" not in library)
    with pytest.raises(LikewiseError, match=r"apt install libxcb-cursor0 libxcb-icccm4$"):
        launch.run(None)


def started(tmp_path, script, **variables):
    environment = {**os.environ, "XDG_CONFIG_HOME": str(tmp_path), **variables}
    command = [sys.executable, "-c", f"from likewise.app import launch\n{script}"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def test_a_display_that_qt_cannot_use_is_an_error_and_no_abort(tmp_path):
    process = started(tmp_path, "launch.run(None)", QT_QPA_PLATFORM="nothing")
    assert process.returncode == 1 and "can't open a window" in process.stderr


def test_an_error_on_the_gui_thread_shows_and_a_signal_closes_cleanly(tmp_path, images):
    script = f"""
import os, signal, sys
from pathlib import Path
from PySide6.QtCore import QTimer

def start(start=launch.start):
    application, window = start()
    def leave():
        print(window.banners.texts["error"], "torch" in sys.modules, flush=True)
        os.kill(os.getpid(), signal.SIGTERM)
    window.session.image_changed.connect(lambda: window.session.image and (QTimer.singleShot(0, leave), 1 / 0))
    return application, window

launch.start = start
sys.exit(launch.run(Path({str(images)!r})))
"""
    process = started(tmp_path, script, QT_QPA_PLATFORM="offscreen")
    assert (process.returncode, process.stdout) == (0, "Something went wrong: division by zero False\n")
    assert not list(images.glob(".*lock"))
