"""Ordinary situations that the accuracy tasks leave out. Each gives a reference figure and the figure in it."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.segmentation import expand_labels, find_boundaries

from likewise.core import Labeler, read_image
from likewise.core.batch import label_all
from likewise.core.project import Project

from .common import Bench, Rows, signed
from .tasks import objects, pixels

Pair = tuple[np.ndarray, np.ndarray]  # an image and its labels, 255 unlabelled
TEST_IMAGES = 10


def load(data: Path) -> tuple[list[str], list[Pair], list[Pair]]:
    """Class names, five training images and the test images."""
    train, test = (sorted((data / split / "images").iterdir()) for split in ("train", "test"))
    chosen = pixels.evenly(train, 5), pixels.evenly(test, TEST_IMAGES)
    return pixels.class_names(data), *(
        [(np.asarray(read_image(p)), pixels.truth(p)) for p in paths] for paths in chosen
    )


def taught(names: list[str], pairs: list[Pair]) -> Labeler:
    labeler = Labeler(names)
    for key, (image, labels) in enumerate(pairs):
        labeler.teach(key, image, signed(labels))
    return labeler


def miou(labeler: Labeler, test: list[Pair]) -> float:
    return pixels.scores([(true, labeler.label(image).labels) for image, true in test], len(labeler.classes))["miou"]


def exposure(data: Path) -> dict[str, float]:
    """Taught on a 12-bit camera's images; then the lamp, the black level, the gamma or the bit depth changes."""
    names, train, test = load(data)
    changes: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "same": lambda a: a * 4095,
        "dim": lambda a: a * 4095 * 0.4,
        "offset": lambda a: a * 4095 + 800,
        "gamma": lambda a: a**0.7 * 4095,
        "16-bit": lambda a: a * 65535,
    }
    labeler = taught(names, [(changes["same"](image / 255).astype(np.uint16), true) for image, true in train])
    return {
        name: miou(labeler, [(change(image / 255).astype(np.uint16), true) for image, true in test])
        for name, change in changes.items()
    }


def small(data: Path) -> dict[str, float]:
    """Images of 40 pixels a side, as they are, and enlarged eight times by the user."""
    names, train, test = load(data)

    def sized(pairs: list[Pair], zoom: int) -> list[Pair]:
        tiny = [
            (Image.fromarray(i).resize((40, 40), Image.BOX), Image.fromarray(t).resize((40, 40), 0)) for i, t in pairs
        ]
        side = (40 * zoom, 40 * zoom)
        return [(np.array(i.resize(side, Image.BICUBIC)), np.array(t.resize(side, 0))) for i, t in tiny]

    return {
        name: miou(taught(names, sized(train, zoom)), sized(test, zoom))
        for name, zoom in (("enlarged", 8), ("small", 1))
    }


def area(data: Path) -> dict[str, float]:
    """From strokes, the median over images of the last class's area, in percent of its true area."""
    names, train, test = load(data)
    labeler, last = taught(names, [(image, pixels.strokes(true)) for image, true in train]), len(names) - 1
    ratios = [
        (labeler.label(image).labels == last).sum() / (true == last).sum() for image, true in test if last in true
    ]
    return {"true": 100, "strokes": round(100 * float(np.median(ratios)), 1)}


def cuts(data: Path) -> dict[str, float]:
    """After strokes, background lines are drawn between three pairs of touching objects. Other images are scored."""
    names, train, test = load(data)
    painted, left = [(image, pixels.strokes(true)) for image, true in train], 3
    before = miou(taught(names, painted), test)
    painted = [(image, labels.copy()) for image, labels in painted]
    for (_, labels), (_, numbers) in zip(painted, objects.training_set(data, "few-objects"), strict=True):
        seams, count = ndimage.label(find_boundaries(expand_labels(numbers, 50)) & (numbers > 0), np.ones((3, 3)))
        longest = 1 + np.argsort(-np.bincount(seams.ravel())[1:], kind="stable")[:left]
        labels[ndimage.binary_dilation(np.isin(seams, longest))] = 0
        left -= min(count, left)
    return {"before": before, "after": miou(taught(names, painted), test)}


def late_class(data: Path, late: str, within: str) -> dict[str, float]:
    """Ten images are labelled in full, with `late` still counted as `within`. Then it is added, with a few strokes.

    The figures are its IoU. For the reference, the ten masks leave its pixels unlabelled.
    """
    names = pixels.class_names(data)
    new, old, test = names.index(late), names.index(within), pixels.evenly(pixels.test_set(data), TEST_IMAGES)
    images = sorted((data / "train" / "images").iterdir())
    full = pixels.evenly(images, 10)
    stroked = pixels.evenly(
        [path for path in images if path not in full and (pixels.truth(path) == new).sum() > 300], 2
    )
    figures = {}
    for name, stand_in in (("reference", pixels.UNLABELLED), ("late", old)):
        with tempfile.TemporaryDirectory() as folder:
            for index, path in enumerate([*full, *stroked, *test]):
                shutil.copyfile(path, Path(folder) / f"{index}{path.suffix}")
            with Project(folder) as project:
                project.refresh()
                ids = [project.find(f"{i}{path.suffix}") for i, path in enumerate([*full, *stroked, *test])]
                classes = {k: project.add_class(names[k]) for k in range(len(names)) if k != new}
                for image, path in zip(ids, full, strict=False):
                    labels = np.where(pixels.truth(path) == new, stand_in, pixels.truth(path))
                    for k in set(np.unique(labels)) & set(classes):
                        project.paint(image, None, labels == k, classes[k])
                added = project.add_class(late)
                for image, path in zip(ids[len(full) :], stroked, strict=False):
                    project.paint(image, None, pixels.strokes(pixels.truth(path)) == new, added)
                label_all(project)
                pairs = [
                    (project.labels(i)[:, :] == added, pixels.truth(p))
                    for i, p in zip(ids[-len(test) :], test, strict=True)
                ]
        both = sum((got & (true == new)).sum() for got, true in pairs)
        either = sum(((got & (true != pixels.UNLABELLED)) | (true == new)).sum() for got, true in pairs)
        figures[name] = round(100 * float(both / either), 1)
    return figures


CASES = [
    *((exposure, name) for name in ("nuclei", "membranes", "blood", "aerial")),
    *((small, name) for name in ("blood", "camvid")),
    *((area, name) for name in ("nuclei", "histology", "aircraft", "blood")),
    *((cuts, name) for name in ("nuclei", "histology")),
    (late_class, "blood", "nucleus", "cytoplasm"),
    (late_class, "camvid", "sidewalk", "road"),
    (late_class, "aerial", "road", "land"),
]


def situations(bench: Bench) -> Rows:
    yield "situation", "set", "reference", "in the situation"
    for situation, name, *more in CASES:
        if name in bench.sets([name]) and bench.among([situation.__name__]):
            reference, *others = (f"{key} {value}" for key, value in situation(bench.data / name, *more).items())
            yield situation.__name__, name, reference, ", ".join(others)
