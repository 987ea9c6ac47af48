"""Between run-length masks and COCO's `segmentation`, whose run lengths go down the columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..annotations import Runs
from ..annotations.runs import merged, ranges
from .vector import Json, Shape


def standard(segmentation: Any) -> Json | list[list[float]]:
    """A segmentation in one of the forms of the specification: run lengths, or a list of flat polygons, perhaps empty.

    People also leave out the outer list, give corners as pairs, and put run lengths in a list.
    """
    if isinstance(segmentation, list) and len(segmentation) == 1 and isinstance(segmentation[0], dict):
        segmentation = segmentation[0]
    if not segmentation:
        return []
    if isinstance(segmentation, dict):
        counts = segmentation.get("counts")
        if isinstance(counts, str) and counts.startswith("b'"):  # str() of the bytes that pycocotools gives
            return segmentation | {"counts": counts[2:-1].replace("\\\\", "\\")}
        return segmentation if counts else []
    if not isinstance(segmentation, list) or any(isinstance(part, dict) for part in segmentation):
        raise ValueError("a segmentation is neither polygons nor run lengths")
    if not isinstance(segmentation[0], list) or all(_is_corner(part) for part in segmentation):
        segmentation = [segmentation]
    polygons = [part if _is_flat(part) else np.array(part, float).ravel().tolist() for part in segmentation]
    if any(len(polygon) % 2 for polygon in polygons):
        raise ValueError("a segmentation's polygon has an odd number of coordinates")
    return [polygon for polygon in polygons if len(polygon) >= 6]


def _is_corner(part: list[Any]) -> bool:
    return len(part) == 2 and not isinstance(part[0], list)


def _is_flat(part: list[Any]) -> bool:
    return set(map(type, part)) <= {int, float}


def decode(segmentation: Json | list[list[float]], shape: Shape) -> Runs:
    """The pixels of a `standard` segmentation. It is checked here, since pycocotools trusts what it is given."""
    from pycocotools import mask as coco_mask

    if isinstance(segmentation, dict):
        height, width = map(int, segmentation.get("size") or shape)
        if (height, width) != shape:
            raise ValueError(f"a mask is {width}×{height}, not the image's size")
        parts = [segmentation["counts"]]
    else:
        if not all((np.abs(polygon) <= 4 * max(shape) + 100).all() for polygon in segmentation):
            raise ValueError("a polygon's points are far outside the image")
        polygons: Any = segmentation
        encoded: Any = coco_mask.frPyObjects(polygons, *shape) if segmentation else []
        parts = [part["counts"].decode() for part in encoded]
    return Runs.union(_from_counts(_decompressed(part) if isinstance(part, str) else part, shape) for part in parts)


def _from_counts(counts: list[int], shape: Shape) -> Runs:
    ends, height = np.array(counts, np.int64).cumsum(), shape[0]
    if ends[-1] != height * shape[1] or min(counts) < 0:
        raise ValueError("a mask's run lengths don't add up to the image's size")
    starts, stops = ends[: len(ends) // 2 * 2].reshape(-1, 2).T
    spans = (stops - 1) // height + 1 - starts // height
    columns = ranges(starts // height, spans)
    rows = (np.column_stack([starts, stops]).repeat(spans, 0) - columns[:, None] * height).clip(0, height)
    turned = merged(np.column_stack([columns, rows]))
    return Runs.from_mask(turned.to_mask().T, turned.box.left, turned.box.top)


def _decompressed(text: str) -> list[int]:
    """COCO's string: signed numbers in groups of five bits, each from the fourth on relative to the one two before."""
    runs: list[int] = []
    value = shift = 0
    for letter in text.encode():
        group = letter - 48
        value |= (group & 31) << shift
        shift += 5
        if not group & 32:
            value -= (1 << shift) if group & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def encode(runs: Runs, shape: Shape, *, compressed: bool = True) -> Json:
    from pycocotools import mask as coco_mask

    (height, width), box = shape, runs.box
    columns, rows = np.nonzero(np.diff(runs.to_mask().T, axis=1, prepend=False, append=False))
    changes, repeats = np.unique((columns + box.left) * height + rows + box.top, return_counts=True)
    changes = changes[(repeats == 1) & (changes < height * width)]  # a run may go on at the top of the next column
    lengths: Any = {"size": [height, width], "counts": np.diff(changes, prepend=0, append=height * width).tolist()}
    if compressed:
        encoded: Any = coco_mask.frPyObjects(lengths, height, width)
        lengths["counts"] = encoded["counts"].decode()
    return lengths
