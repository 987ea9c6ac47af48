"""What the engine keeps of a labelled view. Model files hold these arrays under these names.

view, shape                 the view's key, and its size in pixels
tokens, steps               int8 rows×columns×D, and each channel's quantisation step
patches                     the labelled patches' indices, in a fixed random order
labels_dots                 their labels at POINTS² points each
labels_patches              the majority of those

Pixels are sampled from the labelled `pixels`, the unlabelled `margins` of strokes, and the `rest`. Each kind has:

labels_KIND (zeros_rest)    the class; for a margin, that of its stroke
areas_, places_, filters_   the area that a sample stands for, its place in tokens, and its filter responses
gaps                        a margin's distance from its stroke, in tokens
"""

from __future__ import annotations

import math
from functools import lru_cache

import cv2
import numpy as np

from ...features.filters import EDGES
from ...features.view import View
from ...jit import kernel
from ..base import EncodedExample, EncodedSet
from . import constants as c
from .sampling import class_totals, fair_shares, first_of_each, shuffled

CELLS = 2  # a patch is one token, of CELLS×CELLS cells
POINTS = 2 * CELLS  # a cell's histogram is taken from 2×2 of its pixels
CLASSES = {"pixels": "labels_pixels", "margins": "labels_margins", "rest": "zeros_rest"}  # the rest have none


def encode(view: View, tokens: np.ndarray, filters: np.ndarray, labels: np.ndarray) -> EncodedExample:
    steps = np.maximum(np.abs(tokens).max((0, 1)), 1e-6) / 127
    points = label_points(labels, view.grid)
    patches = shuffled(len(points), view.key)
    patches = patches[points.max(1)[patches] >= 0]
    example = {
        "view": np.frombuffer(view.key.encode(), np.uint8),
        "shape": np.array(labels.shape),
        "tokens": _quantised(tokens, steps),
        "steps": steps,
        "patches": patches,
        "labels_dots": points[patches],
        "labels_patches": _majority(points[patches]),
    }
    beside, gaps, rest = _unlabelled(view, labels)
    for kind, classes in (("pixels", labels), ("margins", beside), ("rest", rest)):
        if kind == "rest":
            pixels, areas = _sample_by_edges(classes, filters[EDGES], c.VIEW_SAMPLES[kind], view.key)
        else:
            pixels, areas = _sample(classes, c.VIEW_SAMPLES[kind], view.key)
        places = (np.stack(np.divmod(pixels, labels.shape[1]), 1) + 0.5) * view.grid / labels.shape - 0.5
        example[CLASSES[kind]] = classes.ravel()[pixels]
        example[f"areas_{kind}"] = areas
        example[f"places_{kind}"] = places.astype(np.float32)
        example[f"filters_{kind}"] = filters.reshape(len(filters), -1).take(pixels, 1).T.astype(np.float16, order="C")
        if kind == "margins":
            example["gaps"] = gaps.ravel()[pixels]
    return example


def is_sound(example: EncodedExample) -> bool:
    """Whether the arrays have the sizes and ranges that `encode` gives them."""
    tokens, patches = example["tokens"], example["patches"]
    shapes = {"steps": tokens.shape[2:], "labels_dots": (len(patches), POINTS**2), "labels_patches": patches.shape}
    for kind, name in CLASSES.items():
        count, filters = len(example[name]), example["filters_pixels"].shape[1]
        shapes |= {f"areas_{kind}": (count,), f"places_{kind}": (count, 2), f"filters_{kind}": (count, filters)}
    peaks = np.abs(tokens.astype(np.int16)).max((0, 1))  # each channel was scaled to fill 8 bits
    return (
        all(example[name].shape == shape for name, shape in shapes.items())
        and example["gaps"].shape == example["labels_margins"].shape
        and bool(((patches >= 0) & (patches < tokens.shape[0] * tokens.shape[1])).all())
        and bool(((peaks == 127) | (example["steps"] < 1e-8)).all() and example["steps"].min() > 0)
        and example["view"].tobytes().isalnum()
        and not example["zeros_rest"].any()
    )


def compacted(examples: EncodedSet, count: int) -> tuple[np.ndarray, EncodedSet]:
    """Which of `count` classes have labels, and the examples with each class id replaced by its index among those."""
    classes = np.flatnonzero(sum(class_totals(example["labels_pixels"], None, count) for example in examples.values()))
    if len(classes) == count:
        return classes, examples
    index = np.full(count + 1, -1, np.int16)
    index[classes] = np.arange(len(classes))
    return classes, {
        key: example | {name: index[array] for name, array in example.items() if name.startswith("labels")}
        for key, example in examples.items()
    }


def is_of(example: EncodedExample, view: View) -> bool:
    return example["view"].tobytes() == view.key.encode()


def own_labels(examples: EncodedSet, view: View, fixed: np.ndarray | None) -> np.ndarray:
    """The labels that this very view was taught or is `fixed` to, as `label_points`."""
    points = np.full((view.grid[0] * view.grid[1], POINTS**2), -1, np.int16)
    for key in sorted((key for key in examples if is_of(examples[key], view)), key=repr):
        points[examples[key]["patches"]] = examples[key]["labels_dots"]
    return points if fixed is None else np.where((given := label_points(fixed, view.grid)) >= 0, given, points)


