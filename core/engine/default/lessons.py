"""What the engine keeps of a labelled view, and how a bounded, balanced share of many such lessons is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numba
import numpy as np

from ..base import Lesson

CELLS = 4  # a patch is one token, of CELLS×CELLS cells
DOTS = 2 * CELLS  # a cell's histogram is taken from 2×2 of its pixels
PIXELS = 4096  # sampled from each view for the learned term


def study(tokens: np.ndarray, filters: np.ndarray, labels: np.ndarray) -> Lesson:
    rows, columns = tokens.shape[:2]
    steps = np.maximum(np.abs(tokens).max((0, 1)), 1e-6) / 127
    dots = patch_dots(labels, (rows, columns))
    thick = cv2.dilate(labels, np.ones((3, 3), np.uint8))  # so that no stroke slips between the dots
    dots = np.where(dots >= 0, dots, patch_dots(thick, (rows, columns)))
    patches = np.flatnonzero(dots.max(1) >= 0)
    patches = patches[np.argsort(scatter(patches))]
    pixels = np.flatnonzero(labels >= 0)
    pixels = pixels[np.argsort(scatter(pixels))]
    areas = np.bincount(labels.ravel()[pixels])
    pixels = pixels[firsts(labels.ravel()[pixels], fair_shares(areas, PIXELS))]
    classes = labels.ravel()[pixels]
    places = (np.stack(np.divmod(pixels, labels.shape[1]), 1) + 0.5) * (rows, columns) / labels.shape - 0.5
    return {
        "shape": np.array(labels.shape),
        "tokens": np.rint(tokens / steps).astype(np.int8),
        "steps": steps,
        "patches": patches.astype(np.int32),
        "labels_dots": dots[patches],
        "labels_patches": commonest(dots[patches]),
        "places": places.astype(np.float32),
        "filters": filters.reshape(len(filters), -1)[:, pixels].T.astype(np.float16),
        "labels_pixels": classes,
        "areas": (areas[classes] / np.bincount(classes)[classes]).astype(np.float32),
    }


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


def scatter(numbers: np.ndarray) -> np.ndarray:
    """A fixed shuffle: distinct numbers get distinct ranks, whatever other numbers are there."""
    mixed = numbers.astype(np.uint32) * np.uint32(0x9E3779B1)
    return (mixed ^ (mixed >> 15)) * np.uint32(0x85EBCA77)


def fair_shares(available: np.ndarray, budget: int) -> np.ndarray:
    """As equal as can be: those with little give all of it, and the others share the rest of the budget."""
    ordered = np.sort(available)
    levels = (budget - (np.cumsum(ordered) - ordered)) / np.arange(len(ordered), 0, -1)
    return np.minimum(available, np.ceil(levels.max(initial=0))).astype(np.int64)


@numba.njit(nogil=True, cache=True)
def firsts(classes: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """The indices of each class's first `quotas[class]` entries."""
    left, chosen, count = quotas.copy(), np.empty(len(classes), np.int64), 0
    for index in range(len(classes)):
        if classes[index] >= 0 and left[classes[index]] > 0:
            left[classes[index]] -= 1
            chosen[count] = index
            count += 1
    return chosen[:count]


@numba.njit(nogil=True, cache=True)
def commonest(dots: np.ndarray) -> np.ndarray:
    result, votes = np.empty(len(dots), np.int16), np.zeros(max(dots.max(), 0) + 1, np.int32)
    for row in range(len(dots)):
        votes[:] = 0
        for label in dots[row]:
            if label >= 0:
                votes[label] += 1
        result[row] = votes.argmax()
    return result


def draw(lessons: Sequence[Lesson], name: str, classes: int, budget: int) -> list[np.ndarray]:
    """Indices into each lesson's array `name`: the budget shared fairly among classes, then among lessons."""
    available = np.array([np.bincount(lesson[name] + 1, minlength=classes + 1)[1:] for lesson in lessons])
    of_classes = fair_shares(available.sum(0), budget)
    quotas = np.stack([fair_shares(column, share) for column, share in zip(available.T, of_classes, strict=True)], 1)
    return [firsts(lesson[name], quota) for lesson, quota in zip(lessons, quotas, strict=True)]


@numba.njit(nogil=True, cache=True, fastmath=True)
def tokens_at(tokens: np.ndarray, steps: np.ndarray, places: np.ndarray) -> np.ndarray:
    """float32 N×D: a lesson's tokens interpolated at N×2 fractional places."""
    rows, columns, depth = tokens.shape
    result = np.zeros((len(places), depth), np.float32)
    for index in range(len(places)):
        y, x = min(max(places[index, 0], 0), rows - 1), min(max(places[index, 1], 0), columns - 1)
        for row, down in ((int(y), 1 - y % 1), (min(int(y) + 1, rows - 1), y % 1)):
            for column, across in ((int(x), 1 - x % 1), (min(int(x) + 1, columns - 1), x % 1)):
                share, token, out = np.float32(down * across), tokens[row, column], result[index]
                for d in range(depth):
                    out[d] += share * steps[d] * np.float32(token[d])
    return result
