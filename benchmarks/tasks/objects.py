"""Finding objects from a few outlines. An object mask is an integer H×W array, with 0 for no object."""

from __future__ import annotations

import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

from .pixels import evenly

TASKS = {"some-objects": 5, "few-objects": 5, "more-objects": 20}  # labelled images per task
SOME = 4  # in some-objects, so many objects of each image are outlined, and nothing else is said
UNLABELLED = 65535
TEST_IMAGES = 20
THRESHOLDS = np.arange(0.5, 0.96, 0.05)


def truth(image: Path) -> np.ndarray:
    return np.array(Image.open(image.parent.parent / "objects" / f"{image.stem}.png")).astype(np.int32)


def some(objects: np.ndarray) -> np.ndarray:
    chosen = np.random.default_rng(0).permutation(np.setdiff1d(objects, [0]))[:SOME]
    return np.where(np.isin(objects, chosen), objects, UNLABELLED)


def training_set(data: Path, task: str) -> list[tuple[Path, np.ndarray]]:
    images = evenly(sorted((data / "train" / "images").iterdir()), TASKS[task])
    return [(path, some(truth(path)) if task == "some-objects" else truth(path)) for path in images]


def test_set(data: Path) -> list[Path]:
    return evenly(sorted((data / "test" / "images").iterdir()), TEST_IMAGES)


def overlaps(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The IoU of each true object with each predicted one. 0 is no object."""
    rows, columns = (np.searchsorted(np.union1d(a, [0]), a).ravel() for a in (true, predicted))
    shared = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(shared, (rows, columns), 1)
    return (shared / np.maximum(shared.sum(1, keepdims=True) + shared.sum(0) - shared, 1))[1:, 1:]


def scores(pairs: list[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """In percent: mean F1 at IoU 0.5, mean TP/(TP+FP+FN) over IoU 0.5 to 0.95, and the median count error."""
    rows = []
    for true, predicted in pairs:
        iou = overlaps(true, predicted)
        hits = (iou[linear_sum_assignment(-iou)][:, None] > THRESHOLDS).sum(0)
        wanted, found = iou.shape
        rows.append(
            [2 * hits[0] / (wanted + found), np.mean(hits / (wanted + found - hits)), abs(found - wanted) / wanted]
        )
    means = 100 * np.mean(rows, 0)
    return {
        "f1": round(float(means[0]), 1),
        "msa": round(float(means[1]), 1),
        "count": round(100 * float(np.median(rows, 0)[2]), 1),
    }


def make(data: Path, task: str, out: Path) -> None:
    for folder in ("train/images", "train/objects", "test/images"):
        (out / folder).mkdir(parents=True)
    for image, objects in training_set(data, task):
        shutil.copyfile(image, out / "train" / "images" / image.name)
        Image.fromarray(objects.astype(np.uint16)).save(out / "train" / "objects" / f"{image.stem}.png")
    for image in test_set(data):
        shutil.copyfile(image, out / "test" / "images" / image.name)


def score(data: Path, predictions: Path) -> dict[str, float]:
    found = {path.stem: path for path in predictions.iterdir() if path.suffix in (".png", ".tif")}
    return scores([(truth(path), np.array(Image.open(found[path.stem]))) for path in test_set(data)])
