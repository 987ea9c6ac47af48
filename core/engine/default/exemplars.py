"""The exemplars, the metric that compares patches with them, and the search for a patch's candidates."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax

from ...jit import kernel
from ...parallel import each, spans
from ..base import Lesson
from .drawing import draw
from .lessons import CELLS

BUDGET = 4500
WIDTH, SEARCH_WIDTH = 256, 128  # of the metric's directions, for the learned term and for the search
SHRINK = 1.5  # the scatter within classes is evened out by this many times its mean
NEAREST, TEMPERATURE = 24, 0.07


class Metric:
    """Whitens tokens by their scatter within classes, and keeps the directions that then vary most, greatest first."""

    def __init__(self, tokens: np.ndarray, classes: np.ndarray, layers: np.ndarray | None) -> None:
        self._mean = tokens.mean(0)
        centred = tokens - self._mean
        variances = np.einsum("nd,nd->d", centred, centred) / len(tokens)
        if layers is None:  # each channel has a unit of its own, and a slight change in one means little
            units = np.sqrt(variances + (0.2 * self._mean) ** 2) + 1e-4
        else:  # the channels of one layer share theirs
            units = np.sqrt(np.bincount(layers, variances) / np.bincount(layers) + 1e-8).astype(np.float32)[layers]
        centred /= units
        members = (np.unique(classes)[:, None] == classes).astype(np.float32)
        means = members @ centred / np.sqrt(members.sum(1, keepdims=True))
        total = centred.T @ centred / len(tokens)
        within = total - means.T @ means / len(tokens)
        within += (SHRINK * np.trace(within) / len(total) + 0.02) * np.eye(len(total), dtype=np.float32)
        axes = linalg.eigh(total, within, check_finite=False)[1]
        self._matrix = np.ascontiguousarray(axes[:, : -WIDTH - 1 : -1] / units[:, None])

    @property
    def width(self) -> int:
        return self._matrix.shape[1]

    def directions(self, tokens: np.ndarray) -> np.ndarray:
        """N×width unit vectors for N×D tokens."""
        return _unit(tokens @ self._matrix - self._mean @ self._matrix)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(np.einsum("nd,nd->n", vectors, vectors))[:, None] + np.float32(1e-9))


def search_directions(directions: np.ndarray) -> np.ndarray:
    return _unit(directions[:, :SEARCH_WIDTH])


class Exemplars:
    """A class-balanced share of the lessons' patches."""

    def __init__(self, lessons: Mapping[Hashable, Lesson], classes: int, layers: np.ndarray | None) -> None:
        self.keys = list(lessons)
        chosen = list(
            zip(lessons.values(), draw(list(lessons.values()), "labels_patches", classes, BUDGET), strict=True)
        )
        self.lessons = np.repeat(np.arange(len(chosen)), [len(picks) for _, picks in chosen])
        self.patches, dots, commonest = (
            np.concatenate([lesson[name][picks] for lesson, picks in chosen])
            for name in ("patches", "labels_dots", "labels_patches")
        )
        self.dots = np.where(dots >= 0, dots, commonest[:, None])  # a stroke speaks for its whole patch
        self.classes = classes
        tokens = np.concatenate(
            [le["tokens"].reshape(-1, len(le["steps"]))[le["patches"][picks]] * le["steps"] for le, picks in chosen]
        )
        self.metric = Metric(tokens, commonest, layers)
        self._directions = search_directions(self.metric.directions(tokens))

    def nearest(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """M×J indices of the exemplars most like each of the metric's directions, and their cosines, highest first."""
        queries, count = search_directions(directions), min(NEAREST, len(self._directions))
        found, cosines = np.zeros((len(queries), count), np.int32), np.full((len(queries), count), -2, np.float32)

        def search(rows: slice) -> None:
            for part in spans(len(self._directions), 1024):
                _keep_best(queries[rows] @ self._directions[part].T, part.start, found[rows], cosines[rows])

        each(search, spans(len(queries), 256))
        return found, cosines

    def votes(self, found: np.ndarray, cosines: np.ndarray, temperature: float = TEMPERATURE) -> np.ndarray:
        """M×K class shares among what `nearest` found, the most alike counting most."""
        return _votes(self.dots, found, softmax(cosines / np.float32(temperature), 1), self.classes)

    def descriptors(self, found: np.ndarray) -> Any:
        """`Objective.descriptors` for the M×J candidates `found`."""
        shape = len(found) * CELLS**2 * self.classes, found.size
        return sparse.csc_array(_columns(self.dots, found, self.classes), shape)


def pooled(votes: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Each patch's votes averaged with those of the patches that are like it in the same image."""
    queries, result = search_directions(directions), np.empty_like(votes)
    sharpened, counted = queries.T / np.float32(0.13), np.column_stack([votes, np.ones_like(votes[:, 0])])

    def pool(rows: slice) -> None:
        likeness = queries[rows] @ sharpened
        sums = np.exp(likeness, out=likeness) @ counted
        result[rows] = sums[:, :-1] / sums[:, -1:]

    each(pool, spans(len(votes), 128))
    return result


@kernel()
def _keep_best(scores: np.ndarray, start: int, found: np.ndarray, best: np.ndarray) -> None:
    for m in range(len(scores)):
        row, top, names, least = scores[m], best[m], found[m], best[m, -1]
        for n in range(len(row)):
            if row[n] > least:
                place = len(top) - 1
                while place and top[place - 1] < row[n]:
                    top[place], names[place] = top[place - 1], names[place - 1]
                    place -= 1
                top[place], names[place] = row[n], start + n
                least = top[-1]


@kernel()
def _votes(dots: np.ndarray, found: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    shares = np.zeros((len(found), classes), np.float32)
    for m in range(len(found)):
        for j in range(found.shape[1]):
            for label in dots[found[m, j]]:
                shares[m, label] += weights[m, j] / dots.shape[1]
    return shares


@kernel()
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
