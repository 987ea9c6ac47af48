"""Recovers classes from a mask whose colours were blurred by JPEG or by smooth edges."""

from __future__ import annotations

import numpy as np

_REACH = 7  # side of the square in which a blend may borrow from an area
_JPEG_NOISE = 24.0  # RGB distance
_ROUNDING = 6.0
_MAX_STRAYS = 0.02  # share of a JPEG's pixels that may resemble no class


def solid(values: np.ndarray) -> np.ndarray:
    """H×W: where a pixel's eight neighbours all have its value."""
    padded = np.pad(values, 1, mode="edge")
    across = (padded[:, :-2] == padded[:, 1:-1]) & (padded[:, 2:] == padded[:, 1:-1])
    down = (padded[:-2, 1:-1] == values) & (padded[2:, 1:-1] == values)
    return across[:-2] & across[1:-1] & across[2:] & down


def packed(rgb: np.ndarray) -> np.ndarray:
    """Each colour as one integer."""
    rgb = np.asarray(rgb)
    return rgb[..., 0].astype(np.int32) << 16 | rgb[..., 1].astype(np.int32) << 8 | rgb[..., 2]


def unpacked(codes: np.ndarray) -> np.ndarray:
    return np.stack([codes >> 16, codes >> 8 & 255, codes & 255], axis=-1)


def snap(rgb: np.ndarray, known: np.ndarray, *, lossy: bool) -> np.ndarray | None:
    """For H×W×3 pixels, indices into the N×3 `known` colours, or None if they can't be told for certain.

    Areas of a known colour are trusted. Other pixels go to the likest of the areas around them, because a blend of two
    classes' colours can be the very colour of a third.
    """
    import cv2
    from scipy.spatial import KDTree

    known = known.astype(np.float32)
    codes, inverse = np.unique(packed(rgb), return_inverse=True)
    tree = KDTree(known)
    distances, nearest = (np.asarray(answer)[inverse].reshape(rgb.shape[:2]) for answer in tree.query(unpacked(codes)))
    gaps = np.asarray(tree.query(known, k=2)[0])[:, 1]
    if lossy and gaps.min() < _JPEG_NOISE / 2:
        return None
    close = distances <= (np.minimum(_JPEG_NOISE, gaps / 2)[nearest] if lossy else 0)
    areas = np.where(close, nearest, -1)
    trusted = solid(areas) & close
    present = np.unique(nearest[trusted])
    if not len(present) or (not lossy and (solid(packed(rgb)) & ~close).any()):
        return None

    doubtful = ~trusted
    colours, own, is_close = rgb[doubtful].astype(np.float32), nearest[doubtful], close[doubtful]
    square = np.ones((_REACH, _REACH), np.uint8)
    around = np.stack([cv2.dilate((trusted & (areas == k)).view(np.uint8), square)[doubtful] > 0 for k in present], 1)
    apart = np.stack([np.linalg.norm(colours - known[k], axis=1) for k in present], 1)
    neighbour = present[np.where(around, apart, np.inf).argmin(1)]
    off_line = np.stack([_off_line(colours, known[neighbour], known[k]) for k in present], 1)
    on_line = off_line <= (3 * _JPEG_NOISE if lossy else _ROUNDING)
    blend = ((on_line & around).any(1) & (around.sum(1) > 1)) | (~is_close & (around.sum(1) > 2))
    # What is left is a thin structure of a known colour, or a faint one that lies between two classes' colours.
    thin = is_close & ~blend & (np.isin(own, present) | (not lossy))
    faint = (on_line & (present != neighbour[:, None])).any(1)
    if np.count_nonzero(~(blend | thin | faint)) > (_MAX_STRAYS * close.size if lossy else 0):
        return None
    nearest[doubtful] = np.where(blend, neighbour, np.where(thin, own, present[apart.argmin(1)]))
    return nearest


def _off_line(colours: np.ndarray, starts: np.ndarray, end: np.ndarray) -> np.ndarray:
    """How far each colour is from every mix of its start and `end`."""
    line, offset = end - starts, colours - starts
    along = ((offset * line).sum(1) / np.maximum((line * line).sum(1), 1)).clip(0, 1)
    return np.linalg.norm(offset - along[:, None] * line, axis=1)
