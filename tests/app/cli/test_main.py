import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tifffile

from likewise.app import launch
from likewise.app.cli import COMMANDS, console
from likewise.core.project import Project


@pytest.fixture
def no_display(monkeypatch):
    monkeypatch.setattr(launch, "has_display", lambda: False)


def test_help_lists_the_commands_and_loads_no_heavy_library():
    script = "import sys; from likewise.app.cli import main; main(['--help']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert tuple(re.findall(r"^  ([a-z]+)  ", printed, re.MULTILINE)) == COMMANDS
    assert not {"numpy", "PySide6", "onnxruntime"} & set(printed.split())


def test_the_version_is_shown(desk):
    assert re.fullmatch(r"likewise \d+\.\d+\S*\n", desk.ok("--version").out)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_command_and_option(desk, command):
    manual = (Path(__file__).parents[3] / "docs" / "cli.md").read_text(encoding="utf-8")
    named = [f"likewise {command}", *re.findall(r"^  (--[a-z-]+)", desk.ok(command, "--help").out, re.MULTILINE)]
    assert [name for name in named if name not in manual] == []


def test_a_folder_or_nothing_opens_the_window(desk, monkeypatch):
    opened = []
    monkeypatch.setattr(launch, "run", lambda folder: opened.append(folder) or 0)
    monkeypatch.setenv("LIKEWISE_WEIGHTS", "")
    desk.ok(), desk.ok("new"), desk.ok("ex", "--weights", "masks")
    assert opened == [None, Path("new"), Path("ex")] and Path(os.environ["LIKEWISE_WEIGHTS"]).samefile("masks")
    assert "Did you mean `likewise label`?" in desk.run("lable", "new").error


def test_the_window_without_a_display_is_one_line(desk, no_display):
    assert "no display" in desk.run("new").error


def test_wrong_usage_an_interruption_and_a_fault_have_their_own_status(desk, monkeypatch):
    def raising(error):
        def fail(*_, **__):
            raise error

        monkeypatch.setattr("likewise.core.batch.from_examples", fail)
        return desk.label()

    assert desk.run("label", "new").status == 2
    assert raising(KeyboardInterrupt()).status == 130
    fault = raising(IndexError("two\nlines"))
    assert fault.status == 1 and len(fault.err.splitlines()) == 1 and "LIKEWISE_DEBUG" in fault.err


def test_progress_is_lines_in_a_log_and_a_bar_on_a_terminal(desk, monkeypatch):
    monkeypatch.setattr(console, "LOG_SECONDS", -1)
    assert "Labelling: 2 of 3\n" in desk.label().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "3/3" in desk.label(out="again").err


def test_the_demo_without_a_display_writes_masks_and_overlays(desk, no_display):
    ran = desk.ok("demo", "demo", "--engine", "classic")
    assert all(str(Path("demo", name)) in ran.out for name in ("masks", "overlays"))
    masks = sorted(Path("demo/masks").glob("*.png"))
    assert len(masks) == len(desk.files("demo/overlays")) == 4
    with Project("demo") as project:
        assert [info.state for info in project.images()] == ["painted"] + ["predicted"] * 3
        gland, stroma = map(project.class_names.index, ("gland", "stroma"))
    unpainted = desk.mask(masks[1])
    assert (unpainted[90:190, 30:90] == gland).mean() > 0.8 and (unpainted[90:190, 170:] == stroma).mean() > 0.8


def test_the_demo_opens_as_it_was_left_and_takes_no_one_elses_folder(desk, monkeypatch):
    monkeypatch.setattr(launch, "run", lambda folder: 0)
    desk.ok("demo", "demo")
    with Project("demo") as project:
        project.undo()
        pixels = project.class_pixels()
    desk.ok("demo", "demo")
    with Project("demo") as project:
        assert project.class_pixels() == pixels
    assert "not empty" in desk.run("demo", "new").error


def test_the_other_samples_count_every_coin_and_label_every_plane(desk):
    desk.ok("demo", "coins", "--sample", "objects", "--no-window", "--engine", "classic")
    with Project("coins") as project:
        assert [len(project.objects.shown(info.id)) for info in project.images()] == [12, 12]
    desk.ok("demo", "cells", "--sample", "volume", "--no-window", "--engine", "classic")
    labels = tifffile.imread("cells/masks/synthetic cells.tif")
    assert labels.shape == (24, 224, 288) and labels[17, [166, 166, 110], [78, 105, 130]].tolist() == [2, 1, 0]
    assert "Choose from regions" in desk.run("demo", "other", "--sample", "cats").error
