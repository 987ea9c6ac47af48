"""Whether doubt points at mistakes, within an image and among images. The engine is taught the `more-full` task."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from .data import heading, line, more_full, test_run


def measure(folders: Sequence[Path], tests: int) -> Iterator[str]:
    yield heading("wrong pixels, %", "all", "most doubtful region", "least confident quarter", "most confident quarter")
    for folder in folders:
        marks = sorted(test_run(folder, tuple(more_full(folder)), tests).images)
        quarter = -(-len(marks) // 4)
        wrong = [mark.wrong for mark in marks]
        shares = wrong, [mark.wrong_in_doubt for mark in marks], wrong[:quarter], wrong[-quarter:]
        yield line(folder.name, *(100 * float(np.nanmean(each)) for each in shares))
