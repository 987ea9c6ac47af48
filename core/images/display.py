"""Turns pixels of any depth and labels into 8-bit pictures for people to look at."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Sliceable, absent, without_fill
from .header import reading
from .source import ImageSource

Range = tuple[np.ndarray, np.ndarray]  # the values shown as black and as white, one of each for every channel


def _thinned(image: Sliceable, side: int) -> np.ndarray:
    step = max(1, max(image.shape[:2]) // side)
    return image[::step, ::step]


def present_values(image: Sliceable) -> np.ndarray:
    """float64 N×C: an even sample of the pixels that are not absent."""
    sample = _thinned(image, 256)
    values, missing = np.atleast_3d(np.ma.getdata(sample)), absent(sample)
    return (values.reshape(-1, values.shape[2]) if missing is None else values[~missing]).astype(np.float64)


def intensity_range(image: Sliceable, *, colour: bool = True) -> Range:
    """The full range for 8-bit images, else all but the most extreme of the values present.

    Three channels share one range, which keeps their colours. Without `colour`, all are stretched, each alone.
    """
    channels = image.shape[2] if len(image.shape) == 3 else 1
    if image.dtype == np.uint8 and colour:
        return np.zeros(channels), np.full(channels, 255.0)
    values = present_values(image)
    if not len(values):
        return np.zeros(channels), np.ones(channels)
    low, high = np.percentile(without_fill(values), [0.1, 99.9], axis=0)
    high = np.where(high > low, high, values.max(axis=0))
    if channels == 3 and colour:
        low, high = np.full(3, low.min()), np.full(3, high.max())
    return low, np.where(high > low, high, low + 1)


def to_grey8(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """uint8, from 0 at `low` to 255 at `high`."""
    if values.dtype in (np.uint8, np.uint16) and values.size > 2**17:  # a table of every value is quicker
        return to_grey8(np.arange(np.iinfo(values.dtype).max + 1, dtype=values.dtype), low, high).take(values)
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = (values - np.float32(low)) * np.float32(255 / (high - low)) + 0.5
    return np.nan_to_num(scaled, copy=False).clip(0, 255).astype(np.uint8)


def to_rgb8(pixels: np.ndarray, limits: Range | None = None, channels: Sequence[int] | None = None) -> np.ndarray:
    """uint8 H×W×3, black where pixels are absent.

    `channels` picks those to show, by default the first three. One shows as grey, and two as magenta and green.
    """
    low, high = limits or intensity_range(pixels)
    data = np.atleast_3d(np.ma.getdata(pixels))
    picked = list(range(data.shape[2]) if channels is None else channels)[:3]
    low, high = (np.broadcast_to(limit, data.shape[2]) for limit in (low, high))
    if picked == [0, 1, 2] and data.dtype == np.uint8 and not low.any() and (high == 255).all():
        shown = data[..., :3].copy()
    else:
        shown = np.dstack(([to_grey8(data[..., n], low[n], high[n]) for n in picked] * 3)[:3])
    if (missing := absent(pixels)) is not None:
        shown[missing] = 0
    return shown


def overlay(
    rgb: np.ndarray, labels: np.ndarray, colours: Sequence[Sequence[int]] | np.ndarray, opacity: float = 0.5
) -> np.ndarray:
    """uint8 H×W×3: the picture, tinted with each pixel's class colour. Negative labels leave it as it is."""
    weight = round(256 * opacity)
    tints = np.asarray(colours, np.uint16).reshape(-1, 3) * np.uint16(weight)
    mixed = (rgb * np.uint16(256 - weight) + tints.take(labels, axis=0, mode="clip")) >> 8
    return np.where((labels >= 0)[..., None], mixed.astype(np.uint8), rgb)


def thumbnail(image: Sliceable, side: int, colour: Callable[[np.ndarray], np.ndarray] = to_rgb8) -> np.ndarray:
    """uint8 RGB, no more than `side` pixels each way. `colour` turns pixels into RGB."""
    from PIL import Image

    from .pictures import PictureReader, decode_picture

    if isinstance(image, ImageSource) and isinstance(image.reader, PictureReader):
        with reading(image.path):
            image = decode_picture(image.path, side)
    picture = Image.fromarray(colour(_thinned(image, 2 * side)))
    picture.thumbnail((side, side))
    return np.array(picture)
