"""Learning how to part a class's pixels into objects, and parting them.

Each object is a peak of a landscape: the geometric mean of the distance to the class's outline, which knows shape, and
of the predicted depth within the object, which knows where neighbours meet. How deep a valley must be to part two peaks
is chosen by what reproduces the taught objects.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from ..base import EncodedExample
from .classifier import fit_classifier
from .depth import DEEP, OUTSIDE, DepthNetwork, DepthSamples, depth_targets
from .pixels import token_places
from .watershed import basins, connected, distance_inside, filled, smoothed, solidity

SPLITS = np.array([0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.87, 0.93])  # those that are tried: see `basins`
USUAL_SPLIT = 0.75  # without outlines to go by: it parts round things that touch, and leaves most others whole
SAMPLES = 4000  # pixels kept of each view
MOST_VIEWS = 24  # that the depth network learns from
LEAST_AREA = 4  # pixels of any object
CONVEX = 0.93  # the solidity from which a blob is taken to have no neck
DOUBTFUL = 0.85  # the mean probability under which an object that is also small is left out


def encode_objects(tokens: np.ndarray, filters: np.ndarray, numbers: np.ndarray, other: np.ndarray) -> EncodedExample:
    """What is kept of a view's outlined objects, numbered from 1. `other` marks the pixels of uncounted classes."""
    inside, areas, targets = numbers > 0, np.bincount(numbers.ravel()), depth_targets(numbers)
    gaps, other = distance_inside(~inside), other & ~inside
    weights = np.zeros(numbers.shape)
    # Each object counts by its width, and its rim double.
    by_object = inside * (1 + targets[..., 1]) / np.sqrt(areas[numbers].clip(1))
    for share, part in ((0.55, by_object), (0.2, other & (gaps <= 3)), (0.25, other)):
        weights += share * part / max(part.sum(), 1e-9)
    pixels = np.searchsorted(np.cumsum(weights), (np.arange(SAMPLES) + 0.5) / SAMPLES * weights.sum())
    pixels = np.random.default_rng(0).permutation(pixels)
    places = token_places(pixels, numbers.shape, tokens.shape)
    kept = filters.reshape(len(filters), -1).take(pixels, 1).T, targets.reshape(-1, 4)[pixels]
    # A network of this view alone stands in for the final one, so that a fit needs no pixels.
    near = gaps <= np.clip(np.sqrt(np.median(areas[1:][areas[1:] > 0])), 8, 64)
    planes = DepthNetwork.fit([DepthSamples(tokens, places, *kept)], 100).predict(tokens, filters, near)
    mask = inside | (near & (planes[OUTSIDE] < 0.5))
    scores = [_reproduced(numbers, found) for found in basins(_landscape(mask, planes[DEEP]), mask, SPLITS.tolist())]
    return {
        "objects_places": places,
        "objects_filters": kept[0].astype(np.float16, order="C"),
        "objects_targets": kept[1].astype(np.float16),
        "objects_areas": areas[1:][areas[1:] > 0],
        "objects_scores": np.array(scores),
        "objects_holes": np.array([np.count_nonzero(_solid(numbers)) / np.count_nonzero(inside) - 1]),
    }


def is_sound(example: EncodedExample) -> bool:
    """Whether the arrays of `encode_objects` are all there in their shapes, or none is."""
    if not any(name.startswith("objects_") for name in example):
        return True
    shapes = {"places": (SAMPLES, 2), "targets": (SAMPLES, 4), "scores": SPLITS.shape, "holes": (1,)}
    return (
        all(example[f"objects_{name}"].shape == shape for name, shape in shapes.items())
        and example["objects_filters"].shape[:-1] == (SAMPLES,)
        and example["objects_areas"].ndim == 1
        and example["objects_areas"].min() > 0
        and example["objects_descriptors"].shape[:-1]
        == example["labels_objects"].shape
        == example["objects_areas"].shape
    )


