"""The convex objective for one view, solved, with the exemplars that it weighed."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import softmax

from ...arrays import Box
from ..base import Candidate
from ..objective import Objective, Point, accelerated_descent
from . import constants as c
from .encoding import CELLS, label_points
from .graph import SuperpixelGraph
from .learner import Learner


@dataclass(frozen=True)
class Coefficients:
    """Each patch's candidates and their coefficients at one iteration, all M×J."""

    learner: Learner
    graph: SuperpixelGraph
    neighbours: np.ndarray
    cosines: np.ndarray
    weights: np.ndarray
    swapped: np.ndarray | None

    def candidates(self, row: int, column: int) -> tuple[Box, list[Candidate]]:
        (rows, columns), (height, width), exemplars = self.graph.grid, self.graph.shape, self.learner.exemplars
        patch = (((row + 1) * rows - 1) // height) * columns + ((column + 1) * columns - 1) // width
        listed = []
        for j, n in enumerate(self.neighbours[patch]):
            example = self.learner.examples[key := exemplars.keys[exemplars.examples[n]]]
            box = _patch_box(int(exemplars.patches[n]), example["tokens"].shape[:2], example["shape"])
            shares = (
                self.learner.classes[exemplars.points[n]].reshape(CELLS, CELLS, 4, 1) == np.arange(self.learner.listed)
            ).mean(2)
            swapped = self.swapped is not None and bool(self.swapped[patch, j])
            weight, distance = float(self.weights[patch, j]), float(1 - self.cosines[patch, j])
            listed.append(Candidate(key, box, shares, weight, distance, swapped))
        listed.sort(key=lambda candidate: -candidate.weight)
        return _patch_box(patch, self.graph.grid, np.array(self.graph.shape)), listed

    def influence(self, key: Hashable, mask: np.ndarray) -> np.ndarray:
        exemplars = self.learner.exemplars
        if key not in self.learner.examples:
            return np.zeros(self.graph.grid, np.float32)
        touched = label_points(mask.astype(np.int16) - 1, self.learner.examples[key]["tokens"].shape[:2]).max(1) >= 0
        marked = (exemplars.examples == exemplars.keys.index(key)) & touched.take(exemplars.patches, mode="clip")
        return (self.weights * marked[self.neighbours]).sum(1).reshape(self.graph.grid)


def _patch_box(patch: int, grid: tuple[int, ...], shape: np.ndarray) -> Box:
    corner = np.array(divmod(patch, grid[1]))
    return Box(*np.concatenate([corner * shape // grid, (corner + 1) * shape // grid]).tolist())


def solve(
    graph: SuperpixelGraph,
    learner: Learner,
    neighbours: np.ndarray,
    cosines: np.ndarray,
    anchor: np.ndarray,
    *,
    evolve: bool,
) -> Iterator[tuple[np.ndarray, float, Coefficients]]:
    """Each iteration's S×K probabilities and objective. The first of each patch's `neighbours` are its candidates."""
    costs = np.float32(c.ETA) * (1 - cosines)
    pull = (CELLS**2 / graph.token**2 * graph.areas[:, None]).astype(np.float32)
    ranks = np.tile(np.arange(min(c.CANDIDATES, neighbours.shape[1])), (len(neighbours), 1))
    point, swapped = Point(anchor, softmax(cosines[:, : c.CANDIDATES] / np.float32(c.TEMPERATURE), 1)), None
    for stage in range(1 + evolve):
        if stage:
            ranks, swapped = _evolved(ranks, point, graph, learner.exemplars.descriptors(neighbours), costs)
            kept = np.where(swapped, 0, point.a)
            point = Point(point.z, kept / kept.sum(1, keepdims=True))
        chosen, near, prices = (np.take_along_axis(array, ranks, 1) for array in (neighbours, cosines, costs))
        objective = Objective(
            graph.cells, learner.exemplars.descriptors(chosen), prices, graph.smoothness, pull, anchor, c.SPREAD
        )
        for point, value in islice(accelerated_descent(objective, point), c.ITERATIONS):  # noqa: B020
            yield point.z, value, Coefficients(learner, graph, chosen, near, point.a, swapped)
            swapped = None


def _evolved(
    ranks: np.ndarray, point: Point, graph: SuperpixelGraph, descriptors: Any, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 8: the lighter half of the candidates give way to the spare ones that best fit the present labelling."""
    count = min(ranks.shape[1] // 2, costs.shape[1] - ranks.shape[1])
    misfit = (descriptors**2).sum(0) - 2 * descriptors.T @ (graph.cells @ point.z).ravel()
    best = ranks.shape[1] + np.argsort((costs + misfit.reshape(costs.shape))[:, ranks.shape[1] :], 1)[:, :count]
    lightest = np.argsort(point.a, 1)[:, :count]
    evolved = ranks.copy()
    np.put_along_axis(evolved, lightest, best, 1)
    return evolved, evolved != ranks