def own_pixels(examples: EncodedSet, view: View, fixed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The very pixels of `own_labels`, or samples of them: flat indices, labels, and the area that each stands for."""
    flat = np.zeros(0, np.intp) if fixed is None else np.flatnonzero(fixed >= 0)
    every = 1 + len(flat) // 30_000
    found = [
        (flat[::every], flat if fixed is None else fixed.ravel()[flat[::every]], np.full(len(flat[::every]), every))
    ]
    for example in (examples[key] for key in sorted(examples, key=repr) if is_of(examples[key], view)):
        places = ((example["places_pixels"] + 0.5) * view.shape / view.grid).astype(np.intp)
        pixels = np.asarray(np.ravel_multi_index(tuple(places.T), view.shape, mode="clip"))
        labels = example["labels_pixels"]
        kept = (labels >= 0) & (True if fixed is None else fixed.ravel()[pixels] < 0)
        found.append((pixels[kept], labels[kept], example["areas_pixels"][kept]))
    pixels, labels, areas = (np.concatenate(part) for part in zip(*found, strict=True))
    return pixels, labels, areas


def tokens_and_shares(example: EncodedExample, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """rows×columns×D tokens, and rows×columns×K: how much of each patch each class's labels cover."""
    shares = np.zeros((*example["tokens"].shape[:2], classes), np.float32)
    shares.reshape(-1, classes)[example["patches"]] = (example["labels_dots"][..., None] == np.arange(classes)).mean(1)
    return example["tokens"] * example["steps"], shares


def _sample(classes: np.ndarray, budget: int, view: str) -> tuple[np.ndarray, np.ndarray]:
    """Pixels of each class in equal numbers and in a fixed random order, and the area that each stands for."""
    flat = classes.ravel()
    order = shuffled(flat.size, view)
    areas = np.bincount(flat + 1)[1:]
    quotas = fair_shares(areas, budget)
    pixels = order[first_of_each(flat.take(order), quotas)]
    return pixels, (areas[flat[pixels]] / quotas[flat[pixels]]).astype(np.float32)


def _sample_by_edges(classes: np.ndarray, edges: np.ndarray, budget: int, view: str) -> tuple[np.ndarray, np.ndarray]:
    """As `_sample` for one class, with more samples where the root of the gradient, `edges`, is high."""
    if not classes.size:
        return np.zeros(0, np.intp), np.zeros(0, np.float32)
    # Drawn from all pixels, so that one more stroke leaves the other samples alone.
    density = edges.ravel().astype(float) ** 2
    density = 1 + np.minimum(density / (density.mean() + 1e-9), c.EDGE_SAMPLING)
    places = (shuffled(budget, view) + np.random.default_rng(0).random(budget)) / budget
    pixels = np.searchsorted(np.cumsum(density)[:-1], places * density.sum())
    pixels = pixels[classes.ravel()[pixels] >= 0]
    return pixels, (density.sum() / budget / density[pixels]).astype(np.float32)


def _unlabelled(view: View, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The class of the stroke beside each margin, its distance in tokens, and 0 for the rest of the free pixels.

    A mask has edges of its own, and what it leaves out is no class at all, so it gives none of these.
    """
    free = labels < 0
    if np.count_nonzero(free) < c.SPARSE * free.size:
        return np.zeros(0, np.int16), np.zeros(0, np.float32), np.zeros(0, np.int16)
    gaps, closest = cv2.distanceTransformWithLabels(free.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    gaps *= view.grid[1] / view.shape[1]
    painted = labels[~free]
    free &= True if view.absent is None else ~view.absent
    near = free & (gaps < c.MARGIN_WIDTH)
    beside = np.full_like(labels, -1)
    beside[near] = painted[closest[near].astype(np.intp) - 1]
    return beside, gaps, (free & ~near).astype(np.int16) - 1


@lru_cache(8)
def _point_pixels(shape: tuple[int, ...], grid: tuple[int, int]) -> np.ndarray:
    down, across = (
        ((np.arange(count * POINTS) + 0.5) * side / (count * POINTS)).astype(np.intp).reshape(count, CELLS, 2)
        for count, side in zip(grid, shape, strict=True)
    )
    return (down[:, None, :, None, :, None] * shape[1] + across[None, :, None, :, None, :]).reshape(-1, POINTS**2)


def patch_points(plane: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """M×POINTS²: the values of an H×W plane in each patch, cell by cell, four to a cell."""
    return plane.ravel()[_point_pixels(plane.shape, grid)]


def label_points(labels: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """`patch_points` of labels, thickened so that no stroke slips between the points."""
    spacing = math.ceil(max(side / count for side, count in zip(labels.shape, grid, strict=True)) / POINTS)
    points = patch_points(labels, grid)
    return np.where(points >= 0, points, patch_points(cv2.dilate(labels, np.ones((spacing | 1,) * 2, np.uint8)), grid))


@kernel(fastmath=True)
def _quantised(tokens: np.ndarray, steps: np.ndarray) -> np.ndarray:
    result = np.empty(tokens.shape, np.int8)
    for row in range(tokens.shape[0]):
        for column in range(tokens.shape[1]):
            for d in range(len(steps)):
                result[row, column, d] = np.rint(tokens[row, column, d] / steps[d])
    return result


@kernel()
def _majority(points: np.ndarray) -> np.ndarray:
    result = np.empty(len(points), np.int16)
    for row in range(len(points)):
        most = 0
        for label in points[row]:
            votes = 0
            for other in points[row]:
                votes += other == label
            if label >= 0 and votes > most:
                result[row], most = label, votes
    return result


@kernel(fastmath=True)
def tokens_at(tokens: np.ndarray, steps: np.ndarray, places: np.ndarray, result: np.ndarray) -> None:
    """Fill float32 N×D with an example's tokens, interpolated at N×2 fractional places."""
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
