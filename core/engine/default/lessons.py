"""What the engine keeps of a labelled view: its tokens, its patches' labels, and samples of its pixels."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from functools import lru_cache

import cv2
import numpy as np

from ...features.view import View
from ...jit import kernel
from ..base import Lesson
from .drawing import fair_shares, firsts, shuffled, tally

CELLS = 2  # a patch is one token, of CELLS×CELLS cells
DOTS = 2 * CELLS  # a cell's histogram is taken from 2×2 of its pixels
PIXELS, FLANKS, REST = 3072, 2048, 1024  # sampled from each view for the learned term
REACH = 1.5  # how far a flank lies from its stroke, in tokens
CLASSES = {"pixels": "labels_pixels", "flanks": "labels_flanks", "rest": "zeros_rest"}  # the rest have none


def study(view: View, tokens: np.ndarray, filters: np.ndarray, labels: np.ndarray) -> Lesson:
    steps = np.maximum(np.abs(tokens).max((0, 1)), 1e-6) / 127
    dots = label_dots(labels, view.grid)
    patches = shuffled(len(dots), view.key)
    patches = patches[dots.max(1)[patches] >= 0]
    lesson = {
        "view": np.frombuffer(view.key.encode(), np.uint8),
        "shape": np.array(labels.shape),
        "tokens": _rounded(tokens, steps),
        "steps": steps,
        "patches": patches,
        "labels_dots": dots[patches],
        "labels_patches": _commonest(dots[patches]),
    }
    beside, gaps, rest = _unlabelled(view, labels)
    for kind, classes, budget in (("pixels", labels, PIXELS), ("flanks", beside, FLANKS), ("rest", rest, REST)):
        pixels, areas = _sample(classes, budget, view.key)
        places = (np.stack(np.divmod(pixels, labels.shape[1]), 1) + 0.5) * view.grid / labels.shape - 0.5
        lesson[CLASSES[kind]] = classes.ravel()[pixels]
        lesson[f"areas_{kind}"] = areas
        lesson[f"places_{kind}"] = places.astype(np.float32)
        lesson[f"filters_{kind}"] = filters.reshape(len(filters), -1).take(pixels, 1).T.astype(np.float16, order="C")
        if kind == "flanks":
            lesson["gaps"] = gaps.ravel()[pixels]
    return lesson


def is_sound(lesson: Lesson) -> bool:
    """Whether the arrays have the sizes and ranges that `study` gives them."""
    tokens, patches = lesson["tokens"], lesson["patches"]
    shapes = {"steps": tokens.shape[2:], "labels_dots": (len(patches), DOTS**2), "labels_patches": patches.shape}
    for kind, name in CLASSES.items():
        count, filters = len(lesson[name]), lesson["filters_pixels"].shape[1]
        shapes |= {f"areas_{kind}": (count,), f"places_{kind}": (count, 2), f"filters_{kind}": (count, filters)}
    peaks = np.abs(tokens.astype(np.int16)).max((0, 1))  # each channel was scaled to fill 8 bits
    return (
        all(lesson[name].shape == shape for name, shape in shapes.items())
        and lesson["gaps"].shape == lesson["labels_flanks"].shape
        and bool(((patches >= 0) & (patches < tokens.shape[0] * tokens.shape[1])).all())
        and bool(((peaks == 127) | (lesson["steps"] < 1e-8)).all() and lesson["steps"].min() > 0)
        and lesson["view"].tobytes().isalnum()
        and not lesson["zeros_rest"].any()
    )


def compacted(lessons: Mapping[Hashable, Lesson], count: int) -> tuple[np.ndarray, Mapping[Hashable, Lesson]]:
    """Which of `count` classes have labels, and the lessons with each class id replaced by its index among those."""
    classes = np.flatnonzero(sum(tally(lesson["labels_pixels"], None, count) for lesson in lessons.values()))
    if len(classes) == count:
        return classes, lessons
    index = np.full(count + 1, -1, np.int16)
    index[classes] = np.arange(len(classes))
    return classes, {
        key: lesson | {name: index[array] for name, array in lesson.items() if name.startswith("labels")}
        for key, lesson in lessons.items()
    }


def tokens_and_shares(lesson: Lesson, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """rows×columns×D tokens, and rows×columns×K: how much of each patch each class's labels cover."""
    shares = np.zeros((*lesson["tokens"].shape[:2], classes), np.float32)
    shares.reshape(-1, classes)[lesson["patches"]] = (lesson["labels_dots"][..., None] == np.arange(classes)).mean(1)
    return lesson["tokens"] * lesson["steps"], shares


