"""Filling in volumes and video from a few planes. Each sequence is a job of its own."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

UNLABELLED = 255


def about(data: Path) -> dict:
    """`axis` is Z or T, `given` the first labelled plane and the step, `spacing` the voxel size (z, y, x)."""
    return json.loads((data / "stack.json").read_text(encoding="utf-8"))


def sequences(data: Path) -> list[Path]:
    return sorted(path for path in data.iterdir() if path.is_dir())


def planes(folder: Path) -> np.ndarray:
    return np.stack([np.array(Image.open(path)) for path in sorted(folder.iterdir())])


def given(data: Path, count: int) -> np.ndarray:
    first, step = about(data)["given"]
    return np.isin(np.arange(count), np.arange(first, count, step))


def mean_iou(true: np.ndarray, predicted: np.ndarray) -> float:
    """Over the classes that occur, leaving out class 0."""
    present = np.setdiff1d(true, [0])
    return float(
        np.mean([((true == k) & (predicted == k)).sum() / ((true == k) | (predicted == k)).sum() for k in present])
    )


def scores(data: Path, predictions: dict[str, np.ndarray]) -> dict[str, float]:
    """The mean over sequences, on the planes that were not given, in percent."""
    each = []
    for sequence in sequences(data):
        true = planes(sequence / "labels")
        rest = ~given(data, len(true))
        each.append(mean_iou(true[rest], predictions[sequence.name][rest]))
    return {"miou": round(100 * float(np.mean(each)), 1), "worst": round(100 * min(each), 1)}


def make(data: Path, out: Path) -> None:
    info = about(data)
    for folder in ("images", "labels"):
        (out / folder).mkdir(parents=True)
    shutil.copyfile(data / "classes.txt", out / "classes.txt")
    for sequence in sequences(data):
        images, labels = planes(sequence / "images"), planes(sequence / "labels").astype(np.uint8)
        labels[~given(data, len(labels))] = UNLABELLED
        depth, _, width = info.get("spacing", (1, 1, 1))
        for folder, array in (("images", images), ("labels", labels)):
            metadata = {
                "axes": info["axis"] + "YXS"[: array.ndim - 1],
                "spacing": depth,
                "unit": info.get("unit", "pixel"),
            }
            tifffile.imwrite(
                out / folder / f"{sequence.name}.tif",
                array,
                imagej=True,
                resolution=(1 / width,) * 2,
                metadata=metadata,
            )


def score(data: Path, predictions: Path) -> dict[str, float]:
    return scores(data, {s.name: tifffile.imread(predictions / f"{s.name}.tif") for s in sequences(data)})
