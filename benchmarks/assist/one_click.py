"""Smart click on small things, with nothing taught: how true one click or one box is, and fitting its score."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from skimage.measure import label as connected

from likewise.core import Box, Labeler, read_image
from likewise.core.annotations import Runs
from likewise.core.assist import SmartSelector
from likewise.core.engine.objects.watershed import distance_inside

from ..common import OBJECT_SETS, Bench, Rows
from ..tasks import objects, pixels
from .clicks import STUFF, deepest

EACH = 5  # objects of an image
FITTED_ON = {"nuclei": 20, "particles": 20, "aircraft": 15, "neurites": 10, "msrc21": 80}  # training images


def _cases(paths: list[Path]) -> Iterator[tuple[SmartSelector, np.ndarray, np.ndarray]]:
    """An image's selector, an object's mask, and the pixels that have a label."""
    labeler, random = Labeler(["object"]), np.random.default_rng(0)
    for path in paths:
        labels, data = pixels.truth(path), path.parents[2]
        if (path.parents[1] / "objects").exists():
            numbers = objects.truth(path)
        else:
            things = [k for k, name in enumerate(pixels.class_names(data)) if name not in STUFF]
            numbers = np.asarray(connected(np.where(np.isin(labels, things), labels + 1, 0)))
            numbers[np.bincount(numbers.ravel())[numbers] < 500] = 0
        if numbers.any():
            selector = SmartSelector(labeler, read_image(path))
            for number in random.permutation(np.setdiff1d(numbers, [0]))[:EACH]:
                yield selector, numbers == number, labels != pixels.UNLABELLED


def one_click(bench: Bench) -> Rows:
    """The median IoU over up to five objects of each test image."""
    yield "set", "objects", "a click at the deepest point", "a tight box"
    for name in bench.sets(OBJECT_SETS, "test/objects"):
        ious = []
        for selector, wanted, _ in _cases(objects.test_set(bench.data / name)):
            found = selector.select([deepest(wanted, True)[1]]), selector.select(box=Runs.from_mask(wanted).box)
            ious.append([(each.mask & wanted).sum() / (each.mask | wanted).sum() for each in found])
        yield name, len(ious), *(f"{iou:.2f}" for iou in np.median(ious, 0))


def click_weights(bench: Bench) -> Rows:
    """The weights of core/assist/proposals.py: those with the best expected IoU on training images."""
    trials, random = [], np.random.default_rng(0)
    for name, count in FITTED_ON.items():
        cases = _cases(pixels.evenly(bench.every(name, "train"), count))
        for turn, (selector, wanted, known) in enumerate(cases):
            depth, box = distance_inside(np.pad(wanted, 1))[1:-1, 1:-1], Runs.from_mask(wanted).box
            click = random.choice(np.argwhere(depth >= depth.max() * (0.7 if turn % 2 else 1))).tolist()
            if turn % 2:  # people draw boxes loosely
                slack = random.uniform(0, 0.3, 4) * np.tile(box.shape, 2) * (-1, -1, 1, 1)
                box = Box(*(box + slack).round().astype(int).tolist()).clipped(Box.whole(wanted.shape))
            middle = (box.top + box.bottom) // 2, (box.left + box.right) // 2
            for prompt in ((*click, None), (*middle, box)):
                trials.append((prompt[2] is not None, name, *_trial(selector, prompt, wanted, known)))
    yield "prompt", "weights"
    for boxed, group in groupby(sorted(trials, key=lambda trial: trial[0]), lambda trial: trial[0]):
        yield "box" if boxed else "click", _fitted([trial[1:] for trial in group]).round(1).tolist()


def _trial(
    selector: SmartSelector, prompt: tuple[int, int, Box | None], wanted: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each proposal's cues and its IoU."""
    proposals = selector.proposals(*prompt)
    cues = np.array([selector.proposer.cues(each, *prompt) for each in proposals])
    hits, areas = (np.array([part[p.box.slices][p.mask].sum() for p in proposals]) for part in (wanted, known))
    usable = np.isfinite(cues).all(1)
    return cues[usable], (hits / (areas + wanted.sum() - hits))[usable]


def _fitted(trials: list[tuple[str, np.ndarray, np.ndarray]]) -> np.ndarray:
    """Each set counts alike. Cross-entropy, which is convex, gives the start."""
    names = [name for name, *_ in trials]
    shares = [1 / names.count(name) / len(set(names)) for name in names]

    def entropy(p: np.ndarray, ious: np.ndarray) -> tuple[float, np.ndarray]:
        return -softmax(15 * ious) @ np.log(p + 1e-12), p - softmax(15 * ious)

    def expected(p: np.ndarray, ious: np.ndarray) -> tuple[float, np.ndarray]:
        return -p @ ious, p * (p @ ious - ious)

    def loss(weights: np.ndarray, of_trial: Callable, decay: float) -> tuple[float, np.ndarray]:
        total, gradient = decay * weights @ weights, 2 * decay * weights
        for share, (_, cues, ious) in zip(shares, trials, strict=True):
            value, slopes = of_trial(softmax(cues @ weights), ious)
            total, gradient = total + share * value, gradient + share * slopes @ cues
        return total, gradient

    weights = np.zeros(trials[0][1].shape[1])
    for arguments in ((entropy, 1e-3), (expected, 1e-4)):
        weights = minimize(loss, weights, arguments, "L-BFGS-B", jac=True).x
    return weights
