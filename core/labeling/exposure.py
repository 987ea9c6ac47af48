"""Exposure: putting an image on the intensity scale on which it best matches the taught ones.

An image is normally stretched to its own range, which cancels the lamp, the black level and the bit depth. That is
wrong for an empty field, or for one that holds only the dimmer classes, so a taught image's range is used instead
wherever it fits as well. A clearly different gamma is undone too. Fit is measured on histograms of brightness against
local contrast.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..arrays import Sliceable, absent
from ..cache import Arrays, DiskCache, digest
from ..lru import LRUCache
from .intensity import Intensity, are_colours, crops, measured_range

READ_WHOLE = 32 << 20  # pixels; of a bigger image only crops are sampled
PAIRS = 2048  # of neighbouring pixels in a sample
TAIL = 0.05  # percent of pixels at each end that an image's own range leaves out
RUN, FEATURELESS = 16, 1.5  # an image is only noise if means of RUN pixels vary under this many times as noise would
REFERENCES = 16  # taught images that others are compared with
BINS = (20, 8)  # of brightness and of contrast
NEAR = 0.15  # ranges that differ by less than this share are as good as each other
TIE = 0.02  # of Hellinger distance squared; a tie goes to the taught range, as exposure usually stays the same
GAMMAS = 2 ** np.array([0, -0.25, 0.25, -0.5, 0.5, -0.75, 0.75, -1, 1])
CLEARLY = 0.7  # the share of the mismatch that another gamma may leave
LACKING = 0.2  # the mismatch that is put down to missing dark things, when white is where it was and black is not

_samples = LRUCache["IntensitySample"](items=64)
_exposures = LRUCache[Intensity](items=8192)
_fitted = LRUCache["Exposures"](items=4)


@dataclass(frozen=True, eq=False)
class IntensitySample:
    name: str  # a digest of the rest
    ranges: np.ndarray  # C×2
    pairs: np.ndarray  # 2×N×C values of neighbouring pixels
    own: np.ndarray  # C: whether the channel's range says anything about its exposure

    @classmethod
    def of(cls, arrays: Arrays) -> IntensitySample:
        return cls(digest(arrays["ranges"], arrays["pairs"]), arrays["ranges"], arrays["pairs"], arrays["own"])


class ExposureReference(NamedTuple):
    """A taught image's scale, and for each group of channels the root of its histogram on that scale."""

    name: str
    intensity: Intensity
    histograms: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Exposures:
    joint: bool | None = None  # whether the channels are colours, which share one scale; None until taught
    references: tuple[ExposureReference, ...] = ()

    @cached_property
    def name(self) -> str:
        return digest(self.joint, [reference[:2] for reference in self.references])

    @classmethod
    def from_json(cls, joint: bool | None, references: Sequence[Any]) -> Exposures:
        rows = (ExposureReference(name, *(tuple(map(tuple, part)) for part in parts)) for name, *parts in references)
        return cls(joint, tuple(rows))


def cached_sample(content: str, image: Sliceable, cache: DiskCache) -> IntensitySample:
    """The sample of an image whose pixels `content` names."""
    return _samples.get(
        content, lambda: IntensitySample.of(cache.fetch(digest("intensity", content), lambda: sample_intensity(image)))
    )


