"""The patch grid of §6, and the exemplars that one labelled image gives."""

from __future__ import annotations

import cv2
import numpy as np
from scipy import ndimage

from ..base import EncodedExample
from .settings import PaperSettings

FEATURE_STEPS = 512  # HOG is stored in bytes: this many steps to a unit
_ALIGNMENT = 64  # descriptors are padded to whole cache lines, which the distance loop reads without a remainder


def working_shape(shape: tuple[int, ...], settings: PaperSettings, level: int = 0) -> tuple[int, int]:
    """The shape of an image within the 320×240 box, at a level of the pyramid. It always holds one patch."""
    scale = min(1, settings.long_side / max(shape[:2]), settings.short_side / min(shape[:2]))
    scale *= settings.pyramid_factor**level
    return max(round(shape[0] * scale), settings.hog.patch), max(round(shape[1] * scale), settings.hog.patch)


def resized(pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_AREA)


def nearest(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An H×W map at another size, each pixel taking the value under its centre."""
    rows, columns = ((2 * np.arange(shape[axis]) + 1) * values.shape[axis] // (2 * shape[axis]) for axis in (0, 1))
    return values[rows[:, None], columns]


def corners(length: int, patch: int, stride: int) -> np.ndarray:
    """Where patches start along one axis, with what is left over shared between the two ends."""
    return np.arange((length - patch) % stride // 2, length - patch + 1, stride)


def feature_length(settings: PaperSettings) -> int:
    return settings.hog.length + -settings.hog.length % _ALIGNMENT


def describe(pixels: np.ndarray, tops: np.ndarray, lefts: np.ndarray, settings: PaperSettings) -> np.ndarray:
    """f_m and g_j: uint8 patches×D, row by row."""
    hog = settings.hog.describe(pixels, tops, lefts).reshape(-1, settings.hog.length)
    features = np.zeros((len(hog), feature_length(settings)), np.uint8)
    features[:, : hog.shape[1]] = np.minimum(hog * FEATURE_STEPS + 0.5, 255)
    return features


def window_margin(settings: PaperSettings, cell: int) -> int:
    """From a patch's corner to that of the pixels under its label descriptor, which is centred in it."""
    return (settings.hog.patch - (settings.label_cells + cell - 1)) // 2


def extract(rgb: np.ndarray, labels: np.ndarray, settings: PaperSettings) -> EncodedExample:
    """The exemplars of an image, from every level of the pyramid.

    The paper assumes full label maps. So that strokes teach too, each labelled pixel makes an exemplar of the
    patch whose centre is nearest, and unlabelled pixels count as the nearest label.
    """
    known = labels >= 0
    labels = _filled(labels)
    known_rows, known_columns = np.nonzero(known)
    patch = settings.hog.patch
    features, places, maps = [], [], []
    for level, stride in enumerate(settings.strides):
        shape = working_shape(rgb.shape, settings, level)
        tops, lefts = corners(shape[0], patch, stride), corners(shape[1], patch, stride)
        down = nearest_patch(np.arange(rgb.shape[0]), shape[0] / rgb.shape[0], tops + patch / 2)
        across = nearest_patch(np.arange(rgb.shape[1]), shape[1] / rgb.shape[1], lefts + patch / 2)
        taught = np.zeros((len(tops), len(lefts)), bool)
        taught[down[known_rows], across[known_columns]] = True
        rows, columns = np.nonzero(taught)
        features.append(describe(resized(rgb, shape), tops, lefts, settings)[taught.ravel()])
        places.append(np.stack([np.full(len(rows), level), tops[rows], lefts[columns]], 1))
        maps.append(nearest(labels, shape))
    return {
        "features": np.concatenate(features),
        "places": np.concatenate(places).astype(np.int32),  # level, top, left
        "labels": np.concatenate([level.ravel() for level in maps]).astype(np.int16),
        "map_shapes": np.array([level.shape for level in maps]),
        "shape": np.array(labels.shape),
    }


def without_gaps(example: EncodedExample, settings: PaperSettings) -> EncodedExample:
    """A saved example loses the classes that a new project lacks. Drop their exemplars and fill in their pixels."""
    if example["labels"].min() >= 0:
        return example
    shapes, (level, top, left) = example["map_shapes"], example["places"].T
    ends, half = shapes.prod(1).cumsum(), settings.hog.patch // 2
    kept = example["labels"][(ends - shapes.prod(1))[level] + (top + half) * shapes[level, 1] + left + half] >= 0
    maps = [
        _filled(flat.reshape(shape)) for flat, shape in zip(np.split(example["labels"], ends[:-1]), shapes, strict=True)
    ]
    labels = np.concatenate([level.ravel() for level in maps])
    return example | {"features": example["features"][kept], "places": example["places"][kept], "labels": labels}


def _filled(labels: np.ndarray) -> np.ndarray:
    """With each unlabelled pixel given the nearest label."""
    if not labels.min() < 0 <= labels.max():
        return labels
    indices = np.empty((2, *labels.shape), np.int32)
    ndimage.distance_transform_edt(labels < 0, return_distances=False, return_indices=True, indices=indices)
    return labels[tuple(indices)]


def nearest_patch(pixels: np.ndarray, scale: float, centres: np.ndarray) -> np.ndarray:
    """Along one axis, the patch whose centre is nearest to each pixel of an image before it was scaled."""
    return np.searchsorted((centres[1:] + centres[:-1]) / 2, (pixels + 0.5) * scale)