class ObjectFinder:
    """Fitted to encoded examples. Without outlined objects among them, it goes by shape alone."""

    def __init__(self, examples: Sequence[EncodedExample]) -> None:
        self.split, self.least_area, self.solid, self._depth = USUAL_SPLIT, None, True, None
        self.classifier = fit_classifier(examples)
        if not (outlined := [example for example in examples if "objects_areas" in example]):
            return
        areas = np.concatenate([example["objects_areas"] for example in outlined])
        # A few outlines are seldom the smallest there are.
        self.least_area = float(np.percentile(areas, 10)) / (3 + 20 / len(areas))
        self.solid = bool(np.mean([example["objects_holes"] for example in outlined]) < 0.02)
        counts = np.array([len(example["objects_areas"]) for example in outlined]) ** 0.5
        scores = np.average([example["objects_scores"] for example in outlined], 0, counts)
        self.split = _best_split(scores)
        # Only the engines that keep their tokens have a network.
        if chosen := [example for example in outlined if "steps" in example][:MOST_VIEWS]:
            some = slice(5 * SAMPLES // max(len(chosen), 5))
            samples = [
                DepthSamples(
                    e["tokens"] * e["steps"], *(e[f"objects_{n}"][some] for n in ("places", "filters", "targets"))
                )
                for e in chosen
            ]
            self._depth = DepthNetwork.fit(samples, 400)

    @property
    def needs_features(self) -> bool:
        return self._depth is not None

    def depth(self, tokens: np.ndarray, filters: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """float32 H×W from 0 to 1 in the bool mask. Only if it `needs_features`."""
        assert self._depth is not None
        return self._depth.predict(tokens, filters, mask)[DEEP]

    def find(
        self,
        mask: np.ndarray,
        classes: np.ndarray,
        depth: np.ndarray | None,
        kept: np.ndarray,
        least: float | None = None,
    ) -> np.ndarray:
        """int32 H×W object numbers, with gaps, for the bool mask of the counted classes' pixels.

        Specks are left out unless they have a pixel in the bool `kept`. `least` stands in for the learnt least area.
        """
        [numbers] = basins(_landscape(mask, depth), mask, [self.split], classes)
        blobs = connected(mask, 8)
        areas = np.bincount(_unshattered(numbers, blobs, classes).ravel())
        least = self.least_area if least is None else least
        if least is None:
            least = np.percentile(areas[numbers[mask]], 25) / 10 if mask.any() else 0
        # A small part of a blob joins the nearest big one, and a small blob goes.
        big = areas >= max(least, LEAST_AREA)
        big[0] = False
        anchored = np.zeros(blobs.max() + 1, bool)
        anchored[blobs[big[numbers]]] = True
        whole = np.bincount(blobs.ravel()) >= max(least, LEAST_AREA)
        whole[blobs[kept]] = True
        numbers = np.where(anchored[blobs], numbers * big[numbers], (len(areas) + blobs) * (whole[blobs] & mask))
        if (anchored[blobs] & (numbers == 0)).any():
            numbers = np.where(anchored[blobs], nearest_number(numbers), numbers)
        return (_solid(numbers) if self.solid else numbers).astype(np.int32)

    def doubtful(self, areas: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Which of N found objects are both small and less sure than their image's usual one: mostly lookalikes."""
        usual_area, usual = (np.percentile(v, 50, weights=areas, method="inverted_cdf") for v in (areas, probabilities))
        least = self.least_area or usual_area / 50
        small = areas < np.clip(usual_area / 4, 3 * least, 6 * least)
        return small & (probabilities < min(DOUBTFUL, usual - 0.03))


def _best_split(scores: np.ndarray) -> float:
    """Near the low end of the splits that do about as well as any, since new images have more false valleys."""
    tried = np.linspace(0, SPLITS[-1], 94)
    low, high = tried[np.interp(tried, SPLITS, scores) >= scores.max() - 0.025][[0, -1]]
    # If no taught object touches another, and none has a waist, they say nothing against the usual split.
    return USUAL_SPLIT if low == 0 and high > USUAL_SPLIT + 0.1 else float(low + 0.45 * (high - low))


def nearest_number(numbers: np.ndarray) -> np.ndarray:
    """Each 0 replaced by the nearest number that is not."""
    if not numbers.any():
        return numbers
    empty = (numbers == 0).view(np.uint8)
    nearest = cv2.distanceTransformWithLabels(empty, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1]
    return numbers[numbers > 0][nearest.astype(np.intp) - 1]


def _landscape(mask: np.ndarray, depth: np.ndarray | None) -> np.ndarray:
    distances = distance_inside(filled(mask, LEAST_AREA) if depth is None else mask)
    if depth is None or not mask.any():
        return smoothed(distances, 1)
    # Texture makes false valleys in the predicted depth, and bigger things have room for more of them.
    sigma = float(np.clip(0.15 * np.percentile(distances[mask], 90), 0.5, 12))
    depth = smoothed(depth * mask, sigma) / (smoothed(mask, sigma) + 1e-6)
    return smoothed(np.sqrt(distances * (depth + 0.02)), 1)


def _unshattered(numbers: np.ndarray, blobs: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """With one number for each convex blob of one class whose parts are less convex than it is."""
    owners = np.zeros(numbers.max() + 1, np.intp)
    owners[numbers] = blobs
    boxes = ndimage.find_objects(blobs)
    for blob in np.flatnonzero(np.bincount(owners[1:])[1:] > 1):
        mask, own = blobs[boxes[blob]] == blob + 1, numbers[boxes[blob]]
        if (whole := solidity(mask)) > CONVEX and not np.ptp(classes[boxes[blob]][mask]):
            parts = np.unique(own[mask])
            if np.mean([solidity(own == part) for part in parts]) < whole - 0.02:
                own[mask] = parts[0]
    return numbers


def _solid(numbers: np.ndarray) -> np.ndarray:
    """With the holes filled that one object alone surrounds."""
    holes = connected(numbers == 0)
    count = holes.max() + 1
    lowest, highest = np.full(count, numbers.max()), np.zeros(count, numbers.dtype)
    padded = np.pad(numbers, 1, constant_values=-1)
    for beside in (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]):
        touching = (holes > 0) & (beside != 0)
        np.minimum.at(lowest, holes[touching], beside[touching])
        np.maximum.at(highest, holes[touching], beside[touching])
    return np.where(holes > 0, np.where(lowest == highest, highest, 0)[holes], numbers)


def _reproduced(true: np.ndarray, found: np.ndarray) -> float:
    """The mean over the true objects of the best IoU with a found one."""
    areas, sizes = np.bincount(true.ravel()), np.bincount(found.ravel())
    pairs, shared = np.unique(true[true > 0].astype(np.int64) * len(sizes) + found[true > 0], return_counts=True)
    (ours, theirs), best = np.divmod(pairs, len(sizes)), np.zeros(len(areas))
    np.maximum.at(best, ours, shared / (areas[ours] + sizes[theirs] - shared))
    return float(best[1:][areas[1:] > 0].mean())
