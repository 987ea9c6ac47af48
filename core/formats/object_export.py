"""Exports object masks, and numbers the objects of the layouts that have such masks among others."""

from __future__ import annotations

import csv
import io
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from ..annotations import Instances, Runs, number_mask, shared_pixels
from ..arrays import UNLABELLED, Box, Sliceable
from ..classes import LabelClass, classes_text
from .lazy import Lazy
from .output import WriteResult
from .plan import Item, OutputFile, Plan, Unit, labels_of, objects_of, text_file
from .rasters import write_png, write_tiff
from .tables import background_of

OVERLAP_NOTE = "Objects overlap, so the mask has the smaller on top"
_MOST_IN_16_BITS = 65534


def numbered_classes_of(classes: Sequence[LabelClass]) -> list[int]:
    """The classes whose objects get numbers: the counted ones or, if there are none, all but the background."""
    background = background_of(classes)
    others = [place for place in range(len(classes)) if place != background]
    return [place for place in others if classes[place].counted] or others


def objects_and_gaps(item: Item, count: int, kinds: Sequence[int]) -> tuple[Instances, int, Runs]:
    """The item's objects of these classes, the first id that is a mere connected region, and the unlabelled pixels."""
    own = (item.objects and item.objects()) or Instances()
    labels, gaps = labels_of(item, count), []
    wanted = np.full(count + 1, UNLABELLED, np.int16)
    wanted[list(kinds)] = kinds

    def read(rows: slice, columns: slice) -> np.ndarray:
        band = labels[rows, columns]
        gaps.append(Runs.from_mask(band < 0, rows.start, columns.start))
        return wanted[band]

    objects = objects_of(replace(item, objects=lambda: own), Lazy(labels.shape, np.int16, read), None)
    return objects.where(np.isin(objects.classes, kinds) & ~objects.box_only), own.next_id, Runs.union(gaps)


def numbered_mask(objects: Instances, values: np.ndarray, gaps: Runs, shape: tuple[int, ...]) -> Lazy:
    """H×W, or H×W×3 for colours. `values` has one for no object, one for each object, and one for the gaps."""
    ids, drawn = np.r_[0, objects.ids], number_mask(objects, shape)

    def read(rows: slice, columns: slice) -> np.ndarray:
        block = values[np.searchsorted(ids, drawn[rows, columns])]
        if gaps:
            block[gaps.to_mask(Box(rows.start, columns.start, rows.stop, columns.stop))] = values[-1]
        return block

    return Lazy((*shape[:2], *values.shape[1:]), values.dtype, read)


def plan_objects(plan: Plan) -> list[OutputFile]:
    units, prefix = plan.units(stacks=not plan.options.frames), "masks/" if plan.options.images else ""
    kinds, background = numbered_classes_of(plan.classes), background_of(plan.classes)
    names = ["background" if background is None else plan.classes[background].name]
    listed = [*names, *(plan.classes[kind].name for kind in kinds)]
    files = [text_file("classes.txt", classes_text(listed)), *plan.split_lists(units)]
    for unit in units:
        write = partial(_write, unit, [entry.name for entry in plan.classes], kinds)
        table = f"{prefix}{unit.stem}.csv" if len(kinds) > 1 else ""
        files.append(OutputFile(prefix + unit.stem + unit.mask_suffix, write, unit.items, sidecar=table))
    return files + plan.copies(units, lambda unit: f"images/{unit.stem}")


def _write(unit: Unit, names: Sequence[str], kinds: Sequence[int], path: Path) -> WriteResult:
    """The planes wait in a temporary file, since the numbers and their type are known only after the last."""
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        keys, labels, overlap = _gather(unit.items, len(names), kinds, spool)
        distinct, firsts = np.unique(np.concatenate(keys), return_index=True)
        wide = len(distinct) > _MOST_IN_16_BITS
        keeps_ids = wide or distinct.max(initial=0) <= _MOST_IN_16_BITS
        numbers = distinct if keeps_ids else np.arange(1, len(distinct) + 1)
        dtype, gap = (np.int32, UNLABELLED) if wide else (np.uint16, 65535)

        def masks() -> Iterator[Sliceable]:
            spool.seek(0)
            for item, own in zip(unit.items, keys, strict=True):
                objects, gaps = pickle.load(spool)
                values = np.r_[0, numbers[np.searchsorted(distinct, own)], gap].astype(dtype)
                yield numbered_mask(objects, values, gaps, item.labels.shape)

        if wide or unit.mask_suffix == ".tif":
            planes = _in_turn(masks(), [item.labels.shape for item in unit.items], dtype)
            write_tiff(path, planes, [item.image.header for item in unit.items], nodata=gap)
        else:
            write_png(path, next(masks()))
    table = io.StringIO()
    classes: list[int] = np.concatenate(labels)[firsts].tolist()
    rows = zip(numbers.tolist(), (_as_text(names[k]) for k in classes), strict=True)
    csv.writer(table, lineterminator="\n").writerows([("number", "class"), *rows] if len(kinds) > 1 else ())
    return WriteResult(".tif" if wide else "", table.getvalue(), OVERLAP_NOTE if overlap else "")


def _as_text(name: str) -> str:
    """A leading space keeps a spreadsheet from running the name as a formula, and is dropped when it is read."""
    return f" {name}" if name.startswith(("=", "+", "-", "@")) else name


def _gather(
    items: Sequence[Item], count: int, kinds: Sequence[int], spool: IO[bytes]
) -> tuple[list[np.ndarray], list[np.ndarray], bool]:
    """Pickles each plane's objects and gaps. Returns their ids in the file, their classes, and whether any overlap.

    Connected regions get ids after those of the objects, and the same id where they touch from plane to plane.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    keys, labels, links, overlap = [], [], [np.zeros((2, 0), np.int64)], False
    before, total = Instances(), 0
    for item in items:
        objects, first_region, gaps = objects_and_gaps(item, count, kinds)
        pickle.dump((objects, gaps), spool)
        overlap = overlap or objects.overlap()
        is_region = objects.ids >= first_region
        regions = objects.where(is_region)
        if item.image.plane - 1 in item.image.along():
            earlier, later, _ = shared_pixels(before, regions)
            alike = before.classes[earlier] == regions.classes[later]
            links.append(np.array([earlier[alike] - len(before), later[alike]]) + total)
        keys.append(np.where(is_region, -(total + is_region.cumsum()), objects.ids))  # regions count down from -1
        labels.append(objects.classes.copy())
        before, total = regions, total + len(regions)
    ends = np.concatenate(links, axis=1)
    joined = connected_components(coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (total, total)), False)[1]
    first = max(own.max(initial=0) for own in keys) + 1
    for own in keys:
        own[own < 0] = first + joined[-own[own < 0] - 1]
    return keys, labels, overlap


def _in_turn(masks: Iterator[Sliceable], shapes: Sequence[tuple[int, ...]], dtype: type) -> list[Lazy]:
    """Lazy planes, to be read in order, of which only the current one is in memory."""
    current: dict[int, Sliceable] = {}

    def read(plane: int, rows: slice, columns: slice) -> np.ndarray:
        if plane not in current:
            current.clear()
            current[plane] = next(masks)
        return current[plane][rows, columns]

    return [Lazy(shape, dtype, partial(read, plane)) for plane, shape in enumerate(shapes)]
