"""Labelling pixels from a few strokes or masks. Label maps are uint8 H×W, with 255 unlabelled."""

from __future__ import annotations

import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.morphology import skeletonize

UNLABELLED = 255
TASKS = {"few-strokes": 5, "few-full": 5, "more-full": 20}  # labelled images per task
TEST_IMAGES = 40
STROKE_REACH = 30  # pixels from a region's deepest point
STROKES_PER_CLASS = 4


def class_names(data: Path) -> list[str]:
    return (data / "classes.txt").read_text(encoding="utf-8").splitlines()


def evenly(paths: list[Path], count: int) -> list[Path]:
    count = min(count, len(paths))
    return [paths[int((i + 0.5) * len(paths) / count)] for i in range(count)]


def truth(image: Path) -> np.ndarray:
    return np.array(Image.open(image.parent.parent / "labels" / f"{image.stem}.png"))


def stroke(region: np.ndarray) -> np.ndarray:
    """A short stroke, three pixels wide, along the middle of a region."""
    rows, cols = np.indices(region.shape)
    depth = ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    spine = skeletonize(region)
    row, col = np.unravel_index(np.argmax(depth * spine), depth.shape)
    spine &= np.hypot(rows - row, cols - col) <= STROKE_REACH
    return ndimage.binary_dilation(spine) & region


def strokes(labels: np.ndarray) -> np.ndarray:
    """One stroke in each of every class's largest regions."""
    drawn = np.full_like(labels, UNLABELLED)
    for class_id in np.setdiff1d(labels, [UNLABELLED]):
        regions, _ = ndimage.label(labels == class_id)
        areas = np.bincount(regions.ravel())[1:]
        for index in np.argsort(-areas, kind="stable")[:STROKES_PER_CLASS]:
            if areas[index] >= 30:
                drawn[stroke(regions == index + 1)] = class_id
    return drawn


def training_set(data: Path, task: str) -> list[tuple[Path, np.ndarray]]:
    """Sets of more than 20 classes get four times the images, so that most classes occur."""
    count = TASKS[task] * (4 if len(class_names(data)) > 20 else 1)
    images = evenly(sorted((data / "train" / "images").iterdir()), count)
    return [(p, strokes(truth(p)) if task.endswith("strokes") else truth(p)) for p in images]


def test_set(data: Path) -> list[Path]:
    return evenly(sorted((data / "test" / "images").iterdir()), TEST_IMAGES)


def scores(pairs: list[tuple[np.ndarray, np.ndarray]], classes: int) -> dict[str, float]:
    """Percentages over (truth, prediction) pairs; a prediction outside the classes is an error."""
    confusion = np.zeros((classes, classes + 1))
    for true, predicted in pairs:
        known = true != UNLABELLED
        cells = true[known].astype(int) * (classes + 1) + np.minimum(predicted[known], classes)
        confusion += np.bincount(cells, minlength=confusion.size).reshape(confusion.shape)
    hits, actual, claimed = confusion.diagonal(), confusion.sum(1), confusion.sum(0)[:classes]
    present = actual > 0
    return {
        "global": round(100 * float(hits.sum() / actual.sum()), 1),
        "class": round(100 * float(np.mean(hits[present] / actual[present])), 1),
        "miou": round(100 * float(np.mean(hits[present] / (actual + claimed - hits)[present])), 1),
    }


def make(data: Path, task: str, out: Path) -> None:
    for folder in ("train/images", "train/labels", "test/images"):
        (out / folder).mkdir(parents=True)
    shutil.copyfile(data / "classes.txt", out / "classes.txt")
    for image, labels in training_set(data, task):
        shutil.copyfile(image, out / "train" / "images" / image.name)
        Image.fromarray(labels).save(out / "train" / "labels" / f"{image.stem}.png")
    for image in test_set(data):
        shutil.copyfile(image, out / "test" / "images" / image.name)


def score(data: Path, predictions: Path) -> dict[str, float]:
    pairs = [(truth(p), np.array(Image.open(predictions / f"{p.stem}.png"))) for p in test_set(data)]
    return scores(pairs, len(class_names(data)))
