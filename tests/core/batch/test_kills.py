import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from likewise.core.batch import import_into, survey_for
from likewise.core.classes import make_classes
from likewise.core.project import Project

SHAPE, IMAGES, KILLS = (48, 600), 4, 200  # two tiles an image
KINDS = ["paint", "paint", "import", "import", "export", "export", "undo", "reopen"]


def after(history, step, sources):
    """The states that undo would walk back through, the present one last."""
    kind, *values = step
    if kind == "undo":
        return history[:-1]
    labels = sources[values[0]] if kind == "import" else history[-1].copy()
    if kind == "paint":
        image, (top, left, bottom, right), value = values
        labels[image - 1, top:bottom, left:right] = value
    return history if np.array_equal(labels, history[-1]) else [*history, labels]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="200 fresh interpreters would take minutes")
def test_a_kill_at_any_moment_loses_no_finished_gesture_and_leaves_no_half_written_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    sources = {name: random.integers(0, 3, (IMAGES, 12, 60), np.uint8).repeat(4, 1).repeat(10, 2) for name in "ABC"}
    for folder, maps in {"images": sources["A"] * 80, **sources}.items():
        Path(folder).mkdir()
        for number, pixels in enumerate(maps):
            Image.fromarray(pixels).save(f"{folder}/{number}.png")
    with Project("images") as project:
        project.refresh()
        import_into(project, survey_for(project, "A", classes=make_classes("xyz")))

    def step(kind, turn=0):
        if kind == "paint":
            box = np.array([0, 400, 25, 520]) + random.integers(0, 20, 4)
            return [kind, int(random.integers(IMAGES)) + 1, box.tolist(), int(random.integers(3))]
        return [kind, {"import": "ABC"[random.integers(3)], "export": ("npy", "masks")[turn]}.get(kind)]

    history, exported, cut_short = [sources["A"]], set(), Counter()
    command = [sys.executable, Path(__file__).with_name("victim.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as victims:
        for kill in range(KILLS):
            kind = KINDS[kill % len(KINDS)] if kill > 20 else "paint"
            steps = [step("import"), step(kind), step("paint"), step(kind, 1)]
            print(json.dumps([steps, random.random()]), file=victims.stdin)
            finished, status = victims.stdout.readline().rsplit(" ", 1)
            assert int(status) == -signal.SIGALRM and len(finished) >= 3
            cut_short[kind] += len(finished) == 3

            for done in steps:
                before, history = history, after(history, done, sources)
                exported |= {labels.tobytes() for labels in history[-1]} if done[0] == "export" else set()
            with Project("images", read_only=True) as project:
                found = [project.labels(image + 1)[:, :] for image in range(IMAGES)]
            if len(finished) == 3 and np.array_equal(found, before[-1]):
                history = before
            assert np.array_equal(found, history[-1]), (kill, steps)
            for path in Path("out").glob("[0-9]*") if kind == "export" else ():
                labels = np.load(path) if path.suffix == ".npy" else np.array(Image.open(path))
                assert labels.astype(np.uint8).tobytes() in exported, path
    assert min(cut_short[kind] for kind in ("paint", "import", "export")) >= 10, cut_short
