"""The tasks, and the ways of running Likewise on them."""

from __future__ import annotations

import csv
import importlib
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from likewise.core import Labeler, read_image

SETS = ("camvid", "msrc21", "aerial", "membranes", "blood")
Rows = Iterator[Sequence[object]]


def signed(labels: np.ndarray) -> np.ndarray:
    """A label map of the tasks, with -1 for their 255."""
    return np.where(labels == 255, -1, labels.astype(np.int16))


def label_command(task: Path, *options: str) -> list[str]:
    """`likewise label` on a folder that `tasks.make` wrote. The masks go to its `out`."""
    examples = ["--examples", task / "train/images", task / "train/labels", "--classes", task / "classes.txt"]
    arguments = ["label", task / "test/images", "--out", task / "out", *examples, *options]
    return [sys.executable, "-m", "likewise.app.cli", *map(str, arguments)]


class Bench:
    def __init__(self, data: Path, sets: Sequence[str]) -> None:
        self.data, self.sets, self.folder = data, sets, data.parent / "bench"
        sys.path.append(str(self.folder))
        self.tasks: Any = importlib.import_module("tasks")

    def table(self, name: str) -> list[dict[str, str]]:
        with (self.folder / name).open(encoding="utf-8") as file:
            return [row for row in csv.DictReader(file) if row["data"] in self.sets]

    def through_command(self, name: str, task: Path, *options: str) -> float:
        subprocess.run(label_command(task, *options), check=True, capture_output=True)
        return self.tasks.score(self.data / name, task / "out")["miou"]

    def taught(self, name: str, examples: str | Iterable[tuple[Path, np.ndarray]], **options: Any) -> Labeler:
        """A `Labeler` that knows a task's training images, or the given ones."""
        labeler = Labeler(self.tasks.class_names(self.data / name), **options)
        for path, labels in (
            self.tasks.training_set(self.data / name, examples) if isinstance(examples, str) else examples
        ):
            labeler.teach(path.name, read_image(path), signed(labels))
        return labeler

    def every(self, name: str, split: str) -> list[Path]:
        return sorted((self.data / name / split / "images").iterdir())

    def tests(self, name: str) -> list[Path]:
        return self.tasks.test_set(self.data / name)

    def miou(self, name: str, pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
        return self.tasks.scores(pairs, len(self.tasks.class_names(self.data / name)))["miou"]

    def score(self, name: str, labeler: Labeler, paths: Iterable[Path]) -> float:
        return self.miou(name, ((self.tasks.truth(path), labeler.label(read_image(path)).labels) for path in paths))
