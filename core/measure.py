"""Areas of classes and measurements of objects, and the CSV files that hold them."""

from __future__ import annotations

import csv
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .annotations import Instance, Instances, Runs, connected_regions, from_numbers, uncovered_regions
from .arrays import UNLABELLED, Box, Sliceable, bands
from .classes import LabelClass, make_classes
from .formats.lazy import Lazy
from .formats.output import write_file
from .formats.plan import Item, labels_of
from .formats.tables import background_of
from .images import ImageSource, PixelSize
from .morphometry import area_of, ellipses, intensities, perimeter_of

Cell = str | int | float | None

STATISTICS = ("mean", "sum", "std")
NO_SIZE = PixelSize(1, 1, "px")

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NECK = 0.15  # two lobes are two objects if the neck between them is this share thinner than the thickest part
_MOST_SPLIT = 2**24  # pixels in the box of a region that is split: the watershed takes about 50 bytes for each


class AreaRow(NamedTuple):
    image: str
    kind: str  # "class" or "group"
    name: str
    pixels: int
    percent: float  # of the image's labelled pixels
    area: float
    unit: str  # of the area
    objects: int | None  # None for the background


class ObjectRow(NamedTuple):
    image: str
    kind: str
    name: str
    object: int  # its id in a counted class; regions of other classes and of groups are numbered from 1
    pixels: int
    area: float
    diameter: float  # of a disc of the same area
    unit: str  # of lengths; the area is in its square
    x: float  # the centroid and the box, in pixels from the top left
    y: float
    left: int
    top: int
    width: int
    height: int
    touches_edge: bool
    perimeter: float
    major_axis: float  # of the ellipse with the same second moments
    minor_axis: float
    circularity: float  # 4π area / perimeter², up to 1
    roundness: float  # 4 area / (π major_axis²), up to 1
    position_x: float  # the centroid in `unit`, or on a map in its own coordinates
    position_y: float
    confidence: float | None  # if it was predicted
    intensity: Mapping[str, float]  # by column name, as `intensity_columns` gives them


@dataclass(frozen=True)
class Measurements:
    areas: list[AreaRow]
    objects: list[ObjectRow]
    masks: list[Runs]  # of each row of `objects`


def measure_image(
    image: str,
    labels: Sliceable,
    names: Sequence[str] | Sequence[LabelClass],
    *,
    groups: Mapping[str, Sequence[int]] | None = None,
    pixel_size: PixelSize | None = None,
    least_size: int = 1,
    split: bool = False,
    objects: Instances | None = None,
    pixels: Sliceable | None = None,
) -> Measurements:
    """A row for each class and group of the H×W `labels`, and one for each of their objects. The background has none.

    The `objects` are measured as they are. Elsewhere an object is a set of pixels that touch at sides or corners, and
    with `split` those that are joined by a narrow neck are parted by a watershed. Objects of fewer than `least_size`
    pixels are not counted, but are part of the area. `pixels` is the H×W(×C) image, for the objects' intensities.
    """
    classes = [entry for entry in names if isinstance(entry, LabelClass)] or make_classes(map(str, names))
    size, background, groups = pixel_size or NO_SIZE, background_of(classes), groups or {}
    sets = [("class", entry.name, [k]) for k, entry in enumerate(classes)]
    sets += [("group", name, list(members)) for name, members in groups.items()]

    given = objects.where(~objects.box_only) if objects else Instances()
    regions = [*uncovered_regions(given, labels, background), *_group_regions(labels, len(classes), groups)]
    lobes = ((each.label, runs) for each in regions for runs in (split_lobes(each.runs) if split else [each.runs]))
    found = given.updated(Instance(id, *lobe) for id, lobe in enumerate(lobes, given.next_id))
    found = found.where(found.areas >= least_size)
    fresh = [count(given.next_id if k < len(classes) and classes[k].counted else 1) for k in range(len(sets))]
    heads = [(image, *sets[o.label][:2], o.id if o.id < given.next_id else next(fresh[o.label])) for o in found]
    measures = _measures(found, size, Box.whole(labels.shape), pixels)
    rows = [ObjectRow(*head, *rest) for head, rest in zip(heads, measures, strict=True)]

    (totals, covered), counts, areas = _coverage(labels, len(classes), size), Counter(found.classes.tolist()), []
    for number, (kind, name, members) in enumerate(sets):
        total, area = int(totals[members].sum()), float(covered[members].sum())
        percent, many = 100 * total / max(int(totals.sum()), 1), None if number == background else counts[number]
        areas.append(AreaRow(image, kind, name, total, percent, area, f"{size.unit}²", many))
    return Measurements(areas, rows, [each.runs for each in found])


