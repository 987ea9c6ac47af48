"""The estimated mIoU beside the true one, on the `more-full` tasks."""

from __future__ import annotations

from likewise.core.assist import estimate_accuracy

from ..common import Bench, Rows
from .data import give_masks, more_full, project_of, test_run, truth


def stopping(bench: Bench) -> Rows:
    yield ("set", "estimate", "its standard error", "on the test images", "difference")
    for folder in (bench.data / name for name in bench.sets()):
        paths = more_full(folder)
        with project_of(folder, paths) as project:
            give_masks(project, {path: truth(path) for path in paths})
            estimate = estimate_accuracy(project)
        gap = estimate.miou - (true := test_run(folder, tuple(paths)).miou)
        yield (folder.name, estimate.miou, estimate.error, true, f"{gap:+.1f}")
