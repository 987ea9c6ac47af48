"""Imports object masks: 0 for no object, and a number of its own for each object."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..annotations import Instances, connected_regions, from_numbers, number_mask
from ..annotations.matching import match
from ..arrays import UNLABELLED, Sliceable
from ..classes import LabelClass, clean_name, make_classes
from ..errors import FileError, LikewiseError
from ..images.header import reading
from . import names
from .dataset import MASK_SUFFIXES, Dataset, Entry, ImageLabels, LabelSource
from .lazy import Lazy
from .mask_files import MaskPlane, RawMask, SizeCheck
from .mask_reader import LAZY_PIXELS
from .mask_values import as_grey, distinct, readable_bands, without_alpha
from .raster_import import mask_files, mask_rasters, mask_table, planes_of
from .table_rows import object_rows
from .tables import background_of, read_text, with_background

NO_NUMBER = 65535  # unlabelled, in a 16-bit mask
_SAMPLED = 5  # masks looked at to tell objects from classes
_SAMPLED_SIDE = 2048


def read_numbers(mask: MaskPlane, check: SizeCheck, unlabelled: int | None = None) -> Sliceable:
    """int32 H×W object numbers, 0 for none and -1 where unlabelled. Lazy only if the mask is huge."""
    raw = mask.open(check)
    if raw.lossy:
        raise FileError(mask.path, "lossy compression has blurred its object numbers; masks should be PNG or TIFF")
    shape = raw.values.shape[:2]
    numbers = Lazy(shape, np.int32, lambda *spans: _numbers(mask.path, raw, np.asarray(raw.values[spans]), unlabelled))
    return numbers if shape[0] * shape[1] > LAZY_PIXELS else numbers[:, :]


def _numbers(path: Path, raw: RawMask, block: np.ndarray, unlabelled: int | None) -> np.ndarray:
    values, missing = without_alpha(raw, block)
    if values.ndim == 3 and (values.shape[2] != 3 or (values := as_grey(values, lossy=False)) is None):
        raise FileError(path, "it has colours or channels, but an object mask has one number a pixel")
    unknown = (values == NO_NUMBER) if values.dtype == np.uint16 else np.zeros(values.shape, bool)
    if unlabelled is not None:
        unknown |= values == unlabelled
    if values.dtype.kind not in "bu" or values.dtype.itemsize > 2:
        with np.errstate(invalid="ignore"):
            wrong = ~unknown & ~((values >= UNLABELLED) & (values < 2**31) & (values % 1 == 0))
        if wrong.any():
            raise FileError(path, f"it holds the value {values[wrong][0]:g}, but objects have whole numbers from 1")
    numbers = np.where(unknown, 0, values).astype(np.int32)
    numbers[unknown] = UNLABELLED
    if missing is not None:  # transparency is no object, and so is GDAL's usual nodata
        numbers[missing] = 0 if raw.has_alpha or raw.nodata == 0 else UNLABELLED
    return numbers


def find_objects(source: LabelSource) -> Dataset:
    files, notes = mask_files(source, MASK_SUFFIXES)
    files = [name for name in files if not name.endswith("_seg.npy")] or files
    references = [names.stem(name) for name in files]
    planes = planes_of(source, files, references)
    tables = [_table_beside(source.folder / name) for name in files]
    classes = _classes(source, [table for table in tables if table])
    binary = _are_binary(planes, source)
    if binary:
        notes.append("The masks have one value for all objects, so each connected region is an object.")

    @lru_cache(4)  # labels and objects are asked for in turn
    def read(mask: MaskPlane, table: Path | None) -> tuple[Sliceable, Instances]:
        numbers = read_numbers(mask, source.check_size, source.unlabelled)
        objects = connected_regions(numbers, (UNLABELLED, 0)) if binary else from_numbers(numbers, 0)
        return numbers, _with_classes(objects, mask.path, table, classes)

    rest = background_of(classes) or 0
    labels = [
        ImageLabels(
            reference,
            masks[0].path,
            [partial(_labels, partial(read, mask, table), rest) for mask in masks],
            [partial(_objects, partial(read, mask, table)) for mask in masks],
        )
        for reference, masks, table in zip(references, planes, tables, strict=True)
    ]
    kinds = [entry.name for entry in classes if entry.counted]
    if len(kinds) == 1:
        notes.append(f"Each number is one {kinds[0]}. If the numbers are classes, choose the format masks.")
    return Dataset(classes, labels, notes, mask_rasters(source, files))


_Read = Callable[[], tuple[Sliceable, Instances]]


def _objects(read: _Read, _shape: tuple[int, int]) -> Instances:
    return read()[1]


def _labels(read: _Read, background: int, _shape: tuple[int, int]) -> Sliceable:
    numbers, objects = read()
    ids, classes = np.r_[UNLABELLED, 0, objects.ids], np.r_[UNLABELLED, background, objects.classes].astype(np.int16)
    drawn = number_mask(objects, numbers.shape)

    def block(rows: slice, columns: slice) -> np.ndarray:
        return classes[np.searchsorted(ids, np.where(numbers[rows, columns] < 0, UNLABELLED, drawn[rows, columns]))]

    labels = Lazy(numbers.shape, np.int16, block)
    return labels[:, :] if isinstance(numbers, np.ndarray) else labels


def _table_beside(mask: Path) -> Path | None:
    """The CSV file that gives each number's class. One of measurements, with no column of classes, is not it."""
    path = mask.with_name(f"{names.stem(mask.name)}.csv")
    return path if path.is_file() and _read_table(path) is not None else None


