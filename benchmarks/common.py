"""What the benchmarks share: the data folder, and the ways of running Likewise on a task."""

from __future__ import annotations

import csv
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from likewise.core import Labeler, read_image

from .tasks import pixels

SETS = ("camvid", "msrc21", "aerial", "membranes", "blood")
OBJECT_SETS = ("nuclei", "histology", "particles", "aircraft", "neurites")
Rows = Iterator[Sequence[object]]  # of a table; the first is its heading


def signed(labels: np.ndarray) -> np.ndarray:
    """A label map of the tasks as int16, with -1 for their 255."""
    return np.where(labels == pixels.UNLABELLED, -1, labels.astype(np.int16))


def likewise(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "likewise.app.cli", *map(str, arguments)]


def label_command(task: Path, *options: str) -> list[str]:
    """`likewise label` on a folder that `pixels.make` wrote. The masks go to its `out`."""
    examples = ["--examples", task / "train/images", task / "train/labels", "--classes", task / "classes.txt"]
    return likewise("label", task / "test/images", "--out", task / "out", *examples, *options)


def run(command: list[str]) -> None:
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)}\n{process.stderr}")


def recorded(name: str) -> list[dict[str, str]]:
    """The baselines' scores in a file of `recorded/`."""
    with (Path(__file__).parent / "recorded" / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@dataclass(frozen=True)
class Bench:
    """The command line's choices."""

    data: Path
    chosen: Sequence[str] = ()  # sets; none for each benchmark's usual ones
    tasks: Sequence[str] = ()  # likewise
    engine: str = "default"
    quick: bool = False
    plot: Path | None = None

    def sets(self, usual: Sequence[str] = SETS, needs: str = "train/labels") -> list[str]:
        """The chosen sets, or else the usual ones, that the data folder has."""
        return [name for name in self.chosen or usual if (self.data / name / needs).exists()]

    def among(self, tasks: Iterable[str]) -> list[str]:
        return [task for task in tasks if task in self.tasks or not self.tasks]

    @property
    def options(self) -> list[str]:
        """For `likewise label`."""
        return ["--engine", self.engine, *["--quick"] * self.quick]

    def through_command(self, name: str, task: Path) -> float:
        run(label_command(task, *self.options))
        return pixels.score(self.data / name, task / "out")["miou"]

    def taught(self, name: str, examples: str | Iterable[tuple[Path, np.ndarray]], **options: Any) -> Labeler:
        """A `Labeler` that knows a task's training images, or the given ones."""
        labeler = Labeler(pixels.class_names(self.data / name), self.engine, **options)
        for path, labels in pixels.training_set(self.data / name, examples) if isinstance(examples, str) else examples:
            labeler.teach(path.name, read_image(path), signed(labels))
        return labeler

    def every(self, name: str, split: str) -> list[Path]:
        return sorted((self.data / name / split / "images").iterdir())

    def tests(self, name: str) -> list[Path]:
        return pixels.test_set(self.data / name)

    def miou(self, name: str, pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
        return pixels.scores(pairs, len(pixels.class_names(self.data / name)))["miou"]

    def score(self, name: str, labeler: Labeler, paths: Iterable[Path]) -> float:
        return self.miou(name, ((pixels.truth(path), labeler.label(read_image(path)).labels) for path in paths))
