"""What is known of an image before its pixels are read, and the limits on it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import Cancelled, FileError, LikewiseError
from .geo import Georeference
from .units import PixelSize

MAX_SIDE = 100_000
MAX_TILED_SIDE = 1_000_000  # a whole slide at 100× is about half of it
MAX_CHANNELS = 1024
MAX_PLANES = 100_000
MAX_PICTURE_SAMPLES = 2**29  # pixels × channels, in formats that can only be decoded whole
MAX_READ_BYTES = 2**32  # in one array, or one strip or tile

Axes = tuple[tuple[str, int], ...]  # names and lengths, the slowest first


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]  # upright, H×W or H×W×C
    dtype: np.dtype
    orientation: int = 1  # as EXIF and TIFF number them
    planes: int = 1
    pixel_size: PixelSize | None = None  # None on a map, whose georeference gives it
    georeference: Georeference | None = None
    stack: Axes = ()  # the axes that the planes run along, such as (("T", 2), ("Z", 5))
    by_region: bool = False  # a part can be read without decoding the whole plane
    may_lack_pixels: bool = False  # it has alpha, a nodata value or floats, so some pixels may be absent
    levels: tuple[int, ...] = ()  # how many times smaller each further level of its pyramid is
    scene: str = ""  # its name in a file of several
    first_plane: int = 0  # of the stack; a TIFF may hold several
    plane_spacing: float | None = None  # along Z, in the unit of `pixel_size`, or in pixels if there is none
    frame_interval: float | None = None  # along T, in seconds
    channel_names: tuple[str, ...] = ()  # one for each channel, or none
    channel_colours: tuple[tuple[int, int, int], ...] = ()  # likewise
    is_colour: bool = False  # its channels are red, green and blue
    origin: tuple[float, float, float] | None = None  # x, y and z of the first voxel, in the unit of `pixel_size`
    affine: tuple[tuple[float, ...], ...] | None = None  # NIfTI's 4×4, from (column, row, plane) to the scanner's space

    def __post_init__(self) -> None:
        channels = self.shape[2] if len(self.shape) == 3 else 1
        for name in ("channel_names", "channel_colours"):
            if len(getattr(self, name)) != channels or not any(getattr(self, name)):
                object.__setattr__(self, name, ())


def named_axes(axes: Sequence[tuple[str, int]]) -> Axes:
    """Those longer than 1. The last of the axes that tifffile can't name is taken for Z, and one before it for T."""
    free, named = [name for name in "ZT" if name not in dict(axes)], []
    for name, size in reversed([axis for axis in axes if axis[1] > 1]):
        unique = f"{name}{len(named)}" if name in dict(named) else name
        named.append((free.pop(0) if name in "QI" and free else unique, size))
    return tuple(reversed(named))


def level_factors(width: int, widths: Iterable[int]) -> tuple[int, ...]:
    """`Header.levels`, from the levels' widths. One that is no whole number of times smaller is left out."""
    return tuple(k for small in widths if (k := round(width / small)) > 1 and 0 <= small - width // k <= 1)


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


def check_size(
    path: Path | str, height: int, width: int, channels: int = 1, *, whole: bool = False, tiled: bool = False
) -> None:
    """Refuses a declared size past the limits. `whole` is for files that can't be read by region."""
    if min(height, width) < 1:
        raise FileError(path, "it has no pixels")
    if max(height, width) > (side := MAX_TILED_SIDE if tiled else MAX_SIDE):
        raise FileError(path, f"{width}×{height} pixels is past the limit of {side:,} a side")
    if channels > MAX_CHANNELS:
        raise FileError(path, f"{channels} channels is past the limit of {MAX_CHANNELS}")
    if whole and height * width * channels > MAX_PICTURE_SAMPLES:
        limit = MAX_PICTURE_SAMPLES // channels // 10**6
        raise FileError(path, f"{width}×{height} is past this format's limit of {limit} megapixels; use TIFF")


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Names the file in any error from reading it. Decoders raise many types on damaged input."""
    try:
        yield
    except (Cancelled, FileError):
        raise
    except LikewiseError as error:
        if str(path) in str(error):
            raise
        raise FileError(path, str(error)) from error
    except KeyError as error:
        raise FileError(path, f"can't be read ({error} is missing)") from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise FileError(path, f"can't be read ({cause})") from error
