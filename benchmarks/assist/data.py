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

from likewise.core import Labeler, read_image
from likewise.core.assist import doubtful_regions
from likewise.core.batch import confidence_of
from likewise.core.classes import make_classes
from likewise.core.metrics import Scores
from likewise.core.project import Project

from ..common import signed
from ..tasks import pixels


def images(folder: Path, split: str, count: int = 10**9) -> list[Path]:
    return pixels.evenly(sorted((folder / split / "images").iterdir()), count)


def truth(image: Path) -> np.ndarray:
    return signed(pixels.truth(image))


def more_full(folder: Path) -> list[Path]:
    """The labelled images of the `more-full` task."""
    return images(folder, "train", 80 if len(pixels.class_names(folder)) > 20 else 20)


@contextmanager
def project_of(folder: Path, paths: Sequence[Path]) -> Iterator[Project]:
    """A temporary project with a set's classes and copies of some of its images."""
    with tempfile.TemporaryDirectory() as temporary:
        for path in paths:
            shutil.copyfile(path, Path(temporary) / path.name)
        with Project(temporary) as project:
            project.add_images(path.name for path in paths)
            project.class_editor.add_all(make_classes(pixels.class_names(folder)))
            yield project


def give_masks(project: Project, masks: Mapping[Path, np.ndarray]) -> None:
    project.editor.import_labels(project.classes, ((project.find(path.name), mask) for path, mask in masks.items()))


class Mark(NamedTuple):
    confidence: float
    wrong: float  # the share of an image's pixels
    wrong_in_doubt: float  # and of those in its most doubtful region; NaN if none of them is labelled


class Run(NamedTuple):
    miou: float
    images: list[Mark]


@cache
def test_run(folder: Path, taught: tuple[Path, ...]) -> Run:
    """How an engine that was taught the full masks of these images does on the test images."""
    labeler, scores, marks = Labeler(pixels.class_names(folder)), Scores(pixels.class_names(folder)), []
    for path in taught:
        labeler.teach(path.name, read_image(path), truth(path))
    for path in pixels.test_set(folder):
        true, result = truth(path), labeler.label(read_image(path))
        scores.add(true, result.labels)
        wrong = np.ma.masked_where(true < 0, result.labels != true)
        inside = next((wrong[box.slices].compressed() for box in doubtful_regions(result)), [])
        marks.append(Mark(confidence_of(result), wrong.mean(), np.mean(inside) if len(inside) else np.nan))
    return Run(scores.summary()["miou"], marks)