def measure_item(name: str, item: Item, classes: Sequence[LabelClass], **options: Any) -> Measurements:
    """`measure_image` with all that an export's item knows: its objects, its pixels and their size."""
    labels, objects = labels_of(item, len(classes)), item.objects and item.objects()
    known = {"pixel_size": item.image.pixel_size, "objects": objects, "pixels": item.image}
    return measure_image(name, labels, classes, **known, **options)


def _coverage(labels: Sliceable, classes: int, size: PixelSize) -> tuple[np.ndarray, np.ndarray]:
    """Each class's number of pixels, and their area."""
    pixels, covered = np.zeros(classes, np.int64), np.zeros(classes)
    for rows in bands(labels.shape):
        band = labels[rows, :]
        ids, weights = band[band >= 0], size.areas(*np.ogrid[rows, : band.shape[1]])[band >= 0]
        pixels += np.bincount(ids, minlength=classes)
        covered += np.bincount(ids, weights, classes)
    return pixels, covered


def _group_regions(labels: Sliceable, classes: int, groups: Mapping[str, Sequence[int]]) -> Iterator[Instance]:
    """The connected regions of each group. The groups are labelled after the classes."""
    for number, members in enumerate(groups.values(), classes):
        table = np.full(classes + 1, UNLABELLED, np.int16)
        table[list(members)] = number
        yield from connected_regions(Lazy(labels.shape, np.int16, lambda *at, table=table: table[labels[at].clip(-1)]))


def _measures(objects: Instances, size: PixelSize, whole: Box, pixels: Sliceable | None) -> Iterator[tuple[Any, ...]]:
    """The fields of each object's row from `pixels` on."""
    columns = [] if pixels is None else intensity_columns(pixels)
    values = np.zeros((len(objects), 0)) if pixels is None else intensities(objects, pixels)
    place = pixels.georeference if isinstance(pixels, ImageSource) else None
    for each, (x, y, major, minor), light in zip(objects, ellipses(objects, size).tolist(), values, strict=True):
        box, area, perimeter = each.box, area_of(each.runs, size), perimeter_of(each.runs, size)
        yield (
            *(each.area, area, 2 * math.sqrt(area / math.pi), size.unit),
            *(x, y, box.left, box.top, *box.shape[::-1], box.grown(1).clipped(whole) != box.grown(1)),
            *(perimeter, major, minor, _share(4 * math.pi * area, perimeter**2), _share(4 * area, math.pi * major**2)),
            *(place.transform @ (x, y) if place else (x * size.width, y * size.height)),
            each.confidence,
            dict(zip(columns, light.ravel().tolist(), strict=True)),
        )


def _share(part: float, whole: float) -> float:
    return part / whole if part < whole else 1.0


def intensity_columns(pixels: Sliceable) -> list[str]:
    """Such as `mean_DAPI`, `sum_DAPI` and `std_DAPI`, for each channel. A lone channel with no name has just `mean`."""
    header, channels = pixels.header if isinstance(pixels, ImageSource) else None, (*pixels.shape, 1)[2]
    names = header.channel_names if header else ()
    if not names and header and header.is_colour and channels == 3:
        names = ("red", "green", "blue")
    if not names and channels == 1:
        return list(STATISTICS)
    if len(set(names)) < channels or not all(names):
        names = [f"{number} {name}".strip() for number, name in enumerate(names or [""] * channels, 1)]
    return [f"{statistic}_{name}" for name in names for statistic in STATISTICS]


def flattened(
    fields: Sequence[str], rows: Iterable[Sequence[Any]], columns: Sequence[str]
) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
    """The headings and cells of rows whose last field is `intensity`, which becomes these `columns`."""
    return [*fields[:-1], *columns], ((*row[:-1], *map(row[-1].get, columns)) for row in rows)


def split_lobes(runs: Runs) -> list[Runs]:
    """A region's lobes, by a watershed of the distance to its edge. Slight bumps in that distance seed none."""
    from scipy import ndimage
    from skimage.morphology import local_maxima, reconstruction
    from skimage.segmentation import watershed

    box = runs.box.grown(1)
    if math.prod(box.shape) > _MOST_SPLIT:
        return [runs]
    depth = np.asarray(ndimage.distance_transform_edt(runs.to_mask(box)))
    if depth.max() < 2:
        return [runs]
    levelled = reconstruction(depth - max(1.0, _NECK * depth.max()), depth)
    seeds = np.zeros(depth.shape, np.int32)
    if ndimage.label(local_maxima(levelled), np.ones((3, 3)), seeds) == 1:
        return [runs]
    lobes = watershed(-depth, seeds, mask=depth > 0, connectivity=2)
    return [each.runs.moved(box.top, box.left) for each in from_numbers(lobes, 0)]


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
        return "" if math.isnan(value) else f"{value:.10g}"
    if value is None or isinstance(value, Number):
        return "" if value is None else str(value)
    text = str(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) or text.lstrip().startswith(_FORMULA_STARTS) else text
