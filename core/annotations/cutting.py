"""Parts and joins masks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .runs import Runs, merged

_LEAST_PIECE = 0.01  # of an object: a cut that grazes its ragged edge makes no objects of the crumbs


def line_pixels(points: np.ndarray) -> Runs:
    """The pixels that a path through N×2 corners (x, y) crosses. No 8-connected mask can reach across them."""
    steps = [np.linspace(a, b, 2 + int(2 * np.abs(b - a).max())) for a, b in pairwise(points)]
    columns, rows = np.floor(np.concatenate([points[:1], *steps])).astype(np.int64).T
    rows, columns = np.r_[rows, rows[:-1]], np.r_[columns, columns[1:]]  # fills the corner of each diagonal step
    return merged(np.column_stack([rows, columns, columns + 1]))


def cut(runs: Runs, points: np.ndarray) -> list[Runs]:
    """The pieces into which a path through N×2 corners (x, y) parts a mask, the biggest first. No pixel is lost.

    A part of the mask that the path does not cross goes with the nearest piece. If the path only runs between parts,
    they are sorted by side.
    """
    line, parts, seeds = line_pixels(points), runs.parts(), []
    for part in parts:
        pieces = [piece for piece in (part - line).parts() if piece.area >= _LEAST_PIECE * part.area]
        seeds += pieces if len(pieces) > 1 else []
    if not seeds and len(parts) > 1 and line.clipped(runs.box) and not line & runs:
        (x, y), (across, down) = points[0], points[-1] - points[0]
        sides = [(part.array[0, 1] - x) * down > (part.array[0, 0] - y) * across for part in parts]
        seeds = [Runs.union(part for part, on in zip(parts, sides, strict=True) if on == side) for side in set(sides)]
    return sorted(share_out(runs, seeds), key=lambda piece: -piece.area) if len(seeds) > 1 else [runs]


def share_out(runs: Runs, seeds: Sequence[Runs]) -> list[Runs]:
    """For each seed, the pixels of `runs` that lie nearest to it. At least one seed must have pixels."""
    from scipy.ndimage import distance_transform_edt

    box = Runs.union([runs, *seeds]).box
    owners = np.zeros(box.shape, np.int16)
    for number, seed in enumerate(seeds, 1):
        owners[seed.to_mask(box)] = number
    nearest = distance_transform_edt(owners == 0, return_distances=False, return_indices=True)
    owners = owners[tuple(np.asarray(nearest))] * runs.to_mask(box)
    return [Runs.from_mask(owners == number, box.top, box.left) for number in range(1, len(seeds) + 1)]


def dilated(runs: Runs) -> Runs:
    """With every pixel that touches it at a side or a corner."""
    wider = runs.array + np.array([0, -1, 1])
    return merged(np.concatenate([wider + np.array([down, 0, 0]) for down in (-1, 0, 1)]))


def seams(masks: Sequence[Runs]) -> Runs:
    """The pixels that lie in none of the masks, but in a gap of one pixel between two of them."""
    union, between = Runs.union(masks), merged(np.concatenate([dilated(mask).array for mask in masks]), least=2)
    flanked = (union.moved(0, 1) & union.moved(0, -1)) | (union.moved(1, 0) & union.moved(-1, 0))
    return (between & flanked) - union
