"""What can be told from a mask's stored values alone: its transparency, and whether it is grey, binary or a photo."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..errors import FileError, LikewiseError
from .lazy import in_bands
from .mask_files import RawMask
from .snapping import packed, snap

_BLACK_AND_WHITE = np.array([[0, 0, 0], [255, 255, 255]])
_DARKEST_SHOWN = 32  # no palette shows a class in a darker grey than this, so such a grey is an id


def readable_bands(mask: RawMask) -> Iterator[np.ndarray]:
    with suppress(LikewiseError):  # damage is reported when the mask is read
        yield from map(np.asarray, in_bands(mask.values))


def distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique`, quick for long runs of one value."""
    flat = values.ravel()
    return np.unique(np.concatenate([flat[:1], flat[1:][flat[1:] != flat[:-1]]]))


def without_alpha(mask: RawMask, block: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """H×W values or H×W×3 colours, and where the file marks them as absent. Those are set to a value that occurs."""
    missing = None
    if mask.has_alpha:
        missing = block[..., -1] == 0
        block = block[..., 0] if block.shape[2] == 2 else block[..., :3]
        if missing.all() and (block != block[0, 0]).any():  # a fourth channel that was never filled in
            missing = None
    elif mask.nodata is not None and block.ndim == 2:
        missing = block == mask.nodata
    if missing is None or not missing.any():
        return block, None
    block = block.copy()
    block[missing] = block[np.unravel_index(missing.argmin(), missing.shape)] if not missing.all() else 0
    return block, missing


def opaque_tones(mask: RawMask, block: np.ndarray) -> set[int]:
    """The grey values or packed colours of the pixels that are not transparent. The mask has alpha."""
    values, missing = without_alpha(mask, block)
    return set() if missing is not None and missing.all() else set(distinct(tones(values)).tolist())


def tones(values: np.ndarray) -> np.ndarray:
    """H×W: one number for each pixel's value or colour."""
    return values if values.ndim == 2 else packed(values)


def as_grey(rgb: np.ndarray, *, lossy: bool) -> np.ndarray | None:
    red, green, blue = rgb[..., 0], rgb[..., 1], rgb[..., 2]
    if lossy:
        return green if np.ptp(rgb, axis=2).max() <= 8 else None
    return green if np.array_equal(red, green) and np.array_equal(green, blue) else None


def palette_greys(mask: RawMask, indices: np.ndarray, *, binary: bool) -> np.ndarray | None:
    """The grey values of a grey mask that an optimiser gave a palette, in which they may have any order.

    None if the indices are the values. `binary` says that black and white would be the two classes.
    """
    palette = mask.palette
    if palette is None or mask.ours:
        return None
    used = distinct(indices)
    if used[-1] >= len(palette) or np.ptp(palette[used], axis=1).any():
        return None
    levels = palette[used, 0]
    if np.array_equal(palette[:, 0], np.arange(255, -1, -1)):  # ImageJ's inverting lookup table
        return None
    if len(palette) == 256 and palette[:2, 0].tolist() == [0, 255]:  # ids, shown in black and white
        return None
    is_binary = binary and set(levels.tolist()) <= {0, 255} and 255 not in used and (used[-1] > 0 or len(palette) <= 2)
    are_ids = ((levels > 0) & (levels < _DARKEST_SHOWN)).any() and ((levels < _DARKEST_SHOWN) | (levels == 255)).all()
    return palette[:, 0].take(indices) if is_binary or are_ids else None


def white_pixels(values: np.ndarray, *, lossy: bool) -> np.ndarray | None:
    """H×W, true where a black-and-white mask is white. None if it isn't one, even allowing for blurred edges."""
    if values.dtype.itemsize == 1 and values.dtype != np.uint8:
        return None
    white = values == 255 if values.dtype == np.uint8 else (values == 255) | (values == 65535)
    if np.count_nonzero(values) == np.count_nonzero(white):
        return white
    if not (values.min() >= 0 and values.max() <= 255) or (not lossy and not ((values > 32) & (values < 224)).any()):
        return None
    snapped = snap(np.repeat(values.astype(np.uint8)[..., None], 3, axis=2), _BLACK_AND_WHITE, lossy=lossy)
    return None if snapped is None or (lossy and 0 < values.max() < 128) else values >= 128


def holds_ids(mask: RawMask) -> bool:
    """Whether a mask shows that, in its set, 255 means unlabelled and not the second of two classes."""
    if mask.ours:
        return True
    for block in () if mask.lossy else readable_bands(mask):
        values = block if block.ndim == 2 else block[..., 0]
        if (greys := palette_greys(mask, values, binary=True)) is not None:
            values = greys
        if (values == 1).any() and white_pixels(values, lossy=False) is None:
            return True
    return False


def one_hot_ids(block: np.ndarray) -> np.ndarray | None:
    """int16 H×W: the channel that is set. None unless each pixel has exactly one."""
    return (block != 0).argmax(axis=2).astype(np.int16) if (np.count_nonzero(block, axis=2) == 1).all() else None


def as_indices(path: Path, values: np.ndarray, unlabelled: int | None) -> np.ndarray:
    """Values of any type as 0 to 65535. Negative ones and NaN are unlabelled."""
    if values.dtype in (np.uint8, np.uint16):
        return values
    if values.dtype.kind == "b":
        return values.astype(np.uint8)
    values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
    values[~(values >= 0) | (values == (-1 if unlabelled is None else unlabelled))] = 65535
    if values.max() > 65535 or (values.dtype.kind == "f" and (values % 1).any()):
        wrong = values[(values > 65535) | (values % 1 > 0)][0]
        raise FileError(path, f"it holds the value {wrong:g}, which is not a class id")
    return values.astype(np.uint16)


def is_photo(mask: RawMask) -> bool:
    """Whether the pixels have many values, most of them unlike their neighbours', as those of no mask do."""
    top, left = (max(side - 1024, 0) // 2 for side in mask.values.shape[:2])
    block = np.atleast_3d(mask.values[top : top + 1024, left : left + 1024])[..., :3]
    differs = (block[:, 1:] != block[:, :-1]).any(axis=2)
    if mask.lossy:  # a mask's edges ring, but its areas stay flat
        return bool(differs.size and differs.mean() > 0.4)
    filled = block[:, 1:].any(axis=2)
    return len(distinct(block)) > 16 and bool(differs[filled].mean() > 0.6)
