"""Whether doubt points at mistakes, within an image and among images. The engine is taught the `more-full` task."""

from __future__ import annotations

import numpy as np

from ..common import Bench, Rows
from .data import more_full, test_run


def doubt(bench: Bench) -> Rows:
    yield ("wrong pixels, %", "all", "most doubtful region", "least confident quarter", "most confident quarter")
    for folder in (bench.data / name for name in bench.sets()):
        marks = sorted(test_run(folder, tuple(more_full(folder))).images)
        quarter = -(-len(marks) // 4)
        wrong = [mark.wrong for mark in marks]
        shares = wrong, [mark.wrong_in_doubt for mark in marks], wrong[:quarter], wrong[-quarter:]
        yield (folder.name, *(100 * float(np.nanmean(each)) for each in shares))
