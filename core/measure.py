"""Areas and object counts from label maps, and the CSV files that hold them."""

from __future__ import annotations

import csv
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Number
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .annotations import Instance, Runs, connected_regions
from .arrays import UNLABELLED, Box, Sliceable, bands
from .formats.output import write_file
from .formats.plan import MAX_OUTLINED_PIXELS
from .images import PixelSize

Cell = str | int | float | None

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NECK = 0.15  # two lobes are two objects if the neck between them is this share thinner than the thickest part
_NO_SIZE = PixelSize(1, 1, "px")


class AreaRow(NamedTuple):
    image: str
    kind: str  # "class" or "group"
    name: str
    pixels: int
    percent: float  # of the image's labelled pixels
    area: float
    unit: str  # of the area
    objects: int | None  # None for an image too big to count them in


class ObjectRow(NamedTuple):
    image: str
    kind: str
    name: str
    object: int
    pixels: int
    area: float
    diameter: float  # of a disc of the same area
    unit: str  # of the diameter; the area is in its square
    x: float  # the centroid and the box, in pixels from the top left
    y: float
    left: int
    top: int
    width: int
    height: int
    touches_edge: bool


@dataclass(frozen=True)
class Measurements:
    areas: list[AreaRow]
    objects: list[ObjectRow]


def measure_image(
    image: str,
    labels: Sliceable,
    names: Sequence[str],
    *,
    groups: Mapping[str, Sequence[int]] | None = None,
    pixel_size: PixelSize | None = None,
    least_size: int = 1,
    split: bool = False,
) -> Measurements:
    """A row for each class and group of the H×W `labels`, and one for each of their objects.

    An object is a set of pixels that touch at sides or corners. With `split`, those that are joined by a narrow neck
    are parted by a watershed. Objects of fewer than `least_size` pixels are not counted, but are part of the area.
    """
    size = pixel_size or _NO_SIZE
    pixels, covered = np.zeros(len(names), np.int64), np.zeros(len(names))
    for rows in bands(labels.shape):
        band = labels[rows, :]
        ids, weights = band[band >= 0], size.areas(*np.ogrid[rows, : band.shape[1]])[band >= 0]
        pixels += np.bincount(ids, minlength=len(names))
        covered += np.bincount(ids, weights, len(names))
    sets = [("class", name, [k]) for k, name in enumerate(names)]
    sets += [("group", name, list(members)) for name, members in (groups or {}).items()]

    countable = math.prod(labels.shape) <= MAX_OUTLINED_PIXELS
    counts: Counter[int] = Counter()
    objects = []
    blobs = _blobs(np.maximum(labels[:, :], UNLABELLED), len(names), groups or {}) if countable else ()
    for whole in blobs:
        for blob in split_blob(whole) if split and whole.mask.size >= least_size else [whole]:
            rows, columns = np.nonzero(blob.mask)
            if len(rows) < least_size:
                continue
            counts[blob.label] += 1
            box, area = blob.box, float(size.areas(rows + blob.box.top, columns + blob.box.left).sum())
            centre = float(columns.mean()) + box.left + 0.5, float(rows.mean()) + box.top + 0.5
            at_edge = box.grown(1).clipped(Box.whole(labels.shape)) != box.grown(1)
            measures = len(rows), area, 2 * math.sqrt(area / math.pi), size.unit
            place = box.left, box.top, box.shape[1], box.shape[0]
            objects.append(
                ObjectRow(image, *sets[blob.label][:2], counts[blob.label], *measures, *centre, *place, at_edge)
            )

    areas = []
    for number, (kind, name, members) in enumerate(sets):
        total = int(pixels[members].sum())
        percent = 100 * total / max(int(pixels.sum()), 1)
        count = counts[number] if countable else None
        areas.append(AreaRow(image, kind, name, total, percent, float(covered[members].sum()), f"{size.unit}²", count))
    return Measurements(areas, objects)


def _blobs(labels: np.ndarray, count: int, groups: Mapping[str, Sequence[int]]) -> Iterator[Instance]:
    """The objects of each class, and then those of each group, labelled from `count` on."""
    yield from connected_regions(labels)
    for number, members in enumerate(groups.values(), count):
        for blob in connected_regions(np.isin(labels, members).view(np.uint8), [0]):
            yield replace(blob, label=number)


def split_blob(blob: Instance) -> list[Instance]:
    """The blob's lobes, by a watershed of the distance to its edge. Slight bumps in that distance seed none."""
    from scipy import ndimage
    from skimage.morphology import local_maxima, reconstruction
    from skimage.segmentation import watershed

    depth = np.asarray(ndimage.distance_transform_edt(np.pad(blob.mask, 1)))
    if depth.max() < 2:
        return [blob]
    levelled = reconstruction(depth - max(1.0, _NECK * depth.max()), depth)
    seeds = np.zeros(depth.shape, np.int32)
    if ndimage.label(local_maxima(levelled), np.ones((3, 3)), seeds) == 1:
        return [blob]
    lobes = watershed(-depth, seeds, mask=depth > 0, connectivity=2)[1:-1, 1:-1]
    top, left = blob.box.top, blob.box.left
    return [
        blob.reshaped(Runs.from_mask(lobes[rows, columns] == n, top + rows.start, left + columns.start))
        for n, (rows, columns) in enumerate(ndimage.find_objects(lobes), 1)
    ]


def write_csv(path: Path | str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """UTF-8 with the mark that Excel needs. Text that a spreadsheet would run as a formula gets an apostrophe first."""

    def write(partial: Path) -> None:
        with partial.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(map(csv_cell, header))
            writer.writerows(map(csv_cell, row) for row in rows)

    write_file(path, write)


def csv_cell(value: Cell) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    if value is None or isinstance(value, Number):
        return "" if value is None else str(value)
    text = str(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) or text.lstrip().startswith(_FORMULA_STARTS) else text
