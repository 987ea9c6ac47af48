"""The data sets, and projects made from them."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from likewise.core import Labeler, read_image
from likewise.core.assist import doubtful_regions
from likewise.core.assist.common import evenly
from likewise.core.batch import confidence_of
from likewise.core.classes import make_classes, read_classes
from likewise.core.metrics import Scores
from likewise.core.project import Project


def images(folder: Path, split: str, count: int = 10**9) -> list[Path]:
    return evenly(sorted((folder / split / "images").iterdir()), count)


def names(folder: Path) -> list[str]:
    return read_classes(folder / "classes.txt")


def truth(image: Path) -> np.ndarray:
    labels = np.array(Image.open(image.parent.parent / "labels" / f"{image.stem}.png"), np.int16)
    return np.where(labels == 255, np.int16(-1), labels)


def more_full(folder: Path) -> list[Path]:
    """The labelled images of the `more-full` task."""
    return images(folder, "train", 80 if len(names(folder)) > 20 else 20)


@contextmanager
def project_of(folder: Path, paths: Sequence[Path]) -> Iterator[Project]:
    """A temporary project with a set's classes and copies of some of its images."""
    with tempfile.TemporaryDirectory() as temporary:
        for path in paths:
            shutil.copyfile(path, Path(temporary) / path.name)
        with Project(temporary) as project:
            project.add_images(path.name for path in paths)
            project.add_classes(make_classes(names(folder)))
            yield project


def give_masks(project: Project, masks: Mapping[Path, np.ndarray]) -> None:
    project.import_labels(project.classes, ((project.find(path.name), mask) for path, mask in masks.items()))


class Mark(NamedTuple):
    confidence: float
    wrong: float  # the share of an image's pixels
    wrong_in_doubt: float  # and of those in its most doubtful region; NaN if none of them is labelled


class Run(NamedTuple):
    miou: float
    images: list[Mark]


@cache
def test_run(folder: Path, taught: tuple[Path, ...], count: int) -> Run:
    """How an engine that was taught the full masks of these images does on `count` test images."""
    labeler, scores, marks = Labeler(names(folder)), Scores(names(folder)), []
    for path in taught:
        labeler.teach(path.name, read_image(path), truth(path))
    for path in images(folder, "test", count):
        true, result = truth(path), labeler.label(read_image(path))
        scores.add(true, result.labels)
        wrong = np.ma.masked_where(true < 0, result.labels != true)
        inside = next((wrong[box.slices].compressed() for box in doubtful_regions(result)), [])
        marks.append(Mark(confidence_of(result), wrong.mean(), np.mean(inside) if len(inside) else np.nan))
    return Run(scores.summary()["miou"], marks)


def line(*cells: object) -> str:
    return "| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |"


def heading(*cells: str) -> str:
    return f"{line(*cells)}\n{'|---' * len(cells)}|"


def beside(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'missed'}"
