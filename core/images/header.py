"""What is known of an image before its pixels are read, and the limits on it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import Cancelled, LikewiseError

MAX_SIDE = 100_000
MAX_CHANNELS = 1024
MAX_PLANES = 100_000
MAX_PICTURE_SAMPLES = 2**29  # pixels × channels, in formats that can only be decoded whole
MAX_READ_BYTES = 2**32  # in one array, or one strip or tile

TiffTag = tuple[int, int, int, Any]  # code, type, count, value


class PixelSize(NamedTuple):
    width: float
    height: float
    unit: str


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]  # upright, H×W or H×W×C
    dtype: np.dtype
    orientation: int = 1  # as EXIF and TIFF number them
    planes: int = 1
    pixel_size: PixelSize | None = None
    georeference: tuple[TiffTag, ...] | None = None
    stack: tuple[tuple[str, int], ...] = ()  # the axes that the planes run along, such as (("T", 2), ("Z", 5))
    by_region: bool = False  # a part can be read without decoding the whole plane
    may_lack_pixels: bool = False  # it has alpha, a nodata value or floats, so some pixels may be absent


def slices(*spans: range) -> tuple[slice, ...]:
    return tuple(slice(span.start, span.stop, span.step) for span in spans)


def upright_shape(height: int, width: int, channels: int, orientation: int) -> tuple[int, ...]:
    sides = (width, height) if orientation > 4 else (height, width)
    return sides if channels == 1 else (*sides, channels)


def flips(orientation: int) -> tuple[bool, bool]:
    """Whether the stored rows and columns are reversed. Orientations over 4 are then transposed."""
    return orientation in (3, 4, 6, 7), orientation in (2, 3, 7, 8)


def upright(stored: np.ndarray, orientation: int) -> np.ndarray:
    rows, columns = flips(orientation)
    flipped = stored[:: -1 if rows else 1, :: -1 if columns else 1]
    return flipped.swapaxes(0, 1) if orientation > 4 else flipped


def with_absent(pixels: np.ndarray, absent: np.ndarray | None) -> np.ndarray:
    """H×W×C pixels as callers get them: H×W when grey, and masked only if some are absent."""
    if absent is not None and absent.any():
        pixels = np.ma.MaskedArray(pixels, np.repeat(absent[..., None], pixels.shape[2], axis=2))
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def check_size(path: Path | str, height: int, width: int, channels: int = 1, *, whole: bool = False) -> None:
    """Refuses a declared size past the limits. `whole` is for files that can't be read by region."""
    if min(height, width) < 1:
        raise LikewiseError(f"{path}: it has no pixels")
    if max(height, width) > MAX_SIDE:
        raise LikewiseError(f"{path}: {width}×{height} pixels is past the limit of {MAX_SIDE:,} a side")
    if channels > MAX_CHANNELS:
        raise LikewiseError(f"{path}: {channels} channels is past the limit of {MAX_CHANNELS}")
    if whole and height * width * channels > MAX_PICTURE_SAMPLES:
        limit = MAX_PICTURE_SAMPLES // channels // 10**6
        raise LikewiseError(f"{path}: {width}×{height} is past this format's limit of {limit} megapixels; use TIFF")


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Names the file in any error from reading it. Decoders raise many types on damaged input."""
    try:
        yield
    except Cancelled:
        raise
    except LikewiseError as error:
        if str(path) in str(error):
            raise
        raise LikewiseError(f"{path}: {error}") from error
    except KeyError as error:
        raise LikewiseError(f"{path}: can't be read ({error} is missing)") from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise LikewiseError(f"{path}: can't be read ({cause})") from error
