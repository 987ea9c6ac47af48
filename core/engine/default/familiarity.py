"""How like anything taught each part of a view is. A classifier is as sure far from its examples as near them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ..base import EncodedExample
from . import constants as c
from .exemplars import unit
from .sampling import shuffled


class Familiarity:
    """Distances to a sample of the taught images' tokens, against how far those images lie from each other.

    It uses the tokens as they are, since the exemplars' metric drops what doesn't tell the classes apart. `layers`
    gives each channel's layer, or is None for classic descriptors.
    """

    def __init__(self, examples: Sequence[EncodedExample], layers: np.ndarray | None) -> None:
        examples = examples[:: 1 + len(examples) // c.FAMILIAR_VIEWS]
        drawn = [_some_tokens(example, c.FAMILIAR_TOKENS // len(examples)) for example in examples]
        tokens, views = np.concatenate(drawn), np.repeat(np.arange(len(drawn)), [len(some) for some in drawn])
        self._last = None if layers is None else layers == 0
        self._units = (np.sqrt(tokens.var(0) + (0.2 * tokens.mean(0)) ** 2) + 1e-4) * np.sqrt(tokens.shape[1])
        self._bank = self._vectors(tokens)
        least, self._limit = c.CLASSIC_LIMITS if layers is None else c.FAMILIAR_LIMITS
        if len(examples) > 1:
            queries = np.s_[:: 1 + len(tokens) // 500]
            apart = np.where(views[queries, None] == views, np.inf, self._distances(self._bank[queries])).min(1)
            usual = float(np.quantile(apart, 0.88))
            self._limit = min(max(c.UNUSUAL * usual, least), self._limit)
        means: dict[int, list[np.ndarray]] = defaultdict(list)
        for example in examples if layers is not None else ():
            for label, mean in self._class_means(example):
                means[label].append(mean)
        self._regions = {label: _prototypes(np.array(found)) for label, found in means.items()}

    def novelty(self, tokens: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """rows×columns, for rows×columns×D tokens and their predicted labels: over 1 where they are unlike all that
        was taught, or where all that got one label is unlike what was taught as that.
        """
        some = tokens[::2, ::2]  # neighbours are alike, and this is a quarter of the work
        vectors = self._vectors(some.reshape(-1, some.shape[2]))
        novelty = cv2.resize(self._distances(vectors).min(1).reshape(some.shape[:2]) / self._limit, labels.shape[::-1])
        for label, (prototypes, limit) in self._regions.items():
            # A small region's mean is noisy, and a background's follows what lies on it.
            if c.UNFAMILIAR_SHARE / 2 < (region := labels[::2, ::2].ravel() == label).mean() < 0.5:
                distance = 1 - (prototypes @ unit(vectors[region].mean(0))).max()
                novelty[labels == label] = novelty[labels == label].clip(distance / limit)
        return novelty

    def _class_means(self, example: EncodedExample) -> Iterator[tuple[int, np.ndarray]]:
        tokens, labels = example["tokens"].reshape(-1, len(example["steps"])), example["labels_patches"]
        for label in np.unique(labels[labels >= 0]).tolist():
            if len(patches := example["patches"][labels == label][:60]) > 2:
                yield label, unit(self._vectors(tokens[patches] * example["steps"]).mean(0))

    def _vectors(self, tokens: np.ndarray) -> np.ndarray:
        if self._last is None:
            return (tokens / self._units).astype(np.float32)
        return unit(tokens[:, self._last])

    def _distances(self, vectors: np.ndarray) -> np.ndarray:
        """Half the squared distance, which for unit vectors is one less the cosine."""
        return ((vectors**2).sum(1)[:, None] + (self._bank**2).sum(1)) / 2 - vectors @ self._bank.T


def _prototypes(means: np.ndarray) -> tuple[np.ndarray, float]:
    """A class's mean in each image and in all, and how far from those is further than any lies from the rest."""
    limit = c.REGION_LIMITS[1]
    if len(means) > 2:
        to_each = (means @ means.T - 2 * np.eye(len(means))).max(1)
        apart = 1 - np.maximum(to_each, (means * unit(means.sum(0) - means)).sum(1))
        limit = max(min(1.3 * apart.max(), 2 * np.median(apart) + 0.3 * apart.max()), c.REGION_LIMITS[0])
    return np.vstack([means, unit(means.sum(0))]), float(limit)


def _some_tokens(example: EncodedExample, count: int) -> np.ndarray:
    """Spread over the view, with a third from its labelled pixels, where rare classes have their share."""
    rows, columns, depth = example["tokens"].shape
    places = np.rint(example["places_pixels"][: count // 3]).astype(np.intp)
    labelled = np.ravel_multi_index(tuple(places.T), (rows, columns), mode="clip")
    picks = np.union1d(labelled, shuffled(rows * columns, example["view"].tobytes().decode())[: count - count // 3])
    return example["tokens"].reshape(-1, depth)[picks] * example["steps"]
