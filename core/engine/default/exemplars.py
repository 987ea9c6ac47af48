"""The exemplars, the metric that compares patches with them, and the search for a patch's candidates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from scipy import sparse

from ..base import Lesson
from .lessons import CELLS, draw

BUDGET = 12_000
CANDIDATES = 16


@dataclass(frozen=True)
class Exemplars:
    tokens: np.ndarray  # N×D
    dots: np.ndarray  # N×DOTS² labels, from which the label descriptors are made
    classes: np.ndarray  # N: each patch's commonest label
    lessons: np.ndarray  # N: which of `keys` it came from
    patches: np.ndarray  # N: its place there, counted row by row
    keys: Sequence[Any]

    @classmethod
    def drawn(cls, lessons: dict[Any, Lesson], classes: int, budget: int = BUDGET) -> Exemplars:
        chosen = list(
            zip(lessons.values(), draw(list(lessons.values()), "labels_patches", classes, budget), strict=True)
        )
        patches = [lesson["patches"][picks] for lesson, picks in chosen]
        tokens = [
            lesson["tokens"].reshape(-1, len(lesson["steps"]))[places] * lesson["steps"]
            for lesson, places in zip(lessons.values(), patches, strict=True)
        ]
        dots, commonest = (
            np.concatenate([le[name][p] for le, p in chosen]) for name in ("labels_dots", "labels_patches")
        )
        return cls(
            np.concatenate(tokens),
            np.where(dots >= 0, dots, commonest[:, None]),
            commonest,
            np.repeat(np.arange(len(chosen)), [len(places) for places in patches]),
            np.concatenate(patches),
            list(lessons),
        )


@dataclass(frozen=True)
class Metric:
    """Whitens tokens by their scatter within classes, so that what varies inside a class counts for little."""

    mean: np.ndarray
    matrix: np.ndarray

    @classmethod
    def fitted(cls, exemplars: Exemplars, standardise: bool, shrink: float = 1.0) -> Metric:
        every = 1 + len(exemplars.tokens) // 6000
        x, classes = exemplars.tokens[::every], np.unique(exemplars.classes[::every], return_inverse=True)[1]
        mean = x.mean(0)
        units = x.std(0) + 1e-4 if standardise else np.ones_like(mean)
        members = (classes[:, None] == np.arange(classes.max() + 1)).astype(np.float32)
        within = (x - (members.T @ x / members.sum(0)[:, None])[classes]) / units
        scatter = within.T @ within / len(x)
        scatter += (shrink * np.trace(scatter) / len(mean) + 1e-3) * np.eye(len(mean), dtype=np.float32)
        return cls(mean, (np.linalg.inv(np.linalg.cholesky(scatter)).T / units[:, None]).astype(np.float32))

    def directions(self, tokens: np.ndarray) -> np.ndarray:
        whitened = (tokens - self.mean) @ self.matrix
        whitened /= np.sqrt(np.einsum("nd,nd->n", whitened, whitened))[:, None] + 1e-9
        return whitened


def nearest(queries: np.ndarray, directions: np.ndarray, count: int = CANDIDATES) -> tuple[np.ndarray, np.ndarray]:
    """M×J indices of each query's most alike directions, and their cosines, the highest first."""
    count = min(count, len(directions))
    found, cosines = np.zeros((len(queries), count), np.int32), np.full((len(queries), count), -2, np.float32)
    for start in range(0, len(directions), 512):
        _keep_best(queries @ directions[start : start + 512].T, start, found, cosines)
    return found, cosines


@numba.njit(nogil=True, cache=True)
def _keep_best(scores: np.ndarray, start: int, found: np.ndarray, best: np.ndarray) -> None:
    for m in range(len(scores)):
        row, least = scores[m], best[m, -1]
        for n in range(len(row)):
            if row[n] > least:
                place = best.shape[1] - 1
                while place and best[m, place - 1] < row[n]:
                    best[m, place], found[m, place] = best[m, place - 1], found[m, place - 1]
                    place -= 1
                best[m, place], found[m, place], least = row[n], start + n, 0
                least = best[m, -1]


def descriptor_matrix(dots: np.ndarray, found: np.ndarray, classes: int) -> Any:
    """`Objective.descriptors` for the M×J candidates `found` among N×DOTS² `dots`."""
    return sparse.csc_array(_columns(dots, found, classes), (len(found) * CELLS**2 * classes, found.size))


@numba.njit(nogil=True, cache=True)
def _columns(dots: np.ndarray, found: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    shares, rows = np.empty(found.size * dots.shape[1], np.float32), np.empty(found.size * dots.shape[1], np.int32)
    starts, count = np.zeros(found.size + 1, np.int32), 0
    for m in range(len(found)):
        for j in range(found.shape[1]):
            labels, last = dots[found[m, j]], -1
            for dot in range(len(labels)):
                row = (m * CELLS**2 + dot // 4) * classes + labels[dot]
                if row != last:
                    rows[count], shares[count], last = row, 0, row
                    count += 1
                shares[count - 1] += 0.25
            starts[m * found.shape[1] + j + 1] = count
    return shares[:count], rows[:count], starts
