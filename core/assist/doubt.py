"""The regions of one result in which the engine is most in doubt."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cv2
import numpy as np

from ..arrays import UNLABELLED, Box, Sliceable

if TYPE_CHECKING:
    from ..labeling.result import Result

SIDE = 480  # the doubt is thinned to about this


def doubtful_regions(result: Result, held: Sliceable | None = None, count: int = 8) -> list[Box]:
    """Boxes in the image around the regions that hold most doubt, the worst first.

    `held` is a label map of the whole image. Where it is not -1, a person has decided, and there is no doubt.
    """
    every = max(max(result.labels.shape) // SIDE, 1)
    region, step = result.region, result.step * every
    doubt = np.where(result.labels[::every, ::every] >= 0, 1 - result.confidence[::every, ::every], np.float32(0))
    if held is not None:
        doubt *= held[region.top : region.bottom : step, region.left : region.right : step] == UNLABELLED
    # Every border between classes is doubtful, and a stroke there teaches little. Opening removes such thin lines.
    broad = cv2.GaussianBlur(cv2.morphologyEx(doubt, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), (0, 0), 2)
    _, numbers, facts, _ = cv2.connectedComponentsWithStats((broad > 0.7 * broad.max()).astype(np.uint8))
    masses = np.bincount(numbers.ravel(), broad.ravel())[1:]
    boxes = []
    for left, top, width, height, _ in facts[1:][np.argsort(-masses)[:count]].tolist():
        top, left = region.top + top * step, region.left + left * step
        boxes.append(Box(top, left, top + height * step, left + width * step).clipped(region))
    return boxes