def _read_table(path: Path) -> dict[int, str] | None:
    status = path.stat()
    return _parsed(path, status.st_size, status.st_mtime_ns)


@lru_cache(2)  # each plane of a stack asks for the same
def _parsed(path: Path, *_version: int) -> dict[int, str] | None:
    with reading(path):
        rows = object_rows(read_text(path))
        return rows and {number: clean_name(name) for number, name in rows.items()}


def _classes(source: LabelSource, tables: Sequence[Path]) -> list[LabelClass]:
    """A background class, and counted ones: those given, else those of the tables, else the project's one."""
    named = list(dict.fromkeys(name for path in tables for name in (_read_table(path) or {}).values()))
    if table := mask_table(replace(source, known=())):
        classes = table.classes
        first_is_rest = source.exported_format == "objects" or (len(classes) == 2 and not tables)
        if first_is_rest and background_of(classes) is None and classes[0].name not in named:
            classes = [replace(classes[0], background=True), *classes[1:]]
    else:
        background = background_of(source.known)
        others = [entry for place, entry in enumerate(source.known) if place != background]
        others = [entry for entry in others if entry.counted] or others
        rest = "background" if background is None else source.known[background].name
        kinds = sorted(named) or [others[0].name if len(others) == 1 else "object"]
        first, *classes = make_classes(dict.fromkeys([rest, *kinds]))
        classes = [replace(first, background=True), *classes]
    listed = with_background(classes)
    listed = listed if len(listed) == len(classes) else [listed[-1], *listed[:-1]]
    if len(listed) == 1:
        raise LikewiseError(f"The classes name only the background, {listed[0].name}. Add one for the objects.")
    return [replace(entry, counted=not entry.background) for entry in listed]


def _with_classes(objects: Instances, mask: Path, table: Path | None, classes: Sequence[LabelClass]) -> Instances:
    places = {entry.name: place for place, entry in enumerate(classes) if entry.counted}
    if table is None:
        if len(places) > 1 and objects:
            wanted = f"{names.stem(mask.name)}.csv"
            raise FileError(mask, f"there are {len(places)} classes, so {wanted} must give each number's class")
        label = next(iter(places.values()))
        return Instances(replace(each, label=label) for each in objects)
    rows = _read_table(table) or {}
    for each in objects:
        if each.id not in rows:
            raise FileError(table, f"it gives no class for object {each.id} of {mask.name}")
        if rows[each.id] not in places:
            raise FileError(table, f"object {each.id} has the class {rows[each.id]!r}, which is none of the classes")
    return Instances(replace(each, label=places[rows[each.id]]) for each in objects)


