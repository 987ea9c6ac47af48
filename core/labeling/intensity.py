"""The intensity scale: the values that the engine takes for black and white in each channel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import Box, Sliceable, absent, without_fill

Intensity = tuple[tuple[float, ...], ...]  # (low, high) or (low, high, gamma), for each channel or once for them all
CROP = 384
TAIL = 0.01  # percent of pixels at each end that may be hot or dead


def crops(image: Sliceable) -> list[np.ndarray]:
    """A small image whole, or nine pieces spread over a big one."""
    whole = Box.whole(image.shape)
    if whole.bottom * whole.right <= 9 * CROP**2:
        return [image[whole.slices]]
    tops, lefts = ([max(side - CROP, 0) * place // 6 for place in (1, 3, 5)] for side in whole.shape)
    return [image[Box(top, left, top + CROP, left + CROP).clipped(whole).slices] for top in tops for left in lefts]


def has_fixed_range(dtype: np.dtype) -> bool:
    return dtype in (np.uint8, np.bool_)


def measured_range(pieces: Sequence[np.ndarray], tail: float = TAIL) -> np.ndarray:
    """C×2: each channel's lowest and highest present values, outliers aside. 0×2 when no pixel is present."""
    values = []
    for piece in pieces:
        pixels, missing = np.atleast_3d(np.ma.getdata(piece)), absent(piece)
        values.append(pixels.reshape(-1, pixels.shape[2]) if missing is None else pixels[~missing])
    present = np.concatenate(values)
    if not len(present):
        return np.zeros((0, 2))
    sample = without_fill(present[:: 1 + len(present) // 200_000].astype(float))
    return np.percentile(sample, (tail, 100 - tail), axis=0).T


def coarse_scale(ranges: Sequence[np.ndarray]) -> Intensity:
    """One scale that spans images' C×2 ranges, in steps so coarse that one more image seldom moves it."""
    low, high = np.min([r[:, 0] for r in ranges], 0), np.max([r[:, 1] for r in ranges], 0)
    if are_colours(low, high):
        low[:], high[:] = low.min(), high.max()
    return tuple(_rounded(float(a), float(b)) for a, b in zip(low, high, strict=True))


def are_colours(low: np.ndarray, high: np.ndarray) -> bool:
    """Whether channels with these ranges are alike enough to be colours, whose balance matters."""
    return bool((high - low).min() * 3 >= high.max() - low.min())


def _rounded(low: float, high: float) -> tuple[float, float]:
    step = float(2 ** np.ceil(np.log2(high - low or 1)) / 4)
    return float(np.floor(low / step) * step), float(max(np.ceil(high / step), np.floor(low / step) + 1) * step)


def normalised(pixels: np.ndarray, scale: Intensity) -> np.ndarray:
    """float32 H×W×C from 0 to 1."""
    low, high, *gamma = np.array(scale).T
    shifted = np.atleast_3d(pixels) - low.astype(np.float64 if pixels.itemsize > 4 else np.float32)
    shifted /= (high - low).astype(shifted.dtype)
    result = np.clip(shifted, 0, 1, out=shifted).astype(np.float32, order="C", copy=False)
    return result ** gamma[0].astype(np.float32) if gamma and (gamma[0] != 1).any() else result
