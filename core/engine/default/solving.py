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
from .exemplars import TEMPERATURE
from .fit import Fit
from .lessons import CELLS, label_dots
from .scene import Scene

CANDIDATES, ITERATIONS = 12, 5
SPREAD = 1.0
ETA = 4.0  # what a candidate costs for each unit of cosine distance


@dataclass(frozen=True)
class Choice:
    """Each patch's candidates and their coefficients at one iteration, all M×J."""

    fit: Fit
    scene: Scene
    found: np.ndarray
    cosines: np.ndarray
    weights: np.ndarray
    swapped: np.ndarray | None

    def candidates(self, row: int, column: int) -> tuple[Box, list[Candidate]]:
        (rows, columns), (height, width), bank = self.scene.grid, self.scene.shape, self.fit.exemplars
        patch = (((row + 1) * rows - 1) // height) * columns + ((column + 1) * columns - 1) // width
        listed = []
        for j, n in enumerate(self.found[patch]):
            lesson = self.fit.lessons[key := bank.keys[bank.lessons[n]]]
            box = _patch_box(int(bank.patches[n]), lesson["tokens"].shape[:2], lesson["shape"])
            shares = (self.fit.classes[bank.dots[n]].reshape(CELLS, CELLS, 4, 1) == np.arange(self.fit.listed)).mean(2)
            swapped = self.swapped is not None and bool(self.swapped[patch, j])
            weight, distance = float(self.weights[patch, j]), float(1 - self.cosines[patch, j])
            listed.append(Candidate(key, box, shares, weight, distance, swapped))
        listed.sort(key=lambda candidate: -candidate.weight)
        return _patch_box(patch, self.scene.grid, np.array(self.scene.shape)), listed

    def influence(self, key: Hashable, mask: np.ndarray) -> np.ndarray:
        bank = self.fit.exemplars
        if key not in self.fit.lessons:
            return np.zeros(self.scene.grid, np.float32)
        touched = label_dots(mask.astype(np.int16) - 1, self.fit.lessons[key]["tokens"].shape[:2]).max(1) >= 0
        marked = (bank.lessons == bank.keys.index(key)) & touched.take(bank.patches, mode="clip")
        return (self.weights * marked[self.found]).sum(1).reshape(self.scene.grid)


def _patch_box(patch: int, grid: tuple[int, ...], shape: np.ndarray) -> Box:
    corner = np.array(divmod(patch, grid[1]))
    return Box(*np.concatenate([corner * shape // grid, (corner + 1) * shape // grid]).tolist())


def solve(
    scene: Scene,
    fit: Fit,
    found: np.ndarray,
    cosines: np.ndarray,
    anchor: np.ndarray,
    *,
    evolve: bool,
) -> Iterator[tuple[np.ndarray, float, Choice]]:
    """Each iteration's S×K probabilities and objective. The first of each patch's `found` are its candidates."""
    costs = np.float32(ETA) * (1 - cosines)
    pull = (CELLS**2 / scene.token**2 * scene.areas[:, None]).astype(np.float32)
    ranks = np.tile(np.arange(min(CANDIDATES, found.shape[1])), (len(found), 1))
    point, swapped = Point(anchor, softmax(cosines[:, :CANDIDATES] / np.float32(TEMPERATURE), 1)), None
    for stage in range(1 + evolve):
        if stage:
            ranks, swapped = _evolved(ranks, point, scene, fit.exemplars.descriptors(found), costs)
            kept = np.where(swapped, 0, point.a)
            point = Point(point.z, kept / kept.sum(1, keepdims=True))
        chosen, near, prices = (np.take_along_axis(array, ranks, 1) for array in (found, cosines, costs))
        objective = Objective(
            scene.cells, fit.exemplars.descriptors(chosen), prices, scene.smoothness, pull, anchor, SPREAD
        )
        for point, value in islice(accelerated_descent(objective, point), ITERATIONS):  # noqa: B020
            yield point.z, value, Choice(fit, scene, chosen, near, point.a, swapped)
            swapped = None


def _evolved(
    ranks: np.ndarray, point: Point, scene: Scene, descriptors: Any, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 8: the lighter half of the candidates give way to the spare ones that best fit the present labelling."""
    count = min(ranks.shape[1] // 2, costs.shape[1] - ranks.shape[1])
    misfit = (descriptors**2).sum(0) - 2 * descriptors.T @ (scene.cells @ point.z).ravel()
    best = ranks.shape[1] + np.argsort((costs + misfit.reshape(costs.shape))[:, ranks.shape[1] :], 1)[:, :count]
    lightest = np.argsort(point.a, 1)[:, :count]
    evolved = ranks.copy()
    np.put_along_axis(evolved, lightest, best, 1)
    return evolved, evolved != ranks
