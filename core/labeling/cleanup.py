"""Cleans predicted labels: smooths outlines, fills holes and removes specks, by sizes that true labels suggest."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..annotations.runs import components, encode, paint
from ..arrays import UNLABELLED, Box
from ..classes import Cleanup

MOST_FROM_OUTLINES = 300  # pixels: a few big labelled things don't show that there are no small ones
MOST_FROM_STROKES = 60  # pixels: strokes say still less about sizes
MOST_SUGGESTED_SMOOTHING = 2.0
_SLIVER = 10  # pixels: smaller labelled regions are mostly slips between outlines, unless most regions are so small
STROKE, WHOLE, HOLE = range(3)  # the kinds of row of `region_sizes`


def cleaned(
    labels: np.ndarray,
    fixed: np.ndarray,
    cleanups: Sequence[Cleanup],
    *,
    background: int | None = None,
    step: int = 1,
    open_sides: Sequence[bool] = (False,) * 4,
) -> np.ndarray:
    """int16 H×W `labels`, -1 where absent, cleaned by each class's settings. Pixels where the bool `fixed` is set stay.

    The labels are of every `step`th pixel. `open_sides` says, in the order of `Box`, where the image goes on beyond
    them: a region there may be of any size.
    """
    labels, fixed = labels.copy(), fixed | (labels < 0)
    anchored = fixed.copy()
    for side, is_open in zip((np.s_[0], np.s_[:, 0], np.s_[-1], np.s_[:, -1]), open_sides, strict=True):
        anchored[side] |= is_open
    for k in np.flatnonzero(np.bincount(labels.ravel() + 1)[1:]).tolist():
        if (sigma := (cleanups[k].smoothing or 0) / step) >= 0.5:
            _smooth(labels, fixed, k, sigma)
        if largest := (cleanups[k].holes or 0) // step**2:
            _fill_holes(labels, fixed, k, largest, background)
    least = np.array([(each.least_size or 0) / step**2 for each in cleanups] + [0])
    if least.max() > 1:
        runs, values = encode(labels)
        regions = components(runs, values)
        areas = np.bincount(regions, runs[:, 2] - runs[:, 1])
        areas[regions[_counts(runs, anchored) > 0]] = math.inf
        if (small := areas[regions] < least[values]).any():
            specks = np.zeros(labels.shape, bool)
            paint(specks, Box.whole(labels.shape), runs[small], small[small])
            _give_away(labels, specks, ~specks)
    return labels


def _counts(runs: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """How many of the mask's pixels are in each of the runs, which cover it."""
    return np.add.reduceat(mask.ravel(), runs[:, 0].astype(np.int64) * mask.shape[1] + runs[:, 1], dtype=np.int32)


def _give_away(labels: np.ndarray, lost: np.ndarray, heirs: np.ndarray) -> None:
    """Each `lost` pixel takes the label of the nearest of the `heirs`."""
    heirs = heirs & (labels >= 0)
    if lost.any() and heirs.any():
        far = (~heirs).view(np.uint8)
        nearest = cv2.distanceTransformWithLabels(far, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
        labels[lost] = labels[heirs][nearest[lost].astype(np.intp) - 1]


def _smooth(labels: np.ndarray, fixed: np.ndarray, k: int, sigma: float) -> None:
    """The class gets the pixels where it is most of a Gaussian neighbourhood, and loses the others."""
    own = labels == k
    share, present = (cv2.GaussianBlur(mask.astype(np.float32), (0, 0), sigma) for mask in (own, labels >= 0))
    most = share > present / 2
    _give_away(labels, own & ~most & ~fixed, ~own)
    labels[most & ~fixed] = k


def _fill_holes(labels: np.ndarray, fixed: np.ndarray, k: int, largest: int, background: int | None) -> None:
    numbers, areas = _holes(labels, fixed, k, background)
    labels[((areas > 0) & (areas <= largest))[numbers]] = k


def _holes(labels: np.ndarray, fixed: np.ndarray, k: int, background: int | None) -> tuple[np.ndarray, np.ndarray]:
    """H×W numbers of what is not the class, and each number's area, or 0 if it is no hole.

    A hole is enclosed by the class and has nothing fixed in it. If there is a background, it holds only that.
    """
    _, numbers, stats, _ = cv2.connectedComponentsWithStats((labels != k).view(np.uint8), connectivity=4)
    areas, barred = stats[:, cv2.CC_STAT_AREA], fixed if background in (None, k) else fixed | (labels != background)
    for others in (numbers[0], numbers[-1], numbers[:, 0], numbers[:, -1], numbers[barred], 0):
        areas[others] = 0
    return numbers, areas


def region_sizes(labels: np.ndarray, background: int | None) -> np.ndarray:
    """N×4 for the regions and holes of H×W labels: the class, the area, the mean width and the kind.

    A region is `WHOLE` if labels lie along most of its outline, and otherwise a `STROKE` within something bigger.
    """
    runs, values = encode(labels)
    regions, padded = components(runs, values), np.pad(labels, 1, "edge")
    neighbours = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
    sides = np.sum([_counts(runs, each != labels) for each in neighbours], 0)
    open_sides = np.sum([_counts(runs, each == UNLABELLED) for each in neighbours], 0)
    areas, perimeters, gaps = (np.bincount(regions, each) for each in (runs[:, 2] - runs[:, 1], sides, open_sides))
    classes, whole = values[np.unique(regions, return_index=True)[1]], gaps <= perimeters / 2
    rows = [np.column_stack([classes, areas, 2 * areas / perimeters.clip(1), whole])[classes >= 0]]
    for k in set(classes[whole].tolist()) - {background, UNLABELLED} if background is not None else ():
        holes = _holes(labels, labels < 0, k, background)[1]
        rows.append(np.column_stack(np.broadcast_arrays(k, holes[holes > 0], 0, HOLE)))
    return np.concatenate(rows)


def suggested(sizes: np.ndarray, background: int | None) -> dict[int, Cleanup]:
    """For each class in the rows of `region_sizes`, a cleanup that would leave nearly all its labels as they are.

    Smoothing one class wears at its neighbours, so all go by the thinnest, and there is none with strokes alone.
    """
    found, widths = {}, []
    for k in np.unique(sizes[:, 0]).astype(int).tolist():
        strokes, whole, holes = (sizes[(sizes[:, 0] == k) & (sizes[:, 3] == kind)] for kind in (STROKE, WHOLE, HOLE))
        if not len(whole):
            area, width = np.percentile(strokes[:, 1:3], 10, axis=0)
            found[k] = Cleanup(int(min(area / 3, (2 * width) ** 2, MOST_FROM_STROKES)), 0)
            widths.append(0)
            continue
        area, width = np.percentile(whole[whole[:, 1] >= min(_SLIVER, np.median(whole[:, 1])), 1:3], 10, axis=0)
        least = min(area / (3 + 20 / len(whole)), MOST_FROM_OUTLINES)  # a few are seldom the smallest there are
        hole = min(least, np.percentile(holes[:, 1], 10) / 3) if len(holes) else least
        found[k] = Cleanup(int(least), 0 if background in (None, k) else int(hole))
        widths.append(width)
    sigma = min(math.floor(min(widths, default=0) / 4) / 2, MOST_SUGGESTED_SMOOTHING)  # an eighth, in half pixels
    return {k: each._replace(smoothing=sigma) for k, each in found.items()}
