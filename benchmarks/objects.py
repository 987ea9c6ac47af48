"""Finding objects from a few outlines, through the command line."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

from .common import OBJECT_SETS, Bench, Rows, likewise, run
from .tasks import objects as tasks


def objects(bench: Bench) -> Rows:
    yield "set", "task", "F1 at IoU 0.5", "mean accuracy over IoU", "count error, %"
    for name in bench.sets(OBJECT_SETS, "train/objects"):
        for task in bench.among(tasks.TASKS):
            with TemporaryDirectory() as temporary:
                tasks.make(bench.data / name, task, folder := Path(temporary))
                examples = "--examples", folder / "train/images", folder / "train/objects", "--objects"
                run(likewise("label", folder / "test/images", "--out", folder / "out", *examples, *bench.options))
                yield name, task, *tasks.score(bench.data / name, folder / "out").values()
