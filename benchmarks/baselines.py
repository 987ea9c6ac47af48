"""The methods that competing tools use, rebuilt on their libraries.

forest      ilastik's and Labkit's method: multi-scale filters, 100 random trees
boosting    Convpaint's method and classifier settings: DINOv2-S, CatBoost with 100 trees of depth 5
neighbours  dense retrieval: DINOv2-S, the 30 nearest patches vote
linear      linear probe: DINOv2-S, logistic regression
"""

from __future__ import annotations

import functools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from catboost import CatBoostClassifier
from PIL import Image
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from transformers import Dinov2Model

from .tasks import pixels

if TYPE_CHECKING:
    from .common import Bench, Rows

PATCH = 14
LONG_SIDE = 672  # smaller images are enlarged to this, which helps the DINOv2 methods
FOREST_PIXELS = 40_000

Features = Callable[[Path], tuple[np.ndarray, float]]


@functools.cache
def backbone() -> Dinov2Model:
    return Dinov2Model.from_pretrained("facebook/dinov2-small").eval()


@functools.cache
def dino_features(path: Path) -> tuple[np.ndarray, float]:
    model, start = backbone(), time.perf_counter()
    image = Image.open(path).convert("RGB")
    scale = max(1.0, LONG_SIDE / max(image.size))
    cols, rows = (round(side * scale / PATCH) for side in image.size)
    values = np.array(image.resize((cols * PATCH, rows * PATCH), Image.Resampling.BICUBIC)) / 255
    values = (values - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.inference_mode():
        tokens = model(torch.tensor(values).float().permute(2, 0, 1)[None]).last_hidden_state
    return tokens[0, 1:].reshape(rows, cols, -1).numpy(), time.perf_counter() - start


@functools.cache
def filter_features(path: Path) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    image = np.atleast_3d(np.array(Image.open(path)))
    return multiscale_basic_features(image, sigma_min=0.7, sigma_max=10, channel_axis=-1), time.perf_counter() - start


METHODS: dict[str, tuple[Features, Callable]] = {
    "forest": (filter_features, lambda: RandomForestClassifier(100, n_jobs=-1, random_state=0)),
    "boosting": (
        dino_features,
        lambda: CatBoostClassifier(iterations=100, learning_rate=0.1, depth=5, verbose=0, allow_writing_files=False),
    ),
    "neighbours": (
        dino_features,
        lambda: KNeighborsClassifier(30, metric="cosine", weights=lambda d: np.exp((d[:, :1] - d) / 0.02)),
    ),
    "linear": (dino_features, lambda: LogisticRegression(C=0.04, max_iter=200)),
}


def samples(features: np.ndarray, labels: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each feature cell that holds a labelled pixel, with its commonest class."""
    rows, cols = np.nonzero(labels != pixels.UNLABELLED)
    height, width, depth = features.shape
    cells = rows * height // labels.shape[0] * width + cols * width // labels.shape[1]
    votes = np.bincount(cells * classes + labels[rows, cols], minlength=height * width * classes).reshape(-1, classes)
    used = votes.any(1)
    return features.reshape(-1, depth)[used], votes[used].argmax(1)


class Baseline:
    """One method, fitted to some labelled images."""

    def __init__(self, method: str, examples: list[tuple[Path, np.ndarray]], classes: int) -> None:
        self.extract, new_model = METHODS[method]
        parts = [samples(self.extract(path)[0], labels, classes) for path, labels in examples]
        x, y = (np.concatenate(part) for part in zip(*parts, strict=True))
        if method == "forest":
            kept = np.random.default_rng(0).permutation(len(y))[:FOREST_PIXELS]
            x, y = x[kept], y[kept]
        start = time.perf_counter()
        self.model = new_model().fit(x, y)
        self.refit_s = time.perf_counter() - start
        self.image_s: list[float] = []

    def label(self, path: Path) -> np.ndarray:
        (features, seconds), shape = self.extract(path), Image.open(path).size[::-1]
        start = time.perf_counter()
        probabilities = self.model.predict_proba(features.reshape(-1, features.shape[2])).reshape(
            *features.shape[:2], -1
        )
        full = torch.nn.functional.interpolate(
            torch.tensor(probabilities).permute(2, 0, 1)[None], shape, mode="bilinear"
        )
        labels = self.model.classes_[full[0].numpy().argmax(0)]
        self.image_s.append(seconds + time.perf_counter() - start)
        return labels


def run(data: Path, task: str, method: str) -> dict[str, float]:
    classes = len(pixels.class_names(data))
    tool = Baseline(method, pixels.training_set(data, task), classes)
    scores = pixels.scores([(pixels.truth(path), tool.label(path)) for path in pixels.test_set(data)], classes)
    return scores | {"refit_s": round(tool.refit_s, 2), "image_s": round(float(np.median(tool.image_s)), 2)}


def baselines(bench: Bench) -> Rows:
    yield "set", "task", *METHODS
    for name in bench.sets():
        for task in bench.among(pixels.TASKS):
            yield name, task, *(run(bench.data / name, task, method)["miou"] for method in METHODS)


if __name__ == "__main__":  # speed.py times one method in a process of its own
    print(json.dumps(run(Path(sys.argv[1]), *sys.argv[2:])))
