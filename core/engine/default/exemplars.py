"""The exemplars, the metric that compares patches with them, and the search for a patch's candidates."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax

from ...jit import kernel
from ...parallel import each, spans
from ..base import EncodedSet
from . import constants as c
from .encoding import CELLS
from .sampling import draw


class Metric:
    """Whitens tokens by their scatter within classes, and keeps the axes that then vary most, greatest first."""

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
        within += (c.SHRINKAGE * np.trace(within) / len(total) + 0.02) * np.eye(len(total), dtype=np.float32)
        axes = linalg.eigh(total, within, check_finite=False)[1]
        self._matrix = np.ascontiguousarray(axes[:, : -c.EMBEDDING_WIDTH - 1 : -1] / units[:, None])

    @property
    def width(self) -> int:
        return self._matrix.shape[1]

    def embed(self, tokens: np.ndarray) -> np.ndarray:
        """N×width unit vectors for N×D tokens."""
        return unit(tokens @ self._matrix - self._mean @ self._matrix)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None] + np.float32(1e-9))


def search_embeddings(embeddings: np.ndarray) -> np.ndarray:
    return unit(embeddings[:, : c.SEARCH_WIDTH])


class Exemplars:
    """A class-balanced share of the examples' patches."""

    def __init__(self, examples: EncodedSet, classes: int, layers: np.ndarray | None) -> None:
        self.keys = list(examples)
        chosen = list(
            zip(examples.values(), draw(list(examples.values()), "labels_patches", classes, c.EXEMPLARS), strict=True)
        )
        self.examples = np.repeat(np.arange(len(chosen)), [len(picks) for _, picks in chosen])
        self.patches, points, majority = (
            np.concatenate([example[name][picks] for example, picks in chosen])
            for name in ("patches", "labels_dots", "labels_patches")
        )
        self.points = np.where(points >= 0, points, majority[:, None])  # a stroke speaks for its whole patch
        self.classes = classes
        tokens = np.concatenate(
            [e["tokens"].reshape(-1, len(e["steps"]))[e["patches"][picks]] * e["steps"] for e, picks in chosen]
        )
        self.metric = Metric(tokens, majority, layers)
        self._embeddings = search_embeddings(self.metric.embed(tokens))

    def nearest(self, embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """M×J indices of the exemplars most like each embedding, and their cosines, highest first."""
        queries, count = search_embeddings(embeddings), min(c.NEIGHBOURS, len(self._embeddings))
        neighbours, cosines = np.zeros((len(queries), count), np.int32), np.full((len(queries), count), -2, np.float32)

        def search(rows: slice) -> None:
            for part in spans(len(self._embeddings), 1024):
                _keep_best(queries[rows] @ self._embeddings[part].T, part.start, neighbours[rows], cosines[rows])

        each(search, spans(len(queries), 256))
        return neighbours, cosines

    def votes(self, neighbours: np.ndarray, cosines: np.ndarray, temperature: float = c.TEMPERATURE) -> np.ndarray:
        """M×K class shares among what `nearest` found, the most alike counting most."""
        return _votes(self.points, neighbours, softmax(cosines / np.float32(temperature), 1), self.classes)

    def descriptors(self, neighbours: np.ndarray) -> Any:
        """`Objective.descriptors` for the M×J candidates `neighbours`."""
        shape = len(neighbours) * CELLS**2 * self.classes, neighbours.size
        return sparse.csc_array(_columns(self.points, neighbours, self.classes), shape)


def pooled(votes: np.ndarray, embeddings: np.ndarray, voters: slice = np.s_[:]) -> np.ndarray:
    """Each patch's votes averaged with those of the `voters` that are like it in the same image."""
    queries, result = search_embeddings(embeddings), np.empty_like(votes)
    sharpened = queries[voters].T / np.float32(c.POOLING_TEMPERATURE)
    counted = np.column_stack([votes, np.ones_like(votes[:, 0])])[voters]

    def pool(rows: slice) -> None:
        similarity = queries[rows] @ sharpened
        sums = np.exp(similarity, out=similarity) @ counted
        result[rows] = sums[:, :-1] / sums[:, -1:]

    each(pool, spans(len(votes), 128))
    return result


@kernel()
def _keep_best(scores: np.ndarray, start: int, neighbours: np.ndarray, best: np.ndarray) -> None:
    for m in range(len(scores)):
        row, top, names, least = scores[m], best[m], neighbours[m], best[m, -1]
        for n in range(len(row)):
            if row[n] > least:
                place = len(top) - 1
                while place and top[place - 1] < row[n]:
                    top[place], names[place] = top[place - 1], names[place - 1]
                    place -= 1
                top[place], names[place] = row[n], start + n
                least = top[-1]


@kernel()
def _votes(points: np.ndarray, neighbours: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    shares = np.zeros((len(neighbours), classes), np.float32)
    for m in range(len(neighbours)):
        for j in range(neighbours.shape[1]):
            for label in points[neighbours[m, j]]:
                shares[m, label] += weights[m, j] / points.shape[1]
    return shares


@kernel()
def _columns(points: np.ndarray, neighbours: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    shares, rows = (
        np.empty(neighbours.size * points.shape[1], np.float32),
        np.empty(neighbours.size * points.shape[1], np.int32),
    )
    starts, count = np.zeros(neighbours.size + 1, np.int32), 0
    for m in range(len(neighbours)):
        for j in range(neighbours.shape[1]):
            labels, last = points[neighbours[m, j]], -1
            for point in range(len(labels)):
                row = (m * CELLS**2 + point // 4) * classes + labels[point]
                if row != last:
                    rows[count], shares[count], last = row, 0, row
                    count += 1
                shares[count - 1] += 0.25
            starts[m * neighbours.shape[1] + j + 1] = count
    return shares[:count], rows[:count], starts
