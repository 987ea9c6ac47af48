"""How well a second kind of object is learnt from a few of each. A rule on the true outlines defines the kind."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from likewise.core import Labeler, read_image
from likewise.core.annotations import Instances, from_numbers
from likewise.core.annotations.matching import match
from likewise.core.arrays import Box
from likewise.core.images import PixelSize
from likewise.core.morphometry import ellipses, intensities

from .common import Bench, Rows
from .tasks import pixels

TAUGHT, TESTED = 4, 8  # images
USUAL, SPECIAL = 4, 2  # objects outlined in each taught image
RULES: dict[str, Callable[[np.ndarray, Instances], np.ndarray]] = {
    "biggest": lambda image, objects: objects.areas,
    "longest for their width": lambda image, objects: np.divide(
        *(ellipses(objects, PixelSize(1, 1, ""))[:, 2:] + 0.5).T
    ),
    "darkest": lambda image, objects: -_brightness(image, objects),
    "brightest for their image": lambda image, objects: (means := _brightness(image, objects)) / np.median(means),
}


def object_classes(bench: Bench) -> Rows:
    yield "set", "the second class is the quarter that are", "F1 of finding", "F1 of that class among the found"
    for name in bench.sets(("nuclei", "histology"), "train/objects"):
        taught, tested = (
            [_read(path) for path in pixels.evenly(bench.every(name, split), count)]
            for split, count in (("train", TAUGHT), ("test", TESTED))
        )
        for rule in bench.among(RULES):
            least = np.quantile(np.concatenate([RULES[rule](*pair) for pair in taught]), 0.75)
            labeler = Labeler(["background", "usual", "special"], bench.engine, counted=["usual", "special"])
            random = np.random.default_rng(0)
            for key, (image, objects) in enumerate(taught):
                true = _classed(objects, RULES[rule](image, objects) > least)
                ids = [random.permutation(true.ids[true.classes == k])[:n] for k, n in ((1, USUAL), (2, SPECIAL))]
                few = true.where(np.isin(true.ids, np.concatenate(ids)))
                labeler.teach(key, image, few.labels(Box.whole(image.shape)), objects=few)
            pairs, total = [], 0
            for image, objects in tested:
                true, found = _classed(objects, RULES[rule](image, objects) > least), labeler.label(image).instances
                pairs += [(found[a].label, true[b].label) for a, b in match(found, true, 0.5).items()]
                total += len(found) + len(true)
            said, right = np.array(pairs).reshape(-1, 2).T == 2
            yield (
                name,
                rule,
                200 * len(pairs) / total,
                float(200 * (said & right).sum() / max(said.sum() + right.sum(), 1)),
            )


def _brightness(image: np.ndarray, objects: Instances) -> np.ndarray:
    return intensities(objects, image)[..., 0].mean(1)


def _read(path: Path) -> tuple[np.ndarray, Instances]:
    numbers = np.array(Image.open(path.parent.parent / "objects" / f"{path.stem}.png"))
    return read_image(path), from_numbers(numbers, 1)


def _classed(objects: Instances, special: np.ndarray) -> Instances:
    return Instances(replace(each, label=1 + int(chosen)) for each, chosen in zip(objects, special, strict=True))
