"""What the decoder trains on: labelled views, and random augmented crops of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...cache import Arrays
from ...features.view import View
from ...jit import kernel
from .network import MARGIN, STRIDE

CROP, BATCH = 64, 12
PIXEL_STEPS = 8192  # pixels are kept as int16, with so many steps from black to white
ZOOM, TILT = 0.25, 0.1  # the greatest log zoom, and the standard deviation of the rotation in radians
EXPOSURE = 0.2  # the standard deviation of log gain and log gamma; each channel's own gain has a fifth of it
TOKEN_DROPOUT, TOKEN_NOISE = 0.1, 0.3  # tokens are not augmented by the backbone, so they would be learnt by heart


@dataclass(frozen=True)
class Sample:
    """One labelled view."""

    pixels: np.ndarray  # int16 H×W×C
    tokens: np.ndarray  # int8 rows×columns×D
    steps: np.ndarray  # D: the tokens' quantisation steps
    labels: np.ndarray  # int16 H×W class ids, -1 unlabelled
    maps: np.ndarray  # float16 H×W×E: further targets from 0 to 1, and -1 where unknown. E may be 0.
    weight: float = 1.0  # how often it is drawn, beside others of the same area
    held: int | None = None  # the columns from this one on are held back for validation

    @classmethod
    def of(cls, view: View, tokens: np.ndarray, labels: np.ndarray, maps: np.ndarray | None = None) -> Sample:
        steps = np.maximum(np.abs(tokens).max((0, 1)), 1e-6) / 127
        pixels = np.rint(np.clip(channels(view), -3, 3) * PIXEL_STEPS).astype(np.int16)
        maps = np.zeros((*labels.shape, 0)) if maps is None else maps
        return cls(pixels, np.rint(tokens / steps).astype(np.int8), steps, labels, maps.astype(np.float16))


def channels(view: View) -> np.ndarray:
    """H×W×C. Grey counts as RGB, since the two may be taught together."""
    return view.rgb if view.pixels.shape[2] == 1 else view.pixels


def enlargement(width: int, columns: int) -> float:
    """How much a view is enlarged, so that the coarsest level is as fine as its tokens."""
    return max(STRIDE * columns / width, 1.0)


def statistics(samples: Sequence[Sample]) -> Arrays:
    """The mean and standard deviation of each channel of the pixels and the tokens."""
    samples = samples[:: 1 + len(samples) // 40]
    pixels = np.concatenate([s.pixels.reshape(-1, s.pixels.shape[2])[::37] for s in samples]) / PIXEL_STEPS
    tokens = np.concatenate([s.tokens.reshape(-1, len(s.steps))[::5] * s.steps for s in samples])
    return {
        "pixels": np.stack([pixels.mean(0), pixels.std(0) + 0.02]).astype(np.float32),
        "tokens": np.stack([tokens.mean(0), tokens.std(0) + 0.05 * tokens.std() + 1e-6]).astype(np.float32),
    }


def batches(
    samples: Sequence[Sample], classes: np.ndarray, units: Arrays, steps: int, *, hold_back: bool, seed: int
) -> Iterator[tuple[np.ndarray, ...]]:
    """For each step: standardised pixels and tokens, labels as indices into `classes`, and maps."""
    random = np.random.default_rng(seed)
    ends = [s.held if hold_back and s.held is not None else s.labels.shape[1] for s in samples]
    indices = np.full(classes.max() + 2, -1, np.int32)
    indices[classes] = np.arange(len(classes))
    chosen, centres = _centres(samples, ends, indices, steps * BATCH, random)
    cells, depth = CROP // STRIDE + 2 * MARGIN, len(samples[0].steps)
    fine, coarse = (np.indices((n, n)).reshape(2, -1) + 0.5 - n / 2 for n in (CROP, cells))
    noise = random.standard_normal(4 * cells**2 * depth, np.float32) * np.float32(TOKEN_NOISE)

    def crop(sample: Sample, end: int, centre: int) -> tuple[np.ndarray, ...]:
        shape, grid = np.array(sample.labels.shape), np.array(sample.tokens.shape[:2])
        angle, scale = random.normal(0, TILT), enlargement(shape[1], grid[1])
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * (1, random.choice((-1, 1)))
        turn *= np.exp(random.uniform(-ZOOM, ZOOM)) / scale
        slack = np.minimum(0.35 * CROP / scale, shape / 2)
        middle = np.clip(np.add(divmod(centre, end), 0.5) + random.uniform(-slack, slack), slack, shape - slack)
        places = (turn @ fine + middle[:, None]).reshape(2, CROP, CROP)
        rows, columns = np.floor(places).astype(np.intp)
        inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < end)
        at = rows * inside, columns * inside

        pixels = interpolated(sample.pixels, *places) / np.float32(PIXEL_STEPS)
        gains = np.exp(random.normal(0, EXPOSURE) + random.normal(0, EXPOSURE / 5, pixels.shape[2]), dtype=np.float32)
        pixels = np.sign(pixels) * np.abs(pixels) ** float(np.exp(random.normal(0, EXPOSURE))) * gains
        places = (turn @ coarse * STRIDE + middle[:, None]) * (grid / shape)[:, None]
        tokens = interpolated(sample.tokens, *places.reshape(2, cells, cells))
        kept = (random.random(depth) >= TOKEN_DROPOUT) / np.float32(1 - TOKEN_DROPOUT) / units["tokens"][1]
        tokens *= sample.steps * kept
        tokens -= units["tokens"][0] * kept
        tokens += noise[random.integers(3 * tokens.size) :][: tokens.size].reshape(tokens.shape)
        labels = np.where(inside, indices[sample.labels[at]], -1)
        maps = np.where(inside[..., None], sample.maps[at], -1).astype(np.float32)
        return (pixels - units["pixels"][0]) / units["pixels"][1], tokens, labels, maps

    for numbers, spots in zip(chosen.reshape(-1, BATCH), centres.reshape(-1, BATCH), strict=True):
        crops = [crop(samples[n], ends[n], spot) for n, spot in zip(numbers, spots, strict=True)]
        yield tuple(np.stack(part) for part in zip(*crops, strict=True))


def _centres(
    samples: Sequence[Sample], ends: Sequence[int], indices: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each crop's sample, and a pixel in it. Classes, and samples within them, are drawn by the root of their area."""
    labels = [sample.labels[:, :end] for sample, end in zip(samples, ends, strict=True)]
    classes = np.flatnonzero(indices >= 0)
    areas = np.array([np.bincount(part.ravel() + 1, minlength=len(indices))[classes + 1] for part in labels])
    shares = np.sqrt(areas) * np.array([sample.weight for sample in samples])[:, None]
    shares *= np.sqrt(areas.sum(0)) / np.maximum(shares.sum(0), 1e-9)
    pairs, centres = random.choice(shares.size, count, p=shares.ravel() / shares.sum()), np.empty(count, np.intp)
    for pair in np.unique(pairs):
        members = np.flatnonzero(labels[pair // len(classes)] == classes[pair % len(classes)])
        centres[pairs == pair] = random.choice(members, np.count_nonzero(pairs == pair))
    return pairs // len(classes), centres


@kernel(fastmath=True)
def interpolated(array: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """float32 h×w×C: H×W×C `array` at h×w places, bilinearly. The first cell spans 0 to 1, and the edges repeat."""
    height, width, depth = array.shape
    result = np.empty((*rows.shape, depth), np.float32)
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            y, x = min(max(rows[i, j] - 0.5, 0), height - 1), min(max(columns[i, j] - 0.5, 0), width - 1)
            upper, lower, right = array[int(y)], array[min(int(y) + 1, height - 1)], min(int(x) + 1, width - 1)
            a, b, c, d, out = upper[int(x)], upper[right], lower[int(x)], lower[right], result[i, j]
            down, across = np.float32(y % 1), np.float32(x % 1)
            for n in range(depth):
                top = np.float32(a[n]) + across * (np.float32(b[n]) - np.float32(a[n]))
                bottom = np.float32(c[n]) + across * (np.float32(d[n]) - np.float32(c[n]))
                out[n] = top + down * (bottom - top)
    return result
