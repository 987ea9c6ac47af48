"""Classes whole objects by their size, shape, brightness and look, from a few examples of each class.

What tells the classes apart is usually one trait, such as size, and a few examples can't outvote the many others. So
there is a Gaussian process for each trait alone, one for all of them, and one for the backbone's tokens, and they are
averaged by how well each explains the examples: its marginal likelihood.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from ..base import EncodedExample

TRAITS = 15  # the first numbers of a descriptor
MOST_EXAMPLES = 300  # a fit is cubic in them
NOISES = (0.05, 0.3)  # variances that are tried, against the signal's 1: classes that part cleanly, and that overlap


def describe_objects(numbers: np.ndarray, rgb: np.ndarray, tokens: np.ndarray | None = None) -> np.ndarray:
    """float32, a row for each number from 1 to the highest in the H×W `numbers`: `TRAITS`, then its mean token.

    `rgb` is H×W×3 of any range, and `tokens` rows×columns×D over the same area. A number with no pixels gets zeros.
    """
    rows, columns = np.nonzero(numbers)
    owners, count = numbers[rows, columns] - 1, int(numbers.max(initial=0))
    areas = np.bincount(owners, minlength=count).clip(1)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners, values, count) / areas

    y, x = rows - mean(rows)[owners], columns - mean(columns)[owners]
    yy, xx = mean(y * y) + 1 / 12, mean(x * x) + 1 / 12
    spread = np.hypot((xx - yy) / 2, mean(x * y))
    major, minor = (xx + yy) / 2 + spread, ((xx + yy) / 2 - spread).clip(1 / 12)
    padded = np.pad(numbers, 1, mode="edge")
    beside = [padded[rows + 1 + dy, columns + 1 + dx] for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0))]
    sides = np.sum(np.array(beside) != owners + 1, 0)
    colour = rgb.astype(np.float32) / (255 if rgb.dtype == np.uint8 else 1)
    grey = colour.mean(2)
    value, edges = (
        grey[rows, columns],
        np.hypot(*(cv2.Sobel(grey, -1, *axis)[rows, columns] for axis in ((1, 0), (0, 1)))),
    )
    red, green, blue = (mean(channel) for channel in colour[rows, columns].T)
    brightness, inner = mean(value), sides == 0
    sample = np.sort(grey.ravel()[:: max(grey.size // 10_000, 1) | 1])
    core = (x * x + y * y) < (xx + yy)[owners] / 2
    traits = [
        np.log(areas),
        np.log(major / minor),
        areas / (4 * np.pi * np.sqrt(major * minor)),  # 1 for an ellipse
        np.log(mean(sides) * np.sqrt(areas) + 1),  # the outline's length for its size
        brightness,
        (brightness - sample.mean()) / (sample.std() + 1e-3),  # these two don't depend on the exposure
        np.searchsorted(sample, brightness) / len(sample),
        red,
        green,
        blue,
        red - green,
        (red + green) / 2 - blue,
        np.sqrt(mean((value - brightness[owners]) ** 2)),
        mean(edges * inner) / mean(inner).clip(1e-6),
        mean((value - brightness[owners]) * core),  # a bright or dark middle
    ]
    if tokens is None:
        return np.column_stack(traits).astype(np.float32)
    down, across, depth = tokens.shape
    cells = rows * down // numbers.shape[0] * across + columns * across // numbers.shape[1]
    pooling = csr_array((1 / areas[owners], (owners, cells)), (count, down * across), np.float32)
    return np.column_stack([*traits, pooling @ tokens.reshape(-1, depth).astype(np.float32)]).astype(np.float32)


def encode_classes(numbers: np.ndarray, labels: np.ndarray, rgb: np.ndarray, tokens: np.ndarray) -> EncodedExample:
    """What is kept of the classes of a view's outlined objects, which are numbered from 1 and drawn in `labels`."""
    present, firsts = np.unique(numbers, return_index=True)
    descriptors = describe_objects(numbers, rgb, tokens)[present[present > 0] - 1]
    return {"objects_descriptors": descriptors, "labels_objects": labels.ravel()[firsts[present > 0]].astype(np.int16)}


def fit_classifier(examples: Sequence[EncodedExample]) -> ObjectClassifier | None:
    """None unless objects of two classes are outlined."""
    if not (outlined := [example for example in examples if "labels_objects" in example]):
        return None
    descriptors, labels = (np.concatenate([e[n] for e in outlined]) for n in ("objects_descriptors", "labels_objects"))
    known = labels >= 0
    return ObjectClassifier(descriptors[known], labels[known]) if len(np.unique(labels[known])) > 1 else None


class ObjectClassifier:
    """Fitted to N rows of `describe_objects`, with tokens, and their N class ids, of at least two classes."""

    def __init__(self, descriptors: np.ndarray, labels: np.ndarray) -> None:
        self.classes, own = np.unique(labels, return_inverse=True)
        ranks = np.zeros(len(own))
        for index in range(len(self.classes)):  # the classes take turns, so that rare ones keep all their examples
            ranks[own == index] = np.random.default_rng(0).permutation(np.count_nonzero(own == index))
        kept = np.argsort(ranks, kind="stable")[:MOST_EXAMPLES]
        self._examples, targets = descriptors[kept].astype(float), np.eye(len(self.classes))[own[kept]]
        self._units, self._prior = self._examples.std(0) + 1e-3, targets.mean(0)
        self._units[TRAITS:] = np.sqrt(np.mean(self._units[TRAITS:] ** 2))  # tokens keep their own proportions
        targets -= self._prior
        self._weights, evidence = [], []
        for kernel in self._kernels(self._examples):
            factors = [cho_factor(kernel + noise * np.eye(len(kept))) for noise in NOISES]
            self._weights.append([cho_solve(factor, targets) for factor in factors])
            # The likelihood with the signal's variance at its best, for each of the classes' degrees of freedom.
            misfits = [len(kept) / 2 * np.log((targets * weights).sum()) for weights in self._weights[-1]]
            volumes = [np.log(factor[0].diagonal()).sum() for factor in factors]
            evidence.append(-(len(self.classes) - 1) * np.add(misfits, volumes))
        # The traits alone share the prior belief that each of the other kernels has.
        beliefs = np.exp(np.array(evidence) - np.max(evidence))
        beliefs[:TRAITS] /= TRAITS
        self._beliefs = beliefs / beliefs.sum()

    def predict_proba(self, descriptors: np.ndarray) -> np.ndarray:
        """N×len(`classes`), each row summing to 1."""
        scores = np.tile(self._prior, (len(descriptors), 1))
        for kernel, weights, beliefs in zip(self._kernels(descriptors), self._weights, self._beliefs, strict=True):
            scores += kernel @ np.tensordot(beliefs, weights, 1)
        scores = scores.clip(0.01, 1)
        return scores / scores.sum(1, keepdims=True)

    def _kernels(self, descriptors: np.ndarray) -> Iterator[np.ndarray]:
        """Matérn 3/2, whose tail is long: an object beyond all the examples is classed as the nearest are."""
        new, known = descriptors / self._units, self._examples / self._units
        for group in (*(np.s_[k : k + 1] for k in range(TRAITS)), np.s_[:TRAITS], np.s_[TRAITS:]):
            distances = cdist(new[:, group], known[:, group]) / np.sqrt(known[:, group].shape[1])
            yield (1 + distances / 1.5) * np.exp(-distances / 1.5)
