"""Volumes and video, filled in from a few planes through the command line."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile

from .common import Bench, Rows, likewise, run
from .tasks import stacks as task


def stacks(bench: Bench) -> Rows:
    yield "set", "mIoU", "of the worst sequence", "CPU seconds a plane, start-up and training included"
    for name in bench.sets(("vnc", "hippocampus", "davis"), "stack.json"):
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            task.make(bench.data / name, folder)
            start = sum(os.times()[2:4])
            found = {path.stem: _filled(bench, path) for path in sorted((folder / "images").iterdir())}
        seconds = (sum(os.times()[2:4]) - start) / sum(map(len, found.values()))
        yield name, *task.scores(bench.data / name, found).values(), round(seconds, 2)


def _filled(bench: Bench, stack: Path) -> np.ndarray:
    """The labels of one stack, from its own given planes alone."""
    job = stack.parents[1] / "jobs" / stack.stem
    for part in ("images", "labels"):
        (job / part).mkdir(parents=True)
        shutil.move(stack.parents[1] / part / stack.name, job / part)
    examples = "--examples", job / "images", job / "labels", "--classes", stack.parents[1] / "classes.txt"
    run(likewise("label", job / "images", "--out", job / "out", *examples, *bench.options))
    return tifffile.imread(job / "out" / stack.name)
