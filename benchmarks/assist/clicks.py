"""Clicks to 85% IoU. Each click goes to the deepest point of what is wrong. A tight box counts as two clicks."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

from likewise.core import Box, Labeler, read_image
from likewise.core.annotations import connected_regions
from likewise.core.assist import Click, SamSelector, Selector, SmartSelector

from ..common import Bench, Rows
from ..tasks import pixels
from .data import images, truth

STUFF = {"building", "grass", "tree", "sky", "water", "road"}
LEAST, MOST_CLICKS, GOAL = 500, 20, 0.85


class GrabCut(Selector):
    """OpenCV's, five iterations from scratch. Clicks are discs of radius 5, and it keeps what touches an adding one.

    Without a box, what lies within 30 pixels of an adding click starts as probable foreground.
    """

    def __init__(self, image: np.ndarray) -> None:
        self.image, self.region, self.step = image, Box.whole(image.shape), 1

    def _choose(self, clicks: list[Click], box: Box | None) -> np.ndarray:
        marks = np.full(self.region.shape, cv2.GC_BGD if box else cv2.GC_PR_BGD, np.uint8)
        if box:
            marks[box.clipped(self.region.grown(-1)).slices] = cv2.GC_PR_FGD
        for row, column, add in [] if box else clicks:
            if add:
                cv2.circle(marks, (column, row), 30, cv2.GC_PR_FGD, -1)
        for row, column, add in clicks:
            cv2.circle(marks, (column, row), 5, cv2.GC_FGD if add else cv2.GC_BGD, -1)
        cv2.setRNGSeed(0)
        cv2.grabCut(self.image, marks, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
        _, numbers = cv2.connectedComponents(marks & 1)
        touched = [numbers[row, column] for row, column, add in clicks if add]
        return (numbers > 0) & (bool(box) or np.isin(numbers, touched))


def objects(folder: Path, count: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The image, one object drawn at random and the labelled pixels, for those of `count` test images that have one."""
    classes, random = pixels.class_names(folder), np.random.default_rng(0)
    for path in images(folder, "test", count):
        labels = truth(path)
        if blobs := [b for b in connected_regions(labels) if classes[b.label] not in STUFF and b.mask.sum() >= LEAST]:
            blob, wanted = blobs[random.integers(len(blobs))], np.zeros(labels.shape, bool)
            wanted[blob.box.slices] = blob.mask
            yield read_image(path), wanted, labels >= 0


def deepest(mask: np.ndarray, add: bool) -> tuple[float, Click]:
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    return depth.max(), Click(*divmod(int(depth.argmax()), mask.shape[1]), add)


def clicks_needed(selector: Selector, wanted: np.ndarray, known: np.ndarray, boxed: bool) -> int:
    left, top, width, height = cv2.boundingRect(wanted.view(np.uint8))
    box, clicks, mask = Box(top, left, top + height, left + width) if boxed else None, [], np.zeros_like(wanted)
    for spent in range(2 if boxed else 1, MOST_CLICKS):
        if spent > 2 or not boxed:
            clicks.append(max(deepest(wanted & ~mask, True), deepest(mask & ~wanted & known, False))[1])
        mask = selector.select(clicks, box).mask
        if (mask & wanted).sum() >= GOAL * ((mask | wanted) & known).sum():
            return spent
    return MOST_CLICKS


def clicks(bench: Bench) -> Rows:
    labeler, classic = Labeler(["object"]), Labeler(["object"], "classic")
    makers = {
        "GrabCut": GrabCut,
        "default": lambda image: SmartSelector(labeler, image),
        "`classic` engine": lambda image: SmartSelector(classic, image),
    } | ({"SAM 2.1": SamSelector} if find_spec("transformers") else {})
    counts = defaultdict(list)
    for image, wanted, known in objects(bench.data / "msrc21", 60):
        for name, make in makers.items():
            selector = make(image)
            counts[name].append([clicks_needed(selector, wanted, known, boxed) for boxed in (False, True)])
    yield (f"{len(counts['default'])} objects", "clicks alone", "box first", "done in 3 clicks")
    for name, spent in counts.items():
        means, quick = np.mean(spent, 0).tolist(), f"{np.mean(np.array(spent)[:, 0] <= 3):.0%}"
        yield (name, *means, quick)


def click_times(bench: Bench) -> Rows:
    """Wall time for up to eight clicks on six images of each set, whose features are cached as after labelling."""
    labeler, ready, answers = Labeler(["object"]), [], []
    for path in (path for name in bench.sets() for path in images(bench.data / name, "test", 6)):
        image = read_image(path)
        SmartSelector(labeler, image).select([(0, 0)])
        start = time.perf_counter()
        selector = SmartSelector(labeler, image)
        ready.append(time.perf_counter() - start)
        clicks = []
        for number, place in enumerate(np.random.default_rng(0).integers(image.shape[:2], size=(8, 2)).tolist()):
            clicks.append(Click(*place, number % 3 < 2))
            start = time.perf_counter()
            selector.select(clicks)
            answers.append(time.perf_counter() - start)
    yield ("default smart click", "median, ms", "slowest, ms")
    for name, seconds in (("getting ready, once for each image", ready), ("a click", answers)):
        yield (name, round(1000 * np.median(seconds)), round(1000 * max(seconds)))
