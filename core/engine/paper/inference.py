"""Labelling one image: the stages of §4 to §6 in order, as the four switches choose them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ...arrays import Box
from ..objective import Point, laplacian
from ..segments import neighbours, segment_means
from .candidates import ZERO_COEFFICIENT, Query, evolved, feature_distances
from .greedy import greedy_descent, simple_fusion, vote_shares
from .library import Library
from .meanshift import luv, mean_shift_segments
from .multiplicative import multiplicative_descent
from .patches import nearest, window_margin
from .quadratic import Quadratic, candidate_products, pixel_overlap, segment_overlap
from .settings import PaperSettings

_FIXED_COST = 100.0  # for each fixed pixel that is given another class: more than the rest of Φ can offer it


@dataclass(frozen=True, eq=False)
class Iterate:
    """The state after one iteration."""

    stage: str  # "convex" or "greedy"
    value: float  # Φ
    segments: np.ndarray  # over the whole working image; without switch (1) every pixel is one
    probabilities: np.ndarray  # S×K, whose largest is the label
    candidates: np.ndarray  # M×J exemplars
    coefficients: np.ndarray  # M×J: a
    distances: np.ndarray  # M×J: w
    swapped: np.ndarray  # M×J: whether the candidate joined in this iteration

    def probability_map(self) -> np.ndarray:
        """float32 K×h×w."""
        return _on_pixels(self.probabilities, self.segments)


def _on_pixels(z: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """p = S·z, as K×h×w."""
    return np.ascontiguousarray(z.T).take(segments, axis=1)


class Problem:
    """What stays the same while the candidate sets evolve: the unknowns, and the terms of Φ in z alone."""

    def __init__(
        self, library: Library, query: Query, classes: int, settings: PaperSettings, fixed: np.ndarray | None = None
    ) -> None:
        self.library, self.query, self.classes, self.settings = library, query, classes, settings
        margin, side = window_margin(settings, settings.label_cell), settings.window
        tops, lefts = query.tops + margin, query.lefts + margin
        covered = Box(tops[0], lefts[0], tops[-1] + side, lefts[-1] + side)
        colours = luv(query.rgb[covered.slices])
        layout = settings.strides[0], settings.label_cells, settings.label_cell
        if settings.segments:
            bandwidths = settings.spatial_bandwidth, settings.range_bandwidth
            self.segments = mean_shift_segments(colours, *bandwidths, settings.least_area)
            self.overlap = segment_overlap(self.segments, *layout)
        else:
            self.segments = np.arange(np.prod(covered.shape)).reshape(covered.shape)
            self.overlap = pixel_overlap(covered.shape, *layout)
        if settings.convex:
            self.overlap = self.overlap + smoothness(self.segments, colours, settings)

        height, width = query.rgb.shape[:2]
        border = (covered.top, height - covered.bottom), (covered.left, width - covered.right)
        self.padded = np.pad(self.segments, border, "edge")  # no descriptor reaches the outermost pixels
        self.bias = np.zeros((self.overlap.shape[0], classes), np.float32)
        if fixed is not None and (known := fixed >= 0).any():
            np.add.at(self.bias, (nearest(self.padded, fixed.shape)[known], fixed[known]), height * width / fixed.size)
            self.bias = _FIXED_COST * (self.bias.sum(1, keepdims=True) - self.bias)

    def quadratic(self, candidates: np.ndarray, distances: np.ndarray) -> Quadratic:
        """Eq. 4 for these candidate sets. Without switch (2), λ and η are 0 as in §5."""
        settings = self.settings
        windows = self.library.windows(settings.label_cell)
        votes, gram = candidate_products(self.segments, settings.strides[0], candidates, windows, self.classes)
        costs = (settings.sparsity if settings.convex else 0) * distances
        return Quadratic(self.overlap, votes, gram, Point(self.bias, costs))


def smoothness(segments: np.ndarray, colours: np.ndarray, settings: PaperSettings) -> Any:
    """λ times the Laplacian of u (§6.1), which is 1 for adjacent segments whose mean colours are close."""
    pairs, means = neighbours(segments)[0], segment_means(segments, colours)
    pairs = pairs[np.linalg.norm(means[pairs[:, 0]] - means[pairs[:, 1]], axis=1) < settings.colour_threshold]
    return laplacian(pairs, np.full(len(pairs), settings.smoothness, np.float32), len(means))


def infer(problem: Problem) -> Iterator[Iterate]:
    """Minimise Φ, evolve the candidate sets and minimise again, then refine greedily."""
    library, query, settings = problem.library, problem.query, problem.settings
    rng = np.random.default_rng(settings.seed)
    candidates, swapped = query.candidates, np.zeros(query.candidates.shape, bool)
    point = Point(*(np.full(shape, 1 / shape[1], np.float32) for shape in (problem.bias.shape, candidates.shape)))
    rounds = settings.rounds if settings.evolve else 0
    for number in range(rounds + 1):
        if number:
            pixels = _on_pixels(point.z, problem.segments)
            before, candidates = candidates, evolved(library, query, candidates, point.a, pixels, settings, rng)
            swapped = candidates != before
            coefficients = np.where(swapped, np.float32(ZERO_COEFFICIENT), point.a)
            point = Point(point.z, coefficients / coefficients.sum(1, keepdims=True))
        distances = feature_distances(library, query, candidates, settings)
        quadratic = problem.quadratic(candidates, distances)
        if settings.convex:
            count = settings.round_iterations if number else settings.iterations
            descent = multiplicative_descent(quadratic, point)
            for point, value in islice(descent, count):
                yield Iterate("convex", value, problem.padded, point.z, candidates, point.a, distances, swapped)
                swapped = np.zeros_like(swapped)
        if not settings.convex or number == rounds:
            labels = point.z.argmax(1) if settings.convex or number else simple_fusion(quadratic)
            belief = point.z if settings.convex else vote_shares(quadratic, np.ones_like(point.a))
            for point, value in islice(greedy_descent(quadratic, labels), settings.greedy_iterations):
                # Hard labels would hide all doubt. This blend shows it, and its largest is still the label.
                shown = (2 * point.z + belief) / 3
                yield Iterate("greedy", value, problem.padded, shown, candidates, point.a, distances, swapped)
                swapped = np.zeros_like(swapped)