def sample_intensity(image: Sliceable) -> Arrays:
    """The arrays of an `IntensitySample`. They are empty if no pixel is present."""
    height, width = image.shape[:2]
    whole = height * width <= READ_WHOLE
    pieces = [image[:: 1 + (height * width >> 18), :]] if whole else crops(image)
    ranges = measured_range(pieces, TAIL)
    runs = []
    for piece in pieces:
        length = min(RUN, piece.shape[1])
        piece = piece[:: 1 + piece.shape[0] * piece.shape[1] * len(pieces) // (4 * PAIRS * RUN)]
        piece = piece[:, : piece.shape[1] // length * length]
        found = np.atleast_3d(np.ma.getdata(piece)).reshape(-1, length, *np.atleast_3d(piece).shape[2:])
        runs.append(found if (missing := absent(piece)) is None else found[~missing.reshape(-1, length).any(1)])
    values = np.concatenate(runs).astype(float)
    if not len(values) or not len(ranges):
        return {"ranges": ranges[:0], "pairs": np.zeros((2, 0, 0)), "own": np.zeros(0, bool)}
    random = np.random.default_rng(0)
    chosen, places = random.integers(len(values), size=PAIRS), random.integers(values.shape[1], size=PAIRS)
    pairs = np.stack([values[chosen, places], values[chosen, np.abs(places - 1) % values.shape[1]]])
    noise = np.sqrt(np.mean((pairs[0] - pairs[1]) ** 2, 0) / (2 * values.shape[1]))
    pairs = pairs.astype(np.dtype(image.dtype).newbyteorder("="))
    # Crops may miss the brightest things, and 8 bits need no range to be measured.
    own = (values.mean(1).std(0) > FEATURELESS * noise) & (whole or image.dtype != np.uint8)
    return {"ranges": ranges, "pairs": pairs, "own": own & (ranges[:, 1] > ranges[:, 0])}


def fit_exposures(samples: Sequence[IntensitySample], defaults: Sequence[Intensity], start: Exposures) -> Exposures:
    """`start` with references from taught images, chosen by their digests so that one more image seldom matters."""
    named = {s.name: (s, default) for s, default in zip(samples, defaults, strict=True) if len(s.ranges)}
    chosen = [named[name] for name in sorted(named.keys() - {r.name for r in start.references})[:REFERENCES]]
    if start.joint is None and named:  # a grey image counts as colours
        ranges = [sample.ranges for sample, _ in named.values()]
        start = Exposures(2 * sum(are_colours(*r.T) for r in ranges) >= len(ranges))
    key = start.name, *((sample.name, default) for sample, default in chosen)
    return _fitted.get(key, lambda: _with_references(start, chosen))


def _with_references(exposures: Exposures, chosen: list[tuple[IntensitySample, Intensity]]) -> Exposures:
    """The widest come first, since the others may hold only some of what they do."""
    for sample, default in sorted(chosen, key=lambda item: -np.ptp(item[0].ranges)):
        intensity = _exposure(sample, default, exposures, GAMMAS[:1])
        histograms = [
            tuple(_histograms(pairs, np.array([scale]))[0].round(4).tolist())
            for (pairs, _, _), scale in zip(_groups(sample, exposures.joint), intensity, strict=True)
        ]
        reference = ExposureReference(sample.name, intensity, tuple(histograms))
        exposures = Exposures(exposures.joint, (*exposures.references, reference))
    return exposures


def exposure_of(sample: IntensitySample, default: Intensity, exposures: Exposures) -> Intensity:
    """An image's scale. `default` stands in for its own range where that means nothing."""
    if not len(sample.ranges):
        return default
    key = sample.name, default, exposures.name
    return _exposures.get(key, lambda: _exposure(sample, default, exposures, GAMMAS))


def _exposure(sample: IntensitySample, default: Intensity, exposures: Exposures, gammas: np.ndarray) -> Intensity:
    groups = _groups(sample, exposures.joint)
    references = [reference for reference in exposures.references if len(reference.intensity) == len(groups)]
    if known := next((reference for reference in references if reference.name == sample.name), None):
        return known.intensity
    scales = []
    for index, (pairs, measured, own) in enumerate(groups):
        low, high = measured if own else default[index % len(default)][:2]
        taught = np.array([reference.intensity[index] for reference in references])
        histograms = np.array([reference.histograms[index] for reference in references])
        scales.append(_matched(pairs, low, high, taught, histograms, gammas) if references else (low, high, 1))
    return tuple(tuple(map(float, scale)) for scale in scales)


def _groups(sample: IntensitySample, joint: bool | None) -> list[tuple[np.ndarray, tuple[float, float], bool]]:
    """Each group of channels' 2×N pairs, its range, and whether that means anything."""
    if len(sample.ranges) == 1 or (are_colours(*sample.ranges.T) if joint is None else joint):
        return [
            (
                sample.pairs.mean(2, float),
                (sample.ranges[:, 0].min(), sample.ranges[:, 1].max()),
                bool(sample.own.any()),
            )
        ]
    return list(zip(sample.pairs.transpose(2, 0, 1).astype(float), sample.ranges.tolist(), sample.own, strict=True))


def _matched(
    pairs: np.ndarray, low: float, high: float, taught: np.ndarray, histograms: np.ndarray, gammas: np.ndarray
) -> np.ndarray:
    """(low, high, gamma): the image's own range at one of `gammas`, or one of the R×3 `taught` scales."""
    own = np.array([(low, high, gamma) for gamma in gammas])
    mismatch = 1 - (_histograms(pairs, own) @ histograms.T).max(1)
    # Content changes a histogram too, so gamma is blamed only past what the taught images differ among themselves.
    usual = 1 - np.sort(histograms @ histograms.T, 1)[:, -2:].min() if len(taught) > 2 else np.inf
    clear = mismatch[0] > usual and mismatch.min() < min(CLEARLY * mismatch[0], 2 * usual, 2 * TIE)
    best = mismatch.argmin() if clear else 0
    black, white = taught.T[:2]
    slack = NEAR * (white - black)
    lacks_dark = (low > black + 2 * slack) & (np.abs(high - white) < slack)
    borrowed = 1 - (_histograms(pairs, taught) * histograms).sum(1) - LACKING * lacks_dark
    if borrowed.min() > mismatch[best] + TIE * (best == 0):
        return own[best]
    closest = taught[borrowed.argmin()]
    return own[0] if np.abs(closest - own[0])[:2].sum() < NEAR * (high - low) else closest


def _histograms(pairs: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A unit vector for each of S×3 scales. Counts are tempered, so that the amount of a thing matters little."""
    low, high, gamma = scales.T[..., None, None]
    values = (pairs - low) / (high - low)
    values = np.sign(values) * np.abs(values) ** gamma
    brightness = (values.mean(1) + 0.125) / 1.25  # with room at both ends for what lies out of range
    contrast = np.log2(np.abs(values[:, 0] - values[:, 1]) * 128 + 1) / 6.5
    rows, columns = ((x * n).astype(np.intp).clip(0, n - 1) for x, n in zip((brightness, contrast), BINS, strict=True))
    cells = (np.arange(len(scales))[:, None] * BINS[0] + rows) * BINS[1] + columns
    counts = np.bincount(cells.ravel(), minlength=len(scales) * BINS[0] * BINS[1]).reshape(-1, *BINS).astype(float)
    roots = np.array([cv2.GaussianBlur(count, (3, 3), 0.6).ravel() ** 0.3 for count in counts])
    return roots / np.linalg.norm(roots, axis=1, keepdims=True)
