"""The score from half as many images, chosen by the ranking, beside that of the `more-full` task."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from likewise.core.assist import rank_images

from .data import beside, give_masks, heading, images, line, more_full, project_of, test_run, truth

ROUNDS = 5


def chosen(folder: Path, count: int) -> list[Path]:
    """In five rounds, the user labels the first images of the ranking in full."""
    paths, taught = {path.name: path for path in images(folder, "train")}, []
    with project_of(folder, list(paths.values())) as project:
        for _ in range(ROUNDS):
            new = [paths[project.info(image).path] for image in rank_images(project)[: count // ROUNDS]]
            give_masks(project, {path: truth(path) for path in new})
            taught += new
    return taught


def measure(folders: Sequence[Path], tests: int) -> Iterator[str]:
    yield heading("set", "images", "chosen", "evenly spaced", "random", "`more-full`, twice as many", "target")
    rows = []
    for folder in folders:
        full, paths = more_full(folder), images(folder, "train")
        half = len(full) // 2
        random = [paths[index] for index in np.random.default_rng(0).permutation(len(paths))[:half]]
        choices = chosen(folder, half), images(folder, "train", half), random, full
        rows.append([test_run(folder, tuple(taught), tests).miou for taught in choices])
        yield line(folder.name, half, *rows[-1], "")
    means = np.mean(rows, 0).tolist()
    yield line("mean", "", *means, beside("chosen ≥ `more-full`", means[0] >= means[-1]))