def _sample(classes: np.ndarray, budget: int, view: str) -> tuple[np.ndarray, np.ndarray]:
    """Pixels of each class in equal numbers and in a fixed random order, and the area that each stands for."""
    flat = classes.ravel()
    order = shuffled(flat.size, view)
    areas = np.bincount(flat + 1)[1:]
    quotas = fair_shares(areas, budget)
    pixels = order[firsts(flat.take(order), quotas)]
    return pixels, (areas[flat[pixels]] / quotas[flat[pixels]]).astype(np.float32)


def _unlabelled(view: View, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The class of the stroke beside each flank, its distance in tokens, and 0 for the rest of the free pixels.

    A mask has edges of its own, and what it leaves out is no class at all, so it gives none of these.
    """
    free = labels < 0
    if np.count_nonzero(free) < 0.7 * free.size:
        return np.zeros(0, np.int16), np.zeros(0, np.float32), np.zeros(0, np.int16)
    gaps, closest = cv2.distanceTransformWithLabels(free.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    gaps *= view.grid[1] / view.shape[1]
    painted = labels[~free]
    free &= True if view.absent is None else ~view.absent
    near = free & (gaps < REACH)
    beside = np.full_like(labels, -1)
    beside[near] = painted[closest[near].astype(np.intp) - 1]
    return beside, gaps, (free & ~near).astype(np.int16) - 1


@lru_cache(8)
def _dot_pixels(shape: tuple[int, ...], grid: tuple[int, int]) -> np.ndarray:
    down, across = (
        ((np.arange(count * DOTS) + 0.5) * side / (count * DOTS)).astype(np.intp).reshape(count, CELLS, 2)
        for count, side in zip(grid, shape, strict=True)
    )
    return (down[:, None, :, None, :, None] * shape[1] + across[None, :, None, :, None, :]).reshape(-1, DOTS**2)


def patch_dots(plane: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """M×DOTS²: the values of an H×W plane in each patch, cell by cell, four to a cell."""
    return plane.ravel()[_dot_pixels(plane.shape, grid)]


def label_dots(labels: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """`patch_dots` of labels, thickened so that no stroke slips between the dots."""
    spacing = math.ceil(max(side / count for side, count in zip(labels.shape, grid, strict=True)) / DOTS)
    dots = patch_dots(labels, grid)
    return np.where(dots >= 0, dots, patch_dots(cv2.dilate(labels, np.ones((spacing | 1,) * 2, np.uint8)), grid))


@kernel(fastmath=True)
def _rounded(tokens: np.ndarray, steps: np.ndarray) -> np.ndarray:
    result = np.empty(tokens.shape, np.int8)
    for row in range(tokens.shape[0]):
        for column in range(tokens.shape[1]):
            for d in range(len(steps)):
                result[row, column, d] = np.rint(tokens[row, column, d] / steps[d])
    return result


@kernel()
def _commonest(dots: np.ndarray) -> np.ndarray:
    result = np.empty(len(dots), np.int16)
    for row in range(len(dots)):
        most = 0
        for label in dots[row]:
            votes = 0
            for other in dots[row]:
                votes += other == label
            if label >= 0 and votes > most:
                result[row], most = label, votes
    return result


@kernel(fastmath=True)
def tokens_at(tokens: np.ndarray, steps: np.ndarray, places: np.ndarray, result: np.ndarray) -> None:
    """Fill float32 N×D with a lesson's tokens, interpolated at N×2 fractional places."""
    rows, columns, depth = tokens.shape
    for index in range(len(places)):
        y, x = min(max(places[index, 0], 0), rows - 1), min(max(places[index, 1], 0), columns - 1)
        upper, lower = tokens[int(y)], tokens[min(int(y) + 1, rows - 1)]
        left, right = int(x), min(int(x) + 1, columns - 1)
        a, b, c, d, out = upper[left], upper[right], lower[left], lower[right], result[index]
        down, across = np.float32(y % 1), np.float32(x % 1)
        for n in range(depth):
            top = np.float32(a[n]) + across * (np.float32(b[n]) - np.float32(a[n]))
            bottom = np.float32(c[n]) + across * (np.float32(d[n]) - np.float32(c[n]))
            out[n] = steps[n] * (top + down * (bottom - top))
