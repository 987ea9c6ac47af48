"""The estimated mIoU beside the true one, on the `more-full` tasks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from likewise.core.assist import estimate_accuracy

from .data import beside, give_masks, heading, line, more_full, project_of, test_run, truth


def measure(folders: Sequence[Path], tests: int) -> Iterator[str]:
    yield heading("set", "estimate", "its standard error", "on the test images", "difference", "target")
    for folder in folders:
        paths = more_full(folder)
        with project_of(folder, paths) as project:
            give_masks(project, {path: truth(path) for path in paths})
            estimate = estimate_accuracy(project)
        gap = estimate.miou - (true := test_run(folder, tuple(paths), tests).miou)
        yield line(folder.name, estimate.miou, estimate.error, true, f"{gap:+.1f}", beside("within 5", abs(gap) <= 5))
