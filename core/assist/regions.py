"""Smart click on big things of many parts, on the engine's own tokens, and on a fine setting of its segments.

A click's influence falls off with unlikeness, and with the edges that must be crossed to get somewhere. Kernel
regression through the clicks gives a prior. Models of its colours and tokens then move it to the picture's edges.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist
from scipy.special import expit

from ..arrays import Box
from ..engine.segments import neighbours
from ..lru import LRUCache
from .selection import Click
from .superpixels import Superpixels, unit

LANDMARKS = 1000
FAR_PRIOR = 0.3  # how far below zero the prior starts, away from all clicks
CLICK_PRIOR = 0.7  # the prior at a click


class RegionGrower:
    """From float32 H×W×3 pixels and the rows×columns×D unit embeddings that cover them."""

    def __init__(self, rgb: np.ndarray, embeddings: np.ndarray) -> None:
        parts = self._parts = Superpixels(rgb, embeddings.shape)
        vectors = embeddings.reshape(-1, embeddings.shape[2])
        self._embeddings, self._diffused = unit(parts.sampled(vectors)), unit(parts.sampled(_diffuse(vectors)))
        pairs, lengths = neighbours(parts.segments)
        # In a smooth or a faint picture, a smaller difference in colour makes an edge.
        steps = np.linalg.norm(parts.colours[pairs[:, 0]] - parts.colours[pairs[:, 1]], axis=1)
        self._colours = parts.colours * 7.5 / (1.5 + np.median([*steps, 0]))
        self._bins = np.unique(np.floor(self._colours / (12, 8, 8)) @ (1, 1e3, 1e6), return_inverse=True)[1]
        kind, colour, way = (
            np.linalg.norm(values[pairs[:, 0]] - values[pairs[:, 1]], axis=1)
            for values in (self._diffused, self._colours, parts.places)
        )
        count = len(parts.areas)
        self._costs = _symmetric(pairs, 0.25 * kind**2 + 0.02 * (colour / 20) ** 2 + 0.0013 * way, count).astype(float)
        self._affinities = _symmetric(pairs, lengths * parts.scale[0] * np.exp(-colour / 12 - kind), count)
        self._weights = parts.areas + 0.5 * self._affinities.sum(1)
        self._influences = LRUCache[np.ndarray](items=100)
        self._boxes = LRUCache[tuple[np.ndarray, np.ndarray, np.ndarray]](items=1)

    def grow(self, clicks: list[Click], box: Box | None) -> np.ndarray:
        """bool H×W."""
        segments = self._parts.segments
        prompts = {int(segments[click.row, click.column]): click.add for click in clicks}  # the later click counts
        clicked, adds = np.array(list(prompts), np.intp), np.array(list(prompts.values()), bool)
        influences = [self._influences.get(segment, partial(self._influence, segment)) for segment in prompts]
        signs, likeness = np.where(adds, 1, -1), np.reshape(influences, (len(clicked), len(self._weights)))
        prior = np.full(len(self._weights), -FAR_PRIOR)
        nearby, allowed = np.sqrt(likeness[adds].max(0, initial=0)), np.ones(len(prior), bool)
        if box is not None:
            prior, nearby, allowed = self._boxes.get(box, partial(self._boxed, box))
        kernel = likeness[:, clicked].T + 0.01 * np.eye(len(clicked))
        prior = np.clip(4 * (prior + np.linalg.solve(kernel, CLICK_PRIOR * signs - prior[clicked]) @ likeness), -2, 2)
        pins = np.where(allowed, 0, -4)
        pins[clicked] = 4 * signs
        wanted = self._refined(prior.astype(np.float32), pins.astype(np.float32), nearby.astype(np.float32)) > 0
        wanted[clicked] = adds
        mask = wanted.astype(np.uint8)[segments]
        if box is not None:
            return mask > 0
        for row, column, add in clicks:
            if add and mask[row, column] == 1:
                cv2.floodFill(mask, None, (column, row), 2, flags=8)  # type: ignore[call-overload]
        return mask == 2

    def _influence(self, clicked: int) -> np.ndarray:
        """A click's influence on every segment, from 0 to 1."""
        distances = (
            csgraph.dijkstra(self._costs, indices=clicked)
            + (1 - self._diffused @ self._diffused[clicked])
            + 0.3 * (1 - self._embeddings @ self._embeddings[clicked])
            + 0.004 * np.linalg.norm(self._colours - self._colours[clicked], axis=1)
        )
        return np.exp(-distances).astype(np.float32)

    def _boxed(self, box: Box) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A prior that favours what the box holds and its surroundings lack; those surroundings; and its inside."""
        parts = self._parts
        low, high = box[:2] * parts.scale, box[2:] * parts.scale
        reach = np.abs(2 * parts.places - low - high) / (high - low)  # 1 at the box's sides
        inside = reach.max(1) <= max(reach.max(1).min(), 1)
        near = (reach - 2 / (high - low)).max(1) <= 1.15
        central = inside * np.exp(-0.25 * (reach**2).sum(1))
        vectors, colours = np.hstack([self._embeddings, self._diffused]), self._colours

        def density(weights: np.ndarray) -> np.ndarray:
            members = np.flatnonzero(weights)
            members = members[:: 1 + len(members) // 150]
            masses = (weights * parts.areas)[members].astype(np.float32)
            unlike = 0.05 * cdist(colours[inside], colours[members]).astype(np.float32)
            return np.exp(2.5 * (vectors[inside] @ vectors[members].T - 2) - unlike) @ masses / (masses.sum() + 1e-6)

        within, around, prior = density(central), density(near & ~inside), np.full(len(inside), -CLICK_PRIOR)
        prior[inside] = 2 * within / (within + 4 * around + 1e-9) - 1
        return prior, near, inside

    def _refined(self, prior: np.ndarray, pins: np.ndarray, nearby: np.ndarray) -> np.ndarray:
        """Above zero for the segments that are wanted. `nearby` weighs what the selection is contrasted with."""
        areas, embeddings, bins, belief = self._parts.areas, self._embeddings, self._bins, prior
        for _ in range(3):
            share = expit(4 * belief)
            ours, theirs = (mass / (mass.sum() + 1e-6) for mass in (share * areas, (1 - share) * areas * nearby))
            colour = np.log((np.bincount(bins, ours) + 2e-3) / (1.5 * np.bincount(bins, theirs) + 2e-3))[bins]
            axis, middle = (ours - theirs) @ embeddings, (ours + theirs) @ embeddings / 2
            look = (embeddings @ axis - middle @ axis) / (axis @ axis + 0.05)
            evidence = ((prior + pins + 0.8 * colour + 1.5 * look) * areas).astype(np.float32)
            for _ in range(5):
                belief = (evidence + self._affinities @ np.tanh(2 * belief)) / self._weights
        return belief


def _diffuse(vectors: np.ndarray) -> np.ndarray:
    """Each vector averaged over a random walk among its likes, so that the parts of one object come to agree."""
    picks = np.random.default_rng(0).permutation(len(vectors))[:LANDMARKS]
    walk = np.exp(10 * (vectors @ vectors[picks].T - 1))
    walk /= walk.sum(1, keepdims=True)
    among, moved = walk[picks], vectors[picks]
    for _ in range(9):
        moved = among @ moved
    return unit(walk @ moved)


def _symmetric(pairs: np.ndarray, values: np.ndarray, count: int) -> Any:
    half = sparse.csr_array((values.astype(np.float32), tuple(pairs.T)), (count, count))
    return half + half.T