def _are_binary(planes: Sequence[Sequence[MaskPlane]], source: LabelSource) -> bool:
    """Whether no mask tells two objects apart, though one has several. The first mask usually settles it."""
    several = False
    for masks in planes:
        for mask in masks:
            try:
                raw = mask.open(source.check_size)
            except LikewiseError:  # reading it will say why
                continue
            values = {value for band in readable_bands(raw) for value in distinct(band).tolist()} - {0, NO_NUMBER}
            if raw.ours or len(values) > 1 or not values <= {1, 255}:
                return False
            if len(masks) > 1 and 255 in values:
                raise FileError(
                    mask.path, "it is black and white, so it doesn't tell objects apart. Import it as masks."
                )
            several |= bool(values) and len(masks) == 1
    return several


def _sample_of(masks: Sequence[MaskPlane], source: LabelSource) -> tuple[RawMask, np.ndarray]:
    """The numbers in the middle of the plane that has any and is nearest the middle of the stack."""

    def middle(mask: MaskPlane) -> tuple[RawMask, np.ndarray]:
        raw = mask.open(source.check_size)
        top, left = (max(side - _SAMPLED_SIDE, 0) // 2 for side in raw.values.shape[:2])
        block = np.asarray(raw.values[top : top + _SAMPLED_SIDE, left : left + _SAMPLED_SIDE])
        return raw, _numbers(mask.path, raw, block, source.unlabelled or None)

    nearest, *others = sorted(masks, key=lambda mask: abs(2 * mask.plane - len(masks)))
    sample = middle(nearest)
    for mask in others:
        if ((sample[1] > 0) & (sample[1] != 255)).any():
            break
        sample = middle(mask)
    return sample


def looks_like_objects(source: LabelSource) -> bool:
    """Whether the masks' values are too many for their classes, and nearly each is one small connected region."""
    files, _ = mask_files(source, MASK_SUFFIXES)
    if any(names.OBJECT_MASK.search(name) or _table_beside(source.folder / name) for name in files[:_SAMPLED]):
        return True
    table = mask_table(replace(source, known=()))
    if table and (table.coloured or table.ids):
        return False
    sample = files[:: max(len(files) // _SAMPLED, 1)][:_SAMPLED]
    votes = []
    for masks in planes_of(source, sample, [names.stem(name) for name in sample]):
        try:
            raw, numbers = _sample_of(masks, source)
        except LikewiseError:
            continue
        ids, parts = np.unique(connected_regions(numbers, (UNLABELLED, 0)).classes, return_counts=True)
        is_wide = raw.values.dtype.itemsize > 1
        if table and numbers.max() <= len(table.classes):
            continue
        if not table and any(entry.counted for entry in source.known) and len(source.known) <= numbers.max() < 255:
            votes.append(np.mean(parts == 1) >= 0.7)
        elif len(ids) >= (3 if is_wide and numbers.max() == len(ids) else 5 if is_wide else 10) and not raw.lossy:
            largest = np.unique(numbers[numbers > 0], return_counts=True)[1].max()
            votes.append(np.mean(parts == 1) >= 0.7 and largest < numbers.size / 4)
    return 2 * sum(votes) > len(votes)


def numbers_agree(entries: Sequence[Entry]) -> bool:
    """Whether masks of single planes of one stack give an object the same number on each, as a tracker's do.

    Those that were segmented one by one don't. Objects that overlap on neighbouring planes show which it is.
    """
    neighbours = [
        pair for pair in pairwise(sorted(entries, key=lambda e: e.plane)) if pair[1].plane - pair[0].plane == 1
    ]
    same: list[bool] = []
    for pair in neighbours[:: max(len(neighbours) // (2 * _SAMPLED), 1)]:
        with suppress(LikewiseError):  # reading it will say why
            first, second = (entry.objects() or Instances() for entry in pair)
            same += [one == other for one, other in match(first, second, 0.5).items()]
    return bool(same) and sum(same) >= 0.9 * len(same)
